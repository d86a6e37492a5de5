import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from banditlab.data import DataWarning, limits, read_table

CLEAN = pd.DataFrame(
    {
        "id": ["007", "012", "013", "020"],
        "arm": ["café", "tea; green", 'a "cold", one', "café"],
        "reward": [1.5, 0.0, -2.25, 1200.5],
        "age": [31, 45, 22, 38],
        "weight": [70.5, np.nan, 81.0, 64.25],
        "member": [True, False, True, True],
    }
)


def csv(**options):
    return CLEAN.to_csv(index=False, **{"lineterminator": "\n", **options})


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


GERMAN = csv(sep=";", decimal=",")
SAME = {
    "clean": csv(),
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "semicolons": csv(sep=";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": csv(decimal=","),
    "thousands points": GERMAN.replace("1200,5", "1.200,5"),
    "thousands spaces": GERMAN.replace("1200,5", "1\u202f200,5"),
    "thousands commas": csv().replace("1200.5", '"1,200.5"'),
    "typographic minus": csv().replace("-2", "−2"),
    "full-width digits": csv().replace("45", "４５"),
    "exponents": csv(float_format="%.6E"),
    "separator line": "sep=;\n" + GERMAN,
    "Windows line ends": csv(lineterminator="\r\n"),
    "doubled line ends": csv(lineterminator="\r\r\n"),
    "old Mac line ends": csv(lineterminator="\r"),
    "UTF-8 mark": codecs.BOM_UTF8 + csv(quoting=1).encode(),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "UTF-16 without a mark": csv().encode("utf-16-be"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", csv()),
    "title": "Trial of March, second run\n\n" + csv(),
    "padded title": "Trial;;;;;\nExported:;2024;;;;\n;;;;;\n" + GERMAN,
    "empty rows": csv().replace("\n012", "\n\n  \n,,,,,\n012") + ",,,,,\n\n",
    "trailing separators": csv().replace("\n", ",\n"),
    "stray spaces": csv(sep="|", quoting=2).replace("|", " | ").replace('"café"', '" café "'),
    "missing marker": csv(na_rep="N/A"),
    "capital truth": csv().replace("True", "TRUE"),
    "gzip": gzip.compress(csv().encode()),
    "bzip2": bz2.compress(csv().encode()),
    "xz": lzma.compress(csv().encode()),
    "UTF-32": csv().encode("utf-32"),
    "UTF-32 without a mark": csv().encode("utf-32-le"),
}


@pytest.mark.filterwarnings("ignore:The file is not UTF-8")
@pytest.mark.parametrize("name", SAME)
def test_saved_forms_give_the_clean_table(read, name):
    pd.testing.assert_frame_equal(read(SAME[name]), CLEAN)


WRONG = [
    ("", "empty"),
    ("a,b\n", "no rows"),
    ("a,b\n1,2\n\n3,four\n5,6\n", r"Column 'b', row 4: 'four' is not a number"),
    ("a,b\n1,2\n3,#DIV/0!\n5,6\n", r"Column 'b', row 3: '#DIV/0!'"),
    ("a,b\n1,2\n3,1_0\n5,6\n", r"Column 'b', row 3: '1_0'"),
    ("a,b\nkg,cm\n1,2\n3,4\n", r"Column 'a', row 2: 'kg'.*units"),
    ("a;b\nx;1,234\ny;2,500\n", r"Column 'b', row 2: '1,234'.*decimal="),
    ("a;b\nx;1.234\ny;2.500\n", r"Column 'b', row 2: '1.234'.*decimal="),
    ("a;b\nx;1,5\ny;2.5\n", r"Column 'b', row 3: '2.5' and '1,5'"),
    ("a,b,c\n1,2,3\n4,5\n6,7,8\n", r"Row 3 .* column 'c'"),
    ("a,b\n1,2\n4,5,6\n7,8\n", r"Row 3 has 3 cells"),
    ('a,b\n1,x\n2,"y\n3,z\n', r"Row 3 .*quotation"),
    ("a,b,a\n1,2,3\n", r"Columns 1 and 3 .* 'a'"),
    ("5.1,3.5,1.4,rose\n4.9,3.0,1.3,iris\n", r"Row 1 .*looks like data"),
    ("a,b\nx,1\ny,2\nTotal,3\n", r"Column 'a', row 4: 'Total'"),
    (b"a,b\n\x81\x8d\x8f,1\n", "encoding="),
    (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\x02", "not text"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", "old xls"),
    (b"PK\x03\x04 cut short", "damaged"),
    (b"PAR1\0\0 cut short", "damaged"),
    (gzip.compress(b"a,b\n1,2\n")[:-9], "damaged"),
]


@pytest.mark.parametrize(("content", "message"), WRONG, ids=range(len(WRONG)))
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;b\nx;1,234\n", {"decimal": ","}, [1.234]),
        ("a;b\nx;1,234\n", {"decimal": "."}, [1234]),
        ("a;b\n0,5;1.234\n", {}, [1234]),
        ("a;b\n0.5;1.234\n", {}, [1.234]),
        ("a,b\nx,1.234\n", {}, [1.234]),
        ("a,b\nx,2\ny,3\nz,5more\n", {"text": "B"}, ["2", "3", "5more"]),
        ("a,b\nx,NA\ny,None\nz,DE\n", {}, ["NA", "None", "DE"]),
        ("a,b\nx,9007199254740993\n", {}, [9007199254740993]),
        ("a,b\nx,123456789012345678901\n", {}, ["123456789012345678901"]),
        ('a,b\nx,"two\nlines"\n', {"header": 1}, ["two\nlines"]),
        ('a,b\nx,"say ""hi"" , go" \n', {"header": 1}, ['say "hi" , go']),
        ("a,b\n1,чай\n".encode("cp1251"), {"encoding": "cp1251"}, ["чай"]),
        ("a,b\n0.2,'-1'\n1.5,'1'\n", {}, [-1, 1]),
        ("'a z','b'\n1,'x, y'\n2,'it\\'s'\n3,plain\n", {}, ["x, y", "it's", "plain"]),
        ("a,b\n1,'s-Hertogenbosch\n2,'quoted'\n", {}, ["'s-Hertogenbosch", "'quoted'"]),
        ("Trial, March, site A\na,b,c,d\nx,1,2,3\ny,2,3,4\n", {}, [1, 2]),
        ("Trial\nExported today\n\na,b\nX,y\nU,v\n", {}, ["y", "v"]),
        ("a,,b\nU,2,x\nV,5,y\n", {}, ["x", "y"]),
        ("Trial, March\na,b\nx,1\n", {"header": 2}, [1]),
        ("a   b\n1   2.5\n 3  4\n", {}, [2.5, 4]),
        ("a:b\n1:2\n", {"separator": ":"}, [2]),
        ("b\n1\n2\n", {}, [1, 2]),
        (",a,b\n0,x,1\n1,y,2\n", {}, [1, 2]),
        ("0,1,b\n0.5,0.1,x\n", {}, ["x"]),
    ],
)
def test_doubtful_cells_keep_their_meaning(read, content, options, expected):
    assert read(content, **options)["b"].tolist() == expected


def test_what_was_skipped_or_assumed_is_reported(read):
    with pytest.warns(DataWarning, match="Windows-1252.*encoding="):
        report = str(read("Menu\na,b\né,1\n\nx,2\n".encode("cp1252")).attrs["report"])
    assert "Windows-1252" in report
    assert "row 1, above the header: 'Menu'" in report
    assert "empty rows: 1" in report


def test_the_whole_file_decides_its_encoding(read):
    rows = "a,b\n" + "some plain words,1\n" * 20_000
    assert read(rows + "café,2\n").a.iloc[-1] == "café"
    with pytest.warns(DataWarning, match="encoding="):
        assert read((rows + "café,2\n").encode("cp1252")).a.iloc[-1] == "café"
    with pytest.warns(DataWarning, match="encoding='cp1251'"):
        read("a,b\nчай,1\nкофе,2\n".encode("cp1251"))
    assert read(b"a,b\r\n1,2\r\n\x1a", encoding="utf-8").b.tolist() == [2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("separator", [",", " ", "\t", " | "])
def test_a_file_without_a_header_keeps_every_row(read, separator):
    rows = [[31.5, 2, "g"], [12.75, 9, "h"], [44.0, 3, "g"]]
    table = read("".join(separator.join(map(str, row)) + "\n" for row in rows), header=False)
    pd.testing.assert_frame_equal(table, pd.DataFrame(rows), check_column_type=False)
    assert not table.attrs["report"]


def test_a_title_above_a_file_without_a_header(read):
    table = read("Second half\n1 2 3\n4 5 6\n7 8 9\n", header=False)
    assert table[2].tolist() == [3, 6, 9]
    assert "'Second half'" in str(table.attrs["report"])


def test_an_incomplete_first_row_is_no_title(read):
    assert read("Ann,,\nBen,1,2\nCem,3,4\n", header=False)[0].tolist() == ["Ann", "Ben", "Cem"]
    with pytest.raises(ValueError, match="Row 2 has 3 cells"):
        read("Ann,5\nBen,1,2\nCem,3,4\n", header=False)


@pytest.mark.parametrize(
    "content",
    [
        "arm,note\nA,first\n\nB,second\nC,3\nD,x\nE,y\n",
        "1,,,\na,b,c,d\n1,2,3,4\n5,6,7,8\n",
        "1,2,rose\n4,3,iris\n5,1,iris\n",
        "0,1,2\n0,2,2\n2,1,0\n",
        "0,1,2\n5,1,9\n7,8,1\n",
        "Trial, March\n\na,b\nx,1\n",
        "Ann,2024-01-31\nBen,2024-02-01\n",
        "Ann,Paris\nBen,Rome\nCem,Paris\n",
        "Ann,Paris\nBen,Rome\nCem,Oslo\n",
        "Ann\nBen\nCem\n",
        "39,clerk,single\n50,cook,married\n",
    ],
)
def test_a_guess_that_may_cost_a_row_is_not_made(read, content):
    with pytest.raises(ValueError, match=r"may be the header.*header=\d.*header=False"):
        read(content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("header", ["a,b,c", "0,1,label", "id,1,2,3", "Trial\na,b,c"])
def test_a_plain_header_is_taken(read, header):
    assert len(read(header + ("\n" + ",".join("1" * (1 + header.count(",")))) * 2)) == 2


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("name,city", ["Ann,Paris", "Ben,Rome"]),
        ("Name,Born", ["Ann,2001-01-31", "Ben,2002-02-01"]),
        ("size,colour", ["big,red", "small,blue", "big,blue", "small,red", "big,red"]),
        (",0,1", ["0,5,1", "1,7,0", "2,3,1"]),
    ],
)
def test_a_header_that_stands_out_is_taken(read, header, rows):
    table = read("\n".join([header, *rows]))
    assert (len(table), table.columns[-1]) == (len(rows), header.split(",")[-1])


def test_an_option_without_effect_is_refused(read):
    with pytest.raises(ValueError, match="sheet= has no effect on a text file"):
        read(csv(), sheet="Data")


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (";", ".")]),
)
def test_numbers_keep_every_bit(tmp_path_factory, values, marks):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    pd.DataFrame({"a": 0.5, "b": values}).to_csv(path, index=False, sep=marks[0], decimal=marks[1])
    assert read_table(path)["b"].tolist() == values


def test_rows_are_counted_across_chunks(read):
    with pytest.raises(ValueError, match="Column 'b', row 602"):
        read("a,b\n" + "1,2\n" * 600 + "1,x\n")


def test_parquet(tmp_path):
    CLEAN.to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.parquet"), CLEAN)


def test_workbook_with_notes_a_title_and_a_margin(tmp_path):
    path = tmp_path / "book.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["None yet"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["B1"] = "Trial"
    pd.testing.assert_frame_equal(read_table(path), CLEAN)
    assert read_table(path, sheet="Notes", header=1).shape == (1, 1)
    with pytest.raises(ValueError, match=r"no sheet 'Log'.*'Notes', 'Data'"):
        read_table(path, sheet="Log")


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbook_numbers_are_not_read_again_as_text(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["a", "b"], [1.234, "0,5"], [2.5, 0.25]])
    assert read_table(path).to_numpy().tolist() == [[1.234, 0.5], [2.5, 0.25]]


def test_workbook_doubts(tmp_path):
    rows = [["a", "b"], [1, 2]]
    with pytest.raises(ValueError, match=r"'S0', 'S1'.*sheet="):
        read_table(workbook(tmp_path / "a.xlsx", rows, rows))
    with pytest.raises(ValueError, match="Column B, row 3: the formula has no saved result"):
        read_table(workbook(tmp_path / "b.xlsx", [*rows, [3, "=A3*2"]]))


@pytest.mark.filterwarnings("ignore:File contains an invalid specification")
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            rb"schemas\.openxmlformats\.org/(spreadsheetml|officeDocument)/2006",
            rb"purl.oclc.org/ooxml/\1",
        ),
        (rb"<fill><patternFill ?/></fill>", b"<fill/>"),
    ],
)
def test_a_workbook_that_openpyxl_cannot_read(read, tmp_path, old, new):
    path, changed = workbook(tmp_path / "a.xlsx", [["a", "b"], [1, 2]]), io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(changed, "w") as target:
        for member in source.namelist():
            target.writestr(member, re.sub(old, new, source.read(member)))
    with pytest.raises(ValueError, match=r"not a plain xlsx workbook.*Save it again"):
        read(changed.getvalue())


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", [["a", "b"], [1, 2]])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"openpyxl.*\[data\]"):
        read_table(path)


def test_limits(read, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="limit is 2,000"):
        read(",".join(f"c{j}" for j in range(2001)) + "\n" + "1," * 2000 + "1\n")
    monkeypatch.setattr(limits, "MAX_CELLS", 20)
    CLEAN.to_parquet(tmp_path / "table.parquet")
    for content in (csv(), (tmp_path / "table.parquet").read_bytes()):
        with pytest.raises(ValueError, match="limit of 20 cells"):
            read(content)
    monkeypatch.setattr(limits, "MAX_BYTES", 6000)
    book = workbook(tmp_path / "a.xlsx", [["a", "b"], [1, 2]]).read_bytes()
    for content in (b"1,2\n" * 2000, gzip.compress(b"1,2\n" * 2000), book):
        with pytest.raises(ValueError, match="file is too large"):
            read(content)


def test_bad_arguments(read, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(TypeError, match=r"'sep'.*separator"):
        read(csv(), sep=";")
    with pytest.raises(TypeError, match="path or a pandas DataFrame"):
        read_table([1, 2])
    for option in ({"decimal": ";"}, {"encoding": "nope"}, {"header": 0}, {"separator": "::"}):
        with pytest.raises(ValueError, match=next(iter(option))):
            read(csv(), **option)

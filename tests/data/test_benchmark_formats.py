import numpy as np
import pandas as pd
import pytest

from banditlab.data import classification, read_table

ARFF = """% made up
@RELATION flowers
@attribute 'petal length' numeric
@attribute\tcount\tinteger
@attribute seen date "yyyy-MM-dd"
@attribute place {'old wall', forêt}
@attribute class {2, 10}

@data
1.5, 2.5, 2024-01-01, forêt, 10
% a comment
?, 3, 2024-01-03, 'old wall', 2
{0 4, 2 2024-01-09}
"""
LIBSVM = "# made up\n+1 1:0.5 2:1 4:-0.25 # page|web\n-1\n\n-1 1:0.1 3:2 # a comment\n"


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (path := tmp_path / "table").write_bytes(text.encode())
        return path

    return saved


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_arff(saved, ending):
    path = saved(ARFF.replace("\n", ending))
    table = read_table(path)
    np.testing.assert_array_equal(table["petal length"], [1.5, np.nan, 4])
    assert table.iloc[:, 1:].to_dict("list") == {
        "count": [2.5, 3, 0],
        "seen": ["2024-01-01", "2024-01-03", "2024-01-09"],
        "place": ["forêt", "old wall", "old wall"],
        "class": [10, 2, 2],
    }
    assert classification(path, label=-1).classes == (2, 10)


PLAIN = "@relation r\n@attribute size numeric\n@attribute kind {u,v}\n@data\n1,u\n2,v\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{u,v}", "{u,v," + ",".join(f"c{i}" for i in range(500)) + " } % it's the kind"),
        (" {u,v}", "{'u' \"v\"}"),
        ("numeric", "REAL [0,9]"),
        ("1,u", "1,u % checked"),
        ("1,u\n2,v", "1,u,\n2\t'v',"),
        ("1,u\n2,v", "{0 1},{2}\n2,v,{2}"),
    ],
    ids=range(6),
)
def test_forms_that_weka_reads(saved, old, new):
    table = read_table(saved(PLAIN.replace(old, new)))
    assert table.to_dict("list") == {"size": [1, 2], "kind": ["u", "v"]}


def test_quoted_arff_text(saved):
    text = "@relation r\n@attribute s string\n@data\n'5% {of}, it\\'s'\n'?'\n\"a\\tb\"\n"
    assert read_table(saved(text)).s.tolist() == ["5% {of}, it's", "?", "a\tb"]


def test_the_weights_of_arff_rows_are_not_lost(saved):
    path = saved(PLAIN.replace("1,u", "1,u,{3}"))
    assert read_table(path).attrs["weights"] == (3, 1)
    with pytest.raises(ValueError, match="different weights"):
        classification(path, "kind")


@pytest.mark.parametrize(
    ("form", "cell", "expected"),
    [
        ("yyyyMMdd", "20201231", "2020-12-31"),
        ("yyyy-MM", "2020-02", "2020-02-01"),
        ("MM/dd/yy", "01/02/03", "2003-01-02"),
        ("EEE d MMMM yyyy 'at' h:mm a", "Fri 5 March 2021 at 1:05 PM", "2021-03-05 13:05:00"),
        (
            "yyyy-MM-dd'T'HH:mm:ss.SSSZ",
            "2021-03-05T10:00:00.250+0100",
            "2021-03-05 10:00:00.250000+01:00",
        ),
    ],
)
def test_arff_dates_follow_their_declared_format(saved, form, cell, expected):
    text = f'@relation r\n@attribute day date "{form}"\n@data\n"{cell}"\n?\n{{}}\n'
    days = read_table(saved(text)).day
    assert (days[0], pd.isna(days[1]), days[2][:10]) == (expected, True, "1970-01-01")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_libsvm(saved, ending):
    path = saved(LIBSVM.replace("\n", ending))
    rows = [[1, 0.5, 1, 0, -0.25], [-1, 0, 0, 0, 0], [-1, 0.1, 0, 2, 0]]
    expected = pd.DataFrame(rows, columns=["label", "x1", "x2", "x3", "x4"], dtype=float)
    pd.testing.assert_frame_equal(read_table(path), expected)
    env = classification(path)
    assert env.classes == (-1, 1)
    np.testing.assert_allclose(env.encode(saved("-1 1:0.1 3:2\n")), env.contexts[2:])


def test_libsvm_keeps_its_own_indices_and_queries(saved):
    table = read_table(saved("1 qid:7 0:2\n0 qid:8 1:3\n"))
    assert table.to_dict("list") == {"label": [1, 0], "qid": [7, 8], "x0": [2, 0], "x1": [0, 3]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1, 2, 3\n", "ARFF.*line 14"),
        (ARFF + "1, 2, 2024-01-01, 5%, 2\n", "ARFF.*line 14"),
        (ARFF + "1, 2, 2024-01-01, forêt, 2, 7\n", "ARFF.*line 14"),
        (ARFF + "1, 2, 2024-01-01, wood, 2\n", "line 14: 'place' is 'wood', not one of"),
        (ARFF + "1, x, 2024-01-01, forêt, 2\n", "line 14: 'count' is 'x', not a number"),
        (ARFF + "1, 2, 2024-01-01, 'old wall, 2\n", "line 14: a quotation mark"),
        (ARFF + "1, 2, 31/01/2024, forêt, 2\n", "'seen', row 4: .* declared format"),
        (ARFF + "{1 2, 0 3}\n", "line 14: indices must rise"),
        (ARFF.replace("numeric", "relational"), "line 3: .*Flatten"),
        (ARFF.replace("yyyy-MM-dd", "yyyy-ww"), "line 5: 'ww'"),
        (ARFF.replace("@data", ""), "line 10: .*@data"),
        ("0:1 1:0.5 2:9\n1:2 1:1.5 2:8\n", "LIBSVM with XGBoost's label:weight"),
        (LIBSVM + "1 2:x\n", "LIBSVM"),
        ("1,3 1:0.5\n2 2:1\n", "LIBSVM.*one label"),
        ("1 1:1\n0 90000000:1\n", "limit is 2,000"),
        ("1:0:0.5 | rain\n2:1:0.5 | sun late\n", "Vowpal Wabbit"),
        ("shared |user a\n0:1:0.5 |item b\n|item c\n", "Vowpal Wabbit"),
        ("1 |f height:1.5\n-1 2.0 'tag|f tall thin\n", "Vowpal Wabbit"),
        ("17 502 1 |user 1:1.0 |502 1:1.0\n18 id-5 0 |user 1 9 |id-5\n", "Yahoo R6"),
    ],
)
def test_what_is_not_read_whole_is_refused_by_name(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(text))


@pytest.mark.parametrize(
    "text",
    ["id time\n1 12:30\n2 13:45\n", "|first name\n0|Ann Lee\n1|Bo Wu\n", "a | b\n1 | x y\n2 | z"],
)
def test_tables_that_resemble_those_formats(saved, text):
    assert read_table(saved(text)).shape == (2, 2)


def test_a_libsvm_label_does_not_become_a_feature_unasked(saved):
    path = saved(LIBSVM)
    with pytest.raises(ValueError, match="label=-1 is the column 'x4', but a LIBSVM file"):
        classification(path, label=-1)
    assert classification(path, label=0).classes == (-1, 1)
    assert classification(path, label="x2", features=["x1"]).classes == (0, 1)

"""The rows of a delimited text file, whatever its encoding and separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import chardet

from banditlab.data.messages import warn

SEPARATORS = "\t;|,"  # a tie goes to the one least likely to occur inside a cell
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
OTHER_ENCODINGS = "encoding='cp1251' (Cyrillic), 'cp932' (Japanese) or 'gbk' (Chinese)"
# Spreadsheets run a cell that starts with one of these, unless an apostrophe comes first.
FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]|'*[\t\r\n]")


def escape_formula(text: str) -> str:
    """`text` as a cell that no spreadsheet takes for a formula."""
    return "'" + text if FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    """The inverse of `escape_formula`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def to_utf8(data: bytes, encoding: str | None, notes: list[str]) -> bytes:
    encoding = encoding or _detected_encoding(data, notes)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is unknown. Try 'utf-8' or 'cp1252'.") from None
    except UnicodeDecodeError as error:
        raise _wrong_encoding(data, error.start, encoding) from None
    # Ctrl-Z ends files from old Windows programs, and NUL pads fixed-width exports.
    text = text.removeprefix("\ufeff").rstrip("\x1a").replace("\0", "")
    if not text or text.isspace():
        raise ValueError("The file is empty. Export the table again.")
    if re.search(r"[\x01-\x08]", text[:4096]):
        raise ValueError("The file is not text. Save the table as CSV, TSV, xlsx or Parquet.")
    return text.encode()


def _detected_encoding(data: bytes, notes: list[str]) -> str:
    encoding = chardet.detect(
        data,
        max_bytes=max(len(data), 1),
        include_encodings=ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise ValueError(
            "The file is not text, or its encoding can't be told. Save the table as UTF-8, or name "
            f"its encoding, such as encoding='utf-8', {OTHER_ENCODINGS}."
        )
    if encoding == "cp1252":
        notes.append("Read the file as Windows-1252, since it is not UTF-8; see encoding=.")
        warn(
            "The file is not UTF-8, and was read as Windows-1252 (Western European). If that is "
            f"right, pass encoding='cp1252'; if not, name another, such as {OTHER_ENCODINGS}."
        )
    return encoding


def _wrong_encoding(data: bytes, position: int, encoding: str) -> ValueError:
    row = data.count(b"\n", 0, position) + 1
    return ValueError(
        f"Row {row} is not {encoding} text. Save the file as UTF-8, or name its encoding, such as "
        f"{OTHER_ENCODINGS}."
    )


def text_lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def find_separator(data: bytes) -> str:
    """The separator that cuts most of the first rows into the same number of cells."""
    sample = [line for line in islice(text_lines(data), 200) if line.strip()] or [""]
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0], re.IGNORECASE):
        return declared[1]

    def agreement(separator: str, lines: Iterable[str] = sample) -> int:
        try:
            widths = Counter(map(len, csv.reader(lines, delimiter=separator)))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(SEPARATORS, key=agreement)
    if agreement(best):
        return best
    # Words have spaces too, so all rows must agree, but for a title above rows of numbers.
    numeric = [i for i, line in enumerate(sample) if re.match(r"\s*[+-]?[\d.]+\s+[+-]?\.?\d", line)]
    rows = sample[numeric[0] :] if 2 * len(numeric) > len(sample) else sample
    by_spaces = agreement(" ", (" ".join(line.split()) for line in rows))
    return " " if by_spaces == len(rows) else ","


def split_rows(data: bytes, separator: str) -> Iterator[list[str]]:
    """Every row, the empty ones too, so that rows are numbered as in a spreadsheet."""
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"separator must be one character, such as ';', not {separator!r}.")
    lines: Iterable[str] = text_lines(data)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    elif b'" ' in data:
        # The strict reader refuses spaces after a closing quote.
        padded = re.compile(rf'" +(?={re.escape(separator)}|\r?$)')
        lines = (
            padded.sub(lambda m: m[0] if _leaves_cell_open(m) else '"', line) for line in lines
        )
    single = _has_single_quotes(data, separator)
    done = 0
    try:
        for row in csv.reader(
            lines,
            delimiter=separator,
            quotechar="'" if single else '"',
            escapechar="\\" if single and b"\\'" in data else None,
            skipinitialspace=True,
            strict=True,
        ):
            done += 1
            yield row
    except csv.Error as error:
        raise ValueError(
            f"Row {done + 1} can't be split into cells ({error}). Look for a quotation mark that "
            'is not closed; inside a quoted cell, write one as "".'
        ) from None


def _has_single_quotes(data: bytes, separator: str) -> bool:
    """Whether cells are quoted as Weka does it: in single quotes only, and all of them closed."""
    if b"'" not in data or separator in "'\\":
        return False
    edge = rf"[{re.escape(separator)}\r\n]"
    start = rf"(?:^|(?<={edge})){'' if separator == ' ' else ' *+'}"
    cells = re.finditer(rf"""{start}(?:('(?:[^'\\\r\n]|\\.)*+'(?={edge}|$))|['"])""", data.decode())
    return {cell[1] is not None for cell in cells} == {True}


def _leaves_cell_open(quotes: re.Match[str]) -> bool:
    return quotes.string.count('"', 0, quotes.end()) % 2 == 1

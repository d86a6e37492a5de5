"""The rows of one sheet of an xlsx workbook."""

import datetime
import importlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from banditlab.data import limits
from banditlab.data.messages import listing

# openpyxl has no error of its own for a part that it doesn't understand.
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError),
    *(SyntaxError, LookupError, TypeError, AttributeError),
)


def require(module: str, purpose: str, package: str | None = None) -> Any:
    """Import a library of the data extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {package or module.partition('.')[0]}, which comes with the data "
            'extra: run pip install ".[data]" in your clone of banditlab.'
        ) from error


def sheet_rows(data: bytes, sheet: str | None, notes: list[str]) -> Iterator[list[Any]]:
    """Every row, with numbers as numbers and all else as text."""
    openpyxl = require("openpyxl", "Reading xlsx")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        name = _choose_sheet(formulas, sheet, notes)
        results: Iterator[Any] | None = None
        for number, row in enumerate(_rows(formulas[name]), 1):
            values = [cell.value for cell in row]
            if results is None and any(cell.data_type == "f" for cell in row):
                saved = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
                results = islice(_rows(saved[name]), number - 1, None)
            if results is not None:
                values = [_result(*pair) for pair in zip(row, next(results), strict=True)]
            yield [_plain(value) for value in values]
    except _UNREADABLE as error:
        raise ValueError(
            f"The file is damaged, or is not a plain xlsx workbook ({error}). Save it again as "
            "CSV, or as xlsx, though not as Strict Open XML."
        ) from None


def _rows(sheet: Any, values_only: bool = False) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs declare a wrong size, which would cut the table
    yield from sheet.iter_rows(values_only=values_only)


def _choose_sheet(book: Any, sheet: str | None, notes: list[str]) -> str:
    names: list[str] = [page.title for page in book.worksheets]
    if not names:
        raise LookupError("no sheet was found")
    if sheet is not None:
        if sheet not in names:
            raise ValueError(f"There is no sheet {sheet!r}. The sheets are {listing(names)}.")
        return sheet
    tables = [name for name in names if _holds_table(book[name])] or names[:1]
    if len(names) > 1:
        notes.append(f"Read sheet {tables[0]!r} of {listing(names)}.")
    if len(tables) > 1:
        raise ValueError(f"Sheets {listing(tables)} all hold tables. Choose one with sheet=.")
    return tables[0]


def _holds_table(sheet: Any) -> bool:
    head = islice(_rows(sheet, values_only=True), 100)
    return sum(len(row) - row.count(None) > 1 for row in head) > 1


def _result(formula: Any, saved: Any) -> Any:
    if formula.data_type == "f" and saved.value is None and saved.data_type != "str":
        raise ValueError(
            f"Column {formula.column_letter}, row {formula.row}: the formula has no saved result. "
            "Open the workbook in a spreadsheet program and save it again."
        )
    return saved.value


def _plain(value: Any) -> Any:
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value if type(value) in (int, float) else str(value)

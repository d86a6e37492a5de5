"""Finding the table among a file's rows: its header, its columns and where each row stood."""

import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from banditlab.base.checks import shown
from banditlab.data import limits
from banditlab.data.messages import listing
from banditlab.data.reading.column_types import MISSING, is_number, tidy
from banditlab.data.reading.dates import is_date
from banditlab.data.reading.delimited import unescape_formula

Row = tuple[int, list[Any]]  # its number in the file, and its cells

ROWS_PER_CHUNK = 250  # few enough to be gone before the garbage collector looks at them
UNLIKELY = 0.05  # the chance for a row of data to stand out as a header does


class RawTable(NamedTuple):
    names: list[str] | list[int]
    columns: list[NDArray[Any]]
    rows: NDArray[np.int64]


def find_table(
    rows: Iterator[list[Any]], header: int | None, notes: list[str], *, typed: bool
) -> RawTable:
    """Find the header, and gather the rows below it into columns.

    With `header=False` the columns are numbered from 0.
    `typed` rows come from a workbook: they hold numbers, and omit their last empty cells.
    """
    filled = (row for row in enumerate(rows, 1) if not _is_blank(row[1]))
    head = list(islice(filled, 200))
    if header is not None:
        head += islice(filled, header) if isinstance(header, int) and header > 0 else []
    if not head:
        raise ValueError("The file is empty. Export the table again.")
    limits.check_shape(1, max(len(_trimmed(cells)) for _, cells in head))
    if header is False:
        at = start = _first_data_row(head, typed)
        widths = [len(_trimmed(cells)) for _, cells in head[at:]]
        width = max(widths) if typed else max(widths[0], min(max(widths), len(head[at][1])))
        names = [str(j) for j in range(width)]
    else:
        at = _find_header(head) if header is None else _given_header(head, header)
        names, start = [unescape_formula(tidy(str(c))) for c in _trimmed(head[at][1])], at + 1
    for number, cells in head[:at]:
        above = "table" if header is False else "header"
        notes.append(f"Skipped row {number}, above the {above}: {shown(_words(cells))}.")

    dtype = np.dtype(object) if typed else np.dtypes.StringDType()
    body = chain(head[start:], filled)
    blocks: list[NDArray[Any]] = []
    numbers: list[NDArray[np.int64]] = []
    while chunk := list(islice(body, ROWS_PER_CHUNK)):
        limits.check_shape(len(blocks) * ROWS_PER_CHUNK + len(chunk), len(names))
        cells = [
            row[1] if len(row[1]) == len(names) else _fit_to_header(row, names, pad=typed)
            for row in chunk
        ]
        blocks.append(np.array(cells, dtype=dtype))
        numbers.append(np.array([number for number, _ in chunk]))
    if not blocks:
        raise ValueError(f"The file has a header ({listing(names)}) but no rows below it.")

    columns = list(np.concatenate(blocks).T)
    if header is None:
        _refuse_doubtful_header(head, at)
    if header is False:
        raw = RawTable(list(range(len(names))), columns, np.concatenate(numbers))
    else:
        kept = [j for j, name in enumerate(names) if name or not _is_blank(columns[j].tolist())]
        names = [names[j] or f"Unnamed: {place}" for place, j in enumerate(kept)]
        raw = RawTable(names, [columns[j] for j in kept], np.concatenate(numbers))
    if empty := int(raw.rows[-1]) - head[at][0] - len(raw.rows) + (header is False):
        notes.append(f"Skipped empty rows: {empty:,}.")
    return raw


def _words(cells: list[Any]) -> str:
    return " ".join(str(cell) for cell in cells).strip()


def _is_empty(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _is_blank(cells: list[Any]) -> bool:
    for cell in cells:  # noqa: SIM110 (run once a row, and all() takes three times as long)
        if not isinstance(cell, str) or cell.strip():
            return False
    return True


def _trimmed(cells: list[Any]) -> list[Any]:
    end = len(cells)
    while end and _is_empty(cells[end - 1]):
        end -= 1
    return cells[:end]


def _fit_to_header(row: Row, names: list[str], pad: bool) -> list[Any]:
    number, cells = row
    width, used = len(names), _trimmed(cells)
    if len(used) > width:
        raise ValueError(
            f"Row {number} has {len(used)} cells, but the table has {width}: "
            f"{shown(used[-1])} lies beyond column {names[-1]!r}. Name its column, put quotation "
            "marks around a cell that contains the separator, or pass header= or separator=."
        )
    if len(cells) < width and not pad:
        raise ValueError(
            f"Row {number} ({shown(cells[0])}) ends before column {names[len(cells)]!r}: it has "
            f"{len(cells)} of {width} cells. Complete the row, or delete it."
        )
    return used + [""] * (width - len(used))


def _given_header(head: list[Row], header: int) -> int:
    numbers = [number for number, _ in head]
    if isinstance(header, bool) or header not in numbers:
        raise ValueError(
            f"header={header!r} is not a filled row of the file. Give the row of the column "
            "names, counting from 1, or header=False if there is none."
        )
    return numbers.index(header)


def _is_lone_text(cells: list[Any]) -> bool:
    return sum(not _is_empty(cell) for cell in cells) == 1 and not is_number(_words(cells))


def _first_data_row(head: list[Row], typed: bool) -> int:
    """The index of the first row of a table without a header, past any titles."""
    usual = statistics.median_low(len(cells) for _, cells in head[len(head) // 2 :])

    def is_title(at: int) -> bool:
        """Whether the row can't be data: that is never skipped, even if it is incomplete."""
        cells, below = head[at][1], [row for _, row in head[at + 1 :]]
        misfit = not typed and len(cells) != usual and not is_number(cells[0].strip())
        if misfit and len(cells) == 1:
            return True
        return (misfit or _is_lone_text(cells)) and _names_numbers(cells, below)

    at = next((at for at in range(len(head)) if not is_title(at)), 0)
    return 0 if at > len(head) / 2 else at


def _refuse_doubtful_header(head: list[Row], at: int) -> None:
    """Ask where a guess may cost a row of data: one above the header, or the header itself."""
    number, cells = head[at]
    names, below = _filled(cells), [row for _, row in head[at + 1 :]]
    # pandas saves its row numbers under an empty name.
    evident = _names_numbers(cells, below) or (0 not in names and _count_up(_column(0, below)))
    for above, row in head[:at]:
        words = list(_filled(row).values())
        is_title = evident and len(words) < len(names) and not is_number(words[0])
        if not (is_title or _is_lone_text(row)):
            raise ValueError(
                f"Row {number} may be the header, but row {above} above it may be the header too, "
                f"or data: {shown(_words(row))}. Pass header={number} to skip it, or else the "
                "header's row, or header=False if there is none."
            )
    numbered = {j: name for j, name in names.items() if is_number(name)}
    doubtful = [name for name in names.values() if is_number(name) or is_date(name)]
    if _count_up(list(numbered.values())):
        cells_below = [cell for j in numbered for cell in _column(j, below)]
        if evident or not any(cell.lstrip("+-").isdecimal() for cell in cells_below):
            doubtful = []  # whole numbers above fractions
    elif not evident and not _stands_out(names, below):
        doubtful += names.values()
    if not evident:
        doubtful[:0] = [name for j, name in names.items() if _occurs(name, j, below)]
    if doubtful:
        raise ValueError(
            f"Row {number} may be the header, but {shown(doubtful[0])} in it could be data. "
            f"Pass header={number} if it is the header, or header=False if there is none."
        )


def _filled(cells: list[Any]) -> dict[int, str]:
    return {j: str(cell).strip() for j, cell in enumerate(cells) if not _is_empty(cell)}


def _column(j: int, rows: list[list[Any]]) -> list[str]:
    """The cells that hold a value."""
    cells = (str(row[j]).strip() for row in rows if j < len(row))
    return [cell for cell in cells if cell.lower() not in MISSING]


def _names_numbers(cells: list[Any], below: list[list[Any]]) -> bool:
    """Whether a word stands above a column of numbers, so that its row is no data."""
    for j, word in _filled(cells).items():
        if not is_number(word) and word.lower() not in MISSING:
            column = _column(j, below)
            if 2 * sum(map(is_number, column)) > len(column):
                return True
    return False


def _stands_out(names: dict[int, str], below: list[list[Any]]) -> bool:
    """Whether words above text begin unlike all their column, or are new where values repeat."""
    chance = 1.0
    for j, name in names.items():
        column = _column(j, below)
        initials = {unicodedata.category(cell[0]) for cell in column}  # capital, digit and so on
        if len(initials) == 1 and unicodedata.category(name[0]) not in initials:
            return True
        once = sum(count == 1 for count in Counter(column).values())
        chance *= (once + 1) / (len(column) + 1)  # Good and Turing's, of a value not yet seen
    return chance < UNLIKELY


def _occurs(name: str, j: int, rows: list[list[Any]]) -> bool:
    return any(j < len(row) and str(row[j]).strip() == name for row in rows)


def _count_up(numbers: list[str]) -> bool:
    """Whether these number columns, as 0, 1, … or 2021, 2022, 2023, … do."""
    if not all(number.isdecimal() and len(number) < 10 for number in numbers):
        return False
    enough = len(numbers) > 2 or numbers == ["0", "1"]
    return enough and all(int(b) - int(a) == 1 for a, b in pairwise(numbers))


def _find_header(head: list[Row]) -> int:
    """The index of the header. Titles above it are told by being much narrower than the table."""
    filled = [[j for j, cell in enumerate(cells) if not _is_empty(cell)] for _, cells in head]
    usual = statistics.median_low(len(columns) for columns in filled[len(filled) // 2 :])

    def is_title(at: int) -> bool:
        below = filled[at + 1] if at + 1 < len(filled) else []
        if len(filled[at]) == usual - 1 and filled[at][-1] == max(below, default=0) > 0:
            return False  # one column is unnamed, as pandas and R leave that of the row names
        narrow = len(filled[at]) < usual and len(filled[at]) <= max(2, usual / 2)
        # A header may be wider than sparse rows, so the widest row has a say too.
        return narrow or len(filled[at]) == 1 < max(map(len, filled[at:]))

    at = next(at for at in range(len(head)) if not is_title(at))
    at = _past_wide_titles(head, at, usual)
    number, cells = head[at]
    if _looks_like_data(cells, [row for _, row in head[at + 1 :]]):
        raise ValueError(
            f"Row {number} should name the columns, but looks like data: {listing(cells, 5)}. "
            f"Pass header=False if the file has no header, or header={number} if this is one."
        )
    return at


def _past_wide_titles(head: list[Row], at: int, width: int) -> int:
    """Skip a title that has commas: the header below it is wider, or follows an empty row."""

    def has_numbers(row: Row) -> bool:
        return any(is_number(str(cell).strip()) for cell in row[1])

    for later in range(at + 1, min(at + 10, len(head) - 1)):
        above, (number, cells), below = head[later - 1 : later + 2]
        if has_numbers(head[later]):
            break
        named = sum(str(cell).strip().lower() not in MISSING for cell in cells) >= width
        set_off = above[0] + 1 < number == below[0] - 1
        if named and has_numbers(below) and (set_off or len(_trimmed(above[1])) < width):
            return later
    return at


def _looks_like_data(cells: list[Any], below: list[list[Any]]) -> bool:
    names = _filled(cells)
    numbers = [name for name in names.values() if is_number(name)]
    if len(numbers) > 1 and numbers == [str(j) for j in range(len(numbers))]:
        return False  # the columns of an array
    # Years and wavelengths name columns too, but they come in order.
    ordered = all((len(a), a) < (len(b), b) for a, b in pairwise(numbers))
    recurs = (is_number(name) or _occurs(name, j, below) for j, name in names.items())
    return all(recurs) or (not ordered and 2 * len(numbers) >= len(names))

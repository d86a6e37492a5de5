"""A user's table, whose columns are found by name or position, and faults reported by row."""

import numbers
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditlab.base.checks import shown
from banditlab.data import limits
from banditlab.data.messages import listing
from banditlab.data.reading import column_types, dates
from banditlab.data.reading.column_types import AMBIGUOUS_MARK, CellError, TextColumn, decimal_marks
from banditlab.data.strays import evident_sentinels

Names = Hashable | Iterable[Hashable]
Missing = str | float | Iterable[str | float] | Mapping[Any, str | float | Iterable[str | float]]

TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)


def comparable(name: object) -> str:
    """What is left of a name when letter case, spacing and the form of accents are ignored."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def is_position(name: object) -> TypeGuard[int]:
    return isinstance(name, numbers.Integral) and not isinstance(name, bool)


def _key(column: object) -> str:
    return comparable(str(column).replace("_", " "))


def lookalikes(values: Iterable[Any]) -> tuple[Any, Any] | None:
    """Two texts that are probably the same one, typed differently."""
    seen: dict[str, Any] = {}
    for value in values:
        if (other := seen.setdefault(comparable(value).removesuffix("."), value)) != value:
            return other, value
    return None


def is_text(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype)


def _spellings(given: Any) -> tuple[str, ...]:
    """The values of `missing=`, as text."""
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for value in values:
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
            raise TypeError(f"missing must hold numbers or texts, not {shown(value)}.")
    return tuple(
        str(v).strip() if isinstance(v, str) else str(v).removesuffix(".0") for v in values
    )


class Table:
    """A column is parsed only when asked for, so a bad cell in an unused one is no error."""

    def __init__(
        self,
        names: Sequence[Hashable],
        columns: Sequence["NDArray[Any] | pd.Series[Any]"],
        rows: "pd.Index[Any]",
        notes: list[str],
        options: Mapping[str, Any],  # those of `read_table`
        separator: str | None = None,
    ) -> None:
        self.names, self.rows, self.notes = list(names), rows, notes
        self._columns, self._separator, self._decimal = columns, separator, options.get("decimal")
        self.omits_zeros = False  # whether the file leaves out a column that is 0 throughout
        self.text = set(self.find_all(options.get("text", ()), "text"))
        self.weights: tuple[float, ...] = ()  # of the rows, if the file gives different ones
        self.date_formats: dict[int, str] = {}  # those that the file declares
        self.date_order: str | None = options.get("date_order")
        self.date_orders: dict[int, str | None] = {}  # of the columns that were read as dates
        self._features: dict[int, pd.Series[Any]] = {}
        missing = options.get("missing")
        if isinstance(missing, Mapping):
            self.missing = {self.find(key, "missing"): _spellings(missing[key]) for key in missing}
        else:
            everywhere = () if missing is None else range(len(self.names))
            self.missing = dict.fromkeys(everywhere, () if missing is None else _spellings(missing))

    def has(self, name: Hashable) -> bool:
        return _key(name) in map(_key, self.names)

    def find(self, name: Hashable, argument: str) -> int:
        if not isinstance(name, Hashable):
            raise TypeError(f"{argument} must be the name of a column, not {type(name).__name__}.")
        found = [j for j, own in enumerate(self.names) if own == name]
        found = found or [j for j, own in enumerate(self.names) if _key(own) == _key(name)]
        if not found and is_position(name) and -len(self.names) <= name < len(self.names):
            numbered = any(str(own).isdecimal() for own in self.names)  # then 3 is a name
            found = [] if numbered and name >= 0 else [int(name) % len(self.names)]
        if not found:
            raise ValueError(
                f"{argument}: there is no column {shown(name)}. "
                f"The columns are {listing(self.names, 30)}."
            )
        if len(found) > 1:
            places = " and ".join(str(j + 1) for j in found)
            raise ValueError(f"Columns {places} are each named {shown(name)}. Rename all but one.")
        return found[0]

    def find_all(self, names: Names, argument: str) -> list[int]:
        several = isinstance(names, Iterable) and not isinstance(names, str)
        listed: Any = names if several else [names]
        return list(dict.fromkeys(self.find(name, argument) for name in listed))

    def error(self, j: int, position: int, problem: str) -> ValueError:
        return ValueError(f"{self._place(j, position)}: {problem}")

    def column(self, j: int, role: str = "any") -> "pd.Series[Any]":
        """Column `j` as numbers, truth values or text. For `role`, see `TextColumn.read`."""
        column = self._parsed(j, role)
        if absent := self.missing.get(j):
            if column.dtype.kind in "iuf":
                codes = pd.to_numeric(pd.Series(absent), errors="coerce").to_numpy()
                as_stored: Any = codes.astype(
                    column.dtype.type if column.dtype.kind == "f" else float
                )
                return column.mask(column.isin(as_stored))
            if isinstance(column.dtype, pd.CategoricalDtype):
                return column.mask(column.astype(str).isin(absent))
        return column

    def dated(
        self, j: int, *, required: bool = False, likely_order: str | None = None
    ) -> "pd.Series[Any]":
        """Column `j`, with its dates written like 2024-01-31, if it holds or is `required` to.

        `likely_order` is the order of day and month, if neither the user nor the cells settle it.
        """
        declared = j in self.date_formats and j not in self.text
        column = self._parsed(j, "text") if declared else self.column(j)
        if required or declared or (j not in self.text and is_text(column)):
            return self._as_dates(j, column, required, likely_order or self.date_orders.get(j))
        return column

    def feature(self, j: int) -> "pd.Series[Any]":
        """As `dated`, but numbers such as 20240131 are dates too."""
        if j not in self._features:
            column = self.dated(j)
            if (
                column.dtype.kind in "iuf"
                and column.count()
                and 19e6 < column.min() <= column.max() < 21e6
            ):
                column = self._as_dates(j, column, False, None)
            self._features[j] = column
        return self._features[j]

    def _as_dates(
        self, j: int, column: "pd.Series[Any]", required: bool, likely: str | None
    ) -> "pd.Series[Any]":
        try:
            if j in self.date_formats:
                column = pd.Series(dates.in_format(column, self.date_formats[j]))
            found = dates.as_dates(column, self.date_order, likely, required=required)
        except CellError as error:
            raise self.error(j, error.position, str(error)) from None
        if found is None:
            return column
        cells, self.date_orders[j] = found
        return pd.Series(cells)

    def _parsed(self, j: int, role: str) -> "pd.Series[Any]":
        raw = self._columns[j]
        from_frame = isinstance(raw, pd.Series)
        as_text = role == "text" or (j in self.text and role != "number")
        if isinstance(raw, pd.Series):
            if raw.dtype.kind == "m":
                self.notes.append(f"Read the durations of {shown(self.names[j])} as seconds.")
                raw = raw.dt.total_seconds()
            categories = isinstance(raw.dtype, pd.CategoricalDtype) and role != "number"
            if categories or (raw.dtype.kind in "biuf" and not as_text):
                return raw.reset_index(drop=True)
            raw = raw.astype(object).to_numpy()
        if absent := {word.casefold() for word in self.missing.get(j, ())}:
            raw = raw.copy()
            raw[[str(cell).strip().casefold() in absent for cell in raw]] = ""
        try:
            values = None if as_text else self._plain_numbers(raw)
            if values is None:
                cells = TextColumn(raw, from_text_file=self._separator is not None)
                values = (
                    cells.text()
                    if as_text
                    else cells.read(self._decimal, self._guess_decimal_mark, role=role)
                )
        except CellError as error:
            top = error.position == 0 and error.is_word and not from_frame
            hint = " If this row holds the column names, pass header=; if units, delete it."
            raise self.error(j, error.position, f"{error}{hint if top else ''}") from None
        except TypeError:
            position = next(i for i, cell in enumerate(raw) if not isinstance(cell, Hashable))
            problem = "the cell holds several values. Give each a column of its own."
            raise self.error(j, position, problem) from None
        if from_frame and values.dtype.kind in "if":
            self.notes.append(f"Read the cells of {shown(self.names[j])} as numbers.")
        return pd.Series(values)

    def numbers(self, j: int) -> NDArray[np.float64]:
        """A column that must have a finite number in every row."""
        values = self.column(j, "number").to_numpy(np.float64, copy=True, na_value=np.nan)
        self._refuse_missing(j, np.isnan(values))
        self.refuse_infinite(j, values)
        self._refuse_sentinels(j, values)
        return values

    def refuse_infinite(self, j: int, values: NDArray[np.float64]) -> None:
        if np.isinf(values).any():
            position = int(np.argmax(np.isinf(values)))
            raise self.error(j, position, f"{values[position]} is not finite. Correct it.")

    def labels(self, j: int) -> tuple[NDArray[np.int64], tuple[Any, ...]]:
        """A column of arms or classes: each row's index into the sorted names, and the names."""
        column = self.column(j, "label")
        self._refuse_missing(j, column.isna().to_numpy())
        if column.dtype.kind == "f":
            self.refuse_infinite(j, column.to_numpy(np.float64))
        if column.dtype.kind in "if":
            self._refuse_sentinels(j, column.to_numpy(np.float64))
        codes, distinct = pd.factorize(column)
        if len(distinct) > limits.MAX_ARMS:
            raise ValueError(
                f"Column {shown(self.names[j])} has {len(distinct):,} different values, and the "
                f"limit is {limits.MAX_ARMS} arms. Group them, or check that the column is right."
            )
        found = distinct.tolist()
        if all(isinstance(name, float) and name.is_integer() for name in found):
            found = [int(name) for name in found]
        if j not in self.text:
            self._check_spelling(j, codes, found)
        names = sorted(found, key=lambda name: (isinstance(name, str), name))
        return np.array([names.index(name) for name in found])[codes], tuple(names)

    def refuse_totals(self) -> None:
        for j, raw in enumerate(self._columns):
            last = str(raw[-1]).strip()
            if j not in self.text and TOTAL.fullmatch(last) and (raw == raw[-1]).sum() == 1:
                raise self.error(
                    j,
                    len(raw) - 1,
                    f"{last!r} seems to mark a row of totals. Delete the row, or list the column "
                    "in text= if it is data.",
                )

    def _place(self, j: int, position: int) -> str:
        return f"Column {shown(self.names[j])}, row {shown(self.rows[position])}"

    def _refuse_missing(self, j: int, missing: NDArray[np.bool_]) -> None:
        if count := int(missing.sum()):
            others = f" ({count:,} are, in all)" if count > 1 else ""
            problem = f"the value is missing{others}. Fill it in, or delete the row."
            raise self.error(j, int(np.argmax(missing)), problem)

    def _refuse_sentinels(self, j: int, values: NDArray[np.float64]) -> None:
        if self.missing.get(j) != () and (found := evident_sentinels(values)):
            raise self.error(
                j,
                int(np.argmax(values == found[0])),
                f"{found[0]:.15g} seems to stand for a missing value. Fill it in, or delete the "
                f"row; if it is real, pass missing={{{shown(self.names[j])}: []}}.",
            )

    def _check_spelling(self, j: int, codes: NDArray[Any], names: list[Any]) -> None:
        def first_row(name: Any) -> int:
            return int(np.argmax(codes == names.index(name)))

        if pair := lookalikes(names):
            usual, rare = sorted(pair, key=lambda name: -(codes == names.index(name)).sum())
            raise self.error(
                j,
                first_row(rare),
                f"{shown(rare)} may be {shown(usual)} typed differently. Spell them alike, or "
                "list the column in text= if they are different arms.",
            )
        for name in names:
            if comparable(name) in ("na", "n/a", "#n/a", "nan", "null", "?"):
                raise self.error(
                    j,
                    first_row(name),
                    f"{name!r} seems to stand for a missing value. Fill it in, or delete the row; "
                    "if it names an arm, list the column in text=.",
                )

    def _plain_numbers(self, raw: NDArray[Any]) -> NDArray[Any] | None:
        if self._separator is None or self._decimal == ",":
            return None
        if self._separator != ",":
            first = raw[np.argmax(np.strings.find(raw, ".") >= 0)]
            if AMBIGUOUS_MARK.fullmatch(first.strip()):
                return None
        return column_types.plain_numbers(raw)

    def _guess_decimal_mark(self, mark: str) -> str | None:
        """The decimal mark for a column of numbers like 1.234, judging by the other columns."""
        if mark == "." and self._separator == ",":
            return "."
        marks = {m for raw in self._columns for m in decimal_marks(raw[:1000].tolist())}
        if len(marks) == 1:
            return marks.pop()
        # Semicolons are the sign of a country that writes decimal commas.
        return "." if mark == "." and not marks and self._separator != ";" else None

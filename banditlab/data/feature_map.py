"""The encoding that was fitted to one table, applied to the rows of another."""

import re
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditlab.base.arrays import Array
from banditlab.base.checks import shown
from banditlab.data import limits
from banditlab.data.messages import listing, warn
from banditlab.data.reading.table import Table, comparable
from banditlab.data.strays import Bulk

Scale = Literal["standard", "robust"] | None


class ColumnCode(NamedTuple):
    """How one column of a table becomes numbers."""

    name: str | float
    levels: tuple[str | None, ...] | None = None  # its categories; None among them means missing
    origin: str | None = None  # the earliest date, if it holds dates
    median: float = 0.0
    marks_missing: bool = False
    bulk: Bulk | None = None  # if its sentinels and outliers are mended
    missing: tuple[str, ...] = ()  # what `missing=` named
    date_order: str | None = None


class FeatureMap(NamedTuple):
    """The steps from a table's columns to contexts, in order. Saved files hold them as a tuple."""

    columns: tuple[ColumnCode, ...]
    fences: Array | None  # the least and the largest value of each encoded column
    used: NDArray[np.int64]  # the encoded columns that are neither constant nor collinear
    moments: Array  # rows e, a, b and s of the standard score (x / 2^e − a − b) / s
    whitening: Array | None
    radius: float | None  # to which longer rows are shortened
    longest: float

    @property
    def scale(self) -> Scale:
        """The argument that makes such a map."""
        if self.fences is not None:
            return "robust"
        return None if self.radius else "standard"

    def read_like(self, table: Table) -> "FeatureMap":
        """This map, set to read missing values and dates as they were read in `table`."""
        places = {plain_name(name): j for j, name in enumerate(table.names)}
        columns = (
            code._replace(
                missing=table.missing.get(places[code.name], ()),
                date_order=table.date_orders.get(places[code.name]),
            )
            for code in self.columns
        )
        return self._replace(columns=tuple(columns))

    def find_columns(self, table: Table) -> list[int]:
        """Where the table has the columns that are needed."""
        found = (_find(table, code.name) for code in self.columns)
        return [j for j in found if j is not None]

    def contexts(self, table: Table) -> Array:
        encoded = [column for code in self.columns for column in _encoded(table, code)]
        x = np.array(encoded, dtype=np.float64).reshape(-1, len(table.rows)).T
        if self.fences is not None:
            x = np.clip(x, *self.fences)
        exponent, first, mean, deviation = self.moments
        z = (np.ldexp(x[:, self.used], -exponent.astype(np.int32)) - first - mean) / deviation
        z[np.isnan(z)] = 0.0  # an unknown category counts as the average one
        reduced = z if self.whitening is None else z @ self.whitening
        return as_contexts(reduced, self.radius) / self.longest


def restored(given: Any) -> FeatureMap:
    """A feature map from the tuples and lists of a file or a script."""
    try:
        columns, fences, used, moments, whitening, radius, longest = given
        return FeatureMap(
            tuple(_restored_code(ColumnCode(*column)) for column in columns),
            None if fences is None else np.array(fences, np.float64),
            np.array(used, np.int64),
            np.array(moments, np.float64).reshape(4, len(used)),
            None if whitening is None else np.array(whitening, np.float64),
            radius,
            float(longest),
        )
    except (TypeError, ValueError):
        raise ValueError(f"feature_map must come from a table, not be {shown(given)}") from None


def _restored_code(code: ColumnCode) -> ColumnCode:
    return code._replace(bulk=code.bulk and Bulk(*code.bulk))


def plain_name(name: Hashable) -> str | float:
    """A name that can be saved as JSON."""
    name = name.item() if isinstance(name, np.generic) else name
    return name if isinstance(name, str | int | float) else str(name)


def seconds(times: "pd.Series[Any]", origin: str) -> Array:
    return np.asarray((times - pd.Timestamp(origin)).dt.total_seconds(), dtype=np.float64)


def row_lengths(rows: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return lengths


def as_contexts(z: Array, radius: float | None) -> Array:
    """The rows behind an intercept, each shortened to `radius` if it is longer."""
    contexts = np.ones((len(z), 1 + z.shape[1]))
    contexts[:, 1:] = z if radius is None else z / np.maximum(row_lengths(z) / radius, 1)[:, None]
    return contexts


def _find(table: Table, name: str | float) -> int | None:
    """The column of this name, never of this position; None if the file omits it for being 0."""
    if table.has(name):
        return table.find(name, "features")
    if table.omits_zeros and re.fullmatch(r"x\d+", str(name)):
        return None
    raise ValueError(
        f"There is no column {shown(name)}, which the environment's table had. "
        f"The columns are {listing(table.names, 30)}."
    )


def _encoded(table: Table, code: ColumnCode) -> list[NDArray[Any]]:
    if (j := _find(table, code.name)) is not None and code.missing:
        table.missing[j] = (*table.missing.get(j, ()), *code.missing)
    if j is None:
        values = np.zeros(len(table.rows))
    elif code.levels is not None:
        table.text.add(j)  # or "007" would turn into 7
        return _category_columns(table.column(j), code.name, code.levels)
    elif code.origin is not None:
        cells = table.dated(j, required=True, likely_order=code.date_order)
        values = seconds(pd.to_datetime(cells, format="ISO8601", utc=True), code.origin)
    else:
        values = table.column(j, "number").to_numpy(np.float64, na_value=np.nan)
        table.refuse_infinite(j, values)
    if code.bulk is not None:
        values, outliers = code.bulk.mended(values)
        if outliers.any() and not code.bulk.has_outliers:
            warn(
                f"Column {shown(code.name)} has values ({outliers.sum():,}) far beyond those in "
                "the environment's table. They are drawn in to half its range beyond them."
            )
    missing = np.isnan(values)
    if missing.any() and not code.marks_missing:
        warn(
            f"Column {shown(code.name)} has missing values ({missing.sum():,}), and had none in "
            f"the environment's table. They take its median there, {code.median:.6g}."
        )
    filled = np.where(missing, code.median, values)
    return [filled, missing] if code.marks_missing else [filled]


def _category_columns(
    column: "pd.Series[Any]", name: str | float, levels: tuple[str | None, ...]
) -> list[NDArray[Any]]:
    """An indicator for each level but the first, with NaN where the category is unknown."""
    limits.check_shape(len(column), len(levels))
    codes, found = pd.factorize(column)
    texts = [*map(str, found), None]  # code −1 is a missing value
    exact = {level: place for place, level in enumerate(levels)}
    loose = {_loosely(level): place for level, place in exact.items()}
    places = np.array([exact.get(text, loose.get(_loosely(text), -1)) for text in texts])[codes]
    if len(levels) == 1:
        return [np.zeros(len(column))]
    if (unknown := places < 0).any():
        strange = (texts[code] or "(missing)" for code in np.unique(codes[unknown]))
        warn(
            f"Column {shown(name)} has categories that the environment's table lacked: "
            f"{listing(strange, 6)}. Their rows ({unknown.sum():,}) count as its average category."
        )
    return [np.where(unknown, np.nan, places == place) for place in range(1, len(levels))]


def _loosely(text: str | None) -> str | None:
    """The same for 1 and 1.0, for TRUE and True, and for 'a' in quotes and without."""
    return text and comparable(text).strip("'").removesuffix(".0")

"""Values far from the rest of their column: sentinels such as −9999, and outliers."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from banditlab.base.arrays import Array

NINES = re.compile(r"-?9{2,}\.9*")
# A stray lies beyond a gap as wide as the range of the rest. Few values say little of their range.
FEW_VALUES = 10
FAR = 20  # times the range of the rest: the gap after few values, or before many strays
HARMLESS = 2.0  # the factor by which strays may raise a variance or a squared length, and stay
RECURRING = 0.005  # the share of the rows from which one stray value is a sentinel
COMMON = 0.01  # the share of the rows from which strays may be a part of the population


class Bulk(NamedTuple):
    """Where a column's ordinary values lie, and what was found beyond them."""

    low: float
    high: float
    gap: float  # a value that is further out than this is a stray
    sentinels: tuple[float, ...] = ()
    has_outliers: bool = False

    def strays(self, values: Array) -> NDArray[np.bool_]:
        return (np.maximum(self.low - values, values - self.high) > self.gap) & (self.gap > 0)

    def mended(self, values: Array) -> tuple[Array, NDArray[np.bool_]]:
        """The values with NaN for sentinels and with outliers drawn in; and where those were."""
        beyond = np.unique(values[(values < self.low) | (values > self.high)])
        nines = [value for value in beyond if _is_sentinel(value, self.low, self.high)]
        values = np.where(np.isin(values, [*self.sentinels, *nines]), np.nan, values)
        outliers, slack = self.strays(values), self.high / 2 - self.low / 2
        drawn_in = np.clip(values, self.low - slack, self.high + slack)
        return np.where(outliers, drawn_in, values), outliers


def find_bulk(values: Array) -> tuple[Bulk, NDArray[np.bool_]]:
    """The bulk of a column that has some values, and the rows with strays, harmless ones too."""
    sentinels = evident_sentinels(values)
    rest = values[~np.isnan(values) & ~np.isin(values, sentinels)]
    distinct = np.unique(rest)
    bulk = _between(-_upper_end(-distinct[::-1]), _upper_end(distinct), distinct)
    far = bulk.strays(rest)
    whole = _between(distinct[0], distinct[-1], distinct, sentinels)
    if not 0 < far.mean() < 0.5 or _are_real(rest[far], bulk, len(rest)):
        return whole, np.zeros(len(values), bool)
    scaled = rest / np.abs(rest).max()
    if scaled.var() <= HARMLESS * scaled[~far].var():
        return whole, bulk.strays(values)
    strays, counts = np.unique(rest[far], return_counts=True)
    coded = _recur(counts, len(rest)) | [_is_nines(value) for value in strays]
    found = (*sentinels, *strays[coded].tolist())
    return bulk._replace(sentinels=found, has_outliers=not coded.all()), bulk.strays(values)


def evident_sentinels(values: Array) -> tuple[float, ...]:
    """The values such as −9999 that can hardly be measurements, given the others."""
    distinct = np.unique(values[~np.isnan(values)])
    nines = sorted(filter(_is_nines, {*distinct[:3].tolist(), *distinct[-3:].tolist()}))
    rest = distinct[~np.isin(distinct, nines)]
    return tuple(value for value in nines if len(rest) and _is_sentinel(value, rest[0], rest[-1]))


def _recur(counts: NDArray[np.intp], rows: int) -> NDArray[np.bool_]:
    return counts >= max(3, RECURRING * rows)


def _are_real(strays: Array, bulk: Bulk, rows: int) -> bool:
    """Whether common strays are the large levels of a scale, or a second group of rows.

    Codes such as 97, 98 and 99 lie close together, and wild values scatter far out.
    """
    distances = np.maximum(bulk.low - strays, strays - bulk.high)
    if len(strays) <= max(3, COMMON * rows) or np.ptp(distances) < distances.min() / 4:
        return False
    are_levels = _recur(np.unique(strays, return_counts=True)[1], rows).all()
    return bool(are_levels or np.median(distances) < FAR * (bulk.high - bulk.low))


def _is_nines(value: float) -> bool:
    return 99 <= abs(value) < 1e15 and bool(NINES.fullmatch(f"{value:.3f}".rstrip("0")))


def _is_sentinel(value: float, low: float, high: float) -> bool:
    """Nines of the wrong sign or far out. A 99 may well be an age or a percentage."""
    far = 0 < high - low < max(low - value, value - high) and not 0 < value < 999
    return (far or value < 0 <= low) and _is_nines(value)


def _between(low: float, high: float, distinct: Array, sentinels: tuple[float, ...] = ()) -> Bulk:
    few = np.count_nonzero((low <= distinct) & (distinct <= high)) < FEW_VALUES
    low, high = float(low), float(high)
    return Bulk(low, high, min((high - low) * (FAR if few else 1), 1e308), sentinels)


def _upper_end(distinct: Array) -> float:
    """The last value before a wide gap, among the highest tenth of the sorted values."""
    n = len(distinct)
    last = np.arange(max(1, n - 1 - max(3, n // 10)), n - 1)
    gaps = (distinct[last + 1] - distinct[last]) / np.where(last + 1 < FEW_VALUES, FAR, 1)
    wide = last[gaps > distinct[last] - distinct[n // 10]]
    return float(distinct[wide[0] if len(wide) else -1])

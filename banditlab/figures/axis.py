"""A picture's axis, with explicit limits and round ticks.

Limits move in whole ticks, so most frames leave the axis alone. A log axis is a linear one of
log10(value), so that a 0 or an inf leaves a gap and spoils nothing else.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditlab.base.arrays import Array

_LARGEST_POWER = 300


def round_ticks(low: float, high: float, intervals: int) -> Array:
    """Multiples of 1, 2 or 5 times a power of ten that cover [low, high]."""
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
        low, high = (0.0, 1.0) if abs(low) < 1e-200 else (low - abs(low) / 2, high + abs(high) / 2)
    least = (high - low) / intervals
    power = 10.0 ** math.floor(math.log10(least))
    step = next(m * power for m in (1, 2, 5, 10) if m * power >= least * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return np.arange(first, last + 1, dtype=np.float64) * step


def tick_label(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / size:.6g}{suffix}".replace("-", "−")
    return f"{value + 0.0:.6g}".replace("e-0", "e-").replace("-", "−")


class Side(NamedTuple):
    """An axis as it is drawn. Limits and ticks are positions."""

    label: str
    limits: tuple[float, float]
    ticks: Mapping[float, str]
    grid: bool


class Axis:
    """One side of a picture. A panel may set `label`, `log`, `limits` and `ticks` as it draws."""

    def __init__(self, label: str, intervals: int) -> None:
        self.label = label
        self.log = False
        self.limits: tuple[float, float] | None = None
        """Exact limits. Without them the axis covers what is drawn."""
        self.ticks: dict[float, str] | None = None
        """Labels by value. Without them ticks are round numbers."""
        self.grid = True
        self.zoom: tuple[float, float] | None = None
        """Positions to show, whatever is drawn. They last until `label` or `log` changes."""
        self.side = Side(label, (0.0, 1.0), {}, True)
        """As of the latest drawing."""
        self.intervals = intervals
        self._low, self._high = math.inf, -math.inf
        self._measures = label, False

    def place(self, values: ArrayLike) -> Array:
        """Positions on the scale, with NaN for what has none."""
        positions = np.asarray(values, dtype=np.float64)
        if self.log:
            with np.errstate(divide="ignore", invalid="ignore"):
                positions = np.log10(positions)
        return np.where(np.abs(positions) < 1e300, positions, np.nan)

    def value(self, position: float) -> float:
        return float(10 ** min(position, _LARGEST_POWER) if self.log else position)

    def cover(self, values: ArrayLike) -> None:
        """Make room for these values in this drawing."""
        self.cover_positions(self.place(values))

    def cover_positions(self, positions: Array) -> None:
        """The same for values that have been placed."""
        self._low = float(np.fmin.reduce(positions, axis=None, initial=self._low))
        self._high = float(np.fmax.reduce(positions, axis=None, initial=self._high))

    def settle(self) -> None:
        """End a drawing: work out `side` from what was covered."""
        low, high = (self._low, self._high) if self._low <= self._high else (0.0, 1.0)
        self._low, self._high = math.inf, -math.inf
        if self._measures != (self.label, self.log):
            self._measures, self.zoom = (self.label, self.log), None
        if self.zoom is not None:
            low, high = self.zoom
        elif self.limits is not None:
            low, high = self.place(self.limits).tolist()
        exact = self.zoom is not None or self.limits is not None
        positions = self._round_positions(low, high, exact)
        if not exact:
            low, high = positions[0], positions[-1]
        if self.ticks is None:
            ticks = {position: tick_label(self.value(position)) for position in positions}
        else:
            positions = self.place(list(self.ticks)).tolist()
            ticks = dict(zip(positions, self.ticks.values(), strict=True))
        margin = 1e-9 * (high - low)
        inside = {at: text for at, text in ticks.items() if low - margin <= at <= high + margin}
        self.side = Side(self.label, (low, high), inside, self.grid)

    def _round_positions(self, low: float, high: float, exact: bool) -> list[float]:
        if not self.log:
            ticks = round_ticks(low, high, self.intervals)
        elif exact and high - low < 1:  # there may be no power of ten to name
            ticks = self.place(round_ticks(self.value(low), self.value(high), self.intervals))
        else:
            ticks = round_ticks(low, max(high, low + 1), self.intervals)
            if ticks[1] - ticks[0] < 1:
                ticks = np.arange(math.floor(low), max(math.ceil(high), math.floor(low) + 1) + 1.0)
        return [float(tick) for tick in ticks]

"""An axis with explicit limits and round ticks.

bqplot's autoscaling halves the frame rate, and one inf or 0 blanks it. Limits here move in whole
ticks, so most frames leave the axis alone. A log axis is a linear one of log10(value).
"""

import math

import bqplot as bq
import numpy as np
from numpy.typing import ArrayLike

from banditlab.base.arrays import Array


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


class ChartAxis:
    """One side of a chart. A panel may set `label`, `log`, `limits` and `ticks` as it draws."""

    def __init__(self, label: str, side: str, intervals: int) -> None:
        self.label = label
        self.log = False
        self.limits: tuple[float, float] | None = None
        """Exact limits. Without them the axis covers what is drawn."""
        self.ticks: dict[float, str] | None = None
        """Labels by position. Without them ticks are round numbers."""
        self.scale = bq.LinearScale(min=0, max=1, allow_padding=False)
        self.widget = bq.Axis(
            scale=self.scale,
            side=side,
            label=label,
            label_offset="30px" if side == "bottom" else "43px",
        )
        self._intervals = intervals
        self._low, self._high = math.inf, -math.inf
        self._sent: tuple[object, ...] = ()

    def place(self, values: ArrayLike) -> Array:
        """Positions on the scale, with NaN for what has none."""
        positions = np.asarray(values, dtype=np.float64)
        if self.log:
            with np.errstate(divide="ignore", invalid="ignore"):
                positions = np.log10(positions)
        return np.where(np.abs(positions) < 1e300, positions, np.nan)

    def value_at(self, share: float) -> float:
        """The value that lies this share of the way along the axis, as it was last sent."""
        position = float(self.scale.min + share * (self.scale.max - self.scale.min))
        return 10**position if self.log else position

    def cover(self, values: ArrayLike) -> None:
        """Make room for these values in this drawing."""
        positions = self.place(values)
        self.cover_positions(positions[~np.isnan(positions)])

    def cover_positions(self, positions: Array) -> None:
        """The same for values that have been placed, of which none is NaN."""
        self._low = float(positions.min(initial=self._low))
        self._high = float(positions.max(initial=self._high))

    def send_limits(self) -> tuple[float, float]:
        """Send limits and ticks for what was covered, and return the limits."""
        low, high = (self._low, self._high) if self._low <= self._high else (0.0, 1.0)
        self._low, self._high = math.inf, -math.inf
        if self.limits is not None:
            low, high = self.place(self.limits)
        if self.log:
            ticks = round_ticks(low, max(high, low + 1), self._intervals)
            if ticks[1] - ticks[0] < 1:
                ticks = np.arange(math.floor(low), max(math.ceil(high), math.floor(low) + 1) + 1.0)
            labels = [tick_label(10.0**tick) for tick in ticks]
        else:
            ticks = round_ticks(low, high, self._intervals)
            labels = [tick_label(tick) for tick in ticks]
        if self.limits is None:
            low, high = ticks[0], ticks[-1]
        if self.ticks is not None:
            ticks, labels = self.place(list(self.ticks)), list(self.ticks.values())
        if (wanted := (low, high, ticks.tolist(), labels, self.label)) != self._sent:
            self._sent = wanted
            self._send(float(low), float(high), ticks, labels)
        return float(low), float(high)

    def _send(self, low: float, high: float, ticks: Array, labels: list[str]) -> None:
        # The browser looks a label up by its position, as JavaScript prints that.
        margin = 1e-9 * (high - low)
        named = {
            _as_javascript(tick): label
            for tick, label in zip(ticks, labels, strict=True)
            if low - margin <= tick <= high + margin
        }
        # Labels go first and alone: the browser writes moved ticks with the labels that it had.
        self.widget.tick_labels = named
        with self.scale.hold_sync():
            self.scale.min, self.scale.max = low, high
        with self.widget.hold_sync():
            self.widget.label = self.label
            self.widget.tick_values = np.array([float(position) for position in named])


def _as_javascript(value: float) -> str:
    value = float(f"{value:.12g}") + 0.0
    if value == 0 or 1e-6 <= abs(value) < 1e21:
        return np.format_float_positional(value, trim="-")
    return np.format_float_scientific(value, trim="-", exp_digits=1)

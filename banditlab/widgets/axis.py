"""A picture's axis as a bqplot scale and axis.

The limits are sent, because bqplot's own autoscaling halves the frame rate and one inf blanks it.
"""

import math
from collections.abc import Callable

import bqplot as bq
import numpy as np

from banditlab.figures.axis import Axis, Side


class ChartAxis(Axis):
    """`scale` and `widget` are bqplot's. A change that others make to the scale is a zoom."""

    def __init__(self, label: str, intervals: int, side: str, on_zoom: Callable[[], None]) -> None:
        super().__init__(label, intervals)
        self.scale = bq.LinearScale(min=0, max=1, allow_padding=False)
        self.widget = bq.Axis(
            scale=self.scale,
            side=side,
            label=self.label,
            label_offset="30px" if side == "bottom" else "43px",
        )
        self._on_zoom = on_zoom
        self._sent: Side | None = None
        self._sending = False
        self.scale.observe(self._follow_scale, ["min", "max"])

    def send(self) -> None:
        side = self.side
        if self.zoom is None and (self.scale.min, self.scale.max) != side.limits:
            self._sent = None  # a zoom has been put back
        if side == self._sent:
            return
        self._sent = side
        # The browser looks a label up by its position, as JavaScript prints that. Labels go first
        # and alone: the browser writes moved ticks with the labels that it had.
        named = {_as_javascript(position): text for position, text in side.ticks.items()}
        self.widget.tick_labels = named
        if self.zoom is None:  # otherwise the browser is ahead of us
            self._sending = True
            try:
                with self.scale.hold_sync():
                    self.scale.min, self.scale.max = side.limits
            finally:
                self._sending = False
        with self.widget.hold_sync():
            self.widget.label = side.label
            self.widget.grid_lines = "solid" if side.grid else "none"
            self.widget.tick_values = np.array([float(position) for position in named])

    def _follow_scale(self, _: object) -> None:
        low, high = self.scale.min, self.scale.max
        if self._sending or low is None or high is None or (low, high) == self.zoom:
            return
        if low < high and math.isfinite(high - low):
            self.zoom = low, high
            self._on_zoom()


def _as_javascript(value: float) -> str:
    value = float(f"{value:.12g}") + 0.0
    if value == 0 or 1e-6 <= abs(value) < 1e21:
        return np.format_float_positional(value, trim="-")
    return np.format_float_scientific(value, trim="-", exp_digits=1)

"""A figure that is drawn afresh for every frame, as one would with matplotlib.

    with chart.drawing():
        chart.band(rounds, low, high, color)
        chart.line(rounds, mean, color)

bqplot draws the axes and whatever can be dragged; the rest is one SVG picture behind them.
NaN, inf and, on a log axis, values ≤ 0 leave a gap.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bqplot as bq
import ipywidgets as ipw
import numpy as np
from numpy.typing import ArrayLike

from banditlab.base.arrays import Array
from banditlab.widgets import svg
from banditlab.widgets.axis import ChartAxis
from banditlab.widgets.elements import styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.style import GREY
from banditlab.widgets.svg import Dash, Stroke, Text

PANEL_HEIGHT = 290
_FILLS, _LINES, _DOTS = range(3)
_BAND = np.array([0.05, 0.95])


class ChartBox(ipw.Box):  # type: ignore[misc]
    """The widget of a chart, by which an exported figure finds the charts on display."""

    chart: "Chart"


class Chart:
    """`widget` displays it; `x` and `y` are its axes. A `square` chart keeps circles round."""

    def __init__(
        self,
        x_label: str,
        y_label: str,
        *,
        height: int = PANEL_HEIGHT,
        square: bool = False,
        right: int = 14,
    ) -> None:
        self.x = ChartAxis(x_label, "bottom", intervals=6)
        self.y = ChartAxis(y_label, "left", intervals=6 if height > 200 else 4)
        self.scales = {"x": self.x.scale, "y": self.y.scale}
        margin = {"top": 8, "bottom": 38 if x_label else 20, "left": 56, "right": right}
        if square:  # the margins add up equally
            margin |= {"bottom": 58, "right": 10}
        self.figure = bq.Figure(
            axes=[self.x.widget, self.y.widget],
            fig_margin=margin,
            padding_y=0,
            display_toolbar=False,
            layout={"height": "100%", "width": "100%"},
        )
        self.picture = styled(ipw.HTML(), "bl-picture")
        size = {"height": _length(height), "width": "100%"}
        if square:
            size = {"width": f"min(100%, {_length(height)})"}
        self.widget = styled(ChartBox([self.picture, self.figure], layout=size), "bl-chart")
        self.widget.chart = self
        self.height = height
        self.strokes: list[Stroke] = []
        """What the latest drawing holds, back to front, in positions on the axes' scales."""
        self._layers: tuple[list[Stroke], ...] = ([], [], [])
        self._texts: dict[object, list[Text]] = {self: []}
        self._limits: svg.Limits = ((0, 1), (0, 1))
        self._paths = ""
        self._timeline: Frame | None = None

    @property
    def texts(self) -> list[Text]:
        return [text for group in self._texts.values() for text in group]

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Replace the picture with what is drawn inside the block."""
        self._layers, self._timeline = ([], [], []), None
        self._texts[self] = []
        yield
        self._limits = (left, _), (bottom, top) = self.x.send_limits(), self.y.send_limits()
        if self._timeline is not None:
            self._mark_events(self._timeline, left, bottom, top)
            self._timeline = None
        self.strokes = [stroke for layer in self._layers for stroke in layer]
        self._paths = svg.paths(self.strokes, self._limits)
        self._send()

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        color: str,
        *,
        dash: Dash = "solid",
        width: float = 2,
        opacity: float = 1,
        fit: bool = True,
    ) -> None:
        """A line, or one for each row of 2-d data. The axes make room for it if `fit`."""
        self._add(_LINES, x, y, fit, color, opacity, width, dash)

    def dots(
        self,
        x: ArrayLike,
        y: ArrayLike,
        color: str,
        *,
        size: float = 8,
        opacity: float = 1,
        fit: bool = True,
    ) -> None:
        columns = np.reshape(x, (-1, 1)), np.reshape(y, (-1, 1))
        self._add(_DOTS, *columns, fit, color, opacity, size)

    def polygon(
        self, x: ArrayLike, y: ArrayLike, color: str, *, opacity: float = 0.18, fit: bool = True
    ) -> None:
        """A filled shape, or one for each row of 2-d data."""
        self._add(_FILLS, x, y, fit, color, opacity)

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, color: str) -> None:
        x, low, high = (np.asarray(values, dtype=np.float64) for values in (x, low, high))
        keep = ~np.isnan(self.x.place(x) + self.y.place(low) + self.y.place(high))
        x, low, high = x[keep], low[keep], high[keep]
        self.polygon(np.concatenate([x, x[::-1]]), np.concatenate([low, high[::-1]]), color)

    def spread(self, x: ArrayLike, samples: Array, color: str) -> None:
        """The mean over replicates (the rows of `samples`), and their 5–95% band."""
        with np.errstate(invalid="ignore"):
            if len(samples) > 1 and samples.size:
                low, high = _band(samples)
                self.band(x, low, high, color)
            self.line(x, samples.mean(axis=0), color)

    def text(self, x: float, y: float, text: str, color: str = GREY) -> None:
        """A few characters, up and to the right of a point."""
        at_x, at_y = float(self.x.place(x)), float(self.y.place(y))
        if not np.isnan(at_x + at_y):
            self._texts[self].append(Text(at_x, at_y, text, color))

    def set_texts(self, owner: object, texts: list[Text]) -> None:
        """Replace this owner's words, which are placed once the drawing has fixed the limits."""
        if texts != self._texts.get(owner, []):
            self._texts[owner] = texts
            self._send()

    def timeline(self, frame: Frame) -> None:
        """Make x the round: mark each event, and shade the rounds that were corrupted."""
        self.x.cover([0, 1, max(frame.sim.t, 10)])
        self._timeline = frame

    def resize(self, height: int, x_label: str) -> None:
        """For charts stacked in a panel, of which only the lowest has a label under it."""
        if (height, x_label) != (self.height, self.x.label):
            self.height, self.x.label = height, x_label
            if self.widget.layout.height is not None:  # a square one follows its width
                self.widget.layout.height = _length(height)
            self.figure.fig_margin = self.figure.fig_margin | {"bottom": 38 if x_label else 20}

    def add_mark(self, mark: bq.Mark) -> None:
        """Put a bqplot mark of one's own, built on `scales`, on top."""
        self.figure.marks = [*self.figure.marks, mark]

    def mark_options(self) -> dict[str, Any]:
        """What puts a bqplot mark on these axes without moving their limits."""
        return {"scales": self.scales, "preserve_domain": {"x": True, "y": True}}

    def _add(self, layer: int, x: ArrayLike, y: ArrayLike, fit: bool, *style: Any) -> None:
        x, y = self.x.place(x), self.y.place(y)
        if x.shape != y.shape:
            x, y = np.broadcast_arrays(x, y)
        if x.ndim == 2:
            gaps = np.full((len(x), 1), np.nan)
            x, y = np.hstack([x, gaps]), np.hstack([y, gaps])
        x, y = x.ravel(), y.ravel()
        present = ~np.isnan(x + y)
        if not present.any():
            return
        if fit:
            self.x.cover_positions(x[present])
            self.y.cover_positions(y[present])
        self._layers[layer].append(Stroke(x, np.where(present, y, np.nan), *style))

    def _mark_events(self, frame: Frame, left: float, bottom: float, top: float) -> None:
        def place(rounds: ArrayLike) -> Array:
            return np.nan_to_num(self.x.place(rounds), nan=left)

        if frame.corrupted_spans:
            x = place(frame.corrupted_spans)[:, [0, 1, 1, 0, 0]].ravel()
            y = np.resize([bottom, bottom, top, top, np.nan], len(x))
            self._layers[_FILLS].insert(0, Stroke(x, y, GREY, 0.14))
        if frame.sim.events:
            x = np.repeat(place([event.at for event in frame.sim.events]), 3)
            y = np.resize([bottom, top, np.nan], len(x))
            self._layers[_LINES].append(Stroke(x, y, GREY, 0.9, 1))

    def _send(self) -> None:
        sides = (self.figure.fig_margin[side] for side in ("top", "right", "bottom", "left"))
        inset = " ".join(f"{side}px" for side in sides)
        drawn = self._paths + svg.labels(self.texts, self._limits)
        self.picture.value = f'<div style="inset: {inset}"><svg>{drawn}</svg></div>'


def _length(pixels: int) -> str:
    """The style sheet makes charts smaller in a narrow lab."""
    return f"calc({pixels}px * var(--bl-zoom, 1))"


def _band(samples: Array) -> Array:
    """The 5% and 95% quantiles over the rows, in a fifth of the time of `np.quantile`."""
    ranked = np.sort(samples, axis=0)  # NaN goes last
    share, below = np.modf(_BAND * (len(ranked) - 1))
    lower, upper = ranked[below.astype(int)], ranked[below.astype(int) + 1]
    return np.where(np.isnan(ranked[-1]), np.nan, lower + share[:, None] * (upper - lower))

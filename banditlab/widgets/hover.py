"""What hovering over a chart says, and what a click on it chooses.

bqplot tells which curve is under the pointer, but not where along it. So unseen dots lie along the
curves, each with its words. They would cost more than the curves, and are therefore sent only once
the chart has come to rest, or while it is being pointed at.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import bqplot as bq
import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.figures.axis import Axis
from banditlab.figures.palette import INK, NEUTRAL
from banditlab.figures.picture import Picture, Stroke
from banditlab.widgets.marks import TARGETS, Marks, area, update
from banditlab.widgets.text import number

REST_SECONDS = 0.3
_POINTED_SECONDS, _REFRESH_SECONDS = 3.0, 1.0
_MOST_TARGETS, _MOST_ON_A_CURVE, _MOST_EVENTS = 400, 60, 10
_FAINT = 0.35  # lines this faint come in hundreds, and get their targets when pointed at
_PIXELS = 12


class Target(NamedTuple):
    x: float
    y: float
    text: str
    replicate: int | None = None
    pixels: float = _PIXELS


class Hover:
    def __init__(self, picture: Picture, marks: Marks, choose: Callable[[int], None]) -> None:
        self.policies: dict[str, str] = {}
        """Each one's label, by its colour."""
        self.round: int | None = None
        self.targets: list[Target] = []
        self._picture, self._marks, self._choose = picture, marks, choose
        self._mark: bq.Scatter | None = None
        self._pointed: tuple[str, object] | None = None
        self._pointed_until = self._refresh_due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def name(self, stroke: Stroke, replicate: int | None = None) -> str:
        replicate = stroke.replicate if isinstance(stroke.replicate, int) else replicate
        run = None if replicate is None else f"run {replicate}"
        return ", ".join(filter(None, [self.policies.get(stroke.color), stroke.name, run]))

    def follow(self, *, changed: bool, playing: bool) -> None:
        """Call it after each drawing."""
        self.cancel()
        if time.monotonic() < self._pointed_until:
            self._refresh()
        elif changed and self.targets:
            self._send([])
        if not playing:  # however long the next frame takes, targets would only hold it up
            with contextlib.suppress(RuntimeError):  # outside a kernel, nobody points
                self._timer = asyncio.get_running_loop().call_later(REST_SECONDS, self.send)

    def point(self, stroke: Stroke | None) -> None:
        """The pointer has come to this stroke, or to some other mark."""
        self._pointed_until = time.monotonic() + _POINTED_SECONDS
        if stroke is not None and _is_faint(stroke):
            self._pointed, self._refresh_due = (stroke.color, stroke.replicate), 0.0
        self._refresh()

    def prepare(self) -> None:
        """Make its mark now, and not when the pointer first comes."""
        self._mark = self._mark or self._new_mark()

    def send(self) -> None:
        self._send([*self._on_events(), *self._on_strokes(), *self._on_hints()])

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _refresh(self) -> None:
        if time.monotonic() >= self._refresh_due:
            self._refresh_due = time.monotonic() + _REFRESH_SECONDS
            self.send()

    def _send(self, targets: list[Target]) -> None:
        if targets == self.targets:
            return
        self.targets = targets
        update(
            self._mark or self._new_mark(),
            x=np.array([target.x for target in targets], dtype=np.float64),
            y=np.array([target.y for target in targets], dtype=np.float64),
            size=area(np.array([target.pixels for target in targets], dtype=np.float64)),
            names=np.array([target.text for target in targets], dtype=str),
        )

    def _new_mark(self) -> bq.Scatter:
        mark = self._mark = self._marks.mark((TARGETS,))
        update(
            mark,
            colors=[NEUTRAL],
            opacities=np.zeros(1),
            hovered_style={"opacity": 0.5},
            display_names=False,
            names_unique=False,
            tooltip=bq.Tooltip(fields=["name"], show_labels=False),
            tooltip_style={"opacity": 1, "color": INK},
        )
        mark.on_hover(self._stay)
        mark.on_element_click(self._click)
        return mark

    def _stay(self, *_: object) -> None:
        self._pointed_until = time.monotonic() + _POINTED_SECONDS

    def _click(self, _: bq.Scatter, event: dict[str, Any]) -> None:
        # By its words: the targets may have been renewed since the browser drew them.
        clicked = next((t for t in self.targets if t.text == event["data"]["name"]), None)
        if clicked is not None and clicked.replicate is not None:
            self._choose(clicked.replicate)

    def _on_events(self) -> Iterator[Target]:
        drawn = self._picture.drawn
        (left, right), (bottom, top) = drawn.x.limits, drawn.y.limits
        for x, name in [event for event in drawn.events if left <= event[0] <= right][
            :_MOST_EVENTS
        ]:
            text = f"{name} at round {self._picture.x.value(x):,.0f}"
            yield from (Target(x, y, text, pixels=20) for y in np.linspace(bottom, top, 9)[5:])

    def _on_strokes(self) -> Iterator[Target]:
        picture = self._picture
        strokes = [
            stroke
            for stroke in picture.strokes
            if stroke.name is not None
            and (not _is_faint(stroke) or (stroke.color, stroke.replicate) == self._pointed)
        ]
        share = max(_MOST_TARGETS // max(len(strokes), 1), 2)
        when = [] if picture.drawn.over_time or self.round is None else [f"round {self.round:,}"]
        for stroke in strokes:
            most = _MOST_TARGETS // 2 if stroke.dots else min(share, _MOST_ON_A_CURVE)
            runs = np.ravel([] if stroke.replicate is None else stroke.replicate)
            for i in self._in_view(stroke.x, stroke.y, most):
                run = int(runs[i // 2 if len(runs) > 1 else 0]) if len(runs) else None
                x, y = float(stroke.x[i]), float(stroke.y[i])
                across = _reading(picture.x, x, "round" if picture.drawn.over_time else "x")
                parts = [self.name(stroke, run), *when, across, _reading(picture.y, y, "y")]
                pixels = stroke.width + 4 if stroke.dots else _PIXELS
                yield Target(x, y, " · ".join(filter(None, parts)), run, pixels)

    def _on_hints(self) -> Iterator[Target]:
        hints = self._picture.hints
        for x, y, text in hints:
            for i in self._in_view(x, y, max(_MOST_TARGETS // len(hints), 2)):
                yield Target(float(x[i]), float(y[i]), text(int(i)))

    def _in_view(self, x: Array, y: Array, most: int) -> Integers:
        """Evenly many of the points that can be seen, with the first and the last."""
        drawn = self._picture.drawn
        (left, right), (bottom, top) = drawn.x.limits, drawn.y.limits
        seen = np.flatnonzero((left <= x) & (x <= right) & (bottom <= y) & (y <= top))
        return seen.take(np.linspace(0, len(seen) - 1, min(most, len(seen))).round().astype(int))


def _is_faint(stroke: Stroke) -> bool:
    return stroke.opacity <= _FAINT and not stroke.dots and stroke.replicate is not None


def _reading(axis: Axis, position: float, unlabelled: str) -> str:
    """The label's first part names the quantity, as in "regret: mean and 5–95%"."""
    name = axis.label.partition(":")[0] or unlabelled
    return f"{name}{' ' if name == 'round' else ' = '}{number(axis.value(position))}"

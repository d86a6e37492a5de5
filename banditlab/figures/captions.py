"""Words on a picture, and how they keep clear of each other."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from banditlab.figures.axis import Axis
from banditlab.figures.palette import NEUTRAL

Align = Literal["start", "middle", "end"]
_LINE_PIXELS = 14
_LEADER_SHARE = 0.04  # of the picture's width


class Caption(NamedTuple):
    """Words about a point. A coordinate of ±inf stands for that edge of the picture."""

    x: float
    y: float
    text: str
    color: str = NEUTRAL


class Text(NamedTuple):
    """Words at a position, moved by `offset` pixels to the right and down."""

    x: float
    y: float
    text: str
    color: str
    align: Align
    offset: tuple[int, int]
    points_to: tuple[float, float] | None = None
    """The position from which a short line leads to the words."""


class CaptionGroup(NamedTuple):
    """Captions of one style, which wait for the limits. See `Picture.captions`."""

    captions: Iterable[Caption]
    align: Align
    stacked: bool
    leaders: bool
    lift: int
    least_share: float

    def texts(self, x: Axis, y: Axis, pixels_high: float) -> list[Text]:
        (left, right), (bottom, top) = x.side.limits, y.side.limits
        placed = [c._replace(x=_position(x, c.x), y=_position(y, c.y)) for c in self.captions]
        placed = [c for c in placed if not math.isnan(c.x + c.y)]
        heights = [c.y for c in placed]
        if self.stacked:
            line = _LINE_PIXELS * (top - bottom) / pixels_high
            heights = _spaced(heights, line, bottom, top - (0.5 if self.leaders else 1.25) * line)
        offset = {"start": 4, "middle": 0, "end": -4}[self.align], 0 if self.leaders else -self.lift
        least = left + self.least_share * (right - left)
        aside = _LEADER_SHARE * (right - left) * self.leaders
        return [
            Text(
                max(c.x, least) + aside,
                height,
                c.text,
                c.color,
                self.align,
                offset,
                (c.x, c.y) if self.leaders else None,
            )
            for c, height in zip(placed, heights, strict=True)
        ]


def _position(axis: Axis, value: float) -> float:
    """NaN for what lies outside the picture."""
    low, high = axis.side.limits
    if math.isinf(value):
        return high if value > 0 else low
    position, margin = float(axis.place(value)), 1e-6 * (high - low)
    return position if low - margin <= position <= high + margin else math.nan


def _spaced(heights: list[float], line: float, floor: float, ceiling: float) -> list[float]:
    order = sorted(range(len(heights)), key=heights.__getitem__)
    for i in order:
        heights[i] = max(heights[i], floor)
        floor = heights[i] + line
    for i in reversed(order):
        heights[i] = min(heights[i], ceiling)
        ceiling = heights[i] - line
    return heights

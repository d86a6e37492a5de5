"""A chart's strokes and words as SVG.

Kernel, server and browser all pay for each message far more than for its length. bqplot sends one
for every style of line; as SVG, a whole picture is a single one.
"""

import html
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from banditlab.base.arrays import Array

Dash = Literal["solid", "dashed", "dotted"]
Align = Literal["start", "middle", "end"]
Limits = tuple[tuple[float, float], tuple[float, float]]
"""The left and right, and the bottom and top."""

GRID = 4000
"""Points are rounded to this many steps along each axis, several to a pixel."""
_FURTHEST = 1000 * GRID
_DASHES = {"solid": "", "dashed": ' stroke-dasharray="8,7"', "dotted": ' stroke-dasharray="1,5"'}
# Every piece begins with a line too short to see, whose round caps make a lone point a dot.
_COMMANDS = np.array(["L%d %d", "M%d %dh.1"], dtype=object)
_LEADER_PIXELS = 8


class Stroke(NamedTuple):
    """Lines or, with no width, filled shapes. NaN in `y` separates the pieces."""

    x: Array
    y: Array
    color: str
    opacity: float
    width: float = 0
    dash: Dash = "solid"


class Text(NamedTuple):
    """Words at a point, moved by `offset` pixels. A leader joins them to the height `points_to`."""

    x: float
    y: float
    text: str
    color: str
    align: Align = "start"
    offset: tuple[int, int] = (6, -8)
    points_to: float | None = None


def paths(strokes: Iterable[Stroke], limits: Limits) -> str:
    """The strokes, stretched over the plotting area and cut off at its edge."""
    drawn = "".join(_path(stroke, limits) for stroke in strokes)
    return f'<svg viewBox="0 0 {GRID} {GRID}" preserveAspectRatio="none">{drawn}</svg>'


def labels(texts: Iterable[Text], limits: Limits) -> str:
    return "".join(_label(text, limits) for text in texts)


def _path(stroke: Stroke, limits: Limits) -> str:
    (left, right), (bottom, top) = limits
    kept = ~np.isnan(stroke.y)
    starts = np.concatenate([[True], ~kept[:-1]])[kept]
    points = np.empty((len(starts), 2))
    points[:, 0] = (stroke.x[kept] - left) / (right - left)
    points[:, 1] = (top - stroke.y[kept]) / (top - bottom)
    steps = np.rint(GRID * points).clip(-_FURTHEST, _FURTHEST).astype(np.int64)
    outline = "".join(_COMMANDS[starts.astype(int)]) % tuple(steps.ravel().tolist())
    color = html.escape(stroke.color)
    paint = f'fill="{color}" fill-opacity="{stroke.opacity}"'
    if stroke.width:
        paint = f'stroke="{color}" stroke-opacity="{stroke.opacity}" stroke-width="{stroke.width}"'
    return f'<path class="line" {paint}{_DASHES[stroke.dash]} d="{outline}"/>'


def _label(text: Text, limits: Limits) -> str:
    (left, right), (bottom, top) = limits

    def down(y: float) -> str:
        return f"{(top - y) / (top - bottom):.2%}"

    (dx, dy), color, leader = text.offset, html.escape(text.color), ""
    if text.points_to is not None:
        dx += _LEADER_PIXELS
        ends = f'x1="2" y1="{down(text.points_to)}" x2="{dx - 2}" y2="{down(text.y)}"'
        leader = f'<line {ends} stroke="{color}"/>'
    return (
        f'<svg class="bl-label" x="{(text.x - left) / (right - left):.2%}">{leader}'
        f'<text class="label" x="{dx}" y="{down(text.y)}" dy="{dy}" fill="{color}" '
        f'text-anchor="{text.align}">{html.escape(text.text)}</text></svg>'
    )

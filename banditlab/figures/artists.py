"""A drawing as matplotlib's artists, as `widgets/marks.py` makes it bqplot's marks."""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import is_color_like
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Transform, offset_copy

from banditlab.figures import canvas, palette
from banditlab.figures.curves import NAMED_MARKS
from banditlab.figures.fonts import add_missing_fonts
from banditlab.figures.picture import Drawing, Stroke

PIXELS_PER_INCH = 96  # of the screen, whose lengths a drawing gives
_POINT = 72 / PIXELS_PER_INCH
_DASHES = {"solid": "-", "dashed": (0, (4, 3)), "dotted": (0, (0.5, 2.5))}
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}
_CURVE_WIDTH = 2  # of a policy's main curve
_MOST_LARGE_DIAMONDS = 12
Patterns = Mapping[str, Mapping[str, Any]]


def ink(color: str) -> str:
    """The theme's colours are known only to the browser."""
    return color if is_color_like(color) else "black"


def patterns(drawings: Iterable[Drawing], policies: Mapping[str, int]) -> Patterns:
    """By colour, what tells each policy's curves apart in grey print.

    It is the dashes of `result.plot`, or markers where dashes already mean "what if" or a bound.
    """
    places = {palette.color(place): place for place in policies.values()}
    strokes = (stroke for drawing in drawings for stroke in drawing.strokes)
    if not any(stroke.dash != "solid" and stroke.color in places for stroke in strokes):
        return {k: {"linestyle": canvas.line_style(i)["linestyle"]} for k, i in places.items()}
    style = {"linestyle": "-", "markersize": 4.5, "markevery": 0.15}
    return {color: style | {"marker": canvas.marker(place)} for color, place in places.items()}


def draw_axes(ax: Axes, drawing: Drawing) -> None:
    ax.tick_params(length=0, labelsize=8)
    ax.spines[:].set_color("0.8")
    for axis, side in ((ax.xaxis, drawing.x), (ax.yaxis, drawing.y)):
        axis.set_ticks(list(side.ticks), [canvas.literal(text) for text in side.ticks.values()])
        axis.set_label_text(canvas.literal(side.label), size=9)
        axis.set_tick_params(gridOn=side.grid, grid_color="0.92")
    ax.set(xlim=drawing.x.limits, ylim=drawing.y.limits, axisbelow=True)
    ax.set_box_aspect(1 if drawing.square else None)


def contents(ax: Axes, drawing: Drawing, styles: Patterns, *, name_events: bool) -> list[Artist]:
    """Back to front."""
    made = [_stroke(s, styles if drawing.over_time else {}) for s in drawing.strokes]
    if count := len(drawing.diamonds[0]):
        size = 7 if count <= _MOST_LARGE_DIAMONDS else 3.5
        style: dict[str, Any] = {"marker": "D", "color": "black", "mec": "white", "mew": 0.6}
        made.append(Line2D(*drawing.diamonds, ls="", ms=size, **style))
    for x, y, words, color, align, offset, points_to in drawing.texts:
        made.append(_text(ax, ax.transData, (x, y), offset, words, color, _ALIGNMENTS[align]))
        if points_to is not None:
            ends = np.transpose([points_to, (x, y)])
            made.append(Line2D(*ends, color=ink(color), lw=_POINT, clip_on=False))
    if name_events:
        made += _event_names(ax, drawing)
    for artist in made:
        artist.set_zorder(2)  # so that they are drawn in this order
    add_missing_fonts(artist for artist in made if isinstance(artist, Text))
    return made


def text_width(text: str, points: float) -> float:
    """In pixels, near enough to lay words out."""
    return sum(map(_advance, text)) * points / _POINT


@functools.cache
def _advance(letter: str) -> float:
    """As a share of the font's size."""
    font = get_font(findfont(FontProperties()))
    if unicodedata.east_asian_width(letter) in "WF" or not font.get_char_index(ord(letter)):
        return 1.0 if letter.isprintable() else 2.5  # the latter is spelled out
    font.set_size(100, 72)
    return font.load_char(ord(letter)).linearHoriAdvance / 65536 / 100


def _event_names(ax: Axes, drawing: Drawing) -> Iterator[Text]:
    """Above the axes, as far as there is room."""
    left, right = drawing.x.limits
    names: dict[float, dict[str, None]] = {}
    for x, name in drawing.events:
        if left <= x <= right:
            names.setdefault(x, {})[name] = None
    pixels = ax.get_position().width * ax.figure.figure.get_figwidth() * PIXELS_PER_INCH
    taken = -np.inf
    for x in sorted(names) if len(names) <= NAMED_MARKS else ():
        words = ", ".join(names[x])
        length, wanted = text_width(words, 8), pixels * (x - left) / (right - left)
        start = max(min(wanted, pixels - length), taken)
        if start <= wanted + 12:
            taken, offset = start + length + 4, (start - wanted, -7)
            yield _text(ax, ax.get_xaxis_transform(), (x, 1), offset, words, "0.35", "left")


def _text(
    ax: Axes,
    transform: Transform,
    at: tuple[float, float],
    offset: tuple[float, float],
    words: str,
    color: str,
    align: str,
) -> Text:
    right, down = offset
    moved = offset_copy(transform, ax.figure.figure, _POINT * right, -_POINT * down, "points")
    style: dict[str, Any] = {"ha": align, "va": "center", "size": 8, "clip_on": False}
    return Text(*at, canvas.literal(words), color=ink(color), transform=moved, **style)


def _stroke(stroke: Stroke, styles: Patterns) -> Artist:
    x, y, gaps = stroke.x, stroke.y, np.isnan(stroke.y)
    style: dict[str, Any] = {"color": ink(stroke.color), "alpha": stroke.opacity}
    if not stroke.width:
        pieces = np.split(np.c_[x, y], np.flatnonzero(gaps))
        outlines = [piece[~np.isnan(piece[:, 1])] for piece in pieces]
        return PolyCollection(outlines, linewidths=0, **style)
    if not (~gaps[1:] & ~gaps[:-1]).any():  # every point stands alone
        return Line2D(x, y, ls="", marker="o", ms=_POINT * stroke.width, mew=0, **style)
    if stroke.dash != "solid":
        style |= {"linestyle": _DASHES[stroke.dash], "dash_capstyle": "round"}
    elif stroke.width == _CURVE_WIDTH:
        style |= styles.get(stroke.color, {})
    return Line2D(x, y, lw=_POINT * stroke.width, **style)

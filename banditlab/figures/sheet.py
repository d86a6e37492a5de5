"""Panels on one matplotlib figure, from the drawings that describe them."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from banditlab.figures import artists, canvas
from banditlab.figures.fonts import add_missing_fonts
from banditlab.figures.picture import PANEL_HEIGHT, Drawing

# Lengths are in the screen's pixels. The layout is fixed, as computing one would double the time.
_WIDTH, _SQUARE_WIDTH, _LEAST_WIDTH = 380, 300, 480
_TITLE, _LINE, _MARGIN, _SAMPLE = 30, 17, 8, 30
_PER_ROW = 3
_LETTER = 6.8  # about the width of one
_GREY = "0.35"


class Key(NamedTuple):
    """Small print, after a coloured symbol or a sample of the line at this place in the palette."""

    words: str
    symbol: str | int = ""
    color: str = "black"


class DrawnPanel(NamedTuple):
    title: str
    drawings: Sequence[Drawing]
    keys: Sequence[Key] = ()


class Sheet(NamedTuple):
    """Panels at one round, three to a row, over a legend and a caption."""

    panels: Sequence[DrawnPanel]
    round: int
    policies: Mapping[str, int]
    """Each one's place in the palette."""
    caption: Sequence[str]
    legend: bool = True
    patterns: bool = True
    """Whether the policies' curves differ by more than their colour, as grey print needs."""


_Line = list[tuple[float, Key]]  # each key with the place at which it starts


class SheetFigure:
    """A `figure` with all that stands still. `contents` gives the rest, for any of the sheets.

    There is room for the small print of each of `sheets`, and the axes are those of `sheet`.
    """

    def __init__(self, sheet: Sheet, sheets: Sequence[Sheet] = ()) -> None:
        rows = [sheet.panels[i : i + _PER_ROW] for i in range(0, len(sheet.panels), _PER_ROW)]
        self._lone = len(sheet.panels) == 1
        width = max([_LEAST_WIDTH, *(sum(map(self._width, row)) for row in rows)])
        every = [sheet, *sheets]
        key_lines = [len(_lines(p.keys, self._width(p))) for one in every for p in one.panels]
        row_height = _TITLE + PANEL_HEIGHT + _LINE * max(key_lines, default=0)
        footer_lines = max(len(_footer(one, width)) for one in every)
        top = max(len(rows) * row_height, _TITLE)
        height = top + _LINE * footer_lines + _MARGIN
        self.figure = Figure((width / artists.PIXELS_PER_INCH, height / artists.PIXELS_PER_INCH))
        self.figure.set_layout_engine("none")
        flipped = Affine2D().scale(1 / width, -1 / height).translate(0, 1)
        self._pixels, self._right = flipped + self.figure.transFigure, width - _MARGIN
        drawings = (drawing for one in every for p in one.panels for drawing in p.drawings)
        self._styles = artists.patterns(drawings, sheet.policies) if sheet.patterns else {}
        self._axes: list[Axes] = []
        for down, row in enumerate(rows):
            left = 0
            for panel in row:
                self._add_panel(panel, left, down * row_height)
                left += self._width(panel)
        self._write(_footer(sheet, width), 0, top)
        add_missing_fonts(self.figure.findobj(Text))

    def contents(self, sheet: Sheet) -> Iterator[Artist]:
        """The data, the words on them and the round, each added to the figure."""
        axes = iter(self._axes)
        for panel in sheet.panels:
            for place, drawing in enumerate(panel.drawings):
                ax = next(axes)
                made = artists.contents(ax, drawing, self._styles, name_events=not place)
                yield from map(ax.add_artist, made)
        yield self._text(self._right, _LINE * 0.85, f"Round {sheet.round:,}", _GREY, ha="right")

    def _width(self, panel: DrawnPanel) -> int:
        square = panel.drawings and all(drawing.square for drawing in panel.drawings)
        return _LEAST_WIDTH if self._lone else _SQUARE_WIDTH if square else _WIDTH

    def _add_panel(self, panel: DrawnPanel, x: int, y: float) -> None:
        self._text(x + _MARGIN, y + _LINE * 0.85, panel.title, "black", weight="bold")
        y += _TITLE
        stretch = PANEL_HEIGHT / max(sum(drawing.height for drawing in panel.drawings), 1)
        to_figure = self._pixels - self.figure.transFigure
        for drawing in panel.drawings:
            margins, top = drawing.margins, y + drawing.margins["top"]
            y += stretch * drawing.height
            corners = (
                (x + margins["left"], max(y - margins["bottom"], top + _LINE)),
                (x + self._width(panel) - margins["right"], top),
            )
            (left, bottom), (right, high) = to_figure.transform(corners)
            self._axes.append(self.figure.add_axes((left, bottom, right - left, high - bottom)))
            artists.draw_axes(self._axes[-1], drawing)
        self._write(_lines(panel.keys, self._width(panel)), x, y)

    def _write(self, lines: list[_Line], x: float, y: float) -> None:
        for row, line in enumerate(lines):
            base = y + _LINE * (row + 0.85)
            for start, key in line:
                if isinstance(key.symbol, int):
                    look = canvas.line_style(key.symbol)
                    look |= {"linestyle": "-", **self._styles.get(look["color"], {})}
                    across = [x + start + share * (_SAMPLE - 5) for share in (0, 0.5, 1)]
                    look |= {"markevery": [1], "transform": self._pixels}
                    self.figure.add_artist(Line2D(across, [base - 4] * 3, **look))
                elif key.symbol:
                    self._text(x + start, base, key.symbol, key.color)
                color = "black" if isinstance(key.symbol, int) else _GREY
                self._text(x + start + _indent(key), base, key.words, color)

    def _text(self, x: float, y: float, words: str, color: str, **style: Any) -> Text:
        style |= {"color": artists.ink(color), "size": 9, "transform": self._pixels}
        return self.figure.text(x, y, canvas.literal(words), **style)


def draw_sheet(sheet: Sheet) -> Figure:
    drawn = SheetFigure(sheet)
    list(drawn.contents(sheet))
    return drawn.figure


def write_figure(file: IO[bytes], figure: Figure, kind: str, *, dpi: float = canvas.DPI) -> None:
    """As "pdf", "svg" or "png". The first two keep words as text."""
    with mpl.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "savefig.bbox": None}):
        figure.savefig(file, format=kind, dpi=dpi)


def _footer(sheet: Sheet, width: int) -> list[_Line]:
    legend = [Key(label, place) for label, place in sheet.policies.items()] * sheet.legend
    return [*_lines(legend, width), *_lines([Key(words) for words in sheet.caption], width)]


def _lines(keys: Sequence[Key], width: int) -> list[_Line]:
    lines: list[_Line] = []
    start = float(width)
    for key in keys:
        for part in textwrap.wrap(key.words, int((width - _indent(key)) / _LETTER) - 2):
            length = _indent(key) + artists.text_width(part, 9)
            if start + length > width:
                lines.append([])
                start = _MARGIN
            lines[-1].append((start, key._replace(words=part)))
            start += length + (1.5 * _MARGIN if key.symbol != "" else _MARGIN / 2)
    return lines


def _indent(key: Key) -> float:
    if isinstance(key.symbol, int):
        return _SAMPLE
    return artists.text_width(f"{key.symbol} ", 9) if key.symbol else 0

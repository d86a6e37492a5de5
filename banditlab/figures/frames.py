"""The frames of an animation.

matplotlib's own animations draw the whole figure for each frame. Here the axes are drawn only when
they change, and each frame's data are painted over a copy of them.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from PIL import Image

from banditlab.figures import palette
from banditlab.figures.artists import PIXELS_PER_INCH
from banditlab.figures.sheet import Sheet, SheetFigure


def frames(sheets: Sequence[Sheet], least_width: int) -> list[Image.Image]:
    """A picture of each sheet, `least_width` pixels wide or more.

    All have the last one's colours, so that what stands still is stored once and never flickers.
    """
    pictures = _pictures(sheets[::-1], least_width)
    last = next(pictures)
    colors = last.quantize(255, method=Image.Quantize.MAXCOVERAGE)
    done = [last.quantize(palette=colors, dither=Image.Dither.NONE)]
    done += [picture.quantize(palette=colors, dither=Image.Dither.NONE) for picture in pictures]
    # Pillow matches colours roughly, which would tint the background and the policies.
    entries = np.reshape(colors.getpalette() or [], (-1, 3))
    for color in (*map(palette.color, sheets[-1].policies.values()), "white"):
        exact = tuple(round(255 * part) for part in to_rgb(color))
        nearest = Image.new("RGB", (1, 1), exact).quantize(palette=colors, dither=Image.Dither.NONE)
        entries[np.asarray(nearest)[0, 0]] = exact
    for frame in done:
        frame.putpalette(entries.ravel().tolist())
    return done[::-1]


def _pictures(sheets: Sequence[Sheet], least_width: int) -> Iterator[Image.Image]:
    standing = None
    for sheet in sheets:
        if standing != (standing := _standing(sheet)):
            drawn = SheetFigure(sheet, sheets)
            figure = drawn.figure
            figure.set_dpi(max(least_width / figure.get_figwidth(), PIXELS_PER_INCH))
            figure.set_facecolor("white")
            surface = FigureCanvasAgg(figure)
            surface.draw()  # type: ignore[no-untyped-call]
            empty = surface.copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]
        surface.restore_region(empty)  # type: ignore[no-untyped-call]
        for artist in drawn.contents(sheet):
            figure.draw_artist(artist)
            artist.remove()
        buffer = np.asarray(surface.buffer_rgba())  # type: ignore[no-untyped-call]
        yield Image.fromarray(buffer).convert("RGB")


def _standing(sheet: Sheet) -> object:
    """All that `SheetFigure` draws by itself."""
    axes = [[(one.x, one.y, one.height) for one in panel.drawings] for panel in sheet.panels]
    return axes, [panel.keys for panel in sheet.panels], sheet.caption

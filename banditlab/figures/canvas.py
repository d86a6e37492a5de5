"""What all figures share: their size and frame, line styles, labels as text, and saving."""

import os
import re
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from banditlab.base.atomic_write import replacing
from banditlab.figures import palette
from banditlab.figures.fonts import add_missing_fonts
from banditlab.figures.latex import escape

SIZE = (5.5, 3.4)  # inches: the text width of a one-column paper
DPI = 300
# Dashes tell policies apart in grey print. The palette has 40 colours.
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (1, 1)), (0, (3, 1, 1, 1, 1, 1)))
MARKERS = "os^Dv"
# A legend with more entries goes beside the axes, and with yet more, or with long ones, below them.
_MOST_INSIDE, _MOST_BESIDE, _LONGEST_BESIDE = 7, 14, 24
# No font has these, and an SVG file may not hold them.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_own_axes: "weakref.WeakSet[Axes]" = weakref.WeakSet()  # those whose figure we may resize


def new_axes(count: int = 1) -> list[Axes]:
    """The panels of a new pyplot figure, three to a row."""
    from matplotlib import pyplot

    columns, rows = min(count, 3), -(-count // 3)
    size = SIZE if count == 1 else (2.6 * columns + 1, 2.7 * rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def framed(ax: Axes | None) -> Axes:
    """The user's axes as they are, or new ones with a light frame."""
    if ax is None:
        (ax,) = new_axes()
        ax.spines[["top", "right"]].set_visible(False)
        _own_axes.add(ax)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def chosen(labels: Sequence[str], policies: str | Sequence[str] | None) -> dict[str, int]:
    """The labels to draw, each with its position among all, which decides its style."""
    wanted = labels if policies is None else [policies] if isinstance(policies, str) else policies
    if policies is not None and (not wanted or any(label not in labels for label in wanted)):
        raise ValueError(f"policies must name some of {list(labels)}, not {policies!r}")
    return {label: labels.index(label) for label in wanted}


def line_style(index: int) -> dict[str, Any]:
    """How the policy at this position is drawn in every figure."""
    dashes = DASHES[index % len(DASHES)]
    return {"color": palette.color(index), "linestyle": dashes, "linewidth": 1.5}


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def _printable(text: str) -> str:
    """With each control character spelled out, as Python writes it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def literal(text: str) -> str:
    """Text that matplotlib shows as it is, in a title or in any legend."""
    text = _printable(text)
    if mpl.rcParams["text.usetex"]:
        return escape(text)
    # Legends leave out labels that start with an underscore.
    shield = "\N{ZERO WIDTH SPACE}" if text.startswith("_") else ""
    return shield + text.replace("$", r"\$")


def add_legend(
    ax: Axes, labels: Iterable[str], *, beside: bool = False, extra: Sequence[Artist] = ()
) -> None:
    """A legend of all that the axes hold, and of `extra`, in which `labels` are plain text."""
    handles = [*ax.get_legend_handles_labels()[0], *extra]
    longest = max((len(str(handle.get_label())) for handle in handles), default=0)
    beside = beside or len(handles) > _MOST_INSIDE
    below = len(handles) > _MOST_BESIDE or (beside and longest > _LONGEST_BESIDE)
    place: dict[str, Any] = {"loc": "best"}
    if below:
        place = _below(ax, longest)
    elif beside:
        place = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0}
    legend = ax.legend(
        handles=handles, fontsize="small", handlelength=2.6, edgecolor="none", **place
    )
    originals = {literal(label): _printable(label) for label in labels}
    for text in legend.get_texts():
        if text.get_text() in originals and not text.get_usetex():
            text.set(text=originals[text.get_text()], parse_math=False)
    add_missing_fonts(ax.findobj(Text))
    if below and ax in _own_axes:  # the figure grows, so that the curves keep their room
        figure = _root(ax)
        figure.set_figheight(SIZE[1] + legend.get_window_extent().height / figure.dpi)


def _below(ax: Axes, longest: int) -> dict[str, Any]:
    """Under the axis's label, in as many columns as fit. Lengths are in inches."""
    figure = _root(ax)
    width, column = ax.get_position().width * figure.get_figwidth(), 0.55 + 0.07 * longest
    under = ax.transAxes + ScaledTranslation(0, -0.5, figure.dpi_scale_trans)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
    return place | {"ncols": max(1, int(width / column)), "columnspacing": 1, "borderaxespad": 0}


def _root(ax: Axes) -> Figure:
    figure = ax.figure.figure  # the root, even from a subfigure
    assert isinstance(figure, Figure)
    return figure


def checked_path(name: str, path: str | os.PathLike[str]) -> Path:
    """Refuse a path at which no figure can be saved. Call it before a long run."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise ValueError(f"{name} must end in .pdf, .svg or .png, unlike {str(path)!r}")
    if not path.parent.is_dir():
        raise ValueError(f"{name} is in {str(path.parent)!r}, which is no folder: create it")
    return path


def save_figure(ax: Axes, path: str | os.PathLike[str]) -> None:
    """Save the whole figure. An older file stays until the new one is complete."""
    path = checked_path("save", path)
    add_missing_fonts(_root(ax).findobj(Text))
    # Conferences refuse the Type 3 fonts that matplotlib embeds by default.
    with mpl.rc_context({"pdf.fonttype": 42}), replacing(path) as file:
        kind = path.suffix[1:].lower()
        _root(ax).savefig(file, format=kind, dpi=DPI, bbox_inches="tight", pad_inches=0.03)

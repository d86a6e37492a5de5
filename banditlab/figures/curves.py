"""Quantities against the round: regret, learning rates, estimates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from banditlab.figures import canvas, palette

MOST_FULL_BANDS = 8  # more are drawn fainter, or together they would hide the lines
NAMED_MARKS = 8  # more names than this would run into each other
_ONE_REPLICATE: dict[str, Any] = {"lw": 0.8, "marker": "o", "ms": 2.5, "markevery": 0.06}


class Mark(NamedTuple):
    """An event on the time axis; it is shaded if it lasts."""

    name: str
    start: int
    end: int


def draw_curves(
    ax: Axes,
    rounds: NDArray[Any],
    series: Mapping[str, NDArray[Any]],
    styles: Mapping[str, int],
    *,
    ylabel: str,
    marks: Sequence[Mark] = (),
    truth: NDArray[Any] | None = None,
    log: bool = False,
    bands: Mapping[str, NDArray[Any]],
    detections: Mapping[str, NDArray[Any]] | None = None,
    replicate: int | None = None,
    bounds: Sequence[tuple[str, NDArray[Any]]] = (),
) -> None:
    """Draw the mean of each series (replicates × rounds × …) in its band.

    `styles` gives each label's place in the palette. `truth` (rounds × …) is drawn in grey.
    `bands` gives some labels a lower and an upper edge (2 × rounds × …).
    `detections` gives, for some labels, the positions among `rounds` to mark on their curves.
    One `replicate` of each series may be drawn over its band, as a thin line with dots.
    `bounds` are named curves, drawn in black.
    """
    opacity = 0.16 * min(1, MOST_FULL_BANDS / len(series)) ** 1.5
    keys = []
    for label, values in series.items():
        values = values.reshape(len(values), len(rounds), -1)
        values = np.where(np.isfinite(values), values, np.nan)
        style = canvas.line_style(styles[label])
        lines = ax.plot(rounds, values.mean(axis=0), **style)
        lines[0].set_label(canvas.literal(label))
        edges = bands[label].reshape(2, len(rounds), -1) if label in bands else np.zeros((2, 0, 0))
        for low, high in edges.transpose(2, 0, 1):
            ax.fill_between(rounds, low, high, color=style["color"], alpha=opacity, linewidth=0)
        if replicate is not None:
            ax.plot(rounds, values[replicate], color=style["color"], **_ONE_REPLICATE)
        if len(at := (detections or {}).get(label, ())):
            heights = values.mean(axis=0)[at, 0]
            ax.scatter(rounds[at], heights, s=42, marker="v", c=style["color"], lw=0, zorder=3)
            name = "Detection (median)" if len(values) > 1 else "Detection"
            keys = [Line2D([], [], ls="", marker="v", ms=5, color=palette.NEUTRAL, label=name)]
    if replicate is not None:
        name = f"Replicate {replicate}"
        keys.append(Line2D([], [], color=palette.NEUTRAL, label=name, **_ONE_REPLICATE))
    for gap, (name, curve) in enumerate(bounds, 1):  # their dots lie ever farther apart
        heights = np.where(curve > 0, curve, np.nan) if log else curve
        ax.plot(
            rounds, heights, color="black", lw=1, dashes=(1, 2 * gap), label=canvas.literal(name)
        )
    if truth is not None:
        columns = truth.reshape(len(rounds), -1)
        lines = ax.plot(rounds, columns, color=palette.NEUTRAL, linewidth=2.5, alpha=0.7, zorder=1)
        lines[0].set_label("Truth")
    if log:
        ax.set_xscale("log")
        ax.set_yscale("log", nonpositive="clip")
    elif rounds[-1] >= 50_000:
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_xlim(rounds[0] if log else 0, max(rounds[0] + 1, ax.dataLim.x1))
    _draw_marks(ax, marks)
    ax.set(xlabel="Round", ylabel=canvas.literal(ylabel))
    canvas.add_legend(ax, [*series, *dict(bounds)], beside=truth is not None, extra=keys)


def _draw_marks(ax: Axes, marks: Sequence[Mark]) -> None:
    names: dict[int, dict[str, None]] = {}
    for name, start, end in marks:
        ax.axvline(start, color=palette.NEUTRAL, linewidth=0.6, zorder=0)
        if end > start:
            ax.axvspan(start, end, color=palette.NEUTRAL, alpha=0.1, linewidth=0, zorder=0)
        names.setdefault(start, {})[name] = None
    if len(names) > NAMED_MARKS:
        return
    to_fraction = ax.transScale + ax.transLimits
    first, taken = ax.get_xlim()[0], -np.inf
    for start in sorted(names):
        text, at = ", ".join(names[start]), max(start, first)
        fraction = to_fraction.transform((at, 1))[0]
        if fraction < taken:
            continue
        taken = fraction + 0.014 * (len(text) + 1)
        ax.annotate(
            text,
            (at, 1),
            xycoords=ax.get_xaxis_transform(),
            xytext=(0, 2),
            textcoords="offset points",
            va="bottom",
            fontsize="x-small",
            color="0.35",
        )

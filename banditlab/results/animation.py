"""Picking from a `Result` what its animation shows."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from banditlab.base.arrays import Integers
from banditlab.base.atomic_write import PathLike, file_path, replacing
from banditlab.base.checks import Range, counted
from banditlab.figures import animation_files, canvas, frames
from banditlab.figures.moving_estimates import Estimates, MovingEstimates
from banditlab.results.kinds import NAMES, RegretKind, checked_kind

_GIF_DPI, _PAGE_DPI = 90, 120
_MOST_FRAMES = 200  # a longer animation shows each for longer
_MOST_REPLICATES = 200  # of the small dots


class Player:
    """An animation that plays in a notebook's cell, without widgets."""

    def __init__(self, page: str) -> None:
        self._page = page

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 480px; border: none"
        page = html.escape(self._page)
        return f'<iframe title="Animation" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return '<An animation. Outside a notebook, pass save="run.html" or save="run.gif">'


def animate(
    result: Any,  # a `Result`, whose module imports this one
    save: PathLike | None,
    policies: str | Sequence[str] | None,
    kind: RegretKind,
    seconds: float,
) -> Player | None:
    checked_kind(kind)
    seconds = Range(1, 120)("seconds", seconds)
    styles = canvas.chosen(result.labels, policies)
    if not result.t:
        raise ValueError("there is nothing to replay before the first round: step the simulation")
    if save is None:
        return Player(_page(result, styles, kind, seconds))
    suffix = file_path(save).suffix.lower()
    if suffix not in (".gif", ".html"):
        raise ValueError(f"save must end in .gif or .html, unlike {str(save)!r}")
    with replacing(save) as file:
        if suffix == ".gif":
            pictures = _pictures(result, styles, kind, _stops(result, seconds), for_gif=True)
            animation_files.write_gif(file, pictures, seconds)
        else:
            file.write(_page(result, styles, kind, seconds).encode(errors="backslashreplace"))
    return None


def _stops(result: Any, seconds: float) -> Integers:
    """The position of each frame among the recorded rounds, as evenly spaced as they allow."""
    count = min(round(seconds * animation_files.FRAMES_PER_SECOND), _MOST_FRAMES)
    stops: Integers = np.unique(result.rounds.searchsorted(np.linspace(0, result.t, count)))
    return stops


def _page(result: Any, styles: Mapping[str, int], kind: RegretKind, seconds: float) -> str:
    stops = _stops(result, seconds)
    rounds, curves = result.rounds[stops], getattr(result, kind)
    caption = f"{counted(result.replicates, 'replicate')}, seed {result.seed}. "
    caption += f"Beside each policy is its mean {NAMES[kind]}. "
    if result.replicates > 1:
        caption += "Bands hold 5–95% of the replicates. Large dots are the first replicate's. "
    if result.instances[0].env.has_parameter:
        caption += "◆ is the true parameter."
    return animation_files.page(
        _pictures(result, styles, kind, stops, for_gif=False),
        rounds.tolist(),
        seconds,
        regrets={k: (style, curves[k][:, stops].mean(axis=0)) for k, style in styles.items()},
        events=[
            (f"{type(event).__name__} at round {event.at:,}", rounds.searchsorted(event.at))
            for event in (result.events if result.has("events") else ())
            if event.at < result.t
        ],
        caption=caption,
    )


def _pictures(
    result: Any, styles: Mapping[str, int], kind: RegretKind, stops: Integers, *, for_gif: bool
) -> list[Any]:
    first = result.instances[0]  # each instance has a θ of its own
    truth = _as_points(first.env, first.theta[None, stops]) if first.env.has_parameter else None
    found = (_estimates(first, label, style, stops) for label, style in styles.items())
    estimates = [one for one in found if one is not None]
    has_parameters = truth is not None or bool(estimates)
    rates = {name: _publishers(result, styles, name) for name in ("eta", "entropy")}
    rates = {name: labels for name, labels in rates.items() if labels}

    columns = [1.25, *[1] * has_parameters, *[1.1] * bool(rates)]
    figure = frames.new_figure(len(columns), _GIF_DPI if for_gif else _PAGE_DPI)
    grid = figure.add_gridspec(max(len(rates), 1), len(columns), width_ratios=columns)
    timelines = [_timeline(result, figure, grid[:, 0], kind, list(styles))]
    for row, (name, labels) in enumerate(rates.items()):
        timelines.append(ax := _timeline(result, figure, grid[row, -1], name, labels))
        if name == "eta" and ax.dataLim.y0 > 0 and ax.dataLim.y1 > 10 * ax.dataLim.y0:
            ax.set_yscale("log")
            ax.yaxis.set_minor_formatter(NullFormatter())
        for text in list(ax.texts):  # the regret's panel names the events
            text.remove()
        if row < len(rates) - 1:
            ax.set_xlabel("")
    draw = None
    if has_parameters:
        name = "Mean loss" if first.env.losses else "Mean reward"
        draw = MovingEstimates(
            figure.add_subplot(grid[:, 1]),
            None if truth is None else truth[0],
            estimates,
            name if first.env.kind == "arms" else "θ",
        ).draw
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    if for_gif:  # a page has its legend as text
        frames.add_legend(figure, styles, truth=truth is not None)
    pictures = frames.frames(figure, result.rounds[stops].tolist(), timelines, draw)
    return animation_files.with_one_palette(pictures)


def _timeline(result: Any, figure: Figure, place: Any, what: str, labels: list[str]) -> Axes:
    ax: Axes = result.plot(what, ax=figure.add_subplot(place), policies=labels, detections=False)
    if legend := ax.get_legend():
        legend.remove()
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    return ax


def _publishers(result: Any, styles: Mapping[str, int], name: str) -> list[str]:
    """The policies for which the trace `name` is one number."""
    return [k for k in styles if name in result.traces(k) and result.trace(k, name).ndim == 2]


def _parameter_shape(env: Any) -> tuple[int, int]:
    """Points × coordinates: a point for each arm, or a single one."""
    return 1 if env.kind == "actions" else env.n_arms, 1 if env.kind == "arms" else env.dim


def _as_points(env: Any, values: Any) -> Any:
    """Replicates × frames × points × at most two coordinates, if the values are parameters."""
    shape = _parameter_shape(env)
    if values[0, 0].size != np.prod(shape):
        return None
    return values.reshape(*values.shape[:2], *shape)[..., :2]


def _estimates(result: Any, label: str, style: int, stops: Integers) -> Estimates | None:
    for name in ("theta", "mean") if result.env.kind == "arms" else ("theta",):
        if name in result.traces(label):
            centres = _as_points(result.env, result.trace(label, name)[:_MOST_REPLICATES, stops])
            if centres is not None:
                return Estimates(style, centres, _confidence_sets(result, label, stops))
    return None


def _confidence_sets(result: Any, label: str, stops: Integers) -> Any:
    (points, dim), traces = _parameter_shape(result.env), result.traces(label)
    if "ellipsoid" in traces:
        shapes = result.trace(label, "ellipsoid")[0, stops]
        if shapes[0].size == points * dim**2:
            return shapes.reshape(-1, points, dim, dim)[..., :2, :2]
        if dim == 1 and shapes[0].shape == (points, points):  # one set for all arms: project it
            return shapes.diagonal(axis1=1, axis2=2)[..., None, None]
    if dim == 1 and "width" in traces and result.trace(label, "width")[0, 0].size == points:
        return result.trace(label, "width")[0, stops].reshape(-1, points, 1, 1) ** 2
    return None

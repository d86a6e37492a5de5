"""The true parameter, and each policy's estimate of it.

Every parameter is handled as points × coordinates: a point for each arm, or a single one.
"""

import math
from collections.abc import Sequence

import numpy as np

from banditlab.base.arrays import Array
from banditlab.envs.environment import Environment
from banditlab.figures.axis import round_ticks
from banditlab.figures.captions import Caption
from banditlab.figures.palette import INK
from banditlab.figures.picture import Picture
from banditlab.results.pictures.view import View

_CIRCLE = np.array([np.cos(angles := np.linspace(0, 2 * np.pi, 41)), np.sin(angles)])
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_MOST_NAMED_ARMS = 12
_MOST_DOTS = 200
_TRAIL = 20  # the trail leaves out the first twentieth of the run, which is mostly noise


def parameter_shape(env: Environment) -> tuple[int, int]:
    return 1 if env.kind == "actions" else env.n_arms, 1 if env.kind == "arms" else env.dim


def estimate_names(env: Environment) -> tuple[str, ...]:
    """The traces that may hold an estimate of the parameter."""
    return ("theta", "mean") if env.kind == "arms" else ("theta",)


def coordinate(symbol: str, index: int) -> str:
    """The name of a coordinate, counted from 1: x₁ for index 0."""
    return symbol + str(index + 1).translate(_SUBSCRIPTS)


def draw_parameters(chart: Picture, view: View, pair: Sequence[int] = (0, 1)) -> None:
    """The plane of this `pair` of coordinates or, if there is only one, each arm's interval."""
    shape = parameter_shape(view.env)
    path = np.empty((1, 0, shape[1]))
    if view.env.has_parameter:
        path = np.reshape(view.theta, (1, *shape))
        if view.t:
            path = np.concatenate([np.reshape(view.result.theta, (-1, *shape)), path])
            path = path[np.r_[True, np.diff(path, axis=0).any(axis=(1, 2))]]
    if shape[1] > 1:
        _draw_plane(chart, view, path[..., list(pair)], list(pair))
    else:
        _draw_arms(chart, view, path[..., 0])


def _draw_plane(chart: Picture, view: View, path: Array, pair: list[int]) -> None:
    run, truth, (points, _) = view.replicate, path[-1], parameter_shape(view.env)
    chart.x.label, chart.y.label = (coordinate("θ", i) for i in pair)
    reach, furthest, large = 1.3 * np.abs(path).max(initial=0), 0.0, {}
    if len(path) > 1:
        chart.line(path[..., 0].T, path[..., 1].T, INK, width=1, opacity=0.3, name=None)
    for label in view.labels:
        if (estimates := _estimates(view, label)) is None:
            continue
        color, latest = view.color(label), estimates[:, -1][..., pair]
        large[label] = centres = latest[run]
        furthest = max(furthest, np.abs(centres[np.isfinite(centres)]).max(initial=0))
        if points <= _MOST_NAMED_ARMS:
            x, y = estimates[run, view.result.rounds * _TRAIL >= view.t][..., pair].T
            chart.line(x, y, color, width=1, opacity=0.45, name=None)
        if (ellipsoids := _ellipsoids(view, label)) is not None:
            x, y = ellipses(centres, ellipsoids[:, pair][:, :, pair])
            chart.polygon(x, y, color, opacity=0.13)
            chart.line(x, y, color, width=1, name=None)
        x, y = latest.reshape(-1, 2)[:_MOST_DOTS].T
        chart.dots(x, y, color, size=4, opacity=0.45, replicate=np.arange(len(x)) // points)
    for place, (label, centres) in enumerate(large.items()):
        above = min(len(large) - 1 - place, 3)  # each shows as a ring around those drawn after it
        x, y = centres.T
        chart.dots(x, y, view.color(label), size=8 + 4 * above, replicate=run)
    # The first estimates can be wild, and must not shrink the truth to a speck.
    reach = max(reach, min(furthest, 3 * reach)) if reach else furthest
    edge = round_ticks(0, reach or 1, 4)[-1]
    chart.x.limits = chart.y.limits = (-edge, edge)
    chart.diamonds(*truth.T)
    if points <= _MOST_NAMED_ARMS:
        names = ["θ"] if view.env.kind == "actions" else [f"arm {a}" for a in range(points)]
        above_diamonds = (Caption(x, y, names[a], INK) for a, (x, y) in enumerate(truth))
        chart.captions(above_diamonds, "middle", lift=17)
    if 1 < points <= _MOST_NAMED_ARMS:
        for place, (label, centres) in enumerate(large.items()):
            aside = 0.1 * edge * (place - (len(large) - 1) / 2)  # lest those that agree overprint
            color = view.color(label)
            arms = (Caption(x + aside, y, str(a), color) for a, (x, y) in enumerate(centres))
            chart.captions(arms, "middle", lift=-17)


def _draw_arms(chart: Picture, view: View, path: Array) -> None:
    env, run = view.env, view.replicate
    arms = np.arange(parameter_shape(env)[0], dtype=np.float64)
    chart.x.label = "" if env.kind == "actions" else "arm"
    chart.y.label = "θ" if env.kind != "arms" else "mean loss" if env.losses else "mean reward"
    chart.x.limits = (-0.5, len(arms) - 0.5)
    chart.x.ticks = {arm: f"{arm:.0f}" for arm in arms[:: math.ceil(len(arms) / 10)]}
    if path.size:
        margin = 0.3 * (np.ptp(path) or np.abs(path).max() or 1)
        chart.y.cover([path.min() - margin, path.max() + margin])
    known = {label: _estimates(view, label) for label in view.labels}
    drawn = {k: values[run, -1, :, 0] for k, values in known.items() if values is not None}
    for place, (label, means) in enumerate(drawn.items()):
        _draw_intervals(chart, view, label, arms + 0.4 * (place + 1) / (len(drawn) + 0.5), means)
    chart.diamonds(arms[: path.shape[1]], path[-1])


def _draw_intervals(chart: Picture, view: View, label: str, x: Array, means: Array) -> None:
    color, widths = view.color(label), _widths(view, label)
    chart.dots(x, means, color, size=7, name=None)
    if widths is not None:
        # An unplayed arm's interval is infinite, and fills the chart's height.
        reach = np.minimum(widths, 1e3 * (1 + np.abs(means)))
        ends = np.c_[means - reach, means + reach]
        chart.line(x[:, None], ends, color, opacity=0.7, fit=False, name=None)
    whose = f"{label}, run {view.replicate} · round {view.t:,}"

    def hint(arm: int) -> str:
        width = "" if widths is None else f" ± {widths[arm]:.3g}"
        return f"{whose} · arm {arm} · {means[arm]:.3g}{width}"

    chart.hint(x, means, hint)


def _estimates(view: View, label: str) -> Array | None:
    """Replicates × rounds × points × coordinates, if the policy estimates this parameter."""
    points, dim = parameter_shape(view.env)
    for name in estimate_names(view.env):
        if view.t and name in view.result.traces(label):
            trace: Array = view.result.trace(label, name)
            if trace[0, 0].size == points * dim:
                return trace.reshape(*trace.shape[:2], points, dim)
    return None


def _ellipsoids(view: View, label: str) -> Array | None:
    """The latest confidence set of each point: points × coordinates × coordinates."""
    if "ellipsoid" not in view.result.traces(label):
        return None
    points, dim = parameter_shape(view.env)
    latest = view.result.trace(label, "ellipsoid")[view.replicate, -1]
    if latest.size == points * dim**2:
        return np.reshape(latest, (points, dim, dim))
    if dim == 1 and latest.shape == (points, points):
        return np.diagonal(latest).reshape(-1, 1, 1)  # one set for all arms: project it
    return None


def _widths(view: View, label: str) -> Array | None:
    if (ellipsoids := _ellipsoids(view, label)) is not None:
        return np.sqrt(ellipsoids[:, 0, 0])
    if "width" in view.result.traces(label):
        widths = np.ravel(view.result.trace(label, "width")[view.replicate, -1])
        points, _ = parameter_shape(view.env)
        return np.resize(widths, points) if len(widths) in (1, points) else None
    return None


def ellipses(centres: Array, shapes: Array) -> tuple[Array, Array]:
    """The outline of {v : (v − c)ᵀE⁻¹(v − c) ≤ 1}, a row for each centre c and 2 × 2 shape E.

    The projection of an ellipsoid on two coordinates has the matching 2 × 2 block of its E.
    """
    finite = np.isfinite(shapes).all(axis=(1, 2))
    variances, directions = np.linalg.eigh(shapes[finite])
    radii = np.sqrt(np.maximum(variances, 0))
    outlines = centres[finite, :, None] + (directions * radii[:, None, :]) @ _CIRCLE
    return outlines[:, 0], outlines[:, 1]

"""Picking from a `Result` the arrays that its figures show."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes

from banditlab.base.arrays import Array, Integers
from banditlab.base.checks import Range, choice, shown
from banditlab.envs.environment import Environment
from banditlab.envs.events import moves_theta
from banditlab.envs.spans import Span
from banditlab.figures import canvas, curves, plane
from banditlab.results.kinds import CURVES, KINDS, NAMES, RegretKind
from banditlab.results.uncertainty import mean_and_error

_AXIS_NAMES: dict[str, str] = {
    **{str(kind): name.capitalize() for kind, name in NAMES.items()},
    "corruption": "Corruption spent",
    "theta": "Estimated parameter",
    "mean": "Estimated mean",
    "eta": "Learning rate",
}
_INTEGRATED = ("hindsight_regret", "best_loss")  # both hold the best map's expected regret
_QUANTILES = (0.05, 0.95)
_MOST_STOPS = 6
_MOST_CURVES = 100  # of one policy


class Plotted(Protocol):
    """What a figure reads of a `Result`, whose module imports this one."""

    @property
    def env(self) -> Environment: ...
    @property
    def spans(self) -> list[Span]: ...
    @property
    def labels(self) -> list[str]: ...
    @property
    def t(self) -> int: ...
    @property
    def rounds(self) -> Integers: ...
    @property
    def theta(self) -> Array: ...
    @property
    def corruption(self) -> Mapping[str, Array]: ...
    @property
    def instances(self) -> Sequence["Plotted"]: ...
    @property
    def metrics(self) -> tuple[str, ...]: ...
    def has(self, name: str) -> bool: ...
    def common_errors(self, kind: RegretKind) -> Array: ...
    def traces(self, label: str) -> list[str]: ...
    def offered_traces(self, label: str) -> list[str]: ...
    def trace(self, label: str, name: str) -> Any: ...


def plot(
    result: Plotted,
    what: str,
    ax: Axes | None,
    policies: str | Sequence[str] | None,
    coordinates: int | Sequence[int] | None,
    save: str | os.PathLike[str] | None,
    *,
    log: bool,
    band: str | None,
    detections: bool,
    replicate: int | None,
    overlays: Sequence[Any],
) -> Axes:
    if not result.t:
        raise ValueError("there is nothing to draw before the first round: step the simulation")
    if save is not None:
        canvas.checked_path("save", save)
    styles = canvas.chosen(result.labels, policies)
    instances = result.instances
    env = instances[0].env  # for its kind alone
    series = _series(result, what, list(styles), env.kind == "arms")
    bounds = _bounds(result, what, overlays)
    shows_theta = what == "theta" or (what == "mean" and env.kind == "arms")
    if shows_theta and not result.has("theta"):
        raise ValueError(
            "each instance has a θ of its own, so the mean of their estimates means nothing: "
            f"draw one, as in result.instances[0].plot({what!r})"
        )
    truth = result.theta if shows_theta and env.has_parameter else None
    size = min(values.shape[-1] if values.ndim > 2 else 0 for values in series.values())
    in_plane = what == "theta" and env.kind != "arms" and size > 1
    picked = _coordinates((0, 1) if coordinates is None and in_plane else coordinates, size)

    if in_plane and len(picked) == 2:
        if log:
            raise ValueError("log is for curves against the round: leave it out for the plane")
        if band in ("se", "2se"):
            raise ValueError("band is for curves against the round: leave it out for the plane")
        if replicate is not None:
            raise ValueError(
                "replicate is for curves against the round: pick one of coordinates=, or draw "
                f"the plane of result.replay({replicate})"
            )
        ax, stops = canvas.framed(ax), _stops(instances[0])
        plane.draw_estimates(
            ax, result.rounds, series, styles, stops=stops, truth=truth, coordinates=picked
        )
    else:
        if picked:
            series = {label: values[..., picked] for label, values in series.items()}
            truth = None if truth is None else truth[..., picked]
        if (count := max(values[0, 0].size for values in series.values())) > _MOST_CURVES:
            raise ValueError(f"{what!r} would be {count} curves a policy: pick some coordinates=")
        ax = canvas.framed(ax)
        name = _AXIS_NAMES.get(what, what.replace("_", " ").capitalize())
        name = what if what in result.metrics else name
        marks = _marks(result, instances)
        found = _detections(result, list(series)) if detections and what in KINDS else {}
        common = result.common_errors("hindsight_regret") if what in _INTEGRATED else 0.0
        curves.draw_curves(
            ax,
            result.rounds,
            series,
            styles,
            ylabel=name,
            marks=marks,
            truth=truth,
            log=log,
            bands={
                k: _band(values, band, common)
                for k, values in series.items()
                if band and len(values) > 1
            },
            detections=found,
            replicate=replicate,
            bounds=bounds,
        )
    if save is not None:
        canvas.save_figure(ax, save)
    return ax


def _series(result: Plotted, what: str, labels: list[str], k_armed: bool) -> dict[str, Any]:
    """The arrays of those policies that have this quantity."""
    if what in CURVES:
        return {label: getattr(result, what)[label] for label in labels}
    traces = {label: {name: name for name in result.traces(label)} for label in labels}
    if k_armed:  # where θ is the arms' means
        for names in traces.values():
            if "mean" in names:
                names.setdefault("theta", "mean")
    if isinstance(what, str) and not any(what in names for names in traces.values()):
        for name in (what, "mean") if k_armed and what == "theta" else (what,):
            if any(name in result.offered_traces(label) for label in labels):
                raise ValueError(f"{name!r} was not recorded: pass traces=[{name!r}]")
    choice("what", what, [*CURVES, *{name: 0 for names in traces.values() for name in names}])
    series = {k: result.trace(k, names[what]) for k, names in traces.items() if what in names}
    if what == "theta" and k_armed:
        return {label: values.reshape(*values.shape[:2], -1) for label, values in series.items()}
    return series


def _bounds(result: Plotted, what: str, overlays: Sequence[Any]) -> list[tuple[str, Array]]:
    """The name and the curve of each overlay."""
    if not isinstance(overlays, list | tuple) or not all(hasattr(x, "kind") for x in overlays):
        raise TypeError(f"overlays must be a list from bl.theory.overlays, not {shown(overlays)}")
    for one in overlays:
        if one.kind != what:
            raise ValueError(f"{one.name!r} is a bound on {one.kind!r}: plot that, not {what!r}")
        if np.shape(one.values) != result.rounds.shape:
            raise ValueError(f"{one.name!r} has other rounds: take the overlays of this result")
    return [(x.name + ", up to constants" * x.up_to_constants, x.values) for x in overlays]


def _band(values: Array, band: str, common_errors: Any) -> Array:
    """The lower and the upper edge."""
    values = np.where(np.isfinite(values), values, np.nan)
    if band == "quantiles":
        return np.quantile(values, _QUANTILES, axis=0)
    mean, error = mean_and_error(values, common_errors)
    margin = {"se": 1, "2se": 2}[band] * error
    return np.array([mean - margin, mean + margin])


def _coordinates(coordinates: int | Sequence[int] | None, size: int) -> list[int]:
    if coordinates is None:
        return []
    if not size:
        raise ValueError("coordinates picks from a vector, but this is one number: leave it out")
    check = Range(0, size - 1, integer=True)
    return [check("each of coordinates", index) for index in np.ravel(coordinates)]


def _detections(result: Plotted, labels: list[str]) -> dict[str, Integers]:
    """The recorded rounds by which half of the replicates have made one more detection."""
    found = {}
    for label in labels:
        if "detections" in result.traces(label):
            counts = result.trace(label, "detections")
            counts = counts.reshape(*counts.shape[:2], -1).sum(axis=-1)
            median = np.quantile(counts, 0.5, axis=0, method="higher")
            found[label] = np.flatnonzero(np.diff(median, prepend=0) > 0)
    return found


def _marks(result: Plotted, instances: Sequence[Plotted]) -> list[curves.Mark]:
    """The events to mark: of random instances, only those that all have at the same rounds."""
    first, *others = (
        [
            curves.Mark(_spaced(type(event).__name__), event.at, int(end))
            for event, end, _ in one.spans
        ]
        for one in ([result] if result.has("events") else instances)
    )
    common = set(first).intersection(*others)
    return [mark for mark in first if mark in common]


def _spaced(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", " ", name).lower()


def _stops(result: Plotted) -> list[int]:
    """Where the plane marks the estimates: before θ moves, along a drift, and at the end."""
    rounds = [result.t]
    for event, end, _ in result.spans:
        if moves_theta(event):
            rounds += np.linspace(event.at, end, 4).tolist()
    latest_first = np.unique(np.searchsorted(result.rounds, rounds, side="right") - 1)[::-1]
    stops = [int(index) for index in latest_first if index >= 0]
    return sorted(stops[:: -(-len(stops) // _MOST_STOPS)])

"""What a picture may ask about a run at one moment."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from banditlab.base.arrays import Array, Integers
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt, Drift, Event, Shift, ShiftContexts
from banditlab.figures.picture import Picture, Timeline

_NOUNS = {Shift: "shift", Drift: "drift", Corrupt: "corruption", ShiftContexts: "shift of contexts"}
_MOST_CURVES = 100  # of one policy's replicates


class Record(Protocol):
    """The part of a `Result` that pictures read."""

    @property
    def rounds(self) -> Integers: ...
    @property
    def t(self) -> int: ...
    @property
    def replicates(self) -> int: ...
    @property
    def theta(self) -> Array: ...
    @property
    def regret(self) -> Mapping[str, Array]: ...
    @property
    def hindsight_regret(self) -> Mapping[str, Array]: ...
    def traces(self, label: str) -> list[str]: ...
    def trace(self, label: str, name: str) -> Any: ...


class View(Timeline, Protocol):
    """The lab's `Frame` is one, and so is a moment of an animation."""

    @property
    def result(self) -> Record: ...
    @property
    def what_if(self) -> Record | None: ...
    @property
    def env(self) -> Environment: ...
    @property
    def theta(self) -> Array: ...
    @property
    def labels(self) -> list[str]: ...
    @property
    def replicate(self) -> int: ...
    def color(self, label: str) -> str: ...
    def publishers(self, name: str) -> list[str]: ...


def event_noun(event: Event) -> str:
    return _NOUNS.get(type(event), "adversary")


def draw_policies(
    chart: Picture,
    view: View,
    labels: Sequence[str],
    values: Callable[[Any, str], Array],
    *,
    replicate: bool = False,
    every_replicate: bool = False,
) -> None:
    """Against the round, each policy's mean and band of `values`; dashed, its "what if" mean.

    `values` takes a result and a label. With `replicate`, a thin line is the chosen one.
    """
    chart.timeline(view)
    chart.y.cover(0)
    rounds = view.result.rounds
    for label in labels:
        samples, color = values(view.result, label), view.color(label)
        if every_replicate:
            for run, curve in enumerate(samples[:_MOST_CURVES]):
                chart.line(rounds, curve, color, width=1, opacity=0.35, replicate=run)
        elif replicate and len(samples) > 1:
            run = view.replicate
            chart.line(rounds, samples[run], color, width=1, opacity=0.75, replicate=run)
        chart.spread(rounds, samples, color)
        draw_what_if(chart, view, label, values, color)


def draw_what_if(
    chart: Picture,
    view: View,
    label: str,
    values: Callable[[Any, str], Array],
    color: str,
    width: float = 2,
) -> None:
    if view.what_if is None:
        return
    try:
        mean = values(view.what_if, label).mean(axis=0)
    except KeyError:  # the run before an edit of the code may not have published this
        return
    chart.line(view.what_if.rounds, mean, color, dash="dashed", width=width, name="what if")

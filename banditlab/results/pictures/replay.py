"""A finished result, as the pictures would have seen it at an earlier round."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from banditlab.base.arrays import Array, Integers
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt
from banditlab.figures import palette
from banditlab.results.pictures.view import event_noun


class Thinned:
    """A `Result` at some of its rounds. Each array is picked out once, when it is first read."""

    def __init__(self, result: Any, positions: Integers) -> None:
        self.result, self.rounds, self._positions = result, result.rounds[positions], positions
        self._arrays: dict[tuple[str, str], Any] = {}

    def curve(self, kind: str, label: str) -> Any:
        if (key := (f"curve {kind}", label)) not in self._arrays:
            self._arrays[key] = getattr(self.result, kind)[label][:, self._positions]
        return self._arrays[key]

    def trace(self, label: str, name: str) -> Any:
        if (key := (f"trace {name}", label)) not in self._arrays:
            self._arrays[key] = self.result.trace(label, name)[:, self._positions]
        return self._arrays[key]

    @cached_property
    def theta(self) -> Any:
        return self.result.theta[self._positions]

    @cached_property
    def spans(self) -> Any:
        """Of random instances, only those that all have alike."""
        first, *others = (one.spans for one in self.result.instances)

        def outline(span: Any) -> object:
            return type(span.event), span.event.at, span.end

        common = set(map(outline, first)).intersection(*(map(outline, one) for one in others))
        return [span for span in first if outline(span) in common]


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """The `Record` of the first `count` rounds of a thinned result."""

    whole: Thinned
    count: int

    @property
    def rounds(self) -> Any:
        return self.whole.rounds[: self.count]

    @property
    def t(self) -> int:
        return int(self.rounds[-1])

    @property
    def replicates(self) -> int:
        return int(self.whole.result.replicates)

    @property
    def theta(self) -> Any:
        return self.whole.theta[: self.count]

    @cached_property
    def regret(self) -> Mapping[str, Array]:
        return self._curves("regret")

    @cached_property
    def hindsight_regret(self) -> Mapping[str, Array]:
        return self._curves("hindsight_regret")

    def traces(self, label: str) -> list[str]:
        return list(self.whole.result.traces(label))

    def trace(self, label: str, name: str) -> Any:
        return self.whole.trace(label, name)[:, : self.count]

    def _curves(self, kind: str) -> dict[str, Array]:
        return {k: self.whole.curve(kind, k)[:, : self.count] for k in self.whole.result.labels}


@dataclasses.dataclass(frozen=True)
class Moment:
    """The `View` of an excerpt. `styles` has the labels to draw, with their colours' numbers."""

    result: Excerpt
    styles: Mapping[str, int]
    replicate: int = 0
    what_if: None = None

    @property
    def t(self) -> int:
        return self.result.t

    @property
    def env(self) -> Environment:
        env: Environment = self.result.whole.result.instances[0].env
        return env

    @property
    def theta(self) -> Any:
        return self.result.theta[-1]

    @property
    def labels(self) -> list[str]:
        return list(self.styles)

    @property
    def event_names(self) -> list[tuple[int, str]]:
        events = (span.event for span in self.result.whole.spans)
        return [(event.at, event_noun(event)) for event in events if event.at <= self.t]

    @property
    def corrupted_spans(self) -> list[tuple[int, int]]:
        corruptions = (s for s in self.result.whole.spans if isinstance(s.event, Corrupt))
        spans = ((s.event.at, min(int(s.end), self.t)) for s in corruptions)
        return [(start, end) for start, end in spans if end > start]

    def color(self, label: str) -> str:
        return palette.color(self.styles[label])

    def publishers(self, name: str) -> list[str]:
        return [label for label in self.styles if name in self.result.traces(label)]

"""The rounds that an attack may use, and what the scenario's own events do in them."""

import bisect
import math
from collections.abc import Iterable, Iterator
from functools import cached_property

from banditlab.base.arrays import Array
from banditlab.engine.parameter_path import ParameterPath
from banditlab.engine.schedule import Schedule
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt, Event, adaptive, in_order
from banditlab.envs.spans import Span, spans

Events = tuple[Event, ...]
Spans = list[tuple[int, int]]  # each from its first round up to, but without, its second
_LONGEST_SEGMENT = 4096  # rounds, as a moving θ takes memory for each


class Window:
    """An attack's events come at `start` or later, and are judged at round `end`.

    A new `Corrupt` would end one in progress, and a new `Shift` would end a drift. So attacks
    wait until the scenario's `own` events of their sort are over.
    """

    def __init__(
        self, env: Environment, own: Events, start: int, end: int, seed: int = 0, spent: Events = ()
    ) -> None:
        """`seed` is for a followed function that draws random numbers.

        `spent` are those of `own` whose attackers are known to have no budget left at `start`.
        """
        self.env, self.own, self.start, self.end = env, own, start, end
        self._schedule, self._spans = Schedule(env, own, seed), spans(own)
        self._spent = spent

    def theta(self, at: int) -> Array:
        """The true parameter of round `at + 1`, without any attack."""
        count = bisect.bisect_right(self._schedule.checked, at, key=lambda checked: checked.at)
        path = self._schedule.checked[count - 1].path if count else self._schedule.start
        theta: Array = path.thetas(self.env, [at + 1])[0]
        return theta

    @cached_property
    def corrupted(self) -> Spans:
        """When the scenario's own corruption is, or may be, at work."""
        own = [span for span in self._spans if isinstance(span.event, Corrupt)]
        # When an adaptive attacker's budget runs out depends on the policy and the replicate.
        unspent = (span for span in own if span.event not in self._spent)
        attacked = self._rounds(span for span in unspent if adaptive([span.event]))
        segments = self._segments(self.own) if own else ()
        return sorted(attacked + [(start.t, stop.t) for start, stop in segments if start.attack])

    @cached_property
    def moving(self) -> Spans:
        """When the scenario's own drifts and adversaries move θ."""
        return self._rounds(span for span in self._spans if not isinstance(span.event, Corrupt))

    def _rounds(self, spans: Iterable[Span]) -> Spans:
        return [(span.event.at, int(min(span.end, self.end))) for span in spans]

    def variation(self, attack: Events) -> float:
        """What an attack adds to B_T."""
        return self._variation(in_order(self.own + attack)) - self._own_variation

    @cached_property
    def _own_variation(self) -> float:
        return self._variation(self.own)

    def _variation(self, events: Iterable[Event]) -> float:
        moves = [event for event in events if not isinstance(event, Corrupt)]
        return max(after.variation for _, after in self._segments(moves))

    def _segments(self, events: Iterable[Event]) -> Iterator[tuple[ParameterPath, ParameterPath]]:
        """The path at both ends of each stretch of rounds, up to `end`."""
        schedule = Schedule(self.env, events, self._schedule.start.seed)
        path = schedule.start
        while path.t < self.end:
            due, following = schedule.due(path.t)
            before = path.after(self.env, due)
            longest = _LONGEST_SEGMENT if before.motion else math.inf
            rounds = min(min(following, self.end) - path.t, longest)
            _, path = before.advance(self.env, int(rounds))
            yield before, path


def first_free(at: int, taken: Spans) -> int:
    """The first round from `at` on that lies in none of these spans, which are in order."""
    for first, stop in taken:
        if first <= at < stop:
            at = stop
    return at

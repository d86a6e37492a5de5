"""A run's events by round, each checked against the parameter that it will meet."""

import bisect
import copy
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.engine.parameter_path import ParameterPath, Visit
from banditlab.envs.environment import Environment, extremes
from banditlab.envs.events import Corrupt, Event, Follow

Review = Callable[[list[Visit]], None]  # sees where events lead, and may raise


class _CheckedEvent(NamedTuple):
    at: int
    event: Event
    path: ParameterPath  # just after the event
    visited: list[Array]

    def visits(self, thetas: list[Array]) -> list[Visit]:
        return [Visit(theta, self.path.contexts) for theta in thetas]


def _round(checked: _CheckedEvent) -> int:
    return checked.at


def _true_parameters(checked: _CheckedEvent) -> list[Array]:
    event = checked.event
    if isinstance(event, Follow) and isinstance(event.sequence, np.ndarray):
        return extremes(event.sequence)
    return [] if isinstance(event, Corrupt) else checked.visited


class Schedule:
    """A change checks only the events that it affects, and a look-up is a binary search."""

    def __init__(
        self,
        env: Environment,
        events: Iterable[Event],
        seed: int = 0,
        require: Review = lambda visited: None,
    ) -> None:
        """`require` sees the true parameters to which events lead, now and at each change."""
        self._env, self._require = env, require
        self.start = ParameterPath(env.parameter(env.theta), seed=seed)
        self.checked: list[_CheckedEvent] = []
        self._events: tuple[Event, ...] | None = None
        self.changes = 0
        self._splice(0, 0, events, lambda visited: None)

    @property
    def events(self) -> tuple[Event, ...]:
        if self._events is None:
            self._events = tuple(checked.event for checked in self.checked)
        return self._events

    def visited(self) -> list[Visit]:
        """The first parameter, and those to which the events lead."""
        later = (visit for one in self.checked for visit in one.visits(one.visited))
        return [Visit(self.start.theta, None), *later]

    def due(self, t: int) -> tuple[tuple[Event, ...], float]:
        """The events of round t, and the round of the next one."""
        first, stop = self._count_before(t), self._count_before(t + 1)
        following = self.checked[stop].at if stop < len(self.checked) else math.inf
        return tuple(checked.event for checked in self.checked[first:stop]), following

    def rounds_before(self, t: int, most: int) -> list[int]:
        """The latest `most` rounds before t that have events, in order."""
        rounds = [t]
        while len(rounds) <= most and (count := self._count_before(rounds[-1])):
            rounds.append(self.checked[count - 1].at)
        return rounds[:0:-1]

    def copy(self) -> "Schedule":
        twin = copy.copy(self)
        twin.checked = self.checked.copy()
        return twin

    def add(self, event: Event, review: Review) -> None:
        place = self._count_before(event.at + 1)
        self._splice(place, place, [event], review)

    def remove(self, event: Event, review: Review) -> None:
        found = [k for k, own in enumerate(self.events) if own is event]
        if not found and isinstance(event, Event):
            found = [k for k, own in enumerate(self.events) if own == event]
        if not found:
            raise ValueError(f"event {event!r} is not among sim.events")
        self._splice(found[-1], found[-1] + 1, [], review)

    def _count_before(self, t: int) -> int:
        return bisect.bisect_left(self.checked, t, key=_round)

    def _splice(self, start: int, stop: int, events: Iterable[Event], review: Review) -> None:
        """Put `events` in the places from `start` to `stop`, or raise and change nothing."""
        path, new = self.checked[start - 1].path if start else self.start, []
        for event in events:
            path, visited = path.check(self._env, event)
            new.append(_CheckedEvent(event.at, event, path, visited))
        while stop < len(self.checked):
            old, stop = self.checked[stop], stop + 1
            path, visited = path.check(self._env, old.event)
            new.append(_CheckedEvent(old.at, old.event, path, visited))
            if path.continues_like(old.path):
                break
        self._require([visit for one in new for visit in one.visits(_true_parameters(one))])
        review([visit for one in new for visit in one.visits(one.visited)])
        self._events, self.changes = None, self.changes + 1
        self.checked[start:stop] = new

"""The run as it would have gone without one event, one attack, or an edit of the user's code."""

import contextlib
import copy
from collections.abc import Mapping

from banditlab.engine.followed import keeping_sequence
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.events import Event
from banditlab.simulation.simulation import Simulation
from banditlab.widgets.runner import step_up_to_failure
from banditlab.widgets.text import event_name


class WhatIf:
    """A fork of a simulation that has the same random numbers, but lacks `events`."""

    def __init__(self, sim: Simulation, events: tuple[Event, ...]) -> None:
        self.events = events
        self._sim = sim
        self._fork: Simulation | None = None
        self._forked_from: tuple[object, ...] = ()

    @property
    def name(self) -> str:
        """What the fork goes without."""
        first, *others = self.events
        return f"the attack from round {first.at:,}" if others else event_name(first)

    def applies(self) -> bool:
        return all(event in self._sim.events for event in self.events)

    def unplayed(self) -> "WhatIf":
        """The same without its fork, which takes much memory and can be made again."""
        light = copy.copy(self)
        light.drop_fork()
        return light

    def drop_fork(self) -> None:
        self._fork = None

    def simulation(self) -> Simulation:
        """The fork, brought to the round that the original has reached."""
        sim = self._sim
        if self._fork is None or self._forked_from != (sim.events, sim.settings):
            self._fork, self._forked_from = self._new_fork(), (sim.events, sim.settings)
        if self._fork.t > sim.t:
            self._fork.rewind(sim.t)
        elif self._fork.t < sim.t:
            self._play(self._fork, sim.t - self._fork.t)
        return self._fork

    def _new_fork(self) -> Simulation:
        fork = self._sim.fork()
        fork.rewind(min(fork.t, self.events[0].at))  # so that the rest is played only once
        for event in self.events:
            fork.remove(event)
        return fork

    def _play(self, fork: Simulation, rounds: int) -> None:
        fork.step(rounds)


class WithoutEdit(WhatIf):
    """The run on the code that it had before. It ends early where that code fails."""

    def __init__(self, sim: Simulation, before: Simulation, former: Mapping[int, Event]) -> None:
        """`former` has events of `before`, by the id of the attacker or sequence that took over."""
        super().__init__(sim, ())
        self._fork, self._forked_from = before, (sim.events, sim.settings)
        self._settings, self._former_settings, self._former = sim.settings, before.settings, former
        self._fails_after: int | None = None

    @property
    def name(self) -> str:
        return "the edit"

    def applies(self) -> bool:
        return self._sim.settings is self._settings

    def _new_fork(self) -> Simulation:
        fork, self._fails_after = self._sim.fork(), None
        fork.timeline = RunTimeline(self._former_settings, tuple(map(self._as_before, fork.events)))
        return fork

    def _as_before(self, event: Event) -> Event:
        for name, part in event.arguments().items():
            if old := self._former.get(id(part)):
                return keeping_sequence(event.replace({name: getattr(old, name)}), [old])
        return event

    def _play(self, fork: Simulation, rounds: int) -> None:
        if fork.t != self._fails_after:
            goal = fork.t + rounds
            with contextlib.suppress(Exception):  # which is often why the code was edited
                step_up_to_failure(fork, rounds)
            self._fails_after = fork.t if fork.t < goal else None

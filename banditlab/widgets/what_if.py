"""The run as it would have gone without one event, or without the events of one attack."""

from banditlab.envs.events import Event
from banditlab.simulation.simulation import Simulation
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
        first, *others = self.events
        return f"the attack from round {first.at:,}" if others else event_name(first)

    def simulation(self) -> Simulation:
        """The fork, brought to the round that the original has reached."""
        sim, fork = self._sim, self._fork
        if fork is None or self._forked_from != (sim.events, sim.timeline):
            fork = sim.fork()
            fork.rewind(min(sim.t, self.events[0].at))  # so that the rest is played only once
            for event in self.events:
                fork.remove(event)
            self._fork, self._forked_from = fork, (sim.events, sim.timeline)
        if fork.t > sim.t:
            fork.rewind(sim.t)
        elif fork.t < sim.t:
            fork.step(sim.t - fork.t)
        return fork

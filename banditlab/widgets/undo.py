"""Undo and Redo for a simulation's events, policies and delay, whoever changed them."""

from typing import NamedTuple

from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.events import Event
from banditlab.simulation.simulation import Simulation

_MOST_STEPS = 100


class _Version(NamedTuple):
    settings: Settings  # which holds each policy's code as it was
    events: tuple[Event, ...]
    round: int | None = None  # to return to, if the change also moved the run, as Reset does


class UndoHistory:
    """Keeps what defines each earlier run. The rounds are not kept, but played again."""

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.earlier: list[_Version] = []
        self.later: list[_Version] = []
        self._known, self._known_round = self._present(), sim.t

    def record(self, *, reset_from: int = 0) -> bool:
        """Make one step of all that changed since the last call, and say whether anything did.

        A Reset is a step even without events to forget: `reset_from` is the round that it left.
        """
        known, present = self._known, self._present()
        changed = known != present or reset_from > 0
        if changed:
            moved_back = self._known_round if self._sim.t < self._known_round else None
            step = known._replace(round=reset_from or moved_back)
            self.earlier, self.later = [*self.earlier, step][-_MOST_STEPS:], []
        self._known, self._known_round = present, self._sim.t
        return changed

    def undo(self, t: int) -> int:
        """Go to round 0 of the run before the latest change. Returns the round to play on to."""
        return self._switch(self.earlier, self.later, t)

    def redo(self, t: int) -> int:
        return self._switch(self.later, self.earlier, t)

    def _switch(self, source: list[_Version], target: list[_Version], t: int) -> int:
        if not source:  # a second click may arrive before the button is disabled
            return t
        wanted, present = source[-1], self._present()
        self._sim.timeline = RunTimeline(wanted.settings, wanted.events)
        source.pop()
        target.append(present._replace(round=None if wanted.round is None else t))
        self._known, self._known_round = self._present(), 0
        return t if wanted.round is None else wanted.round

    def _present(self) -> _Version:
        return _Version(self._sim.settings, self._sim.events)

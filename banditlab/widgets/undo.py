"""Undo and Redo for a simulation's events, policies and delay, whoever changed them."""

from typing import NamedTuple

from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.events import Event
from banditlab.simulation.simulation import Simulation
from banditlab.widgets.what_if import WhatIf

_MOST_STEPS = 100


class _Version(NamedTuple):
    settings: Settings  # which holds each policy's code as it was
    events: tuple[Event, ...]
    first_events: tuple[Event, ...]
    round: int | None = None  # to return to, if the change also moved the run, as Reset does


class View(NamedTuple):
    """What the lab showed of a run. A change may take it away, with an event or a policy."""

    what_if: WhatIf | None = None
    hidden: frozenset[str] = frozenset()


class UndoHistory:
    """Keeps what defines each earlier run. The rounds are not kept, but played again."""

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.earlier: list[tuple[_Version, View]] = []
        self.later: list[tuple[_Version, View]] = []
        self._known, self._known_round, self._known_view = self._present(), sim.t, View()

    def record(self, view: View, *, reset_from: int = 0) -> bool:
        """Make one step of all that changed since the last call, and say whether anything did.

        A Reset is a step even without events to forget: `reset_from` is the round that it left.
        """
        known, present = self._known, self._present()
        changed = known != present or reset_from > 0
        if changed:
            moved_back = self._known_round if self._sim.t < self._known_round else None
            step = known._replace(round=reset_from or moved_back), self._known_view
            self.earlier, self.later = [*self.earlier, step][-_MOST_STEPS:], []
        self._known, self._known_round, self._known_view = present, self._sim.t, view
        return changed

    def undo(self, t: int, *, redo: bool = False) -> tuple[int, View]:
        """Go to round 0 of the run before the latest change, or after the latest Undo.

        Returns the round to play on to, and what the change had taken from the view.
        """
        source, target = (self.later, self.earlier) if redo else (self.earlier, self.later)
        if not source:  # a second click may arrive before the button is disabled
            return t, View()
        (wanted, (what_if, hidden)), present = source[-1], self._present()
        what_if = None if what_if is None or what_if.applies() else what_if
        lost = View(what_if, hidden - set(self._sim.policies))
        self._sim.timeline = RunTimeline(wanted.settings, wanted.events)
        self._sim.first_events = wanted.first_events
        source.pop()
        target.append(
            (present._replace(round=None if wanted.round is None else t), self._known_view)
        )
        self._known, self._known_round = self._present(), 0
        return (t if wanted.round is None else wanted.round), lost

    def _present(self) -> _Version:
        return _Version(self._sim.settings, self._sim.events, self._sim.first_events)

"""The one button through which a run takes the user's edited code."""

from typing import Any

import ipywidgets as ipw

from banditlab.engine.followed import keeping_sequence, sequence_code
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.events import Corrupt, Event
from banditlab.own_code.edited_code import is_edited, remade
from banditlab.own_code.kept_code import KeptCode
from banditlab.problem.description import holds_users_code
from banditlab.simulation.simulation import Simulation
from banditlab.widgets.controls.control import Control
from banditlab.widgets.elements import button, row, show, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.text import event_name, span
from banditlab.widgets.what_if import WithoutEdit

_TAKING = "Compiling your code, and playing the history again…"


class EditedCode(Control):
    """Displayed while a policy, an attacker or a followed sequence is the user's own."""

    def build(self) -> list[ipw.Widget]:
        tooltip = (
            "Play the history again on your cells as they are now. The old curves stay, dashed"
        )
        self._take = button("Take edited code", tooltip, self.take)
        self._hide = button("Hide old curves", "Those of the code before", self._hide_old)
        self._note = styled(ipw.HTML(), "bl-small", "bl-grow")
        self._looked_at: tuple[object, ...] = ()
        self.session.observe(self._look, "cells_run")
        return [row(self._take, self._hide, self._note)]

    def draw(self, frame: Frame) -> None:
        show(self._hide, isinstance(self.session.what_if, WithoutEdit))
        if self._looked_at != (frame.sim.settings, frame.sim.events):
            self._look()

    def take(self) -> None:
        self.session.perform(self._take_code, busy=_TAKING)

    def _look(self, _: object = None) -> None:
        sim, self._looked_at = self.sim, (self.sim.settings, self.sim.events)
        own = [(k, one, _policy_code(sim, k)) for k, one in _own_policies(sim).items()]
        own += [(event_name(e), e, _event_code(sim, e)) for e in _own_events(sim.events)]
        edited = ", ".join(name for name, owner, code in own if is_edited(owner, code))
        words = f"Edited since this run took it: the code of {edited}."
        kept = span("This run keeps its code when you edit a cell.", "bl-quiet")
        self._note.value = span(words) if edited else kept
        self._take.button_style = "warning" if edited else ""
        show(self, bool(own))

    def _take_code(self) -> None:
        sim, before = self.sim, self.sim.fork()
        known = vars(sim.settings.problem)
        policies = sim.policies
        for label, policy in _own_policies(sim).items():
            try:
                policies[label] = remade(policy, _policy_code(sim, label), known)
            except TypeError as error:
                error.add_note(f"Make it in a cell: lab.sim.set_policy({label!r}, …)")
                raise
        events: dict[int, Event] = {}
        former: dict[int, Event] = {}
        for event in {id(e): e for e in _own_events((*sim.first_events, *sim.events))}.values():
            new = keeping_sequence(remade(event, _event_code(sim, event), known))
            events[id(event)] = new
            former |= {id(x): event for x in new.arguments().values() if holds_users_code(x)}
        settings = sim.settings.varied(policies=policies)
        timeline = RunTimeline(settings, tuple(events.get(id(e), e) for e in sim.events))
        timeline.seek(sim.t)
        sim.timeline = timeline
        sim.first_events = tuple(events.get(id(e), e) for e in sim.first_events)
        self.session.what_if = WithoutEdit(sim, before, former)

    def _hide_old(self) -> None:
        self.session.perform(lambda: setattr(self.session, "what_if", None))


def _own_policies(sim: Simulation) -> dict[str, Any]:
    return {label: policy for label, policy in sim.policies.items() if holds_users_code(policy)}


def _own_events(events: tuple[Event, ...]) -> list[Event]:
    return [event for event in events if holds_users_code(event)]


def _policy_code(sim: Simulation, label: str) -> KeptCode:
    return sim.settings.policy_states(label).code or KeptCode(sim.policies[label])


def _event_code(sim: Simulation, event: Event) -> KeptCode:
    if isinstance(event, Corrupt):
        return sim.settings.attack_layouts(event).code or KeptCode(event)
    return sequence_code(event) or KeptCode(event)

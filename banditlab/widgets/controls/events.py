"""Revisit an event: go to it, move it, remove it, or see the run without it."""

import ipywidgets as ipw

from banditlab.base.checks import counted
from banditlab.envs.events import Corrupt, Event
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.elements import group, row, styled
from banditlab.widgets.event_list import listed_events
from banditlab.widgets.frame import Frame
from banditlab.widgets.runner import REPLAYING
from banditlab.widgets.text import span
from banditlab.widgets.what_if import WhatIf

_HINT = "To add an event in the past, drag the timeline there and perturb. Later events stay."


class Events(Control):
    """Lists all events, with "what if": the run without the chosen one, as dashed lines.

    An attack that a search has found is also listed whole.
    """

    title = "Events"

    def build(self) -> list[ipw.Widget]:
        errors = InputErrorLabel()
        self._entries: list[tuple[Event, ...]] = []
        self._menu = ipw.Dropdown(description="event", layout={"width": "480px"})
        self._what_if = ipw.ToggleButton(
            description="What if", tooltip="Also draw, dashed, the same run without this event"
        )
        for widget in (self._menu, self._what_if):
            self.on_input(widget, self._compare)
        move, replay = "Move it to the current round", "Play the history again without it"
        self._buttons = [
            self._what_if,
            self.action("Go to", "Go to this event's round", self._go_to, errors),
            self.action("Move here", move, self._move, errors, busy=REPLAYING),
            self.action("Remove", replay, self._remove, errors, busy=REPLAYING),
        ]
        hint = styled(ipw.HTML(span(_HINT, "bl-quiet")), "bl-small")
        return [row(self._menu, group(*self._buttons)), errors, hint]

    def draw(self, frame: Frame) -> None:
        # Numbered, as the browser tells entries apart by their text.
        listed = enumerate(listed_events(frame), 1)
        menu: list[tuple[str, tuple[Event, ...]]] = [
            (f"{i}. at {e}", (e.event,)) for i, e in listed
        ]
        for attack in dict.fromkeys(self.session.attacks):
            if len(attack) > 1 and all(event in frame.sim.events for event in attack):
                words = f"at {attack[0].at:,}: the attack found, {counted(len(attack), 'event')}"
                menu.append((f"{len(menu) + 1}. {words}", attack))
        texts, entries = tuple(text for text, _ in menu), [entry for _, entry in menu]
        if (texts, entries) != (self._menu.options, self._entries):
            index = self._index_to_select(entries)
            self._entries, self._menu.options = entries, texts
            self._menu.index = index
        self._what_if.value = bool(self.session.what_if and self.session.what_if.events)
        for widget in (self._menu, *self._buttons):
            widget.disabled = not entries

    def _index_to_select(self, entries: list[tuple[Event, ...]]) -> int | None:
        """The "what if" entry, or else a new attack or past event, or else the old choice."""
        new = [entry for entry in entries if entry not in self._entries]
        wanted = entries[-1:] + ([] if self._menu.index is None else [self._chosen()])
        wanted += [entry for entry in new if len(entry) > 1 or entry[0].at <= self.sim.t]
        wanted += [] if self.session.what_if is None else [self.session.what_if.events]
        return next((entries.index(entry) for entry in reversed(wanted) if entry in entries), None)

    def _chosen(self) -> tuple[Event, ...]:
        if self._menu.index is None:
            raise ValueError("There is no event to choose: perturb the run first.")
        return self._entries[int(self._menu.index)]

    def _compare(self) -> None:
        wanted = self._what_if.value and self._menu.index is not None  # before a frame resets it
        what_if = WhatIf(self.sim, self._chosen()) if wanted else None
        if what_if is None and not (self.session.what_if and self.session.what_if.events):
            return  # the dashed curves, if there are any, are those of an edit
        self.session.perform(lambda: setattr(self.session, "what_if", what_if), busy=REPLAYING)

    def _go_to(self) -> None:
        self.session.playback.go_to(self._chosen()[0].at)

    def _move(self) -> None:
        events, session = self._chosen(), self.session
        if not (rounds := self.sim.t - events[0].at):
            raise ValueError("It is at this round already: drag the timeline first.")
        moved = tuple(event.replace(at=event.at + rounds) for event in events)
        others = (e for e in self.sim.events if isinstance(e, Corrupt) and e not in events)
        if taken := {e.at for e in others} & {e.at for e in moved if isinstance(e, Corrupt)}:
            raise ValueError(
                f"Round {min(taken):,} has a corruption, which this one would replace: "
                "remove that first, or choose another round."
            )
        compared = session.what_if is not None and session.what_if.events == events
        for event in moved:  # first, so that a refusal loses nothing
            session.perturb(event)
        self._remove()
        session.attacks.append(moved)
        if compared:
            session.what_if = WhatIf(self.sim, moved)

    def _remove(self) -> None:
        for event in reversed(self._chosen()):
            if event in self.sim.events:  # a moved corruption may have taken its place
                self.sim.remove(event)

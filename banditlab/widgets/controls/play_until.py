"""The conditions of "Play until", and playing up to the round in which one holds."""

import math
from collections.abc import Callable
from typing import Any

import ipywidgets as ipw
import numpy as np

from banditlab.base.arrays import Array
from banditlab.engine.observers import conditions
from banditlab.engine.until import Hit, Watch, condition_watch, disagreement_watch
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.elements import field, group, row, set_options, show, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.text import number, parse_number, span

LOSES, DETECTS = "the confidence set loses θ", "a change is detected"
PASSES, DIFFERS = "the regret passes", "it chooses otherwise than"
BUILT_IN = (LOSES, DETECTS, PASSES, DIFFERS)


class PlayUntil:
    """`widget` holds the button and its menus, and `note` says what was found."""

    def __init__(self, tab: Control, label: Callable[[], str], errors: InputErrorLabel) -> None:
        self._session, self._sim, self._label = tab.session, tab.sim, label
        tooltip = "Play at full speed, and stop in the first round in which this happens"
        button = tab.action("Play until", tooltip, self._start, errors, busy="Compiling…")
        self._menu = ipw.Dropdown(tooltip="In any replicate", layout={"width": "210px"})
        self._number = field("", "100", 70, "A dynamic regret")
        self._other = ipw.Dropdown(tooltip="The other policy", layout={"width": "150px"})
        tab.on_input(self._menu, self._show_fields)
        self.widget = row(group(button, self._menu), self._number, self._other)
        self.note = styled(ipw.HTML(layout={"display": "none"}), "bl-small")
        self._noted_at: object = None

    def draw(self, frame: Frame) -> None:
        label = self._label()
        traces, others = frame.result.traces(label), [k for k in frame.sim.policies if k != label]
        offered = "covered" in traces, "detections" in traces, True, bool(others)
        built_in = [name for name, possible in zip(BUILT_IN, offered, strict=True) if possible]
        set_options(self._menu, list(dict.fromkeys([*self._session.conditions, *built_in])))
        set_options(self._other, others)
        self._show_fields()
        if self._noted_at != frame.sim.timeline.version():
            self._write("")

    def _show_fields(self) -> None:
        chosen = None if self._menu.value in self._session.conditions else self._menu.value
        show(self._number, chosen == PASSES)
        show(self._other, chosen == DIFFERS)

    def _start(self) -> None:
        sim, playback = self._sim, self._session.playback
        if sim.finished:
            raise ValueError("The run has finished: drag the timeline back, or Reset.")
        playback.pause()
        watch, event = self._watch(self._label(), self._menu.value)

        def step(rounds: int, seconds: float) -> bool:
            if watch.run is not sim.timeline.compiled_run:  # the policies have changed meanwhile
                return True
            if hit := sim.step_watching(watch, rounds, seconds=seconds):
                self._found(hit, event)
            elif sim.finished:
                self._write(f"It never happened that {event}.")
            return bool(hit)

        with self._session.showing_failures():  # a policy's failure is no fault of the fields
            playback.play_until(step)

    def _watch(self, label: str, chosen: str) -> tuple[Watch, str]:
        """With the words for what it looks for."""
        timeline = self._sim.timeline

        def watching(condition: Any, marks: Any = 0.0) -> Watch:
            return condition_watch(timeline, label, condition, marks)

        if chosen in self._session.conditions:
            return watching(self._session.conditions[chosen]), f"“{chosen}” held for {label}"
        if chosen == LOSES:
            covered = self._latest(label, "covered", at_first=1)
            if not covered.any():
                raise ValueError(
                    f"No confidence set of {label} holds θ now: go back to where one does."
                )
            return watching(conditions.loses_theta, covered), f"{label}'s confidence set lost θ"
        if chosen == DETECTS:
            counts = self._latest(label, "detections", at_first=0)
            return watching(conditions.detects_change, counts), f"{label} detected a change"
        if chosen == DIFFERS:
            other = self._other.value
            return disagreement_watch(
                timeline, label, other
            ), f"{label} and {other} chose differently"
        limit = parse_number(self._number.value, "The regret")
        passed = self._sim.result(points=2).final(label) > limit
        if passed.all():
            raise ValueError(f"The regret of {label} is past {number(limit)} already.")
        watch = watching(conditions.regret_passes, np.where(passed, math.inf, limit))
        return watch, f"{label}'s dynamic regret passed {limit:,g}"

    def _latest(self, label: str, name: str, at_first: float) -> Array:
        """Each replicate's sum of a trace in the present round."""
        if not self._sim.t:
            return np.full(self._sim.replicates, at_first)
        values = self._sim.result(points=2).trace(label, name)[:, -1]
        sums: Array = values.reshape(len(values), -1).sum(axis=1)
        return sums

    def _found(self, hit: Hit, event: str) -> None:
        where = f" of replicate {hit.replicate}" * (self._sim.replicates > 1)
        self._write(f"In round {hit.round:,}{where}, {event}.")
        self._session.choose_replicate(hit.replicate)

    def _write(self, text: str) -> None:
        self._noted_at = self._sim.timeline.version() if text else None
        self.note.value = span(text, "bl-busy")
        show(self.note, bool(text))

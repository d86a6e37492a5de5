"""Play, Step, Reset, Undo, the speed, and where the run stands."""

import math

import ipywidgets as ipw

from banditlab.widgets.controls.control import Control
from banditlab.widgets.elements import (
    SingleClickButton,
    button,
    field,
    group,
    on_enter,
    row,
    styled,
)
from banditlab.widgets.frame import Frame
from banditlab.widgets.playback import SPEEDS
from banditlab.widgets.runner import REPLAYING
from banditlab.widgets.text import number, parse_rounds, span

_LEAST_SECONDS_TO_PAUSE = 0.25  # shorter than other double clicks: Pause must feel prompt


class Transport(Control):
    """Play/Pause, Step, Reset, Undo and the speed, above the round and the budgets spent."""

    def build(self) -> list[ipw.Widget]:
        playback = self.session.playback
        self._play = SingleClickButton(button_style="primary", layout={"width": "64px"})
        self._play.double_click_seconds = _LEAST_SECONDS_TO_PAUSE
        self._play.on_click(lambda _: setattr(playback, "playing", not playback.playing))
        self._rounds = field("", "100", 60, "Rounds in a step")
        self._step = button("Step", "Play this many rounds", self._advance, repeats=True)
        self._goal = field("round", "", 112, "The round at which to stop")
        play_to = button("Play to", "Play at this speed, and stop at this round", self._play_to)
        on_enter(self._goal, self.session.loop, self._play_to)
        reset = button("Reset", "Back to round 0, without the events injected since", self.reset)
        changes = "change to the events, the policies or the delay"
        self._undo = button("Undo", f"Take back the latest {changes}", self.undo, repeats=True)
        self._redo = button("Redo", "Make again what Undo took back", self.redo, repeats=True)
        self._slider = ipw.IntSlider(
            max=len(SPEEDS) - 1, description="speed", readout=False, layout={"width": "140px"}
        )
        self._speed = ipw.HTML(layout={"width": "104px"})
        self._status = styled(ipw.HTML(), "bl-status", "bl-line")
        self._status_text = self._error = ""
        self._show_playback()
        self._slider.observe(lambda change: self._slide(change.new), "value")
        playback.observe(lambda _: self._show_playback(), ["playing", "speed"])
        self.session.observe(lambda _: self._show_status(), "busy")
        self.add_class("bl-transport")
        groups = (
            group(self._play, self._step, self._rounds),
            group(play_to, self._goal),
            group(reset, self._undo, self._redo),
            group(self._slider, self._speed),
        )
        return [row(*groups), self._status]

    def draw(self, frame: Frame) -> None:
        sim, history = frame.sim, self.session.history
        self._play.disabled = self._step.disabled = sim.finished
        self._undo.disabled, self._redo.disabled = not history.earlier, not history.later
        facts = [f"round {sim.t:,}" + (f" of {sim.horizon:,}" if sim.horizon else "")]
        facts.append("finished" if sim.finished else sim.settings.replicates_text)
        if sim.env.has_parameter:
            facts.append(f"Bₜ {number(frame.result.variation[-1] if sim.t else 0)}")
        if sim.delay:
            facts.append(f"delay {sim.delay!r}")
        if frame.corruptions:
            latest = frame.corruptions[-1]
            granted = max(frame.spent(latest.at) + latest.budget, frame.spent(sim.t))
            facts.append(f"C {number(frame.spent(sim.t))} of {number(granted)}")
        self._status_text = span(" · ".join(facts))
        if (playback := self.session.playback).replaying:
            progress = f"round {sim.t:,} of {playback.destination:,}"
            self._status_text = span(f"{REPLAYING} {progress}", "bl-busy")
        self._show_status()

    def reset(self) -> None:
        self.session.perform(self.session.reset)

    def undo(self) -> None:
        self.session.perform(self.session.undo, busy=REPLAYING)

    def redo(self) -> None:
        self.session.perform(lambda: self.session.undo(redo=True), busy=REPLAYING)

    def _advance(self) -> None:
        def advance() -> None:
            rounds = parse_rounds(self._rounds.value, "Step")
            with self.session.showing_failures():  # a policy's failure is no fault of the field
                self.session.playback.advance(rounds)

        self.session.perform(advance, show_error=self._show_error)

    def _play_to(self) -> None:
        def play_to() -> None:
            goal = parse_rounds(self._goal.value.strip() or "0", "Play to")
            if self.sim.horizon is not None and goal > self.sim.horizon:
                raise ValueError(f"The run ends at round {self.sim.horizon:,}.")
            with self.session.showing_failures():
                self.session.playback.play_to(goal)

        self.session.perform(play_to, show_error=self._show_error)

    def _slide(self, index: int) -> None:
        if index != _notch(self.session.playback.speed):
            self.session.playback.speed = SPEEDS[index]

    def _show_playback(self) -> None:
        playback = self.session.playback
        self._play.description = "Pause" if playback.playing else "Play"
        self._slider.value = _notch(playback.speed)
        speed = "full" if math.isinf(playback.speed) else f"{math.floor(playback.speed):,} a frame"
        self._speed.value = span(speed, "bl-quiet")

    def _show_error(self, message: str) -> None:
        self._error = span(f"{message} " if message else "", "bl-error")
        self._show_status()

    def _show_status(self) -> None:
        self._status.value = span(self.session.busy, "bl-busy") or self._error + self._status_text


def _notch(speed: float) -> int:
    return max(index for index, notch in enumerate(SPEEDS) if notch <= speed)

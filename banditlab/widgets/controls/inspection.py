"""One policy in the chosen replicate, at this round: its state, and the rounds that led to it."""

import math

import ipywidgets as ipw

from banditlab.engine.last_rounds import LastRounds
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.controls.play_until import PlayUntil
from banditlab.widgets.elements import row, set_options, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.state_tables import rounds_table, state_table
from banditlab.widgets.text import span

_SECONDS_A_DRAWING = 0.3  # of playing the replicate again, so that clicks are heard meanwhile


class Inspect(Control):
    """Every field of a policy's state, what the last step changed, and "Play until"."""

    title = "Inspect"

    def build(self) -> list[ipw.Widget]:
        errors = InputErrorLabel()
        self._policy = ipw.Dropdown(description="policy", layout={"width": "200px"})
        self.on_input(self._policy, self.redraw)
        self._until = PlayUntil(self, lambda: self._policy.value, errors)
        self._tables = styled(ipw.HTML(), "bl-inspect")
        self._last: LastRounds | None = None
        return [row(self._policy, self._until.widget), errors, self._until.note, self._tables]

    def draw(self, frame: Frame) -> None:
        sim = frame.sim
        set_options(self._policy, list(sim.policies))
        self._until.draw(frame)
        label, replicate = self._policy.value, frame.replicate
        since = self.session.playback.step_began
        before, rounds = None, span("Pause to see the last rounds.", "bl-quiet")
        if not sim.t:
            rounds = ""
        elif not self.session.playback.playing:
            last = self._last_rounds(label, replicate, since)
            rounds = span(f"Playing this replicate again: round {last.t:,}…", "bl-busy")
            if last.t == sim.t:
                before, rounds = last.before, rounds_table(last.rounds, sim.env.losses, sim.delay)
        number = sim.settings.first_replicate + replicate
        title = f"Replicate {number} after round {sim.t:,}"
        step = "the round" if since == sim.t - 1 else f"rounds {since + 1:,}–{sim.t:,}"
        state = state_table(title, sim.state(label, replicate=replicate), before, step)
        self._tables.value = f"<div>{state}</div><div>{rounds}</div>"

    def _last_rounds(self, label: str, replicate: int, since: int) -> LastRounds:
        sim, loop = self.sim, self.session.loop
        if self._last is None or not self._last.serves(sim.timeline, label, replicate):
            self._last = LastRounds(sim.timeline, label, replicate)
        seconds = _SECONDS_A_DRAWING if loop else math.inf
        if not self._last.catch_up(sim.t, since, seconds) and loop:
            loop.call_later(0.01, self.redraw)
        return self._last

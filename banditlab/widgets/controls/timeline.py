"""A slider over the rounds, with the events above it."""

import html

import ipywidgets as ipw

from banditlab.figures.axis import round_ticks
from banditlab.widgets.controls.control import Control
from banditlab.widgets.elements import styled
from banditlab.widgets.event_list import ListedEvent, listed_events
from banditlab.widgets.frame import Frame

# The slider's own range is fixed: when it changes, the browser reports a move that nobody made.
_NOTCHES = 1000


class Timeline(Control):
    """Drag to any round. A perturbation made there is added, and later events stay."""

    def build(self) -> list[ipw.Widget]:
        self.add_class("bl-timeline")
        self._marks = ipw.HTML()
        steps = min(_NOTCHES, self.sim.horizon or _NOTCHES)
        self.slider = ipw.IntSlider(max=steps, readout=False, tooltip="Timeline: drag to any round")
        self._last_round = _NOTCHES
        self.on_input(self.slider, self._scrub)
        self._end = styled(ipw.HTML(), "bl-quiet")
        rail = styled(ipw.VBox([self._marks, self.slider]), "bl-rail")
        return [ipw.HBox([styled(ipw.HTML("timeline"), "bl-quiet"), rail, self._end])]

    def draw(self, frame: Frame) -> None:
        sim = frame.sim
        reached = max(self.session.furthest, _NOTCHES, *(event.at for event in sim.events))
        end = self._last_round = sim.horizon or int(round_ticks(0, reached, 4)[-1])
        self.slider.value = round(self.slider.max * sim.t / end)
        self._end.value = f"{end:,}"
        self._marks.value = "".join(
            _mark(e, end) for e in listed_events(frame) if e.event.at <= end
        )

    def _scrub(self) -> None:
        t = round(self._last_round * self.slider.value / self.slider.max)
        self.session.perform(lambda: self.session.playback.go_to(t))


def _mark(listed: ListedEvent, last_round: int) -> str:
    """▼, or ▽ for an event without effect, and a bar over the rounds in which it moves θ."""
    start, length = listed.event.at, min(listed.end, last_round) - listed.event.at
    left, title = f"left: {start / last_round:.2%}", html.escape(str(listed))
    bar = f'<span class="bl-motion" style="{left}; width: {length / last_round:.2%}"></span>'
    symbol = "▽" if listed.void else "▼"
    return (
        bar * (length > 0)
        + f'<span class="bl-event" style="{left}" title="{title}">{symbol}</span>'
    )

"""The tab that gives the contexts another law."""

import ipywidgets as ipw

from banditlab.envs.events import ShiftContexts
from banditlab.problem.contexts import Ball, Box, ContextLaw, Finite, Sphere
from banditlab.simulation.simulation import Simulation
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.elements import field, group, row, show, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.text import brief_law, format_theta, parse_rows, span

_TYPED, _FIRST = "typed points", "as at first"
_LAWS = {"box": Box, "sphere": Sphere, "ball": Ball}
_SUGGESTED = 2  # points


class Contexts(Control):
    """Draws the contexts from another law, from the current round on. Policies are not told."""

    title = "Contexts"

    @classmethod
    def applies(cls, sim: Simulation) -> bool:
        return sim.env.takes_other_contexts

    def build(self) -> list[ipw.Widget]:
        errors, first = InputErrorLabel(), self.sim.env.context_law
        assert first is not None
        self._first = first
        self._law = ipw.Dropdown(
            options=[_TYPED, *_LAWS, _FIRST], description="law", layout={"width": "170px"}
        )
        hint = "Equally likely contexts: commas between coordinates, semicolons between points"
        suggestion = format_theta(first.evenly(8)[:_SUGGESTED].round(10), 3)
        self._points = field("points", suggestion, 380, hint)
        self.on_input(self._law, lambda: show(self._points, self._law.value == _TYPED))
        tooltip = "Draw the contexts from this law from now on"
        shift = self.action("Shift contexts", tooltip, self._shift, errors)
        self._present = styled(ipw.HTML(), "bl-small")
        return [row(group(self._law, self._points, shift)), errors, self._present]

    def draw(self, frame: Frame) -> None:
        law = frame.sim.contexts or self._first
        told = "" if law == self._first else f" Policies were told of {brief_law(self._first)}."
        self._present.value = span(f"Contexts now come from {brief_law(law)}.{told}", "bl-quiet")

    def _chosen(self) -> ContextLaw:
        name, dim = self._law.value, self.sim.env.dim
        if name == _TYPED:
            return Finite(parse_rows(self._points.value, dim, "A context"))
        return self._first if name == _FIRST else _LAWS[name](dim)

    def _shift(self) -> None:
        if (law := self._chosen()) == self.sim.contexts:
            raise ValueError("That would change nothing: choose other contexts first.")
        self.session.perturb(ShiftContexts(self.sim.t, law))

"""Turn an oblivious adversary on and off."""

from collections.abc import Callable
from typing import NamedTuple

import ipywidgets as ipw
import numpy as np

from banditlab.envs import adversaries
from banditlab.envs.events import Follow, Shift, moves_theta
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.elements import field, group, row, show
from banditlab.widgets.frame import Frame
from banditlab.widgets.text import describe, parse_number, parse_rounds, span


class _AdversaryChoice(NamedTuple):
    make: Callable[..., object]
    argument: str
    first_value: str
    parse: Callable[[str, str], float]
    meaning: str


_CHOICES = {
    "periodic switching": _AdversaryChoice(
        adversaries.Periodic,
        "period",
        "200",
        parse_rounds,
        "Flips θ, and flips it back, every period.",
    ),
    "growing epochs": _AdversaryChoice(
        adversaries.GrowingEpochs,
        "growth",
        "1.6",
        parse_number,
        "Flips θ in epochs, each longer than the last by this factor.",
    ),
    "random walk": _AdversaryChoice(
        adversaries.RandomWalk,
        "step",
        "",
        parse_number,
        "θ takes a Gaussian step every round; by default a hundredth of its size.",
    ),
    "trap": _AdversaryChoice(
        adversaries.Trap,
        "horizon",
        "10,000",
        parse_rounds,
        "Ties the arms for a fifth of the horizon, flips θ for a tenth, then restores it.",
    ),
}


class Adversary(Control):
    """Makes the true parameter follow one of `bl.adversaries`, from the current round on."""

    title = "Adversary"

    def build(self) -> list[ipw.Widget]:
        errors = InputErrorLabel()
        self._kind = ipw.Dropdown(
            options=list(_CHOICES), description="adversary", layout={"width": "230px"}
        )
        self._fields = {
            name: field(choice.argument, choice.first_value, 140)
            for name, choice in _CHOICES.items()
        }
        for name, choice in _CHOICES.items():
            self._fields[name].placeholder = choice.first_value or "default"
        self._meaning, self._state = ipw.HTML(), ipw.HTML()
        self._kind.observe(lambda _: self.session.call(self._show_choice), "value")
        self._show_choice()
        on = self.action("Turn on", "From the θ in force now", self._turn_on, errors)
        self._off = self.action("Turn off", "θ stays where it is", self._turn_off, errors)
        self._restore = self.action(
            "Restore θ", "Turn off, and shift to the environment's own θ", self._reset, errors
        )
        buttons = row(self._kind, *self._fields.values(), group(on, self._off, self._restore))
        return [buttons, errors, self._meaning, self._state]

    def draw(self, frame: Frame) -> None:
        event = self._in_force()
        self._off.disabled = event is None
        self._restore.disabled = event is None and np.array_equal(
            frame.sim.theta, frame.sim.env.theta
        )
        self._state.value = span(f"On since round {describe(event)}" if event else "Off")

    def _show_choice(self) -> None:
        for name, widget in self._fields.items():
            show(widget, name == self._kind.value)
        self._meaning.value = span(_CHOICES[self._kind.value].meaning, "bl-quiet")

    def _in_force(self) -> Follow | None:
        t = self.sim.t
        moves = [e for e in self.sim.events if e.at <= t and moves_theta(e)]
        if not moves or not isinstance(last := moves[-1], Follow) or last.sequence is None:
            return None
        ended = isinstance(last.sequence, np.ndarray) and last.at + len(last.sequence) <= t
        return None if ended else last

    def _turn_on(self) -> None:
        choice, typed = _CHOICES[self._kind.value], self._fields[self._kind.value].value.strip()
        typed = typed or choice.first_value
        arguments = [choice.parse(typed, choice.argument)] if typed else []
        self.session.perturb(Follow(self.sim.t, choice.make(*arguments)))

    def _turn_off(self) -> None:
        if self._in_force():  # a second click may arrive before the button is disabled
            self.session.perturb(Follow(self.sim.t, None))

    def _reset(self) -> None:
        self.session.perturb(Shift(self.sim.t, self.sim.env.theta))

"""The Perturb tab's Corrupt button, with its budget, its strategy and an attacker's options."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import ipywidgets as ipw
import numpy as np

from banditlab.base.arrays import Array
from banditlab.base.checks import counted
from banditlab.envs import attackers
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt
from banditlab.widgets import own_attackers
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.elements import field, group, set_options, show, styled
from banditlab.widgets.text import number, parse_number, span

_LEAST_SUGGESTED_ROUNDS = 100
_ATTACKERS = {name: getattr(attackers, name) for name in attackers.__all__ if name != "Suppress"}
_MEANINGS = {
    "flip": "Deals the θ that reverses the arms.",
    "tie": "Deals a θ that makes all arms equal.",
    "suppress": "Passes the best arm off as the worst.",
    "Punish": "Deals a θ that lowers what the policy has lately favoured.",
    "Lure": "Deals a θ under which a poor arm is best, and withdraws once the policy plays it.",
    "TopN": "Shows the lowest reward for each of the n best arms.",
    "FlipReward": "Shows each reward as if its mean were flipped.",
    "Oracle": "Knows the means, and makes one arm look best by the margin.",
    "Target": "Leads an optimist to one arm, without knowing the means.",
}


class CorruptionFields:
    """`widget` holds the fields and the button. `note` says how long the budget would last."""

    def __init__(
        self, tab: Control, noun: str, typed_theta: Callable[[], Array], errors: InputErrorLabel
    ) -> None:
        self._session, self._sim, self._typed_theta = tab.session, tab.sim, typed_theta
        self._budget = field("C", "", 110, "The budget, or inf. Empty takes the suggestion")
        self._budget.placeholder = "suggested"
        self._strategy = ipw.Dropdown(
            options=["flip", "tie", "suppress", f"typed {noun}", *_ATTACKERS],
            tooltip="The strategy. Those with capitals watch the policy: see bl.attackers",
            layout={"width": "120px"},
        )
        self._built_in = list(self._strategy.options)
        self._in_run: dict[str, Any] = {}
        self._own: dict[str, Any] = {}
        self._made: dict[type, Any] = {}
        self._look_for_attackers()
        self._session.observe(self._look_for_attackers, "cells_run")
        self._options = {name: _fields(kind, tab.sim.env) for name, kind in _ATTACKERS.items()}
        options = [widget for fields in self._options.values() for widget in fields.values()]
        self.note = styled(ipw.HTML(), "bl-small")
        self._costed: tuple[object, ...] = ()
        self._cost = 0.0
        for widget in (self._budget, self._strategy, *options):
            tab.on_input(widget, lambda: self._session.perform(self._show_options))
        self._show_options()
        corrupt = tab.action("Corrupt", "Spend C from now on", self._corrupt, errors)
        self.widget = group(self._budget, self._strategy, *options, corrupt)

    def budget(self) -> float:
        """The typed one, or enough to corrupt as many rounds as were played."""
        if typed := self._budget.value.strip():
            return math.inf if typed.lower() in ("inf", "∞") else parse_number(typed, "C")
        return float(f"{max(self._sim.t, _LEAST_SUGGESTED_ROUNDS) * self._round_cost():.2g}")

    def show_budget(self) -> None:
        if not own_attackers.in_events(self._sim.events).items() <= self._in_run.items():
            self._look_for_attackers()
        # Beside the field and not in it: any update of a field wipes out what is being typed.
        try:
            budget = self.budget()
            # Rounded first, so that 2,200.0000001 rounds are not 2,201.
            rounds = math.ceil(round(budget / self._round_cost(), 6))
        except Exception:  # explained when Corrupt is pressed
            budget = rounds = 0
        name, lasts = self._strategy.value, f"lasts {counted(rounds, 'round')}"
        if name == "suppress":
            lasts = f"hides about {counted(rounds, 'pull')} of the best arm"
        elif name in ("Punish", "Lure"):
            lasts = f"pays for about {counted(rounds, 'changed round')}"
        elif name in _ATTACKERS or name in self._own:
            lasts = f"pays for about {counted(rounds, 'lie')}"
        unlisted = "Your own attacker." if name in self._own else "Deals what is typed above."
        words = f"{name}: {_MEANINGS.get(name, unlisted)}"
        self.note.value = span(words + f" C = {number(budget)} {lasts}." * (rounds > 0), "bl-quiet")

    def _look_for_attackers(self, _: object = None) -> None:
        """One that the run has played stays on the menu, and keeps its code."""
        self._in_run |= own_attackers.in_events(self._sim.events)
        found = own_attackers.in_notebook() | self._in_run
        self._own = {k + " (yours)" * (k in self._built_in): one for k, one in found.items()}
        set_options(self._strategy, [*self._built_in, *self._own])

    def _show_options(self) -> None:
        for name, fields in self._options.items():
            for widget in fields.values():
                show(widget, name == self._strategy.value)

    def _corrupt(self) -> None:
        attack = self._attack()
        if self._round_cost() == 0:
            raise ValueError("That would change nothing: choose another strategy or θ.")
        self._session.perturb(attack.replace(at=self._sim.t, budget=self.budget()))

    def _attack(self) -> Corrupt:
        name = self._strategy.value
        if (own := self._own.get(name)) is not None:
            if isinstance(own, type) and own not in self._made:
                self._made[own] = own()
            return Corrupt(0, 0, self._made[own] if isinstance(own, type) else own)
        if name not in _ATTACKERS:
            return (
                Corrupt(0, 0, name)
                if name in _MEANINGS
                else Corrupt(0, 0, theta=self._typed_theta())
            )
        given = {option: widget.value for option, widget in self._options[name].items()}
        flags = {option: value for option, value in given.items() if isinstance(value, bool)}
        typed = {option: value.strip() for option, value in given.items() if option not in flags}
        if name in ("Oracle", "Target") and not typed["arm"]:
            raise ValueError(f"{name} needs the arm that is to look best.")
        options = {option: parse_number(text, option) for option, text in typed.items() if text}
        whole = {option: int(value) for option, value in options.items() if value.is_integer()}
        return Corrupt(0, 0, _ATTACKERS[name](**options | whole | flags))

    def _round_cost(self) -> float:
        attack = self._attack()
        wanted = attack, self._sim.theta.tobytes()
        # An attacker's cost is simulated, which is too slow for every frame of a drift.
        will_do = attack.attacker and self._session.playback.in_frame and attack in self._costed[:1]
        if wanted != self._costed and not will_do:
            self._cost, self._costed = self._sim.round_cost(attack.strategy, attack.theta), wanted
        return self._cost


def _fields(kind: Any, env: Environment) -> dict[str, Any]:
    """A field for each of an attacker's arguments. The arm to promote starts as the worst one."""
    worst = 0
    if env.kind == "arms" and env.has_parameter:
        worst = int(np.argmax(env.theta) if env.losses else np.argmin(env.theta))
    fields = {}
    for option in dataclasses.fields(kind):
        if isinstance(option.default, bool):
            fields[option.name] = ipw.Checkbox(
                option.default, description=option.name, indent=False
            )
            continue
        first = worst if option.default is dataclasses.MISSING else option.default
        width = 66 + 7 * len(option.name)
        fields[option.name] = field(option.name, "" if first is None else str(first), width)
        fields[option.name].placeholder = "auto"
    return fields

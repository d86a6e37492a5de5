"""Change a policy's parameter, or add a policy. The history is played again under it."""

import itertools
import re
from collections import defaultdict

import ipywidgets as ipw

from banditlab.engine.timeline import RunTimeline
from banditlab.policies.policy import Policy
from banditlab.policies.starting import seen_by
from banditlab.policies.unset import filled
from banditlab.problem.description import parameter
from banditlab.widgets import policy_editing
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.controls.delay import DelayFields
from banditlab.widgets.elements import field, group, row, set_options
from banditlab.widgets.frame import Frame
from banditlab.widgets.runner import REPLAYING
from banditlab.widgets.text import parse_number

_ADDING = "Compiling, and playing the history again…"
_STATES_A_NUMBER = re.compile(r"(?<![A-Za-z\d])\d")  # "γ = 0.9" does, and "Exp3" does not


class Policies(Control):
    """A slider for any numeric parameter of any policy, a field for a new one, and the delay."""

    title = "Policies"

    def build(self) -> list[ipw.Widget]:
        self._errors = InputErrorLabel()
        self._delay = DelayFields(self, self._errors)
        self._policies: dict[str, Policy] = {}
        self._origins: dict[str, tuple[str, Policy]] = {}  # each label's own before any tuning
        return [self._build_tuning(), self._build_adding(), self._delay.widget, self._errors]

    def _build_tuning(self) -> ipw.HBox:
        self._label = ipw.Dropdown(description="Tune", layout={"width": "240px"})
        self._parameter = ipw.Dropdown(tooltip="The parameter", layout={"width": "130px"})
        self._slider = ipw.SelectionSlider(
            options=[""], continuous_update=False, layout={"width": "280px"}
        )
        self._value = field("or", "", 110, "Type any value, and press Enter")
        self._notches: list[float | None] = []
        self._held: dict[tuple[str, str], set[float]] = defaultdict(set)  # by label and parameter
        self._tuned: tuple[str, str] | None = None
        for menu in (self._label, self._parameter):
            self.on_input(menu, self.redraw)
        self.on_input(self._slider, self._slide, "index")
        self.on_input(self._value, self._type)
        self._drop = self.action(
            "Drop", "Take this policy out of the run", self._remove, self._errors, busy=REPLAYING
        )
        return row(
            group(self._label, self._parameter), group(self._slider, self._value, self._drop)
        )

    def _build_adding(self) -> ipw.HBox:
        self._examples = ipw.Dropdown(description="New", layout={"width": "240px"})
        first = repr(next(iter(self.sim.policies.values())))
        self._typed = field("", first, 380, "A policy, written as in Python")
        self.on_input(self._examples, lambda: setattr(self._typed, "value", self._examples.value))
        add = self.action("Add", "Play it from round 0", self._add, self._errors, busy=_ADDING)
        return row(self._examples, group(self._typed, add))

    def draw(self, frame: Frame) -> None:
        if frame.sim.policies != self._policies:
            self._policies = dict(frame.sim.policies)
            self._drop.disabled = len(self._policies) == 1
            place = self._label.index
            renamed = len(self._policies) == len(self._label.options)
            set_options(self._label, list(self._policies))
            if renamed:
                self._label.index = place
            examples = [*map(repr, self._policies.values())]
            examples += map(policy_editing.template, self._known().values())
            set_options(self._examples, list(dict.fromkeys(examples)))
        self._delay.draw(frame)
        self._draw_slider(self._label.value, self._policies[self._label.value])

    def _draw_slider(self, label: str, policy: Policy) -> None:
        paths = policy_editing.numeric_parameters(policy)
        names = [path.rpartition(".")[2] for path in paths]
        set_options(self._parameter, names if len(set(names)) == len(names) else paths)
        origin, _ = self._origins.setdefault(label, (label, policy))
        if paths and self._tuned is not None and self._origins[self._tuned[0]][0] != origin:
            self._parameter.index = 0
        self._parameter.disabled = self._slider.disabled = self._value.disabled = not paths
        if not paths:
            self._tuned, self._slider.options = None, [""]
            return
        path = paths[self._parameter.index]
        if parameter(policy, path).value is None:  # show what it takes from the problem, if it does
            policy = filled(policy, seen_by(policy, self.sim.settings.problem))
        value = parameter(policy, path).value
        self._held[origin, path] |= {value} - {None}
        if self._tuned != (label, path) or value not in self._notches:
            self._tuned = label, path
            self._notches = policy_editing.notches(policy, path, self._held[origin, path])
            self._slider.options = ["default" if v is None else f"{v:.10g}" for v in self._notches]
        self._slider.index = self._notches.index(value)

    def _slide(self) -> None:
        if (tuned := self._tuned) is not None:
            value = self._notches[self._slider.index]
            self.session.perform(
                lambda: self._tune(*tuned, value), busy=REPLAYING, show_error=self._errors.write
            )

    def _type(self) -> None:
        def tune() -> None:
            label, path = tuned
            value = parse_number(self._value.value, path)
            whole = value.is_integer() and policy_editing.is_whole(self.sim.policies[label], path)
            self._tune(label, path, int(value) if whole else value)
            self._value.value = ""

        if self._tuned is not None and self._value.value.strip():
            tuned = self._tuned
            self.session.perform(tune, busy=REPLAYING, show_error=self._errors.write)

    def _tune(self, label: str, path: str, value: float | None) -> None:
        policy = self.sim.policies[label].replace({path: value})
        wanted = _tuned_label(*self._origins[label], policy)
        if wanted == label:
            self.sim.set_policy(label, policy)
            return
        new_label, sim = self._free_label(wanted), self.sim
        settings = sim.settings.with_policy(label, policy)
        timeline = RunTimeline(settings.relabelled(label, new_label), sim.events)
        timeline.seek(sim.t)
        sim.timeline = timeline
        self._origins[new_label] = self._origins[label]
        self.session.relabel(label, new_label)

    def _remove(self) -> None:
        self.sim.set_policy(self._label.value, None)

    def _known(self) -> dict[str, type[Policy]]:
        return policy_editing.policy_classes(*self.sim.policies.values())

    def _add(self) -> None:
        policy = policy_editing.parse_policy(self._typed.value, self._known())
        has_a_like = any(type(other) is type(policy) for other in self.sim.policies.values())
        label = self._free_label(repr(policy) if has_a_like else policy.name)
        self.sim.set_policy(label, policy)
        self._origins[label] = label, policy

    def _free_label(self, wanted: str) -> str:
        labels = itertools.chain([wanted], (f"{wanted} #{n}" for n in itertools.count(2)))
        return next(label for label in labels if label not in self.sim.policies)


def _tuned_label(label: str, untuned: Policy, policy: Policy) -> str:
    """A label that is still true. A plain name stays, as code may refer to it."""
    changes = policy_editing.differences(untuned, policy)
    if not changes:
        return label
    if label.startswith(repr(untuned)):
        return repr(policy)
    return f"{label}, tuned to {changes}" if _STATES_A_NUMBER.search(label) else label

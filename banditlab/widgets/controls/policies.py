"""Change a policy's parameter, or add a policy. The history is played again under it."""

import itertools
import re
from collections import defaultdict

import ipywidgets as ipw

from banditlab.compiler.decorators import is_built_in
from banditlab.engine.settings import Settings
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
_TUNED = ", tuned to "
_STATES_A_NUMBER = re.compile(r"(?<![A-Za-z\d])\d")  # "γ = 0.9" does, and "Exp3" does not


class Policies(Control):
    """A slider for any numeric parameter of any policy, a field for a new one, and the delay."""

    title = "Policies"

    def build(self) -> list[ipw.Widget]:
        self._errors = InputErrorLabel()
        self._delay = DelayFields(self, self._errors)
        self._policies: dict[str, Policy] = {}
        self._settings: Settings | None = None  # as last drawn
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
        self._built_in: dict[bool, list[str]] = {}  # examples, with and without a delay
        first = self._offers()[0]
        self._typed = field("", first, 380, "A policy, written as in Python")
        self.on_input(self._examples, lambda: setattr(self._typed, "value", self._examples.value))
        add = self.action("Add", "Play it from round 0", self._add, self._errors, busy=_ADDING)
        return row(self._examples, group(self._typed, add))

    def draw(self, frame: Frame) -> None:
        if frame.sim.settings is not self._settings:
            self._settings = frame.sim.settings
            self._policies = dict(frame.sim.policies)
            self._drop.disabled = len(self._policies) == 1
            place = self._label.index
            renamed = len(self._policies) == len(self._label.options)
            set_options(self._label, list(self._policies))
            if renamed:
                self._label.index = place
            set_options(self._examples, self._offers())
        self._delay.draw(frame)
        self._draw_slider(self._label.value, self._policies[self._label.value])

    def _offers(self) -> list[str]:
        """For the New menu: only what Add takes, once any “...” is filled in."""
        known, delayed = self._known(), bool(self.sim.delay)
        if delayed not in self._built_in:
            kinds, problem = filter(is_built_in, known.values()), self.sim.settings.problem
            calls = (policy_editing.example(kind, problem, delayed=delayed) for kind in kinds)
            self._built_in[delayed] = [call for call in calls if call]
        present = [p for p in self.sim.policies.values() if policy_editing.can_be_typed(p, known)]
        return list(dict.fromkeys([*map(repr, present), *self._built_in[delayed]]))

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
        settings = self.sim.settings.with_policy(label, policy, code_of=label)
        if wanted == label:
            self._play_again(settings)
            return
        new_label = self._free_label(wanted)
        self._play_again(settings.relabelled(label, new_label))
        self._origins[new_label] = self._origins[label]
        self.session.relabel(label, new_label)

    def _play_again(self, settings: Settings) -> None:
        timeline = RunTimeline(settings, self.sim.events)
        timeline.seek(self.sim.t)
        self.sim.timeline = timeline

    def _remove(self) -> None:
        self.sim.set_policy(self._label.value, None)

    def _known(self) -> dict[str, type[Policy]]:
        return policy_editing.policy_classes(*self.sim.policies.values())

    def _add(self) -> None:
        policy = policy_editing.parse_policy(self._typed.value, self._known())
        has_a_like = any(type(other) is type(policy) for other in self.sim.policies.values())
        label = self._free_label(repr(policy) if has_a_like else policy.name)
        own = {kind for kind in policy_editing.classes_in(policy) if not is_built_in(kind)}
        kin = (k for k, one in self.sim.policies.items() if own & {*policy_editing.classes_in(one)})
        self._play_again(self.sim.settings.with_policy(label, policy, code_of=next(kin, None)))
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
    if not _STATES_A_NUMBER.search(label):
        return label
    name, _, earlier = label.partition(_TUNED)  # in another lab
    changes = dict(re.findall(r"(\w+)=([^,\s]+)", earlier)) | changes
    return name + _TUNED + ", ".join(f"{k}={value}" for k, value in changes.items())

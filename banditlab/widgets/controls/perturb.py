"""Shift and drift, with the row of corruptions and the latest events under them."""

import ipywidgets as ipw
import numpy as np

from banditlab.base.arrays import Array
from banditlab.envs.events import Drift, Shift
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.controls.corruption import CorruptionFields
from banditlab.widgets.controls.find_worst import FindWorst
from banditlab.widgets.elements import field, group, row, styled
from banditlab.widgets.event_list import listed_events
from banditlab.widgets.frame import Frame
from banditlab.widgets.text import brief_theta, format_theta, parse_rounds, parse_theta, span

_EVENTS_LISTED = 4


class Perturb(Control):
    """Moves the true parameter, or gives an adversary a budget, from the current round on."""

    title = "Perturb"

    def build(self) -> list[ipw.Widget]:
        self._events, errors = styled(ipw.HTML(), "bl-small"), InputErrorLabel()
        # A table's θ holds the loss of each arm on each class, and is typed as a relabelling.
        self._table = (
            not self.sim.env.has_parameter and self._labels(self.sim.env.theta) is not None
        )
        self._noun = "labels" if self._table else "θ"
        moving = self._build_moving(errors)
        self._corruption = CorruptionFields(self, self._noun, self._typed_theta, errors)
        self.on_input(self._theta, lambda: self.session.call(self._corruption.show_budget))
        self._search = FindWorst(self, self._corruption.budget, errors)
        corrupting = row(self._corruption.widget, self._search.widget)
        return [moving, corrupting, errors, self._search.note, self._corruption.note, self._events]

    def _build_moving(self, errors: InputErrorLabel) -> ipw.HBox:
        noun, layout = self._noun, "Commas between coordinates, semicolons between arms"
        hint = "The arm that each class calls for" if self._table else layout
        self._theta = field(noun, "", 250, hint)
        self._used = ""  # the field's text, unless it has been edited since
        self._rounds = field("over", "1,000", 104, "Rounds that the drift takes")
        paths = [("rounds, on a line", "line"), ("rounds, on an arc", "arc")]
        self._path = ipw.Dropdown(
            options=paths[: 1 if self._table else 2], layout={"width": "140px"}
        )
        flip = self.action(f"Flip {noun}", "Make the best arms the wrong ones", self._flip, errors)
        drift = self.action("Drift", f"Move to the typed {noun} gradually", self._drift, errors)
        shift = self.action(f"Shift {noun}", f"Jump to the typed {noun}", self._shift, errors)
        return row(group(self._theta, shift, flip), group(drift, self._rounds, self._path))

    def draw(self, frame: Frame) -> None:
        theta = self._as_typed(frame.sim.theta)
        in_force = format_theta(theta)
        # Any update wipes out what is being typed, so only a click or code leads to one.
        if self._theta.value in (self._used, in_force) and not self.session.playback.unattended:
            self._theta.value = self._used = in_force
        now = "" if self._theta.value == in_force else f"Now {self._noun} = {brief_theta(theta)}. "
        self._events.value = span(now) + self._list_events(frame)
        self._corruption.show_budget()
        self._search.draw(frame)

    def close(self) -> None:
        if self.comm is not None:
            self._search.abandon()
            super().close()

    def _labels(self, theta: Array) -> Array | None:
        return _relabelling(theta if self.sim.env.losses else 1 - theta)

    def _as_typed(self, theta: Array) -> Array:
        labels = self._labels(theta) if self._table else None
        return theta if labels is None else labels

    def _typed_theta(self) -> Array:
        if self._table and ";" not in self._theta.value:
            return parse_theta(self._theta.value, (self.sim.env.n_arms,), "A relabelling")
        return parse_theta(self._theta.value, np.shape(self.sim.theta))

    def _new_theta(self) -> Array:
        theta = self._typed_theta()
        if format_theta(theta) == format_theta(self._as_typed(self.sim.theta)):
            raise ValueError("That would change nothing: type other values first.")
        return theta

    def _shift(self) -> None:
        self.session.perturb(Shift(self.sim.t, self._new_theta()))
        self._used = self._theta.value

    def _flip(self) -> None:
        flipped = self._as_typed(self.sim.env.flipped(self.sim.theta))
        self.session.perturb(Shift(self.sim.t, flipped))

    def _drift(self) -> None:
        rounds = parse_rounds(self._rounds.value, "Drift")
        self.session.perturb(Drift(self.sim.t, rounds, self._new_theta(), self._path.value))
        self._used = self._theta.value

    def _list_events(self, frame: Frame) -> str:
        events, past = listed_events(frame), len(frame.past_events)
        if not events:
            drags = frame.sim.env.has_parameter and "parameters" in self.session.displayed_panels
            hint = " You can also drag ◆ in the Parameters panel." * drags
            return span(f"No events yet.{hint}", "bl-quiet")
        first = max(0, min(past + 1, len(events)) - _EVENTS_LISTED)
        listed = events[first : first + _EVENTS_LISTED]
        items = [span(str(e), "bl-quiet" * (e.void or e.event.at > frame.sim.t)) for e in listed]
        if len(listed) < len(events):
            items.append(span(f"{len(events) - len(listed):,} more under Events", "bl-quiet"))
        return span("Events at ", "bl-quiet") + " &nbsp;·&nbsp; ".join(items)


def _relabelling(theta: Array) -> Array | None:
    """The arm that each class calls for, if θ is the table of losses of such a permutation."""
    if np.ndim(theta) != 2:
        return None
    arms = np.argmin(theta, axis=0)
    exact = np.array_equal(theta, 1 - np.eye(len(theta))[:, arms])
    return arms.astype(np.float64) if exact and sorted(arms) == list(range(len(theta))) else None

"""One legend for all panels."""

import math

import ipywidgets as ipw

from banditlab.figures.palette import COLORS
from banditlab.results.kinds import NAMES, RegretKind
from banditlab.results.missing import UnknownHindsight
from banditlab.results.uncertainty import mean_and_error
from banditlab.widgets.elements import close_tree, row, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.lab_widget import LabWidget
from banditlab.widgets.replicate_choice import ALL
from banditlab.widgets.replicate_menu import ReplicateMenu
from banditlab.widgets.text import number, span


class Legend(LabWidget):
    """Each policy's colour and regret ± standard error, and the menu of the replicate shown.

    A click hides the policy.
    """

    def build(self) -> list[ipw.Widget]:
        self._entries: dict[str, ipw.HBox] = {}
        self._note = styled(ipw.HTML(), "bl-note", "bl-line")
        self.replicate = ReplicateMenu(self.session)
        self.replicate.layout.width, self.replicate.layout.margin = "160px", "0 2px 0 12px"
        self._row = row(self._note, self.replicate)
        return [self._row]

    def draw(self, frame: Frame) -> None:
        if list(self._entries) != list(frame.sim.policies):
            self._list(frame)
        for label, policy in frame.sim.policies.items():
            key, score = self._entries[label].children
            key.value = label not in frame.hidden
            key.tooltip = f"{policy!r}\nClick to hide or show"
            score.value = span(_score(frame, label, self.session.regret_kind), "bl-quiet")
        note = NAMES[self.session.regret_kind] + (" ± s.e." if frame.sim.replicates > 1 else "")
        if self.session.what_if is not None:
            note += f"; dashed: without {self.session.what_if.name}"
        if frame.replicate_choice not in (frame.replicate, ALL):
            note += f"; showing run {frame.replicate}"
        self.replicate.refresh()
        self._note.value = span(note if frame.sim.t else "", "bl-quiet")

    def _list(self, frame: Frame) -> None:
        old = self._entries.values()
        self._entries = {
            label: self._entry(label, frame.color(label)) for label in frame.sim.policies
        }
        self._row.children = [*self._entries.values(), self._note, self.replicate]
        for entry in old:
            close_tree(entry)

    def _entry(self, label: str, color: str) -> ipw.HBox:
        key = ipw.ToggleButton(label not in self.session.hidden, description=label)
        key.observe(
            lambda change: self.session.perform(lambda: self._set(label, change.new)), "value"
        )
        styled(key, "bl-key", f"bl-color-{COLORS.index(color)}")
        return ipw.HBox([key, styled(ipw.HTML(), "bl-score")])

    def _set(self, label: str, visible: bool) -> None:
        hidden = self.session.hidden
        self.session.hidden = hidden - {label} if visible else hidden | {label}


def _score(frame: Frame, label: str, kind: RegretKind) -> str:
    if frame.sim.t == 0:
        return ""
    try:
        regret = frame.result.final(label, kind)
    except UnknownHindsight:  # the regret panel says why
        return "unknown"
    if len(regret) == 1:
        return number(regret[0])
    mean, error = mean_and_error(regret, frame.result.common_error(kind))
    # The error to two digits, and the mean to the same place.
    places = min(max(0, 1 - math.floor(math.log10(error))), 3) if error > 0 else 1
    return f"{mean:,.{places}f} ± {error:,.{places}f}"

"""The menu of the one replicate that all panels show."""

import ipywidgets as ipw

from banditlab.widgets.elements import show
from banditlab.widgets.replicate_choice import ALL, MEDIAN, WORST, ReplicateChoice, WorstFor
from banditlab.widgets.session import LabSession
from banditlab.widgets.text import shorten

_MOST_LISTED = 100  # any other is listed once it is chosen


class ReplicateMenu(ipw.Dropdown):  # type: ignore[misc]
    """Sets the session's `replicate_choice`, and shows it after `refresh`."""

    value: ReplicateChoice

    def __init__(self, session: LabSession) -> None:
        tooltip = "The replicate that the panels show. “worst” and “median” go by the regret so far"
        super().__init__(description="replicate", tooltip=tooltip)
        self._session, self._refreshing = session, False
        self._listed: tuple[object, ...] = ()
        self.refresh()
        show(self, session.sim.replicates > 1)
        self.observe(self._choose, "value")

    def refresh(self) -> None:
        choice, labels = self._session.replicate_choice, list(self._session.sim.policies)
        if (choice, labels) == self._listed and self.value == choice:
            return
        self._listed, self._refreshing = (choice, labels), True
        try:
            self.options = self._entries(choice, labels)
            self.value = choice
        finally:
            self._refreshing = False

    def _entries(self, choice: ReplicateChoice, labels: list[str]) -> list[tuple[str, object]]:
        entries: list[tuple[str, object]] = [(WORST, WORST), (MEDIAN, MEDIAN)]
        for label in labels:
            if len(labels) > 1 or choice == WorstFor(label):
                entries.append((f"worst for {shorten(label, 24)}", WorstFor(label)))
        numbers = set(range(min(self._session.sim.replicates, _MOST_LISTED)))
        numbers |= {choice} if isinstance(choice, int) else set()
        return [*entries, ("show all", ALL), *((f"run {r}", r) for r in sorted(numbers))]

    def _choose(self, _: object) -> None:
        if not self._refreshing:
            self._session.choose_replicate(self.value)

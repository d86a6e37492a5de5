"""Where not all panels fit beside each other: which one stands under the Play button."""

from collections.abc import Callable

import ipywidgets as ipw

from banditlab.widgets.elements import styled
from banditlab.widgets.panel_row import PanelRow
from banditlab.widgets.style import MOST_PANELS_IN_A_ROW


class FrontPanel:
    """`widget` has a button for each displayed panel. It is hidden where they all fit.

    The style sheet puts the panels in order, so the browser needn't make their charts again.
    """

    def __init__(self, panels: PanelRow, on_input: Callable[..., None]) -> None:
        self._panels = panels
        self.widget = styled(ipw.ToggleButtons(), "bl-front")
        self._names: list[str] = []
        on_input(self.widget, self._place, "index")

    def draw(self) -> None:
        displayed, kinds = self._panels.session.displayed_panels, self._panels.kinds
        if displayed != self._names:
            self._names = list(displayed)
            _number(self.widget, "bl-of-", len(displayed))
            self.widget.options = [(kinds[name].title, name) for name in displayed]
            self.widget.index = 0 if displayed else None
            self._place()

    def _place(self) -> None:
        in_order = sorted(self._names, key=lambda name: name != self.widget.value)
        for place, name in enumerate(in_order, 1):
            _number(self._panels.panel(name), "bl-place-", place)


def _number(widget: ipw.DOMWidget, prefix: str, number: int) -> None:
    """Give it the class with this number, in place of any other."""
    number = min(number, MOST_PANELS_IN_A_ROW)
    with widget.hold_sync():
        for other in set(range(MOST_PANELS_IN_A_ROW + 1)) - {number}:
            widget.remove_class(f"{prefix}{other}")
        widget.add_class(f"{prefix}{number}")

"""Where not all panels fit beside each other: which one stands under the Play button."""

from collections.abc import Callable

import ipywidgets as ipw

from banditlab.widgets.elements import styled
from banditlab.widgets.panel_row import PanelRow
from banditlab.widgets.style import MOST_PANELS_IN_A_ROW


class FrontPanel:
    """`widget` has a button for each displayed panel. It is hidden where they all fit."""

    def __init__(self, panels: PanelRow, on_input: Callable[..., None]) -> None:
        self._panels = panels
        self.widget = styled(ipw.ToggleButtons(), "bl-front")
        self._names: list[str] = []
        on_input(self.widget, self._bring_forward, "index")

    def draw(self) -> None:
        displayed, kinds = self._panels.session.displayed_panels, self._panels.kinds
        if set(displayed) != set(self._names):  # the buttons keep their places
            self.widget.remove_class(_size_class(self._names))
            self._names = list(displayed)
            self.widget.add_class(_size_class(self._names))
            self.widget.options = [(kinds[name].title, name) for name in displayed]
        if displayed:
            self.widget.index = self._names.index(displayed[0])

    def _bring_forward(self) -> None:
        name = self.widget.value
        self._panels.choose((name, *(other for other in self._panels.chosen if other != name)))


def _size_class(names: list[str]) -> str:
    return f"bl-of-{min(len(names), MOST_PANELS_IN_A_ROW)}"

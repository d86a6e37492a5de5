"""The base of all panels."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, ClassVar

import ipywidgets as ipw

from banditlab.base.arrays import Array
from banditlab.results.result import Result
from banditlab.widgets.chart import PANEL_HEIGHT, Chart
from banditlab.widgets.elements import row, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.lab_widget import LabWidget
from banditlab.widgets.panels.annotations import SymbolKey
from banditlab.widgets.text import span

AXES = {"linear": (False, False), "log y": (False, True), "log–log": (True, True)}
"""For a menu: whether x and y are logarithmic."""


class Panel(LabWidget):
    """A titled picture of what policies publish, for use in a lab or alone.

    A subclass makes its charts and menus in `setup`, fills them in `draw`, and says in `applies`
    whether it has anything to show. It asks for traces by name, and knows no policy's class.
    """

    name: ClassVar[str]
    """What `Lab(sim, panels=[...])` calls it. The class's name unless set."""
    title: ClassVar[str]
    by_default: ClassVar[bool] = False
    """Whether a lab made without `panels=` displays it, when it applies."""
    gradual: ClassVar[bool] = True
    """Whether it changes so slowly that, while playing, it may lag a frame behind the first."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__)
        cls.title = getattr(cls, "title", cls.name)

    @classmethod
    def applies(cls, frame: Frame) -> bool:
        """Whether there is anything to show. Asked at every frame, from round 0: keep it cheap."""
        return True

    def setup(self) -> None:
        """Call `add_chart`, `add_menu` and `add`, once."""
        raise NotImplementedError

    def add_chart(
        self,
        x_label: str,
        y_label: str,
        *,
        height: int = PANEL_HEIGHT,
        square: bool = False,
        right: int = 14,
    ) -> Chart:
        """A chart under what was added before. `right` is its margin there, in pixels."""
        chart = Chart(x_label, y_label, height=height, square=square, right=right)
        self.add(chart.widget)
        if square:
            self.add_class("bl-square")  # spare width goes to the panels that can use it
        return chart

    def add_menu(self, tooltip: str, options: Mapping[str, object], *, name: str = "") -> Any:
        """A dropdown beside the title, with `name` above it.

        A choice redraws the panel, which reads its `value`.
        """
        menu = ipw.Dropdown(options=list(options.items()), tooltip=tooltip, description=name)
        self.on_input(menu, self.redraw)
        self._heading.children += (menu,)
        return menu

    def add(self, widget: ipw.Widget) -> None:
        """Any other widget, under what was added before."""
        self._body.append(widget)

    def _add_key(self) -> SymbolKey:
        self.add(key := SymbolKey())
        return key

    def build(self) -> list[ipw.Widget]:
        self.add_class("bl-panel")
        self._heading = styled(row(styled(ipw.HTML(span(self.title)), "bl-title")), "bl-heading")
        self._body: list[ipw.Widget] = []
        self.setup()
        return [self._heading, *self._body]

    def show(self, frame: Frame) -> None:
        with ExitStack() as held:  # a drawing and its captions go in one message
            for member in vars(self).values():
                if isinstance(member, Chart):
                    held.enter_context(member.picture.hold_sync())
            super().show(frame)


def draw_policies(
    chart: Chart, frame: Frame, labels: list[str], values: Callable[[Result, str], Array]
) -> None:
    """Against the round, each policy's mean and band of `values`; dashed, its "what if" mean."""
    chart.timeline(frame)
    chart.y.cover(0)
    for label in labels:
        chart.spread(frame.result.rounds, values(frame.result, label), frame.color(label))
        if frame.what_if is not None:
            without = values(frame.what_if, label).mean(axis=0)
            chart.line(frame.what_if.rounds, without, frame.color(label), dash="dashed")

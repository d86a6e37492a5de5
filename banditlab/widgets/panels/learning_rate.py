"""The learning rate, and what drives it or follows from it."""

import ipywidgets as ipw

from banditlab.figures.picture import PANEL_HEIGHT
from banditlab.results.pictures.learning_rate import (
    RATE_HEIGHT,
    SLOPE,
    draw_driver,
    draw_rate,
    source,
)
from banditlab.widgets.elements import row, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.panel import AXES, Panel

_MENU_HEIGHT = 20
_BELOW = {"entropy": "entropy", "slope": SLOPE, "γ": "gamma", "M": "resamples"}


class LearningRatePanel(Panel):
    """The trace "eta", above "entropy", "gamma", "resamples" or the log–log slope of 1/η.

    1/η grows like √t while the entropy stays high, as against an adversary, and about like t once
    it has fallen. Each grey guide ends at the policy whose slope is nearest to its own.
    """

    name = "learning_rate"
    title = "Learning rate"
    by_default = True

    @classmethod
    def applies(cls, frame: Frame) -> bool:
        return frame.publishes("eta", "entropy")

    def setup(self) -> None:
        self.power = self.add_menu("The rate or its inverse", {"1/η": -1, "η": 1}, name="rate")
        self.axes = self.add_menu("Axes", AXES, name="axes")
        self.rate_chart = self.add_chart("", "1/η", height=RATE_HEIGHT)
        # Beside the chart that it chooses, as the heading has no room for a third menu.
        self.below = ipw.Dropdown(
            options=list(_BELOW.items()),
            description="lower chart",
            tooltip="The entropy, the log–log slope of 1/η, the exploration γ or the resamples M",
            layout={"margin": "-3px 2px -3px auto"},
        )
        self.on_input(self.below, self.redraw)
        self.add(styled(row(self.below), "bl-heading", "bl-inline"))
        self.entropy_chart = self.add_chart("round", "entropy")

    def draw(self, frame: Frame) -> None:
        upper, lower = self.rate_chart, self.entropy_chart
        upper.visible = frame.publishes("eta")
        lower.resize(PANEL_HEIGHT - _MENU_HEIGHT - upper.visible * RATE_HEIGHT, "round")
        offered = [entry for entry in _BELOW.items() if frame.publishes(source(entry[1]))]
        if tuple(offered) != tuple(self.below.options):
            chosen = self.below.value
            self.below.options = offered
            self.below.value = chosen if chosen in dict(offered).values() else offered[0][1]
        upper.x.log, upper.y.log = self.axes.value
        lower.x.log, lower.y.label = upper.x.log, self.below.label
        lower.y.log = upper.y.log and self.below.value in ("gamma", "resamples")
        with upper.drawing():
            draw_rate(upper, frame, self.power.value)
        with lower.drawing():
            draw_driver(lower, frame, self.below.value)

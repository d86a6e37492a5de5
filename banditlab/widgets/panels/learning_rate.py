"""The learning rate, and what drives it or follows from it."""

import math

import ipywidgets as ipw
import numpy as np

from banditlab.base.arrays import Array
from banditlab.results.result import Result
from banditlab.widgets.chart import PANEL_HEIGHT, Chart
from banditlab.widgets.elements import row, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import Caption, Captions, OptionalChart
from banditlab.widgets.panels.panel import AXES, Panel, draw_policies
from banditlab.widgets.style import GREY

_RATE_HEIGHT, _MENU_HEIGHT = 150, 20
_SLOPE = "slope"
_BELOW = {"entropy": "entropy", "slope": _SLOPE, "γ": "gamma", "M": "resamples"}
_WINDOW = 1.25  # the slope at t is taken from t/1.25 on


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
        self.rate_chart = Chart("", "1/η", height=_RATE_HEIGHT)
        self._rates = OptionalChart(self.rate_chart)
        self.add(self._rates)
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
        self.captions = Captions(self.rate_chart, "start", stacked=True)

    def draw(self, frame: Frame) -> None:
        rates = frame.publishes("eta")
        self._rates.set_visible(rates)
        self.entropy_chart.resize(PANEL_HEIGHT - _MENU_HEIGHT - rates * _RATE_HEIGHT, "round")
        offered = [entry for entry in _BELOW.items() if frame.publishes(_source(entry[1]))]
        if tuple(offered) != tuple(self.below.options):
            chosen = self.below.value
            self.below.options = offered
            self.below.value = chosen if chosen in dict(offered).values() else offered[0][1]
        self._draw_rate(frame)
        self._draw_below(frame)

    def _draw_rate(self, frame: Frame) -> None:
        chart, result = self.rate_chart, frame.result
        chart.x.log, chart.y.log = self.axes.value
        chart.y.label = self.power.label
        labels = frame.publishers("eta")
        latest = {k: float(np.median(slopes(result, k)[:, -1])) for k in labels if result.t > 1}
        with chart.drawing():
            draw_policies(chart, frame, labels, self._rate)
            if latest:
                self._draw_guides(result, latest)
        self._name_slopes(frame, latest)

    def _rate(self, result: Result, label: str) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(result.trace(label, "eta") ** float(self.power.value))

    def _draw_guides(self, result: Result, latest_slopes: dict[str, float]) -> None:
        chart, power, t = self.rate_chart, self.power.value, result.t
        rounds = np.geomspace(1, t, 40) if chart.x.log else 1 + (t - 1) * np.linspace(0, 1, 40) ** 2
        for exponent, name, index, clearance in ((0.5, "√t", 14, 1.25), (1.0, "t", 27, 0.6)):
            misses = {k: np.fmin(abs(s - exponent), np.inf) for k, s in latest_slopes.items()}
            latest = self._rate(result, min(misses, key=misses.__getitem__))[:, -1].mean()
            guide = latest * (rounds / t) ** (-power * exponent)
            chart.line(rounds, guide, GREY, width=1, opacity=0.8, fit=False)
            height = guide[index] * clearance**-power
            chart.text(rounds[index], height, name if power < 0 else f"1/{name}")

    def _name_slopes(self, frame: Frame, latest: dict[str, float]) -> None:
        """In the upper left corner, which a growing 1/η leaves empty."""
        left, top = self.rate_chart.x.value_at(0), self.rate_chart.y.value_at(1)
        self.captions.write(
            Caption(left, top, f"slope {round(slope, 2) + 0.0:.2f}", frame.color(label))
            for label, slope in reversed(list(latest.items())[:3])
            if np.isfinite(slope) and self.power.value < 0
        )

    def _draw_below(self, frame: Frame) -> None:
        chart, name = self.entropy_chart, self.below.value
        chart.x.log, chart.y.label = self.axes.value[0], self.below.label
        chart.y.log = self.axes.value[1] and name in ("gamma", "resamples")
        chart.y.limits = chart.y.ticks = None
        if name == "entropy":
            most = math.log(max(frame.sim.env.n_arms, 2))
            chart.y.limits = (0, 1.04 * most)
            chart.y.ticks = {0: "0", most / 2: "½ ln K", most: "ln K"}
        elif name == _SLOPE:
            chart.y.limits, chart.y.ticks = (-0.05, 1.15), {0: "0", 0.5: "½", 1: "1"}

        def values(result: Result, label: str) -> Array:
            return slopes(result, label) if name == _SLOPE else result.trace(label, name)

        with chart.drawing():
            draw_policies(chart, frame, frame.publishers(_source(name)), values)


def _source(name: str) -> str:
    return "eta" if name == _SLOPE else name


def slopes(result: Result, label: str) -> Array:
    """The s for which 1/η has lately grown like t^s: replicates × rounds, and NaN at first."""
    rounds = result.rounds
    before = np.maximum(rounds.searchsorted(rounds / _WINDOW, side="right") - 1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        eta = result.trace(label, "eta")
        return np.asarray(np.log(eta[:, before] / eta) / np.log(rounds / rounds[before]))

"""How often the confidence sets contain the true parameter, or its proxy."""

import math

from banditlab.base.checks import counted
from banditlab.figures.captions import Caption
from banditlab.figures.picture import PANEL_HEIGHT
from banditlab.results.pictures.view import draw_what_if
from banditlab.theory import confidence_level
from banditlab.widgets.elements import show
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT
from banditlab.widgets.panels.panel import Panel
from banditlab.widgets.style import GREY, INK

_TARGETS = {
    "θ and θ̄": ("covered", "covered_proxy"),
    "θ": ("covered",),
    "proxy θ̄": ("covered_proxy",),
}


class CoveragePanel(Panel):
    """The means of the traces "covered" and "covered_proxy", against the level 1 − δ."""

    name = "coverage"
    title = "Coverage"

    @classmethod
    def applies(cls, frame: Frame) -> bool:
        return frame.publishes("covered", "covered_proxy")

    def setup(self) -> None:
        self.target = self.add_menu(
            "The true parameter, or a policy's proxy for it", _TARGETS, name="of"
        )
        share = f"share of {counted(self.sim.replicates, 'replicate')}"
        self.chart = self.add_chart("round", share, height=PANEL_HEIGHT - KEY_HEIGHT, right=88)
        self.chart.y.limits = (-0.03, 1.12)
        self.key = self._add_key()

    def draw(self, frame: Frame) -> None:
        chart, result, proxies = self.chart, frame.result, frame.publishes("covered_proxy")
        show(self.target, proxies)
        names = self.target.value if proxies else ("covered",)
        drawn = [(name, label) for name in names for label in frame.publishers(name)]
        promised = {
            level: "Kδ" if _has_a_set_for_each_arm(frame, label) else "δ"
            for _, label in drawn
            if (level := confidence_level(result, label)) is not None
        }
        latest = []
        with chart.drawing():
            chart.timeline(frame)
            for name, label in drawn:
                color, shares = frame.color(label), result.trace(label, name).mean(axis=0)
                target = "θ" if name == "covered" else "proxy"
                # Lines often coincide, so each is captioned with its latest value.
                latest += [
                    Caption(result.t, share, f"{target}: {share:.0%}", color)
                    for share in shares[-1:]
                ]
                if name == "covered":
                    chart.line(result.rounds, shares, color, name="holds θ")
                else:
                    chart.line(result.rounds, shares, color, width=7, opacity=0.35, name="holds θ̄")
                if name == names[0]:
                    draw_what_if(chart, frame, label, lambda run, k: run.trace(k, names[0]), color)
            for level in promised:
                ends = [0, max(frame.sim.t, 10)]
                chart.line(ends, level, INK, dash="dashed", width=1, fit=False, name=None)
            chart.captions(latest, "start", stacked=True, leaders=True)
            if levels := [f"1 − {risk} = {level:.6g}" for level, risk in promised.items()]:
                chart.captions([Caption(-math.inf, 1.01, ", ".join(levels), INK)], "start")
        meanings = {
            "covered": ("━", GREY, "the set holds θ"),
            "covered_proxy": ("▬", GREY + "80", "it holds the proxy θ̄"),
        }
        self.key.write(*(meanings[name] for name in names))


def _has_a_set_for_each_arm(frame: Frame, label: str) -> bool:
    if "theta" in frame.result.traces(label):
        return bool(frame.result.trace(label, "theta").ndim == 4)
    return frame.sim.env.kind == "contexts"

"""How often the confidence sets contain the true parameter, or its proxy."""

from banditlab.base.checks import counted
from banditlab.theory import confidence_level
from banditlab.widgets.chart import PANEL_HEIGHT
from banditlab.widgets.elements import show
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT, Caption, Captions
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
        self.chart = self.add_chart("round", share, height=PANEL_HEIGHT - KEY_HEIGHT, right=84)
        self.chart.y.limits = (-0.03, 1.12)
        self.captions = Captions(self.chart, "start", stacked=True, leaders=True)
        self.levels = Captions(self.chart, "start")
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
                    chart.line(result.rounds, shares, color)
                else:
                    chart.line(result.rounds, shares, color, width=7, opacity=0.35)
                if frame.what_if is not None and name == names[0]:
                    without = frame.what_if.trace(label, name).mean(axis=0)
                    chart.line(frame.what_if.rounds, without, color, dash="dashed")
            for level in promised:
                ends = [0, max(frame.sim.t, 10)]
                chart.line(ends, level, INK, dash="dashed", width=1, fit=False)
        self.captions.write(latest)
        levels = [f"1 − {risk} = {level:.6g}" for level, risk in promised.items()]
        self.levels.write(
            [Caption(0, 1.01, ", ".join(levels), INK)] if levels else []  # above every curve
        )
        meanings = {
            "covered": ("━", GREY, "the set holds θ"),
            "covered_proxy": ("▬", GREY + "80", "it holds the proxy θ̄"),
        }
        self.key.write(*(meanings[name] for name in names))


def _has_a_set_for_each_arm(frame: Frame, label: str) -> bool:
    if "theta" in frame.result.traces(label):
        return bool(frame.result.trace(label, "theta").ndim == 4)
    return frame.sim.env.kind == "contexts"

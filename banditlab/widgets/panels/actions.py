"""The next round's actions, in the same plane as the confidence ellipses."""

import numpy as np

from banditlab.base.arrays import Array
from banditlab.engine.preview import Decision
from banditlab.widgets.axis import round_ticks
from banditlab.widgets.chart import PANEL_HEIGHT
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT
from banditlab.widgets.panels.parameters import ellipses
from banditlab.widgets.panels.replicate_panel import WAITING, ReplicatePanel, can_preview
from banditlab.widgets.style import GREY, INK

_DIAMOND = np.array([[1, 0, -1, 0], [0, 1.3, 0, -1.3]])
_CROSS = np.array([[[-1, 1], [0, 0]], [[0, 0], [-1, 1]]])
_MOST_ACTIONS = 1000
_MOST_ZOOM = 5


class ActionsPanel(ReplicatePanel):
    """For actions in two dimensions: a ring marks each policy's choice, from `sim.decision`."""

    name = "actions"
    title = "Actions"
    gradual = False

    @classmethod
    def applies(cls, frame: Frame) -> bool:
        return frame.sim.env.kind == "actions" and frame.sim.env.dim == 2

    def setup(self) -> None:
        self.add_replicate_menu()
        self.chart = self.add_chart(
            "a₁, θ₁", "a₂, θ₂", height=PANEL_HEIGHT - KEY_HEIGHT, square=True
        )
        self.key = self._add_key()

    def draw(self, frame: Frame) -> None:
        chart, sim = self.chart, frame.sim
        decisions = {
            label: sim.decision(label, replicate=frame.replicate)
            for label in (frame.labels if can_preview(frame) else ())
        }
        first = next(iter(decisions.values()), None)
        actions = np.zeros((0, 2)) if first is None or first.actions is None else first.actions
        true = sim.env.has_parameter and np.shape(sim.theta) == (2,)
        reach = max(np.abs(actions).max(initial=0), np.abs(sim.theta).max() if true else 0)
        reach = 1.2 * (np.fmax(reach, sim.env.feature_norm) or 1)
        widest = max(map(_ellipse_reach, decisions.values()), default=0)
        # An ellipse is shown whole, unless that would shrink the actions to a speck.
        edge = round_ticks(0, np.fmin(np.fmax(reach, widest), _MOST_ZOOM * reach), 6)[-1]
        chart.x.limits = chart.y.limits = (-edge, edge)
        with chart.drawing():
            x, y = actions[:_MOST_ACTIONS].T
            chart.dots(x, y, GREY, size=5, opacity=0.8)
            for i, (label, decision) in enumerate(decisions.items()):
                # Rings of different sizes, as policies often agree.
                radius = edge * (0.06 + 0.025 * i)
                self._draw_policy(decision, actions[decision.arm], radius, frame.color(label))
            if first is not None:
                chart.dots(actions[first.best, 0], actions[first.best, 1], INK, size=7)
            if true:
                x, y = sim.theta[:, None] + 0.045 * edge * _DIAMOND
                chart.polygon(x, y, INK, opacity=1)
        entries = [("●", GREY, "action"), ("●", INK, "best"), ("◯", GREY, "chosen")]
        entries += [("+", GREY, "θ̂")] * frame.publishes("theta") + [("◆", INK, "θ")] * true
        self.key.write(*([WAITING] if not can_preview(frame) else entries))

    def _draw_policy(self, decision: Decision, chosen: Array, radius: float, color: str) -> None:
        chart = self.chart
        chart.line(*ellipses(chosen[None], radius**2 * np.eye(2)[None]), color)
        chart.line([0, chosen[0]], [0, chosen[1]], color, width=1, opacity=0.6)
        theta, ellipsoid = (decision.published.get(name) for name in ("theta", "ellipsoid"))
        if theta is None or np.shape(theta) != (2,):
            return
        x, y = theta[:, None, None] + 0.6 * radius * _CROSS
        chart.line(x, y, color, width=1)
        if ellipsoid is not None and np.shape(ellipsoid) == (2, 2):
            x, y = ellipses(theta[None], ellipsoid[None])
            chart.polygon(x, y, color, opacity=0.13)
            chart.line(x, y, color, width=1)


def _ellipse_reach(decision: Decision) -> float:
    """The largest coordinate, in size, of any point of the policy's confidence ellipse."""
    theta, ellipsoid = (decision.published.get(name, ()) for name in ("theta", "ellipsoid"))
    if (np.shape(theta), np.shape(ellipsoid)) != ((2,), (2, 2)):
        return 0.0
    return float((np.abs(theta) + np.sqrt(np.abs(np.diagonal(ellipsoid)))).max())

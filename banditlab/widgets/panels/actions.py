"""The next round's actions, in the same plane as the confidence ellipses."""

import numpy as np

from banditlab.base.arrays import Array
from banditlab.engine.preview import Decision
from banditlab.figures.axis import round_ticks
from banditlab.figures.picture import PANEL_HEIGHT
from banditlab.results.pictures.parameters import ellipses
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT
from banditlab.widgets.panels.next_round import WAITING, can_preview
from banditlab.widgets.panels.panel import Panel
from banditlab.widgets.style import GREY, INK
from banditlab.widgets.text import brief_theta

_CROSS = np.array([[[-1, 1], [0, 0]], [[0, 0], [-1, 1]]])
_MOST_ACTIONS = 1000
_MOST_ZOOM = 5
_SPARE_ROOM = 0.55  # the axes stay while what they must hold fills this share of them


class ActionsPanel(Panel):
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
        self._edge = 0.0
        self._seen: dict[tuple[int, int, str], Decision] = {}  # by round, replicate and policy
        self._seen_in: tuple[object, ...] = ()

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
        needed = np.fmin(np.fmax(reach, widest), _MOST_ZOOM * reach)
        if not _SPARE_ROOM * self._edge <= needed <= self._edge:
            # In the first rounds an ellipse grows along the directions not yet played.
            self._edge = round_ticks(0, needed * (1.15 if widest > reach else 1), 6)[-1]
        chart.x.limits = chart.y.limits = (-self._edge, self._edge)
        played = self._just_played(frame, decisions)
        with chart.drawing():
            x, y = (actions if first is None else actions[first.available])[:_MOST_ACTIONS].T
            chart.dots(x, y, GREY, size=5, opacity=0.8, name="action")
            for i, (label, decision) in enumerate(decisions.items()):
                # Rings of different sizes, as policies often agree.
                radius = (np.ptp(chart.x.zoom) / 2 if chart.x.zoom else self._edge) * (
                    0.06 + 0.025 * i
                )
                self._draw_policy(decision, radius, label, frame.color(label))
            for label, action in played.items():
                # Both ways and across the chart, to be read against the ellipse's axes.
                x, y = np.outer(action / (np.linalg.norm(action) or 1), [-2, 2]) * self._edge
                chart.line(x, y, frame.color(label), dash="dashed", width=1, name=None)
                chart.dots(action[0], action[1], frame.color(label), size=6, name="just played")
            if first is not None:
                x, y = actions[first.best].T
                chart.dots(x, y, INK, size=7, name="best action")
            if true:
                chart.diamonds(*sim.theta[:, None])
        entries = [("●", GREY, "action"), ("●", INK, "best"), ("◯", GREY, "next")]
        entries += [("╌", GREY, "last")] * bool(played)
        entries += [("+", GREY, "θ̂")] * frame.publishes("theta") + [("◆", INK, "θ")] * true
        self.key.write(*([WAITING] if not can_preview(frame) else entries))

    def _just_played(self, frame: Frame, decisions: dict[str, Decision]) -> dict[str, Array]:
        """Each policy's last action, if that round was drawn here, as when stepping by one."""
        t, run = frame.t, frame.replicate
        if self._seen_in != (history := (frame.sim.settings, frame.sim.events)):
            self._seen_in, self._seen = history, {}
        self._seen = {key: seen for key, seen in self._seen.items() if key[0] == t}
        last = {k: self._seen[t, run, k] for k in decisions if (t, run, k) in self._seen}
        self._seen |= {(t + 1, run, label): decision for label, decision in decisions.items()}
        return {k: seen.actions[seen.arm] for k, seen in last.items() if seen.actions is not None}

    def _draw_policy(self, decision: Decision, radius: float, label: str, color: str) -> None:
        assert decision.actions is not None
        chart, chosen = self.chart, decision.actions[decision.arm]
        chart.line(*ellipses(chosen[None], radius**2 * np.eye(2)[None]), color, name=None)
        chart.line([0, chosen[0]], [0, chosen[1]], color, width=1, opacity=0.6, name=None)
        theta, ellipsoid = (decision.published.get(name) for name in ("theta", "ellipsoid"))
        if theta is None or np.shape(theta) != (2,):
            return
        x, y = theta[:, None, None] + 0.6 * radius * _CROSS
        chart.line(x, y, color, width=1, name=None)
        words = f"{label} · round {decision.round - 1:,} · θ̂ = {brief_theta(theta)}"
        chart.hint(theta[0], theta[1], lambda _: words)
        if ellipsoid is not None and np.shape(ellipsoid) == (2, 2):
            x, y = ellipses(theta[None], ellipsoid[None])
            chart.polygon(x, y, color, opacity=0.13)
            chart.line(x, y, color, width=1, name=None)


def _ellipse_reach(decision: Decision) -> float:
    """The largest coordinate, in size, of any point of the policy's confidence ellipse."""
    theta, ellipsoid = (decision.published.get(name, ()) for name in ("theta", "ellipsoid"))
    if (np.shape(theta), np.shape(ellipsoid)) != ((2,), (2, 2)):
        return 0.0
    return float((np.abs(theta) + np.sqrt(np.abs(np.diagonal(ellipsoid)))).max())

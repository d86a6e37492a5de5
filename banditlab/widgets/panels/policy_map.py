"""Each arm's probability over the contexts, beside the best arm."""

import math

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.engine.preview import mean_rewards
from banditlab.figures.picture import PANEL_HEIGHT
from banditlab.problem.contexts import ContextLaw
from banditlab.widgets.elements import show
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT
from banditlab.widgets.panels.context_views import ContextView, views
from banditlab.widgets.panels.next_round import WAITING, boxes, can_preview
from banditlab.widgets.panels.panel import Panel
from banditlab.widgets.style import GREY
from banditlab.widgets.text import brief_theta

LANE = 0.82
"""The height of probability 1 in an arm's lane; the rest separates it from the next."""
_MOST_ARMS = 32


class PolicyMapPanel(Panel):
    """A lane for each arm, from `sim.probabilities`. It is shaded where the arm is the best."""

    name = "policy_map"
    title = "Policy map"

    @classmethod
    def applies(cls, frame: Frame) -> bool:
        env = frame.sim.env
        known = env.kind == "contexts" and env.has_parameter and env.context_law is not None
        return known and env.n_arms <= _MOST_ARMS

    def setup(self) -> None:
        K = self.sim.env.n_arms
        self._law: ContextLaw | None = None
        self.view = self.add_menu("Which contexts are drawn", {"all": "all"}, name="contexts")
        self.add_replicate_menu()
        self.chart = self.add_chart(
            "context", "probability of arm", height=PANEL_HEIGHT - KEY_HEIGHT
        )
        self._floors = np.arange(K - 1, -1.0, -1)  # arm 0 on top
        self.chart.y.limits = (-0.04, K - 1 + LANE + 0.04)
        named = range(0, K, math.ceil(K / 16))
        self.chart.y.ticks = {round(self._floors[a] + LANE / 2, 6): str(a) for a in named}
        self.chart.x.grid = self.chart.y.grid = False
        self.key = self._add_key()

    def _list_views(self, law: ContextLaw | None) -> None:
        if law is not None and law != self._law:
            self._law, self._views, chosen = law, views(law), self.view.value
            self._made: dict[str, ContextView] = {}
            self.view.options = [(name, name) for name in self._views]
            self.view.value = chosen if chosen in self._views else next(iter(self._views))
            show(self.view, len(self._views) > 1)

    def draw(self, frame: Frame) -> None:
        self._list_views(frame.sim.contexts)
        chart, sim, name = self.chart, frame.sim, self.view.value
        view = self._made[name] = self._made.get(name) or self._views[name]()
        contexts, n = view.contexts, len(view.contexts)
        x = np.arange(n, dtype=np.float64) if view.positions is None else view.positions
        half = 0.5 if view.positions is None else (x[1] - x[0]) / 2
        ends = (-0.5, n - 0.5) if view.positions is None else (x[0], x[-1])
        chart.x.label, chart.x.ticks, chart.x.limits = view.label, view.ticks, ends
        with chart.drawing():
            lanes = np.r_[self._floors, self._floors + LANE][:, None]
            chart.line(ends, lanes, GREY, width=1, opacity=0.35, name=None)
            if can_preview(frame):
                rewards = mean_rewards(sim.settings, sim.theta, contexts)
                for label in frame.labels[:1]:  # the map is of the next round's arms on offer
                    rewards[:, ~sim.decision(label, replicate=frame.replicate).available] = -np.inf
                if view.sample:
                    order = _by_best_arm(rewards)
                    contexts, rewards = contexts[order], rewards[order]
                self._shade_best(rewards, x, half)
                for label in frame.labels:
                    self._draw_policy(frame, label, view._replace(contexts=contexts), x)
        entries = ("█", GREY + "50", "The best arm."), "Lanes run from 0 to 1."
        self.key.write(*(entries if can_preview(frame) else [WAITING]))

    def _draw_policy(self, frame: Frame, label: str, view: ContextView, x: Array) -> None:
        chart, color, K = self.chart, frame.color(label), frame.env.n_arms
        table = frame.sim.probabilities(label, view.contexts, replicate=frame.replicate)
        tops, across = self._floors + LANE * table, np.repeat(x, K).astype(np.float64)
        if view.positions is None:
            width = 0.56 / len(frame.labels)
            across += (frame.labels.index(label) + 0.5) * width - 0.28
            heights = np.tile(self._floors, len(x)), tops.ravel()
            boxes(chart, (across - 0.42 * width, across + 0.42 * width), heights, color, 0.9)
        elif view.sample:
            chart.dots(across, tops.ravel(), color, size=4, name=None)
        else:
            chart.line(x, tops.T, color, name=None)

        def hint(i: int) -> str:
            where = f"round {frame.t + 1:,} · context {brief_theta(view.contexts[i // K])}"
            return f"{label} · {where} · arm {i % K} · probability {table.flat[i]:.3g}"

        chart.hint(across, tops.ravel(), hint)

    def _shade_best(self, rewards: Array, x: Array, half: float) -> None:
        best = (rewards >= rewards.max(axis=1, keepdims=True) - 1e-12).T
        changes = np.diff(best.astype(int), prepend=0, append=0)
        (arms, firsts), (_, stops) = np.nonzero(changes == 1), np.nonzero(changes == -1)
        heights = self._floors[arms], self._floors[arms] + LANE
        boxes(self.chart, (x[firsts] - half, x[stops - 1] + half), heights, GREY, 0.28)


def _by_best_arm(rewards: Array) -> Integers:
    """An order of the contexts: by the best arm, and then by its lead."""
    ranked = np.sort(rewards, axis=1)
    return np.lexsort((ranked[:, -1] - ranked[:, -2:][:, 0], rewards.argmax(axis=1)))

"""Why a policy chooses the arm that it is about to play."""

import math

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.engine.preview import Decision
from banditlab.figures.captions import Caption
from banditlab.figures.picture import PANEL_HEIGHT
from banditlab.widgets.elements import set_options
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT
from banditlab.widgets.panels.next_round import WAITING, boxes, can_preview
from banditlab.widgets.panels.panel import Panel
from banditlab.widgets.style import GREY, INK
from banditlab.widgets.text import number

_SHARES_HEIGHT = 104
_MOST_ARMS, _MOST_NAMED_ARMS, _MOST_SPELLED_ARMS = 60, 10, 4


class DecisionPanel(Panel):
    """The next round of one policy in one replicate, from `sim.decision`.

    Above, each arm's estimate, bonus and true mean; below, its pulls and its probability.
    Exponential weights have each arm's cost in place of a bonus.
    """

    name = "decision"
    title = "Decision"
    gradual = False

    def setup(self) -> None:
        self.policy = self.add_menu(
            "The policy whose decision is drawn", {k: k for k in self.sim.policies}, name="policy"
        )
        self.policy.layout.max_width = "150px"
        self.add_replicate_menu()
        self.chart = self.add_chart("", "loss" if self.sim.env.losses else "reward")
        self.shares_chart = self.add_chart("arm", "share", height=_SHARES_HEIGHT)
        self.shares_chart.y.limits, self.shares_chart.y.ticks = (0, 1.35), {0: "0", 1: "1"}
        self.key = self._add_key()
        self._colors: dict[str, str] = {}

    def draw(self, frame: Frame) -> None:
        label = self._chosen_policy(frame)
        if label is None or not can_preview(frame):
            self._lay_out(shares=False, x_label="arm")
            for chart in (self.chart, self.shares_chart):
                with chart.drawing():
                    pass
            self.key.write(WAITING if label else "Every policy is hidden.")
            return
        decision = frame.sim.decision(label, replicate=frame.replicate)
        arms, color = _arms_in_order(decision, frame.sim.env.losses), frame.color(label)
        x_label = "arm" if decision.pulls is not None else "actions, by their true mean"
        if len(arms) < len(decision.means):
            x_label += f" ({len(arms)} of {len(decision.means):,})"
        shares = decision.pulls is not None or decision.probabilities is not None
        self._lay_out(shares, x_label, key_lines=1 if decision.costs is None else 2)
        named = range(0, len(arms), math.ceil(len(arms) / _MOST_NAMED_ARMS))
        ticks: dict[float, str] = {i: str(arms[i]) for i in named}
        for chart in (self.chart, self.shares_chart):
            chart.x.limits = (-0.6, len(arms) - 0.4)
            chart.x.ticks = {0: "worst", len(arms) - 1: "best"} if decision.pulls is None else ticks
            if decision.pulls is None and len(arms) < len(decision.means):
                chart.x.ticks = {len(arms) - 1: "best"}
        when = (
            "would be chosen next" if frame.sim.finished else f"chosen in round {decision.round:,}"
        )
        whose = f"{label}, run {frame.replicate}"
        with self.chart.drawing():
            self._draw_values(decision, arms, color, when)
            for heights in (decision.means, decision.estimate):
                if heights is not None:
                    x = np.arange(len(arms))
                    self.chart.hint(x, heights[arms], lambda i: _hint(whose, decision, arms[i]))
        with self.shares_chart.drawing():
            self._draw_shares(decision, arms, color)
        entries = [
            (decision.estimate, ("●", color, "estimate")),
            (decision.index, ("▮", color + "70", "bonus")),
            (decision.means, ("━", INK, "true mean")),
            (decision.pulls, ("▮", GREY, "pulls")),
            (decision.probabilities, ("▮", color, "probability")),
            (_exploration(decision), ("╌", INK, "γ/K")),
            (decision.costs, ("▮", color + "70", "cost: η × total loss behind")),
            (None if decision.available[arms].all() else True, ("✕", GREY, "missing")),
        ]
        self.key.write(*(entry for values, entry in entries if values is not None))

    def _chosen_policy(self, frame: Frame) -> str | None:
        """Tuning may change a policy's label, but not its colour."""
        color = (
            self._colors.get(self.policy.value) if self.policy.value not in frame.labels else None
        )
        self._colors = {label: frame.color(label) for label in frame.labels}
        set_options(self.policy, frame.labels)
        for label in (k for k, own in self._colors.items() if own == color):
            self.policy.value = label
        chosen: str | None = self.policy.value
        return chosen

    def _lay_out(self, shares: bool, x_label: str, key_lines: int = 1) -> None:
        self.shares_chart.visible = shares
        self.shares_chart.x.label = x_label
        height = PANEL_HEIGHT - key_lines * KEY_HEIGHT - shares * _SHARES_HEIGHT
        self.chart.resize(height, "" if shares else x_label)

    def _draw_values(self, decision: Decision, arms: Integers, color: str, when: str) -> None:
        chart, x = self.chart, np.arange(len(arms))
        offered = decision.available[arms]
        known = [v[arms] for v in (decision.means, decision.estimate) if v is not None]
        known += [] if decision.index is None else [decision.index[arms][offered]]
        finite = (values := np.concatenate(known))[np.isfinite(values)]
        room = np.ptp(finite) or np.abs(finite).max() or 1.0
        # Beyond the axes, where an unplayed arm's infinite bonus and the chosen column end.
        bottom, top = finite.min() - 9 * room, finite.max() + 9 * room
        chosen = int(np.flatnonzero(arms == decision.arm)[0])
        chart.y.cover([finite.min() - 0.03 * room, finite.max() + 0.2 * room])
        boxes(chart, (chosen - 0.5, chosen + 0.5), (bottom, top), GREY, 0.22)
        if decision.estimate is not None:
            estimate, ends = decision.estimate[arms], None
            if decision.index is not None:
                ends = np.clip(decision.index[arms], bottom, top)
                level = decision.index[decision.arm]
                chart.line([-1, len(arms)], level, color, width=1, fit=False, name=None)
            elif decision.costs is not None:  # how far each arm lies behind the leader
                ends = np.full(len(arms), decision.estimate[decision.costs.argmin()])
                highest = np.max([estimate, ends, decision.means[arms]], axis=0)
                self._name_costs(decision.costs[arms], highest, color)
                chart.y.cover(finite.max() + 0.7 * room)  # for two lines of words
            if ends is not None:
                sides = x[offered] - 0.2, x[offered] + 0.2
                boxes(chart, sides, (estimate[offered], ends[offered]), color, 0.45)
            for part, opacity in ((offered, 1), (~offered, 0.3)):
                size = 8 if len(arms) <= 20 else 4
                chart.dots(x[part], estimate[part], color, size=size, opacity=opacity, name=None)
        for part, opacity in ((offered, 1), (~offered, 0.3)):
            dashes = np.c_[x[part] - 0.33, x[part] + 0.33], decision.means[arms][part, None]
            chart.line(*dashes, INK, opacity=opacity, name=None)
        sign = "✕ missing" if len(arms) <= _MOST_SPELLED_ARMS else "✕"
        chart.captions((Caption(at, -math.inf, sign) for at in x[~offered]), "middle")
        # Kept from the sides, so that the words stay inside the figure.
        across = np.clip(chosen, 0.3 * len(arms) - 0.5, 0.7 * len(arms) - 0.5)
        chart.captions([Caption(across, math.inf, when, INK)], "middle", stacked=True)

    def _name_costs(self, costs: Array, heights: Array, color: str) -> None:
        if len(costs) <= _MOST_NAMED_ARMS:
            noun = "cost " * (len(costs) <= _MOST_SPELLED_ARMS)
            named = (Caption(i, heights[i], noun + number(c), color) for i, c in enumerate(costs))
            self.chart.captions(named, "middle", lift=11)

    def _draw_shares(self, decision: Decision, arms: Integers, color: str) -> None:
        chart, x = self.shares_chart, np.arange(len(arms))
        both = decision.pulls is not None and decision.probabilities is not None
        # Side by side, the two numbers grow away from each other, since a panel may be narrow.
        apart = both and len(arms) <= _MOST_SPELLED_ARMS
        if decision.pulls is not None:
            pulls, middle = decision.pulls[arms], x - 0.19 * both
            shares = pulls / max(decision.pulls.sum(), 1)
            boxes(chart, (middle - 0.18, middle + 0.18), (0, shares), GREY, 0.7)
            # Where not all counts fit, the largest is the one to read.
            counted = x if len(arms) <= _MOST_NAMED_ARMS else [pulls.argmax()]
            places = x if apart else middle
            counts = (Caption(places[i], shares[i], _brief(pulls[i]), INK) for i in counted)
            chart.captions(counts, "end" if apart else "middle")
        if decision.probabilities is not None:
            middle = x + 0.19 * both
            heights = 0, decision.probabilities[arms]
            boxes(chart, (middle - 0.18, middle + 0.18), heights, color, 0.9)
            if len(arms) <= _MOST_SPELLED_ARMS:
                chances = (Caption(i, p, _chance(p), color) for i, p in enumerate(heights[1]))
                chart.captions(chances, "start" if apart else "middle")
        if (floor := _exploration(decision)) is not None:
            chart.line([-1, len(arms)], floor, INK, dash="dashed", width=1, fit=False, name=None)


def _exploration(decision: Decision) -> float | None:
    """The probability γ/K that every arm has, whatever its cost."""
    gamma = decision.published.get("gamma")
    known = decision.costs is not None and gamma is not None and np.ndim(gamma) == 0
    return float(gamma or 0) / len(decision.means) if known else None


def _hint(whose: str, decision: Decision, arm: int) -> str:
    terms = {
        "true mean": decision.means,
        "estimate": decision.estimate,
        "bonus": decision.bonus,
        "cost": decision.costs,
        "probability": decision.probabilities,
    }
    known = (f"{name} {values[arm]:.3g}" for name, values in terms.items() if values is not None)
    return " · ".join(
        [
            whose,
            f"round {decision.round:,}",
            f"arm {arm}" + ", missing" * (not decision.available[arm]),
            *known,
        ]
    )


def _arms_in_order(decision: Decision, losses: bool) -> Integers:
    """The arms to draw, left to right: the chosen one and the best, `_MOST_ARMS` at most.

    They are sorted by number, or by true mean if the actions are new in each round.
    """
    ranked = np.argsort(-decision.means if losses else decision.means, kind="stable")
    if decision.pulls is None:  # a missing action is none that was seen before
        ranked = ranked[decision.available[ranked]]
    kept = np.isin(ranked, [*ranked[ranked != decision.arm][1 - _MOST_ARMS :], decision.arm])
    return ranked[kept] if decision.pulls is None else np.sort(ranked[kept])


def _chance(p: float) -> str:
    """Two decimals, which never pass off what is merely likely as certain."""
    if p in (0, 1):
        return f"{p:.0f}"
    return "<.01" if p < 0.01 else ">.99" if p > 0.99 else f"{p:.2f}".lstrip("0")


def _brief(count: int) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if count >= 10 * size:
            return f"{count / size:.0f}{suffix}"
    return str(count)

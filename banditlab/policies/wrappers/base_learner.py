"""The base of `BestOfBothWorlds`, with the defaults that `protocol.BaseDefaults` gives it."""

import math
from typing import Any, NamedTuple

from banditlab.base.arrays import Array
from banditlab.compiler.arena import Initial
from banditlab.compiler.decorators import state
from banditlab.compiler.methods import has_method
from banditlab.policies.policy import Policy, as_policy
from banditlab.policies.wrappers.restartable import restartable
from banditlab.problem.problem import Problem
from banditlab.problem.turn import Turn

_ROUNDING = 1e-6


def checked_base(name: str, value: Any) -> Policy:
    policy = as_policy(name, value)
    if policy.takes_feedback_probabilities is not True:
        raise ValueError(
            f"{name} must take feedback probabilities, and {policy.name} does not: use MWULC(), or "
            "a policy of your own that divides its feedback by turn.q and sets "
            "takes_feedback_probabilities = True"
        )
    return policy


@state(delegates="inner")
class BaseLearner(NamedTuple):
    inner: Any

    def begin_epoch(self, turn: Turn) -> None:
        self.inner.start_afresh(turn)
        self.restart()  # type: ignore[attr-defined]

    def chances_before(self, turn: Turn, out: Array) -> None:
        """out = each arm's probability in this round; NaN if unknown."""
        chances = self.inner.probabilities(turn)
        for a in range(len(out)):
            out[a] = chances[a] if len(chances) == len(out) else math.nan

    def chances_after(self, turn: Turn, proposal: int, out: Array) -> None:
        """The same once `select` has made its proposal, whose probability alone may be known."""
        total = 0.0
        for a in range(len(out)):
            out[a] = self.inner.propensity(turn, a)
            total += out[a]
        if not abs(total - 1) < _ROUNDING:  # its propensity holds for the chosen arm only
            chosen = out[proposal]
            self.chances_before(turn, out)
            out[proposal] = out[proposal] if math.isnan(chosen) else chosen


def base_learner(policy: Policy, problem: Problem) -> BaseLearner:
    inner = restartable(policy, problem)
    if has_method(inner, "restart"):  # it decides for itself what to keep
        inner = inner._replace(initial=Initial(()))
    return BaseLearner(inner)

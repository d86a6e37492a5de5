"""Refusing feedback that an unset option doesn't suit, and warning of broken assumptions."""

import dataclasses
import math

from banditlab.policies.caveats import caveats, warn_of
from banditlab.policies.protocol import PolicyDescription
from banditlab.policies.unset import Limits
from banditlab.problem.problem import Extent, Problem
from banditlab.problem.scale import scale_of_sample


class AgentCaveats:
    """The sizes seen so far. Only a size beyond them can bring a refusal or a new warning.

    A prior needs `every_reward`: one rating of 5 may be noise, but many are not.
    """

    def __init__(self, policy: PolicyDescription, problem: Problem) -> None:
        self._policy, self._problem = policy, problem
        has_no_bounds = problem.scale is not None and problem.scale.sampled
        self._limits = Limits(policy, problem) if has_no_bounds else None
        self.every_reward = bool(self._limits and self._limits.has_prior)
        self.count, self.total = 0, 0.0
        self._told: set[str] = set()
        self.low, self.high, self.longest = math.inf, -math.inf, 0.0

    def see_feedback(self, value: float, losses: bool) -> None:
        count, total = self.count + 1, self.total + (-value if losses else value)
        if self.every_reward and total > count > 1:  # an unset prior suits means up to 1
            mean = total / count
            self._require(mean, mean, f"rewards that average {mean:.3g}", count)
        if not self.low <= value <= self.high:
            low, high = min(self.low, value), max(self.high, value)
            self._require(low, high, f"the {'loss' if losses else 'reward'} {value:g}")
            if losses != self._problem.losses:
                self._problem = dataclasses.replace(self._problem, losses=losses)
            self._widen(low, high, self.longest)
        if self.every_reward:
            self.count, self.total = count, total

    def _require(self, low: float, high: float, what: str, averaged: int = 1) -> None:
        sample = scale_of_sample(low, high, self.longest)
        if self._limits and (found := self._limits.outgrown(sample, averaged)):
            name, played = found
            other = "" if name == "bounds" else f", or give the policy {name}="
            raise ValueError(
                f"{played}, which doesn't suit {what}: "
                f"make the agent with bounds=(low, high), the range of its feedback{other}"
            )

    def see_features(self, length: float) -> None:
        self._widen(self.low, self.high, max(self.longest, length))

    def _widen(self, low: float, high: float, longest: float) -> None:
        seen = (low, high) if low <= high else (math.nan, math.nan)
        extent = Extent(*seen, math.nan, longest or math.nan, math.nan)
        warn_of(caveats({self._policy.name: self._policy}, self._problem, [extent]), self._told)
        self.low, self.high, self.longest = low, high, longest

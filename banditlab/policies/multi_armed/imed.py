"""IMED: Algorithm 1 of Honda and Takemura, "Non-Asymptotic Analysis of a New Bandit Algorithm for
Semi-Bounded Rewards", JMLR 2015.

After playing each arm once, play the arm with the least

    I_a = N_a kl(μ̂_a, μ̂*) + ln N_a,   where μ̂* = max μ̂_a,

with rewards mapped onto [0, 1]. In place of kl the paper has D_inf, a divergence of the arm's whole
empirical law. The two are equal for Bernoulli rewards; for others kl is smaller, and explores more.
Where arms are missing, μ̂* is the largest among those on offer.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.decorators import state
from banditlab.policies.multi_armed.bernoulli_kl import kl
from banditlab.policies.multi_armed.unit import Unit, UnitPolicy
from banditlab.problem.problem import Problem
from banditlab.problem.turn import Turn


class IMED(UnitPolicy):
    """Asymptotically optimal on Bernoulli arms, with nothing to tune and no equation to solve."""

    takes_late_feedback = True

    def start(self, problem: Problem) -> "IMEDState":
        return IMEDState(self.unit(problem), *(np.zeros(problem.n_arms) for _ in range(6)))


@state(publishes=["mean"])
class IMEDState(NamedTuple):
    unit: Unit
    N: Array
    log_N: Array
    total: Array
    mu: Array  # in [0, 1]
    minus_I: Array
    mean: Array  # in the rewards' own units

    def select(self, turn: Turn) -> int:
        best = 0.0
        for a in range(len(self.N)):
            best = max(best, self.mu[a]) if turn.available[a] else best
        for a in range(len(self.N)):
            N = self.N[a]
            self.minus_I[a] = -(N * kl(self.mu[a], best) + self.log_N[a]) if N else inf
        return turn.argmax(self.minus_I)

    def update(self, turn: Turn, arm: int, reward: float) -> None:
        self.N[arm] += 1
        self.total[arm] += self.unit.scaled(reward)
        self.log_N[arm], self.mu[arm] = log(self.N[arm]), self.total[arm] / self.N[arm]
        self.mean[arm] = self.unit.unscaled(self.mu[arm])

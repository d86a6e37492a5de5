"""Small cards, and policies to put on them."""

from typing import NamedTuple

import numpy as np

import banditlab as bl
from banditlab.scorecard.referee import Effort

TINY = Effort("tiny", 6, 4, 2, (2, 3), trials=4, tuning_instances=2)
OPTIONS = {"effort": TINY, "rivals": ["UCB"], "progress": False}


class Mine(bl.Policy):
    """UCB, which fails on a reward above `limit` and refuses late feedback."""

    scale: float = 1.0
    limit: float = 1e9

    def start(self, problem):
        return Counts(self.scale, self.limit, np.zeros(problem.n_arms), np.zeros(problem.n_arms))


@bl.state
class Counts(NamedTuple):
    scale: float
    limit: float
    pulls: np.ndarray
    sums: np.ndarray

    def select(self, turn):
        n = self.pulls + 1e-6
        return turn.argmax(self.sums / n + self.scale / np.sqrt(n))

    def update(self, turn, arm, reward):
        if reward > self.limit:
            raise ValueError("a reward is too <large> & odd")
        self.pulls[arm] += 1
        self.sums[arm] += reward

"""A target's importance weights on a log: those that it holds, and those that it implies.

A row whose arm had propensity 0.99 shows that other arms had 0.01 in all. Their large weights carry
a share of the target's value, but a short log may hold none of them, and then looks precise. So an
interval is widened by what that share could earn, or by one such term more if that is less.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.data.intervals import Estimate, estimate_mean, margin
from banditlab.data.messages import warn

POOR_SAMPLE = 100
POOR_SHARE = 0.01
MOST_MISSING = 0.25  # of the target's choices, that the log may lack without a sign of why
BEYOND = 2  # times the largest weight, up to which the log's own weights stand for another
LARGEST = 1e12  # stands for the weight of an arm that was impossible

Span = tuple[float, float]


class Weights(NamedTuple):
    seen: Array  # π(a_i | x_i) / p_i
    implied: Array  # the largest of another arm, if the others share 1 − p_i evenly
    elsewhere: Array  # 1 − π(a_i | x_i)
    shortfall: float  # how far below 1 the seen ones average, if that is more than chance

    @classmethod
    def of(cls, policy: Array, arm: Integers, propensity: Array) -> Self:
        n, k = policy.shape
        logged = policy[np.arange(n), arm]
        other = policy.max(axis=1, where=np.arange(k) != arm[:, None], initial=0.0)
        implied = other * (k - 1) / np.maximum(1 - propensity, 1 / LARGEST)
        seen = logged / propensity
        # Of two arms, or with one propensity throughout, no rare arm can hide behind the others.
        surety = 1 - 1e-5 if k == 2 or not np.ptp(propensity) else 0.98
        lack = float(1 - seen.mean())
        shortfall = lack if lack > max(1e-3, margin(seen, surety)) else 0.0
        return cls(seen, implied, 1 - logged, shortfall)

    def normalised(self) -> Self:
        mean = self.seen.mean()
        return self._replace(seen=self.seen / mean, implied=self.implied / mean)

    @property
    def effective_size(self) -> float:
        return float(len(self.seen) / np.mean((self.seen / self.seen.mean()) ** 2))

    @property
    def unseen(self) -> Array:
        """In each row, the target's probability of arms that weigh far more than any in the log."""
        return np.where(self.implied > BEYOND * self.seen.max(), self.elsewhere, 0.0)

    def terms(self, reward: Array, span: Span, base: Any, guess: Any) -> tuple[Array, Span]:
        """The terms base + w (r − guess), and how far out another reward could have put one."""
        low, high = (base + self.seen * (end - guess) for end in span)
        return base + self.seen * (reward - guess), (low.min(), high.max())

    def estimate(self, reward: Array, span: Span, level: float, base: Any, guess: Any) -> Estimate:
        """The mean of the terms. For an arm that was not logged, `base` is the guess."""
        terms, (least, most) = self.terms(reward, span, base, guess)
        value, low, high = estimate_mean(terms, (least, most), level)
        down, up = np.minimum(span[0] - base, 0), np.maximum(span[1] - base, 0)
        below = above = 0.0
        if (unseen := self.unseen).any():
            weight = np.where(unseen > 0, self.implied, 0.0)
            ends = min(least, np.min(base + weight * down)), max(most, np.max(base + weight * up))
            with_one_more = estimate_mean(terms, ends, level)
            below = min(low - with_one_more.low, -np.mean(unseen * down))
            above = min(with_one_more.high - high, np.mean(unseen * up))
        # Weights average 1, so a shortfall tells of large ones even where no propensity does.
        below = max(below, -self.shortfall * np.mean(down))
        above = max(above, self.shortfall * np.mean(up))
        return Estimate(value, float(low - below), float(high + above))

    def check(self) -> None:
        """Refuse a log that can't tell the target's value, and warn of one that hardly can."""
        n, mean = len(self.seen), self.seen.mean()
        if not mean:
            raise ValueError(
                "The target never plays the arm that was logged, so the log says nothing of it. "
                "Log more, or choose a target closer to the log."
            )
        # If the weights' mean is 1, their variance is E[w (w − 1)], also where none is 0 by luck.
        spread = math.sqrt(max(float(np.mean(self.seen * (self.seen - 1))), 0.0) / n)
        chance = max(0.01, margin(self.seen, 1 - 1e-5), 4.5 * spread)
        # An arm that was possible explains a lack if it is due in under about ten rows.
        explains = (self.implied > n * MOST_MISSING / 10) & (self.implied < LARGEST / 1e3)
        rare = np.mean(self.unseen * explains)
        # A sum of a few large weights is a count, which may fall far short by chance.
        counted = 5 * math.sqrt(self.seen.max() / n)
        if mean - 1 > chance or 1 - mean - rare > max(chance, counted, MOST_MISSING):
            raise ValueError(
                f"The importance weights average {mean:.3g}, where 1 is expected, so the estimates "
                "would be biased. Correct the propensities, or keep the target to arms that the "
                "logging policy could play."
            )
        if (ess := self.effective_size) < max(POOR_SAMPLE, POOR_SHARE * n):
            warn(
                f"The effective sample size is only {ess:,.0f} of {n:,} rows, so go by the "
                "intervals, not the values. Log more, or choose a target closer to the log."
            )
        elif 1 - mean > chance:
            warn(
                f"The log lacks about {1 - mean:.0%} of the target's choices, since the weights "
                f"average {mean:.3g}. The intervals allow for any reward there; the values can't."
            )

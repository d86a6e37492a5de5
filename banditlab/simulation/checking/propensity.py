"""Checking that a policy plays no arm more often than its propensities say.

If p is the true chance of the arm A that was played, then X = 1{A = a}/p has a mean of at most 1,
given the past. So a product of factors 1 − λ + λX is a nonnegative supermartingale, and ever
exceeds 1/α with a chance of at most α (Ville's inequality).
"""

import numpy as np

from banditlab.base.arrays import Array, Integers

_FALSE_ALARM = 1e-9  # for all arms, rounds and λ together
_LAMBDAS = (0.5, 0.1, 0.02, 0.004)


def understated_arm(arms: Integers, propensities: Array) -> str | None:
    """The evidence, in words, from replicates × rounds of play. NaN counts as X = 0."""
    played, rounds = np.unique(arms), arms.shape[1]
    threshold = np.log((played[-1] + 1) * (rounds + 1) * len(_LAMBDAS) / _FALSE_ALARM)
    weights = np.nan_to_num(1 / propensities)
    for arm in played:
        X = np.where(arms == arm, weights, 0.0)
        for lam in _LAMBDAS:
            by_round = np.log1p(lam * (X - 1)).sum(axis=0)
            evidence = f"it played arm {arm} more often than its propensities allow"
            if by_round.max() > threshold:
                return f"{evidence}, in round {by_round.argmax() + 1}"
            if by_round.cumsum().max() > threshold:
                return evidence
    return None

"""Confidence intervals for a mean, which stay honest when it rests on a few rare rewards.

Student's interval serves while the mean is close to normal. Otherwise each end is a quantile of
Σ D_i x_i, where D is uniform on the simplex and x holds the terms and one more: the least or the
largest that a term could have been. For rewards of 0 and 1 that is Clopper and Pearson's interval.
The quantile is that of a gamma law with the same three moments.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from banditlab.base.arrays import Array
from banditlab.results.uncertainty import MOST_SKEW, weighted_mean_quantile

MOST_SHARE = 0.1  # of the sum of squares, that one more extreme term may add


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def margin(terms: Array, level: float) -> float:
    """The half-width of Student's interval for the mean of `terms`."""
    n = len(terms)
    if n < 2:
        return math.inf
    return float(stdtrit(n - 1, (1 + level) / 2) * terms.std(ddof=1) / math.sqrt(n))


def feedback_span(feedback: Array) -> tuple[float, float]:
    """The least and the largest feedback to reckon with. A log of zeros may yet have had a 1."""
    low, high = float(feedback.min()), float(feedback.max())
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0) if high else 1.0)


def nearly_normal(terms: Array, extremes: tuple[float, float], *, repeats: bool = True) -> bool:
    """Whether Student's interval can be trusted, if a term could be as far out as `extremes`.

    Where a reward `repeats`, as 0 does among clicks, a rare one may not have shown at all.
    """
    mean = terms.mean()
    reach = max(mean - extremes[0], extremes[1] - mean)
    if not reach > 0:
        return True
    centred = (terms - mean) / reach
    squares = centred @ centred
    skewed = abs(np.einsum("i,i,i", centred, centred, centred)) > MOST_SKEW * squares**1.5
    return bool(not skewed and (not repeats or MOST_SHARE * squares > 1))


def estimate_mean(
    terms: Array, extremes: tuple[float, float], level: float, *, repeats: bool = True
) -> Estimate:
    """The mean of `terms` with its interval. `extremes` bound what one term could have been."""
    n = len(terms)
    value = float(terms.mean()) if n else math.nan
    if n < 2 or nearly_normal(terms, extremes, repeats=repeats):
        half = margin(terms, level)
        return Estimate(value, value - half, value + half)
    # Student's correction for few terms, within what the quantile function can resolve.
    tail = max(float(ndtr(stdtrit(n - 1, (1 - level) / 2))), 1e-15)
    low = max(weighted_mean_quantile(np.append(terms, extremes[0]), tail), extremes[0])
    high = min(weighted_mean_quantile(np.append(terms, extremes[1]), 1 - tail), extremes[1])
    return Estimate(value, min(low, value), max(high, value))

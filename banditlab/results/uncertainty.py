"""How well a mean over replicates, or a function of such means, is known.

Student's interval serves while the estimate is close to normal. Regrets are often lopsided, since a
policy may fail badly in a few replicates, and a sample with too few failures also looks too
certain. Then each end allows for one more replicate like the most extreme one on its side: it is a
quantile of the estimate under Dirichlet weights on the replicates (Rubin's Bayesian bootstrap),
with that one counted twice. For regrets of two values this is Clopper and Pearson's interval.
"""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from banditlab.base.arrays import Array
from banditlab.base.checks import Range
from banditlab.results.kinds import title_of

MOST_SKEW = 0.15  # of the estimate; as that of a count of 45 rare failures
_LEAST_TAIL = 1e-15  # that the quantile function can resolve


def mean_and_error(values: Array, common_error: Any = 0.0) -> tuple[Any, Any]:
    """The mean over the first axis, and its standard error: NaN for a single replicate.

    `common_error` is that of a term which all replicates share, so that their spread hides it.
    """
    mean, n = values.mean(axis=0), len(values)
    spread = values.std(axis=0, ddof=1) / np.sqrt(n) if n > 1 else mean * np.nan
    return mean, np.hypot(spread, common_error)


def checked_level(level: float, replicates: int) -> float:
    checked: float = Range(0, 1, open_low=True, open_high=True)("level", level)
    if replicates < 2:
        raise ValueError("an interval needs at least 2 replicates: run with replicates=20")
    return checked


def margins(
    error: float,
    influences: Array,
    replicates: int,
    level: float,
    shift: Callable[[int, float], float],
) -> tuple[float, float]:
    """How far an interval reaches below and above an estimate with this standard `error`.

    `influences` are the replicates' shares of the estimate's deviation. `shift(r, p)` is the
    p-quantile of the estimate's change under Dirichlet weights that count replicate r twice.
    """
    from scipy.special import ndtr, stdtrit

    t = float(stdtrit(replicates - 1, (1 + level) / 2))
    scaled = influences / (np.linalg.norm(influences) or 1.0)
    if abs((scaled**3).sum()) <= MOST_SKEW:
        return t * error, t * error
    tail = max(float(ndtr(-t)), _LEAST_TAIL)  # with Student's correction for few replicates
    below, above = -shift(int(scaled.argmin()), tail), shift(int(scaled.argmax()), 1 - tail)
    return max(t * error, below), max(t * error, above)


def mean_interval(values: Array, level: float) -> tuple[float, float, float, float]:
    """The mean of the replicates' values, the ends of its interval, and its standard error."""
    mean, error = map(float, mean_and_error(values))

    def shift(twice: int, probability: float) -> float:
        return weighted_mean_quantile(np.append(values, values[twice]), probability) - mean

    below, above = margins(error, values - mean, len(values), level, shift)
    return mean, mean - below, mean + above, error


def weighted_mean_quantile(values: Array, probability: float) -> float:
    """A quantile of Σ D_i x_i, with D uniform on the simplex, by a gamma law of like moments."""
    from scipy.stats import pearson3

    n, mean, scale = len(values), values.mean(), np.ptp(values)
    if not scale:
        return float(values[0])
    centred = (values - mean) / scale
    variance = np.mean(centred**2) / (n + 1)
    third = 2 * np.mean(centred**2 * centred) / ((n + 1) * (n + 2))
    standard = pearson3.ppf(probability, third / variance**1.5)
    return float(np.clip(mean + scale * math.sqrt(variance) * standard, values.min(), values.max()))


class FromReplicates:
    """Adds to a named tuple what it is about. It still unpacks into its numbers alone.

    Pickles from before release 0.3.0 hold only the numbers.
    """

    kind: str | None = None
    replicates: int | None = None
    level: float | None = None

    def about(self, kind: str, replicates: int, level: float) -> Self:
        self.kind, self.replicates, self.level = kind, replicates, level
        return self

    @property
    def could_miss(self) -> float:
        """A failure that strikes at most this share of replicates may not have shown at all.

        No interval can allow for it. Any more frequent one shows with the probability `level`.
        """
        if self.level is None or self.replicates is None:
            return math.nan
        return -math.expm1(math.log1p(-self.level) / self.replicates)

    def __repr__(self) -> str:
        if self.kind is None or self.level is None:
            return super().__repr__()
        return (
            f"{super().__repr__()}\n"
            f"Of {title_of(self.kind)}, with a {100 * self.level:g}% interval. "
            f"{self.replicates:,} replicates could have missed a failure that strikes up to "
            f"{100 * self.could_miss:.2g}% of runs."
        )

"""Measuring the exponent α of regret ∝ T^α, or of regret against any other parameter."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from banditlab.compiler.decorators import Array
from banditlab.problem.checks import Range, shown
from banditlab.results.kinds import RegretKind
from banditlab.results.result import Result


class GrowthRate(NamedTuple):
    """The slope of log mean regret against the log of a parameter, with its interval."""

    slope: float
    low: float
    high: float
    standard_error: float

    def __str__(self) -> str:
        return f"{self.slope:z.2f} [{self.low:z.2f}, {self.high:z.2f}]"


def growth_rate(
    results: Iterable[Result],
    label: str,
    *,
    kind: RegretKind = "hindsight_regret",
    level: float = 0.95,
) -> GrowthRate:
    """Fit regret ∝ T^slope by least squares to the final mean regret of one run per horizon.

    One long run would mislead, since a learner tuned for its horizon flattens within it. The
    interval (delta method, Student) covers the replicates' randomness, and allows for runs that
    share a seed. It does not say that the growth is a power law.
    """
    samples = [Sample(run.t, run.final(label, kind), run.seed) for run in _one_per_horizon(results)]
    return fit_growth(samples, f"the mean {kind} of {label!r}", "horizon", level)


class Sample(NamedTuple):
    """The final regrets of one run, at one value of the parameter that grows."""

    size: float
    finals: Array
    seed: int


def fit_growth(samples: Sequence[Sample], quantity: str, name: str, level: float) -> GrowthRate:
    """Fit mean regret ∝ size^slope. Messages call these two `quantity` and `name`."""
    from scipy.special import stdtrit

    level = Range(0, 1, open_low=True, open_high=True)("level", level)
    if len({sample.size for sample in samples}) < 2:
        raise ValueError(f"a growth rate needs finished runs at two or more values of {name} > 0")
    if (fewest := min(len(sample.finals) for sample in samples)) < 2:
        raise ValueError("an interval needs at least 2 replicates: run with replicates=20")
    for size, finals, _ in samples:
        if not finals.mean() > 0:
            raise ValueError(
                f"{quantity} is {finals.mean():.4g} at {name} {size:,.12g}, which has no "
                "logarithm: leave that run out, or use more replicates"
            )
    x = np.log([sample.size for sample in samples])
    weights = (x - x.mean()) / ((x - x.mean()) ** 2).sum()
    slope = float(weights @ np.log([sample.finals.mean() for sample in samples]))

    # Replicate r of one seed meets the same draws at every size, so its shares add up first.
    shares: dict[tuple[int, int], float] = defaultdict(float)
    for (_, finals, seed), weight in zip(samples, weights, strict=True):
        n = len(finals)
        for r, share in enumerate(weight * (finals / finals.mean() - 1) / np.sqrt(n * (n - 1))):
            shares[seed, r] += share
    error = float(np.linalg.norm(list(shares.values())))
    margin = float(stdtrit(fewest - 1, (1 + level) / 2)) * error
    return GrowthRate(slope, slope - margin, slope + margin, error)


def _one_per_horizon(results: Iterable[Result]) -> list[Result]:
    runs = list(results) if isinstance(results, Iterable) else []
    if not runs or not all(isinstance(run, Result) for run in runs):
        raise TypeError(f"results must list one Result for each horizon, not {shown(results)}")
    horizons = [run.t for run in runs]
    if len(set(horizons)) < max(len(runs), 2) or 0 in horizons:
        raise ValueError(
            f"results must be runs of two or more different lengths, each once, not of {horizons}"
        )
    return runs

"""For policies whose prior or rate of exploration assumes a scale of rewards."""

from collections.abc import Iterator
from math import inf, isnan, sqrt

from banditlab.policies.scaled import Options
from banditlab.problem.problem import Extent, Problem
from banditlab.problem.scale import Scale, coarse

_RAREST_NOISE = 5  # in standard deviations
_LEAST_REG = 1e-6  # for features of length 1; far below it, rounding swamps a ridge estimate


def fitting_reg(sigma: float, size: float, features: float) -> float:
    """The λ at which the prior N(0, σ²/λ) has the deviation `size`, or as near as is safe."""
    return min(max((sigma / size) ** 2, _LEAST_REG * features**2), 1.0)


def wider_prior(sigma: float, reg: float, size: float, features: float) -> Iterator[Options]:
    """Remedies for a prior N(0, σ²/λ) that all but rules out a parameter of this size."""
    if 0 < 3 * sigma / sqrt(reg) < size:
        fitting = fitting_reg(sigma, size, features)
        if fitting < reg:
            yield {"reg": fitting}
        yield {"sigma": coarse(size * sqrt(reg))}


def lighter_penalty(reg: float, scale: Scale) -> Iterator[Options]:
    """The remedy for a ridge penalty that outweighs many rounds of short features."""
    if reg > (4 * scale.features) ** 2:
        yield {"reg": scale.features**2}


def largest_mean_reward(problem: Problem, extent: Extent, sigma: float) -> float:
    """The largest mean reward; where only feedback is known, its largest less the most noise.

    It is NaN if nothing is known of either.
    """
    if not isnan(extent.mean_high):
        return -extent.mean_low if problem.losses else extent.mean_high
    largest = -extent.low if problem.losses else extent.high
    return largest - _RAREST_NOISE * sigma if largest < inf else float("nan")


def noise_beyond(sigma: float, extent: Extent) -> dict[str, str]:
    """The caveat of a Gaussian posterior, if the noise is well above its σ."""
    if not 0 < 2 * sigma < extent.noise_scale:
        return {}
    if extent.noise_scale == inf:
        return {"posterior": "its posterior is for Gaussian noise, and this noise has heavy tails"}
    return {
        "posterior": f"the noise's sub-Gaussian constant is {extent.noise_scale:.3g}, well above "
        f"sigma={sigma:g}, so the posterior is too narrow to explore; raise sigma"
    }

"""How large a problem's numbers are: what a range, prior or noise level follows unless it is set.

Each size is the largest over the arms, without its sign, so it says nothing of which arm is best.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.base.checks import LARGEST, flag, real

_ROUNDING = 1 + 1e-9
_RAREST_NOISE = 5  # in standard deviations
_SAMPLING_ERROR = 1.2
_WIDEST_SAMPLE = 16  # the same, for the range of millions of rewards from arms that differ


def coarse(size: float) -> float:
    """The least of …, 1, 1.5, 2, 3, 4, 6, 8, … that is not below `size`."""
    if size <= 0:
        return 0.0
    size = min(size, LARGEST / 2)
    power = 2.0 ** math.ceil(math.log2(size / _ROUNDING))
    return 0.75 * power if size <= 0.75 * power * _ROUNDING else power


class Scale(NamedTuple):
    """The sizes of a problem. Feedback is in the environment's convention."""

    mean: float  # the largest size of a mean
    noise: float  # the σ of the noisiest arm, about a linear model of the features
    spread: float  # the σ of an arm's mean from round to round, as the features change
    low: float  # feedback may be clipped to [low, high] and keep the arms in their order
    high: float
    signed: bool  # whether a mean is negative
    features: float  # the largest length of an action or a context
    theta: float  # ‖θ‖
    slope: float  # the largest mean for each unit of a feature's length
    sampled: bool = False  # whether all this is only what an agent has seen so far

    @property
    def arm_noise(self) -> float:
        """The σ of an arm's feedback, to a policy that ignores the features."""
        return max(self.noise, self.spread)

    def rounded(self, bounds: tuple[float, float]) -> "Scale":
        """What a policy is told. Its range is `bounds` if those are wide enough."""
        if not (bounds[0] <= self.low and self.high <= bounds[1]):
            reach = coarse(max(self.mean + 3 * self.noise, -self.low, self.high))
            bounds = -reach, reach
        return self._replace(
            mean=coarse(self.mean),
            low=bounds[0],
            high=bounds[1],
            features=coarse(self.features),
            theta=coarse(self.theta),
            slope=coarse(self.slope),
        )

    def less_noise(self, sigma: float) -> "Scale":
        """Of a sample: with the least mean that noise of this σ could have raised to its size."""
        if not (self.sampled and self.mean):
            return self
        share = max(1 - _RAREST_NOISE * sigma / self.mean, 0.0)
        return self._replace(
            mean=share * self.mean, theta=share * self.theta, slope=share * self.slope
        )


def scale_of_bounds(low: float, high: float, features: float) -> Scale:
    """All that a range of the feedback tells. Half its length bounds σ, by Hoeffding's lemma."""
    mean = max(-low, high)
    slope = mean / features if mean > 1 else mean
    return Scale(mean, (high - low) / 2, 0.0, low, high, low < 0, features, slope, slope)


def scale_of_sample(low: float, high: float, longest: float) -> Scale:
    """The least that feedback from `low` to `high` proves, on features up to `longest`."""
    mean, noise = max(-low, high), (high - low) / _WIDEST_SAMPLE
    slope = mean / max(longest, 1.0)
    return Scale(mean, noise, 0.0, low, high, low < 0, 1.0, slope, slope, sampled=True)


def scale_before_feedback() -> Scale:
    """Of an agent without bounds: means of size 1, until it sees more."""
    return scale_of_sample(0.0, 1.0, 1.0)._replace(noise=0.0)


def deviation(sample: Any) -> float:
    """A sample's standard deviation, rounded; but not up to the next size for its own error."""
    return coarse(float(np.std(sample)) / _SAMPLING_ERROR)


def scale_of_log(by_arm: list[Array], contexts: Array | None) -> Scale:
    """From the feedback that each arm gave."""
    means, noise = [float(one.mean()) for one in by_arm], max(map(deviation, by_arm))
    low, high = min(one.min() for one in by_arm), max(one.max() for one in by_arm)
    mean = max(map(abs, means))
    longest, slope, theta = 1.0, mean, math.hypot(*means)
    if contexts is not None:
        squares = np.einsum("ij,ij->i", contexts, contexts)
        longest, typical = math.sqrt(squares.max()) or 1.0, math.sqrt(squares.mean()) or 1.0
        slope = theta = mean / typical if mean > 1 else mean
    return Scale(mean, noise, 0.0, low, high, min(means) < 0, longest, theta, slope)


def stored_scale(values: Any) -> Scale | None:
    """From an agent's file. Those of 0.2.0 hold none, and play the usual values at any scale."""
    if values is None:
        return None
    checks: Any = (flag if name in ("signed", "sampled") else real for name in Scale._fields)
    return Scale(*(check("scale", value) for check, value in zip(checks, values, strict=True)))

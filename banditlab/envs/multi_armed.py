"""The K-armed bandit."""

import math
from dataclasses import KW_ONLY
from functools import cached_property
from typing import NamedTuple

from banditlab.base.arrays import Array
from banditlab.base.checks import Vector
from banditlab.compiler.decorators import state
from banditlab.envs.availability import Chances, offer_chances
from banditlab.envs.environment import Environment, least_gap
from banditlab.envs.noise import NoiseArgument
from banditlab.kernels.linalg import assign
from banditlab.problem.turn import Scene


class MultiArmed(Environment):
    """K arms; arm a pays the reward `means[a]` plus noise. θ is the K means.

    `available` is each arm's chance of being on offer in a round, or one chance for all.
    """

    means: Vector
    _: KW_ONLY
    noise: NoiseArgument = 1.0
    available: Chances | None = None

    def validate(self) -> None:
        self.parameter(self.means, "means")
        offer_chances(self.available, self.n_arms)

    @cached_property
    def offer_chances(self) -> Array | None:
        return offer_chances(self.available, self.n_arms)

    @property
    def theta(self) -> Array:
        means: Array = self.means
        return means

    @property
    def n_arms(self) -> int:
        return len(self.means)

    @property
    def feature_norm(self) -> float:
        return 1.0

    @property
    def min_gap(self) -> float:
        if self.offer_chances is not None:
            return math.nan
        return least_gap(self.means)

    def mean_span(self, theta: Array) -> tuple[float, float]:
        return float(theta.min()), float(theta.max())

    def start(self) -> "MultiArmedState":
        return MultiArmedState()


@state
class MultiArmedState(NamedTuple):
    def means(self, scene: Scene, theta: Array, out: Array) -> None:
        assign(out, theta, 1.0)

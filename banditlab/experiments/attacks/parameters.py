"""The parameters that an attack may deal, in coordinates that suit a search.

    θ′ = tied(θ) + contrast · (θ − tied(θ)) + poorness · (what makes every arm worse) + offsets

Contrast keeps, erases or reverses the arms' order. It may apply to one arm alone, while the others
keep a share of their own. So a few numbers describe the usual attacks, whatever the size of θ. The
offsets, one for each entry of θ, reach all the others.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.engine.hindsight.best_map import Comparator
from banditlab.envs.checked import first_state
from banditlab.envs.environment import Environment
from banditlab.envs.events import Event, ShiftContexts
from banditlab.envs.linear import Linear
from banditlab.envs.noise import Bernoulli

_OVERSHOOT = 1.5  # coordinates reach past the bounds, since the worst attacks often lie on them
_HALVINGS = 10
_DIGITS = 4  # an attack is read by people, in events and scripts
_ROUNDING = 1e-12


class Coordinates(NamedTuple):
    contrast: float  # in [−1, 1], like poorness and each offset
    poorness: float
    offsets: Array
    arm: int | None  # the one that gets the contrast, where θ has a part for each arm
    others_keep: float  # in [0, 1]


class AllowedParameters:
    """Those under which every mean, with any bounded noise added, lies within `env.bounds`.

    That holds under each law of contexts to which the scenario's `events` lead.
    """

    def __init__(self, env: Environment, events: Iterable[Event] = ()) -> None:
        self._env, theta = env, env.parameter(env.theta)
        shifts = (event for event in events if isinstance(event, ShiftContexts))
        self._shown = [env, *(env.with_contexts(event.contexts) for event in shifts)]
        low, high = env.bounds
        noise = env.noise_law
        margin = 0.0 if isinstance(noise, Bernoulli) else noise.feedback_span(0, 0)[1]
        margin = margin if math.isfinite(margin) else 0.0
        self.lowest, self.highest = low + margin, high - margin
        states_span = not math.isnan(env.mean_span(theta)[0])
        self._survey = None if states_span else Comparator(env, first_state(env)).survey
        # A user's environment that states no span may break the bounds before any attack.
        least, largest = self.mean_span(theta)
        self.lowest, self.highest = min(self.lowest, least), max(self.highest, largest)

        ones = _all_means_one(env)
        middle = (low + high) / 2 * ones
        self._centre = middle if self.holds(middle) else theta
        linear = env.has_parameter and env.kind != "arms"
        reach = (self.highest - self.lowest) / 2
        if linear and env.feature_norm > 0:
            reach /= env.feature_norm
        self._size = _OVERSHOOT * (max(reach, self.length(theta - self._centre)) or 1.0)
        self._poor = self._scaled(ones if env.losses else -ones)
        # θ's entries may have another unit than the budget, as a reward table's shares do.
        entry_size = self._size / (self.length(np.eye(1, theta.size).reshape(theta.shape)) or 1.0)
        self._offset_size = entry_size / math.sqrt(env.dim if linear else 1)
        self._decimals = _DIGITS - 1 - math.floor(math.log10(entry_size))

    def length(self, difference: Array) -> float:
        """In the unit of the budgets."""
        return float(self._env.distance(difference[None], np.zeros_like(difference)[None])[0])

    def mean_span(self, theta: Array) -> tuple[float, float]:
        if self._survey is None:
            lows, highs = zip(*(env.mean_span(theta) for env in self._shown), strict=True)
            return min(lows), max(highs)
        means = self._survey.rewards(theta) * (-1 if self._env.losses else 1)
        return float(means.min()), float(means.max())

    def holds(self, theta: Array) -> bool:
        least, largest = self.mean_span(theta)
        if not self.lowest - _ROUNDING <= least <= largest <= self.highest + _ROUNDING:
            return False
        try:
            for env in self._shown:
                env.parameter(theta)
        except ValueError:  # the environment has conditions of its own
            return False
        return True

    def at(self, true: Array, place: Coordinates) -> Array:
        """The parameter at these coordinates, drawn inwards until it is allowed."""
        tied = self._env.tied(true)
        wanted = tied + place.contrast * self._scaled(true - tied)
        if place.arm is not None and self._env.kind != "actions" and len(true) == self._env.n_arms:
            others = np.arange(len(true)) != place.arm
            wanted[others] = (tied + place.others_keep * (true - tied))[others]
        wanted += place.poorness * self._poor + self._offset_size * place.offsets.reshape(
            true.shape
        )

        def part_way(share: float) -> Array:
            # Towards equal, middling means, which keeps the arms' order and any tie.
            theta = np.round(self._centre + share * (wanted - self._centre), self._decimals)
            return self._env.projected(theta + 0.0)

        if self.holds(theta := part_way(1.0)):
            return theta
        share, allowed = 0.0, self._centre
        for halving in range(1, _HALVINGS + 1):
            if self.holds(theta := part_way(share + 0.5**halving)):
                share, allowed = share + 0.5**halving, theta
        return allowed

    def _scaled(self, direction: Array) -> Array:
        length = self.length(direction)
        return (
            direction * (self._size / length) if length > _ROUNDING * self._size else 0 * direction
        )


def _all_means_one(env: Environment) -> Array:
    """The parameter whose means come closest to 1; zero where features point every way alike."""
    shape = np.shape(env.theta)
    if isinstance(env, Linear):
        features = env.actions if env.n_scenes else np.zeros((1, env.dim))
    elif env.context_law and env.has_parameter:
        features = env.context_law.evenly(1024)
    else:
        return np.ones(shape)
    fit = np.linalg.lstsq(features, np.ones(len(features)))[0]
    if np.mean(features @ fit) < 0.01:
        return np.zeros(shape)
    return np.broadcast_to(fit, shape).astype(np.float64)

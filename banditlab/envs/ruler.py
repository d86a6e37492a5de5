"""Measuring an environment's scale: by formula, or for users' code on a fixed sample of rounds."""

import contextlib
import copy
import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.envs.checked import first_state
from banditlab.envs.environment import Environment, lengths
from banditlab.envs.noise import Bernoulli, StudentT, arm_levels, is_own
from banditlab.envs.scene_use import sample_random, sample_scene
from banditlab.envs.variety import variety_of
from banditlab.problem.problem import Problem
from banditlab.problem.scale import Scale, coarse, deviation

_SCENES, _DRAWS = 32, 256
_USUAL_HORIZON = 10_000
_GOLDEN = (math.sqrt(5) - 1) / 2
_MOST_DEVIATION = 4.0  # of Student's t, whose variance is infinite for df ≤ 2


class _Means(NamedTuple):
    low: float
    high: float
    longest: float  # of the features
    typical: float  # their root mean square length
    sampled: bool


class Ruler:
    """The scale of one environment. `state` is the one that its run plays, if it has a run.

    An environment that reads `scene.t` is sampled over its `horizon`.
    """

    def __init__(self, env: Environment, state: Any = None, horizon: int | None = None) -> None:
        self._env, self._state, self._horizon = env, state, horizon

    def problem(self, horizon: int | None) -> Problem:
        """What policies are told before the first round."""
        problem, self._horizon = self._env.problem(horizon), self._horizon or horizon
        scale = self.at(self._env.parameter(self._env.theta))
        return dataclasses.replace(problem, scale=scale.rounded(problem.bounds))

    def at(self, theta: Array) -> Scale:
        """The scale under θ, before any rounding."""
        env, means, noise = self._env, self.means(theta), self._noise
        low, high = means.low, means.high
        spread = 0.0 if env.n_scenes == 1 else coarse((high - low) / 2) / 2
        if isinstance(env.noise_law, Bernoulli):
            spread, ends = 0.0, (0.0, 1.0)
        elif len(arm_levels(env.noise_law)) or env.kind == "contexts":
            margin = min(2 * noise, env.noise_law.bound / 2)
            ends = low - margin, high + margin
        else:  # the arms' laws differ by a shift alone, and clipping keeps such laws in order
            ends = low + noise, high - noise
        mean = max(-low, high)
        if self._declares_bounds:
            ends = env.bounds
            half = (ends[1] - ends[0]) / 2
            mean, spread = min(mean, max(-ends[0], ends[1])), min(spread, half)

        slope = mean / means.typical if means.sampled or mean > 1 else mean
        norm = float(lengths(theta).max()) if env.has_parameter else slope
        if env.kind == "arms":  # each arm has a coordinate of θ to itself
            slope, norm = mean, max(norm, mean)
        elif env.has_parameter and not means.sampled:
            slope = norm
        else:  # the means need not be linear, and what a model misses acts as noise
            noise, norm = max(noise, spread), max(norm, slope)
        return Scale(mean, noise, spread, *ends, low < 0, means.longest, norm, slope)

    @functools.cached_property
    def _declares_bounds(self) -> bool:
        env = self._env
        return "bounds" in env.__dataclass_fields__ or type(env).bounds is not Environment.bounds

    def means(self, theta: Array) -> _Means:
        """Their range under θ, and the features' lengths."""
        env = self._env
        low, high = env.mean_span(theta)
        longest = 1.0 if env.kind == "arms" else env.feature_norm
        if not math.isfinite(low + high + longest):
            # Whatever goes wrong here, the run meets too, and explains with the user's line.
            for last in (self._horizon or _USUAL_HORIZON, 1):  # it may have fewer rounds
                with contextlib.suppress(Exception), np.errstate(all="ignore"):
                    if math.isfinite(sum(sample := self._sample(theta, last))):
                        return sample
            return _Means(0.0, 0.0, 1.0, 1.0, sampled=True)
        law = None if env.has_parameter else env.context_law
        typical = math.sqrt(np.trace(law.second_moment)) if law else longest
        return _Means(low, high, longest or 1.0, typical or 1.0, sampled=False)

    def _sample(self, theta: Array, last_round: int) -> _Means:
        env, own = self._env, self._own_state
        alike = env.n_scenes == 1 and not variety_of(env, self._first).timed
        K, n = env.n_arms, 1 if alike else _SCENES
        means, norms = np.zeros((n, K)), np.ones((n, K))
        for i in range(n):
            t = 1 + int(i * _GOLDEN % 1 * last_round)  # in step with no period
            scene = sample_scene(env, i, n, t)
            getattr(own, "draw", id)(scene)
            own.means(scene, theta.copy(), means[i])
            norms[i] = lengths(scene.actions if env.kind == "actions" else scene.context)
        longest, typical = float(norms.max()), math.sqrt(np.mean(norms**2))
        return _Means(float(means.min()), float(means.max()), longest or 1.0, typical or 1.0, True)

    @functools.cached_property
    def _first(self) -> Any:
        return first_state(self._env) if self._state is None else self._state

    @functools.cached_property
    def _own_state(self) -> Any:
        """A copy of the user's state, without the checks that the run puts around it."""
        own = self._first
        while type(own).__module__ == first_state.__module__:
            own = own.env
        return copy.deepcopy(own)

    @functools.cached_property
    def _noise(self) -> float:
        """The sub-Gaussian constant; for a law that has none, about its standard deviation."""
        law = self._env.noise_law
        if math.isfinite(law.sub_gaussian):
            return float(law.sub_gaussian)
        if isinstance(law, StudentT) and not is_own(law):
            ratio = math.sqrt(law.df / (law.df - 2)) if law.df > 2 else math.inf
            return float(np.max(law.level)) * min(ratio, _MOST_DEVIATION)
        with contextlib.suppress(Exception), np.errstate(all="ignore"):  # as in `means`
            draw = law.draw  # type: ignore[attr-defined]
            return deviation([draw(sample_random(i)) for i in range(_DRAWS)])
        return 1.0

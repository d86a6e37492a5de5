"""What compiled code is handed each round: a `Turn` for a policy, a `Scene` for an environment."""

import math
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import kernel, kernel_by_type, state
from banditlab.compiler.state_types import as_vector, read_only
from banditlab.kernels.lanes import sole_largest
from banditlab.kernels.random import Key, Random, random_at, split

NO_ARM = -(2**31)  # what choosing among NaNs gives; the engine refuses it
SCENE_STREAM, NOISE_STREAM, POLICY_STREAM = range(3)


@kernel
def stream_key(seed: Key, replicate: int, stream: int) -> Key:
    return split(split(seed, replicate), stream)


def _gammas(random: Random, shape: Any) -> Any:
    return _gamma_vector(random, shape) if np.ndim(shape) else random.gamma(shape)


def _betas(random: Random, a: Any, b: Any) -> Any:
    return _beta_vector(random, a, b) if np.ndim(a) or np.ndim(b) else random.beta(a, b)


def _gamma_vector(random: Random, shape: Any) -> Array:
    shapes = as_vector(shape)
    draws = np.empty(len(shapes))
    for k in range(len(draws)):
        draws[k] = random.gamma(shapes[k])
    return draws


def _beta_vector(random: Random, a: Any, b: Any) -> Array:
    first, second = as_vector(a), as_vector(b)
    if len(first) != len(second) and len(first) != 1 and len(second) != 1:
        raise ValueError("the parameters of turn.beta have different lengths")
    draws = np.empty(len(second) if len(first) == 1 else len(first))
    for k in range(len(draws)):
        draws[k] = random.beta(first[k * (len(first) > 1)], second[k * (len(second) > 1)])
    return draws


kernel_by_type(
    _gammas,
    lambda random, shape: (
        _gamma_vector if hasattr(shape, "ndim") else lambda random, shape: random.gamma(shape)
    ),
)
kernel_by_type(
    _betas,
    lambda random, a, b: (
        _beta_vector
        if hasattr(a, "ndim") or hasattr(b, "ndim")
        else lambda random, a, b: random.beta(a, b)
    ),
)


@state
class Turn(NamedTuple):
    """One round as a policy sees it. Its arrays are read-only, and valid for this round only."""

    t: int  # from 1
    n_arms: int
    actions: Array  # K × d
    context: Array
    q: float  # the probability that this round's feedback reaches the policy
    random: Random
    propensity: float = math.nan  # in `update`, with `takes_late_feedback`: the played arm's chance

    def uniform(self) -> float:
        """Uniform on (0, 1)."""
        return self.random.uniform()

    def integer(self, n: int) -> int:
        """Uniform on 0, …, n − 1."""
        return self.random.integer(n)

    def normal(self) -> float:
        return self.random.normal()

    def normals(self, n: int) -> Array:
        """A vector of n standard normals: those that n calls of `normal` would give."""
        draws = np.empty(n)
        for k in range(n):
            draws[k] = self.random.normal()
        return draws

    def gamma(self, shape: Any) -> Any:
        """Gamma with this shape and scale 1. A vector of shapes gives a vector of draws."""
        return _gammas(self.random, shape)

    def beta(self, a: Any, b: Any) -> Any:
        """Beta(a, b). Vectors of parameters give a vector of draws."""
        return _betas(self.random, a, b)

    def argmax(self, values: Array) -> int:
        """The index of the largest value, with ties broken at random."""
        position = sole_largest(values)
        if position >= 0:
            return position
        top = values[0]
        for k in range(1, len(values)):
            top = values[k] if values[k] > top else top
        ties = ordered = position = 0
        for k in range(len(values)):
            ordered += values[k] <= top
            ties += values[k] == top
            position += k if values[k] == top else 0
        if ordered < len(values) or not ties:
            return NO_ARM
        if ties > 1:
            skipped = self.integer(ties)
            position = -1
            while skipped >= 0:
                position += 1
                skipped -= values[position] == top
        return position

    def sample(self, probabilities: Array) -> int:
        """An index drawn with these probabilities."""
        left, last = self.uniform(), NO_ARM
        for k in range(len(probabilities)):
            left -= probabilities[k]
            if probabilities[k] > 0:
                last = k
            if left < 0:
                return last
        return last if left < 1e-6 else NO_ARM  # rounding may leave a little over

    def at(self, t: int) -> "Turn":
        """The same round on another clock, for a policy that was restarted."""
        return _changed(self, t, self.n_arms, self.actions, self.q, self.propensity)

    def given(self, q: float) -> "Turn":
        """The same round, whose feedback arrives with probability q."""
        return _changed(self, self.t, self.n_arms, self.actions, q, self.propensity)

    def chosen_with(self, propensity: float) -> "Turn":
        """The same round, whose arm was chosen with this probability."""
        return _changed(self, self.t, self.n_arms, self.actions, self.q, propensity)

    def offering(self, actions: Array) -> "Turn":
        """The same round with other actions."""
        return _changed(self, self.t, len(actions), actions, self.q, self.propensity)


# Compiled code builds a `Turn` only in these two. `python_bridge.py` makes plain Python's copy.


@kernel
def _changed(turn: Turn, t: int, n_arms: int, actions: Array, q: float, propensity: float) -> Turn:
    return Turn(t, n_arms, actions, turn.context, q, turn.random, propensity)


@kernel
def new_turn(t: int, n_arms: int, actions: Array, context: Array, random: Random) -> Turn:
    return Turn(t, n_arms, read_only(actions), read_only(context), 1.0, random, math.nan)


@kernel
def decision_random(seed: Key, decision: int, drawn: Counter) -> Random:
    """Replicate 0's numbers for a decision, going on after the `drawn` that it has used."""
    used = drawn.value
    random = random_at(stream_key(seed, 0, POLICY_STREAM), decision, drawn)
    drawn.value = used
    return random


class Scene(NamedTuple):
    """One round as an environment draws it."""

    number: int  # which of the environment's `n_scenes` it is; 0 if they aren't finitely many
    actions: Array  # K × d
    context: Array
    random: Random

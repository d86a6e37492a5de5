"""The tape: a block of rounds that the environment draws once and every policy then plays."""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.base.memory import require_memory
from banditlab.compiler.arena import shared
from banditlab.compiler.cells import Counter, fresh_counters
from banditlab.compiler.decorators import kernel, state
from banditlab.engine.shuffle import shuffled
from banditlab.envs.checked import WithOwnNoise, first_state
from banditlab.envs.environment import Environment
from banditlab.envs.noise import Bernoulli, arm_levels, built_in_state
from banditlab.kernels.lanes import largest
from banditlab.kernels.linalg import assign
from banditlab.kernels.random import Key, random_at, seed_key, split
from banditlab.problem.problem import MOST_BASIS_ARMS
from banditlab.problem.turn import NOISE_STREAM, SCENE_STREAM, Scene, Turn, new_turn, stream_key

TRUE = 0  # the layer of the true parameter; `tape.dealt` is that of the dealt one
_BLOCK_BYTES = 1 << 16  # stays in the processor's cache while the policies take turns


@state
class Tape(NamedTuple):
    """Position i holds round `start + i + 1`. Means and feedback are rewards."""

    seed: Key
    first_replicate: Counter  # replicate k takes the random streams of this number plus k
    sign: float  # −1 where the environment deals losses
    bernoulli: bool
    levels: Array  # what each arm multiplies the noise by; empty if the arms are alike
    scene_step: int  # 0 if all rounds show one scene, which is then stored once

    # The segment, set from Python.
    first: Counter  # rounds played before it
    moving: Counter
    dealt: Counter
    shifted: Counter  # whether a Shift begins it
    thetas: Array  # layer × round of the segment × the flattened parameter

    # The block, set by the driver.
    replicate: Counter
    start: Counter
    rounds: Counter
    reporting: Counter  # whether its last round is recorded
    stage: Counter
    cursor: Counter  # 2i during `select` and 2i + 1 during `update`, for error messages
    drawn: Counter

    # What the environment dealt.
    numbers: Integers
    columns: Array  # position × d × K
    contexts: Array
    means: Array  # layer × position × K
    best: Array
    noise: Array

    # What the last policy did.
    arms: Integers
    rewards: Array
    propensities: Array

    def row(self, i: int) -> int:
        """Where position i's means are: all in row 0 while neither the scene nor θ changes."""
        return i * (self.scene_step | self.moving.value)

    def theta_row(self, i: int) -> int:
        return (self.start.value + i - self.first.value) * self.moving.value

    def theta(self, layer: int, i: int) -> Array:
        """The flattened parameter, in the environment's convention."""
        return self.thetas[layer, self.theta_row(i)]  # type: ignore[no-any-return]

    def actions(self, i: int) -> Array:
        return self.columns[i * self.scene_step].T  # type: ignore[no-any-return]

    def context(self, i: int) -> Array:
        return self.contexts[i * self.scene_step]  # type: ignore[no-any-return]

    def gap(self, layer: int, i: int, arm: int) -> float:
        return float(self.best[layer, self.row(i)] - self.means[layer, self.row(i), arm])

    def feedback(self, i: int, mean: float) -> float:
        """What the arm chosen at position i pays, given its mean."""
        if len(self.levels):
            return float(mean + self.sign * self.noise[i] * self.levels[self.arms[i]])
        return self.feedback_of_like_arms(i, mean)

    def feedback_of_like_arms(self, i: int, mean: float) -> float:
        if self.bernoulli:
            return self.sign if self.noise[i] < self.sign * mean else 0.0
        return float(mean + self.sign * self.noise[i])

    def key(self, stream: int) -> Key:
        return stream_key(self.seed, self.first_replicate.value + self.replicate.value, stream)

    def turn(self, i: int, key: Key) -> Turn:
        return self.turn_counting(i, key, self.drawn)

    def turn_counting(self, i: int, key: Key, drawn: Counter) -> Turn:
        """With another count of draws, for code that runs in the middle of a policy's round."""
        t, n_arms = self.start.value + i + 1, self.means.shape[2]
        return new_turn(t, n_arms, self.actions(i), self.context(i), random_at(key, t, drawn))


def new_tape(env: Environment, seed: int, thetas: Array, length: int | None = None) -> Tape:
    K, d, one_scene = env.n_arms, env.dim, env.n_scenes == 1
    basis = env.kind == "arms" and K <= MOST_BASIS_ARMS
    n_rows = K if basis else d if env.kind == "actions" else 0
    context = {"arms": 1, "actions": 0, "contexts": d}[env.kind]
    round_bytes = 8 * (8 if one_scene else 8 + K + n_rows * K + context)
    length = length or int(np.clip(_BLOCK_BYTES // round_bytes, 1, max(1, (1 << 18) // K)))
    scenes = 1 if one_scene else length
    require_memory(32 * K * (scenes * n_rows + length), "A round", "use fewer arms or dimensions")
    return Tape(
        seed=seed_key(seed),
        sign=-1.0 if env.losses else 1.0,
        bernoulli=isinstance(env.noise_law, Bernoulli),
        levels=shared(arm_levels(env.noise_law)),
        scene_step=int(not one_scene),
        thetas=shared(thetas.reshape(*thetas.shape[:2], -1)),
        numbers=np.zeros(length, np.int64),
        columns=np.tile(np.eye(K), (scenes, 1, 1)) if basis else np.zeros((scenes, n_rows, K)),
        contexts=np.ones((scenes, context)),
        means=np.zeros((2, length, K)),
        best=np.zeros((2, length)),
        noise=np.zeros(length),
        arms=np.zeros(length, np.int64),
        rewards=np.zeros(length),
        propensities=np.zeros(length),
        **fresh_counters(Tape),
    )


@kernel
def _as_rewards(means: Array, sign: float) -> float:
    """Turn means into rewards, the one place where losses are converted. Returns the best."""
    if sign < 0:
        assign(means, means, sign)
    return largest(means)


@state
class EnvironmentStage(NamedTuple):
    """The stage that fills the tape."""

    env: Any
    noise: Any
    thetas: Array  # the tape's, in the parameter's own shape
    n_scenes: int  # 0 if not finite
    in_order: bool  # a survey takes finite scenes in order, not at random
    once_each: bool  # whether finite scenes are drawn without replacement
    redraws: Counter

    def run(self, tape: Tape) -> None:
        start, rounds = tape.start.value, tape.rounds.value
        key = tape.key(NOISE_STREAM)
        for i in range(rounds):
            random = random_at(key, start + i + 1, tape.drawn)
            tape.noise[i] = self.noise.draw(random)
        key = tape.key(SCENE_STREAM)
        for i in range((rounds - 1) * tape.scene_step + 1):
            random = random_at(key, start + i + 1, tape.drawn)
            if self.once_each:  # no round has the number 0, so its key is free
                tape.numbers[i] = shuffled(split(key, 0), start + i, self.n_scenes)
            elif self.n_scenes > 1:
                tape.numbers[i] = i if self.in_order else random.integer(self.n_scenes)
            if self.redraws.value:
                self.env.draw(Scene(tape.numbers[i], tape.actions(i), tape.context(i), random))
        for layer in range(tape.dealt.value + 1):
            for i in range(tape.row(rounds - 1) + 1):
                random = random_at(key, start + i + 1, tape.drawn).stream(1)
                scene = Scene(tape.numbers[i], tape.actions(i), tape.context(i), random)
                means = tape.means[layer, i]
                self.env.means(scene, self.thetas[layer, tape.theta_row(i)], means)
                tape.best[layer, i] = _as_rewards(means, tape.sign)


def new_environment_stage(
    env: Environment, thetas: Array, first: Any = None, *, in_order: bool = False
) -> EnvironmentStage:
    """`first` is the environment's state in a run that has already started it."""
    first = first_state(env) if first is None else first
    if not isinstance(first, WithOwnNoise):
        first = first, built_in_state(env.noise_law)
    scenes, once_each = env.n_scenes or 0, not (env.repeats_scenes or in_order)
    return EnvironmentStage(
        first[0], first[1], shared(thetas), scenes, in_order, once_each, Counter(1)
    )


@kernel
def run_stage(stage: Any, tape: Tape) -> int:
    stage.run(tape)
    return 0

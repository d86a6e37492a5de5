"""The quantities of the data-dependent bounds that depend on the truth.

    L* = Σ_t ℓ_t(x_t, π*(x_t)),   the mean loss of the best fixed map in hindsight
    Λ̄  = Σ_t (ℓ_t − ⟨x_t, θ̄⟩)²,   θ̄ the mean of θ_{s,a} over the rounds so far and the arms

Both are under the parameters dealt. The third, Λ*, is published by the policy that predicts.
"""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.cells import Scalar
from banditlab.compiler.decorators import state
from banditlab.engine.tape import Tape
from banditlab.envs.contextual import Contextual
from banditlab.envs.environment import Environment
from banditlab.envs.multi_armed import MultiArmed
from banditlab.kernels.linalg import dot

LOSS_TRACES = ("best_loss", "loss_variance")


@state(publishes=["best_loss"])
class BestLoss(NamedTuple):
    """Sums each round's least loss. The readout adds the regret of the best fixed map."""

    least: Scalar
    best_loss: Scalar

    def run(self, tape: Tape) -> None:
        for i in range(tape.rounds.value):
            self.least.value -= tape.best[tape.dealt_row(i)]
        self.best_loss.value = self.least.value + tape.excess.value


@state(publishes=["loss_variance"])
class LossVariance(NamedTuple):
    """θ̄ moves, so the square is expanded. That is done around the first θ̄, to keep its digits."""

    origin: Array
    offsets: Array  # Σ_t Σ_a (θ_{t,a} − origin)
    squares: Scalar  # Σ e², with e = ℓ − ⟨x, origin⟩
    cross: Array  # Σ ex
    gram: Array  # Σ xxᵀ, its lower triangle
    loss_variance: Scalar

    def run(self, tape: Tape) -> None:
        K, d = tape.means.shape[2], len(self.origin)
        for n in range(tape.rounds.value):
            x, theta = tape.context(n), tape.dealt_theta(n)
            error = tape.sign * tape.rewards[n] - dot(x, self.origin)
            self.squares.value += error * error
            for i in range(d):
                offset = 0.0
                for a in range(K):
                    offset += theta[a * d + i] - self.origin[i]
                self.offsets[i] += offset
                self.cross[i] += error * x[i]
                for j in range(i + 1):
                    self.gram[i, j] += x[i] * x[j]
        if tape.reporting.value:
            total, count = self.squares.value, K * (tape.start.value + tape.rounds.value)
            for i in range(d):
                row = self.gram[i, i] * self.offsets[i] / count - 2 * self.cross[i]
                for j in range(i):
                    row += 2 * self.gram[i, j] * self.offsets[j] / count
                total += row * self.offsets[i] / count
            self.loss_variance.value = max(total, 0.0)


def best_loss(env: Environment, *_: Any) -> BestLoss | None:
    return BestLoss(Scalar(), Scalar()) if env.losses else None


def loss_variance(env: Environment, *_: Any) -> LossVariance | None:
    if not isinstance(env, Contextual | MultiArmed):
        return None
    origin = np.reshape(env.theta, (env.n_arms, -1)).mean(axis=0)
    d = len(origin)
    return LossVariance(origin, np.zeros(d), Scalar(), np.zeros(d), np.zeros((d, d)), Scalar())

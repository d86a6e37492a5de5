"""MWU-LC's predictor of the losses: ridge regression for each arm, over the rounds it was played.

    m_a = (E[xxᵀ] + Σ xxᵀ)⁻¹ Σ ℓx ‡,   scaled so that |⟨x, m_a⟩| ≤ 1 on the whole support ‡

Scaling keeps the prediction linear in x. Clipping it would not, and would bias the estimates.
The talk's predictor is another: the online method of Ito et al. (2020).
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.arena import shared
from banditlab.compiler.cells import Scalar
from banditlab.compiler.decorators import state
from banditlab.kernels.linalg import accumulate, assign, dot
from banditlab.policies.contextual.covariances import solve
from banditlab.problem.contexts import Box, ContextLaw


@state(publishes=["prediction_error"])
class Predictor(NamedTuple):
    learns: bool
    loss_scale: float
    box: bool
    norm_bound: float
    support: Array  # empty unless finite
    V: Array  # K × d × d
    b: Array
    m: Array
    lower: Array
    prediction_error: Scalar  # Λ*, in the environment's units

    def reach(self, m: Array) -> float:
        """max(1, the largest |⟨x, m⟩| on the support)."""
        largest = self.norm_bound * sqrt(dot(m, m))
        if largest > 1 and (self.box or len(self.support)):
            largest = 0.0
            for i in range(len(m) if self.box else 0):
                largest += abs(m[i])
            for j in range(len(self.support)):
                largest = max(largest, abs(dot(self.support[j], m)))
        return max(1.0, largest)

    def learn(self, x: Array, arm: int, loss: float) -> None:
        m = self.m[arm]
        error = self.loss_scale * (loss - dot(x, m))
        self.prediction_error.value += error * error
        if not self.learns:
            return
        for i in range(len(x)):
            for j in range(i + 1):
                self.lower[i, j] = self.V[arm, i, j] = self.V[arm, i, j] + x[i] * x[j]
        accumulate(self.b[arm], 1.0, x, loss)
        solve(self.lower, self.b[arm], m)
        assign(m, m, 1 / self.reach(m))


def new_predictor(law: ContextLaw, K: int, loss_scale: float, *, learns: bool) -> Predictor:
    d = law.dim
    return Predictor(
        learns=learns,
        loss_scale=loss_scale,
        box=isinstance(law, Box),
        norm_bound=law.norm_bound,
        support=shared(np.zeros((0, d)) if law.support is None else law.support),
        V=np.tile(law.second_moment, (K, 1, 1)),
        b=np.zeros((K, d)),
        m=np.zeros((K, d)),
        lower=np.zeros((d, d)),
        prediction_error=Scalar(),
    )

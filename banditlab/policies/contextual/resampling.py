"""Matrix geometric resampling (Neu and Olkhovskaya 2020), and its expectation.

    Σ̂⁺ = ρ(I + Σ_{k=1..M} Π_{j≤k}(I − ρB_j)),   B_j = 1[a_j = A] z_j z_jᵀ,   ρ = ½

with z_j from the context law and a_j from π(·|z_j). It estimates the inverse of Σ_A = E[B].
M is never capped: a cap shrinks a rare arm's estimate, and that arm then never comes back.
"""

from typing import Literal, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.arena import shared
from banditlab.compiler.decorators import state
from banditlab.kernels.linalg import (
    accumulate,
    add_to_diagonal,
    assign,
    assign_matrix,
    dot,
    matmul,
    rank_one,
    vecmat,
)
from banditlab.kernels.random import Random
from banditlab.policies.contextual.weights import Leader
from banditlab.problem.contexts import ContextLaw, Sampler
from banditlab.problem.turn import Turn

Estimator = Literal["mgr", "expected"]
RHO = 0.5
MOST_RESAMPLES = 2.0**62
_NEGLIGIBLE_NORM = 1e-8


@state
class Nodes(NamedTuple):
    """The scaled contexts over which expectations are taken: the whole support, if it is finite."""

    points: Array
    masses: Array
    z: Array

    def covariance(self, leader: Leader, arm: int, out: Array) -> None:
        """out = Σ_A = E[π(A|z) zzᵀ]."""
        assign_matrix(out, out, 0.0)
        for j in range(len(self.points)):
            assign(self.z, self.points[j], 1.0)
            rank_one(out, 1.0, self.z, self.masses[j] * leader.chance(self.z, arm))


def new_nodes(law: ContextLaw, n: int | None) -> Nodes:
    """About n points stand in for a continuous law; by default 32 a dimension."""
    points, masses = law.nodes(n or 32 * law.dim)
    return Nodes(shared(points / law.norm_bound), shared(masses), np.zeros(law.dim))


@state
class Resampler(NamedTuple):
    sampled: bool
    law: Sampler
    context_scale: float
    nodes: Nodes
    chances: Array
    z: Array
    v: Array
    total: Array
    power: Array
    square: Array

    def apply(self, leader: Leader, turn: Turn, arm: int, M: int) -> Array:
        """Σ̂⁺x for the round's context, or its mean."""
        assign(self.v, turn.context, 1 / self.context_scale)
        if self.sampled:
            self.sample(leader, turn.random.stream(1), arm, M)
        else:
            self.expect(leader, arm, M)
        assign(self.total, self.total, RHO)
        return self.total

    def sample(self, leader: Leader, random: Random, arm: int, M: int) -> None:
        """The product is applied transposed, which has the same law and needs only vectors."""
        v, z = self.v, self.z
        finite = len(self.law.points) > 0
        if finite:
            self.chances[:] = -1.0  # π(arm|z) is tabulated as it is needed
        assign(self.total, v, 1.0)
        for _ in range(M):
            if finite:
                j = random.integer(len(self.chances))
                assign(z, self.nodes.points[j], 1.0)
                if self.chances[j] < 0:
                    self.chances[j] = leader.chance(z, arm)
                chance = self.chances[j]
            else:
                self.law.draw(random, z)
                assign(z, z, 1 / self.context_scale)
                chance = leader.chance(z, arm)
            if random.uniform() < chance:
                accumulate(v, 1.0, z, -RHO * dot(z, v))
                if dot(v, v) < _NEGLIGIBLE_NORM**2:
                    return
            accumulate(self.total, 1.0, v, 1.0)

    def expect(self, leader: Leader, arm: int, M: int) -> None:
        """Σ_{k=0..M} Pᵏx with P = I − ρΣ_A, in log M steps by repeated squaring."""
        P, square, block, total = self.power, self.square, self.v, self.total
        self.nodes.covariance(leader, arm, P)
        assign_matrix(P, P, -RHO)
        add_to_diagonal(P, 1.0)
        assign(total, block, 0.0)
        terms = M + 1
        while terms:  # at step j, P is the 2ʲ-th power and `block` the sum of the first 2ʲ terms
            if terms & 1:
                vecmat(total, P, self.z)
                assign(total, self.z, 1.0)
                accumulate(total, 1.0, block, 1.0)
            terms >>= 1
            vecmat(block, P, self.z)
            accumulate(block, 1.0, self.z, 1.0)
            matmul(P, P, square)
            P, square = square, P


def new_resampler(law: ContextLaw, estimator: Estimator, nodes: int | None) -> Resampler:
    tabulated = law.support if estimator == "mgr" else None
    return Resampler(
        estimator == "mgr",
        law.sampler(),
        law.norm_bound,
        new_nodes(law, nodes),
        np.zeros(0 if tabulated is None else len(tabulated)),
        *(np.zeros(law.dim) for _ in range(3)),
        *(np.zeros((law.dim, law.dim)) for _ in range(2)),
    )

"""Σ_a = E[Q_a² xxᵀ], with x from the context law and Q from p(·|x), as a sum over nodes x_j:

    Σ_a = Σ_j w_j E[r_a² | x_j] x_j x_jᵀ

A finite law is summed exactly, and `Box(2)` by Gauss–Legendre. Elsewhere a few fixed nodes would
miss the regions where an arm is best. So each round draws M fresh ones and adds its own context,
all with weight 1/(M + 1). The M + 1 terms are then exchangeable, so E[Σ_a⁻¹ Q_a² xxᵀ] = I exactly,
which is what makes the loss estimate unbiased, whatever M is.
"""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.base.memory import require_memory
from banditlab.compiler.arena import shared
from banditlab.compiler.decorators import kernel, state
from banditlab.kernels.lanes import Lanes, across_fours, load, store
from banditlab.kernels.linalg import assign, dot
from banditlab.kernels.random import Random
from banditlab.policies.contextual.simplex import LANES, Moments, new_moments
from banditlab.problem.contexts import Box, ContextLaw, Sampler

# A pivot this much smaller than its diagonal entry has lost all but four of its digits.
_LOST_PIVOT = 1e-12


@kernel
def solve(lower: Array, x: Array, out: Array) -> None:
    """out = A⁻¹x. `lower` holds the lower triangle of A, and is overwritten by A = LDLᵀ."""
    for i in range(len(out)):
        pivot, value = lower[i, i], x[i]
        for j in range(i):
            entry = lower[i, j]
            for k in range(j):
                entry -= lower[k, i] * lower[j, k]
            lower[j, i], lower[i, j] = entry, entry / lower[j, j]
            pivot -= entry * lower[i, j]
            value -= lower[i, j] * out[j]
        if not pivot > _LOST_PIVOT * lower[i, i]:
            raise ValueError(
                "a covariance is too close to singular to invert accurately: check that the "
                "contexts follow the given law, whiten them if they are nearly collinear, or "
                "raise nodes="
            )
        lower[i, i], out[i] = pivot, value
    for i in range(len(out) - 1, -1, -1):
        out[i] /= lower[i, i]
        for j in range(i + 1, len(out)):
            out[i] -= lower[j, i] * out[j]


@kernel
def _add_nodes(k: int, zero: Lanes, args: Any) -> None:
    moments, costs, columns, masses, sums = args
    moments.compute(costs, columns, k, zero)
    row = 0
    for a in range(len(costs)):
        weight = load(masses, 0, k, zero) * load(moments.second, a, 0, zero)
        for i in range(len(columns)):
            part = weight * load(columns, i, k, zero)
            for j in range(i + 1):
                store(sums, row, 0, load(sums, row, 0, zero) + part * load(columns, j, k, zero))
                row += 1


@kernel
def _moments_only(k: int, zero: Lanes, args: Any) -> None:
    moments, costs, columns = args
    moments.compute(costs, columns, k, zero)


@state
class Covariances(NamedTuple):
    """Each arm's Σ_a, as a sum over nodes that fill whole lanes. The last node is the context.

    So the round's own moments are computed last, and stay in column 0 of `moments`.
    """

    law: Sampler
    fresh: int  # how many nodes are drawn each round
    columns: Array  # d × nodes
    masses: Array
    moments: Moments
    sums: Array  # the lower triangles of all Σ_a, a column for each lane
    lower: Array
    here: Array  # d × 1
    z: Array
    directions: Array  # Σ_a⁻¹x
    norms: Array  # xᵀΣ_a⁻¹x

    def moments_at(self, costs: Array, x: Array) -> None:
        for i in range(len(x)):
            self.here[i, 0] = x[i]
        across_fours(_moments_only, 1, (self.moments, costs, self.here), 0)

    def compute(self, costs: Array, x: Array, random: Random) -> None:
        columns, sums, d = self.columns, self.sums, len(x)
        for n in range(self.fresh):
            self.law.draw(random, self.z)
            for i in range(d):
                columns[i, n] = self.z[i]
        for i in range(d):
            columns[i, -1] = x[i]
        for row in range(len(sums)):
            for lane in range(LANES):
                sums[row, lane] = 0.0
        nodes = self.moments, costs, columns, self.masses, sums
        # No wider, as `sums` has four partial sums and their order fixes the result's bits.
        across_fours(_add_nodes, len(self.masses), nodes, 0)
        row = 0
        for a in range(len(costs)):
            for i in range(d):
                for j in range(i + 1):
                    self.lower[i, j] = (sums[row, 0] + sums[row, 1]) + (sums[row, 2] + sums[row, 3])
                    row += 1
            solve(self.lower, x, self.directions[a])
            self.norms[a] = dot(x, self.directions[a])

    def cover(self, limit: float) -> None:
        """Make E[Σ_a Q_a² xᵀΣ_a⁻¹x] ≤ limit/2, so that half of all draws at least are accepted.

        It is larger only where no node is near x. Then x is given the weight 2K/limit.
        """
        second, K, mean = self.moments.second, len(self.norms), 0.0
        for a in range(K):
            mean += second[a, 0] * self.norms[a]
        if mean > limit / 2:
            for a in range(K):
                shrink = 1 / (1 + 2 * K / limit * second[a, 0] * self.norms[a])  # Sherman–Morrison
                assign(self.directions[a], self.directions[a], shrink)
                self.norms[a] *= shrink


def new_covariances(law: ContextLaw, K: int, nodes: int | None) -> Covariances:
    d = law.dim
    require_memory(64 * d * (nodes or 0), "The nodes", "lower nodes=")
    if law.support is not None or (isinstance(law, Box) and d <= 2):
        points, weights = law.nodes(nodes or max(16, 4 * K))
        fresh, own_weight = 0, 0.0
    else:
        fresh = nodes or max(32, K * d)
        own_weight = 1 / (fresh + 1)
        points, weights = np.zeros((fresh, d)), np.full(fresh, own_weight)
    padding = -len(points) % LANES
    return Covariances(
        law=law.sampler(),
        fresh=fresh,
        columns=np.ascontiguousarray(np.pad(points, ((0, padding + 1), (0, 0))).T),
        masses=shared(np.concatenate([weights, np.zeros(padding), [own_weight]])),
        moments=new_moments(K),
        sums=np.zeros((K * d * (d + 1) // 2, LANES)),
        lower=np.zeros((d, d)),
        here=np.zeros((d, 1)),
        z=np.zeros(d),
        directions=np.zeros((K, d)),
        norms=np.zeros(K),
    )

"""The G-optimal design of K vectors, and least squares in the space that they span.

With S(p) = Σ p_k a_k a_kᵀ, a design p is G-optimal if it minimises  max_k a_kᵀS(p)⁻¹a_k.  That
least value is the dimension of the span (Kiefer and Wolfowitz 1960).
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.base.memory import require_memory
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import kernel, rare_kernel, state
from banditlab.kernels.linalg import accumulate, assign, dot

# A vector this near to a span, for the length of the longest vector, counts as lying in it.
IN_SPAN = 1e-10
_MOST_STEPS = 1_000_000


@state
class Span(NamedTuple):
    """K vectors in d dimensions. Call `restrict` once they are written, and `whiten` to use S⁻¹."""

    vectors: Array  # K × d
    members: Array  # 1 for each vector that counts, and 0 for the others
    rank: Counter
    pivots: Integers  # the first `rank` are linearly independent members
    basis: Array  # its first `rank` rows are orthonormal
    # Column k of these two is for vector k, and column K + i for the ith unit vector.
    coordinates: Array  # in `basis`
    Z: Array  # in a basis in which S is the identity
    residuals: Array
    column: Array
    g: Array  # each vector's aᵀS⁻¹a, after `leverages`

    def restrict(self) -> None:
        """Find the span of the members."""
        _find_span(self)

    def whiten(self, weights: Array) -> None:
        """Let S be Σ weights[k] a_k a_kᵀ, which must have the members' span. By Gram–Schmidt."""
        Z = self.Z
        for i in range(self.rank.value):
            assign(Z[i], self.coordinates[i], 1.0)
            for j in range(i):
                accumulate(Z[i], 1.0, Z[j], -_weighted_dot(weights, Z[i], Z[j]))
            assign(Z[i], Z[i], 1 / sqrt(_weighted_dot(weights, Z[i], Z[i])))

    def add_solution(self, k: int, amount: float, products: Array, theta: Array) -> None:
        """With x = amount · S⁻¹a_k:  θ += x, and products[j] += ⟨a_j, x⟩."""
        K = len(self.vectors)
        for i in range(self.rank.value):
            accumulate(products, 1.0, self.Z[i, :K], amount * self.Z[i, k])
            accumulate(theta, 1.0, self.Z[i, K:], amount * self.Z[i, k])

    def leverages(self) -> float:
        """Fill in `g`, and return the largest among the members."""
        g, largest = self.g, 0.0
        assign(g, self.members, 0.0)
        for i in range(self.rank.value):
            for k in range(len(g)):
                g[k] += self.Z[i, k] * self.Z[i, k]
        for k in range(len(g)):
            largest = max(largest, g[k] * self.members[k])
        return largest

    def design(self, tolerance: float, p: Array) -> float:
        """Write a design on the members to p. Returns its largest aᵀS(p)⁻¹a.

        That is at most (1 + tolerance) times the rank. Equal vectors get equal weights.
        """
        return _find_design(self, tolerance, p)

    def are_equal(self, j: int, k: int) -> bool:
        i, d = 0, self.vectors.shape[1]
        while i < d and self.vectors[j, i] == self.vectors[k, i]:
            i += 1
        return bool(i == d)


@kernel
def _weighted_dot(weights: Array, x: Array, y: Array) -> float:
    total = 0.0
    for k in range(len(weights)):
        total += weights[k] * x[k] * y[k]
    return total


@rare_kernel
def _find_span(span: Span) -> None:
    """Each pivot is the member that lies farthest from the span of those before it."""
    (K, d), R, longest = span.vectors.shape, span.residuals, 0.0
    for k in range(K):
        assign(R[k], span.vectors[k], span.members[k])
    span.rank.value = 0
    for i in range(len(span.basis)):
        pivot, distance = 0, 0.0
        for k in range(K):
            length = sqrt(dot(R[k], R[k]))
            if length > distance:
                pivot, distance = k, length
        longest = max(longest, distance)
        if not distance > IN_SPAN * longest:
            return
        e = span.basis[i]
        assign(e, R[pivot], 1 / distance)
        for j in range(i):  # once more, as a short residual is mostly rounding
            accumulate(e, 1.0, span.basis[j], -dot(e, span.basis[j]))
        assign(e, e, 1 / sqrt(dot(e, e)))
        for k in range(K):
            accumulate(R[k], 1.0, e, -dot(R[k], e))
            span.coordinates[i, k] = dot(span.vectors[k], e)
        for j in range(d):
            span.coordinates[i, K + j] = e[j]
        span.pivots[i], span.rank.value = pivot, i + 1


@rare_kernel
def _find_design(span: Span, tolerance: float, p: Array) -> float:
    """Frank–Wolfe with away steps on ln det S(p), from equal weights on the pivots."""
    K, r, g, members = len(p), span.rank.value, span.g, span.members
    assign(p, members, 0.0 if r else 1 / dot(members, members))
    for i in range(r):
        p[span.pivots[i]] = 1 / r
    span.whiten(p)
    largest = span.leverages()
    for _ in range(_MOST_STEPS):
        if not largest > (1 + tolerance) * r:
            break
        best, worst, least = 0, 0, inf
        for k in range(K):
            if members[k] and g[k] == largest:
                best = k
            if p[k] > 0 and g[k] < least:
                worst, least = k, g[k]
        k = best if largest - r >= r - least else worst
        all_of_it = -p[k] / (1 - p[k])
        step = max((g[k] / r - 1) / (g[k] - 1), all_of_it) if g[k] > 1 else all_of_it
        assign(p, p, 1 - step)
        p[k] = 0.0 if step == all_of_it else p[k] + step
        _rewhiten(span, k, step)
        largest = span.leverages()
    _share_among_equals(span, p)
    return largest


@kernel
def _rewhiten(span: Span, k: int, step: float) -> None:
    """For S ← (1 − step) S + step a_k a_kᵀ."""
    Z, z, r = span.Z, span.column, span.rank.value
    shrink = (1 / sqrt(1 + step * span.g[k] / (1 - step)) - 1) / span.g[k]
    stretch = 1 / sqrt(1 - step)
    for i in range(r):
        z[i] = Z[i, k]
    for j in range(Z.shape[1]):
        along = 0.0
        for i in range(r):
            along += z[i] * Z[i, j]
        for i in range(r):
            Z[i, j] = stretch * (Z[i, j] + shrink * along * z[i])


@kernel
def _share_among_equals(span: Span, p: Array) -> None:
    shared = span.g
    assign(shared, p, 0.0)
    for k in range(len(p)):
        if p[k] > 0 and shared[k] == 0:
            copies, total = 0, 0.0
            for j in range(len(p)):
                if span.members[j] and span.are_equal(j, k):
                    copies, total = copies + 1, total + p[j]
            for j in range(len(p)):
                if span.members[j] and span.are_equal(j, k):
                    shared[j] = total / copies
    assign(p, shared, 1.0)


def new_span(n_vectors: int, dim: int) -> Span:
    """With all vectors 0, and all of them members."""
    K, d, r = n_vectors, dim, min(n_vectors, dim)
    require_memory(40 * (K + d) * r, f"A design of {K:,} actions in {d:,} dimensions", "use fewer")
    return Span(
        vectors=np.zeros((K, d)),
        members=np.ones(K),
        rank=Counter(),
        pivots=np.zeros(r, np.int64),
        basis=np.zeros((r, d)),
        coordinates=np.zeros((r, K + d)),
        Z=np.zeros((r, K + d)),
        residuals=np.zeros((K, d)),
        column=np.zeros(r),
        g=np.zeros(K),
    )

"""The density p(r) ∝ exp(−⟨λ, r⟩) on the simplex, with min λ = 0: exact draws, and its moments.

Its normaliser is F = (1/2πi) ∮ e^ζ / Π_a (ζ + λ_a) dζ around the poles. Differentiating in λ_a
gives E r_a and E r_a² as the same integral with one and two more factors 1/(ζ + λ_a). The midpoint
rule on a parabola computes all three, and ties among the λ_a do it no harm.
"""

from math import log
from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.arena import shared
from banditlab.compiler.decorators import kernel, state
from banditlab.kernels.lanes import Lanes, larger, load, store
from banditlab.kernels.linalg import assign, dot
from banditlab.kernels.random import Random

# More arms need a wider parabola, on which rounding errors grow as fast as e^ζ.
MOST_ARMS = 32
LANES = 4


@kernel
def draw_from_simplex(lam: Array, random: Random, r: Array) -> None:
    """Rejection sampling. Proposals have the density ∝ (s + ⟨λ, r⟩)^−K, and any s > 0 is exact."""
    K, s = len(lam), 1.0
    for _ in range(4):  # towards Σ 1/(λ_a + s) = 1, where most proposals are accepted
        f = f2 = 0.0
        for a in range(K):
            term = 1 / (lam[a] + s)
            f, f2 = f + term, f2 + term * term
        s += f * (f - 1) / f2
    while True:
        total = 0.0
        for a in range(K):
            r[a] = -log(random.uniform()) / (lam[a] + s)
            total += r[a]
        assign(r, r, 1 / total)
        u = dot(lam, r)
        if not log(random.uniform()) > K - s - u + K * log((s + u) / K):
            return


@state
class Moments(NamedTuple):
    """The moments at a few contexts at once. Its arrays are K × LANES: a column for each."""

    contour: Array  # a row for each point: ζ and its weight, as real and imaginary parts
    lam: Array
    first: Array  # E r_a
    second: Array  # E r_a²
    real: Array
    imaginary: Array

    def compute(self, costs: Array, columns: Array, k: int, zero: Lanes) -> None:
        """For c_a = ⟨x, costs[a]⟩, at the contexts x in `columns` from number k on."""
        lam, first, second, K = self.lam, self.first, self.second, len(costs)
        contour, real, imaginary = self.contour, self.real, self.imaginary
        minus_least = zero - np.inf
        for a in range(K):
            c = zero
            for i in range(len(columns)):
                c = c + load(columns, i, k, zero) * costs[a, i]
            store(lam, a, 0, c)
            minus_least = larger(minus_least, zero - c)
        for a in range(K):
            store(lam, a, 0, load(lam, a, 0, zero) + minus_least)
            store(first, a, 0, zero)
            store(second, a, 0, zero)

        F = zero
        for j in range(len(contour)):
            zeta_re, zeta_im = contour[j, 0], contour[j, 1]
            P_re, P_im = zero + contour[j, 2], zero + contour[j, 3]
            for a in range(K):  # g = (1 + λ_a)/(ζ + λ_a); the numerator keeps P from underflowing
                lam_a = load(lam, a, 0, zero)
                shifted = lam_a + zeta_re
                scale = (lam_a + 1.0) / (shifted * shifted + zeta_im * zeta_im)
                g_re, g_im = scale * shifted, scale * -zeta_im
                P_re, P_im = P_re * g_re - P_im * g_im, P_re * g_im + P_im * g_re
                store(real, a, 0, g_re)
                store(imaginary, a, 0, g_im)
            F = F + P_re
            for a in range(K):
                g_re, g_im = load(real, a, 0, zero), load(imaginary, a, 0, zero)
                Pg_re, Pg_im = P_re * g_re - P_im * g_im, P_re * g_im + P_im * g_re
                store(first, a, 0, load(first, a, 0, zero) + Pg_re)
                store(second, a, 0, load(second, a, 0, zero) + (Pg_re * g_re - Pg_im * g_im))

        for a in range(K):
            numerator = load(lam, a, 0, zero) + 1.0
            store(first, a, 0, load(first, a, 0, zero) / (F * numerator))
            store(second, a, 0, load(second, a, 0, zero) * 2.0 / (F * numerator * numerator))


def new_moments(K: int) -> Moments:
    """With 20 + 3K points, half of them mirror images, relative errors stay below 1e-6."""
    half = 10 + (3 * K + 1) // 2
    phi = (np.arange(half) + 0.5) * np.pi / half
    zeta = 2 * half * (0.1309 - 0.1194 * phi**2 + 0.25j * phi)
    weight = 2 * np.exp(zeta) * (0.25 + 0.2388j * phi)
    contour = np.column_stack([zeta.real, zeta.imag, weight.real, weight.imag])
    return Moments(shared(contour), *(np.zeros((K, LANES)) for _ in range(5)))

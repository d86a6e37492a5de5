"""MWU-LC and the reduction in plain NumPy, on losses, and a wrapper that withholds feedback."""

from typing import Any, NamedTuple

import numpy as np

import banditlab as bl
from banditlab.kernels.random import seed_key, split
from banditlab.policies.starting import begin
from banditlab.problem.turn import POLICY_STREAM, stream_key


class Draws:
    """The uniforms of one round of replicate 0, so that a transcription can make the same plays."""

    def __init__(self, seed, t):
        with np.errstate(over="ignore"):
            self.key, self.drawn = split(stream_key(seed_key(seed), 0, POLICY_STREAM), t), 0

    def uniform(self, side_stream=False):
        self.drawn += 1
        with np.errstate(over="ignore"):
            key = split(self.key, 2**62 + 1) if side_stream else self.key
            return ((int(split(key, self.drawn - 1)) >> 12) + 0.5) / 2**52

    def choice(self, chances):
        return int(np.searchsorted(np.cumsum(chances), self.uniform(), side="right"))


def divided_difference(z):
    """exp[z₀, …, z_n] along the last axis: a corner of the exponential of a bidiagonal matrix.

    Squaring a matrix without negative entries keeps even the tiniest of them accurate.
    """
    n, halvings = z.shape[-1], int(np.log2(1 + np.abs(z).max())) + 2
    small = (z[..., None] * np.eye(n) + np.eye(n, k=1)) / 2**halvings
    total = term = np.eye(n)
    for k in range(1, n + 16):
        term = term @ small / k
        total = total + term
    for _ in range(halvings):
        total = total @ total
    return total[..., 0, -1]


def exact_moments(c):
    """ln Z, E r and E r² under the density ∝ exp(−⟨c, r⟩), for costs along the last axis."""
    least = np.min(c, axis=-1, keepdims=True)
    z = least - c
    rows, own = np.repeat(z[..., None, :], z.shape[-1], axis=-2), z[..., None]
    F = divided_difference(z)
    first = divided_difference(np.concatenate([rows, own], axis=-1)) / F[..., None]
    second = 2 * divided_difference(np.concatenate([rows, own, own], axis=-1)) / F[..., None]
    return np.log(F) - least[..., 0], first, second


def draw_mixture(c, draws):
    lam, K, s = c - c.min(), len(c), 1.0
    for _ in range(4):
        f, f2 = np.sum(1 / (lam + s)), np.sum(1 / (lam + s) ** 2)
        s += f * (f - 1) / f2
    while True:
        r = -np.log([draws.uniform() for _ in range(K)]) / (lam + s)
        r /= r.sum()
        if np.log(draws.uniform()) <= K - s - lam @ r + K * np.log((s + lam @ r) / K):
            return r


class Layer1:
    """On `Box(d)`: Gauss–Legendre nodes if d = 2, else fresh ones. Or on a finite `support`."""

    def __init__(self, K, d, M=None, *, theory=False, predictor=True, support=None):
        self.K, self.d, self.M, self.support = K, d, M, support
        self.theory, self.predictor = theory, predictor
        box = np.diag([1] + [1 / 3] * (d - 1))
        self.V = np.array([box if support is None else support.T @ support / len(support)] * K)
        self.b, self.m = np.zeros((K, d)), np.zeros((K, d))
        self.prediction_error = self.rejections = self.covered = self.scaled = 0
        self.restart()

    def restart(self):
        self.estimates, self.least_q, self.squares = [], 1.0, 0.0

    def nodes(self, x, draws):
        if self.support is not None:
            return self.support, np.full(len(self.support), 1 / len(self.support))
        if self.d == 2:
            roots, weights = np.polynomial.legendre.leggauss(self.M)
            return np.column_stack([np.ones(self.M), roots]), weights / 2
        u = [[2 * draws.uniform(True) - 1 for _ in range(self.d - 1)] for _ in range(self.M)]
        nodes = np.vstack([np.column_stack([np.ones(self.M), u]), x])
        return nodes, np.full(self.M + 1, 1 / (self.M + 1))

    def propose(self, x, draws):
        dK = self.d * self.K
        gamma = 4 * np.log(10 * dK * (len(self.estimates) + 1))
        g, h = (4 * gamma, 50 * dK) if self.theory else (1, dK)
        self.eta = 1 / (g * np.sqrt(h / self.least_q**2 + self.squares))
        costs = self.eta * (np.sum(self.estimates, axis=0) + self.m)
        nodes, weights = self.nodes(x, draws)
        second = exact_moments(nodes @ costs.T)[2]
        self.Sigma = np.einsum("j,ja,jk,jl->akl", weights, second, nodes, nodes)
        _, self.chances, own = exact_moments(costs @ x)
        limit = dK * gamma**2
        if own @ (np.linalg.inv(self.Sigma) @ x @ x) > limit / 2:
            self.Sigma += 2 * self.K / limit * own[:, None, None] * np.outer(x, x)
            self.covered += 1
        while True:
            self.Q = draw_mixture(costs @ x, draws)
            if self.Q**2 @ (np.linalg.inv(self.Sigma) @ x @ x) <= limit:
                return draws.choice(self.Q)
            self.rejections += 1

    def feed(self, x, arm, loss, q, upd):
        estimate = self.m.copy()
        if upd:
            xi = loss - x @ self.m[arm]
            estimate[arm] += self.Q[arm] * np.linalg.solve(self.Sigma[arm], x) * xi / q
            self.squares += xi**2 / q**2
        self.estimates.append(estimate)
        self.least_q = min(self.least_q, q)

    def learn(self, x, arm, loss):
        self.prediction_error += (loss - x @ self.m[arm]) ** 2
        if self.predictor:
            self.V[arm] += np.outer(x, x)
            self.b[arm] += loss * x
            m = np.linalg.solve(self.V[arm], self.b[arm])
            reach = np.abs(m).sum() if self.support is None else np.abs(self.support @ m).max()
            self.m[arm] = m / max(1, reach)
            self.scaled += reach > 1


class Reduction:
    """Layers 2 and 3."""

    def __init__(self, base, c1, c2, T):
        self.base, self.c1, self.c2, self.log_T = base, c1, c2, np.log(T)
        self.starts, self.candidate = [-c2 * np.log(T), 0], None
        self.restart()

    def restart(self):
        self.D = self.U = self.V = self.B = self.s = 0
        self.q_min, self.N = 1.0, np.zeros(self.base.K)
        self.base.restart()

    def choose(self, x, draws):
        if self.candidate is None:
            self.candidate = int(draws.uniform() * self.base.K)
        self.s += 1
        proposal, y = self.base.propose(x, draws), self.base.m @ x
        eta = np.sqrt(self.log_T / (self.U + (self.c1 + self.c2**2) * self.log_T)) / 4
        w = eta * (self.D + y - y[self.candidate] - self.B)  # for each possible proposal
        bar = np.where(w >= 0, 2 / (2 + w + np.sqrt(4 + w**2)), 1 - 2 / (2 - w + np.sqrt(4 + w**2)))
        q2 = (1 - 1 / (2 * self.s**2)) * bar + 1 / (4 * self.s**2)
        self.chances = self.base.chances * q2
        self.chances[self.candidate] += self.base.chances @ (1 - q2)
        self.q = np.array([1 - q2[proposal], q2[proposal]])
        self.q_min = min(self.q_min, self.q[1])
        self.arms = [self.candidate, proposal]
        self.y = y[self.arms]
        self.i = int(proposal == self.candidate or draws.uniform() < self.q[1])
        return self.arms[self.i]

    def feed(self, t, x, loss):
        i, q, arm = self.i, self.q, self.arms[self.i]
        if self.arms[0] == self.arms[1]:
            self.base.feed(x, arm, loss, 1.0, True)
        else:
            self.base.feed(x, arm, loss, q[1], i == 1)
            xi = loss - self.y[i]
            z = self.y + np.eye(2)[i] * xi / q
            self.D += z[1] - z[0]
            self.U += 2 * (1 - q[i]) ** 2 * xi**2
            self.V += (i == 1) * xi**2 / q[1] ** 2
        self.B = np.sqrt(self.c1 * self.V) + self.c2 / self.q_min
        self.base.least_q = self.q_min
        self.base.learn(x, arm, loss)

        self.N[arm] += 1
        before, start = self.starts[-2:]
        rivals = [a for a in np.flatnonzero(t - start <= 2 * self.N) if a != self.candidate]
        if t - start >= 2 * (start - before) and rivals:
            (self.candidate,) = rivals
            self.starts.append(t)
            self.restart()


class Withheld(bl.Policy):
    """Lets `inner` hear of a round with probability q, and publishes its `probabilities`."""

    inner: bl.Policy
    q: float = 1.0

    @property
    def sees(self):
        return self.inner.sees

    def start(self, problem):
        inner = begin(self.inner, problem)
        return WithheldState(inner, self.q, bl.Counter(), np.zeros(problem.n_arms))


@bl.state(publishes=["inner", "heard", "chances"])
class WithheldState(NamedTuple):
    inner: Any
    q: float
    heard: bl.Counter
    chances: np.ndarray

    def select(self, turn):
        chances = self.inner.probabilities(turn)
        for a in range(len(chances)):
            self.chances[a] = chances[a]
        return self.inner.select(turn)

    def update(self, turn, arm, reward):
        self.heard.value = turn.uniform() < self.q
        if self.heard.value:
            self.inner.update(turn.given(self.q), arm, reward)
        else:
            self.inner.skip(turn.given(self.q))

    def report(self, turn):
        self.inner.report(turn)

"""The linear policies in plain NumPy. Where it can, each solves its problem anew from the past.

A model is told of every round: `learn(a, r)`, with a = None if there was no feedback.
"""

import numpy as np
from scipy.special import erfinv, expit

OPTIONS = {
    "reg": 0.4,
    "delta": 0.2,
    "sigma": 0.3,
    "theta_bound": 1.3,
    "action_bound": 1.5,
    "scale": 0.6,
}
REG, DELTA, SIGMA, S, L, SCALE = OPTIONS.values()


def growing(t):
    return 0.5 + t**0.5 / 10


def exponential(t):
    return 0.95**-t


def beta(m, d, reg=REG, mu=REG):
    spread = np.sqrt(2 * np.log(1 / DELTA) + d * np.log(1 + m * L**2 / (mu * d)))
    return SCALE * (reg * S / np.sqrt(mu) + SIGMA * spread)


def norms(actions, matrix):
    return np.sqrt(np.einsum("ki,ij,kj->k", actions, matrix, actions))


class LinUCB:
    def __init__(self, d):
        self.d, self.I, self.t = d, np.eye(d), 0
        self.A, self.r, self.s = np.zeros((0, d)), np.zeros(0), np.zeros(0)

    def learn(self, a, r):
        self.t += 1
        if a is not None:
            self.A = np.vstack([self.A, a])
            self.r, self.s = np.append(self.r, r), np.append(self.s, self.t)

    def gram(self, w, reg=REG):
        return reg * self.I + (self.A.T * w) @ self.A

    def ridge(self, w, reg=REG):
        V_inverse = np.linalg.inv(self.gram(w, reg))
        return V_inverse @ (self.A.T @ (w * self.r)), V_inverse

    def fit(self):
        """θ̂, and the matrix in which an action's norm is its bonus."""
        theta, V_inverse = self.ridge(1.0)
        return theta, beta(len(self.r), self.d) ** 2 * V_inverse

    def index(self, actions):
        theta, E = self.fit()
        return actions @ theta + norms(actions, E)


class LinGreedy(LinUCB):
    def fit(self):
        return self.ridge(1.0)[0], 0 * self.I


class DLinUCB(LinUCB):
    gamma = 0.95

    def V_tilde(self, w):
        return self.gram(w**2)

    def fit(self):
        w = self.gamma ** (self.t - self.s)
        theta, V_inverse = self.ridge(w)
        return theta, beta(w @ w, self.d) ** 2 * V_inverse @ self.V_tilde(w) @ V_inverse


class DLinUCBAuthorsCode(DLinUCB):
    def V_tilde(self, w):
        newest = np.outer(self.A[-1], self.A[-1]) if self.t in self.s[-1:] else 0
        return self.gamma**2 * self.gram(w) + newest + (1 - self.gamma**2) * REG * self.I


class LBWeightUCB(DLinUCB):
    def fit(self):
        w = self.gamma ** (self.t - self.s)
        theta, V_inverse = self.ridge(w)
        return theta, beta(w @ w, self.d) ** 2 * V_inverse


class SWLinUCB(LinUCB):
    window = 23

    def fit(self):
        theta, V_inverse = self.ridge(1.0 * (self.s > self.t - self.window))
        spread = np.sqrt(self.d * np.log((1 + self.window * L**2 / REG) / DELTA))
        return theta, (SCALE * (np.sqrt(REG) * S + SIGMA * spread)) ** 2 * V_inverse


class WeightedLinUCB(LinUCB):
    mu = 0.9

    def terms(self):
        """The weights, λ_t and μ_t."""
        return growing(self.s), REG, self.mu

    def fit(self):
        w, reg, mu = self.terms()
        theta, V_inverse = self.ridge(w, reg)
        radius = beta(w @ w, self.d, reg, mu)
        return theta, radius**2 * V_inverse @ self.gram(w**2, mu) @ V_inverse


class WeightedWithGrowth(WeightedLinUCB):
    def terms(self):
        g = exponential(self.t)
        return exponential(self.s), REG * g, self.mu * g**2


class CWOFUL(LinUCB):
    budget = 6.0

    def __init__(self, d):
        super().__init__(d)
        self.alpha = (SIGMA * np.sqrt(d) + np.sqrt(REG) * S) / self.budget
        self.w = np.zeros(0)

    def learn(self, a, r):
        norm = norms(a[None], self.ridge(self.w)[1])[0]
        self.w = np.append(self.w, min(1, self.alpha / norm))
        super().learn(a, r)

    def fit(self):
        theta, V_inverse = self.ridge(self.w)
        return theta, (beta(self.t, self.d) + SCALE * self.alpha * self.budget) ** 2 * V_inverse


class LogisticUCB(LinUCB):
    def __init__(self, d):
        super().__init__(d)
        self.H, self.theta = REG * self.I, np.zeros(d)

    def learn(self, a, r):
        mu = expit(a @ self.theta)
        self.H = self.H + mu * (1 - mu) * np.outer(a, a)
        self.theta = self.theta + np.linalg.solve(self.H, a) * (r - mu)
        self.t += 1

    def fit(self):
        return self.theta, beta(self.t, self.d) ** 2 * np.linalg.inv(self.H)


class DynamicLinUCB(LinUCB):
    window, delta_2, delta_tilde = 31, 0.3, 0.02

    def __init__(self, d):
        self.d, self.pool, self.detections, self.largest_pool = d, [(LinUCB(d), [])], 0, 1

    def badness(self, verdicts):
        seen = [wrong for wrong in verdicts[-self.window :] if wrong is not None]
        if not seen:
            return 0, 0.5
        return np.mean(seen), np.sqrt(np.log(1 / self.delta_2) / (2 * len(seen)))

    def excess(self, member, widths=1):
        e, w = self.badness(member[1])
        return e - widths * w

    def learn(self, a, r):
        for model, verdicts in self.pool:
            if a is None:
                verdicts.append(None)
                continue
            theta, E = model.fit()
            margin = np.sqrt(2) * SIGMA * erfinv(1 - DELTA)
            verdicts.append(abs(a @ theta - r) > norms(a[None], E)[0] + margin)
            if not verdicts[-1]:
                model.learn(a, r)
        self.pool = [member for member in self.pool if self.excess(member) < DELTA]
        if not any(self.excess(member) < self.delta_tilde for member in self.pool):
            self.pool.append((LinUCB(self.d), []))
            self.detections += 1
        self.largest_pool = max(self.largest_pool, len(self.pool))

    def fit(self):
        widths = np.sqrt(np.log(self.window))
        return min(self.pool, key=lambda member: self.excess(member, widths))[0].fit()

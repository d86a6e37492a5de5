"""Policies as NumPy's users write them, each in another idiom. The tests play them too."""

from typing import NamedTuple

import numpy as np

import banditlab as bl


class LinUCB(bl.Policy):
    sees = "actions"
    beta: float = 2.0

    def start(self, problem):
        return Optimism(self.beta, np.eye(problem.dim), np.zeros(problem.dim))


@bl.state(publishes=["b"])
class Optimism(NamedTuple):
    beta: float
    V: np.ndarray
    b: np.ndarray

    def select(self, turn):
        A, inverse = turn.actions, np.linalg.inv(self.V)
        return turn.argmax(
            A @ (inverse @ self.b) + self.beta * np.sqrt(((A @ inverse) * A).sum(axis=1))
        )

    def update(self, turn, arm, reward):
        a = turn.actions[arm]
        self.V[:] += np.outer(a, a)
        self.b[:] += reward * a


class Thompson(bl.Policy):
    """Linear Thompson sampling, by Cholesky and `solve`."""

    sees = "actions"

    def start(self, problem):
        return Posterior(np.eye(problem.dim), np.zeros(problem.dim))


@bl.state(publishes=["b"])
class Posterior(NamedTuple):
    V: np.ndarray
    b: np.ndarray

    def select(self, turn):
        L = np.linalg.cholesky(self.V)
        noise = np.linalg.solve(L.T, turn.normals(len(self.b)))
        return turn.argmax(turn.actions @ (np.linalg.solve(self.V, self.b) + noise))

    def update(self, turn, arm, reward):
        a = turn.actions[arm]
        self.V += np.outer(a, a)
        self.b += reward * a


class SlidingWindow(bl.Policy):
    """LinUCB on the latest rounds, which it keeps by slicing."""

    sees = "actions"
    window: int = 30

    def start(self, problem):
        return Window(np.zeros((self.window, problem.dim)), np.zeros(self.window))


@bl.state(publishes=["y"])
class Window(NamedTuple):
    X: np.ndarray
    y: np.ndarray

    def select(self, turn):
        n, A = min(turn.t - 1, len(self.y)), turn.actions
        X, y = self.X[:n], self.y[:n]
        inverse = np.linalg.inv(X.T @ X + np.eye(A.shape[1]))
        widths = np.sqrt(np.einsum("ki,ij,kj->k", A, inverse, A))
        return turn.argmax(A @ (inverse @ (X.T @ y)) + widths)

    def update(self, turn, arm, reward):
        self.X[1:] = self.X[:-1]
        self.y[1:] = self.y[:-1]
        self.X[0], self.y[0] = turn.actions[arm], reward


class Softmax(bl.Policy):
    """Exponential weights on importance-weighted losses."""

    def start(self, problem):
        return Weights(np.zeros(problem.n_arms))


@bl.state(publishes=["loss"])
class Weights(NamedTuple):
    loss: np.ndarray

    def probabilities(self, turn):
        z = -np.sqrt(np.log(turn.n_arms) / (turn.t * turn.n_arms)) * self.loss
        w = np.exp(z - z.max())
        return w / w.sum()

    def select(self, turn):
        return turn.sample(self.probabilities(turn))

    def update(self, turn, arm, reward):
        self.loss[arm] += np.clip(1 - reward, 0, 1) / self.probabilities(turn)[arm]


class Elimination(bl.Policy):
    """Phased elimination, by boolean masks."""

    def start(self, problem):
        K = problem.n_arms
        return Phases(np.ones(K, bool), np.zeros(K), np.zeros(K), bl.Counter(4))


@bl.state(publishes=["total"])
class Phases(NamedTuple):
    active: np.ndarray
    pulls: np.ndarray
    total: np.ndarray
    quota: bl.Counter

    def select(self, turn):
        return np.argmin(np.where(self.active, self.pulls, np.inf))

    def update(self, turn, arm, reward):
        self.pulls[arm] += 1
        self.total[arm] += reward
        if np.all(self.pulls[self.active] >= self.quota.value):
            mean = self.total / self.pulls
            self.active &= mean >= mean[self.active].max() - 2 / np.sqrt(self.quota.value)
            self.pulls[self.active] = 0
            self.total[self.active] = 0
            self.quota.value *= 2


class PerArm(bl.Policy):
    """LinUCB with a model for each arm, all in one 3-d array."""

    sees = "contexts"

    def start(self, problem):
        K, d = problem.n_arms, problem.dim
        return Models(np.tile(np.eye(d), (K, 1, 1)), np.zeros((K, d)))


@bl.state(publishes=["b"])
class Models(NamedTuple):
    inverse: np.ndarray
    b: np.ndarray

    def select(self, turn):
        u = self.inverse @ turn.context
        return turn.argmax((u * self.b).sum(axis=1) + np.sqrt(u @ turn.context))

    def update(self, turn, arm, reward):
        x = turn.context
        u = self.inverse[arm] @ x
        self.inverse[arm] -= np.outer(u, u) / (1 + x @ u)
        self.b[arm] += reward * x


class Logistic(bl.Policy):
    """Logistic regression on the signs of the latest rewards, by Newton steps."""

    sees = "actions"

    def start(self, problem):
        return Newton(np.zeros((30, problem.dim)), np.zeros(30), np.zeros(problem.dim))


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


@bl.state(publishes=["theta"])
class Newton(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    theta: np.ndarray

    def select(self, turn):
        bonus = np.linalg.norm(turn.actions - self.X.mean(axis=0), axis=1) / np.sqrt(turn.t)
        return turn.argmax(sigmoid(turn.actions @ self.theta) + bonus)

    def update(self, turn, arm, reward):
        X, y, theta = self.X, self.y, self.theta.copy()
        X[turn.t % len(y)], y[turn.t % len(y)] = turn.actions[arm], reward > 0
        for _ in range(2):
            p = sigmoid(X @ theta)
            hessian = (X.T * (p * (1 - p))) @ X + np.eye(len(theta))
            theta = theta - np.linalg.solve(hessian, X.T @ (p - y) + theta)
        self.theta[:] = theta

"""Users' policies against the built-in ones that they imitate.

Each figure is the least CPU time of 15 alternating runs on one thread, the environment included.
"""

import inspect
import math
import sys
import time
import types
from typing import NamedTuple

import numpy as np

import banditlab as bl
from benchmarks.tables import ratio, table


class EpsilonGreedy(bl.Policy):
    def start(self, problem):
        return Averages(0.1, np.zeros(problem.n_arms), np.zeros(problem.n_arms))


@bl.state(publishes=["mean"])
class Averages(NamedTuple):
    epsilon: float
    pulls: np.ndarray
    mean: np.ndarray

    def select(self, turn):
        if turn.uniform() < self.epsilon:
            return turn.integer(len(self.mean))
        return turn.argmax(self.mean)

    def update(self, turn, arm, reward):
        self.pulls[arm] += 1
        self.mean[arm] += (reward - self.mean[arm]) / self.pulls[arm]


class UCB(bl.Policy):
    def start(self, problem):
        return Indices(*(np.zeros(problem.n_arms) for _ in range(3)))


@bl.state(publishes=["mean"])
class Indices(NamedTuple):
    pulls: np.ndarray
    mean: np.ndarray
    upper: np.ndarray

    def select(self, turn):
        level = 2 * math.log(turn.t + 1)
        for a in range(len(self.upper)):
            self.upper[a] = self.mean[a] + math.sqrt(level / self.pulls[a])
        return turn.argmax(self.upper)

    def update(self, turn, arm, reward):
        self.pulls[arm] += 1
        self.mean[arm] += (reward - self.mean[arm]) / self.pulls[arm]


class LinUCB(bl.Policy):
    sees = "actions"
    arrays: bool = False

    def start(self, problem):
        d, form = problem.dim, Products if self.arrays else Loops
        return form(np.eye(d), np.zeros(d), np.zeros(d), np.zeros(problem.n_arms))


@bl.state(publishes=["theta"])
class Loops(NamedTuple):
    inverse: np.ndarray
    theta: np.ndarray
    u: np.ndarray
    upper: np.ndarray

    def project(self, x):
        """Set u = V⁻¹x, and return ⟨x, u⟩ and ⟨x, θ̂⟩."""
        square = estimate = 0.0
        for i in range(len(x)):
            total = 0.0
            for j in range(len(x)):
                total += self.inverse[i, j] * x[j]
            self.u[i] = total
            square += x[i] * total
            estimate += x[i] * self.theta[i]
        return square, estimate

    def select(self, turn):
        beta = 1 + math.sqrt(6 + len(self.u) * math.log(1 + turn.t / len(self.u)))
        for a in range(turn.n_arms):
            square, estimate = self.project(turn.actions[a])
            self.upper[a] = estimate + beta * math.sqrt(square)
        return turn.argmax(self.upper)

    def update(self, turn, arm, reward):
        square, estimate = self.project(turn.actions[arm])
        for i in range(len(self.u)):
            gain = self.u[i] / (1 + square)
            self.theta[i] += gain * (reward - estimate)
            for j in range(len(self.u)):
                self.inverse[i, j] -= gain * self.u[j]


@bl.state(publishes=["theta"])
class Products(NamedTuple):
    inverse: np.ndarray
    theta: np.ndarray
    u: np.ndarray
    upper: np.ndarray

    def select(self, turn):
        A, beta = turn.actions, 1 + math.sqrt(6 + len(self.u) * math.log(1 + turn.t / len(self.u)))
        return turn.argmax(A @ self.theta + beta * np.sqrt((A @ self.inverse * A).sum(axis=1)))

    def update(self, turn, arm, reward):
        x = turn.actions[arm]
        u = self.inverse @ x
        self.theta[:] += u * (reward - x @ self.theta) / (1 + x @ u)
        self.inverse[:] -= np.outer(u, u) / (1 + x @ u)


class OnRidge(bl.Policy):
    sees = "actions"

    def start(self, problem):
        return Model(bl.ridge(problem))


@bl.state(publishes=["ridge"])
class Model(NamedTuple):
    ridge: object

    def select(self, turn):
        d = len(self.ridge.theta)
        beta = 1 + math.sqrt(6 + d * math.log(1 + turn.t / d))
        return turn.argmax(self.ridge.estimates(turn) + beta * self.ridge.widths(turn))

    def update(self, turn, arm, reward):
        self.ridge.learn(turn, arm, reward, 1.0)


class PlainGreedy:
    def __init__(self, n_arms):
        self.pulls, self.mean = np.zeros(n_arms), np.zeros(n_arms)

    def select(self, turn):
        return turn.integer(turn.n_arms) if turn.uniform() < 0.1 else self.mean.argmax()

    def update(self, turn, arm, reward):
        self.pulls[arm] += 1
        self.mean[arm] += (reward - self.mean[arm]) / self.pulls[arm]


def pasted(policy):
    """A built-in policy's file, run as a user's cell."""
    cell = sys.modules["cell"] = types.ModuleType("cell")
    exec(inspect.getsource(inspect.getmodule(policy)), vars(cell))
    return getattr(cell, policy.__name__)()


def nanoseconds(env, policy, rounds):
    sim = bl.Simulation(env, policy, threads=1, record=[rounds], traces=[])
    sim.step(1)  # compiles
    start = time.process_time()
    sim.step(rounds)
    return 1e9 * (time.process_time() - start) / rounds


def ratios():
    arms = bl.envs.MultiArmed(np.linspace(0, 1, 10))
    small, large = (bl.envs.Linear(np.eye(d)[0], n_arms=K) for d, K in ((2, 10), (10, 50)))
    built_in = bl.policies.LinUCB
    cases = [
        ("ε-greedy, K = 10", arms, EpsilonGreedy(), bl.policies.EpsilonGreedy(), 1_000_000),
        ("UCB's file, K = 10", arms, pasted(bl.policies.UCB), bl.policies.UCB(), 1_000_000),
        ("LinUCB's file, K = 50, d = 10", large, pasted(built_in), built_in(), 50_000),
        ("UCB scoring every arm, K = 10", arms, UCB(), bl.policies.UCB(), 1_000_000),
        ("LinUCB on ridge, K = 10, d = 2", small, OnRidge(), built_in(), 200_000),
        ("LinUCB on ridge, K = 50, d = 10", large, OnRidge(), built_in(), 50_000),
        ("LinUCB in loops, K = 10, d = 2", small, LinUCB(), built_in(), 200_000),
        ("LinUCB in loops, K = 50, d = 10", large, LinUCB(), built_in(), 20_000),
        ("LinUCB with @, K = 10, d = 2", small, LinUCB(True), built_in(), 100_000),
        ("LinUCB with @, K = 50, d = 10", large, LinUCB(True), built_in(), 20_000),
        ("ε-greedy in plain Python", arms, PlainGreedy(10), bl.policies.EpsilonGreedy(), 5_000),
    ]
    rows = []
    for name, env, own, model, rounds in cases:
        pair = (own, rounds), (model, max(rounds, 50_000))
        ours, theirs = np.min([[nanoseconds(env, *one) for one in pair] for _ in range(15)], axis=0)
        rows.append([name, ratio(ours / theirs)])
    return table(["Policy", "Ratio"], rows)

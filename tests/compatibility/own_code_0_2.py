"""A user's module, written against release 0.2.0. Pickles name its classes: never change them."""

from typing import NamedTuple

import numpy as np

import banditlab as bl


class Impatient(bl.Policy):
    policy: bl.Policy
    every: int = 25
    takes_late_feedback = True

    def start(self, problem):
        return Restarts(bl.restartable(self.policy, problem), self.every)


@bl.state(delegates="inner")
class Restarts(NamedTuple):
    inner: object
    every: int

    def select(self, turn):
        if turn.t % self.every == 0:
            self.inner.start_afresh(turn)
        return self.inner.select(turn)

    def update(self, turn, arm, reward):
        if not self.inner.is_outdated(turn):
            self.inner.update(turn, arm, reward)


class Counting:
    """A plain Python policy."""

    takes_late_feedback = True

    def __init__(self, n_arms):
        self.total, self.pulls = np.ones(n_arms), np.ones(n_arms)

    def select(self, turn):
        return turn.argmax(self.total / self.pulls + 0.1 * turn.normals(turn.n_arms))

    def update(self, turn, arm, reward):
        self.total[arm] += reward
        self.pulls[arm] += 1


class HideBest(bl.Attacker):
    floor: float = 0.0

    def start(self, problem):
        return Lies(self.floor)


@bl.state
class Lies(NamedTuple):
    floor: float

    def corrupt(self, view, arm, reward):
        return self.floor if view.means[arm] == view.means.max() else reward


class Halve:
    """A plain Python attacker."""

    def corrupt(self, view, arm, reward):
        return reward / 2


class Triangular(bl.noise.Noise):
    half_width: float = 0.5

    def draw(self, random):
        return self.half_width * (random.uniform() - random.uniform())

    @property
    def bound(self):
        return self.half_width


class Waves(bl.Environment):
    kind = "actions"

    theta: np.ndarray
    n_arms: int = 3
    noise: bl.noise.Noise = Triangular()

    def start(self):
        return WavesState()


@bl.state
class WavesState(NamedTuple):
    def draw(self, scene):
        scene.random.fill_uniform(scene.actions, 0.0, 1.0)

    def means(self, scene, theta, out):
        for a in range(len(out)):
            out[a] = np.sin(scene.actions[a] @ theta)


def draw(rng):
    theta = rng.normal(size=2)
    theta /= np.linalg.norm(theta)
    events = [bl.Shift(rng.integers(10, 40), -theta), bl.Corrupt(5, 2.0, bl.attackers.TopN())]
    env = bl.envs.Linear(theta, n_arms=3)
    return bl.Scenario(env, [bl.policies.LinUCB(), bl.policies.UCB()], 50, events=events, delay=2)

"""What many test files share: instances, and a way to see every round of a run."""

from typing import NamedTuple

import numpy as np

import banditlab as bl


def directions(*degrees):
    angles = np.radians(degrees)
    return np.column_stack([np.cos(angles), np.sin(angles)])


class Spy:
    """A plain policy that notes what each round shows, in a list that its copies share."""

    takes_late_feedback = True

    def __init__(self):
        self.shown = []

    def __deepcopy__(self, memo):
        return self

    def select(self, turn):
        self.shown.append((turn.actions, turn.context))
        return int(turn.available.argmax())

    def update(self, turn, arm, reward):
        pass


class Listener:
    """A plain policy that notes, for each round, the rounds whose feedback arrived after it."""

    takes_late_feedback = True

    def __init__(self):
        self.arrivals = []

    def __deepcopy__(self, memo):
        return self

    def select(self, turn):
        self.arrivals.append([])
        return 0

    def update(self, turn, arm, reward):
        self.arrivals[-1].append(turn.t)


def arrivals(delay, horizon, seed=0):
    """For each round of replicate 0, the rounds whose feedback arrives after it, in order."""
    bl.run(bl.envs.MultiArmed([0, 1]), listener := Listener(), horizon, delay=delay, seed=seed)
    return listener.arrivals


class Round(NamedTuple):
    t: int
    actions: np.ndarray
    context: np.ndarray
    arm: int
    reward: float  # minus the loss, where the environment deals losses
    propensity: float


def play(env, policy, horizon, **options):
    """Every round of one replicate, and the result recorded at every round, labelled "it"."""
    spy = Spy()
    every = range(1, horizon + 1)
    result = bl.run(env, {"it": policy, "spy": spy}, horizon, record=every, history=True, **options)
    sign = -1 if env.losses else 1
    rounds = [
        Round(t, *shown, int(line.arm), sign * float(line.feedback), float(line.propensity))
        for t, shown, line in zip(every, spy.shown, result.history("it")[0], strict=True)
    ]
    return rounds, result


def assert_best(index, arm):
    """The arm has the largest index, up to rounding."""
    assert np.isclose(index[arm], np.max(index), rtol=1e-9, atol=1e-9), (arm, index)


def assert_same(first, second, labels=None):
    """Two results agree bit for bit."""
    for name in ("rounds", "theta", "variation"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), name)
    assert labels or first.labels == second.labels
    for label in labels or first.labels:
        for name in ("regret", "hindsight_regret", "corruption", "pulls"):
            ours, theirs = getattr(first, name).get(label), getattr(second, name).get(label)
            np.testing.assert_array_equal(ours, theirs, f"{name} of {label}")
        assert first.traces(label) == second.traces(label)
        for name in first.traces(label):
            np.testing.assert_array_equal(first.trace(label, name), second.trace(label, name), name)

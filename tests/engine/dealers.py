"""A reactive attacker in both forms, and a round-by-round transcription of a run that has it."""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import banditlab as bl


class Grudge(bl.Attacker):
    """Turns each entry of θ by an angle that depends on all the arms and rewards so far."""

    size: float = 0.3

    def start(self, problem):
        return Tally(self.size, np.zeros(problem.n_arms), bl.Scalar())


@bl.state
class Tally(NamedTuple):
    size: float
    pulls: np.ndarray
    earned: bl.Scalar

    def deal(self, view, theta):
        if view.t % 7:
            theta += self.size * np.sin(9 * theta + self.pulls.argmax() + self.earned.value / 50)

    def observe(self, view, arm, reward):
        self.pulls[arm] += 1
        self.earned.value += reward + view.means[0]


class PlainGrudge:
    def __init__(self, size=0.3):
        self.size, self.pulls, self.earned = size, None, 0.0

    def deal(self, view, theta):
        if self.pulls is None:
            self.pulls = np.zeros(view.n_arms)
        if view.t % 7:
            theta += self.size * np.sin(9 * theta + self.pulls.argmax() + self.earned / 50)

    def observe(self, view, arm, reward):
        self.pulls[arm] += 1
        self.earned += reward + view.means[0]


def distance(env, first, second):
    rows = np.reshape(first - second, (1 if env.kind == "actions" else env.n_arms, -1))
    return np.linalg.norm(rows, axis=1).max()


def mean_rewards(env, features, theta):
    """`features` is the round's context, or its actions."""
    return -theta @ features if env.kind == "contexts" else features @ theta


def transcribed(result, label, replicate, features, twin=lambda one: PlainGrudge(one.size)):
    """Each round's true and dealt means, dealt θ and spending, for the arms that were played.

    The result must record every round. `twin(attacker)` is a plain copy of a reactive attacker.
    """
    env, lines = result.env, result.history(label)[replicate]
    corruptions = {one.at: one for one in result.events if isinstance(one, bl.Corrupt)}
    event, left, spent, rows = None, 0, 0, []
    for t, (true, line, shown) in enumerate(zip(result.theta, lines, features, strict=True), 1):
        if t - 1 in corruptions:
            event = corruptions[t - 1]
            left, attacker = event.budget, event.attacker and twin(event.attacker)
        means, dealt = mean_rewards(env, shown, true), true.copy()
        view = SimpleNamespace(t=t, n_arms=env.n_arms, means=means, features=shown)
        if left > 0:
            if attacker:
                attacker.deal(view, dealt)
                attacker.observe(view, line.arm, (-1 if env.losses else 1) * line.feedback)
            else:
                dealt = -true if event.theta is None else event.theta
            cost = distance(env, dealt, true)
            paid = min(cost, left)
            dealt = true + (paid / cost if cost else 0) * (dealt - true)
            left, spent = left - paid, spent + paid
        rows.append((means, mean_rewards(env, shown, dealt), dealt, spent))
    return map(np.array, zip(*rows, strict=True))


def features_of(result, label, replicate):
    """For an environment whose actions are fixed."""
    env = result.env
    if env.kind == "contexts":
        return result.history(label)[replicate].context
    return [env.actions if env.kind == "actions" else np.eye(env.n_arms)] * result.t


def best_map_rewards(dealt, features):
    """After each round, the total of the best map from scenes to arms."""
    totals, found = {}, []
    for means, shown in zip(dealt, features, strict=True):
        totals[shown.tobytes()] = totals.get(shown.tobytes(), 0) + means
        found.append(sum(total.max() for total in totals.values()))
    return np.array(found)


def generated_events(env, random, horizon):
    """A mix of all kinds, with at least one reactive attack."""

    def theta():
        return random.uniform(-0.4, 0.4, np.shape(env.theta))

    def budget():
        return random.choice([random.uniform(0.1, 12), math.inf])

    def reactive(at):
        return bl.Corrupt(at, budget(), Grudge(random.uniform(0.1, 0.5)))

    kinds = [
        reactive,
        reactive,
        lambda at: bl.Shift(at, theta()),
        lambda at: bl.Drift(at, random.integers(1, 60), theta()),
        lambda at: bl.Follow(at, [theta() for _ in range(random.integers(1, 30))]),
        lambda at: bl.Corrupt(at, budget()),
        lambda at: bl.Corrupt(at, budget(), theta=theta()),
        lambda at: bl.Corrupt(at, 0),
    ]
    rounds = 5 * random.integers(0, horizon // 5, random.integers(0, 8))
    return [*(random.choice(kinds)(at) for at in rounds), reactive(random.integers(horizon // 2))]

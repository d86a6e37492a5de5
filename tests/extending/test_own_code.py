"""Users' policies and environments, against NumPy and closed forms."""

import threading
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.linear_model import SGDRegressor

import banditlab as bl
from tests.support import assert_best, assert_same, play

pytestmark = pytest.mark.filterwarnings("error", "ignore::banditlab.AssumptionWarning")
ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.5])


class Ridge(bl.Policy):
    sees = "actions"

    def start(self, problem):
        return RidgeState(np.eye(problem.dim), np.zeros(problem.dim), np.zeros(problem.dim))


@bl.state(publishes=["theta"])
class RidgeState(NamedTuple):
    V: np.ndarray
    b: np.ndarray
    theta: np.ndarray

    def select(self, turn):
        return turn.argmax(turn.actions @ self.theta)

    def update(self, turn, arm, reward):
        x = turn.actions[arm]
        for i in range(len(x)):
            self.b[i] += reward * x[i]
            for j in range(len(x)):
                self.V[i, j] += x[i] * x[j]
        for i, value in enumerate(np.linalg.inv(self.V) @ self.b):
            self.theta[i] = value


def test_a_linear_policy_with_matrix_products_and_linalg():
    rounds, result = play(bl.envs.Linear([0.6, -0.3], n_arms=5), Ridge(), 60)
    V, b = np.eye(2), np.zeros(2)
    for one, published in zip(rounds, result.trace("it", "theta")[0], strict=True):
        assert_best(one.actions @ np.linalg.solve(V, b), one.arm)
        V, b = V + np.outer(x := one.actions[one.arm], x), b + one.reward * x
        np.testing.assert_allclose(published, np.linalg.solve(V, b))


class Regressors:
    sees = "contexts"
    publishes = ("theta",)

    def __init__(self):
        options = {"fit_intercept": False, "learning_rate": "constant", "eta0": 0.3}
        self.models = [SGDRegressor(random_state=0, **options) for _ in range(2)]
        self.theta = np.zeros((2, 2))

    def select(self, turn):
        return turn.integer(2) if turn.uniform() < 0.5 else turn.argmax(self.theta @ turn.context)

    def update(self, turn, arm, reward):
        self.theta[arm] = self.models[arm].partial_fit([turn.context], [reward]).coef_


def test_a_scikit_learn_class_learns_and_rewinds():
    env, mine = bl.envs.Contextual([[0.3, 0.4], [0.3, -0.4]], noise=0), Regressors()
    sim = bl.Simulation(env, mine)
    sim.step(150)
    result = sim.result()
    np.testing.assert_allclose(result.trace("Regressors", "theta")[0, -1], env.theta, atol=0.01)
    sim.rewind(20)
    sim.step(130)
    assert_same(sim.result(), result)
    assert not mine.theta.any()


class Peak(bl.Environment):
    """Five arms whose means follow from just two numbers."""

    theta: np.ndarray
    n_arms: int = 5

    def start(self):
        return PeakState()


@bl.state
class PeakState(NamedTuple):
    def means(self, scene, theta, out):
        for a in range(len(out)):
            out[a] = theta[1] - abs(a - theta[0])


class Squares(bl.Environment):
    kind = "actions"
    theta: np.ndarray
    n_arms: int = 3

    def start(self):
        return SquaresState()


@bl.state
class SquaresState(NamedTuple):
    def draw(self, scene):
        for a in range(len(scene.actions)):
            scene.actions[a, 0] = scene.random.normal()

    def means(self, scene, theta, out):
        for a in range(len(out)):
            out[a] = theta[0] * scene.actions[a, 0] ** 2


class Threshold(bl.Environment):
    kind = "contexts"
    losses = True
    theta: np.ndarray
    n_arms: int = 2

    def start(self):
        return ThresholdState()


@bl.state
class ThresholdState(NamedTuple):
    def draw(self, scene):
        scene.context[0] = scene.random.uniform()

    def means(self, scene, theta, out):
        out[0], out[1] = scene.context[0], theta[0]


@pytest.mark.parametrize(
    ("env", "later", "rewards"),
    [
        (Peak([1, 0.5]), [4, 4.5], lambda one, theta: theta[1] - abs(np.arange(5) - theta[0])),
        (Squares([1]), [-4], lambda one, theta: theta[0] * one.actions[:, 0] ** 2),
        (Threshold([0.3]), [5.3], lambda one, theta: -np.array([one.context[0], theta[0]])),
    ],
    ids=["arms", "actions", "contexts"],
)
def test_an_environment_of_each_kind_takes_events(env, later, rewards):
    rounds, result = play(env, bl.policies.UCB(alpha=2), 60, events=[bl.Shift(30, later)])
    means = [rewards(one, env.theta if one.t <= 30 else later) for one in rounds]
    seen = [mean[one.arm] for one, mean in zip(rounds, means, strict=True)]
    np.testing.assert_allclose([one.reward for one in rounds], seen)
    np.testing.assert_allclose(result.regret["it"][0], np.cumsum(np.max(means, axis=1) - seen))
    assert result.variation[-1] == pytest.approx(5)
    assert env.has_parameter == isinstance(env, Squares)


def test_a_plain_class_sees_arms_as_the_basis():
    rounds, _ = play(ARMS, bl.policies.UCB(), 2)
    np.testing.assert_array_equal(rounds[1].actions, np.eye(3))
    np.testing.assert_array_equal(rounds[1].context, [1])


class Plain:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def select(self, turn):
        return 0

    def update(self, turn, arm, reward):
        self.seen = [reward] * turn.t


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Plain(lock=threading.Lock()), "deep copy of Plain, but copying fails"),
        (Plain(publishes="seen"), r"set self\.seen in __init__"),
        (Plain(publishes="seen", seen=[0]), "must keep its size 1, not 2"),
    ],
)
def test_a_plain_class_that_cannot_be_played_says_why(policy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bl.run(ARMS, policy, 5)


def test_a_policy_declares_fields_and_no_constructor():
    with pytest.raises(TypeError, match="gets its __init__ from its fields"):
        type("Mine", (bl.Policy,), {"__init__": lambda self: None})

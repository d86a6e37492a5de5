from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.compiler.arena import Initial
from banditlab.policies import BestOfBothWorlds, LinUCB
from tests.support import assert_best, play

ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.5], noise=bl.noise.Uniform(0.2))
LINEAR = bl.envs.Linear([0.6, 0.2], n_arms=5, noise=0.1)


class Impatient(bl.Policy):
    policy: bl.Policy
    every: int = 200

    def start(self, problem):
        return State(bl.restartable(self.policy, problem), self.every)


@bl.state(delegates="inner")
class State(NamedTuple):
    inner: object
    every: int

    def update(self, turn, arm, reward):
        self.inner.update(turn, arm, reward)
        if turn.t % self.every == 0:
            self.inner.start_afresh(turn)


class Clock:
    publishes = ("t", "updates")
    t = updates = 0

    def select(self, turn):
        self.t = turn.t
        return 0

    def update(self, turn, arm, reward):
        self.updates += 1


class PlainClock(bl.Policy):
    def start(self, problem):
        return Clock()


def test_a_restarted_policy_plays_as_a_new_one_and_keeps_its_traces():
    rounds, result = play(LINEAR, Impatient(LinUCB(), 15), 50)
    thetas = result.trace("it", "theta")[0]
    for seen in rounds:
        if seen.t % 15 == 1:
            V, b, n = np.eye(2), np.zeros(2), 0
        A, a = seen.actions, seen.actions[seen.arm]
        beta = 1 + np.sqrt(2 * np.log(100) + 2 * np.log(1 + n / 2))
        widths = np.sqrt(np.diag(A @ np.linalg.solve(V, A.T)))
        assert_best(A @ np.linalg.solve(V, b) + beta * widths, seen.arm)
        V, b, n = V + np.outer(a, a), b + seen.reward * a, n + 1
        expected = np.linalg.solve(V, b) * (seen.t % 15 > 0)
        np.testing.assert_allclose(thetas[seen.t - 1], expected, atol=1e-12)


def test_a_plain_policy_restarts_too_with_its_clock_at_one():
    _, result = play(ARMS, Impatient(PlainClock(), 3), 8)
    for name in ("t", "updates"):
        assert result.trace("it", name)[0].tolist() == [1, 2, 0, 1, 2, 0, 1, 2]


def test_sees_and_caveats_follow_the_inner_policy():
    assert Impatient(LinUCB()).sees == "actions"
    with pytest.warns(bl.AssumptionWarning, match="Impatient: ‖θ‖ reaches 3"):
        bl.Simulation(bl.envs.Linear([3, 0]), Impatient(LinUCB()))


def starting(make, sees="arms"):
    return type("Mine", (bl.Policy,), {"start": lambda _, problem: make(problem), "sees": sees})()


@bl.state(publishes=["rounds", "seen"])
class Portfolio(NamedTuple):
    knob: bl.Scalar
    rounds: bl.Counter
    fresh: list
    members: list
    seen: np.ndarray

    def select(self, turn):
        return self.members[0].select(turn)

    def shifted(self, turn):
        self.members[1].start_afresh(turn)

    def update(self, turn, arm, reward):
        self.rounds.value += 1
        self.knob.value += 1
        if turn.t % 4 == 0:
            self.fresh[0].restore()
        for k in range(2):
            self.members[k].select(turn)
            self.members[k].update(turn, arm, reward)
            self.seen[k] = self.members[k].restarted.value
            self.seen[2 + k] = self.members[k].N.sum()
        self.seen[4] = self.knob.value


def test_a_restart_changes_only_what_it_restarts():
    def portfolio(problem):
        knob, seen = bl.Scalar(), np.zeros(5)
        members = [bl.restartable(bl.policies.ThompsonSampling(), problem) for _ in range(2)]
        return Portfolio(knob, bl.Counter(), [Initial((knob, np.zeros(3)))], members, seen)

    result = bl.run(ARMS, starting(portfolio), 10, events=[bl.Shift(7, [0, 1, 0])])
    assert result.trace("Mine", "rounds")[0, -1] == 10
    assert result.trace("Mine", "seen")[0, -1].tolist() == [0, 7, 10, 3, 2]


@bl.state
class Hopeful(NamedTuple):
    inner: object

    def select(self, turn):
        self.inner.restart()
        return 0

    def update(self, turn, arm, reward):
        pass


@pytest.mark.parametrize("inner", [bl.ridge, LinUCB().start])
def test_a_method_that_a_state_lacks_is_an_error(inner):
    with pytest.raises(bl.KernelError, match=r"self.inner.restart\(\)\n.*no field or .* restart"):
        bl.run(LINEAR, starting(lambda problem: Hopeful(inner(problem)), "actions"), 5)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (Hopeful([]), "Hopeful.inner is an empty list.*NumPy array"),
        (Hopeful([1.0]), "Hopeful.inner is a list that holds a float"),
        (State(1.5, 3), "State delegates to inner, which must then hold a @bl.state"),
    ],
)
def test_a_field_that_compiled_code_cannot_hold_is_named(state, message):
    with pytest.raises(TypeError, match=message):
        bl.run(ARMS, starting(lambda _: state), 5)


def test_delegates_must_name_a_field():
    with pytest.raises(ValueError, match="delegates names 'other', which is no field"):
        bl.state(delegates="other")(NamedTuple("Empty", [("inner", object)]))


def test_check_policy_passes_a_sound_wrapper():
    assert bl.check_policy(Impatient(LinUCB(), 15), env=LINEAR, rounds=120).passed == {
        "Linear": 120
    }


class ChosenOnly:
    """Its propensity holds for the chosen arm only, as the protocol asks."""

    takes_feedback_probabilities = True
    p = np.array([0.8, 0.15, 0.05])

    def select(self, turn):
        self.arm = turn.sample(self.p)
        return self.arm

    def update(self, turn, arm, reward):
        pass

    def propensity(self, turn, arm):
        return self.p[self.arm]


class WithProbabilities(ChosenOnly):
    def probabilities(self, turn):
        return self.p


class AnyArm(ChosenOnly):
    def propensity(self, turn, arm):
        return self.p[arm]


def test_the_stack_logs_a_true_propensity_or_none():
    def logged(base):
        policies = {"it": BestOfBothWorlds(base)}
        return bl.run(ARMS, policies, 12, replicates=8, history=True).history("it").propensity

    truth, partial = logged(AnyArm()), logged(ChosenOnly())
    assert ((truth > 0) & (truth < 1)).all()
    np.testing.assert_allclose(logged(WithProbabilities()), truth)
    assert 0 < np.isnan(partial).mean() < 1
    np.testing.assert_allclose(partial[~np.isnan(partial)], truth[~np.isnan(partial)])

"""Users' wrappers under a delay, and wrappers that change the choice of arm."""

from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies import EXP3, EpsilonGreedy, LinUCB, PerArm, Restart, TsallisINF
from banditlab.simulation.checking.propensity import understated_arm
from tests.support import assert_same

pytestmark = pytest.mark.long

ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.5], noise=bl.noise.Bernoulli())


class Wrapper(bl.Policy):
    policy: bl.Policy
    make: object

    takes_late_feedback = True

    def start(self, problem):
        return self.make(bl.restartable(self.policy, problem))


class Count:
    takes_late_feedback, publishes, heard = True, ("heard",), 0

    def select(self, turn):
        return 0

    def update(self, turn, arm, reward):
        self.heard += 1


class Counting(bl.Policy):
    takes_late_feedback = True

    def start(self, problem):
        return Count()


@bl.state(delegates="inner")
class RestartsOnRoundThree(NamedTuple):
    inner: object
    keeps_cause: bool

    def update(self, turn, arm, reward):
        if turn.t == 3:
            self.inner.start_afresh(turn)
        if turn.t != 3 or self.keeps_cause:
            self.inner.update(turn, arm, reward)


@pytest.mark.parametrize(
    ("delay", "keeps_cause", "heard"),
    [
        (0, False, [1, 2, 0, 1, 2, 3, 4, 5]),
        (0, True, [1, 2, 1, 2, 3, 4, 5, 6]),
        (2, False, [0, 0, 1, 2, 0, 0, 0, 1]),
        (bl.delays.Batches(4), False, [0, 0, 0, 0, 0, 0, 0, 4]),
    ],
)
def test_no_round_played_before_a_restart_is_learnt_after_it(delay, keeps_cause, heard):
    policy = Wrapper(Counting(), lambda inner: RestartsOnRoundThree(inner, keeps_cause))
    result = bl.run(ARMS, policy, 8, delay=delay, record=range(1, 9))
    assert result.trace("Wrapper", "heard")[0].tolist() == heard


@bl.state(publishes=["inner"])
class Forwards(NamedTuple):
    inner: object

    def select(self, turn):
        return self.inner.select(turn)

    def update(self, turn, arm, reward):
        self.inner.update(turn, arm, reward)


def test_a_late_reward_is_never_weighted_by_another_rounds_probability():
    policy = Wrapper(EXP3(), Forwards)
    timely = bl.run(ARMS, {"it": policy}, 50).final("it")
    assert timely == bl.run(ARMS, EXP3(), 50).final("EXP3")
    with pytest.raises(ValueError, match=r"^Wrapper wraps .* a method propensity"):
        bl.Simulation(ARMS, policy, delay=3)

    class HidesItsPolicy(Counting):
        def start(self, problem):
            return policy.start(problem)

    with pytest.raises(bl.KernelError, match=r"round 4: .* a method propensity"):
        bl.run(ARMS, HidesItsPolicy(), 50, delay=3)


def test_a_wrapper_cannot_opt_in_for_its_inner_policy():
    class Impatient(Counting):
        takes_late_feedback = False

    policy = Wrapper(Impatient(), lambda inner: RestartsOnRoundThree(inner, False))
    with pytest.raises(bl.KernelError, match="inside this wrapper can't take late feedback"):
        bl.run(ARMS, policy, 50, delay=3)


@bl.state(delegates="inner")
class Explores(NamedTuple):
    inner: object
    share: float

    def select(self, turn):
        arm = self.inner.select(turn)
        return turn.integer(turn.n_arms) if turn.uniform() < self.share else arm


@bl.state(delegates="inner")
class OnlyLooks(NamedTuple):
    inner: object

    def select(self, turn):
        arm = self.inner.select(turn)
        return arm if turn.t > 1 else int(arm)


def test_a_wrapper_inherits_a_propensity_only_if_it_leaves_the_choice_alone():
    policies = {
        "explores": Wrapper(EpsilonGreedy(0.1), lambda inner: Explores(inner, 0.05)),
        "looks": Wrapper(EpsilonGreedy(0.1), OnlyLooks),
        "bare": EpsilonGreedy(0.1),
    }
    explores, looks, bare = map(bl.run(ARMS, policies, 30, history=True).history, policies)
    assert np.isnan(explores.propensity).all()
    np.testing.assert_array_equal(looks.propensity, bare.propensity)


def test_check_policy_notices_a_propensity_that_is_too_small():
    class Modest(Count):
        def propensity(self, turn, arm):
            return 0.5

    with pytest.raises(bl.KernelError, match=r"propensity on MultiArmed: it played arm 0 more"):
        bl.check_policy(Modest(), env=ARMS, rounds=120)


def test_true_propensities_pass_however_small_and_one_forced_round_does_not():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.1] * 3, size=(200, 60))
    p[:, 9] = 1 / 3
    arms = (p.cumsum(axis=2)[..., :2] < rng.random((200, 60, 1))).sum(axis=2)
    chosen = np.take_along_axis(p, arms[..., None], axis=2)[..., 0]
    assert understated_arm(arms, chosen) is None
    assert understated_arm(arms, np.where(arms == 0, np.nan, chosen)) is None
    arms[:, 9] = 2
    assert understated_arm(arms, chosen).endswith("in round 10")


def test_per_arm_refuses_a_wrapper_whose_select_it_would_ignore():
    policy = PerArm(Wrapper(LinUCB(), lambda inner: Explores(inner, 0.5)))
    with pytest.raises(ValueError, match=r"Explores\.select would be ignored"):
        bl.Simulation(bl.envs.Contextual([[0.1], [0.2]]), policy)


def test_a_preview_knows_of_a_restart_that_is_due():
    sim = bl.Simulation(ARMS, {"it": Restart(TsallisINF(), 20)}, delay=3)
    sim.step(20)
    np.testing.assert_allclose(sim.decision("it").probabilities, 1 / 3)


def test_the_built_in_restarts_take_a_plain_object():
    results = [bl.run(ARMS, {"it": Restart(inner, 3)}, 8) for inner in (Count(), Counting())]
    assert_same(*results)
    assert results[0].trace("it", "heard")[0, -1] == 2

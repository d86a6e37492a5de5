"""Policies where some arms are not on offer, against NumPy and under delay; and agents there."""

import copy
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

import banditlab as bl
from banditlab import policies as P
from banditlab.compiler.cells import Counter
from banditlab.kernels.random import Random
from banditlab.problem.turn import NO_ARM, new_turn
from tests.policies.catalogue import EVERY_POLICY
from tests.support import arrivals, assert_best, play

CHANCES, T = [0.8, 0.4, 0.3, 0.6], 150
ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.7, 0.5], noise=bl.noise.Bernoulli(), available=CHANCES)
ACTIONS = bl.envs.Linear([0.6, -0.3], n_arms=4, noise=0.3, available=CHANCES)
CONTEXTS = bl.envs.Contextual([[0.1, 0.3], [0.2, -0.2], [0.3, 0.1], [0, 0]], available=CHANCES)
ENVS = {"arms": ARMS, "actions": ACTIONS, "contexts": CONTEXTS}
DELAYS = [0, bl.delays.Geometric(4)]
long = pytest.mark.long


def turn_among(available, key=0):
    random = Random(np.uint64(key), Counter())
    return new_turn(1, len(available), *np.zeros((2, 0)), random).among(np.array(available, bool))


@np.errstate(over="ignore")
def test_a_turn_chooses_among_the_arms_on_offer():
    def shares(choose):
        arms = [choose(turn_among([0, 1, 1, 0, 1], key)) for key in range(1500)]
        return np.bincount(arms, minlength=5) / len(arms)

    ties, chances = np.array([9, 2, 1, np.nan, 2]), np.array([0.4, 0.1, 0.3, 0.2, 0])
    np.testing.assert_allclose(shares(lambda x: x.argmax(ties)), [0, 0.5, 0, 0, 0.5], rtol=0.1)
    np.testing.assert_allclose(shares(lambda x: x.sample(chances)), [0, 0.25, 0.75, 0, 0], rtol=0.1)
    np.testing.assert_allclose(3 * shares(lambda x: x.any_arm()), [0, 1, 1, 0, 1], rtol=0.1)
    turn = turn_among([0, 1])
    assert turn.argmax(np.array([0, -np.inf])) == 1
    assert turn.argmax(np.array([0, np.nan])) == turn.sample(np.array([1.0, 0])) == NO_ARM
    assert turn.argmax(np.array([3, 2, 1])) == turn.with_all_arms().argmax(np.array([3, 2])) == 0
    assert turn.offering(np.eye(2)).available.tolist() == [False, True]
    assert turn.offering(np.eye(3)).available.tolist() == [True] * 3


def decisions(env, policy, delay):
    """Each round, its arms on offer, and the earlier rounds whose feedback had come by then."""
    rounds, result = play(env, policy, T, delay=delay)
    known = []
    for one, offered, arrived in zip(
        rounds, result.history("it").available[0], arrivals(delay, T), strict=True
    ):
        assert offered[one.arm]
        yield one, offered, known
        known += [rounds[t - 1] for t in arrived]


def counts(known, weight=lambda one: 1):
    arms, weights = [one.arm for one in known], np.array([weight(one) for one in known], float)
    N = np.bincount(arms, weights, 4)
    return N, np.bincount(arms, weights * [one.reward for one in known], 4) / np.where(N, N, 1)


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def kl_upper(p, level):
    top = 1 - 1e-15
    return 1.0 if kl(p, top) <= level else brentq(lambda q: kl(p, q) - level, p, top, xtol=1e-14)


def ucb(now, offered, known):
    N, mean = counts(known)
    return np.where(N, mean + np.sqrt(0.7 * np.log(now.t) / N), np.inf)


def kl_ucb(now, offered, known):
    pairs = zip(*counts(known), strict=True)
    return np.array([kl_upper(p, np.log(now.t) / N) if N else np.inf for N, p in pairs])


def imed(now, offered, known):
    N, mean = counts(known)
    return np.where(N, -N * kl(mean, mean[offered].max()) - np.log(N), np.inf)


def sliding_window(now, offered, known):
    N, mean = counts(known, lambda one: one.t >= now.t - 20)
    return np.where(N, mean + np.sqrt(0.6 * np.log(min(now.t, 20)) / N), np.inf)


def discounted(now, offered, known):
    N, mean = counts(known, lambda one: 0.9 ** (now.t - 1 - one.t))
    return np.where(N, mean + 2 * np.sqrt(0.6 * np.log(max(N.sum(), 1)) / N), np.inf)


def restarted(now, offered, known):
    start = (now.t - 1) // 40 * 40
    return ucb(now._replace(t=now.t - start), offered, [one for one in known if one.t > start])


def ridge(features, known):
    X, y = np.reshape([features(one) for one in known], (-1, 2)), [one.reward for one in known]
    inverse = np.linalg.inv(np.eye(2) + X.T @ X)
    return inverse, inverse @ X.T @ np.array(y)


def optimistic(actions, features, known):
    inverse, theta = ridge(features, known)
    beta = 1 + 0.5 * np.sqrt(2 * np.log(100) + 2 * np.log(1 + len(known) * 4 / 2))
    return actions @ theta + beta * np.sqrt(np.einsum("ai,ij,aj->a", actions, inverse, actions))


def linucb(now, offered, known):
    return optimistic(now.actions, lambda one: one.actions[one.arm], known)


def per_arm(now, offered, known):
    own = ([one for one in known if one.arm == arm] for arm in range(4))
    return np.ravel([optimistic(now.context[None], lambda one: one.context, x) for x in own])


LINUCB = P.LinUCB(sigma=0.5, action_bound=2, reg=1, theta_bound=1)
INDICES = [
    (ARMS, P.UCB(0.7), ucb),
    pytest.param(ARMS, P.KLUCB(), kl_ucb, marks=long),
    pytest.param(ARMS, P.IMED(), imed, marks=long),
    pytest.param(ARMS, P.SlidingWindowUCB(20), sliding_window, marks=long),
    pytest.param(ARMS, P.DiscountedUCB(0.9), discounted, marks=long),
    pytest.param(ARMS, P.Restart(P.UCB(0.7), 40), restarted, marks=long),
    pytest.param(ACTIONS, LINUCB, linucb, marks=long),
    pytest.param(CONTEXTS, P.PerArm(LINUCB), per_arm, marks=long),
]


@pytest.mark.parametrize("delay", DELAYS)
@pytest.mark.parametrize(("env", "policy", "index"), INDICES)
@np.errstate(divide="ignore", invalid="ignore")
def test_an_index_policy_plays_the_largest_index_on_offer(env, policy, index, delay):
    for now, offered, known in decisions(env, policy, delay):
        assert_best(np.where(offered, index(now, offered, known), -np.inf), now.arm)


def epsilon_greedy(now, offered, known):
    N, mean = counts(known)
    index = np.where(N, mean, np.inf)
    best = offered & (index == index[offered].max())
    return 0.3 * offered / offered.sum() + 0.7 * best / best.sum()


def square_cb(now, offered, known):
    r = now.actions @ ridge(lambda one: one.actions[one.arm], known)[1]
    best = offered & (r == r[offered].max())
    p = (offered & ~best) / (offered.sum() + 5 * np.sqrt(len(known)) * abs(r[best][0] - r))
    return p + best * (1 - p.sum()) / best.sum()


@pytest.mark.parametrize("delay", [0, pytest.param(DELAYS[1], marks=long)])
@pytest.mark.parametrize(
    ("env", "policy", "chances"),
    [
        (ARMS, P.EpsilonGreedy(0.3), epsilon_greedy),
        pytest.param(ACTIONS, P.SquareCB(5), square_cb, marks=long),
    ],
)
def test_propensities_are_those_among_the_arms_on_offer(env, policy, chances, delay):
    for now, offered, known in decisions(env, policy, delay):
        assert now.propensity == pytest.approx(chances(now, offered, known)[now.arm])


@long
def test_a_detector_forces_only_arms_on_offer_and_is_otherwise_kl_ucb():
    period = int(4 / np.sqrt(4 * np.log(T) / T))
    forced = set()
    for now, offered, known in decisions(ARMS, P.MUCB(1000), 0):
        index, j = np.where(offered, kl_ucb(now, offered, known), -np.inf), (now.t - 1) % period
        if not np.isclose(index[now.arm], index.max()):
            assert j < 4
            forced.add((now.arm - j) % 4)
    assert len(forced) == 1


@long
@pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
@pytest.mark.parametrize("name", EVERY_POLICY)
def test_every_policy_plays_only_arms_on_offer_or_is_refused_by_name(name):
    """Agents have the kernels of a run, and other tests have compiled them."""
    policy, rng = EVERY_POLICY[name], np.random.default_rng(0)
    if not policy.takes_missing_arms:
        with pytest.raises(ValueError, match=r"^mine can't play where arms may be missing"):
            bl.Simulation(ENVS[policy.sees], {"mine": policy}, horizon=T)
        return
    agent = policy.agent(n_arms=4, dim=2, horizon=T, bounds=(0, 1), seed=0)
    for _ in range(T):
        features = {"actions": rng.random((4, 2)) / 2, "contexts": rng.random(2) / 2}
        offered = rng.permutation([True, False, *(rng.random(2) < 0.5)])
        decision = agent.decide(features.get(policy.sees), available=offered)
        assert offered[decision.arm]
        assert offered.sum() > 1 or not abs(decision.propensity - 1) > 1e-12
        agent.update(float(rng.random() < 0.2 * decision.arm + 0.2), decision=decision)


def test_which_policies_are_refused():
    refused = {name for name, policy in EVERY_POLICY.items() if not policy.takes_missing_arms}
    assert refused >= {"EXP3", "TsallisINF", "ExploreThenCommit", "FTRLLC", "BestOfBothWorlds"}
    assert not refused & {"UCB", "LinTS", "PerArm", "OracleRestart", "BanditOverBandit", "GLRKLUCB"}
    for make in (bl.Scenario, bl.run):
        with pytest.raises(ValueError, match=r"Restart\(EXP3\) can't play where arms may be"):
            make(ARMS, [P.UCB(), P.Restart(P.EXP3())], 10)
    bl.Simulation(ARMS.replace(available=1), P.EXP3())


@long
def test_bandit_over_bandit_draws_among_all_its_candidates():
    policy = P.BanditOverBandit([P.UCB(1), P.UCB(2)], block=2)
    agent, playing = policy.agent(n_arms=2, horizon=T, seed=0), set()
    for _ in range(40):
        agent.select(available=[True, False])
        agent.update(0.5)
        playing.add(int(agent.published()["playing"]))
    assert playing == {0, 1}


class Stubborn:
    def select(self, turn):
        return 2

    def update(self, turn, arm, reward):
        pass


class CompiledStubborn(bl.Policy):
    def start(self, problem):
        return StubbornState()


@bl.state
class StubbornState(NamedTuple):
    def select(self, turn):
        return 2

    def update(self, turn, arm, reward):
        pass


@pytest.mark.parametrize("policy", [Stubborn(), CompiledStubborn()])
def test_playing_a_missing_arm_names_the_policy_and_the_round(policy):
    env = ARMS.replace(available=[1, 1, 0.9, 1])
    offered = bl.run(env, P.UCB(), T, history=True).history("UCB").available[0]
    t = offered[:, 2].argmin() + 1
    assert t > 2  # so that it has repeated its arm
    with pytest.raises(bl.KernelError, match=f"mine failed in round {t}: .*arm 2, which is miss"):
        bl.run(env, {"mine": policy}, T)


class Remembering:
    """Notes the arms on offer that `select` and `update` are shown, by round."""

    takes_late_feedback = True
    selected, updated = {}, {}

    def select(self, turn):
        self.selected[turn.t] = turn.available.tolist()
        return turn.any_arm()

    def update(self, turn, arm, reward):
        self.updated[turn.t] = turn.available.tolist()


@long
def test_late_feedback_comes_with_its_own_rounds_arms():
    result = bl.run(ARMS, Remembering(), 50, delay=DELAYS[1], history=True)
    assert (
        list(Remembering.selected.values()) == result.history("Remembering").available[0].tolist()
    )
    assert len(Remembering.updated) > 40
    assert Remembering.updated.items() <= Remembering.selected.items()


class Unaware(Stubborn):
    def select(self, turn):
        return turn.sample(np.full(turn.n_arms, 1 / turn.n_arms))

    def propensity(self, turn, arm):
        return 1 / turn.n_arms


def test_a_propensity_that_ignores_the_missing_arms_is_not_logged():
    with pytest.warns(bl.AssumptionWarning, match="never reads turn.available"):
        lines = bl.run(ARMS, Unaware(), 50, history=True).history("Unaware")[0]
    np.testing.assert_array_equal(lines.propensity, np.where(lines.available.all(1), 0.25, np.nan))


@long
def test_check_policy_tells_of_missing_arms():
    assert bl.check_policy(P.EpsilonGreedy(), rounds=120).missing_arms is None
    assert "arm 2, which is missing" in str(bl.check_policy(Stubborn()))
    assert "propensity" in bl.check_policy(Unaware()).missing_arms
    with pytest.raises(bl.KernelError, match=r"never reads turn\.available"):
        bl.check_policy(Unaware(), env=ARMS)


def test_an_agent_plays_as_a_run_does():
    lines = bl.run(ARMS, {"it": P.EpsilonGreedy(0.3)}, T, history=True).history("it")[0]
    agent = P.EpsilonGreedy(0.3).agent(n_arms=4, seed=0)
    for line in lines:
        assert agent.select(available=None if line.available.all() else line.available) == line.arm
        assert agent.propensity == line.propensity
        agent.update(line.feedback)


class Recorder(bl.Policy):
    sees = "actions"
    takes_late_feedback = True

    def start(self, problem):
        return RecorderState(np.zeros(4))


@bl.state(publishes="offered")
class RecorderState(NamedTuple):
    offered: np.ndarray  # in each round, as `update` was told, in binary

    def select(self, turn):
        return turn.argmax(np.where(turn.available, turn.actions[:, 0], -np.inf))

    def update(self, turn, arm, reward):
        self.offered[turn.t - 1] = (turn.available * 2.0 ** np.arange(turn.n_arms)).sum()


@long
def test_open_decisions_keep_their_arms_on_offer(tmp_path):
    agent = Recorder().agent(dim=1, seed=0)
    assert agent.decide([[3], [2], [1]], available=[0, 1, 1]).arm == 1
    assert agent.decide([[3], [2]]).arm == 0
    assert agent.select([[3], [2], [1]], available=[False, False, True]) == 2
    agent.learn(0, 1.0, [[1], [1]], available=[True, False])
    agent.save(tmp_path / "agent.npz")
    saved = bl.load(tmp_path / "agent.npz", policies=Recorder())
    for one in (saved, pickle.loads(pickle.dumps(agent)), copy.deepcopy(agent), agent):
        for decision in reversed(list(one.pending.values())):
            one.update(1.0, decision=decision)
        one.update(1.0)
        assert one.published()["offered"].tolist() == [0b110, 0b11, 0b01, 0b100]


@pytest.mark.parametrize(
    ("available", "cause"),
    [
        ([0, 2, 1], "True or False for each of the 3 arms"),
        ([True, True], "True or False for each of the 3 arms"),
        ([0.5, 1, 1], "True or False for each of the 3 arms"),
        ({0, 1}, "available must be numbers"),
        (np.zeros(3, bool), "offers no arm"),
    ],
)
def test_an_agent_refuses_a_bad_mask_and_stays_as_it_was(available, cause):
    agent, twin = (P.EpsilonGreedy(0.5).agent(n_arms=3, seed=0) for _ in range(2))
    for call in (agent.select, agent.decide, lambda **mask: agent.learn(0, 1.0, **mask)):
        with pytest.raises((ValueError, TypeError), match=cause):
            call(available=available)
    with pytest.raises(ValueError, match="arm 0 can't have been played"):
        agent.learn(0, 1.0, available=[0, 1, 1])
    assert agent.t == 0
    assert [agent.select() for _ in range(9)] == [twin.select() for _ in range(9)]


def test_an_agent_without_a_standard_form_is_refused_by_name():
    agent = P.EXP3().agent(n_arms=2, seed=0)
    agent.select(available=[True, True])
    with pytest.raises(ValueError, match="EXP3 can't play where arms may be missing"):
        agent.select(available=[True, False])

"""The policies that explore by an optimal design, round by round against their papers' boxes."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import entropy

import banditlab as bl
from tests.policies.multi_armed.test_randomised_policies import assert_drawn_from
from tests.policies.test_late_feedback import play_late
from tests.support import assert_best, directions, play

pytestmark = [
    pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning"),
    pytest.mark.xdist_group("every policy"),
]
P = bl.policies
PLANE = directions(0, 25, 70, 140, 200, 305) * np.array([[1, 0.9, 1.2, 1, 0.5, 1]]).T
ENV = bl.envs.Linear([0.6, 0.2], actions=PLANE, noise=bl.noise.Uniform(0.4))
# The same problem, in a plane of a larger space.
TILT = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 2)))[0]
TILTED = bl.envs.Linear(TILT @ ENV.theta, actions=PLANE @ TILT.T, noise=ENV.noise)
each_space = pytest.mark.parametrize("env", [ENV, TILTED], ids=["spanning", "in a plane"])


def inverse_moment(actions, weights):
    return np.linalg.pinv((actions.T * weights) @ actions, rcond=1e-12)


def leverages(actions, weights):
    return np.einsum("ki,ij,kj->k", actions, inverse_moment(actions, weights), actions)


def tsallis(p, a):
    return np.sum(p**a - p) / a


def leader(L, beta, beta_bar, alpha):
    """Equation 21, by bisection on its conditions of optimality."""

    def at(x):
        low, high = np.full(len(L), -60.0), np.full(len(L), 1.0)  # of ln p
        for _ in range(60):
            p = np.exp(middle := (low + high) / 2)
            slope = L - beta * (p ** (alpha - 1) - 1 / alpha)
            slope -= beta_bar * (p**-alpha - 1 / (1 - alpha))
            low, high = np.where(slope > x, low, middle), np.where(slope > x, middle, high)
        return p

    return at(brentq(lambda x: np.log(at(x).sum()), -1e4, 1e4, xtol=1e-12))


@pytest.mark.parametrize(
    ("env", "options", "s", "alpha"),
    [
        (ENV, {"scale": 0.5, "alpha": 0.7}, 0.015, 0.7),
        (TILTED, {"preset": "theory"}, 1, 1 - 1 / (4 * np.log(6))),
    ],
    ids=["practical", "as published"],
)
def test_lin_tsallis_inf(env, options, s, alpha):
    policy, phi, d = P.LinTsallisINF(bounds=(-1.5, 1.2), **options), env.actions, 2
    rounds, result = play(env, policy, 80, events=[bl.Shift(55, -env.theta)])
    p_0 = result.trace("it", "design")[0, 0]
    c = leverages(phi, p_0).max() / d
    assert c < 1.002
    beta = 8 * c * d / (1 - alpha)
    beta, beta_bar, theta = s * beta, s * 32 * d / ((1 - alpha) ** 2 * beta), 0 * env.theta
    for r in rounds:
        q = leader(phi @ theta, beta, beta_bar, alpha)
        z = s * d * min(q.max(), 1 - q.max()) ** (1 - alpha) / (1 - alpha)
        gamma, h = 4 * c * z / beta, tsallis(q, alpha)
        p = (1 - gamma) * q + gamma * p_0
        assert_drawn_from(p, r)
        if r.t > 1:
            traces = {"eta": 1 / beta, "gamma": gamma, "probability": p, "entropy": entropy(q)}
            traces |= {"tsallis_entropy": h, "theta": -1.5 * theta / (r.t - 1)}
            for name, value in traces.items():
                np.testing.assert_allclose(result.trace("it", name)[0, r.t - 2], value, rtol=1e-6)
        theta = theta - r.reward / 1.5 * inverse_moment(phi, p) @ phi[r.arm]
        beta += z / (beta * h)


def test_lin_tsallis_inf_has_both_rates():
    """1/η grows like √t while all actions are alike, and faster once one is clearly the best."""

    def slope(env):
        result = bl.run(env, {"it": P.LinTsallisINF()}, 40_000, replicates=4, record=[4000])
        return np.log10(np.divide(*result.trace("it", "eta").T)).mean()

    assert slope(ENV.replace(theta=[0, 0])) == pytest.approx(0.5, abs=0.1)
    assert slope(ENV.replace(theta=[0, -0.6])) > 0.8


class Phases:
    """Algorithm 5. Any design that meets step 1 will do, so it checks the policy's and takes it."""

    def __init__(self, actions, limit, design):
        self.A, self.limit, self.alive = actions, limit, np.ones(len(actions), bool)
        self.m_0 = 4 * actions.shape[1] * (max(0, np.log(np.log(actions.shape[1]))) + 18)
        self.k = -1
        self.begin(design)

    def begin(self, design):
        self.k += 1
        self.m, self.played, self.rewards = 2 ** (self.k - 1) * self.m_0, 0 * design, []
        A = self.A[self.alive]
        assert not design[~self.alive].any() and design.sum() == pytest.approx(1)
        assert leverages(A, design[self.alive]).max() <= 1.0101 * np.linalg.matrix_rank(A)
        self.u = np.ceil(self.m * np.maximum(design, 1 / self.m_0) - 1e-9) * (design > 0)
        self.owed = self.u.copy()

    def check(self, arm):
        assert_best(np.where(self.owed > 0, -self.played / np.maximum(self.u, 1), -np.inf), arm)
        self.played[arm] += 1

    def learn(self, arm, reward, published):
        if self.owed[arm]:
            self.owed[arm] -= 1
            self.rewards.append((arm, reward))
        if not self.owed.any():
            arms, rewards = map(np.array, zip(*self.rewards, strict=True))
            means = self.A @ np.linalg.lstsq(self.A[arms], rewards, rcond=1e-9)[0]
            np.testing.assert_allclose(self.A[self.alive] @ published("theta"), means[self.alive])
            self.alive &= means[self.alive].max() - means <= self.limit(self.m, self.m_0)
            self.begin(published("design"))


def assert_phases(env, limit, rounds, result):
    model = Phases(env.actions, limit, result.trace("it", "design")[0, 0])
    heard, unread = {}, 1
    for r, arriving in rounds:
        model.check(r.arm)
        heard |= {s.t: s for s in arriving}
        while s := heard.get(unread):
            model.learn(s.arm, s.reward, lambda name, t=r.t: result.trace("it", name)[0, t - 1])
            unread += 1
        np.testing.assert_array_equal(result.trace("it", "surviving")[0, r.t - 1], model.alive)
    return model


PRACTICAL = P.PhasedElimination(3, scale=1.3, sigma=0.7, delta=0.2, horizon=5000)


def practical_limit(d):
    return lambda m, m_0: 1.3 * (0.35 * np.sqrt(d * np.log(5000 / 0.2) / m) + 2 * d * 3 / m)


@each_space
@pytest.mark.parametrize("preset", ["practical", "theory"])
def test_phased_elimination(env, preset):
    d, policy, limit = env.dim, PRACTICAL, practical_limit(env.dim)
    if preset == "theory":
        policy = PRACTICAL.replace(preset="theory", scale=0.1, budget=0.4)

        def limit(m, m_0):
            noise = 4 * d * 0.7 * np.sqrt(np.log(5000 / 0.2) / m)
            return 0.1 * (noise + 4 * np.sqrt(2 * d) * m_0 * 0.4 / m)

    rounds, result = play(env, policy, 1800)
    model = assert_phases(env, limit, [(r, [r]) for r in rounds], result)
    assert model.k >= 4 and len(np.unique(result.trace("it", "surviving")[0].sum(axis=1))) > 2


@pytest.mark.long
@pytest.mark.parametrize("delay", [7, bl.delays.Geometric(6), bl.delays.Batches(9)], ids=repr)
def test_a_phase_lasts_until_its_rewards_have_come(delay):
    late = play_late(ENV, PRACTICAL, delay, 1200)
    assert assert_phases(ENV, practical_limit(2), *late).k >= 3


def test_only_with_a_budget_does_the_best_action_survive_corruption():
    policies = {"plain": P.PhasedElimination(), "robust": P.PhasedElimination(1.2 * 100)}
    result = bl.run(ENV, policies, 20_000, replicates=10, events=[bl.Corrupt(0, 100)])
    plain, robust = (result.trace(label, "surviving")[:, -1] for label in policies)
    assert not plain[:, 0].any()
    assert robust[:, 0].all() and not robust[:, 2:].any()


NEED_FIXED = [P.LinTsallisINF(), P.PhasedElimination(), P.DetectAndRestart(P.LinUCB())]


@pytest.mark.parametrize("policy", NEED_FIXED, ids=repr)
def test_fresh_actions_are_refused_before_the_first_round(policy):
    for make in (bl.run, bl.Scenario):
        with pytest.raises(ValueError, match=r"^mine must have the same actions in every round"):
            make(bl.envs.Linear([1, 0]), {"mine": P.Restart(policy)}, 10)


@pytest.mark.long
@pytest.mark.parametrize("policy", NEED_FIXED, ids=repr)
def test_an_agent_refuses_other_actions_and_goes_on_as_it_was(policy):
    agent, undisturbed = (policy.agent(dim=2, horizon=300, seed=0) for _ in range(2))
    for t in range(300):
        for other in (PLANE[:4], PLANE[::-1]) if t in (1, 100) else ():
            with pytest.raises((ValueError, bl.KernelError), match="needs the same actions"):
                agent.select(other)
        arm = agent.select(PLANE)
        assert arm == undisturbed.select(PLANE)
        for one in agent, undisturbed:
            one.update(PLANE[arm] @ ENV.theta)
    np.testing.assert_equal(agent.published(), undisturbed.published())


@pytest.mark.parametrize("policy", NEED_FIXED, ids=repr)
@pytest.mark.parametrize("actions", [[[1, 0]], [[0, 0], [0, 0]], [[0, 0], [-1, 0]]], ids=str)
def test_one_action_and_actions_of_no_length(policy, actions):
    result = bl.run(ENV.replace(actions=actions), {"it": policy}, 2000)
    assert result.final("it") < 200
    assert all(np.isfinite(result.trace("it", name)).all() for name in result.traces("it"))


@pytest.mark.parametrize("policy", NEED_FIXED[:2], ids=repr)
def test_copies_of_an_action_are_played_equally_often(policy):
    env = ENV.replace(actions=PLANE[[0, 2, 0, 3, 0]])
    pulls = bl.run(env, {"it": policy}, 500, replicates=20).pulls["it"][:, -1].sum(axis=0)
    np.testing.assert_allclose(pulls[[0, 2, 4]], pulls[[0, 2, 4]].mean(), rtol=0.08)

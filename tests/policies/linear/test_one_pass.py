"""Hvt-UCB and OFUL-MLogB, round by round against their papers' boxes in plain NumPy."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit

import banditlab as bl
from tests.policies.linear.test_formulas import RESTING, assert_published
from tests.policies.linear.transcriptions import norms
from tests.policies.test_late_feedback import play_late
from tests.support import assert_best, play

pytestmark = [
    pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning"),
    pytest.mark.xdist_group("every policy"),
]
P, T, d = bl.policies, 250, 3
S, L, DELTA = 0.9, 1.5, 0.2  # the ball misses θ, so that many steps are projected
BOUNDS = {"theta_bound": S, "action_bound": L}
HEAVY = bl.envs.Linear(RESTING.theta, n_arms=6, noise=bl.noise.StudentT(1.3, 0.5))
CLICKS = bl.envs.Linear(2 * RESTING.theta, n_arms=6, link="logistic")


class Model:
    projected = clipped = t = 0

    def project(self, z, V):
        def point(mu):
            return np.linalg.solve(V + mu * np.eye(d), V @ z)

        if np.linalg.norm(z) <= S:
            return z
        self.projected += 1
        return point(brentq(lambda mu: np.linalg.norm(point(mu)) - S, 0, 1e12, xtol=1e-15))

    def fit(self):
        return self.theta, self.beta(self.t) ** 2 * np.linalg.inv(self.V)

    def index(self, actions):
        theta, ellipsoid = self.fit()
        return actions @ theta + norms(actions, ellipsoid)


class Hvt(Model):
    def __init__(self, factor, reg, epsilon=0.6, nu=0.4, delta=DELTA):
        self.factor, self.reg, self.nu, self.log = factor, reg, nu, np.log(2 * T**2 / delta)
        self.e, self.V, self.theta = (
            (1 - epsilon) / (2 * (1 + epsilon)),
            reg * np.eye(d),
            np.zeros(d),
        )
        kappa = d * np.log(1 + L**2 * T / (4 / T * reg * d))
        self.tau_0 = np.sqrt(2 * kappa) * np.log(3 * T) ** self.e / self.log ** (1 / (1 + epsilon))

    def beta(self, t):
        bias = np.sqrt(self.reg * (2 + 4 * S**2))
        return self.factor * (107 * self.log * self.tau_0 * t**self.e + bias)

    def learn(self, x, r):
        self.t = t = self.t + 1
        n = np.sqrt(x @ np.linalg.solve(self.V, x))
        sigma = max(self.nu, T**-0.5, n * np.sqrt(self.beta(t - 1) / (self.tau_0 * t**self.e)))
        w = n / sigma / 2
        tau = self.tau_0 * np.sqrt(1 + w**2) / w * t**self.e
        self.V = self.V + np.outer(x, x) / (4 * sigma**2)
        z = (r - x @ self.theta) / sigma
        self.clipped += abs(z) > tau
        gradient = -(z if abs(z) <= tau else tau * np.sign(z)) * x / sigma
        self.theta = self.project(self.theta - np.linalg.solve(self.V, gradient), self.V)


class MLogB(Model):
    def __init__(self, factor, alpha, reg):
        self.factor, self.alpha, self.reg = factor, alpha, reg
        self.V, self.theta = reg * np.eye(d), np.zeros(d)

    def beta(self, t):
        A = (np.log(2) + 2 * np.log(1 + 2 * t)) * (
            1.25 + 4 * np.log((1 + 2 * t) ** 0.5 / DELTA)
        ) + 2
        B = np.sqrt(6) * (7 * self.alpha / 6) * d * np.log(1 + (t + 1) * L**2 / 4 / (2 * self.reg))
        return self.factor * np.sqrt(4 * self.reg * S**2 + self.alpha * (A + B))

    def hessian(self, x):
        return expit(x @ self.theta) * expit(-x @ self.theta) * np.outer(x, x)

    def learn(self, x, r):
        eta = self.alpha / 2
        tilde = self.V + eta * self.hessian(x)
        step = eta * np.linalg.solve(tilde, (expit(x @ self.theta) - r) * x)
        self.theta = self.project(self.theta - step, tilde)
        self.V, self.t = self.V + self.hessian(x), self.t + 1


ALPHA = 2 * (1 + S * L) + np.log(2)
HVT = P.HvtUCB(epsilon=0.6, nu=0.4, delta=DELTA, scale=0.7, **BOUNDS)
MLOGB = P.OFULMLogB(delta=DELTA, scale=0.7, **BOUNDS)
CASES = {
    "Hvt": (HEAVY, HVT, lambda: Hvt(0.7 * 3e-4, d / S**2)),
    "MLogB": (CLICKS, MLOGB, lambda: MLogB(0.7 * 0.05, 2, d / S**2)),
    "Hvt as published": (
        HEAVY,
        P.HvtUCB(preset="theory", nu=0, **BOUNDS),
        lambda: Hvt(1, d, epsilon=1, nu=0, delta=1 / (8 * T)),
    ),
    "MLogB as published": (
        CLICKS,
        MLOGB.replace(preset="theory", scale=1),
        lambda: MLogB(1, ALPHA, L**2 * 28 * d * ALPHA),
    ),
    "MLogB with its own λ": (
        CLICKS,
        MLOGB.replace(preset="theory", scale=0.1, reg=0.3),
        lambda: MLogB(0.1, ALPHA, 0.3),
    ),
}


@pytest.mark.parametrize("actions", ["cube", RESTING.actions], ids=["fresh", "resting"])
@pytest.mark.parametrize("case", CASES)
def test_every_round_follows_the_paper(case, actions):
    env, policy, model = CASES[case]
    env, model = env.replace(actions=actions), model()
    rounds, result = play(env, policy, T, events=[bl.Shift(180, -env.theta)])
    for r in rounds:
        assert_best(model.index(r.actions), r.arm)
        model.learn(r.actions[r.arm], r.reward)
        assert_published(result, r.t, [model.fit()])
    assert model.projected or "published" in case
    assert model.clipped or case != "Hvt"


@pytest.mark.long
@pytest.mark.parametrize("delay", [7, bl.delays.Geometric(6), bl.delays.Batches(9)], ids=repr)
@pytest.mark.parametrize("case", ["Hvt", "MLogB"])
def test_late_rewards_are_learnt_in_the_order_of_play(case, delay):
    env, policy, model = CASES[case]
    model, heard = model(), {}
    rounds, result = play_late(env, policy, delay, T)
    for r, arriving in rounds:
        assert_best(model.index(r.actions), r.arm)
        heard |= {s.t: s for s in arriving}
        while s := heard.get(model.t + 1):
            model.learn(s.actions[s.arm], s.reward)
        assert_published(result, r.t, [model.fit()])


@pytest.mark.parametrize("case", ["Hvt", "MLogB"])
def test_the_papers_confidence_set_holds_theta(case):
    env, policy, _ = CASES[case]
    policy = policy.replace(preset="theory", scale=1, theta_bound=3)
    assert bl.run(env, {"it": policy}, 2000, replicates=10).trace("it", "covered").all()


def test_on_two_arms_hvt_ucb_seldom_keeps_to_the_worse():
    env = bl.envs.MultiArmed([0, 0.5])
    result = bl.run(env, {"it": P.HvtUCB()}, 1500, replicates=200, record=[1500])
    assert np.mean(result.pulls["it"][:, -1, 0] > 750) < 0.02


def test_one_wild_reward_hardly_moves_hvt_ucb():
    agent, actions = P.HvtUCB(nu=1, theta_bound=2).agent(dim=2, horizon=2000), np.eye(2)
    for t in range(2000):
        agent.learn(t % 2, 0.5 if t < 1999 else 1e12, actions)
    np.testing.assert_allclose(agent.published()["theta"], 0.5, atol=0.4)


@pytest.mark.parametrize("policy", [P.HvtUCB(), P.OFULMLogB()], ids=repr)
def test_the_ball_follows_theta_and_an_event_beyond_it_is_refused(policy):
    env = bl.envs.Linear([6, -8], link="logistic" if "Log" in policy.name else "identity")
    estimate = bl.run(env, {"it": policy}, 3000).trace("it", "theta")[0, -1]
    assert np.linalg.norm(estimate) > 5
    with pytest.raises(ValueError, match="give it theta_bound="):
        bl.Simulation(env, policy, horizon=9, events=[bl.Shift(5, 9 * env.theta)])

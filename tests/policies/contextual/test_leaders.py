"""FTRL-LC and its baselines against NumPy transcriptions, round by round."""

import itertools
from math import ceil, log, sqrt

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import entr, softmax

import banditlab as bl
from banditlab.kernels.random import random_at, seed_key
from banditlab.policies import FTRLLC, ContextualTsallisINF, RealLinEXP3, RobustLinEXP3
from banditlab.problem.turn import POLICY_STREAM, stream_key
from tests.support import directions, play

THETA = np.array([[0.3, 0.1], [-0.2, 0.25], [0.05, -0.3]])
POINTS = directions(0, 50, 110, 200) * [[1], [0.6], [0.9], [0.8]]
ENVIRONMENTS = {
    "finite": bl.envs.Contextual(THETA, contexts=POINTS),
    "scaled": bl.envs.Contextual(THETA, contexts=7 * POINTS),
    "box": bl.envs.Contextual(THETA),
    "ball": bl.envs.Contextual(np.c_[THETA, [0.1, 0, -0.1]], contexts=bl.contexts.Ball(3)),
}
every_environment = pytest.mark.parametrize("env", ENVIRONMENTS.values(), ids=list(ENVIRONMENTS))


def exponential(scores):
    return softmax(-scores)


def tsallis(scores):
    gaps = scores - scores.min()
    nu = brentq(lambda nu: ((gaps + nu) ** -2).sum() - 1, 0.5, len(gaps), xtol=1e-14)
    return (gaps + nu) ** -2


class Transcription:
    """What the four algorithms share, in plain NumPy. Their schedules are in the tests."""

    def __init__(self, env, policy, horizon, weights=exponential):
        if env.contexts.support is not None and hasattr(policy, "nodes"):
            policy = policy.replace(nodes=None)
        self.rounds, self.result = play(env, policy, horizon)
        self.law, self.weights = env.contexts, weights
        self.K, self.d = env.theta.shape
        self.scale, self.loss_scale = self.law.norm_bound, (policy.bounds or env.bounds)[1]
        nodes, self.masses = self.law.nodes(getattr(policy, "nodes", None) or 32 * self.d)
        self.nodes = nodes / self.scale
        self.moment = self.nodes.T * self.masses @ self.nodes
        self.lam = np.linalg.eigvalsh(self.moment)[0]
        self.Theta = np.zeros((self.K, self.d))

    def p(self, x):
        return self.weights(self.eta * self.Theta @ x)

    def pi(self, x):
        return (1 - self.gamma) * self.p(x) + self.gamma / self.K

    def covariance(self, arm):
        chances = [self.pi(z)[arm] for z in self.nodes]
        return self.nodes.T * (self.masses * chances) @ self.nodes

    def expected(self, now, M):
        s, vectors = np.linalg.eigh(self.covariance(now.arm))
        return vectors * ((1 - (1 - s / 2) ** (M + 1)) / s) @ vectors.T

    def mgr(self, now, M):
        """The matrix form, with all M factors, on the policy's own random numbers."""
        product, total = np.eye(self.d), np.eye(self.d)
        with np.errstate(over="ignore"):
            random = random_at(stream_key(seed_key(0), 0, POLICY_STREAM), now.t, bl.Counter())
            random.uniform()  # chose the arm
            random, sampler, z = random.stream(1), self.law.sampler(), np.zeros(self.d)
            for _ in range(M):
                sampler.draw(random, z)
                z /= self.scale
                B = (random.uniform() < self.pi(z)[now.arm]) * np.outer(z, z)
                product = product @ (np.eye(self.d) - B / 2)
                total += product
        return total.T / 2

    def check(self, now, inverse, **traces):
        """Compare one round, learn from it, and return the entropy."""
        x = now.context / self.scale
        entropy = entr(self.p(x)).sum()
        assert now.propensity == pytest.approx(self.pi(x)[now.arm], rel=1e-6)
        self.Theta[now.arm] += -now.reward / self.loss_scale * inverse @ x
        theta = self.Theta / now.t * self.loss_scale / self.scale
        traces |= {"eta": self.eta, "gamma": self.gamma, "entropy": entropy, "theta": theta}
        assert set(traces) <= set(self.result.traces("it"))
        for name, value in traces.items():
            found = self.result.trace("it", name)[0, now.t - 1]
            np.testing.assert_allclose(found, value, 1e-6, 1e-7, err_msg=f"{name}, round {now.t}")
        return entropy


def check_ftrl_lc(env, policy, horizon):
    it = Transcription(env, policy, horizon)
    K, d, lam, log_T = it.K, it.d, it.lam, log(policy.horizon or horizon)
    c1, floor, c_alpha, estimator = sqrt(K * d / log(K)) / 2, 0, 0.1, "expected"
    if policy.preset == "theory":
        c1 = sqrt((3 * K * d + 2 * K * log_T / lam) * log_T / log(K))
        floor, c_alpha, estimator = 8 * K / lam * log_T, 4, "mgr"
    c1, c_alpha = policy.c1 or c1, policy.c_alpha or c_alpha
    floor = floor if policy.floor is None else policy.floor
    beta, S = c1, 0
    for now in it.rounds:
        t = now.t
        it.eta = 1 / max(2, floor, 2 * c1 * sqrt(t) if policy.frozen else beta)
        it.gamma = min(0.5, c_alpha * K * log(t) / lam * it.eta)
        exact = 4 * K * log(t) / (it.gamma * lam) if t > 1 else 1
        M = int(it.result.trace("it", "resamples")[0, t - 1])
        assert M in (ceil(exact * (1 - 1e-7)), ceil(exact * (1 + 1e-7)))  # it may be whole
        S += it.check(now, getattr(it, policy.estimator or estimator)(now, M))
        beta += c1 / sqrt(1 + S / log(K))
    return it.result


@every_environment
@pytest.mark.parametrize(
    ("policy", "horizon"),
    [
        (FTRLLC(nodes=16), 150),
        (FTRLLC(c1=0.3, floor=5, c_alpha=0.02, nodes=12, bounds=(-4, 4)), 150),
        (FTRLLC(frozen=True, c1=0.8, nodes=12), 100),
        (FTRLLC("theory", "expected", horizon=5000, nodes=12), 150),
        (FTRLLC("theory", "expected", floor=0, nodes=12), 30),
        (FTRLLC("theory"), 6),
        (FTRLLC(estimator="mgr", c1=0.9, c_alpha=0.15), 10),
    ],
    ids=repr,
)
def test_ftrl_lc(env, policy, horizon):
    check_ftrl_lc(env, policy, horizon)


def test_ftrl_lc_while_an_arm_rests_for_long():
    env = bl.envs.Contextual([[-0.5, -0.5], [0.5, 0.5]], contexts=np.eye(2))
    result = check_ftrl_lc(env, FTRLLC(), 1500)
    assert result.pulls["it"][0, -1, 1] < 100


@every_environment
@pytest.mark.parametrize(
    ("policy", "T"),
    [
        (RealLinEXP3(nodes=12), 100),
        (RealLinEXP3(eta=0.2, gamma=0.3, resamples=5, nodes=12), 100),
        (RealLinEXP3(eta=0.2, gamma=0.3, resamples=0), 20),
        (RealLinEXP3(estimator="mgr", eta=0.1, resamples=20), 60),
    ],
    ids=repr,
)
def test_real_linexp3(env, policy, T):
    it = Transcription(env, policy, T)
    it.eta = policy.eta or sqrt(log(it.K) / (it.d * it.K * T * log(T)))
    it.gamma = policy.gamma or sqrt(log(T) / T)
    M = ceil(it.K * log(T) / (it.gamma * it.lam)) if policy.resamples is None else policy.resamples
    for now in it.rounds:
        it.check(now, getattr(it, policy.estimator)(now, M), resamples=M)


@every_environment
@pytest.mark.parametrize("policy", [RobustLinEXP3(horizon=900), RobustLinEXP3(eta=0.1, gamma=0.2)])
def test_robust_linexp3(env, policy):
    it, T = Transcription(env, policy, 150), 900
    it.eta = policy.eta or T ** (-2 / 3) * (it.K * it.d) ** (-1 / 3) * log(it.K) ** (2 / 3)
    it.gamma = policy.gamma or (it.K * it.d * log(it.K) / T) ** (1 / 3)
    for now in it.rounds:
        it.check(now, np.linalg.inv(it.moment) / it.pi(now.context / it.scale)[now.arm])


@every_environment
@pytest.mark.parametrize(("c_eta", "c_gamma"), [(1, 4), (2.5, 0.7)])
def test_contextual_tsallis_inf(env, c_eta, c_gamma):
    policy = ContextualTsallisINF(c_eta=c_eta, c_gamma=c_gamma, nodes=12)
    it = Transcription(env, policy, 170, tsallis)
    for now in it.rounds:
        it.eta = c_eta * it.K**0.25 / sqrt(it.d * now.t)
        it.gamma = min(0.5, c_gamma * it.K / (it.lam * now.t))
        it.check(now, np.linalg.inv(it.covariance(now.arm)))
    assert it.gamma < 0.5


@pytest.mark.parametrize("name", ["finite", "box", "ball"])
@pytest.mark.parametrize("M", [3, 40, 2000])
def test_the_mean_of_sampled_resampling_is_its_closed_form(name, M):
    """Two rounds: the second resamples under a π that depends on the context."""
    env = ENVIRONMENTS[name].replace(noise=0)
    policy, n = RealLinEXP3(estimator="mgr", eta=1.5, gamma=0.3, resamples=M), 1000
    result = bl.run(env, {"it": policy}, 2, replicates=n, record=[1, 2], history=True)
    scale, second = env.contexts.norm_bound, result.history("it")[:, 1]
    before, after = np.moveaxis(result.trace("it", "theta") * scale, 1, 0)
    sampled = (2 * after - before)[range(n), second.arm]

    nodes, masses = env.contexts.nodes(512)
    z = nodes / scale
    pi = 0.7 * softmax(-1.5 * before @ z.T, axis=1)[range(n), second.arm] + 0.1
    s, vectors = np.linalg.eigh(np.einsum("rj,ja,jb->rab", pi * masses, z, z))
    inverse = vectors * ((1 - (1 - s / 2) ** (M + 1)) / s)[:, None] @ vectors.swapaxes(1, 2)
    mean = np.einsum("rab,rb,r->ra", inverse, second.context / scale, second.feedback)
    # Along its own mean, so that errors of one sign cannot cancel over the contexts.
    ratio = (sampled * mean).sum(axis=1) / (mean * mean).sum(axis=1)
    error = ratio.std() / sqrt(n)
    assert abs(ratio.mean() - 1) < 4 * error < 0.12
    difference = sampled - mean
    assert (np.abs(difference.mean(axis=0)) < 4 * difference.std(axis=0) / sqrt(n)).all()


POLICIES = [FTRLLC(), RealLinEXP3(), RobustLinEXP3(), ContextualTsallisINF()]
every_policy = pytest.mark.parametrize("policy", POLICIES, ids=repr)


@every_policy
def test_the_units_of_contexts_and_losses_do_not_matter(policy):
    plain = ENVIRONMENTS["finite"]
    scaled = bl.envs.Contextual(THETA / 2, contexts=8 * POINTS, noise=bl.noise.Uniform(2))
    first = bl.run(plain, {"it": policy}, 500)
    second = bl.run(scaled, {"it": policy.replace(bounds=(-4, 4))}, 500)
    np.testing.assert_array_equal(first.pulls["it"], second.pulls["it"])
    np.testing.assert_allclose(first.trace("it", "theta"), 2 * second.trace("it", "theta"))


@every_policy
def test_arms_are_played_as_often_as_their_propensities_say(policy):
    lines = bl.run(ENVIRONMENTS["box"], {"it": policy}, 20_000, history=True).history("it")[0]
    for arm in range(3):
        weights = (lines.arm == arm) / lines.propensity
        assert abs(weights.mean() - 1) < 4 * weights.std() / sqrt(len(weights))


@every_policy
def test_on_a_multi_armed_bandit_the_estimates_are_of_rewards(policy):
    env = bl.envs.MultiArmed([0.2, 0.8], noise=bl.noise.Bernoulli())
    result = bl.run(env, {"it": policy}, 5000, replicates=20)
    assert result.trace("it", "theta")[:, -1, :, 0].mean(axis=0) == pytest.approx(
        env.means, abs=0.1
    )
    assert result.final("it").mean() < 1500 / 2  # half of what uniform play costs


@every_policy
@pytest.mark.parametrize(
    ("env", "message"),
    [
        (bl.envs.Contextual(THETA, contexts=[[1, 1], [-1, -1]]), "singular: drop the redundant"),
        (bl.envs.Contextual(THETA[:1]), "at least 2 arms"),
        (bl.envs.Linear([1, 0]), "needs a context, but .* use a linear policy"),
    ],
)
def test_an_environment_that_does_not_fit_is_refused(policy, env, message):
    with pytest.raises(ValueError, match=message):
        bl.Simulation(env, policy, horizon=100)


@pytest.mark.parametrize("policy", [FTRLLC("theory"), RealLinEXP3(eta=1), RobustLinEXP3(gamma=1)])
def test_a_missing_horizon_is_asked_for(policy):
    with pytest.raises(ValueError, match="needs a horizon: pass horizon="):
        bl.Simulation(ENVIRONMENTS["finite"], policy)
    bl.Simulation(ENVIRONMENTS["finite"], policy.replace(horizon=1))


@pytest.mark.parametrize(
    ("policy", "name", "value"),
    [
        *itertools.product([FTRLLC], ["c1", "c_alpha", "floor", "nodes"], [-1, float("nan")]),
        (FTRLLC, "preset", "fast"),
        (FTRLLC, "estimator", "exact"),
        (RealLinEXP3, "gamma", 1.5),
        (RealLinEXP3, "resamples", 2.5),
        (RobustLinEXP3, "gamma", 0),
        (ContextualTsallisINF, "c_eta", 0),
    ],
)
def test_bad_constants_are_named(policy, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        policy(**{name: value})


def test_an_agent_needs_the_law():
    with pytest.raises(ValueError, match="pass contexts="):
        FTRLLC().agent(n_arms=2, dim=2)


def test_a_count_of_resamples_that_overflows_is_refused_not_capped():
    sim = bl.Simulation(ENVIRONMENTS["finite"], FTRLLC(c_alpha=1e-20))
    with pytest.raises(ValueError, match="64 bits: raise c_alpha"):
        sim.step(5)
    with pytest.raises(ValueError, match="64 bits: raise gamma"):
        bl.Simulation(sim.env, RealLinEXP3(gamma=1e-20, horizon=100))


@pytest.mark.parametrize(
    "policy", [FTRLLC(), FTRLLC("theory", "expected"), ContextualTsallisINF()], ids=repr
)
def test_nearly_collinear_contexts_warn_of_half_uniform_play(policy):
    env = bl.envs.Contextual(THETA, contexts=directions(0, 1))
    with pytest.warns(bl.AssumptionWarning, match="half of all play be uniform") as caught:
        result = bl.run(env, {"it": policy}, 2000)
    assert len(caught) == 1
    assert result.trace("it", "gamma")[0, -1] == pytest.approx(0.5)


def test_tsallis_refuses_covariances_that_it_cannot_invert():
    env = bl.envs.Contextual(THETA, contexts=directions(0, 1e-3))
    with pytest.raises(ValueError, match="whiten the contexts"):
        bl.Simulation(env, ContextualTsallisINF())


def test_unbounded_noise_warns_once_for_all_policies():
    with pytest.warns(bl.AssumptionWarning, match="Gaussian noise is unbounded") as caught:
        bl.Simulation(bl.envs.Contextual(THETA, noise=0.5), POLICIES, horizon=100).shift(-THETA)
    assert len(caught) == 1

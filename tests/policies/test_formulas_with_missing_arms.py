"""The policies' own transcriptions, with the choice made among the arms on offer.

Those of the simplest index policies are in `test_missing_arms.py`.
"""

import numpy as np
import pytest
from scipy import stats

import banditlab as bl
from tests.policies.draws import draws
from tests.policies.linear import test_one_pass as one_pass
from tests.policies.linear import transcriptions as plain
from tests.policies.linear.test_formulas import CASES, FRESH, NOISE, RESTING, assert_published
from tests.policies.linear.transcriptions import OPTIONS, REG
from tests.policies.multi_armed import detectors
from tests.policies.multi_armed.test_randomised_policies import ENV, assert_drawn_from
from tests.support import assert_best, play

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")]
P, T = bl.policies, 120
CONTEXTUAL = bl.envs.Contextual([[-0.5, 0.3], [-0.5, -0.3], [1.2, 0.0]], noise=NOISE)
both_envs = pytest.mark.parametrize("env", [FRESH, RESTING], ids=["fresh", "resting"])


def offers(env, policy, horizon=T, events=()):
    """Each round with its arms on offer, and the result."""
    rounds, result = play(env.replace(available=0.6), policy, horizon, events=events)
    offered = result.history("it").available[0]
    assert 0.5 < offered.mean() < 0.75
    return list(zip(rounds, offered, strict=True)), result


def assert_best_on_offer(index, offered, arm):
    assert_best(np.where(offered, index, -np.inf), arm)


def follow(env, policy, new_model, horizon=T, restarts=()):
    rounds, result = offers(env, policy, horizon, [bl.Shift(80, -env.theta)])
    model = new_model()
    for r, offered in rounds:
        model = new_model() if r.t - 1 in restarts else model
        assert_best_on_offer(model.index(r.actions), offered, r.arm)
        model.learn(r.actions[r.arm], r.reward)
        if r.t not in restarts:
            assert_published(result, r.t, [model.fit()])


@both_envs
@pytest.mark.parametrize(("policy", "model"), CASES, ids=[model.__name__ for _, model in CASES])
def test_linear_policies(env, policy, model):
    follow(env, policy, lambda: model(env.dim))


@pytest.mark.parametrize("actions", ["cube", RESTING.actions], ids=["fresh", "resting"])
@pytest.mark.parametrize("case", ["Hvt", "MLogB", "LogisticUCB"])
def test_policies_that_take_one_step_a_round(case, actions):
    logistic = one_pass.CLICKS, P.LogisticUCB(**OPTIONS), lambda: plain.LogisticUCB(3)
    env, policy, new_model = one_pass.CASES.get(case, logistic)
    follow(env.replace(actions=actions), policy, new_model, one_pass.T)


@pytest.mark.parametrize(
    ("policy", "restarts"),
    [
        (P.OracleRestart(P.LinUCB(**OPTIONS)), [80]),
        (P.Restart(P.LinUCB(**OPTIONS), 37), [37, 74, 111]),
    ],
    ids=["OracleRestart", "Restart"],
)
def test_restarts(policy, restarts):
    follow(FRESH, policy, lambda: plain.LinUCB(5), restarts=restarts)


@both_envs
def test_lin_ts(env):
    model = plain.LinUCB(env.dim)
    for r, offered in offers(env, P.LinTS(reg=REG, sigma=0.3, scale=1.7))[0]:
        root = np.linalg.cholesky(model.gram(1.0))
        deviation = 0.3 * 1.7 * np.linalg.solve(root.T, draws(r.t, "normal", env.dim))
        assert_best_on_offer(r.actions @ (model.fit()[0] + deviation), offered, r.arm)
        model.learn(r.actions[r.arm], r.reward)


@pytest.mark.parametrize("case", [1, 2, 4, 6, 8, 9], ids=lambda case: CASES[case][1].__name__)
def test_per_arm_models_forget_while_their_arm_is_missing(case):
    policy, model = CASES[case]
    models = [model(2) for _ in range(3)]
    for r, offered in offers(CONTEXTUAL, P.PerArm(policy))[0]:
        assert_best_on_offer([one.index(r.context[None])[0] for one in models], offered, r.arm)
        for arm, one in enumerate(models):
            one.learn(r.context if arm == r.arm else None, r.reward)


def test_bandit_over_bandit():
    H, windows = 10, [2, 5, 9, 14, 23, 30, 40]  # as many as there are arms
    candidates = [P.SWLinUCB(window, **OPTIONS) for window in windows]
    policy = P.BanditOverBandit(candidates, block=H, sigma=0.3, scale=0.05, horizon=700)
    rounds, result = offers(FRESH, policy)
    gamma, s = np.sqrt(7 * np.log(7) / ((np.e - 1) * 70)), np.ones(7)
    Q = 0.05 * (2 * H + 1.2 * np.sqrt(H * np.log(700 / np.sqrt(H))))
    for start in range(0, T, H):
        p, block = (1 - gamma) * s / s.sum() + gamma / 7, rounds[start : start + H]
        j = np.searchsorted(np.cumsum(p), draws(start + 1, "uniform", 1)[0])
        model = plain.SWLinUCB(5)
        model.window = windows[j]
        assert result.trace("it", "playing")[0, start] == j
        np.testing.assert_allclose(result.trace("it", "chances")[0, start], p)
        for r, offered in block:
            assert_best_on_offer(model.index(r.actions), offered, r.arm)
            model.learn(r.actions[r.arm], r.reward)
        s[j] *= np.exp(gamma * (0.5 + sum(r.reward for r, _ in block) / Q) / (7 * p[j]))


SQUARE = P.SquareCB(3.0, exponent=0.7, reg=REG)


@pytest.mark.parametrize("policy", [SQUARE, P.PerArm(SQUARE)], ids=lambda policy: policy.name)
def test_square_cb_on_contexts(policy):
    models = [plain.LinGreedy(2) for _ in range(3)]
    for r, offered in offers(CONTEXTUAL, policy)[0]:
        y = np.array([model.index(r.context[None])[0] for model in models])
        best = offered & (y == y[offered].max())
        p = offered / (offered.sum() + 3.0 * (r.t - 1) ** 0.7 * abs(y[offered].max() - y))
        assert_drawn_from(p + best * (1 - p.sum()) / best.sum(), r)
        models[r.arm].learn(r.context, r.reward)


def assert_explores(epsilon, index, offered, r):
    best = offered & np.isclose(index, index[offered].max(), rtol=0, atol=1e-12)
    coin, pick = draws(r.t, "uniform", 2)
    any_arm = np.flatnonzero(offered)[int(offered.sum() * pick)]
    assert r.arm == any_arm if coin < epsilon else best[r.arm]
    chance = epsilon / offered.sum() + (1 - epsilon) * best[r.arm] / best.sum()
    assert r.propensity == pytest.approx(chance)


@pytest.mark.parametrize("policy", [P.Uniform(), P.Greedy()], ids=repr)
def test_uniform_and_greedy(policy):
    N, total = np.zeros(4), np.zeros(4)
    for r, offered in offers(ENV, policy)[0]:
        index = np.where(N > 0, total / np.maximum(N, 1), np.inf)
        if policy == P.Uniform():
            assert_explores(1, index, offered, r)
        else:
            assert_best_on_offer(index, offered, r.arm)
        N[r.arm] += 1
        total[r.arm] += r.reward


def test_gaussian_thompson_sampling():
    N, S = np.zeros(4), np.zeros(4)
    for r, offered in offers(ENV, P.ThompsonSampling(sigma=0.6))[0]:
        sample = S / (N + 1) + 0.6 * draws(r.t, "normal", 4) / np.sqrt(N + 1)
        assert_best_on_offer(sample, offered, r.arm)
        N[r.arm] += 1
        S[r.arm] += r.reward


def test_beta_thompson_sampling_plays_an_arm_as_often_as_it_is_likely_to_be_best_on_offer():
    env = bl.envs.MultiArmed([0.8, 0.5, 0.2], noise=bl.noise.Bernoulli(), available=0.6)
    result = bl.run(env, {"it": P.ThompsonSampling()}, 12, replicates=500, history=True, traces=[])
    history = result.history("it")
    played = np.eye(3)[history.arm]
    won = played * history.feedback[..., None]
    a, b = (1 + (np.cumsum(x, axis=1) - x).reshape(-1, 3, 1) for x in (won, played - won))
    offered, played = history.available.reshape(-1, 3), played.reshape(-1, 3)
    x, w = np.polynomial.legendre.leggauss(12)  # exact for these polynomials
    below = np.where(offered[..., None], stats.beta.cdf((x + 1) / 2, a, b), 1)
    others_below = below.prod(axis=1, keepdims=True) / below
    p = offered * ((stats.beta.pdf((x + 1) / 2, a, b) * others_below) @ w / 2)
    np.testing.assert_allclose(p.sum(axis=1), 1)
    assert not played[~offered].any()
    for band in np.digitize(p, [0.1, 0.3, 0.6]) == np.arange(4)[:, None, None]:
        surplus, variance = (band * (played - p)).sum(axis=0), (band * p * (1 - p)).sum(axis=0)
        assert (abs(surplus) < 4 * np.sqrt(variance)).all()


@pytest.mark.parametrize(
    "kind",
    [
        detectors.GlobalGLR,
        detectors.LocalGLR,
        detectors.MonitoredWithThreshold,
        detectors.CusumWithThreshold,
    ],
)
def test_change_detectors(kind):
    model, K = kind(), detectors.K
    rounds, result = offers(detectors.ENV, kind.policy, 450, detectors.EVENTS[:1])
    first = int(K * draws(1, "uniform", 1)[0])
    for (r, offered), detections in zip(rounds, result.trace("it", "detections")[0], strict=True):
        if isinstance(model, detectors.Cusum):
            assert_explores(detectors.alpha(5), model.index(r.t), offered, r)
        elif (j := (r.t - 1) % int(K / model.alpha())) < K and offered[(first + j) % K]:
            assert r.arm == (first + j) % K
        else:
            assert_best_on_offer(model.index(r.t), offered, r.arm)
        model.learn(r, r.t)
        assert detections == model.detections
    assert model.detections >= 1

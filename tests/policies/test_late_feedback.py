"""Each policy that takes late feedback, against its transcription under a delay."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import banditlab as bl
from tests.policies import by_round
from tests.policies.catalogue import EVERY_POLICY
from tests.policies.draws import draws
from tests.policies.linear import transcriptions as plain
from tests.policies.linear.test_formulas import CASES, FRESH, assert_published
from tests.policies.linear.transcriptions import OPTIONS, REG
from tests.policies.multi_armed import detectors
from tests.policies.multi_armed import test_index_policies as indices
from tests.policies.multi_armed.test_index_policies import BOUNDS, ENV, weighted
from tests.policies.multi_armed.test_randomised_policies import assert_drawn_from, tsallis, unit
from tests.policies.test_wrappers import CONTEXTUAL, SQUARE, inverse_gap_weights
from tests.support import arrivals, assert_best, play

pytestmark = pytest.mark.long

P = bl.policies
K, T = 4, 160
EVENTS = [bl.Shift(100, [0.1, 0.3, 0.2, 0.9])]
each_delay = pytest.mark.parametrize(
    "delay", [7, bl.delays.Geometric(6), bl.delays.Batches(9)], ids=repr
)


def play_late(env, policy, delay, horizon=T, events=()):
    """Each round with the rounds whose feedback arrives after it, and the result."""
    rounds, result = play(env, policy, horizon, events=events, delay=delay)
    arriving = [[rounds[s - 1] for s in due] for due in arrivals(delay, horizon)]
    return list(zip(rounds, arriving, strict=True)), result


def with_what_was_heard(policy, delay):
    """Each round on four arms, with the arms and rewards heard of before it, as they arrived."""
    heard = []
    for r, arriving in play_late(ENV, policy, delay, events=EVENTS)[0]:
        yield r, np.array([s.arm for s in heard], int), np.array([s.reward for s in heard])
        heard += arriving


def test_the_policies_without_a_meaning_for_it_are_refused_by_name():
    refused = {name for name, policy in EVERY_POLICY.items() if not policy.takes_late_feedback}
    contextual = {"FTRLLC", "RealLinEXP3", "RobustLinEXP3", "ContextualTsallisINF", "MWULC"}
    assert refused == contextual | {"BanditOverBandit", "BestOfBothWorlds", "LinTsallisINF"}
    reduced = P.TsallisINF(reduced_variance=True, bounds=BOUNDS)
    for policy in (reduced, P.Restart(reduced), P.OracleRestart(reduced)):
        with pytest.raises(ValueError, match="TsallisINF"):
            bl.Simulation(ENV, policy, delay=1)


@each_delay
@pytest.mark.parametrize(
    ("policy", "formula"),
    [
        (P.UCB(alpha=0.7), indices.ucb),
        (P.Greedy(), indices.greedy),
        (P.KLUCB(c=0.5, bounds=BOUNDS), indices.kl_ucb),
        (P.IMED(bounds=BOUNDS), lambda *heard: [indices.imed(*heard)]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_index_policies(policy, formula, delay):
    for r, arms, rewards in with_what_was_heard(policy, delay):
        if r.t > 1:  # where ln t = 0, and no arm has been heard from
            assert_best(sum(formula(r.t, arms, rewards)), r.arm)


@each_delay
@pytest.mark.parametrize(("policy", "formula"), by_round.FORGETTING, ids=["discount", "window"])
def test_index_policies_that_forget(policy, formula, delay):
    heard, (rounds, result) = [], play_late(ENV, policy, delay, events=EVENTS)
    for r, arriving in rounds:
        if r.t > 1:
            assert_best(sum(formula(r.t, heard)), r.arm)
        heard += arriving
        for name, expected in zip(("mean", "width"), formula(r.t + 1, heard), strict=True):
            np.testing.assert_allclose(result.trace("it", name)[0, r.t - 1], expected, atol=1e-9)


@pytest.mark.parametrize("delay", [40, bl.delays.Batches(300)], ids=repr)
def test_ucb_skips_no_comparison_that_a_late_reward_would_have_changed(delay):
    horizon, env = 20_000, bl.envs.MultiArmed([0.5, 0.45, 0.45, 0.1], noise=bl.noise.Bernoulli())
    history = bl.run(env, P.UCB(0.3), horizon, delay=delay, history=True).history("UCB")[0]
    played = np.eye(4)[history.arm]
    heard = np.cumsum([len(due) for due in arrivals(delay, horizon)])[999:-1]
    sums = (np.cumsum(x, axis=0) for x in (played, played * history.feedback[:, None]))
    N, totals = (x[heard - 1] for x in sums)
    index = totals / N + np.sqrt(0.3 * np.log(np.arange(1001, horizon + 1))[:, None] / N)
    np.testing.assert_allclose((index * played[1000:]).sum(axis=1), index.max(axis=1), rtol=1e-14)


@each_delay
def test_explore_then_commit_waits_for_enough_rewards_of_each_arm(delay):
    heard = []
    for r, arriving in play_late(ENV, P.ExploreThenCommit(pulls=5), delay, events=EVENTS)[0]:
        arms, rewards, _ = by_round.columns(by_round.unbroken(heard))
        heard += arriving
        owed = np.maximum(5 - np.bincount(arms, minlength=K), 0)
        assert_best(
            owed if owed.any() else [rewards[arms == a][:5].mean() for a in range(K)], r.arm
        )
    assert not owed.any()


@each_delay
@pytest.mark.parametrize(
    ("policy", "schedule"),
    [(P.EpsilonGreedy(0.8, decay=0.3), lambda t: 0.8 * t**-0.3), (P.Uniform(), lambda t: 1)],
)
def test_epsilon_greedy(policy, schedule, delay):
    for r, arms, rewards in with_what_was_heard(policy, delay):
        index, (coin, pick) = sum(indices.greedy(r.t, arms, rewards)), draws(r.t, "uniform", 2)
        assert r.arm == int(K * pick) if coin < schedule(r.t) else index[r.arm] == index.max()


@each_delay
def test_gaussian_thompson_sampling(delay):
    for r, arms, rewards in with_what_was_heard(P.ThompsonSampling(sigma=0.6), delay):
        N, mean = weighted(arms, rewards, np.ones(len(arms)))
        assert_best(N * mean / (N + 1) + 0.6 * draws(r.t, "normal", K) / np.sqrt(N + 1), r.arm)


@each_delay
def test_beta_thompson_sampling(delay):
    env = bl.envs.MultiArmed([0.8, 0.7, 0.75, 0.05], noise=bl.noise.Bernoulli())
    counts, (rounds, result) = np.ones((2, K)), play_late(env, P.ThompsonSampling(), delay)
    for r, arriving in rounds:
        for s in arriving:
            counts[int(s.reward == 0), s.arm] += 1
        np.testing.assert_allclose(result.trace("it", "mean")[0, r.t - 1], stats.beta.mean(*counts))


@each_delay
@pytest.mark.parametrize(
    ("policy", "x0", "chances"),
    [
        (P.EXP3(bounds=BOUNDS), 1, lambda S, t: softmax(np.sqrt(np.log(K) / (t * K)) * S)),
        (P.EXP3(0.2, bounds=BOUNDS), 0, lambda S, t: 0.8 * softmax(0.2 / K * S) + 0.2 / K),
        (P.TsallisINF(bounds=BOUNDS), 1, lambda S, t: tsallis(-S, 2 / np.sqrt(t))),
    ],
    ids=["EXP3 on losses", "EXP3 on gains", "TsallisINF"],
)
def test_importance_weights_are_those_of_the_round_played(policy, x0, chances, delay):
    S, p = np.zeros(K), {}
    for r, arriving in play_late(ENV, policy, delay, events=EVENTS)[0]:
        p[r.t] = chances(S, r.t)
        assert_drawn_from(p[r.t], r)
        for s in arriving:
            S[s.arm] += (unit(s.reward) - x0) / p[s.t][s.arm]


@each_delay
@pytest.mark.parametrize(
    "kind",
    [detectors.GlobalGLR, detectors.LocalGLR, detectors.MonitoredWithThreshold, detectors.Cusum],
)
def test_a_detector_restarts_when_the_evidence_arrives(kind, delay):
    model = kind()
    rounds, result = play_late(detectors.ENV, kind.policy, delay, 420, detectors.EVENTS[:1])
    for r, arriving in rounds:
        model.check(r)
        for s in arriving:
            model.learn(s, r.t)
        assert result.trace("it", "detections")[0, r.t - 1] == model.detections
    assert model.detections


@each_delay
@pytest.mark.parametrize(("policy", "kind"), CASES, ids=[kind.__name__ for _, kind in CASES])
def test_linear_policies(policy, kind, delay):
    model = by_round.Linear(kind, FRESH.dim)
    rounds, result = play_late(FRESH, policy, delay, events=[bl.Shift(100, -FRESH.theta)])
    for r, arriving in rounds:
        assert_best(model.after(r.t - 1).index(r.actions), r.arm)
        for s in arriving:
            model.hear(s.t, s.actions[s.arm], s.reward)
        assert_published(result, r.t, [model.after(r.t).fit()])


@each_delay
@pytest.mark.filterwarnings("ignore:.*sigma")
def test_logistic_ucb(delay):
    env = bl.envs.Linear([0.6, 0.3, -1.0], link="logistic")
    model = by_round.Linear(plain.LogisticUCB, 3)
    for r, arriving in play_late(env, P.LogisticUCB(**OPTIONS), delay)[0]:
        assert_best(model.after(r.t - 1).index(r.actions), r.arm)
        for s in arriving:
            model.hear(s.t, s.actions[s.arm], s.reward)


@each_delay
def test_lin_ts(delay):
    model = plain.LinUCB(FRESH.dim)
    for r, arriving in play_late(FRESH, P.LinTS(reg=REG, sigma=0.3, scale=1.7), delay)[0]:
        root = np.linalg.cholesky(model.gram(1.0))
        deviation = 0.3 * 1.7 * np.linalg.solve(root.T, draws(r.t, "normal", FRESH.dim))
        assert_best(r.actions @ (model.fit()[0] + deviation), r.arm)
        for s in arriving:
            model.learn(s.actions[s.arm], s.reward)


@each_delay
def test_square_cb(delay):
    model = plain.LinGreedy(FRESH.dim)
    for r, arriving in play_late(FRESH, SQUARE, delay)[0]:
        assert_drawn_from(inverse_gap_weights(model.index(r.actions), model.t), r)
        for s in arriving:
            model.learn(s.actions[s.arm], s.reward)


@each_delay
@pytest.mark.parametrize("case", [0, 2], ids=lambda case: CASES[case][1].__name__)
def test_per_arm(case, delay):
    policy, kind = CASES[case]
    models = [by_round.Linear(kind, 2) for _ in range(3)]
    for r, arriving in play_late(CONTEXTUAL, P.PerArm(policy), delay)[0]:
        assert_best([one.after(r.t - 1).index(r.context[None])[0] for one in models], r.arm)
        for s in arriving:
            for arm, one in enumerate(models):
                one.hear(s.t, s.context if arm == s.arm else None, s.reward)


@each_delay
@pytest.mark.parametrize(
    ("policy", "restarts"),
    [
        (P.Restart(P.LinUCB(**OPTIONS), 36), range(36, T, 36)),
        (P.OracleRestart(P.LinUCB(**OPTIONS)), [50, 99]),
    ],
    ids=["Restart", "OracleRestart"],
)
def test_a_restart_comes_on_time_and_ignores_feedback_from_before_it(policy, restarts, delay):
    events = [bl.Shift(50, -FRESH.theta), bl.Shift(99, FRESH.theta)]
    model, restarted = plain.LinUCB(5), 0
    for r, arriving in play_late(FRESH, policy, delay, events=events)[0]:
        if r.t - 1 in restarts:
            model, restarted = plain.LinUCB(5), r.t - 1
        assert_best(model.index(r.actions), r.arm)
        for s in arriving:
            if s.t > restarted:
                model.learn(s.actions[s.arm], s.reward)


def test_restarting_each_arms_model_is_restarting_them_all():
    inner = P.LinUCB(**OPTIONS)
    policies = [P.PerArm(P.Restart(inner, 36)), P.Restart(P.PerArm(inner), 36)]
    first, second = bl.run(CONTEXTUAL, policies, T, delay=bl.delays.Geometric(6)).regret.values()
    np.testing.assert_array_equal(first, second)


def test_no_theorem_is_drawn_under_a_delay():
    env = bl.envs.MultiArmed([0.2, 0.8], noise=bl.noise.Bernoulli())
    prompt, late = (bl.run(env, P.UCB(), 50, delay=delay) for delay in (0, 3))
    assert bl.theory.overlays(prompt, "UCB") and not bl.theory.overlays(late, "UCB")

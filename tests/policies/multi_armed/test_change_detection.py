"""The policies that test each arm for a change, against transcriptions and a published table."""

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies.multi_armed.split_points import MOST_CORNERS, new_split_points
from benchmarks.change_detection import PUBLISHED, SETTINGS
from tests.policies.multi_armed.detectors import DETECTORS, ENV, EVENTS, T
from tests.policies.multi_armed.test_index_policies import kl
from tests.support import assert_same, play

P = bl.policies


@pytest.mark.parametrize("kind", DETECTORS)
def test_every_round_follows_the_algorithm(kind):
    model, (rounds, result) = kind(), play(ENV, kind.policy, T, events=EVENTS)
    for r, detections in zip(rounds, result.trace("it", "detections")[0], strict=True):
        model.check(r)
        model.learn(r, r.t)
        assert detections == model.detections
    assert model.detections >= 1
    upper = result.trace("it", "mean")[0, -1] + result.trace("it", "width")[0, -1]
    np.testing.assert_allclose(upper, 2.5 * model.index(T + 1) - 1)


@pytest.mark.parametrize(("K", "T"), [(2, 12_000), (2, 5200), (3, 8300), (4, 6600), (5, 5000)])
def test_glr_tests_a_resting_arm_whatever_the_period_of_its_forced_rounds(K, T):
    env = ENV.replace(means=[0.1] * (K - 1) + [0.7], noise=bl.noise.Bernoulli())
    events = [bl.Shift(T // 2, [0.95, *env.means[1:]])]
    policies = {"default": P.GLRKLUCB(), "always": P.GLRKLUCB(test_every=1)}
    result = bl.run(env, policies, T, replicates=10, events=events)
    assert result.trace("default", "detections")[:, -1].min() >= 1
    assert result.final("default").mean() < 1.1 * result.final("always").mean()


def test_the_defaults_are_the_papers():
    spelt_out = P.GLRKLUCB("global", delta=T**-0.5, test_every=10, split_every=5, horizon=T)
    env = ENV.replace(means=[0.9, 0.5, 0.1], noise=bl.noise.Bernoulli())
    events = [bl.Shift(400, [0.1, 0.5, 0.9])]
    runs = [bl.run(env, {"it": p}, T, events=events) for p in (P.GLRKLUCB(), spelt_out)]
    assert_same(*runs)


@pytest.mark.parametrize("chance", [0.02, 0.5])
def test_the_best_split_is_among_the_corners(chance):
    n, splits = 3000, new_split_points(1)
    S = np.cumsum(np.random.default_rng(0).random(n) < chance)

    def statistic(s):
        return s * kl(S[s - 1] / s, S[-1] / n) + (n - s) * kl(
            (S[-1] - S[s - 1]) / (n - s), S[-1] / n
        )

    for s in range(1, n):
        splits.add(0, s, S[s - 1])
    corners = np.concatenate([splits.s[0, i, : splits.corners[0, i]] for i in (0, 1)]).astype(int)
    assert len(corners) < 40
    assert statistic(corners).max() == pytest.approx(statistic(np.arange(1, n)).max())


def test_a_hull_with_too_many_corners_keeps_its_ends():
    splits = new_split_points(1)
    for s in range(1, 1000):
        splits.add(0, s, s * s / 2000)
    kept = splits.s[0, 0, : splits.corners[0, 0]]
    assert MOST_CORNERS // 2 <= len(kept) <= MOST_CORNERS and kept[[0, -1]].tolist() == [1, 999]


@pytest.mark.parametrize("mean", [0.0, 0.3, 1.0])
def test_constant_rewards_raise_no_alarm(mean):
    env, options = bl.envs.MultiArmed([mean] * 2, noise=0), {"bounds": (0, 1)}
    policies = [P.GLRKLUCB(**options), P.MUCB(**options), P.CUSUMUCB(**options)]
    result = bl.run(env, policies, 50_000)
    assert not any(result.trace(label, "detections").any() for label in result.labels)


@pytest.mark.parametrize("policy", [P.GLRKLUCB(), P.MUCB(), P.CUSUMUCB()], ids=repr)
def test_a_horizon_is_needed(policy):
    with pytest.raises(ValueError, match=f"{policy.name} needs a horizon"):
        policy.agent(n_arms=2)


def test_more_changes_than_rounds_are_refused():
    with pytest.raises(ValueError, match="changes=11 can't happen in a horizon of 10"):
        P.CUSUMUCB(changes=11).agent(n_arms=2, horizon=10)


@pytest.mark.parametrize("name", ["piecewise1", "piecewise2"])
def test_the_published_regrets(name):
    """Within four standard errors of the difference; the benchmark takes more replicates."""
    result = getattr(bl.scenarios, name)().run(replicates=100, record=[5000])
    for label, row in PUBLISHED.items():
        mean, deviation = row[SETTINGS.index((name, 5000))]
        error = deviation * np.sqrt(1 / 100 + 1 / 1000)
        assert result.final(label).mean() == pytest.approx(mean, abs=4 * error), label

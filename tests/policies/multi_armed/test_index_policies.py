"""The deterministic K-armed policies, round by round against their formulas."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

import banditlab as bl
from banditlab.policies.multi_armed.kl_ucb import kl_upper
from banditlab.problem.turn import new_turn
from tests.support import assert_best, play

P = bl.policies
# The last arm is so poor that it rests for long, and later it becomes the best.
ENV = bl.envs.MultiArmed([0.9, 0.7, 0.8, -0.6], noise=bl.noise.Uniform(0.3))
EVENTS = [bl.Shift(450, [0.1, 0.3, 0.2, 0.9])]
BOUNDS = (-1.0, 1.5)


def weighted(arms, rewards, weights):
    N = np.bincount(arms, weights, 4)
    return N, np.bincount(arms, weights * rewards, 4) / np.where(N > 0, N, 1)


def over(level, N):
    return np.where(N > 0, level / np.where(N > 0, N, 1), np.inf)


def ucb(t, arms, rewards):
    N, mean = weighted(arms, rewards, np.ones(len(arms)))
    return mean, np.sqrt(over(0.7 * np.log(t), N))


def greedy(t, arms, rewards):
    N, mean = weighted(arms, rewards, np.ones(len(arms)))
    return mean, over(0, N)


def discounted(t, arms, rewards):
    N, mean = weighted(arms, rewards, 0.98 ** np.arange(len(arms))[::-1])
    return mean, 2 * 2.5 * np.sqrt(over(0.01 * np.log(max(N.sum(), 1)), N))


def sliding(t, arms, rewards):
    N, mean = weighted(arms[-70:], rewards[-70:], np.ones(len(arms[-70:])))
    return mean, 2.5 * np.sqrt(over(0.05 * np.log(min(t, 70)), N))


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def largest_mean(p, level):
    top = 1 - 1e-15
    if level == np.inf or kl(p, top) <= level:
        return 1.0 if level < np.inf else np.inf
    return brentq(lambda q: kl(p, q) - level, p, top, xtol=1e-14)


def kl_ucb(t, arms, rewards):
    N, mean = weighted(arms, rewards, np.ones(len(arms)))
    level = np.log(t) + (0.5 * np.log(np.log(t)) if t >= 3 else 0)
    q = np.array(list(map(largest_mean, (mean + 1) / 2.5, over(level, N))))
    return mean, 2.5 * q - 1 - mean


def longest_rest(arms):
    return max(np.diff([-1, *np.flatnonzero(arms == a), len(arms)]).max() for a in range(4))


@pytest.mark.parametrize(
    ("policy", "formula"),
    [
        (P.UCB(alpha=0.7), ucb),
        (P.Greedy(), greedy),
        (P.KLUCB(c=0.5, bounds=BOUNDS), kl_ucb),
        (P.DiscountedUCB(0.98, xi=0.01, bounds=BOUNDS), discounted),
        (P.SlidingWindowUCB(70, xi=0.05, bounds=BOUNDS), sliding),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_every_round_follows_the_formula(policy, formula):
    rounds, result = play(ENV, policy, 600, events=EVENTS)
    arms, rewards = np.array([r.arm for r in rounds]), np.array([r.reward for r in rounds])
    published = np.stack([result.trace("it", name)[0] for name in ("mean", "width")], axis=1)
    for n in range(1, 600):
        mean, width = formula(n + 1, arms[:n], rewards[:n])
        assert_best(mean + width, arms[n])
        np.testing.assert_allclose(published[n - 1], [mean, width], rtol=1e-9, atol=1e-9)
    assert longest_rest(arms) > 70


def imed(t, arms, rewards):
    """Minus the index."""
    N, mean = weighted(arms, (rewards + 1) / 2.5, np.ones(len(arms)))
    return np.where(N > 0, -N * kl(mean, mean.max()) - np.log(np.maximum(N, 1)), np.inf)


def test_imed():
    rounds, _ = play(ENV, P.IMED(bounds=BOUNDS), 600, events=EVENTS)
    arms, rewards = np.array([r.arm for r in rounds]), np.array([r.reward for r in rounds])
    for n in range(1, 600):
        assert_best(imed(n + 1, arms[:n], rewards[:n]), arms[n])
    assert longest_rest(arms) > 70


def test_imed_has_the_regret_of_its_papers_figure():
    env = bl.envs.MultiArmed([0.1] + [0.05, 0.02, 0.01] * 3, noise=bl.noise.Bernoulli())
    final = bl.run(env, P.IMED(), 20_000, replicates=100, record=[20_000]).final("IMED")
    assert abs(final.mean() - 80) < 4 * final.std() / 10 < 12


def test_imed_stays_with_an_arm_that_has_never_failed():
    env = bl.envs.MultiArmed([0.0, 1.0], noise=bl.noise.Bernoulli())
    assert bl.run(env, P.IMED(), 100).pulls["IMED"][0, -1].tolist() == [1, 99]


@pytest.mark.parametrize("alpha", [0, 0.3, 2])
@pytest.mark.parametrize("noise", [0.0, 1.0, bl.noise.Bernoulli()], ids=str)
def test_ucb_skips_no_comparison_that_would_have_gone_otherwise(alpha, noise):
    T, env = 40_000, bl.envs.MultiArmed([0.5, 0.45, 0.45, 0.1], noise=noise)
    events = [bl.Shift(25_000, [0.2, 0.3, 0.3, 0.9])]
    history = bl.run(env, P.UCB(alpha), T, events=events, history=True).history("UCB")[0]
    played = np.eye(4)[history.arm]
    N, totals = (np.cumsum(x, axis=0)[3:-1] for x in (played, played * history.feedback[:, None]))
    index = totals / N + np.sqrt(alpha * np.log(np.arange(5, T + 1))[:, None] / N)
    np.testing.assert_allclose((index * played[4:]).sum(axis=1), index.max(axis=1), rtol=1e-14)


def test_ucb_compares_again_when_it_is_taught_about_another_arm():
    ucb = P.UCB().start(bl.envs.MultiArmed([0, 0]).problem())
    turn = new_turn(1000, 2, np.eye(2), np.ones(1), None)
    for arm, reward in ((0, 5.0), (1, 0.0)):
        ucb.update(turn, arm, reward)
    assert [ucb.select(turn) for _ in range(3)] == [0, 0, 0]
    ucb.update(turn, 1, 100.0)
    assert ucb.select(turn) == 1


@pytest.mark.parametrize("p", [0, 1e-9, 0.03, 0.5, 0.97, 1 - 1e-9, 1])
@pytest.mark.parametrize("level", [1e-9, 1e-4, 0.3, 5, 40])
def test_the_kl_bound_is_found_at_the_edges_too(p, level):
    assert kl_upper(p, level) == pytest.approx(largest_mean(p, level), abs=1e-10)


def test_explore_then_commit_explores_evenly_and_never_looks_back():
    rounds, result = play(ENV, P.ExploreThenCommit(pulls=7), 600, events=EVENTS)
    arms, rewards = np.array([r.arm for r in rounds]), np.array([r.reward for r in rounds])
    assert (np.sort(arms[:28].reshape(7, 4)) == np.arange(4)).all()
    _, mean = weighted(arms[:28], rewards[:28], np.ones(28))
    assert set(arms[28:]) == {mean.argmax()}
    np.testing.assert_allclose(result.trace("it", "mean")[0, -1], mean)


@pytest.mark.parametrize("policy", [P.UCB(), P.EpsilonGreedy(1), P.ExploreThenCommit(pulls=3)])
def test_the_order_of_rewards_breaks_no_tie(policy):
    first, last = (feed(policy, rewards)["mean"] for rewards in ([1, 0, 0], [0, 0, 1]))
    assert first == last == 1 / 3


def test_explore_then_commit_takes_its_length_from_a_horizon():
    own = P.ExploreThenCommit(horizon=100)
    pulls = bl.run(ENV, {"own": own, "run's": P.ExploreThenCommit()}, 1000).pulls
    assert pulls["own"][0, -1].min() == 9  # ⌈25^(2/3)⌉
    assert pulls["run's"][0, -1].min() == 40  # ⌈250^(2/3)⌉
    with pytest.raises(ValueError, match=r"pulls=.*needs a horizon"):
        bl.Simulation(ENV, P.ExploreThenCommit())


def feed(policy, rewards):
    """One arm, whose rewards are these; None is a round without feedback."""
    agent = policy.agent(n_arms=1, bounds=(0, 1))
    for reward in rewards:
        agent.select()
        agent.skip() if reward is None else agent.update(reward)
    return agent.published()


def test_discounts_count_rounds_without_feedback():
    seen = feed(P.DiscountedUCB(0.5), [1.0, None, 0.0])
    assert seen["mean"] == pytest.approx([0.25 / 1.25])
    assert seen["width"] == pytest.approx([2 * np.sqrt(0.6 * np.log(1.25) / 1.25)])


def test_windows_count_rounds_without_feedback():
    assert feed(P.SlidingWindowUCB(3), [1.0, 0.5, None, 0.0])["mean"] == pytest.approx([0.25])
    assert feed(P.SlidingWindowUCB(3), [1.0, None, None, None])["width"] == [np.inf]


def test_a_huge_reward_leaves_the_window_without_a_trace():
    assert feed(P.SlidingWindowUCB(3), [1e30, 0.25, 0.5, 0.75])["mean"] == [0.5]


def test_feedback_beyond_the_bounds_is_clipped_with_a_warning():
    env = bl.envs.MultiArmed([3.0, -2.0], noise=0)
    with pytest.warns(bl.AssumptionWarning, match="clipped"):
        result = bl.run(env, P.KLUCB(bounds=(0, 1)), 10)
    assert result.trace("KLUCB", "mean")[0, -1].tolist() == [1, 0]

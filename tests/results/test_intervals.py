"""Intervals on lopsided regrets, such as those of a policy that now and then commits wrongly."""

import dataclasses
import pickle

import numpy as np
import pytest
from scipy import stats

import banditlab as bl

FAILS, GAP = 0.03, 0.4


@pytest.fixture(scope="module")
def having():
    """A result with these final regrets for "it", and none for "best"."""
    policies = dict.fromkeys(["it", "best"], bl.policies.UCB())
    result = bl.run(bl.envs.MultiArmed([0, 1]), policies, 1)

    def make(final, T=1, seed=0):
        regret = {"it": final[:, None], "best": 0 * final[:, None]}
        changes = {"rounds": np.array([T]), "replicates": len(final), "seed": seed}
        return dataclasses.replace(result, regret=regret, **changes)

    return make


def coverage(interval, truth, n):
    """Exactly, over the binomial number of failures among n replicates."""
    counts = np.arange(stats.binom.ppf(0.999, n, FAILS) + 1)
    found = [interval(np.arange(n) < count) for count in counts]
    return stats.binom.pmf(counts, n, FAILS) @ [one.low <= truth <= one.high for one in found]


@pytest.mark.parametrize("n", [100, 150, 300, 1000, 3000])
def test_a_comparison_covers_rare_failures(having, n):
    def interval(failed):
        return having(4 + 800.0 * failed).compare("it", "best")

    assert 0.93 < coverage(interval, 4 + 800 * FAILS, n) < 0.99


@pytest.mark.parametrize("n", [100, 300])
def test_a_growth_rate_covers_rare_failures(having, n):
    def interval(failed):
        runs = [having(4 + GAP * T * failed, T) for T in (100, 10_000)]
        return bl.theory.growth_rate(runs, "it", kind="regret")

    truth = np.log((4 + GAP * FAILS * 10_000) / (4 + GAP * FAILS * 100)) / np.log(100)
    assert 0.93 < coverage(interval, truth, n) < 0.995


def test_regrets_that_are_not_lopsided_get_students_interval(having):
    final = stats.norm.ppf(np.linspace(0.05, 0.95, 12)) + 5
    found = having(final).compare("it", "best", level=0.9)
    expected = stats.ttest_1samp(final, 0).confidence_interval(0.9)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_the_far_end_is_clopper_and_pearsons_and_turns_with_the_order(having):
    result = having(1.0 * (np.arange(200) < 4))
    found, turned = result.compare("it", "best"), result.compare("best", "it")
    assert found.high == pytest.approx(stats.binomtest(4, 200).proportion_ci().high, rel=0.02)
    assert (turned.low, turned.high) == pytest.approx((-found.high, -found.low))


def test_a_comparison_says_what_it_could_have_missed_and_still_unpacks(having):
    found = pickle.loads(pickle.dumps(having(np.ones(20)).compare("it", "best")))
    assert tuple(found) == (1, 1, 1, 0)
    assert (1 - found.could_miss) ** 20 == pytest.approx(0.05)
    assert "Of dynamic regret, with a 95% interval. 20 replicates" in str(found)
    assert "up to 14% of runs" in str(found)


def test_a_mean_that_may_be_negative_leaves_a_growth_rate_unbounded(having):
    runs = [having(np.ones(20), 10), having(np.r_[-15, np.ones(19)], 100)]
    fit = bl.theory.growth_rate(runs, "it", kind="regret")
    assert fit.low == -np.inf < fit.slope < fit.high < np.inf

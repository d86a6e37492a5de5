import dataclasses

import numpy as np
import pytest

import banditlab as bl
from banditlab.theory import growth_rate

HORIZONS = np.array([100, 1000, 10_000])


@pytest.fixture(scope="module")
def runs():
    """Results with given final regrets, horizons × replicates."""
    result = bl.run(bl.envs.MultiArmed([0, 1]), {"it": bl.policies.UCB()}, 1)

    def make(finals, seeds=(0, 0, 0)):
        return [
            dataclasses.replace(
                result,
                rounds=np.array([T]),
                replicates=len(final),
                seed=seed,
                hindsight_regret={"it": np.array(final)[:, None]},
            )
            for T, final, seed in zip(HORIZONS, finals, seeds, strict=True)
        ]

    return make


def test_a_factor_that_a_replicate_keeps_at_every_horizon_leaves_no_doubt(runs):
    fit = growth_rate(runs(np.outer(HORIZONS**0.5, [1, 2, 7])), "it")
    assert fit == pytest.approx((0.5, 0.5, 0.5, 0))
    assert str(fit) == "0.50 [0.50, 0.50] in hindsight regret"


@pytest.mark.parametrize(
    ("seeds", "shared"), [((0, 0, 0), 0.0), ((0, 0, 0), 0.4), ((1, 2, 3), 0.0)]
)
def test_the_interval_covers_as_often_as_it_says(runs, seeds, shared):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        noise = np.exp(0.3 * rng.normal(size=(3, 20)) + shared * rng.normal(size=20))
        fit = growth_rate(runs(HORIZONS[:, None] ** 0.7 * noise, seeds), "it", level=0.9)
        covered.append(fit.low < 0.7 < fit.high)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.035)


def test_what_has_no_rate_is_refused(runs):
    good = runs(np.ones((3, 2)))
    for results, message in [
        (good[:1], "two or more different lengths"),
        (good + good[:1], "each once"),
        (runs(np.ones((3, 1))), "at least 2 replicates"),
        (runs([[1, 1], [-3, 1], [1, 1]]), "-1 at horizon 1,000, which has no logarithm"),
    ]:
        with pytest.raises(ValueError, match=message):
            growth_rate(results, "it")
    with pytest.raises(TypeError, match="one Result for each horizon"):
        growth_rate(good[0], "it")

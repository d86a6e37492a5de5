import numpy as np
import pandas as pd
import pytest
from scipy import stats

from banditlab.data import evaluate, read_log
from banditlab.data.intervals import estimate_mean
from tests.data.test_estimators import Line


def clicks(count, n):
    return (np.arange(n) < count).astype(float)


@pytest.mark.parametrize("count", [0, 1, 3, 12, 399, 400])
def test_rare_clicks_get_clopper_and_pearsons_interval(count):
    _, *interval = estimate_mean(clicks(count, 400), (0, 1), 0.95)
    exact = stats.binomtest(count, 400).proportion_ci()
    assert interval == pytest.approx([exact.low, exact.high], abs=1e-4)


@pytest.mark.parametrize("n", [30, 400, 3000])
def test_the_exact_coverage_at_every_click_rate(n):
    counts = np.arange(n // 2 + 1) if n > 400 else np.arange(n + 1)
    _, low, high = np.transpose([estimate_mean(clicks(k, n), (0, 1), 0.95) for k in counts])
    for rate in np.geomspace(1e-4, 0.4, 300):
        assert stats.binom.pmf(counts, n, rate) @ ((low <= rate) & (rate <= high)) > 0.93


def test_estimates_of_a_rare_click_rate_cover_it_and_stay_narrow():
    rng, tables = np.random.default_rng(0), []
    for _ in range(200):
        frame = pd.DataFrame(
            {"arm": rng.integers(5, size=2000), "reward": rng.random(2000) < 0.004}
        )
        tables.append(evaluate(read_log(frame, propensity=0.2), [1, 0, 0, 0, 0], Line()))
    _, low, high = np.array(tables).T
    assert (((low <= 0.004) & (high >= 0.004)).mean(axis=1) >= 0.93).all()
    # Clopper and Pearson's interval for the arm's 400 rows is 0.0155 wide on average.
    assert ((high - low).mean(axis=1) < [0.017, 0.017, 0.025, 0.017]).all()
    assert (high > 0).all()


@pytest.mark.filterwarnings("ignore::banditlab.data.DataWarning")
@pytest.mark.parametrize(("chance", "sign"), [(0.01, 1), (0.01, -1), (1e-5, 1)])
def test_intervals_allow_for_large_weights_that_the_log_only_implies(chance, sign):
    rng, tables, truth = np.random.default_rng(0), [], sign * (0.03 * 0.8 + 0.97 * 0.2)
    for _ in range(100):
        niche = rng.random(2000) < 0.03
        first = np.where(niche, chance, 0.9)
        arm = (rng.random(2000) > first).astype(int)
        reward = sign * (rng.random(2000) < np.where(niche, 0.8, 0.2))
        rows = {"arm": arm, "reward": reward, "propensity": np.where(arm, 1 - first, first)}
        table = evaluate(read_log(pd.DataFrame(rows)), [1, 0], [0.2 * sign] * 2)
        tables.append(table.drop("dm"))
    _, low, high = np.array(tables).T
    assert (((low <= truth) & (truth <= high)).mean(axis=1) >= 0.9).all()
    # Sampling alone takes 0.037, and the 3% of the rows may pay anything from 0 to 1.
    assert ((high - low).min(axis=1) < 0.07).all()
    assert (np.median(high - low, axis=1) < 0.25).all()

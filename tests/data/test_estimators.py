import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor

from banditlab.data import DataWarning, evaluate, read_log

SLOPES, LEVELS = np.array([0.3, -0.3, 0.0]), np.array([0.4, 0.5, 0.6])


def draw(n, seed=0):
    """Clicks whose mean is linear in x, logged by a policy that depends on x."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n)
    means = LEVELS + np.outer(x, SLOPES)
    logging = np.where(x[:, None] > 0, [0.2, 0.6, 0.2], [0.5, 0.2, 0.3])
    arm = (rng.random((n, 1)) > logging.cumsum(axis=1)[:, :2]).sum(axis=1)
    rows = np.arange(n)
    frame = pd.DataFrame({"arm": np.array(list("abc"))[arm], "x": x})
    frame = frame.assign(reward=rng.random(n) < means[rows, arm], propensity=logging[rows, arm])
    return read_log(frame, features="x"), np.eye(3)[(x < 0).astype(int)], means


TRUTH = 0.45 + 0.3 * 0.5  # of playing a where x > 0, and b elsewhere


def test_formulas_match_a_row_by_row_transcription():
    log, _, q = draw(400)
    target = np.random.default_rng(1).dirichlet([3, 3, 3], 400)
    terms = []
    for i, (a, r, p) in enumerate(zip(log.arm, log.feedback, log.propensity, strict=True)):
        w, direct = target[i, a] / p, target[i] @ q[i]
        terms.append((w, w * r, direct, direct + w * (r - q[i, a])))
    w, ips, dm, dr = np.transpose(terms)
    table = evaluate(log, target, q, level=0.9)
    assert list(table.index) == ["ips", "snips", "dm", "dr"]
    assert list(table.columns) == ["value", "low", "high"]
    assert table.value["snips"] == pytest.approx(ips.sum() / w.sum())
    for name, x in (("ips", ips), ("dm", dm), ("dr", dr)):
        interval = stats.ttest_1samp(x, 0).confidence_interval(0.9)
        assert table.loc[name].tolist() == pytest.approx([x.mean(), *interval])
    assert table.attrs["ess"] == pytest.approx(w.sum() ** 2 / (w @ w))
    assert f"ESS {table.attrs['ess']:.0f} of 400" in repr(table)
    assert list(evaluate(log, target).index) == ["ips", "snips"]


class Line:
    """Least squares without scikit-learn's overhead, for the many fits of a coverage test."""

    def fit(self, x, y):
        self.weights = np.linalg.lstsq(x, y)[0]

    def predict(self, x):
        return x @ self.weights


def test_intervals_cover_the_truth_with_a_fitted_model():
    runs = 300
    tables = np.array([evaluate(*draw(800, seed)[:2], Line()) for seed in range(runs)])
    value, low, high = tables.T
    assert (np.abs(value.mean(axis=1) - TRUTH) < 4 * value.std(axis=1) / runs**0.5).all()
    coverage = ((low < TRUTH) & (high > TRUTH)).mean(axis=1)
    assert (np.abs(coverage - 0.95) < 3 * (0.95 * 0.05 / runs) ** 0.5).all()


def test_a_wrong_model_misleads_dm_but_not_dr():
    log, target, _ = draw(20_000)
    table = evaluate(log, target, [0.1, 0.2, 0.9], level=0.999)
    assert table.high["dm"] < 0.2
    assert table.low["dr"] < TRUTH < table.high["dr"]


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression(), RidgeClassifier()])
def test_scikit_learn_models(model):
    log, target, _ = draw(5000)
    table = evaluate(log, target, model, level=0.999)
    assert ((table.low < TRUTH) & (table.high > TRUTH)).all()
    assert not hasattr(model, "coef_")


def test_no_row_is_predicted_by_a_model_that_saw_it():
    # One neighbour repeats its training rows, so in-sample residuals would vanish: dr = dm.
    log, target, _ = draw(1000)
    table = evaluate(log, target, KNeighborsRegressor(1))
    assert abs(table.value["dr"] - table.value["dm"]) > 1e-6


def test_labelled_targets_are_matched_to_the_arms():
    log, _, _ = draw(400)
    expected = evaluate(log, [0.2, 0.3, 0.5])
    named = {"c": 0.5, "a": 0.2, "b": 0.3}
    single = np.array([0.2, 0.3, 0.5], dtype=np.float32)
    for target in (named, pd.Series(named), pd.DataFrame([named] * 400), single):
        pd.testing.assert_frame_equal(evaluate(log, target), expected)


def test_numbered_arms_are_names_and_not_positions():
    arm = np.tile([1, 2, 3], 200)
    log = read_log(pd.DataFrame({"arm": arm, "reward": arm * 10.0}), propensity=1 / 3)
    for target in ({3: 0, 2: 0, 1: 1}, {"3": 0, "2": 0, "1": 1}, {3: 0, 2: 0, 1: np.ones(600)}):
        assert evaluate(log, target).value["snips"] == pytest.approx(10)
    for target in ({0: 0, 1: 1, 2: 0}, pd.Series([0, 1, 0]), pd.DataFrame([[0, 1, 0]] * 600)):
        with pytest.raises(ValueError, match="labelled 0, 1, 2, but the arms are 1, 2, 3"):
            evaluate(log, target)


def test_a_target_is_matched_to_the_rows():
    log, plain, _ = draw(600)
    expected, frame = evaluate(log, plain), log.to_frame().set_axis(np.arange(600) + 50)
    target = pd.DataFrame(plain, columns=list("abc"))
    for given in (target, target.set_axis(frame.index)):
        for rows in (given, given.sort_values("a")):
            pd.testing.assert_frame_equal(evaluate(read_log(frame), rows), expected)
    with pytest.raises(ValueError, match="rows are labelled 7, 8"):
        evaluate(read_log(frame), target.set_axis(np.arange(600) + 7))
    backwards = read_log(log.to_frame()[::-1])
    pd.testing.assert_frame_equal(evaluate(backwards, target[::-1]), expected)
    with pytest.raises(ValueError, match="labels or positions"):
        evaluate(backwards, target)


def test_a_rare_arm_matters_only_to_a_target_that_plays_it():
    frame = draw(600)[0].to_frame()
    frame.loc[:3, "arm"], frame.loc[:3, "reward"] = "seldom", [0.1, 0.2, 0.3, 0.4]
    log = read_log(frame, features="x")
    assert evaluate(log, [0.5, 0.5, 0, 0], KNeighborsRegressor()).notna().all(axis=None)
    with pytest.raises(ValueError, match="failed on arm 'seldom'"):
        evaluate(log, [0.5, 0.4, 0, 0.1], KNeighborsRegressor())


@pytest.mark.filterwarnings("ignore:The log lacks")
def test_poor_overlap():
    frame = pd.DataFrame({"arm": [0] * 995 + [1] * 5, "reward": 1.0})
    log = read_log(frame.assign(propensity=[0.995] * 995 + [0.005] * 5), arms=[0, 1, 2])
    with pytest.warns(DataWarning, match="effective sample size is only 5 of 1,000") as caught:
        evaluate(log, [0, 1, 0])
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match="says nothing of it"):
        evaluate(log, [0, 0, 1])
    with pytest.raises(ValueError, match="too few rows"):
        evaluate(log, [0.99, 0, 0.01], Line())


@pytest.mark.parametrize("others", [0, 1])
def test_a_log_that_explored_little_by_luck_is_not_refused(others):
    arm = np.arange(200) >= others  # 6 are due, and one log in 60 has as few
    frame = pd.DataFrame({"arm": 1 * arm, "reward": np.arange(200) % 2})
    log = read_log(frame.assign(propensity=np.where(arm, 0.97, 0.03)), arms=[0, 1])
    assert evaluate(log, [0, 1]).value["ips"] == pytest.approx(0.5 / 0.97)


def test_weights_that_do_not_average_one():
    frame = pd.DataFrame({"arm": [0, 1] * 2000, "reward": [0, 0, 1, 1] * 1000})
    log = read_log(frame, propensity=0.5, arms=[0, 1, 2])
    with pytest.raises(ValueError, match=r"weights average 0.5"):
        evaluate(log, [0.25, 0.25, 0.5])
    with pytest.raises(ValueError, match="weights average 2"):
        evaluate(read_log(frame, propensity=0.25), [0.5, 0.5])
    with pytest.warns(DataWarning, match="lacks about 10%"):
        table = evaluate(log, [0.45, 0.45, 0.1], [0.5] * 3)
    # The third arm may pay anything from 0 to 1.
    for name in ("ips", "snips", "dr"):
        assert 0.43 < table.low[name] < 0.45 < 0.55 < table.high[name] < 0.57


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": [0.5, 0.5]}, r"shape \(3,\) or \(400, 3\)"),
        ({"target": [0.5, 0.5, 0.5]}, "sum to 1.5"),
        ({"target": [1.5, -0.5, 0]}, "-0.5 for arm 'b'"),
        ({"target": [np.nan, 0.5, 0.5]}, "finite"),
        ({"target": {"a": 0.5, "b": 0.5, "d": 0}}, "labelled"),
        ({"target": object()}, "use replay"),
        ({"reward_model": [1, 2]}, "reward_model must have shape"),
        ({"reward_model": LinearRegression}, r"LinearRegression\(\)"),
        ({"level": 95}, "level"),
        ({"log": pd.DataFrame()}, "read_log"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate(**{"log": draw(400)[0], "target": [1, 0, 0], **arguments})

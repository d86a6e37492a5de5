import json

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from banditlab.data import DataWarning, classification, read_log, read_table, rewards
from banditlab.storage import codec

RNG = np.random.default_rng(3)
CLEAN = pd.DataFrame(RNG.normal(size=(1000, 2)), columns=["u", "v"]).assign(
    stars=RNG.integers(1, 6, 1000).astype(float),
    income=RNG.uniform(0, 2e5, 1000),
    label=lambda frame: (frame.u > 0).astype(int),
)


def spoilt(column, rows, value):
    frame = CLEAN.copy()
    frame.loc[: rows - 1, column] = value
    return frame


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [[1e4], [-60.0], [1e300], [-9999], [np.nan], [3e3, -5e4, 7e5]])
def test_a_few_cells_leave_the_other_rows_their_geometry(value):
    frame = spoilt("u", len(value), value)
    env, clean = classification(frame), classification(CLEAN)
    np.testing.assert_allclose(env.encode(frame), env.contexts, atol=1e-14)
    ours, theirs = (x[10:] @ x[10:].T for x in (env.contexts, clean.contexts))
    assert np.linalg.norm(ours - theirs) < 0.15 * np.linalg.norm(theirs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("column", "rows", "value"),
    [
        *(("u", rows, -9999) for rows in (1, 100, 700)),
        *(("u", 50, -999.9), ("u", 50, -32768), ("stars", 50, 99), ("income", 50, -9999)),
    ],
)
def test_a_sentinel_is_a_missing_value(column, rows, value):
    frame, gaps = spoilt(column, rows, value), spoilt(column, rows, np.nan)
    env = classification(frame)
    assert env == classification(gaps) != classification(frame, scale="standard")
    assert f"in '{column}' for missing" in str(env.report)
    saved = codec.decode(json.loads(json.dumps(codec.encode(env))))
    np.testing.assert_allclose(saved.encode(frame), env.contexts, atol=1e-14)
    paid = rewards(frame.assign(other=0.5), ["label", "other"])
    log = read_log(frame, arm="label", reward="v", propensity=0.5, features=column)
    np.testing.assert_array_equal(paid.contexts, env.contexts)
    np.testing.assert_array_equal(log.contexts, classification(gaps, features=column).contexts)
    assert "for missing" not in str(classification(frame, missing={column: []}).report)


def test_strays_in_new_rows():
    env, new = classification(CLEAN), CLEAN[:2]
    with pytest.warns(DataWarning, match="'u' has missing values"):
        filled = env.encode(new.assign(u=-9999))
    np.testing.assert_array_equal(filled, env.encode(new.assign(u=CLEAN.u.median())))
    with pytest.warns(DataWarning, match="'u' has values .* far beyond"):
        drawn_in = env.encode(new.assign(u=1e6))
    edge = CLEAN.u.max() + np.ptp(CLEAN.u) / 2
    np.testing.assert_allclose(drawn_in, env.encode(new.assign(u=edge)))
    assert np.linalg.norm(env.encode(new.assign(stars=60)), axis=1).max() <= 2


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_clean_tables_are_only_standardised(name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert classification(frame, "target") == classification(frame, "target", scale="standard")


def test_long_tails_make_the_scaling_robust():
    frame = CLEAN.assign(v=np.exp(2 * CLEAN.v), town=["rare", *["usual"] * 999])
    assert classification(frame) == classification(frame, scale="robust")


@pytest.mark.parametrize(
    ("cell", "missing"),
    [(-1, -1), (-1, "-1.0"), ("-", ["-", "x"]), ("Unknown", "unknown"), (0, {"stars": 0})],
)
def test_missing_names_a_value_that_stands_for_none(cell, missing, tmp_path):
    frame, path = CLEAN.astype({"stars": object}), tmp_path / "table.csv"
    frame.loc[:600, "stars"] = cell
    frame.to_csv(path, index=False)
    for source in (frame, frame.infer_objects(), path):
        env = classification(source, missing=missing)
        assert env == classification(spoilt("stars", 601, np.nan))
        np.testing.assert_allclose(env.encode(source), env.contexts, atol=1e-14)
    assert read_table(path, missing=missing).stars.isna().sum() == 601


def test_a_sentinel_is_no_reward_and_no_class():
    frame = spoilt("v", 3, -9999)
    options = {"arm": "label", "reward": "v", "propensity": 0.5}
    with pytest.raises(ValueError, match=r"'v', row 0: -9999 seems.*missing=\{'v': \[\]\}"):
        read_log(frame, **options)
    with pytest.raises(ValueError, match="'v', row 0: -9999 seems"):
        rewards(frame, ["u", "v"], missing=-1)
    with pytest.raises(ValueError, match="'label', row 0: -999 seems"):
        classification(spoilt("label", 3, -999))
    with pytest.raises(ValueError, match="'v', row 0: the value is missing"):
        read_log(frame, **options, missing=-9999)
    assert read_log(frame, **options, missing={"v": []}).feedback[0] == -9999
    with pytest.raises(TypeError, match="missing must hold"):
        classification(CLEAN, missing=[None])


@pytest.mark.parametrize(
    "column",
    [
        {"Id": np.arange(1, 1001)},
        {"line": np.arange(1000)},
        {"row": RNG.permutation(1000)},
        {"kept": np.arange(1.0, 1500)[np.arange(1499) % 3 != 2]},
        {"patientId": 7 * np.arange(1000) + 10**6},
        {"user id": [f"u{i}" for i in range(1000)]},
    ],
)
def test_a_column_that_names_the_rows_is_left_out(column):
    env = classification(CLEAN.assign(**column))
    assert env == classification(CLEAN)
    assert f"Left out {next(iter(column))!r}" in str(env.report)


@pytest.mark.parametrize("numbers", [np.arange(1000, 2000), RNG.permutation(1000) + 1])
def test_a_column_that_may_number_the_rows_is_asked_about(numbers):
    frame = CLEAN.assign(k=numbers, shop_id=np.arange(1000) % 7)
    with pytest.raises(ValueError, match=r"'k' has another whole number.*features="):
        classification(frame)
    assert classification(frame, features=["u", "k"]).dim == 3
    assert classification(frame.drop(columns="k")).dim == 6
    assert classification(frame[["k", "label"]]).dim == 2


@pytest.mark.parametrize(
    "column",
    [
        {"world_rank": RNG.permutation(1000) + 1},
        {"Year": np.arange(1000, 2000)},
        {"memory": 2 ** RNG.integers(0, 13, 1000)},
        {"plan": RNG.choice([5, 10, 500, 1000], 1000, p=[0.5, 0.3, 0.1, 0.1])},
        {"spend": np.r_[RNG.uniform(0, 100, 920), RNG.uniform(1000, 2000, 80)]},
        {"pay": RNG.lognormal(10, 0.6, 1000).round()},
        {"flag": np.arange(1000) % 50 == 0},
    ],
)
def test_a_real_column_is_only_standardised(column):
    frame = CLEAN.assign(**column)
    contexts, x = classification(frame).contexts, frame[next(iter(column))].astype(float)
    np.testing.assert_allclose(contexts[:, -1] / contexts[:, 0], (x - x.mean()) / x.std(ddof=0))


def test_common_codes_and_wild_values_are_strays():
    codes = spoilt("stars", 90, [97, 98, 99] * 30)
    assert classification(codes) == classification(spoilt("stars", 90, np.nan))
    wild = spoilt("u", 40, np.geomspace(1e2, 1e6, 40))
    assert "outliers of 'u' (40)" in str(classification(wild).report)


def test_one_gap_among_categories_shortens_no_other_row():
    env = classification(CLEAN.assign(town=[None, *np.resize(["a", "b"], 999)]))
    z = env.contexts[1:, 1] / env.contexts[1:, 0]
    np.testing.assert_allclose(z, ((CLEAN.u - CLEAN.u.mean()) / CLEAN.u.std(ddof=0))[1:])

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from banditlab.data import DataWarning, classification, read_log
from banditlab.storage import codec

RNG = np.random.default_rng(0)
TRAIN = pd.DataFrame(
    {
        "age": RNG.uniform(20, 90, 60),
        "flat": 1.0,
        "income": np.where(RNG.random(60) < 0.2, np.nan, RNG.lognormal(size=60)),
        "town": RNG.choice(["007", "012", "north", None], 60),
        "member": RNG.random(60) < 0.5,
        "day": RNG.choice(["2024-01-01", "2024-03-05", "2024-07-09"], 60),
        "label": RNG.choice(["b", "a", "c"], 60),
    }
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"dim": 3}, {"scale": "robust"}])
def test_any_rows_get_the_contexts_that_they_had_in_the_table(options, tmp_path):
    env = classification(TRAIN, **options)
    saved = codec.decode(json.loads(json.dumps(codec.encode(env))))
    for rows in (TRAIN, TRAIN[TRAIN.town == "007"], TRAIN[TRAIN.income.isna()][:1]):
        rows.iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "new.csv", sep=";")
        for again in (env, saved, pickle.loads(pickle.dumps(env))):
            for source in (rows, tmp_path / "new.csv"):
                np.testing.assert_allclose(
                    again.encode(source), env.contexts[rows.index], atol=1e-14
                )


def test_new_values_follow_the_tables_mean_and_variance():
    env = classification(TRAIN, features="age")
    x = env.encode(pd.DataFrame({"age": [55, 120]}))
    expected = (np.array([55, 120]) - TRAIN.age.mean()) / TRAIN.age.std(ddof=0)
    np.testing.assert_allclose(x[:, 1] / x[:, 0], expected)


def test_what_the_table_never_had():
    env = classification(TRAIN, features=["age", "town"])
    with pytest.warns(DataWarning, match="'town' has categories.*'south'"):
        assert not env.encode(TRAIN.assign(town="south"))[:, 2:].any()
    with pytest.warns(DataWarning, match="'age' has missing values"):
        filled = env.encode(TRAIN.assign(age=np.nan))
    np.testing.assert_array_equal(filled, env.encode(TRAIN.assign(age=TRAIN.age.median())))
    with pytest.raises(ValueError, match="no column 'town'"):
        env.encode(TRAIN[["age"]])
    with pytest.raises(ValueError, match="'age', row 0: 'old' is not a number"):
        env.encode(TRAIN.assign(age="old"))
    with pytest.raises(ValueError, match="Make it again from the table"):
        env.replace(feature_map=None).encode(TRAIN)


def test_a_log_like_an_environment_shares_its_contexts_and_arms():
    env, older = classification(TRAIN), TRAIN[TRAIN.age > 50]
    frame = older.assign(arm=np.resize(["c", "b"], len(older)), reward=1.0, propensity=0.5)
    log = read_log(frame, like=env)
    np.testing.assert_allclose(log.contexts, env.contexts[older.index], atol=1e-14)
    assert (log.arms, log.arm[:2].tolist()) == (("a", "b", "c"), [2, 1])
    with pytest.raises(ValueError, match="arm 'x' is none of"):
        read_log(frame.replace({"arm": {"c": "x"}}), like=env)
    for wrong in ({"features": "age"}, {"scale": "robust"}, {"like": TRAIN}):
        with pytest.raises((ValueError, TypeError), match="like"):
            read_log(frame, **{"like": env, **wrong})


def test_a_map_without_the_later_fields_mends_nothing():
    spoilt = TRAIN.assign(age=TRAIN.age.mask(TRAIN.index < 3, -9999))
    env = classification(spoilt, scale="standard")
    columns, *rest = env.feature_map
    older = env.replace(feature_map=([column[:5] for column in columns], *rest))
    np.testing.assert_allclose(older.encode(spoilt), env.contexts, atol=1e-14)

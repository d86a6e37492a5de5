import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine

import banditlab as bl
from banditlab.storage import codec

WINE = load_wine(as_frame=True).frame.replace({"target": {0: "c", 1: "a", 2: "b"}})
LEARNER = bl.policies.PerArm(bl.policies.LinUCB(reg=0.01, scale=0.1))


@pytest.fixture(scope="module")
def env():
    return bl.data.classification(WINE, label="target")


def play(env, horizon, *events):
    """The result, its history, and the class of each round's row."""
    result = bl.run(env, {"p": LEARNER}, horizon=horizon, events=events, history=True)
    history = result.history("p")[0]
    rows = (history["context"][:, None] == env.contexts).all(axis=2).argmax(axis=1)
    return result, history, WINE.target.map("abc".index).to_numpy()[rows]


def test_a_wrong_class_costs_one(env):
    result, history, truth = play(env, 500)
    assert (env.classes, env.dim, env.has_parameter) == (("a", "b", "c"), 14, False)
    np.testing.assert_array_equal(history["feedback"], history["arm"] != truth)
    assert result.final("p")[0] == history["feedback"].sum() < 100


def test_a_shift_permutes_the_labels(env):
    result, history, truth = play(env, 300, bl.Shift(100, [1, 2, 0]))
    truth[100:] = (truth[100:] + 1) % 3
    np.testing.assert_array_equal(history["feedback"], history["arm"] != truth)
    assert result.final("p")[0] == history["feedback"].sum()
    assert result.variation[-1] == 1
    for names in (["b", "c", "a"], {"a": "b", "b": "c", "c": "a"}):
        np.testing.assert_array_equal(env.relabelled(names), result.theta[-1])


@pytest.mark.parametrize(("options", "lie"), [({}, [1, 2, 0]), ({"theta": [1, 0, 2]}, [1, 0, 2])])
def test_corruption_lies_about_labels_within_its_budget(env, options, lie):
    result, history, truth = play(env, 300, bl.Corrupt(100, 50, **options))
    told = truth.copy()
    told[100:150] = np.array(lie)[truth[100:150]]
    np.testing.assert_array_equal(history["feedback"], history["arm"] != told)
    assert result.corruption["p"][0, -1] == 50
    assert result.final("p")[0] == (history["arm"] != truth).sum()


@pytest.mark.parametrize(
    "event",
    [bl.Corrupt(50, 20.5, "tie"), bl.Corrupt(50, 20, "suppress"), bl.Drift(50, 100, [2, 0, 1])],
)
def test_feedback_stays_an_error_or_not(env, event):
    result, history, truth = play(env, 200, event)
    assert set(history["feedback"]) == {0, 1}
    assert (history["feedback"] != (history["arm"] != truth)).any()
    assert result.corruption["p"][0, -1] == pytest.approx(getattr(event, "budget", 0))


@pytest.mark.parametrize("theta", [[0, 0, 1], [1, 0], np.full((3, 3), 2), np.zeros((3, 14))])
def test_a_shift_must_be_a_permutation(env, theta):
    with pytest.raises(ValueError, match="permutation of 0, …, 2"):
        bl.Simulation(env, LEARNER).shift(theta)


def test_numbered_classes_may_be_permuted_by_name():
    env = bl.data.classification(pd.DataFrame({"x": [1, 2, 4], "label": [5, 7, 9]}))
    np.testing.assert_array_equal(env.parameter([7, 9, 5]), env.parameter([1, 2, 0]))
    for changes in ({5: 7}, {5: 6}, [5, 7]):
        with pytest.raises(ValueError, match=r"name|none of the classes"):
            env.relabelled(changes)


def test_linucb_learns_the_digits():
    env = bl.data.classification(load_digits(as_frame=True).frame, label="target")
    policy = bl.policies.PerArm(bl.policies.LinUCB(reg=0.001, scale=0.1))
    result = bl.run(env, {"p": policy}, horizon=10_000, replicates=3, record=[9000], traces=[])
    assert (np.diff(result.regret["p"]) < 150).all()


def test_files_give_the_frames_bandit(env, tmp_path):
    path = tmp_path / "wine.csv"
    WINE.rename(columns=str.upper).to_csv(path, sep=";", decimal=",", encoding="utf-16")
    read = bl.data.classification(path, label="target")
    assert read == env == pickle.loads(pickle.dumps(read))
    assert "unnamed first column" in str(read.report)
    assert env != bl.data.classification(path, label="target", dim=5)
    assert bl.data.classification(path, label="target", features=["ash", "hue"]).dim == 3


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (WINE, {"label": "class"}, "no column 'class'"),
        (WINE.assign(target="a"), {}, "'target' has one class only"),
        (WINE.assign(target=WINE.target.mask(WINE.index == 7)), {}, "'target', row 7: .*missing"),
        (WINE, {"features": ["ash", "target"]}, "includes the label"),
        (WINE, {"dim": 15}, "dim=15 is more than the features give: 14"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(ValueError, match=message):
        bl.data.classification(frame, **{"label": "target", **options})


def test_the_environment_survives_json(env):
    again = codec.decode(json.loads(json.dumps(codec.encode(env))))
    assert again == env
    assert again.report == env.report


def test_doubts():
    with pytest.raises(ValueError, match="measurement"):
        bl.data.classification(WINE, label="alcohol")
    with pytest.raises(ValueError, match=r"No feature varies.*features=\[\]"):
        bl.data.classification(WINE[["target"]].assign(x=1), label="target")
    assert bl.data.classification(WINE, label="target", features=[]).dim == 1


def test_one_outlier_does_not_change_what_is_learnt():
    clean = pd.DataFrame(np.random.default_rng(3).normal(size=(3000, 13))).add_prefix("x")
    clean["label"] = np.digitize(clean.x0, [-0.5, 0.5])
    spoilt = clean.assign(x0=clean.x0.mask(clean.index == 0, 1e4))
    errors = [
        bl.run(env, {"p": LEARNER}, 2000, replicates=5).final("p").mean()
        for env in (
            bl.data.classification(clean),
            bl.data.classification(spoilt),
            bl.data.classification(spoilt, scale="standard"),
        )
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)
    assert errors[2] > 2 * errors[0]

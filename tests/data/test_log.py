import csv
import errno
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from banditlab.data import read_log, read_table

FRAME = pd.DataFrame(
    {
        "arm": ["tea", "coffee", "tea", "juice"],
        "reward": [1.0, 0.0, 0.5, 2.0],
        "propensity": [0.5, 0.25, 0.5, 1.0],
        "age": [31, 45, 22, 38],
        "note": ["1", "2", "three", "4"],
    }
)


def test_columns_are_found_whatever_their_case_and_order(tmp_path):
    path = tmp_path / "log.csv"
    FRAME.rename(columns=lambda name: f" {name.upper()} ").iloc[:, ::-1].to_csv(path, index=False)
    for source in (FRAME, path):
        log = read_log(source, features="age")
        assert log.arms == ("coffee", "juice", "tea")
        assert log.arm.tolist() == [2, 0, 2, 1]
        assert log.feedback.tolist() == [1, 0, 0.5, 2]
        assert log.propensity.tolist() == [0.5, 0.25, 0.5, 1]
        assert log.contexts.shape == (4, 2)
        assert "not used: 'note'" in str(log.report).lower()


@pytest.mark.parametrize(
    ("arm", "arms"),
    [
        ([10, 9, 2, 9], (2, 9, 10)),
        (["10", "9", "2", "9.0"], (2, 9, 10)),
        (["1", "2", "control", "control"], ("1", "2", "control")),
        (["None", "a", "a", "b"], ("None", "a", "b")),
        (pd.Categorical(list("baab"), categories=list("cba")), ("a", "b")),
        ([True, False, True, True], (False, True)),
    ],
)
def test_arms_are_sorted(arm, arms):
    assert read_log(FRAME.assign(arm=arm)).arms == arms


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("propensity", 0, r"0.0 is outside \(0, 1\]"),
        ("propensity", 25, r"25.0 is outside \(0, 1\]"),
        ("propensity", -0.1, r"-0.1 is outside \(0, 1\]"),
        ("propensity", None, "the value is missing"),
        ("reward", "n/a", "the value is missing"),
        ("reward", "high", "'high' is not a number"),
        ("reward", np.inf, "inf is not finite"),
        ("arm", None, "the value is missing"),
        ("arm", "Tea", "'Tea' may be 'tea'"),
        ("arm", "NA", "'NA' seems to stand for a missing value"),
        ("age", "old", "'old' is not a number"),
        ("age", -np.inf, "-inf is not finite"),
    ],
)
def test_faults_name_their_column_and_row(tmp_path, column, value, message):
    frame = FRAME.astype(object)
    frame.loc[2, column] = value
    frame.to_csv(tmp_path / "log.csv", index=False)
    for source, row in ((frame, 2), (tmp_path / "log.csv", 4)):
        with pytest.raises(ValueError, match=f"Column '{column}', row {row}: {message}"):
            read_log(source, features=["age"])


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME, {"reward": "click"}, r"reward: there is no column 'click'.*'propensity'"),
        (FRAME, {"features": ["reward"]}, "both features and reward"),
        (FRAME, {"reward": "reward", "loss": "age"}, "not both"),
        (FRAME, {"scale": "robust"}, "no effect without features="),
        (FRAME, {"propensity": 1.5}, r"\(0, 1\]"),
        (FRAME, {"arms": ["tea", "coffee"]}, "row 3: 'juice' is not among"),
        (FRAME.assign(arm="tea"), {}, "'arm' has one arm only"),
        (FRAME.assign(arm=["1", "2", "oops", "1"]), {}, "row 2: 'oops'"),
        (FRAME.assign(age=[[1]] * 4), {"features": "age"}, "row 0: .*several values"),
        (FRAME.assign(arm=[0, 1, np.inf, 1]), {}, "row 2: inf is not finite"),
        (FRAME.iloc[:0], {}, "empty"),
        (pd.DataFrame({"arm": range(257), "reward": 0, "propensity": 1}), {}, "limit is 256"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(ValueError, match=message):
        read_log(frame, **options)


def test_options():
    waits = FRAME.assign(reward=pd.to_timedelta([1, 2, 3, 4], unit="min"))
    assert read_log(waits).feedback.tolist() == [60, 120, 180, 240]
    assert len(read_log(FRAME.rename(columns={"arm": "Shown Offer"}), arm="shown_offer")) == 4
    arms = ["water", "tea", "juice", "coffee"]
    with pytest.raises(ValueError, match=r"arms= sets no order.*'coffee', 'juice', 'tea', 'water'"):
        read_log(FRAME, arms=arms)
    log = read_log(FRAME, loss="reward", propensity=0.25, arms=set(arms))
    assert log.losses
    assert log.arms == ("coffee", "juice", "tea", "water")
    assert log.propensity.tolist() == [0.25] * 4
    assert read_log(FRAME.assign(arm=list("aAaA")), text="arm").arms == ("A", "a")
    assert read_log(FRAME.assign(arm=["a", "NA", "a", "b"]), text="arm").arms == ("NA", "a", "b")


def test_text_columns_stay_text_on_the_way_from_read_table(tmp_path):
    FRAME.to_csv(tmp_path / "log.csv", index=False)
    log = read_log(read_table(tmp_path / "log.csv", text="note"), features="note")
    assert log.contexts.shape == (4, 4)


def test_columns_by_position(tmp_path):
    FRAME.to_csv(tmp_path / "log.data", index=False, header=False)
    expected = read_log(FRAME, features="age")
    for source, options in ((FRAME, {}), (tmp_path / "log.data", {"header": False})):
        log = read_log(source, arm=0, reward=1, propensity=2, features=[-2], **options)
        for name in ("arm", "feedback", "propensity", "contexts"):
            np.testing.assert_array_equal(getattr(log, name), getattr(expected, name))
    assert read_log(FRAME, propensity=1).propensity.tolist() == [1] * 4
    with pytest.raises(ValueError, match="no column 0"):
        read_log(FRAME.set_axis(range(1, 6), axis=1), arm=0, reward=2, propensity=3)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zip"])
def test_a_file_is_packed_by_its_suffix_and_replaced_only_when_whole(tmp_path, monkeypatch, suffix):
    path, log = tmp_path / f"log.csv{suffix}", read_log(FRAME)
    log.to_csv(path)

    def fill_the_disk(source, target):
        target.write(source.read(10))
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", fill_the_disk)
    with pytest.raises(OSError, match="nothing was saved"):
        read_log(FRAME[:2]).to_csv(path)
    pd.testing.assert_frame_equal(pd.read_csv(path), log.to_frame())
    assert list(tmp_path.iterdir()) == [path]


def test_a_log_is_a_copy():
    frame = FRAME.copy()
    log = read_log(frame, features="age")
    pd.testing.assert_frame_equal(frame, FRAME)
    frame.loc[0, ["reward", "age"]] = 9
    assert (log.feedback[0], log.features["age"][0]) == (1, 31)
    assert pickle.loads(pickle.dumps(log)).to_frame().equals(log.to_frame())


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-x", "'+y"]
    frame = FRAME.assign(arm=names, reward=-FRAME.reward, **{"=f": ["+a", "+a", "b;=c", None]})
    log = read_log(frame, features=["=f"])
    log.to_csv(tmp_path / "log.csv")
    with open(tmp_path / "log.csv", newline="") as file:
        cells = [cell for row in csv.reader(file, quoting=csv.QUOTE_NONNUMERIC) for cell in row]
    assert -1.0 in cells
    assert not [cell for cell in cells if isinstance(cell, str) and cell.startswith(tuple("=+-@"))]
    again = read_log(tmp_path / "log.csv", features=["=f"])
    pd.testing.assert_frame_equal(again.to_frame(), log.to_frame())

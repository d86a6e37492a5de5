import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from banditlab.data import classification
from banditlab.data.features import encode


def second_moment(x):
    return x.T @ x / len(x)


def test_encoding_matches_one_done_by_hand():
    frame = pd.DataFrame(
        {
            "age": [20, 30, np.nan, 70, 35, 41, 52, 28],
            "flat": 0.1,
            "city": ["b", "a", "c", None, "a", "b", "a", "c"],
            "size": [1, 5, 2, 2, 8, 3, 1, 9],
            "twice": [3, 11, 5, 5, 17, 7, 3, 19],
            "void": np.nan,
        }
    )
    contexts, notes, _ = encode(frame)
    city = frame.city
    columns = [frame.age.fillna(35), frame.age.isna(), city == "b", city == "c", city.isna()]
    x = np.column_stack([*columns, frame["size"]]).astype(float)
    x = np.column_stack([np.ones(8), (x - x.mean(0)) / x.std(0)])
    np.testing.assert_allclose(contexts, x / np.linalg.norm(x, axis=1).max(), atol=1e-14)
    for fact in ("'age' (1) with its median, 35", "constant: 'flat'", "columns: 'twice'", "'void'"):
        assert fact in "\n".join(notes)


@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e-300, 0), (1, 1.7e12)])
def test_units_do_not_matter(scale, offset):
    frame = pd.DataFrame({"a": [1.0, 4, 2, 8, 5], "b": [3.0, 1, 4, 1, 5]})
    moved = frame.assign(a=frame.a * scale + offset)
    np.testing.assert_allclose(encode(moved)[0], encode(frame)[0], atol=1e-12)


def test_dates_count_as_time():
    days = pd.DataFrame({"day": ["2024-01-01", "2024-01-02", "2024-01-11"]})
    np.testing.assert_allclose(encode(days)[0], encode(pd.DataFrame({"day": [0, 1, 10]}))[0])


def test_whitening_conditions_the_digits():
    pixels = load_digits(as_frame=True).data
    scaled, *_ = encode(pixels)
    assert scaled.shape[1] == 62
    assert np.linalg.eigvalsh(second_moment(scaled))[0] == pytest.approx(2e-5, rel=0.1)

    white, *_ = encode(pixels, dim=10)
    assert np.linalg.norm(white, axis=1).max() == pytest.approx(1)
    np.testing.assert_allclose(second_moment(white), white[0, 0] ** 2 * np.eye(10), atol=1e-12)
    assert white[0, 0] ** 2 > 1e-3
    leading = np.linalg.svd(scaled[:, 1:], full_matrices=False)[0][:, :9]
    cosines = leading.T @ (white[:, 1:] / np.linalg.norm(white[:, 1:], axis=0))
    np.testing.assert_allclose(np.abs(cosines), np.eye(9), atol=1e-8)


def test_more_columns_than_rows_still_give_full_rank():
    contexts, *_ = encode(pd.DataFrame(np.random.default_rng(0).normal(size=(6, 20))))
    assert contexts.shape == (6, 6)
    assert np.linalg.matrix_rank(contexts) == 6


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"u{i}" for i in range(20)], "20 different texts.*features="),
        (["Paris", "PARIS", "Rome"], "'PARIS', 'Paris'"),
        ([*map(str, range(12)), *["unknown"] * 20], "numbers and 'unknown'.*missing="),
        ([f"${i}.50" for i in range(12)] * 3, "amounts"),
    ],
)
def test_doubtful_categories_are_asked_about(cells, message):
    frame = pd.DataFrame({"x": cells, "label": np.arange(len(cells)) % 2})
    with pytest.raises(ValueError, match=f"'x' .*{message}.*text="):
        classification(frame)
    assert classification(frame, text="x").dim == len(set(cells))


def test_refusals():
    with pytest.raises(ValueError, match=r"limit is 1,000.*'user' alone has 5,000"):
        encode(pd.DataFrame({"user": [f"u{i}" for i in range(5000)]}))
    for dim in (1, 2.5, 3):
        with pytest.raises(ValueError, match="dim"):
            encode(pd.DataFrame({"a": [1, 2, 4]}), dim=dim)

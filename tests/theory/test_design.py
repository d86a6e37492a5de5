"""The optimal design, against the theorem of Kiefer and Wolfowitz and known designs."""

import numpy as np
import pytest

from banditlab.theory import optimal_design


def leverages(actions, p):
    U = np.linalg.svd(actions, full_matrices=False)[0][:, : np.linalg.matrix_rank(actions)]
    return np.einsum("ki,ik->k", U, np.linalg.solve((U.T * p) @ U, U.T))


@pytest.mark.parametrize(
    ("K", "rank", "d"), [(1, 1, 3), (9, 1, 1), (3, 3, 7), (40, 2, 2), (60, 4, 9), (500, 12, 12)]
)
@pytest.mark.parametrize("tolerance", [0.1, 1e-6])
def test_no_leverage_is_above_the_dimension_of_the_span(K, rank, d, tolerance):
    random = np.random.default_rng(K)
    actions = random.normal(size=(K, rank)) @ random.normal(size=(rank, d)) * np.logspace(0, -5, d)
    p = optimal_design(actions, tolerance=tolerance)
    assert p.min() >= 0 and p.sum() == pytest.approx(1, abs=1e-12)
    assert leverages(actions, p).max() <= rank * (1 + tolerance + 1e-8)
    assert np.count_nonzero(p) <= rank * (rank + 1) / 2 + 2


def test_cubic_regression_puts_a_quarter_on_each_lobatto_point():
    x = np.r_[np.linspace(-1, 1, 21), -(5**-0.5), 5**-0.5]
    p = optimal_design(np.vander(x, 4), tolerance=1e-8)
    np.testing.assert_allclose(p, np.isin(np.arange(23), [0, 20, 21, 22]) / 4, atol=1e-5)


def test_equal_actions_share_their_weight_at_any_scale():
    actions = np.array([[1, 0], [0, 2], [1, 0], [0.1, 0.1], [0, 0]])
    for size in 1, 1e-200, 1e90:
        np.testing.assert_allclose(optimal_design(size * actions), [0.25, 0.5, 0.25, 0, 0])
    np.testing.assert_allclose(optimal_design(0 * actions), 0.2)


def test_bad_input_is_refused_by_name():
    with pytest.raises(ValueError, match="actions must be a list of rows"):
        optimal_design([1, 2])
    with pytest.raises(ValueError, match=r"actions\[0, 1\] is nan"):
        optimal_design([[1, np.nan]])
    with pytest.raises(ValueError, match="tolerance must be"):
        optimal_design([[1]], tolerance=0)

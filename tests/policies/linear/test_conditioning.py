"""On ill-conditioned designs a linear policy is accurate, or refuses and says what to do."""

from fractions import Fraction

import numpy as np
import pytest

import banditlab as bl
from tests.policies.linear.transcriptions import growing

P = bl.policies
pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")

# Each policy, with the weight that round s has after T rounds.
WEIGHTED = [
    (P.LinUCB(), lambda s, T: 1),
    (P.LinGreedy(), lambda s, T: 1),
    (P.LinTS(), lambda s, T: 1),
    (P.CWOFUL(0), lambda s, T: 1),
    (P.SWLinUCB(37), lambda s, T: int(s > T - 37)),
    (P.DLinUCB(0.99), lambda s, T: 0.99 ** (T - s)),
    (P.WeightedLinUCB(growing), lambda s, T: growing(s)),
]
EVERY = [policy for policy, _ in WEIGHTED] + [P.DynamicLinUCB(), P.LogisticUCB()]
COLLINEAR = np.outer([1, -0.5, 0.25], [0.6, 0.8])
DESIGNS = {
    "collinear": (COLLINEAR, 1e-6),
    "nearly collinear": (np.add(COLLINEAR, [[0, 0], [1e-6, 0], [0, 1e-6]]), 1e-6),
    "never excited": (np.array([[1.0, 0], [-0.5, 0]]), 1e-10),
    "one huge feature": (np.array([[1e5, 0], [0, 1], [-1e5, 0.5]]), 1.0),
}
REFUSAL = "rescale the features, or raise reg"


def names(value):
    return getattr(value, "name", "")


def exact_ridge(actions, history, weight, reg):
    """θ̂ in two dimensions, in rational arithmetic."""
    A = np.vectorize(Fraction, otypes=[object])(actions)
    V, b = Fraction(reg) * np.eye(2, dtype=object), np.zeros(2, object)
    for s, line in enumerate(history, start=1):
        w, a = Fraction(weight(s, len(history))), A[line.arm]
        V, b = V + w * np.outer(a, a), b + w * Fraction(line.feedback) * a
    adjugate = np.array([[V[1, 1], -V[0, 1]], [-V[0, 1], V[0, 0]]])
    return (adjugate @ b / (V[0, 0] * V[1, 1] - V[0, 1] ** 2)).astype(float)


def assert_accurate(policy, weight, actions, reg, horizon=300, tolerance=1e-4):
    env = bl.envs.Linear([0.5, 0.3], actions=actions)
    result = bl.run(env, {"it": policy.replace(reg=reg)}, horizon, history=True)
    exact = exact_ridge(actions, result.history("it")[0], weight, reg)
    error = result.trace("it", "theta")[0, -1] - exact
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(exact)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("policy", "weight"), WEIGHTED, ids=names)
def test_the_estimate_is_accurate(policy, weight, design):
    assert_accurate(policy, weight, *DESIGNS[design])


@pytest.mark.parametrize("reg", [1e-8, 1e-10, 1e-12, 1e-14])
@pytest.mark.parametrize(("policy", "weight"), WEIGHTED, ids=names)
def test_a_tinier_reg_is_accurate_or_refused(policy, weight, reg):
    try:
        # The limit is 1e13 ulps, which is 0.2%.
        assert_accurate(policy, weight, COLLINEAR, reg, tolerance=2e-3)
    except bl.KernelError as error:
        assert REFUSAL in str(error)


@pytest.mark.parametrize("policy", EVERY, ids=names)
def test_features_beyond_double_precision_are_refused(policy):
    env = bl.envs.Linear([0.5, 0.3], actions=1e10 * COLLINEAR)
    sim = bl.Simulation(env, policy.replace(sigma=1e10) if policy == P.DynamicLinUCB() else policy)
    with pytest.raises(bl.KernelError, match=REFUSAL):
        sim.step(50)
    assert np.isfinite(sim.result().trace(policy.name, "theta")).all()


@pytest.mark.parametrize("policy", [P.LinUCB(), P.DLinUCB(0.99), P.SWLinUCB(500)], ids=names)
def test_a_direction_that_is_never_excited_keeps_its_prior_over_a_long_run(policy):
    env = bl.envs.Linear([0.6, 0.8], actions=COLLINEAR, noise=0.01)
    result = bl.run(env, {"it": policy.replace(reg=1e-3)}, 300_000)
    theta, E = (result.trace("it", name)[0, -1] for name in ("theta", "ellipsoid"))
    assert theta @ [0.6, 0.8] == pytest.approx(1, abs=0.01)
    assert theta @ [0.8, -0.6] == pytest.approx(0, abs=1e-6)
    assert np.linalg.eigvalsh(E).min() > 0


@pytest.mark.parametrize("window", [1, 2, 5])
def test_a_short_window_stays_accurate_though_every_round_empties_a_direction(window):
    actions = np.array([[1, 0], [0.6, 0.8], [-0.8, 0.6]])
    for horizon in range(40, 45):
        assert_accurate(
            P.SWLinUCB(window), lambda s, T: int(s > T - window), actions, 1e-9, horizon
        )


def test_huge_rewards_leave_the_window_without_a_trace():
    env = bl.envs.Linear([1e30, 0], actions=[[0.6, 0.8]], noise=0)
    result = bl.run(env, {"it": P.SWLinUCB(10, reg=1)}, 13, events=[bl.Shift(3, [0.6, 0.8])])
    np.testing.assert_allclose(result.trace("it", "theta")[0, -1], np.array([0.6, 0.8]) * 10 / 11)

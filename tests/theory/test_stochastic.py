"""The first talk's bounds: their values, that they hold, and where they are offered."""

import numpy as np
import pytest

import banditlab as bl

P = bl.policies
COINS = bl.envs.MultiArmed([0.7, 0.5, 0.2], noise=bl.noise.Bernoulli())
LINEAR = bl.envs.Linear([0.6, 0.8])
pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")


def overlays(env, policy, horizon=5, **options):
    result = bl.run(env, {"it": policy}, horizon, **options)
    return {overlay.name: overlay.values for overlay in bl.theory.overlays(result, "it")}, result


def test_the_bounds_worked_by_hand():
    # ln 1000 = 6.907755, Σ1/Δ = 7, ΣΔ = 0.7, 1 + π²/3 = 4.289868
    assert bl.theory.ucb_bound(1000, [0.7, 0.5, 0.2, 0.7]) == pytest.approx(389.837, abs=1e-3)
    assert bl.theory.ucb_gap_free_bound([1000], COINS.means) == pytest.approx([817.34], abs=0.01)
    # ln(1 + 1000 · 4/(4 · 2)) = 6.216606, β = 2 · 3 + 0.5 √(2 ln 10 + 2 · 6.216606) = 8.063876
    policy = P.LinUCB(reg=4, delta=0.1, sigma=0.5, theta_bound=3, action_bound=2)
    assert bl.theory.linucb_bound(1000, 2, policy=policy) == pytest.approx(2543.2, abs=0.1)


@pytest.mark.parametrize(
    ("env", "policy", "names"),
    [
        (COINS, P.UCB(), ["UCB bound", "gap-free UCB bound"]),
        (LINEAR, P.LinUCB(), ["LinUCB bound"]),
        (COINS, P.LinUCB(), ["LinUCB bound"]),
    ],
)
def test_regret_stays_below_the_bounds_that_apply(env, policy, names):
    found, result = overlays(env, policy, 5000, replicates=20)
    assert list(found) == names
    for values in found.values():
        assert (result.regret["it"].mean(axis=0) < values).all()


@pytest.mark.parametrize(
    ("env", "policy"),
    [
        (COINS, P.UCB(1)),
        (COINS, P.Greedy()),
        (COINS.replace(noise=1.0), P.UCB()),
        (LINEAR.replace(noise=0.1), P.UCB()),
        (LINEAR, P.LinUCB(reg=0.1)),
        (LINEAR, P.LinUCB(scale=0.9)),
        (LINEAR, P.LinUCB(sigma=0)),
        (LINEAR, P.LinUCB(theta_bound=0.9)),
        (LINEAR, P.LinUCB(action_bound=0.9)),
        (LINEAR, P.DLinUCB()),
        (bl.envs.Linear([0.1, 0], noise=0.1), P.LinUCB(sigma=0.1, theta_bound=0.1)),
        (bl.envs.Linear([0.6, 0.8], link="logistic"), P.LinUCB()),
    ],
)
def test_no_bound_is_offered_where_an_assumption_fails(env, policy):
    assert overlays(env, policy)[0] == {}


@pytest.mark.parametrize(
    "event",
    [bl.Shift(3, [0, 1]), bl.Drift(3, 9, [0, 1]), bl.Corrupt(3, 1), bl.Corrupt(3, 1, "suppress")],
)
def test_a_bound_ends_where_theta_moves_or_feedback_is_corrupted(event):
    found, _ = overlays(LINEAR, P.LinUCB(), 50, events=[event], record=[1, 3, 50])
    assert np.isnan(found["LinUCB bound"]).tolist() == [False, False, True]


def test_there_is_no_bound_before_the_first_round():
    assert bl.theory.overlays(bl.Simulation(COINS, P.UCB()).result(), "UCB") == []


def test_the_confidence_level_looks_through_wrappers():
    class Named(bl.Policy):
        learner: bl.Policy

        def start(self, problem):
            return self.learner.start(problem)

    inner = P.LinUCB(delta=0.05)
    policies = [P.UCB(), inner, P.OracleRestart(inner), P.PerArm(inner), Named(inner)]
    result = bl.Simulation(COINS, policies).result()
    levels = [bl.theory.confidence_level(result, label) for label in result.labels]
    assert levels == [None, 0.95, 0.95, pytest.approx(0.85), 0.95]


def test_the_confidence_level_is_not_a_detectors_and_follows_an_unset_delta():
    policies = [P.DetectAndRestart(P.LinUCB(delta=0.05), delta=0.3), P.HvtUCB()]
    result = bl.run(bl.envs.Linear([1, 0], actions=np.eye(2)), policies, 10)
    levels = [bl.theory.confidence_level(result, label) for label in result.labels]
    assert levels == pytest.approx([0.95, 1 - 4 / 80])


@pytest.mark.parametrize(
    ("budget", "gamma", "window"),
    [(4 + 2**0.5, 0.994117, 170), (np.pi / 2, 0.997422, 388), (0, 1, 6000)],
)
def test_tuning_from_a_variation_budget(budget, gamma, window):
    assert bl.theory.tuned_gamma(budget, dim=2, horizon=6000) == pytest.approx(gamma, abs=1e-6)
    assert bl.theory.tuned_window(budget, dim=2, horizon=6000) == window


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bl.theory.tuned_gamma(200, 2, 100), "budget=200 is at least dim × horizon"),
        (lambda: bl.theory.tuned_window(-1, 2, 100), "budget must be"),
        (lambda: bl.theory.ucb_bound([0, 1], [0.5, 0.2]), "rounds are counted from 1"),
        (lambda: bl.theory.linucb_bound(10, 2, policy=P.UCB()), "policy must be a LinUCB"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()

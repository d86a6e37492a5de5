"""A prior, a bonus or a tuning whose assumption a run breaks gives a warning, and only then."""

import math
import warnings

import pytest

import banditlab as bl
from banditlab.envs.ruler import Ruler
from banditlab.policies.starting import seen_by
from banditlab.problem.problem import Extent, Problem

P = bl.policies
FAR = bl.envs.MultiArmed([10, 11, 12], noise=1.0)
NOISY = bl.envs.MultiArmed([0.1, 0.2], noise=30.0)
HEAVY = bl.envs.MultiArmed([0.1, 0.2], noise=bl.noise.StudentT(3))
S2, S3 = bl.scenarios.s2().env, bl.scenarios.s3().env


def caveats(policy, env, horizon=100_000):
    return policy.caveats(seen_by(policy, Ruler(env).problem(horizon)), env.extent(env.theta))


@pytest.mark.parametrize(
    ("env", "policy", "words", "remedied"),
    [
        (FAR, P.ThompsonSampling(sigma=1), "reach 12, far above the prior", {"sigma": 5}),
        (FAR, P.LinTS(reg=1, sigma=1), "reach 12, far above the prior", {"reg": 0.01}),
        (FAR, P.SquareCB(10), "hardly explores", {"gamma": 1}),
        (FAR, P.BanditOverBandit([P.UCB()], scale=1), "reach 12 in size", {"scale": 12}),
        (NOISY, P.UCB(2), r"raise alpha above 1.8e\+03", {"alpha": 1800}),
        (NOISY, P.ThompsonSampling(sigma=1), "posterior is too narrow", {"sigma": 30}),
        (NOISY, P.LinTS(sigma=1), "posterior is too narrow", {"sigma": 30}),
        (S2, P.RealLinEXP3(), r"η\(M \+ 1\) ≤ 2, and here that is 2.57", {"eta": 1e-4}),
        (S3, P.RealLinEXP3(), "here that is 4.71", {"eta": 1e-4}),
        (S3, P.RobustLinEXP3(eta=0.1), "η ≤ γλ/K", {"eta": None}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_warning_names_a_remedy_that_ends_it(env, policy, words, remedied):
    with pytest.raises(bl.AssumptionWarning, match=words), warnings.catch_warnings():
        warnings.simplefilter("error", bl.AssumptionWarning)
        bl.Simulation(env, policy, horizon=100_000)
    assert not caveats(policy.replace(**remedied), env)


@pytest.mark.parametrize("policy", [P.UCB(), P.ThompsonSampling(), P.LinTS()], ids=repr)
def test_heavy_tails_are_noticed(policy):
    assert "heavy tails" in str(caveats(policy, HEAVY))


@pytest.mark.parametrize("noise", [1.0, bl.noise.Bernoulli()], ids=repr)
@pytest.mark.parametrize(
    "policy", [P.UCB(), P.ThompsonSampling(), P.LinTS(), P.SquareCB()], ids=repr
)
def test_the_usual_scale_passes(policy, noise):
    assert not caveats(policy, bl.envs.MultiArmed([0.1, 0.9], noise=noise))


@pytest.mark.parametrize("env", [FAR, NOISY], ids=["far", "noisy"])
@pytest.mark.parametrize(
    "policy", [P.UCB(), P.ThompsonSampling(), P.LinUCB(), P.LinTS(), P.SquareCB()], ids=repr
)
def test_what_follows_the_problem_passes(policy, env):
    assert not caveats(policy, env)


def test_an_event_past_the_horizon_is_noticed():
    events = [bl.Shift(at, [12, 11, 10]) for at in (9, 10, 11)]
    with pytest.warns(bl.AssumptionWarning, match="Shift at 10 will not happen, nor will 1 more"):
        sim = bl.Simulation(FAR, P.Uniform(), horizon=10, events=events)
    with pytest.warns(bl.AssumptionWarning, match="Corrupt at 20 will not happen, since"):
        sim.add(bl.Corrupt(20, 1))


def test_a_wider_prior_finds_far_means():
    result = bl.run(FAR, {"it": P.ThompsonSampling(sigma=5)}, 2000, replicates=40)
    assert result.final("it").mean() < 500  # uniform play loses 2,000


@pytest.mark.parametrize(
    "policy", [P.UCB(), P.ThompsonSampling(), P.LinUCB(), P.LinTS(), P.SquareCB()], ids=repr
)
def test_the_feedback_alone_shows_a_wrong_scale(policy):
    problem = Problem(kind=policy.sees, n_arms=2, dim=2)
    small, large = (Extent(0, high, math.nan, math.nan, math.nan) for high in (1, 100))
    assert policy.caveats(problem, large) and not policy.caveats(problem, small)


def test_the_stack_under_corruption_gets_its_bound():
    env = bl.scenarios.dom().env
    result = bl.run(env, {"it": P.BestOfBothWorlds()}, 60, events=[bl.Corrupt(20, 5)])
    bound = {one.name: one for one in bl.theory.overlays(result, "it")}["corrupted: R + √(CR)"]
    R = 6**2 * math.log(6 * 60) / env.min_gap
    assert bound.values[-1] == pytest.approx(R + math.sqrt(math.sqrt(2) * 5 * R))
    assert all(map(math.isnan, bound.values[result.rounds <= 20]))


def test_large_losses_leave_a_gaussian_prior_optimistic():
    env = bl.envs.Contextual([[10.0], [12.0]], contexts=[[1.0]], noise=1.0)
    assert not caveats(P.ThompsonSampling(sigma=1), env)
    assert "prior" in caveats(P.ThompsonSampling(sigma=1), env.replace(theta=-env.theta))


@pytest.mark.parametrize("policy", [P.SquareCB(), P.ExploreThenCommit()], ids=repr)
def test_policies_without_a_sigma_warn_of_heavy_tails_alone(policy):
    assert "heavy tails" in str(caveats(policy, HEAVY))
    assert not caveats(policy, NOISY)

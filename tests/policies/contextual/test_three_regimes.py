"""What the manual claims of FTRL-LC and its baselines in the three regimes.

test_leaders.py checks the formulas.
Every figure is a mean `hindsight_regret`; a rate takes one run per horizon.
"""

from functools import cache
from math import log10, sqrt

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies import (
    FTRLLC,
    ContextualTsallisINF,
    LinUCB,
    PerArm,
    RealLinEXP3,
    RobustLinEXP3,
)

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore:.*its theorem needs η")]
T = 100_000
# Each policy, with its replicates on the stochastic instances and where runs vary widely.
POLICIES = {
    "practical": (FTRLLC(), 20, 40),
    "frozen": (FTRLLC(frozen=True), 4, 40),
    "theory": (FTRLLC("theory", "expected"), 2, 4),
    "real": (RealLinEXP3(), 2, 4),
    "robust": (RobustLinEXP3(), 2, 40),
    "tsallis": (ContextualTsallisINF(), 10, 40),
    "linucb": (PerArm(LinUCB(sigma=0)), 40, 40),
}
STOCHASTIC = ["s1", "s2", "s3", "s4", "s6"]


@cache
def run(name, label, horizon, **options):
    policy, few, many = POLICIES[label]
    scenario = getattr(bl.scenarios, name)(horizon=horizon, **options)
    replicates = many if name in ("trap", "poison") else few
    return scenario.replace(policies={"it": policy}).run(
        replicates=replicates, record=[horizon], progress=False
    )


def regret(name, label="practical", horizon=T, **options):
    return run(name, label, horizon, **options).final("it", "hindsight_regret").mean()


@pytest.mark.long
@pytest.mark.parametrize("name", ["s1", "s3"])
def test_the_order_on_stochastic_instances(name):
    best_first = ["linucb", "tsallis", "practical", "real", "robust", "theory"]
    regrets = [regret(name, label) for label in best_first]
    assert regrets == sorted(regrets)
    assert 5 * regret(name) < regret(name, "real")


def test_a_rate_that_ignores_the_entropy_doubles_the_regret():
    assert regret("s1", "frozen") > 2 * regret("s1")


@pytest.mark.parametrize("name", STOCHASTIC)
def test_stochastic_regret_flattens_while_the_inverse_rate_grows_almost_linearly(name):
    early = regret(name, horizon=T // 10)
    assert log10(regret(name) / early) <= 0.35
    beta = [(1 / run(name, "practical", n).trace("it", "eta")).mean() for n in (T // 10, T)]
    assert log10(beta[1] / beta[0]) >= 0.75


def test_the_trap_costs_ftrl_lc_a_square_root_and_linucb_a_constant_share():
    def slope(label):
        horizons = [T // 100, T // 10, T]
        regrets = [regret("trap", label, horizon) for horizon in horizons]
        return np.polyfit(np.log(horizons), np.log(regrets), 1)[0]

    assert 0.4 <= slope("practical") <= 0.6
    assert slope("linucb") >= 0.9


def test_the_excess_regret_under_ties_rises_with_the_budget_but_only_as_its_root():
    budgets = [100, 400, 1600, 6400]
    excess = [regret("tie", budget=C) - regret("s1") for C in budgets]
    assert (np.diff([0, *excess]) > 0).all()
    assert all(extra <= 5 * sqrt(C) for extra, C in zip(excess, budgets, strict=True))


def test_poison_ruins_a_confident_linucb_but_not_ftrl_lc():
    assert run("poison", "practical", T).corruption["it"][0, -1] == pytest.approx(227, abs=0.5)
    assert regret("poison") < 2 * regret("s1")
    assert regret("poison", "linucb") > 35 * regret("poison")


def test_sampled_resampling_costs_the_regret_of_its_mean():
    policies = {"mgr": FTRLLC(estimator="mgr"), "expected": FTRLLC()}
    result = bl.scenarios.s1(T // 10).replace(policies=policies).run(replicates=20, progress=False)
    difference = result.compare("mgr", "expected")
    assert (
        abs(difference.mean) < 4 * difference.standard_error < 0.15 * regret("s1", horizon=T // 10)
    )


def test_after_a_flip_a_rare_arm_comes_back():
    assert regret("flip") < 1000  # an arm that stays away costs about 10,000

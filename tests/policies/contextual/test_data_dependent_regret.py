"""Mean `hindsight_regret` on the named instances, with the practical preset and 16 nodes."""

import functools

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies import MWULC, BestOfBothWorlds

pytestmark = pytest.mark.xdist_group("data-dependent")
BASE, STACK = MWULC(), BestOfBothWorlds(MWULC())


@functools.cache
def regret(name, policy, replicates=8, **settings):
    """After a tenth of the horizon, and at its end."""
    scenario = getattr(bl.scenarios, name)(**settings).replace(policies={"it": policy})
    record = [scenario.horizon // 10, scenario.horizon]
    result = scenario.run(replicates=replicates, seed=0, record=record, traces=[], progress=False)
    return result.hindsight_regret["it"].mean(axis=0)


def test_the_stack_has_slow_growth_where_one_arm_is_always_best():
    early, final = regret("dom", STACK)
    assert final < 0.6 * regret("dom", BASE)[-1]
    assert final / early <= 1.7


def test_the_base_alone_grows_as_a_square_root():
    early, final = regret("dom", BASE)
    assert 0.4 <= np.log10(final / early) <= 0.6


def test_the_stack_still_learns_where_the_best_arm_depends_on_the_context():
    early, final = regret("ctx", STACK)
    assert np.log10(final / early) <= 0.6


def test_the_stack_ignores_oscillations_that_leave_the_gaps_alone():
    assert regret("osc", STACK)[-1] <= 1.5 * regret("dom", STACK)[-1]


def test_the_stack_gives_up_a_candidate_that_has_turned_bad():
    assert regret("sw", STACK, 40, horizon=30_000)[-1] <= 0.025 * 30_000


def test_without_noise_the_predictor_cuts_regret_fourfold():
    on, off = (regret("dom", MWULC(predictor=p), noise=0, horizon=20_000) for p in (True, False))
    assert 4 * on[-1] <= off[-1]


def test_regret_falls_with_the_best_policys_loss():
    finals = [regret("sl", BASE, epsilon=epsilon, horizon=20_000)[-1] for epsilon in (0, 0.1, 0.4)]
    assert finals == sorted(finals)
    assert 2 * finals[0] < finals[-1]

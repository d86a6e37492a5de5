"""A wrapper inherits what the policies in its fields can do."""

import pytest

import banditlab as bl
from banditlab.policies import EXP3, MWULC, UCB, BestOfBothWorlds, DLinUCB, LinUCB, PerArm, SquareCB
from tests.compatibility.own_code_0_2 import Impatient

CONTEXTUAL = bl.envs.Contextual([[0.2, 0.3], [0.2, -0.3]])


class Holds(bl.Policy):
    held: object

    def start(self, problem):
        return self.held.start(problem)


class ReadsActions(Holds):
    sees = "actions"


@pytest.mark.parametrize("holding", [lambda p: p, lambda p: [p, p], lambda p: {"a": Holds(p)}])
def test_any_field_passes_traits_on(holding):
    assert Holds(holding(LinUCB())).sees == "actions"
    assert Holds(holding(SquareCB())).plays_contexts_too
    assert Holds(holding(EXP3())).divides_by_propensity
    assert Holds(holding(MWULC())).takes_feedback_probabilities


def test_among_several_policies_a_need_of_one_counts_and_an_ability_of_all():
    assert Holds([UCB(), LinUCB()]).sees == "actions"
    assert Holds([UCB(), EXP3()]).divides_by_propensity
    assert not Holds([SquareCB(), LinUCB()]).plays_contexts_too


def test_what_a_wrappers_own_code_can_make_untrue_is_not_inherited():
    assert not Holds(UCB()).takes_late_feedback
    assert bl.policies.Restart(UCB()).takes_late_feedback
    assert not bl.policies.Restart(MWULC()).takes_late_feedback
    assert bl.policies.Restart(DLinUCB(0.9)).proxy_discount is None
    assert PerArm(DLinUCB(0.9, reg=2)).proxy_discount == (0.9, 2)
    assert not BestOfBothWorlds().takes_feedback_probabilities
    assert not ReadsActions(SquareCB()).plays_contexts_too


def test_a_users_wrapper_plays_contexts_as_its_policy_does():
    policies = {"alone": SquareCB(), "wrapped": Impatient(SquareCB(), every=1000)}
    result = bl.run(CONTEXTUAL, policies, 300, replicates=2)
    assert (result.regret["wrapped"] == result.regret["alone"]).all()


def test_a_wrapper_warns_of_what_its_policies_assume():
    with pytest.warns(bl.AssumptionWarning, match="sigma=1"):
        bl.Simulation(bl.envs.Linear([1, 0], noise=5), Holds(LinUCB(sigma=1)))

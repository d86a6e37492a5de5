import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab.policies import EXP3, FTRLLC, UCB, LinUCB
from tests.support import assert_best, play

LAW = bl.contexts.Ball(2)


@pytest.mark.parametrize(
    ("env", "policy", "options"),
    [
        (bl.envs.MultiArmed([0.1, 0.3, 0.2]), UCB(), {"n_arms": 3}),
        (bl.envs.Linear([0.5, 0.2, 0], n_arms=5), LinUCB(), {"dim": 3}),
        (
            bl.envs.Contextual(np.eye(2) / 2, contexts=LAW),
            FTRLLC(estimator="mgr"),
            {"n_arms": 2, "contexts": LAW},
        ),
        (
            bl.envs.Contextual([[0.8], [0.2]], contexts=[[1.0]], noise=bl.noise.Bernoulli()),
            EXP3(),
            {"n_arms": 2, "bounds": (0, 1)},
        ),
    ],
)
def test_an_agent_plays_as_the_simulation_does(env, policy, options):
    rounds, result = play(env, policy, 120, seed=4)
    agent = policy.agent(seed=4, **options)
    for seen in rounds:
        features = {"arms": None, "actions": seen.actions, "contexts": seen.context}[policy.sees]
        assert agent.select(features) == seen.arm
        np.testing.assert_equal(agent.propensity, seen.propensity)
        if seen.t % 50 == 0:
            agent = copy.deepcopy(pickle.loads(pickle.dumps(agent)))
        agent.update(**{"loss": -seen.reward} if env.losses else {"reward": seen.reward})
    shared = agent.published().keys() & set(result.traces("it"))
    assert shared and agent.t == 120
    for name in shared:
        np.testing.assert_array_equal(agent.published()[name], result.trace("it", name)[0, -1])


def test_feedback_that_gets_clipped_warns_once():
    agent = EXP3().agent(n_arms=2, bounds=(0, 1))
    with pytest.warns(bl.AssumptionWarning, match=r"\[0.5, 7\]; widen bounds=") as caught:
        for reward in (0.5, 1, 7, 9):
            agent.select()
            agent.update(reward)
    assert len(caught) == 1


def test_the_number_of_actions_may_change():
    agent, random = LinUCB(sigma=0).agent(dim=3, seed=0), np.random.default_rng(0)
    V, b = np.eye(3), np.zeros(3)
    for _ in range(200):
        actions = random.normal(size=(random.integers(1, 80), 3))
        arm, reward, inverse = agent.select(actions), random.normal(), np.linalg.inv(V)
        widths = np.sqrt(np.einsum("ki,ij,kj->k", actions, inverse, actions))
        assert_best(actions @ inverse @ b + widths, arm)
        agent.update(reward)
        V, b = V + np.outer(actions[arm], actions[arm]), b + reward * actions[arm]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda agent: agent.update(np.nan), "reward must be a finite number, not nan"),
        (lambda agent: agent.update(loss="1"), "loss must be"),
        (lambda agent: agent.update(1, loss=1), "not both"),
        (lambda agent: agent.select(), "needs the round's actions"),
        (lambda agent: agent.select(np.ones((2, 3))), "actions must be a K × 2 array"),
        (lambda agent: agent.select(np.array([[0, 1], [np.inf, 0]])), r"actions\[1, 0\] is inf"),
        (lambda agent: agent.select(np.full((5, 2), np.nan)), "is nan"),
    ],
)
def test_a_refusal_changes_nothing(attempt, message):
    agent, twin = (LinUCB().agent(dim=2, seed=0) for _ in range(2))
    assert agent.select([[0, 1], [1, 0]]) == twin.select(np.eye(2)[::-1])
    with pytest.raises((ValueError, TypeError), match=message):
        attempt(agent)
    agent.update(1)
    twin.update(1.0)
    np.testing.assert_equal(agent.published(), twin.published())


def test_a_huge_feature_is_refused_and_the_model_lives_on():
    agent = LinUCB().agent(dim=2)
    agent.select([[1e10, 1e10]])
    with pytest.raises(ValueError, match=r"rescale the features(.|\n)*1e\+10"):
        agent.update(1.0)
    agent.select([[1, 0]])
    agent.update(1.0)
    assert agent.published()["theta"].tolist() == [0.5, 0]


def test_feedback_needs_a_decision_and_a_new_decision_draws_afresh():
    agent = UCB().agent(n_arms=4, seed=0)
    with pytest.raises(ValueError, match="call select first"):
        agent.update(1.0)
    assert {agent.select() for _ in range(50)} == {0, 1, 2, 3} and agent.t == 0


def test_an_agent_says_what_it_needs():
    for attempt, message in [
        (UCB().agent, "needs n_arms="),
        (LinUCB().agent, "needs dim="),
        (lambda: FTRLLC().agent(n_arms=2, dim=2), "pass contexts="),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()


def test_features_may_be_named_and_a_seed_drawn():
    named, plain = (LinUCB().agent(dim=2) for _ in range(2))
    assert named.select(actions=[[0, 1], [3, 0]]) == plain.select([[0, 1], [3, 0]]) == 1
    with pytest.raises(TypeError, match="once"):
        named.select(np.eye(2), actions=np.eye(2))
    with pytest.raises(ValueError, match="sees no features"):
        UCB().agent(n_arms=3).select(3)
    assert len({UCB().agent(n_arms=1000, seed=None).select() for _ in range(6)}) > 1


def test_an_agents_pickle_goes_by_the_names_of_its_fields():
    agent = bl.policies.UCB().agent(n_arms=2)
    for _ in range(9):
        agent.update(0.1 + agent.select() / 2)
    make, arguments, (memory, *rest) = agent.__reduce__()
    twin = make(*arguments)
    twin.__setstate__((dict(reversed(memory.items())), *rest))
    np.testing.assert_equal(twin.published(), pickle.loads(pickle.dumps(agent)).published())
    memory["0.gone"] = np.zeros(2)
    with pytest.raises(ValueError, match="no longer fits the state of UCB: its field gone"):
        twin.__setstate__((memory, *rest))


def test_each_broken_assumption_warns_once_at_the_callers_line():
    agent, counter = LinUCB(sigma=1, theta_bound=1).agent(dim=2), UCB(2).agent(n_arms=2)
    with pytest.warns(bl.AssumptionWarning) as caught:
        for size in (0.5, 500, 1000):
            agent.select([[0, 0], [0.6 * size, 0.8 * size]])
            agent.update(size)
            counter.learn(0, size)
        LinUCB().agent(dim=2).learn(0, 0.0, [[3, 4]])
    expected = ["reaches 500,", "feedback of size 500", "UCB: its bonus is too small", "reaches 5,"]
    for warning, words in zip(caught, expected, strict=True):
        assert words in str(warning.message) and warning.filename == __file__


@pytest.mark.parametrize("mask", [[True, False, False], np.array([[0], [1], [1]]), [0.0] * 3])
def test_a_mask_of_arms_in_place_of_features_is_refused(mask):
    with pytest.raises(ValueError, match="pass it as available="):
        UCB().agent(n_arms=3).select(mask)


def test_a_k_armed_policy_may_be_shown_its_arms(recwarn):
    shown, blind = (UCB().agent(n_arms=3, seed=0) for _ in range(2))
    assert shown.select(np.eye(3)) == blind.select()
    assert not recwarn
    for unread in ([0.2, 0.3, 0.5], np.ones((3, 2, 2))):
        with pytest.raises(ValueError, match="would ignore these"):
            shown.select(unread)


def test_the_policy_is_fixed():
    with pytest.raises(AttributeError):
        UCB().agent(n_arms=2).policy = UCB(1)


@pytest.mark.parametrize("names", [["age", "spend"], [0, 1]])
def test_columns_are_matched_by_name(names):
    agent, table = LinUCB().agent(dim=2), pd.DataFrame([[1.0, 0.0]], columns=names)
    agent.learn(0, 1.0, table)
    agent = pickle.loads(pickle.dumps(agent))
    agent.select(table[names[::-1]])
    agent.update(1.0)
    agent.update(1.0, decision=agent.decide(table.to_numpy()))
    assert agent.published()["theta"] == pytest.approx([0.75, 0])


def test_a_context_is_matched_to_the_columns_of_the_contexts():
    table = pd.DataFrame({"age": [1.0, 0.0], "spend": [0.0, 1.0]})
    policy = FTRLLC(estimator="mgr")
    named, plain = (policy.agent(n_arms=2, contexts=table, seed=0) for _ in range(2))
    with pytest.raises(ValueError, match=r"new: \['Age'\]; missing: \['age'\]"):
        named.select({"Age": 1, "spend": 0})
    for form in (dict, pd.Series) * 5:
        assert named.select(form({"spend": 0.0, "age": 1.0})) == plain.select([1, 0])
        named.update(0.5)
        plain.update(0.5)
    np.testing.assert_equal(named.published(), plain.published())


@pytest.mark.parametrize("form", [dict, pd.Series])
@pytest.mark.parametrize("other", [{7: 1.0, 9: 0.0}, {"a": 1.0, "b": 0.0}])
def test_numbers_are_names_too(form, other):
    agent = LinUCB().agent(dim=2)
    agent.learn(0, 1.0, [form({3: 1.0, 7: 0.0})])
    with pytest.raises(ValueError, match=r"missing: \['3'"):
        agent.learn(0, 1.0, [form(other)])
    agent.learn(1, 0.5, [form({3: 1.0, 7: 0.0}), form({np.int64(7): 1.0, 3: 0.0})])
    assert agent.published()["theta"].tolist() == [0.5, 0.25]


def test_the_labels_that_pandas_makes_up_are_positions_but_keys_are_not():
    agent = LinUCB().agent(dim=2)
    agent.learn(0, 1.0, pd.DataFrame([[1.0, 0.0]]))
    agent.learn(0, 0.5, pd.DataFrame({"a": [0.0], "b": 1.0}))
    agent.learn(0, 0.5, pd.DataFrame([[1.0, 0.0]]))
    assert agent.published()["theta"] == pytest.approx([0.5, 0.25])
    with pytest.raises(ValueError, match="names in actions differ"):
        agent.select([{0: 1.0, 1: 0.0}])


def test_a_refused_call_fixes_no_names():
    agent = LinUCB().agent(dim=1)
    with pytest.raises(ValueError, match="from 0 to 0"):
        agent.learn(1, 1.0, pd.DataFrame({"wrong": [1.0]}))
    assert agent.select(pd.DataFrame({"right": [0.0, 1.0]})) == 1

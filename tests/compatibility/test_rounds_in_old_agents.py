"""Agents from before states counted rounds, in cases that release 0.2.0's files don't hold.

Such memory is today's without its new fields, with each reward learnt as it arrived.
"""

import re

import numpy as np
import pytest

import banditlab as bl
from tests.policies.test_round_order import Optimist, PlainOptimist

pytestmark = pytest.mark.xdist_group("every policy")
P = bl.policies
NEW_FIELD = re.compile(r"\.(clock|queue)\.|_read$|\.tested$")


def old_agent(policy, rewards, still_open):
    """On one arm, after these rewards; those of the rounds `still_open` have yet to come."""
    learner, decider = (policy.agent(n_arms=1, seed=0) for _ in range(2))
    for t, reward in enumerate(rewards, 1):
        decision = decider.decide()
        if t not in still_open:
            learner.learn(0, reward)
            decider.skip(decision=decision)
    make, arguments, (counted, objects, rounds) = decider.__reduce__()
    learnt = learner.__reduce__()[2][0]
    memory = {
        name: (counted if name.startswith("1.") else learnt)[name]
        for name in counted
        if not NEW_FIELD.search(name)
    }
    agent = make(*arguments)
    with pytest.warns(UserWarning, match=f"corrected since .* {re.escape(policy.name)}, a late"):
        agent.__setstate__((memory, objects, rounds))
    return agent


@pytest.mark.parametrize("still_open", [[24, 25, 29], [3, 21, 27, 30], [29, 30], range(15, 29)])
def test_a_full_window_takes_in_the_open_decisions(still_open):
    rewards = np.linspace(0, 1, 30) ** 2
    agent = old_agent(P.SlidingWindowUCB(10, bounds=(0, 1)), rewards, still_open)
    for t in reversed(still_open):
        agent.update(rewards[t - 1], decision=agent.pending[t])
    assert agent.published()["mean"] == pytest.approx([rewards[-10:].mean()])
    for reward in rewards[:12]:
        agent.learn(0, reward)
    assert agent.published()["mean"] == pytest.approx([rewards[2:12].mean()])


class Discounting(bl.Policy):
    plain: bool
    sees, takes_late_feedback = "actions", True

    def start(self, problem):
        model = bl.ridge(problem, discount=0.8)
        return PlainOptimist(model) if self.plain else Optimist(model)


@pytest.mark.parametrize("plain", [False, True])
def test_a_discounted_ridge_goes_on_from_the_agents_round(plain):
    rewards, shown = np.linspace(0, 1, 12), np.ones((1, 1))
    old = Discounting(plain).agent(n_arms=1, dim=1, seed=0)
    for reward in rewards[:10]:
        old.learn(0, reward, shown)
    old.decide(shown)
    make, arguments, (memory, objects, rounds) = old.__reduce__()
    memory = {name: value for name, value in memory.items() if not NEW_FIELD.search(name)}
    for player in (one for copies in objects for one in copies):
        player.model = type(player.model)(*player.model[:-1])  # it was pickled without a clock
    agent = make(*arguments)
    with pytest.warns(UserWarning, match="a late reward is now as old"):
        agent.__setstate__((memory, objects, rounds))
    agent.learn(0, rewards[11], shown)
    agent.update(rewards[10], decision=agent.pending[11])
    memory, objects, _ = agent.__reduce__()[2]
    theta = objects[0][0].model.solved.theta if plain else memory["0.model.solved.V.theta"]
    weights = 0.8 ** np.arange(12)[::-1]
    assert theta == pytest.approx([weights @ rewards / (1 + weights.sum())])


@pytest.mark.long
def test_a_restarted_policy_goes_on_by_its_own_clock():
    policy, rewards = P.Restart(P.DiscountedUCB(0.8, bounds=(0, 1)), 20), np.linspace(0, 1, 30)
    agent = old_agent(policy, rewards, [29, 30])
    for t in 30, 29:
        agent.update(rewards[t - 1], decision=agent.pending[t])
    expected = np.average(rewards[20:], weights=0.8 ** np.arange(10)[::-1])
    assert agent.published()["mean"] == pytest.approx([expected])

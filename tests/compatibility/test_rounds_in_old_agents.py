"""Agents from before states counted rounds, in cases that release 0.2.0's files don't hold.

Such memory is today's without its new fields, with each reward learnt as it arrived.
"""

import re

import numpy as np
import pytest

import banditlab as bl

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


@pytest.mark.long
def test_a_restarted_policy_goes_on_by_its_own_clock():
    policy, rewards = P.Restart(P.DiscountedUCB(0.8, bounds=(0, 1)), 20), np.linspace(0, 1, 30)
    agent = old_agent(policy, rewards, [29, 30])
    for t in 30, 29:
        agent.update(rewards[t - 1], decision=agent.pending[t])
    expected = np.average(rewards[20:], weights=0.8 ** np.arange(10)[::-1])
    assert agent.published()["mean"] == pytest.approx([expected])

"""Feedback that comes late, from elsewhere, or from several threads."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import softmax

import banditlab as bl
from banditlab.policies import EXP3, FTRLLC, UCB, LinUCB, Restart
from banditlab.policies.policy import PlainPolicy
from tests.support import arrivals, assert_best, play

pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
LAW = bl.contexts.Ball(2)


class Ridge:
    """LinUCB(sigma=0), in NumPy."""

    def __init__(self, dim):
        self.V, self.b = np.eye(dim), np.zeros(dim)

    def index(self, actions):
        inverse = np.linalg.inv(self.V)
        return actions @ inverse @ self.b + np.sqrt(((actions @ inverse) * actions).sum(axis=1))

    def learn(self, action, reward):
        self.V, self.b = self.V + np.outer(action, action), self.b + reward * action


class Recorder:
    takes_late_feedback, sees, publishes = True, "actions", ("heard",)

    def __init__(self):
        self.heard = np.zeros(6)

    def select(self, turn):
        return turn.integer(turn.n_arms)

    def propensity(self, turn, arm):
        return 1 / (turn.t + 1)

    def update(self, turn, arm, reward):
        if reward == 13:
            raise ArithmeticError
        self.heard[:] = turn.t, arm, reward, turn.actions[arm, 0], turn.propensity, turn.uniform()


def test_late_and_outside_feedback_on_any_number_of_actions_equals_the_transcription():
    agent, model, random = LinUCB(sigma=0).agent(dim=3, seed=0), Ridge(3), np.random.default_rng(0)
    open_decisions = []

    def meanwhile():
        while open_decisions and random.random() < 0.3:
            decision, action = open_decisions.pop(random.integers(len(open_decisions)))
            agent.update(reward := random.normal(), decision=decision)
            model.learn(action, reward)
        if random.random() < 0.2:
            actions, reward = random.normal(size=(7, 3)), random.normal()
            agent.learn(6, reward, actions)
            model.learn(actions[6], reward)

    for t in range(300):
        actions = random.normal(size=(random.integers(1, 6), 3))
        index = model.index(actions)
        if t % 3:
            decision = agent.decide(actions)
            assert_best(index, decision.arm)
            open_decisions.append((decision, actions[decision.arm].copy()))
            actions[:] = 0  # the caller's array is the caller's again
            meanwhile()
        else:
            assert_best(index, arm := agent.select(actions))
            meanwhile()
            agent.update(0.5)
            model.learn(actions[arm], 0.5)
    np.testing.assert_allclose(agent.published()["theta"], np.linalg.solve(model.V, model.b))
    assert list(agent.pending.values()) == [decision for decision, _ in open_decisions]


def test_exp3_divides_by_the_probability_of_the_round_played():
    agent, S = EXP3().agent(n_arms=3, bounds=(0, 1), seed=0), np.array([0, (0.25 - 1) / 0.5, 0])
    with pytest.raises(ValueError, match="propensity="):
        agent.learn(1, 0.25)
    agent.learn(1, 0.25, propensity=0.5)
    for first in range(2, 100, 7):
        batch = [agent.decide() for _ in range(7)]
        chances = [softmax(np.sqrt(np.log(3) / (3 * t)) * S) for t in range(first, first + 7)]
        for decision, p in reversed(list(zip(batch, chances, strict=True))):
            assert decision.propensity == pytest.approx(p[decision.arm])
            agent.update(decision.arm / 4, decision=decision)
            S[decision.arm] += (decision.arm / 4 - 1) / p[decision.arm]
    assert agent.t == 99


@pytest.mark.parametrize(
    ("env", "policy", "options", "delay"),
    [
        (bl.envs.MultiArmed([0.1, 0.3, 0.2]), EXP3(bounds=(-2, 2)), {"n_arms": 3}, 6),
        (bl.envs.Linear([0.5, 0.2, 0], n_arms=5), Restart(LinUCB(), 30), {"dim": 3}, 6),
        (
            bl.envs.Contextual(np.eye(2) / 2, contexts=LAW),
            FTRLLC(estimator="mgr"),
            {"n_arms": 2, "contexts": LAW},
            0,
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_an_agent_plays_as_a_simulation_under_delay_across_saves(
    env, policy, options, delay, tmp_path
):
    delay = delay and bl.delays.Geometric(delay)
    rounds, _ = play(env, policy, 100, delay=delay)
    agent, made = policy.agent(seed=0, **options), {}
    for r, due in zip(rounds, arrivals(delay, 100), strict=True):
        features = {"arms": None, "actions": r.actions, "contexts": r.context}[policy.sees]
        made[r.t] = decision = agent.decide(features)
        np.testing.assert_equal(
            (decision.t, decision.arm, decision.propensity), (r.t, r.arm, r.propensity)
        )
        if r.t % 40 == 0:
            agent.save(tmp_path / "agent.npz")
            agent = bl.load(tmp_path / "agent.npz")
        if r.t == 50:
            agent, made = pickle.loads(pickle.dumps(agent)), pickle.loads(pickle.dumps(made))
        for t in due:
            reward = rounds[t - 1].reward
            feedback = {"loss": -reward} if env.losses else {"reward": reward}
            agent.update(**feedback, decision=made.pop(t))
    assert dict(agent.pending) == made


def test_a_late_update_gets_the_call_that_it_would_have_had():
    prompt, late = (PlainPolicy(Recorder()).agent(dim=1, seed=0) for _ in range(2))
    offers, heard = [np.arange(k)[:, None] / 10 for k in (4, 2, 9)], []
    for actions in offers:
        prompt.select(actions)
        prompt.update(0.5)
        heard.append(prompt.published()["heard"])
    decisions = [late.decide(actions) for actions in offers]
    for k in (1, 2, 0):
        with pytest.raises(ArithmeticError):
            late.update(13, decision=decisions[k])
        late.update(0.5, decision=decisions[k])
        np.testing.assert_array_equal(late.published()["heard"], heard[k])
    with pytest.raises(ValueError, match="propensity="):
        late.learn(0, 1.0, [[0.5]])
    late.learn(1, 0.25, [[0.5], [0.75]], propensity=0.125)
    assert late.published()["heard"][:5].tolist() == [4, 1, 0.25, 0.75, 0.125]


def test_a_decision_serves_once_and_only_its_own_agent():
    agent, stranger = UCB().agent(n_arms=1), UCB().agent(n_arms=1)
    shared, foreign = agent.decide(), stranger.decide()
    twin = copy.deepcopy(agent)
    own, twins = agent.decide(), twin.decide()
    for wrong in (foreign, twins):
        with pytest.raises(ValueError, match="another agent"):
            agent.update(1.0, decision=wrong)
    with pytest.raises(TypeError, match="what decide returned"):
        agent.update(1.0, decision=0)
    with pytest.raises(ValueError, match="decision that decide returned"):
        agent.update(1.0)
    agent.update(0.25, decision=shared)
    twin.update(0.75, decision=shared)
    agent.skip(decision=own)
    for used in (shared, own):
        with pytest.raises(ValueError, match="feedback already"):
            agent.update(1.0, decision=used)
    assert (agent.published()["mean"], twin.published()["mean"]) == (0.25, 0.75)
    assert not agent.pending and agent.t == 2


def test_a_policy_that_takes_no_late_feedback_is_refused_by_name():
    agent = FTRLLC(estimator="mgr").agent(n_arms=2, contexts=LAW)
    decision = agent.decide([0.5, 0])
    for attempt in (agent.decide, agent.select, lambda x: agent.learn(0, 1.0, x)):
        with pytest.raises(ValueError, match=r"FTRL.*can't take late feedback"):
            attempt([0, 0.5])
    agent.update(0.5, decision=decision)
    assert agent.decide([0, 0.5]).t == 2


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((3, 1.0, np.eye(3, 2)), {}, "from 0 to 2"),
        ((-1, 1.0, np.eye(2)), {}, "from 0 to 1"),
        ((0.5, 1.0, np.eye(2)), {}, "whole number"),
        ((0, np.nan, np.eye(2)), {}, "finite"),
        ((0, 1.0), {}, "needs the round's actions"),
        ((0, 1.0, np.eye(3)), {}, "K × 2"),
        ((0, 1.0, np.eye(2)), {"propensity": 0}, "above 0"),
        ((0, 1.0, [[1e10, 1e10]]), {}, "rescale the features"),
    ],
)
def test_a_refused_lesson_changes_nothing(arguments, options, message):
    agent = LinUCB().agent(dim=2)
    agent.select([[1, 0]])
    with pytest.raises((ValueError, TypeError), match=message):
        agent.learn(*arguments, **options)
    agent.update(1.0)
    assert agent.published()["theta"].tolist() == [0.5, 0] and agent.t == 1


def test_threads_get_their_own_answers_and_no_feedback_is_lost():
    agent = LinUCB(scale=0).agent(dim=2)
    agent.learn(0, 1.0, [[1, 0]])

    def serve(best):
        actions = np.array([[arm == best, arm != best] for arm in range(4)], float)
        for _ in range(500):
            assert agent.select(actions) == best
            decision = agent.decide(actions)
            assert decision.arm == best
            agent.update(1.0, decision=decision)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(4)))
    assert agent.published()["theta"] == pytest.approx([2001 / 2002, 0], rel=1e-9)


def test_a_reward_never_goes_to_another_threads_select():
    agent = LinUCB().agent(dim=2)
    with ThreadPoolExecutor(1) as other:
        agent.select([[1, 0]])
        other.submit(agent.select, [[0, 1]]).result()
        with pytest.raises(ValueError, match="another thread's decision"):
            agent.update(-1.0)
        other.submit(agent.update, 1.0).result()
        other.submit(agent.select, [[1, 0]]).result()
        agent.update(0.5)  # one thread may still finish what another began
    assert agent.published()["theta"].tolist() == [0.25, 0.5]

"""Agents count late feedback for the round that was played, whatever the order of arrival."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies.waiting_room import PATIENCE
from tests.policies import by_round
from tests.policies.linear import transcriptions as plain
from tests.policies.linear.test_formulas import CASES
from tests.policies.multi_armed import detectors
from tests.support import Round, assert_best

pytestmark = [
    pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning"),
    pytest.mark.xdist_group("every policy"),
]
P = bl.policies
DETECTORS = [P.GLRKLUCB(), P.MUCB(), P.CUSUMUCB(epsilon=0.3)]
TIMED = [case for case in CASES if case[1] not in (plain.LinUCB, plain.LinGreedy)]


def chaos(agent, pays, rounds, *, dim=0, forgets=0.0, seed=0):
    """Use an agent in every way. Yields "chose" or "heard", and the round; a skip has no reward."""
    random, waiting = np.random.default_rng(seed), []
    for t in range(1, rounds + 1):
        shown = [random.normal(size=(3, dim)) / 2] if dim else []
        shown = [shown[0][0]] if agent.policy.sees == "contexts" else shown
        way = random.choice(["decide", "select", "learn"], p=[0.7, 0.2, 0.1])
        decision = agent.decide(*shown) if way == "decide" else None
        arm = decision.arm if decision else agent.select(*shown) if way == "select" else t % 3
        chance = np.nan if way == "learn" else decision.propensity if decision else agent.propensity
        r = Round(t, *(shown or [None]) * 2, arm, None, chance)
        r = r._replace(reward=pays(r) + random.uniform(-0.2, 0.2))
        if way == "learn":
            agent.learn(arm, r.reward, *shown)
            yield "heard", r
        else:
            yield "chose", r
        if decision and random.random() >= forgets:
            waiting.append((decision, r))
        while waiting and random.random() < 0.42:
            late, s = waiting.pop(random.integers(len(waiting)))
            if random.random() < 0.15:
                agent.skip(decision=late)
                yield "heard", s._replace(reward=None)
            else:
                agent.update(s.reward, decision=late)
                yield "heard", s
        if way == "select":
            agent.update(r.reward)
            yield "heard", r


def switching_means(r):
    return [[1.1, 0.5, -0.7, 0.0], [-0.6, 0.5, 1.1, 0.0]][r.t > 200][r.arm]


def switching_theta(r):
    return r.actions[r.arm] @ [2.0, -1.0] * (1 if r.t < 120 else -1)


@pytest.mark.parametrize(("policy", "formula"), by_round.FORGETTING, ids=["discount", "window"])
def test_index_policies(policy, formula):
    agent, heard = policy.agent(n_arms=4, seed=0), []
    for what, r in chaos(agent, switching_means, 300, forgets=0.05):
        if what == "heard":
            heard.append(r)
        elif r.t > 1:
            assert_best(sum(formula(r.t, heard)), r.arm)
    published = [agent.published()[name] for name in ("mean", "width")]
    np.testing.assert_allclose(published, formula(301, heard))


@pytest.mark.long
@pytest.mark.parametrize(
    ("policy", "kind", "every"),
    [*((*case, None) for case in TIMED), (*CASES[4], 40)],
    ids=[*(kind.__name__ for _, kind in TIMED), "Restart"],
)
def test_linear_policies(policy, kind, every):
    agent = (P.Restart(policy, every) if every else policy).agent(dim=2, seed=0)
    model, restarted = by_round.Linear(kind, 2), 0
    forgets = 0.0 if model.waits else 0.05
    for what, r in chaos(agent, switching_theta, 230, dim=2, forgets=forgets):
        if every and r.t > restarted + every:
            model, restarted = by_round.Linear(kind, 2), restarted + every
        if what == "chose":
            assert_best(model.after(r.t - 1 - restarted).index(r.actions), r.arm)
        elif r.t > restarted:
            model.hear(r.t - restarted, None if r.reward is None else r.actions[r.arm], r.reward)
    theta, ellipsoid = model.after(230 - restarted).fit()
    np.testing.assert_allclose(agent.published()["theta"], theta, atol=1e-9)
    np.testing.assert_allclose(agent.published()["ellipsoid"], ellipsoid, atol=1e-9)


@pytest.mark.long
@pytest.mark.parametrize("case", [4, 8], ids=lambda case: CASES[case][1].__name__)
def test_per_arm(case):
    policy, kind = CASES[case]
    agent = P.PerArm(policy).agent(n_arms=3, dim=2, seed=0)
    models = [by_round.Linear(kind, 2) for _ in range(3)]
    for what, r in chaos(agent, lambda r: r.context[r.arm % 2] * (r.t < 90), 200, dim=2):
        if what == "chose":
            assert_best([one.after(r.t - 1).index(r.context[None])[0] for one in models], r.arm)
        for arm, one in enumerate(models) if what == "heard" else ():
            one.hear(r.t, r.context if arm == r.arm and r.reward is not None else None, r.reward)


@pytest.mark.parametrize(
    "kind",
    [detectors.GlobalGLR, detectors.LocalGLR, detectors.MonitoredWithThreshold, detectors.Cusum],
)
def test_detectors(kind):
    agent, model, now = kind.policy.agent(n_arms=3, seed=0), kind(), 0
    for what, r in chaos(agent, switching_means, 400, seed=1):
        now = max(now, r.t)
        if what == "heard":
            model.learn(r, now)
            assert agent.published()["detections"] == model.detections
    upper = agent.published()["mean"] + agent.published()["width"]
    np.testing.assert_allclose(upper, 2.5 * model.index(401) - 1)
    assert model.detections


class Forgetful(bl.Policy):
    sees, takes_late_feedback = "actions", True
    plain: bool = False

    def start(self, problem):
        model = bl.ridge(problem, reg=plain.REG, discount=plain.DLinUCB.gamma)
        return PlainOptimist(model) if self.plain else Optimist(model)


@bl.state
class Optimist(NamedTuple):
    model: object

    def select(self, turn):
        return turn.argmax(self.model.estimates(turn) + self.model.widths(turn))

    def update(self, turn, arm, reward):
        self.model.learn(turn, arm, reward, 1.0)


class PlainOptimist:
    select, update = Optimist.select, Optimist.update

    def __init__(self, model):
        self.model = model


def optimism(model, actions):
    theta, V_inverse = model.ridge(model.gamma ** (model.t - model.s))
    return actions @ theta + plain.norms(actions, V_inverse)


@pytest.mark.parametrize("in_python", [pytest.param(False, marks=pytest.mark.long), True])
def test_a_discounted_ridge(in_python):
    agent, model = Forgetful(in_python).agent(dim=2, seed=0), by_round.Linear(plain.DLinUCB, 2)
    for what, r in chaos(agent, switching_theta, 200, dim=2, forgets=0.05):
        if what == "chose":
            assert_best(optimism(model.after(r.t - 1), r.actions), r.arm)
        elif r.reward is not None:
            model.hear(r.t, r.actions[r.arm], r.reward)


def site(policy, rounds, timeout, rates=lambda t: (0.1, 0.3), forgets=0.0):
    """Clicks come at once, and the other decisions are closed later. Returns the regret too."""
    agent = policy.agent(n_arms=2, bounds=(0, 1), horizon=rounds, seed=0)
    random, regret = np.random.default_rng(0), 0.0
    lost = random.random(rounds + 1) < forgets
    for t in range(1, rounds + 1):
        decision = agent.decide()
        regret += max(rates(t)) - rates(t)[decision.arm]
        if random.random() < rates(t)[decision.arm] and not lost[t]:
            agent.update(1.0, decision=decision)
        if t - timeout in agent.pending and not lost[t - timeout]:
            agent.update(0.0, decision=agent.pending[t - timeout])
    return agent, regret


@pytest.mark.parametrize("policy", DETECTORS, ids=lambda policy: policy.name)
def test_clicks_that_come_before_timeouts_raise_no_alarm(policy):
    assert site(policy, 4000, 600)[0].published()["detections"] == 0


def test_a_batch_of_any_size_may_be_answered_in_any_order():
    def published(order):
        agent = P.GLRKLUCB().agent(n_arms=2, bounds=(0, 1), horizon=10_000, seed=0)
        clicks = np.random.default_rng(0).random(3 * PATIENCE) < 0.6
        batch = [agent.decide() for _ in clicks]
        for k in order(clicks):
            agent.update(float(clicks[k]), decision=batch[k])
        return agent.published()

    in_turn = published(lambda clicks: range(len(clicks)))
    assert in_turn["detections"] == 0
    np.testing.assert_equal(published(lambda clicks: np.argsort(~clicks, kind="stable")), in_turn)
    np.testing.assert_equal(published(lambda clicks: range(len(clicks))[::-1]), in_turn)


def test_timeouts_beyond_its_patience_cost_one_alarm_at_most():
    agent, _ = site(P.GLRKLUCB(), 12_000, 2000, lambda t: (0.7, 0.8))
    assert agent.published()["detections"] <= 1


def test_decisions_that_are_never_answered_only_put_off_a_detection():
    def rates(t):
        return (0.1, 0.9) if t < 2000 else (0.9, 0.1)

    agent, _ = site(P.GLRKLUCB(), 2200 + PATIENCE, 5, rates, forgets=0.02)
    assert agent.published()["detections"] == 1
    held = agent.__reduce__()[2][0]["0.arms.queue.held"]
    assert len(held) == PATIENCE + 1


def test_explore_then_commit_is_not_misled_by_clicks_that_come_first():
    agent, _ = site(P.ExploreThenCommit(pulls=100), 1500, 500)
    np.testing.assert_allclose(agent.published()["mean"], [0.1, 0.3], atol=0.13)
    assert agent.select() == 1


@pytest.mark.parametrize("policy", [P.LogisticUCB(), P.CWOFUL(100)], ids=lambda one: one.name)
def test_a_stepwise_fit_is_the_same_when_clicks_come_first(policy):
    def theta(order):
        agent, clicks = policy.agent(dim=2, seed=0), np.random.default_rng(0).random(300) < 0.6
        batch = [agent.decide(np.eye(2)) for _ in clicks]
        for k in order(clicks):
            agent.update(float(clicks[k]), decision=batch[k])
        return agent.published()["theta"]

    in_turn = theta(lambda clicks: range(300))
    np.testing.assert_array_equal(theta(lambda clicks: np.argsort(~clicks)), in_turn)


def test_a_select_that_learn_overtook_leaves_no_round_open():
    agent = P.ExploreThenCommit(pulls=9).agent(n_arms=1, seed=0)
    agent.select()
    agent.learn(0, 1.0)
    agent.update(0.0)
    agent.learn(0, 0.5)
    agent.learn(0, 0.1)
    assert agent.published()["mean"] == pytest.approx([0.4])


def test_rewards_that_wait_their_turn_are_saved(tmp_path):
    agent = P.ExploreThenCommit(pulls=9).agent(n_arms=1, seed=0)
    first, *others = (agent.decide() for _ in range(5))
    for decision in others:
        agent.update(1.0, decision=decision)
    agent.save(tmp_path / "agent.npz")
    for twin in bl.load(tmp_path / "agent.npz"), pickle.loads(pickle.dumps(agent)):
        twin.update(0.0, decision=first)
        assert twin.published()["mean"] == pytest.approx([0.8])


def test_a_delay_that_is_set_later_is_played_as_one_given_at_first():
    env, policy, delay = detectors.ENV, by_round.FORGETTING[1][0], bl.delays.Geometric(6)
    sim = bl.Simulation(env, {"it": policy}, seed=0)
    sim.step(100)
    sim.set_delay(delay)
    assert sim.result().final("it") == bl.run(env, {"it": policy}, 100, delay=delay).final("it")

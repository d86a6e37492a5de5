"""What a run refuses of users' code, since it would give a wrong result."""

import contextlib
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies import UCB, LinUCB

ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.5])
LINEAR = bl.envs.Linear([0.6, 0.2], n_arms=5)
FIXED = bl.envs.Linear([0.6, 0.2], actions=[[1, 0], [0, 1], [0.6, 0.8]])
CONTEXTS = bl.envs.Contextual([[0.1, 0.2], [0.3, 0]])


def starting(make, **members):
    return type("Mine", (bl.Policy,), {"start": lambda _, problem: make(problem), **members})()


class Plain:
    def __init__(self, **fields):
        vars(self).update(fields)

    def select(self, turn):
        return 0

    def update(self, turn, arm, reward):
        pass


@bl.state(delegates="inner")
class Late(NamedTuple):
    """Holds rewards back, and passes them on transformed, a batch at a time."""

    inner: object
    keeps_arm: bool
    keeps_actions: bool
    arms: np.ndarray
    rewards: np.ndarray
    actions: np.ndarray

    def update(self, turn, arm, reward):
        k = (turn.t - 1) % len(self.arms)
        for j in range(len(self.arms) * (k == 0 and turn.t > 1)):
            then = turn.offering(self.actions[j]) if self.keeps_actions else turn
            self.inner.update(then, self.arms[j] if self.keeps_arm else arm, self.rewards[j] / 2)
        self.arms[k], self.rewards[k] = arm, reward > 0
        if self.keeps_actions:
            self.actions[k] = turn.actions


def late(inner, keeps_arm, keeps_actions=False, batch=1):
    def start(problem):
        actions = np.zeros((batch, problem.n_arms, problem.dim))
        room = np.zeros(batch, int), np.zeros(batch), actions
        return Late(bl.restartable(inner, problem), keeps_arm, keeps_actions, *room)

    return starting(start, sees=inner.sees)


class PlainLate(Plain):
    sees, last = "contexts", None

    def select(self, turn):
        return self.models["best"].select(turn)

    def update(self, turn, arm, reward):
        if self.last:
            then, *rest = self.last
            self.models["best"].update(then if self.keeps_turn else turn, *rest)
        self.last = turn, arm, np.tanh(reward)


def plain_late(keeps_turn):
    return PlainLate(models={"best": Plain(sees="contexts")}, keeps_turn=keeps_turn)


class Sticky(Plain):
    """Keeps each choice for ten rounds, and passes rewards on less their running mean."""

    mean = 0.0

    def select(self, turn):
        if turn.t % 10 == 1:
            self.arm = self.inner.select(turn)
        return self.arm

    def centred(self, reward):
        self.mean += (reward - self.mean) / 5
        return reward - self.mean

    def update(self, turn, arm, reward):
        self.inner.update(turn, self.arm, self.centred(reward))


class Remembers(Plain):
    takes_late_feedback = True

    def select(self, turn):
        self.arm = self.inner.select(turn)
        return self.arm

    def update(self, turn, arm, reward):
        self.inner.update(turn, self.arm, reward)


class Imputes(Plain):
    """As doubly robust methods do, it gives the arms not played a model's prediction."""

    sees, theta = "actions", 0.0

    def select(self, turn):
        return self.inner.select(turn)

    def update(self, turn, arm, reward):
        predicted = (turn.actions * self.theta).sum(axis=1)
        for a in range(turn.n_arms):
            self.inner.update(turn, a, reward if a == arm else predicted[a])
        self.theta += 0.1 * (reward - predicted[arm]) * turn.actions[arm]


class Advised(Plain):
    """Plays the arms in turn, and pays its adviser the mean so far of the arm that it advised."""

    def select(self, turn):
        self.advice = self.inner.select(turn)
        return turn.t % turn.n_arms

    def update(self, turn, arm, reward):
        self.inner.update(turn, self.advice, self.means[self.advice])
        self.means[arm] += (reward - self.means[arm]) / 5


@pytest.mark.parametrize(
    ("env", "policy", "delay"),
    [
        (LINEAR, late(LinUCB(), True), 0),
        (LINEAR, late(LinUCB(), True, batch=300), 0),
        (LINEAR, late(LinUCB(), False, True), 0),
        (ARMS, late(UCB(), False), 0),
        (CONTEXTS, bl.policies.PerArm(late(LinUCB(), True)), 0),
        (CONTEXTS, plain_late(False), 0),
        (CONTEXTS, bl.policies.Restart(plain_late(False)), 0),
        (ARMS, Remembers(inner=Plain()), 3),
    ],
)
def test_a_reward_with_another_rounds_action_is_refused(env, policy, delay):
    with pytest.raises(bl.KernelError, match=r"(?s)another round's action.*\.update\("):
        bl.Simulation(env, policy, delay=delay)


@pytest.mark.parametrize(
    ("env", "policy"),
    [
        (LINEAR, late(LinUCB(), True, True)),
        (LINEAR, late(LinUCB(), True, True, batch=7)),
        (LINEAR, late(UCB(), True)),
        (FIXED, late(LinUCB(), True)),
        (ARMS, late(LinUCB(), True)),
        (CONTEXTS, plain_late(True)),
        (ARMS, Sticky(inner=Plain())),
        (ARMS, Remembers(inner=Plain())),
        (bl.envs.Linear([0.6, 0.2], n_arms=20), Imputes(inner=Plain(sees="actions"))),
        (ARMS, Advised(inner=Plain(), means=np.zeros(3))),
    ],
)
def test_a_reward_with_its_own_action_is_taken_however_late(env, policy):
    assert bl.Simulation(env, policy).t == 0


def test_a_wrapper_that_is_evidently_right_plays_no_made_up_round():
    seen = []

    class Logs(Plain):
        def update(self, turn, arm, reward):
            seen.append(turn.t)
            reward = min(reward, 1.0)
            self.inner.update(turn, arm, np.tanh(2 * reward - self.shift))

    bl.run(ARMS, Logs(inner=Plain(), shift=1), 3)
    assert seen == [1, 2, 3]


def test_an_agent_refuses_too():
    with pytest.raises(bl.KernelError, match="another round's action"):
        late(LinUCB(), True).agent(dim=2)


def test_a_wrapper_that_fails_only_under_a_delay_is_refused_once_there_is_one():
    with pytest.raises(bl.KernelError, match="another round's action"):
        bl.Simulation(ARMS, Remembers(inner=Plain())).set_delay(2)
    agent = starting(lambda _: Remembers(inner=Plain()), takes_late_feedback=True).agent(n_arms=3)
    agent.update(1.0, decision=agent.decide())
    first, _ = agent.decide(), agent.decide()
    with pytest.raises(bl.KernelError, match="another round's action"):
        agent.update(1.0, decision=first)


@pytest.mark.parametrize("lag", [0, 1])
def test_a_wrapper_around_an_agent_is_tried_too(lag):
    class Around(Plain):
        def select(self, turn):
            return self.agent.select()

        def update(self, turn, arm, reward):
            self.rewards.append(reward)
            self.agent.update(self.rewards[-1 - lag])

    agent = starting(lambda _: Plain()).agent(n_arms=3)
    refused = pytest.raises(bl.KernelError, match="another round's action")
    with refused if lag else contextlib.nullcontext():
        assert bl.Simulation(ARMS, Around(agent=agent, rewards=[0.0])).t == 0


@bl.state
class Two(NamedTuple):
    table: np.ndarray
    mean: np.ndarray

    def select(self, turn):
        return 0

    def update(self, turn, arm, reward):
        pass


TABLE = np.zeros((2, 3))


@pytest.mark.parametrize("holder", [Two, Plain])
@pytest.mark.parametrize("view", [TABLE[1], TABLE.T, TABLE[:], np.broadcast_to(TABLE, (2, 2, 3))])
def test_fields_that_overlap_are_refused(holder, view):
    with pytest.raises(bl.KernelError, match=r"\.(table and \w+\.mean|mean and \w+\.table) share"):
        bl.Simulation(ARMS, starting(lambda _: holder(table=TABLE, mean=view)))


@pytest.mark.parametrize("fields", [(TABLE, TABLE), (TABLE[:, 0], TABLE[:, 1])])
def test_one_array_twice_and_separate_parts_of_one_are_taken(fields):
    assert bl.Simulation(ARMS, starting(lambda _: Two(*fields))).t == 0


def test_a_counter_refuses_a_fraction():
    @bl.state
    class Totals(NamedTuple):
        total: bl.Counter

        def select(self, turn):
            return 0

        def update(self, turn, arm, reward):
            self.total.value += 1.0 if turn.t < 3 else 0.5

    with pytest.raises(bl.KernelError, match=r"(?s)round 3: a bl.Counter holds.*total.value \+="):
        bl.run(ARMS, starting(lambda _: Totals(bl.Counter())), 5)


def environment(methods, kind="arms", **members):
    state = bl.state(type("State", (NamedTuple("Fields", [("x", np.ndarray)]),), methods))
    members |= {"__annotations__": {"theta": np.ndarray}, "n_arms": 2, "kind": kind}
    return type("World", (bl.Environment,), {"start": lambda _: state(np.zeros(2)), **members})(
        [0, 1]
    )


def means(self, scene, theta, out):
    out[:] = theta + self.x


def counting(self, scene, theta, out):
    self.x[0] += 1
    out[:] = theta


def scratching(self, scene, theta, out):
    scratch = self.x
    scratch[:] = theta
    out[:] = scratch


def test_an_environment_that_changes_its_state_is_refused():
    with pytest.raises(bl.KernelError, match=r"(?s)must stay as it started.*self\.x\[0\] \+= 1"):
        bl.Simulation(environment({"means": counting}), UCB())
    sim = bl.Simulation(environment({"means": scratching}), UCB())
    with pytest.raises(bl.KernelError, match=r"changed its field State\.x.*scratch arrays inside"):
        sim.step(5)
    assert sim.t == 0


def test_an_environment_may_hold_a_table_and_a_part_of_it():
    @bl.state
    class Rows(NamedTuple):
        table: np.ndarray
        first: np.ndarray

        def means(self, scene, theta, out):
            out[:] = self.first + self.table[1]

    table = np.array([[0.5, 0.0], [0.25, 0.5]])
    env = environment({}, start=lambda _: Rows(table, table[0]))
    assert bl.run(env, UCB(), 2).final("UCB") == 0.25


def test_a_scene_that_is_not_wholly_drawn_is_refused():
    def draw(self, scene):
        scene.context[scene.random.integer(2)] = 1.0

    with pytest.raises(bl.KernelError, match="draw must write a finite number into every entry"):
        bl.run(environment({"means": means, "draw": draw}, "contexts"), UCB(), 5)


def test_means_that_draw_are_refused():
    def means(self, scene, theta, out):
        out[:] = theta + scene.random.normal()

    with pytest.raises(bl.KernelError, match="means must draw no random numbers"):
        bl.run(environment({"means": means}), UCB(), 5)


def stray(self, *_):
    pass


def compiled(methods):
    methods |= {"select": Two.select, "update": Two.update}
    return starting(lambda _: bl.state(type("State", (Two,), methods))(TABLE, TABLE))


def liar(methods):
    return type("Liar", (), {"corrupt": lambda self, view, arm, reward: 0.0, **methods})()


HOLDERS = {
    "environment's state": lambda x: bl.Simulation(environment({"means": means, **x}), UCB()),
    "environment": lambda x: bl.Simulation(environment({"means": means}, **x), UCB()),
    "state": lambda x: bl.Simulation(ARMS, compiled(x)),
    "agent's state": lambda x: compiled(x).agent(n_arms=2),
    "plain policy": lambda x: bl.Simulation(ARMS, type("P", (Plain,), x)()),
    "policy": lambda x: bl.Simulation(ARMS, starting(lambda _: Plain(), **x)),
    "attacker": lambda x: bl.Simulation(ARMS, UCB(), events=[bl.Corrupt(0, 1, liar(x))]),
}


@pytest.mark.parametrize(
    ("holder", "name", "advice"),
    [
        ("environment's state", "update", "never sees the arms"),
        ("environment's state", "decay", "only draw and means"),
        ("environment", "update", "only draw, means"),
        ("environment", "fliped", "did you mean flipped"),
        ("state", "skipped", "did you mean skip"),
        ("state", "end_round", "calls only select"),
        ("agent's state", "end_round", "calls only select"),
        ("plain policy", "on_shift", "did you mean shifted"),
        ("plain policy", "probability", "did you mean probabilities"),
        ("policy", "valdiate", "did you mean validate"),
        ("policy", "update", "belongs to the state"),
        ("attacker", "update", "only corrupt"),
    ],
)
def test_a_method_that_nothing_will_call_is_refused(holder, name, advice):
    with pytest.raises(bl.KernelError, match=rf"Nothing will call \w+\.{name}: .*{advice}"):
        HOLDERS[holder]({name: stray})


def another_wrappers_method(self):
    self.inner.forget()


@pytest.mark.parametrize(
    ("holder", "methods"),
    [
        ("state", {"tidy": stray, "skip": lambda self, turn: self.tidy()}),
        ("state", {"forget": stray, "score": stray, "restart": stray, "_mine": stray}),
        ("plain policy", {"plot": stray, "reset": stray, "export": stray, "draw": stray}),
        ("policy", {"regret_bound": stray}),
        ("environment", {"best_arm": stray, "means": lambda self: None}),
    ],
)
def test_a_method_that_other_code_may_call_is_taken(holder, methods):
    assert HOLDERS[holder](methods).t == 0

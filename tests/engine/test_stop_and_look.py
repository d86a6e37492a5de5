"""Metrics, `until` and `state`, against single steps and NumPy."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.compiler.dataflow import only_reads
from banditlab.engine.until import disagreement_watch
from banditlab.policies import UCB, LinUCB, PerArm, Restart

ARMS = bl.envs.MultiArmed([0.2, 0.5, 0.6])
LINEAR = bl.envs.Linear(theta=[1, 0], n_arms=5)
CONTEXTUAL = bl.envs.Contextual([[0.5, 0], [-0.5, 0.1]], contexts=[[1, 0], [0.6, 0.8]])
LIMIT = 40


class Mine(bl.Policy):
    takes_late_feedback = True

    def start(self, problem):
        return Tally(np.zeros(problem.n_arms), np.zeros(problem.n_arms), bl.Scalar(), 0.3)


@bl.state(publishes=["shares"])
class Tally(NamedTuple):
    counts: np.ndarray
    shares: np.ndarray
    total: bl.Scalar
    epsilon: float

    def select(self, turn):
        return turn.integer(turn.n_arms) if turn.uniform() < self.epsilon else 0

    def update(self, turn, arm, reward):
        self.counts[arm] += 1
        self.total.value += reward

    def report(self, turn):
        self.shares[:] = self.counts / turn.t


class Plain:
    takes_late_feedback = True

    def __init__(self):
        self.counts, self.total, self.log = np.zeros(3), 0.0, []

    def select(self, turn):
        return turn.integer(turn.n_arms) if turn.uniform() < 0.3 else 0

    def update(self, turn, arm, reward):
        self.counts[arm] += 1
        self.total += reward
        self.log.append(arm)


def error(state, truth):
    return np.linalg.norm(state.theta - truth.theta)


def second_count(state, truth):
    return state.counts[1]


def tried_enough(state, truth):
    return state.counts[1] >= 12


def whole_truth(state, truth):
    return np.array(
        [truth.t, truth.arm, truth.reward, truth.regret, truth.means[1], truth.theta.flat[1]]
    )


def assert_same_run(one, other):
    np.testing.assert_array_equal(one.rounds, other.rounds)
    for label in other.labels:
        np.testing.assert_array_equal(one.regret[label], other.regret[label])
        np.testing.assert_array_equal(one.corruption[label], other.corruption[label])
        for name in other.traces(label):
            np.testing.assert_array_equal(one.trace(label, name), other.trace(label, name))


def by_single_steps(sim, holds, label):
    while True:
        sim.step()
        for r in range(sim.replicates):
            if holds(sim.state(label, replicate=r), None):
                return sim.t, r


def test_a_metric_is_the_function_of_the_traces_and_changes_nothing():
    options = {"replicates": 3, "events": [bl.Drift(50, 100, [0, 1])]}
    policies = [LinUCB(), bl.policies.Uniform()]
    result = bl.run(LINEAR, policies, 700, metrics={"error": error}, **options)
    assert_same_run(result, bl.run(LINEAR, policies, 700, **options))
    expected = np.linalg.norm(result.trace("LinUCB", "theta") - result.theta, axis=-1)
    np.testing.assert_allclose(result.trace("LinUCB", "error"), expected, rtol=1e-14)
    assert "error" not in result.traces("Uniform")
    table = result.summary("error")
    assert (list(table.index), table.columns.name) == (["LinUCB"], "error")
    assert table["mean"]["LinUCB"] == pytest.approx(expected[:, -1].mean())
    assert result.worst("LinUCB", "error") == expected[:, -1].argmax()
    column = result.to_frame().query("policy == 'LinUCB'")["error"]
    np.testing.assert_allclose(column, expected.ravel())


@pytest.mark.long
def test_estimates_of_losses_have_the_sign_of_the_truth():
    assert CONTEXTUAL.losses
    sim = bl.Simulation(CONTEXTUAL, PerArm(LinUCB()), replicates=2, metrics={"error": error})
    (label,) = sim.policies
    sim.step(200)
    thetas = sim.result().trace(label, "theta")
    expected = np.linalg.norm(thetas - CONTEXTUAL.theta, axis=(-2, -1))
    np.testing.assert_allclose(sim.result().trace(label, "error"), expected, rtol=1e-14)
    np.testing.assert_array_equal(sim.state(label, replicate=1).theta, thetas[1, -1])
    sim.reset()
    hit = sim.until(label, lambda state, truth: abs(state.models[1].theta[0]) > 0.3)
    assert hit.round == 1 + np.argmax((abs(thetas[:, :, 1, 0]) > 0.3).any(axis=0))


@pytest.mark.parametrize("policy", [Mine(), Plain()])
@pytest.mark.parametrize("losses", [False, True])
def test_the_truth_is_that_of_the_round(policy, losses):
    env = bl.envs.Contextual(ARMS.theta[:, None], contexts=[[1]]) if losses else ARMS
    events = [bl.Shift(20, env.theta[::-1] / 2), bl.Corrupt(30, 3, bl.attackers.FlipReward())]
    options = {"replicates": 2, "history": True, "events": events}
    result = bl.run(env, {"P": policy}, 60, metrics={"all": whole_truth}, **options)
    t, arm, reward, regret, mean, theta = np.moveaxis(result.trace("P", "all"), -1, 0)
    np.testing.assert_array_equal(t[1], np.arange(1, 61))
    np.testing.assert_array_equal(arm, result.history("P").arm)
    np.testing.assert_array_equal(reward, result.history("P").feedback)
    np.testing.assert_array_equal(regret, result.regret["P"])
    np.testing.assert_array_equal([mean[0], theta[1]], [result.theta[:, 1].ravel()] * 2)


@pytest.mark.parametrize(
    ("policy", "delay"),
    [
        (Mine(), 0),
        (Plain(), 0),
        pytest.param(Mine(), 7, marks=pytest.mark.long),
        pytest.param(Plain(), 7, marks=pytest.mark.long),
        pytest.param(Restart(Mine(), 110), 0, marks=pytest.mark.long),
        pytest.param(Restart(Plain(), 110), 0, marks=pytest.mark.long),
    ],
)
def test_until_stops_where_single_steps_do(policy, delay):
    def new(**options):
        events = [bl.Shift(10, [0.9, 0.1, 0.5]), bl.Corrupt(20, 5, bl.attackers.FlipReward())]
        policies = {"UCB": UCB(), "P": policy} if not delay else {"P": policy}
        return bl.Simulation(ARMS, policies, replicates=4, delay=delay, events=events, **options)

    sim, stepped = new(metrics={"second": second_count}), new()
    hit = sim.until("P", tried_enough)
    assert (hit.round, hit.replicate) == by_single_steps(stepped, tried_enough, "P")
    assert sim.t == hit.round
    assert sim.result().final("P", "second")[hit.replicate] == 12
    assert sim.until("P", lambda state, truth: state.counts[0] < 0, within=300) is None
    stepped.step(300)
    assert_same_run(sim.result(), stepped.result())


@pytest.mark.long
def test_watching_changes_nothing_under_an_adversary_that_learns():
    events = [bl.Shift(5, [0.9, 0.1, 0.5]), bl.Corrupt(20, 30, bl.attackers.Punish())]
    sim = bl.Simulation(ARMS, Mine(), replicates=2, events=events)
    assert sim.until("Mine", lambda state, truth: state.counts[0] < 0, within=900) is None
    whole = bl.run(ARMS, Mine(), 900, replicates=2, events=events)
    assert_same_run(sim.result(), whole)
    hindsight = (one.hindsight_regret["Mine"] for one in (sim.result(), whole))
    np.testing.assert_array_equal(*hindsight)


def test_until_the_regret_passes_a_number(monkeypatch):
    def passed(state, truth):
        return truth.regret > LIMIT

    sim = bl.Simulation(ARMS, UCB(), replicates=6, horizon=3000)
    regret = bl.run(ARMS, UCB(), 3000, replicates=6, record=range(1, 3001)).regret["UCB"]
    for limit in (40, 60):
        monkeypatch.setitem(globals(), "LIMIT", limit)
        first = (regret > limit).any(axis=0).argmax()
        assert sim.until("UCB", passed, within=0) is None
        assert sim.until("UCB", passed) == (first + 1, (regret[:, first] > limit).argmax())
    assert sim.until("UCB", lambda state, truth: truth.regret < 0) is None
    assert sim.finished
    np.testing.assert_array_equal(sim.result().final("UCB"), regret[:, -1])


def test_what_report_writes_is_fresh_even_without_traces():
    sim = bl.Simulation(ARMS, Mine(), replicates=2, traces=[])
    sim.step(50)
    hit = sim.until(
        "Mine", lambda state, truth: state.shares[0] * state.counts.sum() > 99.5, within=500
    )
    state = sim.state("Mine", replicate=hit.replicate)
    np.testing.assert_array_equal(state.shares, state.counts / sim.t)
    sim.rewind(50)
    assert (
        by_single_steps(sim, lambda state, _: state.shares[0] * state.counts.sum() > 99.5, "Mine")
        == hit
    )


@pytest.mark.parametrize(
    ("body", "reads"),
    [
        ("self.b[0] = self.a[0] * len(self.a) - self.a.value", True),
        ("self.a[0] = 1", False),
        ("self.a.value = 1", False),
        ("self.a += 1", False),
        ("row = self.a[0]; row[1] = 2", False),
        ("row = self.a[1:]; row *= 2", False),
        ("self.a.fill(0)", False),
        ("helper(self.a)", False),
        ("return self.a", False),
        ("[self.a.fill(0) for _ in range(2)]", False),
    ],
)
def test_report_is_left_out_only_where_it_evidently_just_reads_a_field(body, reads):
    scope = {"helper": print}
    exec(f"def report(self): {body}", scope)
    assert only_reads(scope["report"], "a") == reads


def test_a_state_is_a_copy_with_every_field():
    sim = bl.Simulation(ARMS, [Mine(), Plain()], history=True)
    assert sim.state("Plain").log == []
    sim.step(30)
    for label in sim.policies:
        state, history = sim.state(label), sim.result().history(label)
        np.testing.assert_array_equal(state.counts, np.bincount(history.arm[0], minlength=3))
        assert state.total == pytest.approx(history.feedback.sum())
        state.counts[:] = -1
        assert sim.state(label).counts.sum() == 30
        assert "counts=array" in repr(pickle.loads(pickle.dumps(state)))
        with pytest.raises(AttributeError, match=r"no field 'count'; it has .*counts"):
            _ = state.count
    sim.state("Plain").log.clear()
    assert len(sim.state("Plain").log) == 30
    mine = sim.state("Mine")
    assert (mine.epsilon, mine.total.value) == (0.3, mine.total)
    for condition in (lambda s, _: s.total > 9, lambda s, _: s.total.value > 9 + 0 * s.epsilon):
        fork = sim.fork()
        fork.until("Mine", condition)
        assert 9 < fork.state("Mine").total < 13


def writes_state(state, truth):
    state.counts[0] = 5
    return False


def writes_truth(state, truth):
    truth.theta[0] = 5
    return False


def fails_late(state, truth):
    arm = 7 if truth.t == 137 else 0
    return state.counts[arm] < 0


def returns_nothing(state, truth):
    if truth.t < 137:
        return False


@pytest.mark.parametrize("policy", [Mine(), Plain()])
@pytest.mark.parametrize(
    ("function", "message", "t"),
    [
        (writes_state, r"state.counts\[0\] = 5", 0),
        (writes_truth, r"truth.theta\[0\] = 5", 0),
        (fails_late, r"(?s)round 137 of replicate 0.*return state.counts\[arm\] < 0", 136),
        (returns_nothing, r"(?s)round 137.*one number.*def returns_nothing", 136),
        (lambda state, truth: state.counts > 3, r"reduce an array", 0),
        (lambda state, truth: state.cuonts[0], r"(?s)no field 'cuonts'.*lambda", 0),
        (lambda state, truth: truth.round, r"no field 'round'; it has t, theta", 0),
    ],
)
def test_an_error_names_its_line_and_loses_nothing(policy, function, message, t):
    sim = bl.Simulation(ARMS, {"P": policy}, replicates=2)
    with pytest.raises(bl.KernelError, match=message):
        sim.until("P", function, within=1000)
    assert sim.t == t
    sim.step(200 - t)
    assert_same_run(sim.result(), bl.run(ARMS, {"P": policy}, 200, replicates=2))


def test_a_later_error_hides_no_hit():
    def condition(state, truth):
        return state.counts[7 if truth.t > 600 else 1] >= 45

    sim, stepped = (bl.Simulation(ARMS, Mine(), replicates=4) for _ in range(2))
    sim.step(300)
    assert sim.until("Mine", condition) == stepped.until("Mine", lambda s, _: s.counts[1] >= 45)


def test_a_failing_metric_can_be_replaced():
    sim = bl.Simulation(ARMS, Mine(), metrics={"m": fails_late})
    sim.step(100)
    with pytest.raises(
        bl.KernelError, match=r"(?s)metric 'm' failed on Mine in round 137.*\[arm\]"
    ):
        sim.step(100)
    sim.set_metrics({"m": second_count})
    sim.step(200 - sim.t)
    assert_same_run(sim.result(), bl.run(ARMS, Mine(), 200, metrics={"m": second_count}))


def test_metrics_go_wherever_the_run_goes(tmp_path):
    metrics = {"second": second_count}
    scenario = bl.Scenario(ARMS, Mine(), 200)
    whole = scenario.run(replicates=3, metrics=metrics)
    np.testing.assert_array_equal(whole.trace("Mine", "second"), whole.pulls["Mine"][..., 1])
    sim = scenario.simulation(replicates=3, metrics=metrics)
    sim.step(150)
    sim.rewind(90)
    sim.save(tmp_path / "sim")
    with pytest.raises(ValueError, match=r"metrics=\{'second'"):
        bl.load(tmp_path / "sim", policies=Mine()).step()
    script = {"Mine": Mine, "second_count": second_count}
    exec(sim.to_script(), script)
    loaded = bl.load(tmp_path / "sim", policies=Mine(), metrics=metrics)
    for copy in (sim.fork(), pickle.loads(pickle.dumps(sim)), loaded, script["sim"]):
        copy.step(110)
        assert_same_run(copy.result(), whole)

    whole.save(tmp_path / "result")
    stored = bl.load(tmp_path / "result", policies=Mine())
    assert stored.summary("second").equals(whole.summary("second"))
    for alone in (whole.replay(2), stored.replay(2, metrics=metrics)):
        alone.step(200)
        assert alone.result().final("Mine", "second") == whole.final("Mine", "second")[2]
    assert stored.replay(2).step(5) == 5

    family = bl.RandomScenario(lambda rng: scenario.replace(env=ARMS.replace(means=rng.random(3))))
    swept = bl.sweep(lambda n: family, {"n": [1]}, replicates=3, metrics=metrics).result()
    for result in (family.run(replicates=3, metrics=metrics), swept):
        np.testing.assert_array_equal(
            result.final("Mine", "second"), result.pulls["Mine"][:, -1, 1]
        )


def test_each_replicate_is_seen_with_what_its_start_drew():
    class Drawn(bl.Policy):
        def start(self, problem):
            return Tally(np.zeros(3), np.zeros(3), bl.Scalar(), np.random.uniform())

    metrics = {"sum": lambda state, truth: state.epsilon + state.counts[1]}
    sim = bl.Simulation(ARMS, Drawn(), replicates=3, metrics=metrics)
    sim.step(40)
    states = [sim.state("Drawn", replicate=r) for r in range(3)]
    assert len({one.epsilon for one in states}) == 3
    assert list(sim.result().final("Drawn", "sum")) == [s.epsilon + s.counts[1] for s in states]


def test_two_policies_first_choose_differently():
    policies = {"a": UCB(2), "b": UCB(2.05)}
    sim = bl.Simulation(ARMS, policies, replicates=3, history=True)
    hit = sim.step_watching(disagreement_watch(sim.timeline, "b", "a"), 5000)
    differs = sim.result().history("a").arm != sim.result().history("b").arm
    assert not differs[:, :-1].any()
    assert hit == (sim.t, np.flatnonzero(differs[:, -1])[0])


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (error, "must be a dict"),
        ({"e": 3}, "must be a function"),
        ({"e": lambda state: 0}, r"must take \(state, truth\)"),
        ({"regret": error}, "can't be named"),
        ({"shares": second_count}, "another name"),
        ({"e": error}, "no field 'theta'"),
    ],
)
def test_bad_metrics_are_refused_at_once(metrics, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bl.Simulation(ARMS, Mine(), metrics=metrics)
    with pytest.raises((TypeError, ValueError), match=message):
        bl.RandomScenario(lambda rng: bl.Scenario(ARMS, Mine(), 5)).run(metrics=metrics)


def test_a_metric_stands_in_the_way_of_no_other_policy():
    sim = bl.Simulation(ARMS, [Mine(), UCB()], metrics={"second": second_count})
    attacker = bl.attackers.FlipReward()
    assert sim.round_cost(attacker) == bl.Simulation(ARMS, UCB()).round_cost(attacker)
    sim.set_policy("Mine", None)
    assert pickle.loads(pickle.dumps(sim)).step(5) == 5

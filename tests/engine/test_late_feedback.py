"""Late feedback: when it arrives, what the policy is then told, and that none is lost."""

import pickle
from itertools import chain
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies.policy import PlainPolicy
from tests.engine.worlds import WORLDS
from tests.storage.samples import assert_identical
from tests.support import arrivals, assert_same

ENV = WORLDS["fresh actions"].env
DELAYS = [7, bl.delays.Geometric(6), bl.delays.Batches(8)]


def test_a_fixed_delay_and_batches_arrive_when_they_should():
    assert arrivals(0, 3) == [[1], [2], [3]]
    assert arrivals(2, 5) == [[], [], [1], [2], [3]]
    assert arrivals(10**15, 3) == [[], [], []]
    assert arrivals(bl.delays.Batches(3), 7) == [[], [], [1, 2, 3], [], [], [4, 5, 6], []]
    assert (
        arrivals(bl.delays.Geometric(0), 3) == arrivals(bl.delays.Batches(1), 3) == arrivals(0, 3)
    )


def test_geometric_delays_have_their_law_and_come_oldest_first():
    T, mean = 6000, 4
    arrived = arrivals(bl.delays.Geometric(mean), T)
    assert all(rounds == sorted(rounds) for rounds in arrived)
    late = np.array([(s, t - s) for t, rounds in enumerate(arrived, 1) for s in rounds])
    assert sorted(late[:, 0])[: T - 100] == list(range(1, T - 99))
    for k in (1, 2, 5, 15):
        p = (mean / (1 + mean)) ** k
        assert abs(np.mean(late[:, 1] >= k) - p) < 4 * np.sqrt(p * (1 - p) / T)
    assert arrived[:50] != arrivals(bl.delays.Geometric(mean), 50, seed=1)


class Recorder:
    """Plays without learning, so that each round's update is the same whenever it comes."""

    takes_late_feedback = True

    def __init__(self):
        self.calls = {}

    def __deepcopy__(self, memo):
        return self

    def select(self, turn):
        self.chance = turn.uniform()
        return turn.integer(turn.n_arms)

    def propensity(self, turn, arm):
        return self.chance

    def update(self, turn, arm, reward):
        shown = turn.actions.tolist(), turn.context.tolist(), turn.n_arms, turn.q
        self.calls[turn.t] = *shown, turn.propensity, turn.uniform(), arm, reward


@pytest.mark.parametrize("delay", DELAYS, ids=repr)
@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
def test_a_late_update_is_the_call_that_the_policy_would_have_had(world, delay):
    timely, late, other = Recorder(), Recorder(), Recorder()
    events = [*world.events, bl.Corrupt(5, 9, bl.attackers.TopN())]
    expected = bl.run(world.env, timely, 200, events=events, history=True)
    result = bl.run(world.env, [late, other], 200, events=events, history=True, delay=delay)
    assert list(late.calls) == list(other.calls) == [*chain(*arrivals(delay, 200))]
    assert late.calls == {t: timely.calls[t] for t in late.calls}
    assert_same(result, expected, ["Recorder"])
    assert [call[4] for call in timely.calls.values()] == [
        *result.history("Recorder").propensity[0]
    ]


class Weighted(bl.Policy):
    """Exponential weights on importance-weighted features."""

    takes_late_feedback = True
    fails_at: int = 0

    def start(self, problem):
        return Weights(np.zeros(problem.dim), np.zeros(problem.n_arms), np.zeros(1), self.fails_at)


@bl.state(publishes=["total"])
class Weights(NamedTuple):
    total: np.ndarray
    p: np.ndarray
    one: np.ndarray
    fails_at: int

    def select(self, turn):
        norm = 0.0
        for a in range(turn.n_arms):
            self.p[a] = 1 + abs(turn.actions[a, 0] * self.total[0])
            norm += self.p[a]
        for a in range(turn.n_arms):
            self.p[a] /= norm
        return turn.sample(self.p)

    def propensity(self, turn, arm):
        return self.p[arm]

    def update(self, turn, arm, reward):
        self.one[int(turn.t == self.fails_at)] = 1
        for j in range(len(self.total)):
            self.total[j] += reward * turn.actions[arm, j] / turn.propensity + turn.uniform()


class PlainWeighted:
    takes_late_feedback, sees, publishes, fails_at = True, "actions", ("total",), 0
    select, propensity, update = Weights.select, Weights.propensity, Weights.update

    def __init__(self):
        self.total, self.p, self.one = np.zeros(2), np.zeros(5), np.zeros(1)


def played(delay, rounds=100, policy=None):
    events = [bl.Corrupt(10, 30, bl.attackers.FlipReward())]
    sim = bl.Simulation(ENV, {"it": policy or Weighted()}, replicates=3, events=events, delay=delay)
    sim.step(rounds)
    return sim


@pytest.mark.parametrize("delay", [0, *DELAYS], ids=repr)
def test_a_compiled_policy_equals_its_plain_twin(delay):
    result = played(delay).result()
    assert np.isfinite(result.trace("it", "total")).all()
    assert_same(result, played(delay, policy=PlainWeighted()).result())


@pytest.mark.parametrize("delay", DELAYS, ids=repr)
def test_feedback_on_its_way_survives_time_travel_files_and_scripts(delay, tmp_path):
    whole, sim, changed = played(delay), played(delay, 21), played(0, 21)
    changed.set_delay(delay)
    arm = sim.decision("it").arm
    sim.save(path := tmp_path / "run.npz")
    twins = [changed, sim.fork(), pickle.loads(pickle.dumps(sim))]
    twins += [bl.load(path, policies=Weighted(), replay=replay) for replay in (False, True)]
    assert bl.load(path).delay == bl.load(path, resume=False).delay == delay
    sim.step(40)
    sim.rewind(21)
    for one in (sim, *twins):
        one.step(79)
        assert_identical(one.result(), whole.result())
    exec(sim.to_script().replace("seed=", "history=True, seed="), space := {"Weighted": Weighted})
    assert_same(space["result"], whole.result())
    assert space["result"].history("it").arm[0, 21] == arm


def test_the_propensity_is_there_in_a_wrapper_and_in_an_agent_too():
    wrapped = bl.policies.OracleRestart(Weighted())
    for delay in (0, 7):
        assert_same(played(delay, policy=wrapped).result(), played(delay).result())
    agent = PlainPolicy(PlainWeighted()).agent(n_arms=5, dim=2, seed=0)
    agent.select(np.ones((5, 2)))
    agent.update(100.0)
    np.testing.assert_allclose(agent.published()["total"], 100 / 0.2, atol=1)


def test_a_subclass_with_a_state_of_its_own_must_opt_in_anew():
    class Tuned(bl.policies.UCB):
        alpha: float = 1.0

    class Rewritten(bl.policies.UCB):
        def start(self, problem):
            return Recorder()

    assert Tuned().takes_late_feedback and not Rewritten().takes_late_feedback


def test_a_scenario_and_a_sweep_take_a_delay():
    def build(delay):
        return bl.Scenario(ENV, Weighted(), 60, delay=delay)

    alone = [bl.run(ENV, Weighted(), 60, delay=delay).final("Weighted")[0] for delay in (3, 20)]
    assert build(3).run().final("Weighted")[0] == alone[0] != alone[1]
    assert bl.sweep(build, {"delay": [3, 20]}, replicates=1).to_frame()["regret"].tolist() == alone


def test_memory_follows_the_delay_and_not_the_horizon():
    def size(delay, horizon):
        sim = bl.Simulation(ENV, Weighted(), delay=delay, horizon=horizon)
        return sim.timeline.compiled_run.arena.memory.nbytes

    assert size(100, 10**3) == size(100, 10**12) == size(100, None) < size(1000, None) / 5
    with pytest.raises(MemoryError, match="shorter delay"):
        size(10**15, None)


def test_policies_that_have_not_opted_in_are_refused_by_name():
    class Wrapper(bl.Policy):
        policy: bl.Policy

    policies = {"fine": Weighted(), "wrapped": Wrapper(Weighted()), "FTRL": bl.policies.FTRLLC()}
    for make in (bl.run, bl.Scenario):
        with pytest.raises(ValueError, match=r"^wrapped, FTRL can't take late feedback"):
            make(WORLDS["arms"].env, policies, 10, delay=1)
    sim = played(3, 20)
    with pytest.raises(ValueError, match=r"^new can't"):
        sim.set_policy("new", policies["wrapped"])
    assert_identical(sim.result(), played(3, 20).result())


@pytest.mark.parametrize("delay", [-1, 2.5, "3", True, bl.delays.Geometric])
def test_a_bad_delay_is_refused(delay):
    with pytest.raises((TypeError, ValueError), match="delay must be"):
        played(delay)


def test_a_late_update_that_fails_shows_its_line():
    with pytest.raises(bl.KernelError, match=r"(?s)it failed in round 12.*self.one\["):
        played(7, policy=Weighted(5))

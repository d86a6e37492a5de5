"""One replicate of a result, opened alone, repeats it bit for bit."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies import UCB

ENV = bl.envs.MultiArmed([0.2, 0.5, 0.6])
T = 300
FAVOURITE = 0


class Stubborn(bl.Policy):
    """Its `start` draws, and reads a global."""

    def start(self, problem):
        return Prefers(np.array([FAVOURITE, np.random.randint(problem.n_arms)]))


@bl.state
class Prefers(NamedTuple):
    arms: np.ndarray

    def select(self, turn):
        return self.arms[turn.integer(2)]

    def update(self, turn, arm, reward):
        pass


def wander(t):
    return np.random.uniform(size=3)


def draw(rng):
    env = bl.envs.MultiArmed(rng.uniform(size=3))
    return bl.Scenario(env, UCB(), T, events=[bl.Shift(int(rng.integers(T)), rng.uniform(size=3))])


def draw_own(rng):
    return draw(rng).replace(policies=[UCB(), Stubborn()], events=[bl.Follow(250, wander)])


def assert_repeats(sim, result, r):
    sim.step(result.t - sim.t)
    alone = sim.result()
    assert alone.replicates == 1
    np.testing.assert_array_equal(alone.rounds, result.rounds)
    for label in result.labels:
        for curves in ("regret", "hindsight_regret", "corruption", "pulls"):
            expected = getattr(result, curves)[label][r]
            np.testing.assert_array_equal(getattr(alone, curves)[label][0], expected)
        for name in result.traces(label):
            np.testing.assert_array_equal(alone.trace(label, name)[0], result.trace(label, name)[r])


@pytest.fixture(scope="module", params=["plain", "instances"])
def result(request):
    if request.param == "instances":
        return bl.RandomScenario(draw).run(replicates=5, seed=3)
    events = [bl.Shift(100, [0.9, 0.1, 0.5]), bl.Corrupt(150, 10)]
    return bl.run(ENV, UCB(), T, replicates=5, seed=3, events=events, record=[10, 120, 200])


def test_the_worst_has_the_largest_final_regret(result):
    for kind in ("regret", "hindsight_regret"):
        finals = result.final("UCB", kind)
        assert finals[result.worst("UCB", kind=kind)] == finals.max()


def test_each_replicate_repeats(result):
    for r in range(result.replicates):
        sim = result.replay(r)
        assert sim.t == 0
        assert_repeats(sim, result, r)


def test_every_copy_of_a_replay_is_the_same_replicate(result, tmp_path):
    sim = result.replay(3)
    sim.step(130)
    sim.save(tmp_path / "sim")
    script = {}
    exec(sim.to_script(), script)
    loaded = [bl.load(tmp_path / "sim", replay=again) for again in (False, True)]
    again = sim.result().replay(0)
    for copy in (sim.fork(), pickle.loads(pickle.dumps(sim)), *loaded, script["sim"], again):
        assert "replicate 3" in repr(copy)
        assert_repeats(copy, result, 3)
    sim.reset()
    assert_repeats(sim, result, 3)


def test_a_stored_result_repeats(result, tmp_path):
    result.save(tmp_path / "result")
    for stored in (bl.load(tmp_path / "result"), pickle.loads(pickle.dumps(result))):
        assert_repeats(stored.replay(4), result, 4)
        assert_repeats(stored.instances[-1].replay(stored.instances[-1].replicates - 1), result, 4)


@pytest.mark.parametrize("family", [False, True])
def test_what_users_code_draws_is_the_replicates_own(family, tmp_path):
    scenario = bl.RandomScenario(draw_own) if family else draw_own(np.random.default_rng(0))
    result = scenario.run(replicates=4, seed=1)
    result.save(tmp_path / "result")
    code = {"policies": Stubborn(), "functions": wander}
    with pytest.raises(ValueError, match=r"result.replay\(r, policies=.*Stubborn.*functions="):
        bl.load(tmp_path / "result").replay(2)
    script = {"Stubborn": Stubborn, "wander": wander}
    exec(result.replay(2).to_script(), script)
    assert_repeats(script["sim"], result, 2)
    assert_repeats(result.replay(2), result, 2)
    assert_repeats(bl.load(tmp_path / "result").replay(2, **code), result, 2)
    assert_repeats(bl.load(tmp_path / "result", **code).replay(2), result, 2)


def test_a_replay_keeps_the_runs_code_or_says_that_it_differs(monkeypatch):
    result = bl.run(ENV, Stubborn(), T, replicates=3)
    stored = pickle.loads(pickle.dumps(result))
    monkeypatch.setitem(globals(), "FAVOURITE", 2)
    assert_repeats(result.replay(1), result, 1)
    with pytest.warns(UserWarning, match="not the replicate that the result holds"):
        stored.replay(1).step(50)


def test_a_perturbed_replay_may_differ(result):
    sim = result.replay(1)
    sim.shift([0.0, 0.0, 1.0])
    sim.step(T)
    assert sim.result().final("UCB")[0] != result.final("UCB")[1]


def test_a_point_of_a_sweep_repeats_from_the_store_too(tmp_path):
    def build(size):
        return bl.RandomScenario(draw_own)

    for _ in ("played", "read"):
        found = bl.sweep(
            build, {"size": [1, 2]}, replicates=3, paired=False, curves=True, store=tmp_path
        )
        assert_repeats(found.result(size=2).replay(2), found.result(size=2), 2)


def test_bad_arguments_are_named(result):
    for r in (-1, 5, 1.5, "worst"):
        with pytest.raises((ValueError, TypeError), match="replicate must be"):
            result.replay(r)
    with pytest.raises(TypeError, match="no argument 'seed'"):
        result.replay(0, seed=1)


def test_a_replicate_is_drawn_over_the_band(result):
    import matplotlib.pyplot as plt

    ax = result.plot(replicate=2)
    assert any(np.array_equal(line.get_ydata(), result.regret["UCB"][2]) for line in ax.lines)
    assert "Replicate 2" in [text.get_text() for text in ax.get_legend().get_texts()]
    plt.close(ax.figure)

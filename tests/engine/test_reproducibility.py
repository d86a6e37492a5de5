import copy
import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.engine import timeline
from banditlab.engine.parameter_path import ParameterPath
from banditlab.engine.readout import read_out
from banditlab.engine.timeline import RunTimeline
from tests.engine.worlds import WORLDS
from tests.support import assert_same

T = 650  # enough for the grid to thin
each_world = pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)


def scripted(world, **options):
    options = {"replicates": 3, "seed": 5, "events": world.events, **options}
    return bl.Simulation(world.env, options.pop("policies", world.policies), **options)


def played(sim, rounds=T):
    sim.step(rounds - sim.t)
    return sim.result()


@each_world
def test_stepping_does_not_matter(world):
    sim, sizes = scripted(world), np.random.default_rng(0)
    while sim.t < T:
        sim.step(min(int(sizes.choice([1, 1, 2, 7, 30])), T - sim.t))
    assert_same(sim.result(), played(scripted(world)))


@each_world
def test_injected_events_equal_scripted_ones(world):
    sim = scripted(world, events=[])
    for event in world.events:
        sim.step(event.at - sim.t)
        arguments = {k: v for k, v in event.arguments().items() if k != "at"}
        assert getattr(sim, type(event).__name__.lower())(**arguments) == event
    assert sim.events == tuple(world.events)
    assert_same(played(sim), played(scripted(world)))


@each_world
def test_threads_do_not_matter(world, monkeypatch):
    monkeypatch.setattr(timeline, "_THREADED_SECONDS", 0.0)
    assert_same(played(scripted(world, threads=3)), played(scripted(world, threads=1)))


@bl.state
class Fragile(NamedTuple):
    risk: float

    def select(self, turn):
        return -1 if turn.uniform() < self.risk else 0

    def update(self, turn, arm, reward):
        pass


class Unlucky(bl.Policy):
    def start(self, problem):
        return Fragile(0.002)


def test_threads_do_not_change_which_failure_is_reported():
    def message(threads):
        env = bl.envs.MultiArmed([0, 1])
        machine = bl.Simulation(env, Unlucky(), replicates=200, threads=3)._timeline.compiled_run
        stretch = ParameterPath(env.theta).advance(env, 300)[0]
        with pytest.raises(bl.KernelError, match="round") as caught:
            machine.play(0, stretch, np.array([300]), threads)
        return str(caught.value)

    assert {message(3) for _ in range(10)} == {message(1)}


@each_world
def test_company_and_labels_do_not_matter(world):
    together = played(scripted(world))
    for label, policy in world.policies.items():
        assert_same(played(scripted(world, policies={label: policy})), together, [label])
        renamed = played(scripted(world, policies={"other": policy}))
        np.testing.assert_array_equal(renamed.regret["other"], together.regret[label])


@each_world
def test_replicates_and_seeds(world):
    label = next(iter(world.policies))
    few, more = (played(scripted(world, replicates=n)).regret[label] for n in (2, 5))
    np.testing.assert_array_equal(few, more[:2])
    next_seed = played(scripted(world, replicates=5, seed=6)).regret[label]
    assert len(np.unique(np.vstack([more, next_seed]), axis=0)) == 10


@each_world
def test_what_is_recorded_does_not_change_the_run(world):
    full = played(scripted(world))
    bare = played(scripted(world, record=[30, 100], traces=[], history=True))
    assert bare.rounds.tolist() == [30, 100, T]
    for label in world.policies:
        assert bare.traces(label) == []
        at = full.rounds.searchsorted(bare.rounds)
        np.testing.assert_array_equal(
            bare.hindsight_regret[label], full.hindsight_regret[label][:, at]
        )


@each_world
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda sim: pickle.loads(pickle.dumps(sim))])
def test_a_copy_carries_on_as_the_original(world, clone):
    sim = scripted(world)
    sim.step(65)
    twin = clone(sim)
    assert_same(played(twin), played(scripted(world)))
    assert sim.t == 65


def test_no_seed_draws_one_and_keeps_it():
    world = WORLDS["arms"]
    first, second = scripted(world, seed=None), scripted(world, seed=None)
    assert first.seed != second.seed
    assert_same(played(first), played(scripted(world, seed=first.seed)))


def test_a_run_may_begin_at_any_replicates_random_streams():
    world = WORLDS["fresh actions"]
    sim = bl.Simulation(world.env, bl.policies.EpsilonGreedy(), replicates=5, seed=3, horizon=50)
    sim.step(50)
    timeline = RunTimeline(sim.settings.varied(replicates=2, first_replicate=3), ())
    timeline.advance(50)
    np.testing.assert_array_equal(
        read_out(timeline).regret["EpsilonGreedy"], sim.result().regret["EpsilonGreedy"][3:]
    )

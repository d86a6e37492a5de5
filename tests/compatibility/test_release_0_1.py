"""What release 0.1.0 saved and pickled still opens. See release_0_1/README.md."""

import dataclasses
import importlib
import inspect

import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab import old_pickles
from banditlab.policies.unset import as_first_played
from tests.compatibility import own_code
from tests.compatibility.stored import HOLDS_TEXT_OF_PANDAS_3, Release, assert_close
from tests.storage.samples import assert_identical
from tests.storage.test_format_1 import assert_nothing_is_lost

pytestmark = [
    pytest.mark.long,
    pytest.mark.filterwarnings("error::UserWarning", "ignore::banditlab.AssumptionWarning"),
    pytest.mark.xdist_group("every policy"),
]
RELEASE = Release("release_0_1")
FOLDER, read, unpickled = RELEASE.folder, RELEASE.read, RELEASE.unpickled
REGRET_AT_60 = read("regret_at_60")
DEFAULTS_FOLLOW = {"cube"}
AGENTS = {
    f"{folder}/{name}": expected
    for folder in ("agents", "more_agents")
    for name, expected in read(f"{folder}/decisions").items()
}


def test_every_old_name_leads_somewhere():
    for old, new in old_pickles.MOVED.items():
        importlib.import_module(f"banditlab.{old}"), importlib.import_module(f"banditlab.{new}")
    for old, names in old_pickles.RENAMED.items():
        for name in names:
            assert inspect.isclass(getattr(importlib.import_module(f"banditlab.{old}"), name))


def assert_played_again(new, old):
    for name in ("env", "events", "replicates", "seed", "horizon"):
        assert getattr(new, name) == getattr(old, name), name
    assert as_first_played(new.policies, new.env.problem(new.horizon)) == old.policies
    for name in ("rounds", "theta", "variation"):
        assert_close(getattr(new, name), getattr(old, name), name)
    # Where each round's scene is fresh, 0.1.0's hindsight regret was biased.
    curves = ["regret", "corruption", *(["hindsight_regret"] if old.env.n_scenes else [])]
    for label in old.labels:
        for name in curves:
            assert_close(getattr(new, name)[label], getattr(old, name)[label], f"{name} of {label}")
        assert set(old.traces(label)) <= set(new.traces(label))


def assert_resumes(sim, run):
    assert_played_again(sim.result(), bl.load(FOLDER / f"{run}.result.npz"))
    sim.step(20)
    for label, regret in REGRET_AT_60[run].items():
        assert_close(sim.result().final(label), regret, label)


@pytest.mark.parametrize("kind", ["result", "simulation"])
@pytest.mark.parametrize("run", REGRET_AT_60)
def test_files_open_whole(run, kind):
    assert_nothing_is_lost(FOLDER / f"{run}.{kind}.npz")


@pytest.mark.parametrize("run", REGRET_AT_60)
def test_saved_simulations_resume(run):
    assert_resumes(bl.load(FOLDER / f"{run}.simulation.npz"), run)


@pytest.mark.parametrize("run", REGRET_AT_60)
def test_scripts_play_the_same_run(run):
    assert_resumes(Release(FOLDER.name).played_script(run, upgraded=run in DEFAULTS_FOLLOW), run)


@pytest.mark.parametrize("run", ["box", "logistic"])
def test_pickled_results_and_simulations(run, tmp_path):
    result, saved = unpickled(f"{run}.result"), bl.load(FOLDER / f"{run}.result.npz")
    assert_identical(result, saved)
    result.save(tmp_path / "again.npz")
    assert_identical(bl.load(tmp_path / "again.npz"), saved)
    sim = unpickled(f"{run}.simulation")
    label = saved.labels[0]
    np.testing.assert_array_equal(sim.result().history(label).arm, saved.history(label).arm)
    assert_resumes(sim, run)
    sim.reset()
    assert (sim.t, sim.events) == (0, saved.events)


def test_pickled_runs_of_a_users_own_code():
    sim, result = unpickled("own_code.simulation"), unpickled("own_code.result")
    assert sim.events == (bl.Follow(5, own_code.wave),)
    assert (repr(result.policies), repr(result.events[0].sequence)) == (
        "{'Softmax': Softmax}",
        "wave",
    )
    assert_close(sim.result().regret["Softmax"], result.regret["Softmax"])
    assert sim.decision("Softmax").arm == unpickled("decision").arm


def test_pickled_experiments():
    env, events = bl.envs.MultiArmed([0.2, 0.6]), [bl.Shift(20, [0.6, 0.2])]

    def build(alpha):
        return bl.Scenario(env, bl.policies.UCB(alpha=alpha), 50, events=events)

    assert unpickled("scenario") == build(1.0)
    old, new = unpickled("sweep"), bl.sweep(build, {"alpha": [0.5, 2.0]}, replicates=2)
    pd.testing.assert_frame_equal(old.to_frame(), new.to_frame())
    pd.testing.assert_frame_equal(old.summary(), new.summary())
    assert repr(old) == repr(new)
    assert_close(
        unpickled("comparison"), bl.load(FOLDER / "arms.result.npz").compare("UCB", "EXP3")
    )


@HOLDS_TEXT_OF_PANDAS_3
def test_pickled_data():
    features = {"x": [0.5, -1, 2, 0.1, 1.5, -0.3], "town": list("abbaba"), "arm": ["u", "v"] * 3}
    frame = pd.DataFrame(features)
    old, new = unpickled("classification"), bl.data.classification(frame, label="arm")
    assert (old.classes, str(old.report)) == (new.classes, str(new.report))
    assert_close(old.contexts, new.contexts)

    frame = frame.assign(reward=[1, 0, 0.5, 1, 0, 1], propensity=0.5)
    old = unpickled("log")
    new = bl.data.read_log(
        frame, arm="arm", reward="reward", propensity="propensity", features=["x", "town"]
    )
    assert all(hasattr(old, field.name) for field in dataclasses.fields(new))
    assert (old.to_frame().to_dict(), str(old.report)) == (
        new.to_frame().to_dict(),
        str(new.report),
    )
    assert_close(old.contexts, new.contexts)


@pytest.mark.parametrize("name", AGENTS)
def test_pickled_agents_make_their_next_decisions(name):
    agent, (arm, *later) = unpickled(name), AGENTS[name]["arms"]
    waited_for, *rounds = read("agents/rounds")
    feedback = "loss" if name.endswith("losses") else "reward"
    shown = {"arms": [], "actions": ["actions"], "contexts": ["context"]}[agent.policy.sees]
    agent.update(**{feedback: waited_for["rewards"][arm]})
    for given, arm in zip(rounds, later, strict=True):
        assert agent.select(*(given[key] for key in shown)) == arm
        agent.update(**{feedback: given["rewards"][arm]})
    for key, values in AGENTS[name]["published"].items():
        assert_close(agent.published()[key], values, key)


def test_small_pickled_objects():
    assert unpickled("random_walk") == bl.adversaries.RandomWalk(step=0.1, seed=2)
    assert str(unpickled("policy_report")).startswith("UCB passes: determinism, stepping")
    assert isinstance(error := unpickled("kernel_error"), bl.KernelError)
    assert str(error).startswith("LinUCB failed in round 1")
    cells = [(type(cell), cell.value) for cell in unpickled("cells")]
    assert cells == [(bl.Scalar, 0.5), (bl.Counter, 3)]

"""What release 0.1.0 named, saved and pickled still serves. See release_0_1/README.md."""

import dataclasses
import functools
import importlib
import inspect
import json
import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab import compatibility
from banditlab.policies.unset import as_first_played
from tests.compatibility import own_code
from tests.compatibility.stored import Release
from tests.storage.samples import assert_identical
from tests.storage.test_format_1 import assert_nothing_is_lost

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning", "ignore::banditlab.AssumptionWarning"),
    pytest.mark.xdist_group("every policy"),
]
FOLDER = Path(__file__).with_name("release_0_1")


def read(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


DEFAULTS_FOLLOW = {"cube"}
FOLLOWING = {"alpha", "gamma", "reg", "sigma", "theta_bound", "action_bound"}
NAMES, REGRET_AT_60 = read("names"), read("regret_at_60")
AGENTS = {
    f"{folder}/{name}": expected
    for folder in ("agents", "more_agents")
    for name, expected in read(f"{folder}/decisions").items()
}


def assert_takes(function, old):
    """Every call that fitted the `old` parameters fits still, and means the same."""
    new = inspect.signature(function).parameters
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR"):
            assert kind in [parameter.kind.name for parameter in new.values()]
            continue
        assert new[name].kind.name in (kind, "POSITIONAL_OR_KEYWORD"), name
        assert kind == "KEYWORD_ONLY" or list(new).index(name) == place, name
        if default is not None:
            assert new[name].default is not inspect.Parameter.empty, name
            follows = name in FOLLOWING and new[name].default is None
            assert follows or name == "version" or default in ("...", repr(new[name].default)), name
    for name in new.keys() - {name for name, _, _ in old}:
        optional = new[name].default is not inspect.Parameter.empty
        assert optional or new[name].kind.name.startswith("VAR"), name


@pytest.mark.parametrize("name", NAMES)
def test_names_keep_their_parameters_and_members(name):
    if ":" in name:  # a class that users are handed, but that is not exported
        found = pkgutil.resolve_name(name)
    else:
        *parents, last = name.split(".")
        namespace = functools.reduce(getattr, parents, bl)
        assert last in namespace.__all__
        found = getattr(namespace, last)
    if NAMES[name]["parameters"] is not None:
        assert_takes(found, NAMES[name]["parameters"])
    for member, parameters in NAMES[name]["members"].items():
        assert member in {*dir(found), *getattr(found, "__dataclass_fields__", ())}
        if parameters is not None:
            assert_takes(getattr(found, member), parameters)


@pytest.mark.parametrize(
    "changed",
    [
        lambda b, a=1: 0,
        lambda a, c=1: 0,
        lambda a, b: 0,
        lambda a, b=2: 0,
        lambda a, *, b=1: 0,
        lambda a, b=1, *, c: 0,
    ],
)
def test_a_changed_signature_would_be_noticed(changed):
    old = [["a", "POSITIONAL_OR_KEYWORD", None], ["b", "POSITIONAL_OR_KEYWORD", "1"]]
    assert_takes(lambda a, b=1, *, c=0: 0, old)
    with pytest.raises((AssertionError, KeyError)):
        assert_takes(changed, old)


def test_old_imports_lead_somewhere():
    for old, new in compatibility.MOVED.items():
        importlib.import_module(f"banditlab.{old}"), importlib.import_module(f"banditlab.{new}")
    wanted = {f"banditlab.{old}": names for old, names in compatibility.RENAMED.items()}
    missing = [
        f"{module}.{name}"
        for module, names in [*wanted.items(), *read("policy_imports").items()]
        for name in names
        if not hasattr(importlib.import_module(module), name)
    ]
    # Only BestOfBothWorlds' own file used this helper, which `bl.restartable` replaced.
    assert set(missing) <= {"banditlab.policies.contextual.base_protocol.begin_base"}


def test_a_policy_pasted_from_the_source_plays_as_the_built_in_one():
    exec((FOLDER / "linucb.source.txt").read_text("utf-8"), cell := {"__name__": "__main__"})
    saved = bl.load(FOLDER / "sphere.result.npz")
    result = bl.run(saved.env, cell["LinUCB"](), 60, replicates=2, seed=3, events=saved.events)
    assert_close(result.final("LinUCB"), REGRET_AT_60["sphere"]["LinUCB"])


def assert_close(new, old, what=""):
    """Up to rounding, which differs between platforms."""
    np.testing.assert_allclose(new, old, rtol=1e-7, atol=1e-9, err_msg=what)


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

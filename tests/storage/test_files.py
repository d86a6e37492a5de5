import dataclasses
import inspect
import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.results import files, reading
from tests.storage.samples import assert_identical, eventful, repack
from tests.support import assert_same

pytestmark = pytest.mark.filterwarnings("error", "ignore::banditlab.AssumptionWarning")
ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.5])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run é.npz"


def test_a_result_comes_back_whole(path):
    env = bl.envs.Contextual([[0.1, 0.3], [0.4, 0]], contexts=[[1, 0], [0.5, 0.5]])
    result = bl.run(env, bl.policies.UCB(), 50, replicates=3, seed=2**64 - 1, history=True)
    dataclasses.replace(result, version="0.0.1").save(path)
    again = bl.load(str(path))
    assert_identical(again, result)
    assert again.version == "0.0.1"
    assert again.to_frame().equals(result.to_frame())
    assert "array_0" in np.load(path, allow_pickle=False)


@pytest.mark.parametrize("options", [{}, {"horizon": 90, "record": [5, 60], "history": True}])
def test_a_resumed_run_equals_the_unbroken_one_without_a_replay(path, options):
    sim = eventful(**options)
    sim.save(path)
    again = bl.load(path, threads=1)
    assert not again.compiled
    assert_identical(bl.load(path, resume=False), sim.result())
    for act in (lambda s: s.step(50), lambda s: s.rewind(12), lambda s: s.reset()):
        act(sim), act(again)
        assert_identical(again.result(), sim.result())


def test_a_run_not_yet_begun_can_be_saved(path):
    sim = bl.Simulation(ARMS, bl.policies.UCB(), history=True)
    sim.save(path)
    assert_identical(bl.load(path).result(), sim.result())


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.update(version="0.0.1"),
        lambda document: document.update(state_tag="0" * 64),
        lambda document: document.update(state={"dict": [["memory", 1]]}),
        lambda document: document.pop("state"),
    ],
)
def test_a_snapshot_that_cannot_be_used_is_replayed(path, change):
    sim = eventful()
    sim.save(path)
    repack(path, change)
    again = bl.load(path)
    assert again.compiled
    sim.step(50), again.step(50)
    assert_identical(again.result(), sim.result())


def test_a_replay_that_differs_replaces_the_saved_rounds_only_on_request(path):
    eventful().save(path)
    assert bl.load(path, replay=True).compiled
    repack(path, lambda document: document["run"].update(seed=8))
    saved = bl.load(path, resume=False)
    with pytest.warns(UserWarning, match="differs from what was saved.*replay=True"):
        kept = bl.load(path)
    for attempt in (kept.step, lambda: kept.save(path)):
        with pytest.raises(ValueError, match=r"sim\.rewind\(0\) and sim\.step\(40\)"):
            attempt()
    assert_identical(kept.result(), saved)
    with pytest.warns(UserWarning, match="differs from what was saved.*resume=False"):
        anew = bl.load(path, replay=True)
    kept.rewind(0), kept.step(40)
    assert_identical(kept.result(), anew.result())
    assert (anew.result().final("UCB") != saved.final("UCB")).all()


class Cycle(bl.Policy):
    stride: int = 1

    def start(self, problem):
        return CycleState(self.stride, bl.Counter())


@bl.state(publishes=["arm"])
class CycleState(NamedTuple):
    stride: int
    arm: bl.Counter

    def select(self, turn):
        return self.arm.value

    def update(self, turn, arm, reward):
        self.arm.value = (arm + self.stride) % turn.n_arms


class Stubborn:
    arm = 0

    def select(self, turn):
        return self.arm

    def update(self, turn, arm, reward):
        self.arm = arm if reward > 0 else turn.integer(turn.n_arms)


class MyArms(bl.envs.MultiArmed):
    pass


def wave(t):
    return [np.sin(t), 0, 0.5]


def test_results_open_without_the_users_code_and_runs_resume_with_it(path):
    env, policies = MyArms([0.2, 0.8, 0.5]), {"mine": Cycle(2), "UCB": bl.policies.UCB()}
    sim = bl.Simulation(env, policies, events=[bl.Follow(5, wave)])
    sim.step(20)
    sim.save(path)

    dormant = bl.load(path)
    assert (dormant.t, dormant.env.n_arms) == (20, 3)
    assert_same(dormant.result(), sim.result())
    assert dormant.to_script().count("your own") == 3
    with pytest.raises(ValueError, match=r"policies={'mine': Cycle\(stride=2\)}, functions=\[wave"):
        dormant.step()
    dormant.result().save(path.with_suffix(".again"))
    own = {"env": env, "policies": [Cycle(2)], "functions": wave}
    assert_identical(bl.load(path.with_suffix(".again"), **own), sim.result())

    again = bl.load(path, **own)
    assert not again.compiled
    sim.step(20), again.step(20)
    assert_identical(again.result(), sim.result())


def test_the_wrong_code_is_noticed(path):
    sim = bl.Simulation(ARMS, {"mine": Cycle(2)}, events=[bl.Follow(5, wave)])
    sim.step(20)
    sim.save(path)
    with pytest.raises(ValueError, match=r"is Cycle\(\), but .* saved with Cycle\(stride=2\)"):
        bl.load(path, policies=Cycle())
    with pytest.raises(ValueError, match=r"'other', but the saved labels are \['mine'\]"):
        bl.load(path, policies={"other": Cycle(2)})
    with pytest.warns(UserWarning, match="regret of mine differs"):
        bl.load(path, policies=Cycle(2), functions={"wave": lambda t: [0, 0, 1]})


def test_plain_policies_and_lambdas_resume_by_replay(path):
    first, second = (lambda t: [t % 2, 0, 0.5]), (lambda t: [0, t % 3, 0.5])
    events = [bl.Follow(2, first), bl.Follow(9, second), bl.Follow(25, first)]
    sim = bl.Simulation(ARMS, Stubborn(), events=events, replicates=2)
    sim.step(20)
    sim.save(path)
    again = bl.load(path, policies=Stubborn(), functions=[first, second])
    sim.step(20), again.step(20)
    assert_same(again.result(), sim.result())


def test_a_users_policy_inside_a_wrapper(path):
    class Mine(bl.policies.LinUCB):
        pass

    wrapped = bl.policies.PerArm(Mine(reg=3))
    bl.Simulation(bl.envs.Contextual([[0.1], [0.2]]), wrapped).save(path)
    stand_in = bl.load(path, resume=False).policies["PerArm(Mine)"]
    assert repr(stand_in).startswith("PerArm(policy=Mine(reg=3.0")
    assert pickle.loads(pickle.dumps(stand_in)) == stand_in
    assert bl.load(path, policies=wrapped).policies == {"PerArm(Mine)": wrapped}


def test_what_could_not_be_opened_is_not_saved(path):
    class Jump(bl.Shift):
        pass

    with pytest.raises(TypeError, match=r"Jump.* is of your own class"):
        bl.Simulation(ARMS, bl.policies.UCB(), events=[Jump(5, [0, 0, 1])]).save(path)
    assert not path.exists()


def test_a_snapshot_serves_in_another_process_and_a_table_brings_its_data(path):
    rows = np.random.default_rng(0).random((40, 2))
    env = bl.data.Classification(rows, rows.argmax(axis=1), classes=("a", "b"))
    sim = bl.Simulation(env, bl.policies.UCB())
    sim.step(30)
    sim.save(path)
    program = (
        "import sys, banditlab as bl; sim = bl.load(sys.argv[1]); "
        "assert not sim.compiled; sim.result().save(sys.argv[1])"
    )
    subprocess.run(
        [sys.executable, "-c", program, path], check=True, cwd=Path(bl.__file__).parents[1]
    )
    assert_identical(bl.load(path), sim.result())


def test_no_field_of_a_result_is_forgotten():
    source = inspect.getsource(reading) + str(files.CURVES) + str(files.STREAM_NUMBERS)
    unread = [field.name for field in dataclasses.fields(bl.Result) if field.name not in source]
    assert unread == ["played_with"]  # the run's code, which no file holds

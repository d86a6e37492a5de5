"""Sweeps in other processes, with policies that exist only in this one."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import pytest
from pandas.testing import assert_frame_equal

import banditlab as bl
from banditlab.compiler import digest
from banditlab.compiler.user_code import fingerprint

pytestmark = pytest.mark.long

CELL = """
from typing import NamedTuple
import numpy as np
import banditlab as bl

def step_size(pulls):
    return 1 / pulls

class Eager(bl.Policy):
    epsilon: float = 0.1

    def start(self, problem):
        return State(self.epsilon, np.zeros(problem.n_arms), np.zeros(problem.n_arms))

@bl.state(publishes=["mean"])
class State(NamedTuple):
    epsilon: float
    pulls: np.ndarray
    mean: np.ndarray

    def select(self, turn):
        if turn.uniform() < self.epsilon:
            return turn.integer(len(self.mean))
        return turn.argmax(self.mean)

    def update(self, turn, arm, reward):
        self.pulls[arm] += 1
        self.mean[arm] += (reward - self.mean[arm]) * step_size(self.pulls[arm])

class Loyal:
    arm = 0

    def select(self, turn):
        return self.arm

    def update(self, turn, arm, reward):
        self.arm = arm if reward else 1 - arm

ENV = bl.envs.MultiArmed([0.4, 0.6], noise=bl.noise.Bernoulli())

def build(epsilon):
    events = [bl.Follow(at=50, sequence=lambda t: [0.4 + t / 400, 0.6])]
    return bl.Scenario(ENV, [Eager(epsilon), Loyal(), bl.policies.UCB()], 100, events=events)
"""
GRID = {"epsilon": [0.05, 0.1, 0.2, 0.3, 0.4, 0.5]}
OPTIONS = {"replicates": 3, "seed": 2}


def run_cell(source):
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return scope


@pytest.fixture(scope="module")
def notebook():
    return run_cell(CELL)


@pytest.fixture(scope="module")
def expected(notebook):
    return bl.sweep(notebook["build"], GRID, **OPTIONS).to_frame()


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_process_pool_gives_the_same_bits(notebook, expected, pool):
    found = bl.sweep(notebook["build"], GRID, executor=pool, **OPTIONS)
    assert_frame_equal(found.to_frame(), expected, check_exact=True)


@pytest.mark.filterwarnings("error:.*ran in this process")
def test_what_cannot_travel_fails_alone(notebook, pool):
    class OddError(Exception):
        def __init__(self, first, second):
            super().__init__("odd")

    def raises(t):
        raise OddError(1, 2)

    class Unreadable:
        def __call__(self, t):
            return [0.1, 0.2]

        def __reduce__(self):
            return int, ("unreadable",)

    lock = threading.Lock()
    sequences = [lambda t: [0.5, lock.locked()], Unreadable(), raises, lambda t: [0.1, 0.2]]

    def build(sequence):
        return bl.Scenario(notebook["ENV"], bl.policies.UCB(), 10, events=[bl.Follow(0, sequence)])

    with pytest.warns(RuntimeWarning, match="(?s)3 of 4.*cannot pickle.*unreadable.*OddError: odd"):
        found = bl.sweep(build, {"sequence": sequences}, executor=pool)
    assert found.to_frame()["sequence"].tolist() == sequences[3:]


def test_a_worker_with_another_library_is_refused(notebook, pool, monkeypatch):
    scenario = bl.Scenario(notebook["ENV"], bl.policies.UCB(), 10)
    monkeypatch.setattr(digest, "LIBRARY", "0.0.1")
    with pytest.raises(RuntimeError, match=r"started from 0\.0\.1: install the same on both"):
        bl.sweep(lambda x: scenario, {"x": [0]}, executor=pool)


def test_dask_gives_the_same_bits_though_a_worker_is_killed(notebook, expected, tmp_path):
    from distributed import Client, LocalCluster

    victim = tmp_path / "victim"

    def build(epsilon):
        scenario = notebook["build"](epsilon)
        path = scenario.events[0].sequence

        def fatal(t):
            if epsilon == 0.3 and t == 75 and not victim.exists():
                victim.write_text(str(os.getpid()))
                os.kill(os.getpid(), 9)
            return path(t)

        return scenario.replace(events=[bl.Follow(at=50, sequence=fatal)])

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster) as client,
    ):
        workers = client.run(os.getpid).values()
        found = bl.sweep(build, GRID, executor=client, **OPTIONS)
    assert int(victim.read_text()) in workers
    assert found.failures == ()
    assert_frame_equal(found.to_frame(), expected, check_exact=True)


def test_stored_points_survive_a_kill_and_serve_another_process(notebook, expected, tmp_path):
    script = f"""{CELL}
from concurrent.futures import ThreadPoolExecutor
def endless(epsilon):
    return build(epsilon).replace(horizon=100 if epsilon < 0.25 else 10**12)
bl.sweep(endless, {GRID}, store={str(tmp_path)!r}, executor=ThreadPoolExecutor(1), **{OPTIONS})
"""
    with subprocess.Popen([sys.executable, "-c", script]) as child:
        try:
            deadline = time.monotonic() + 200
            while len(list(tmp_path.glob("*.point"))) < 3:
                assert child.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            child.kill()
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    found = bl.sweep(notebook["build"], GRID, store=tmp_path, **OPTIONS)
    assert_frame_equal(found.to_frame(), expected, check_exact=True)
    assert len(list(tmp_path.iterdir())) == 6
    assert {path: path.stat().st_mtime_ns for path in before} == before


def test_running_a_cell_again_keeps_the_key_and_editing_it_does_not(notebook, expected):
    def key(scope):
        return fingerprint(scope["build"](0.1))

    assert key(run_cell(CELL)) == key(notebook)  # whose policy has by now been compiled
    for edit in [("1 / pulls", "2 / pulls"), ("] += 1", "] += 2"), ("arm = 0", "arm = 1")]:
        assert key(run_cell(CELL.replace(*edit))) != key(notebook)


SETTINGS = """
import banditlab as bl
import own_settings

class Fixed:
    def select(self, turn):
        return {arm}

    def update(self, turn, arm, reward):
        pass

def build(arm):
    global ARM
    ARM = own_settings.ARM = Fixed.arm = arm
    return bl.Scenario(bl.envs.MultiArmed([0, 1, 2, 3]), Fixed(), 10)
"""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("read", ["min(ARM, self.arm)", "own_settings.ARM"])
def test_a_worker_plays_with_what_build_set_or_leaves_the_point_to_the_caller(
    read, tmp_path, monkeypatch
):
    (tmp_path / "own_settings.py").write_text("ARM = 0")
    monkeypatch.syspath_prepend(tmp_path)
    build = run_cell(SETTINGS.format(arm=read))["build"]
    with ExitStack() as stack:
        stack.callback(sys.modules.pop, "own_settings")
        pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        if "own_settings" in read:
            stack.enter_context(pytest.warns(RuntimeWarning, match="3 of the points ran in this"))
        found = bl.sweep(build, {"arm": range(4)}, executor=pool)
    assert found.to_frame().regret.tolist() == [30, 20, 10, 0]

"""Ctrl-C in users' loops that never end, and while code is compiled."""

import _thread
import asyncio
import contextlib
import signal
import threading
import time
from typing import NamedTuple

import numpy as np
import pytest
from numba.core import codegen

import banditlab as bl
from banditlab.compiler import interrupts
from banditlab.policies import UCB
from tests.support import assert_same

pytestmark = pytest.mark.long
ARMS = bl.envs.MultiArmed([0.2, 0.8])


@pytest.fixture
def ctrl_c(monkeypatch):
    """Within it, Ctrl-C is pressed once a loop has run for long, and must end the block."""
    look_up, armed = interrupts.look_up, []

    def press():
        with contextlib.suppress(IndexError):
            armed.pop()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        look_up()

    @contextlib.contextmanager
    def expecting():
        armed.append(True)
        with pytest.raises(KeyboardInterrupt):
            yield

    monkeypatch.setattr(interrupts, "look_up", press)
    return expecting


def count_for_ever(random, out):
    for _ in range(10**18):
        out[0] += random.uniform()


@bl.state
class Looping(NamedTuple):
    way: int
    out: np.ndarray

    def select(self, turn):
        return turn.t % 2

    def update(self, turn, arm, reward):
        while turn.t == 30 and self.way == 0:
            pass
        if turn.t == 30:
            try:
                count_for_ever(turn, self.out)
            except Exception:
                self.out[0] = 0.0

    def skip(self, turn):
        pass


class Loops(bl.Policy):
    way: int = 0

    def start(self, problem):
        return Looping(self.way, np.zeros(1))


@pytest.mark.parametrize(("way", "threads"), [(0, 1), (1, 2)])
def test_a_policys_loop_ends_and_leaves_a_whole_round(ctrl_c, monkeypatch, way, threads):
    monkeypatch.setattr("banditlab.engine.timeline._THREADED_SECONDS", 0)
    sim = bl.Simulation(ARMS, [UCB(), Loops(way)], replicates=4, threads=threads)
    with ctrl_c():
        sim.step(100)
    assert 0 < sim.t < 30
    sim.step(29 - sim.t)
    assert_same(sim.result(), bl.run(ARMS, sim.policies, 29, replicates=4))


def test_an_agents_loop_ends_and_changes_nothing(ctrl_c):
    agent = Loops().agent(n_arms=2)
    with ctrl_c():
        for _ in range(30):
            agent.select()
            agent.update(1.0)
    agent.skip()
    assert agent.t == 30


def test_a_sweeps_threads_leave_the_loop(ctrl_c):
    before = set(threading.enumerate())
    with ctrl_c():
        bl.sweep(lambda x: bl.Scenario(ARMS, Loops(), 50), {"x": [0, 1]})
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("evaluator"):
            thread.join(60)
            assert not thread.is_alive()


@pytest.mark.parametrize("by_pause", [False, True])
def test_the_lab_stops_a_loop_though_its_kernel_ignores_interrupts(monkeypatch, by_pause):
    async def play():
        lab = bl.Lab(bl.Simulation(ARMS, Loops()), speed=100)
        playback, look_up = lab.session.playback, interrupts.look_up

        def stop():
            click = threading.Thread(target=playback.pause if by_pause else int)
            click.start(), click.join()
            by_pause or signal.raise_signal(signal.SIGINT)
            look_up()

        monkeypatch.setattr(interrupts, "look_up", stop)
        monkeypatch.setattr(playback.probe, "unseen", bool)
        monkeypatch.setattr("banditlab.widgets.playback.FRAMES_PER_REPLY", 100)
        lab.play()
        while playback.playing:
            await asyncio.sleep(0.01)
        return lab.round

    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        assert 0 < asyncio.run(play()) < 30
    finally:
        signal.signal(signal.SIGINT, handler)


class Stuck:
    def __init__(self, stuck):
        self.stuck = stuck

    def select(self, turn):
        if self.stuck:
            _thread.interrupt_main()
        while self.stuck:
            time.sleep(0.01)
        return 0

    def update(self, turn, arm, reward):
        pass


def test_plain_python_left_behind_by_a_sweep_holds_up_no_later_run():
    with pytest.raises(KeyboardInterrupt):
        bl.sweep(lambda x: bl.Scenario(ARMS, Stuck(True), 5), {"x": [0]})
    assert bl.run(ARMS, Stuck(False), 5).t == 5


class Rejecting(bl.noise.Noise):
    bound = 0.0

    def draw(self, random):
        while random.uniform() < 2:
            pass
        return 0.0


def test_a_noise_laws_loop_ends(ctrl_c):
    with ctrl_c():
        bl.run(ARMS.replace(noise=Rejecting()), UCB(), 5)


def test_ctrl_c_in_a_callback_of_the_compiler_is_not_lost(monkeypatch):
    new, keep = time.time(), codegen.CPUCodeLibrary._object_compiled_hook

    @bl.state
    class New(NamedTuple):
        def select(self, turn):
            return int(new < 0)

        def update(self, turn, arm, reward):
            pass

    sim = bl.Simulation(ARMS, type("Mine", (bl.Policy,), {"start": lambda *_: New()})())
    engine, armed = codegen.JITCodeLibrary, [True]
    finalise = engine._finalize_specific

    def hook(module, code):
        if armed and armed.pop():
            signal.raise_signal(signal.SIGINT)
        keep(module, code)

    def finalise_with_hook(library):
        library._codegen._engine.set_object_cache(hook, library._object_getbuffer_hook)
        try:
            finalise(library)
        finally:
            library._codegen._engine.set_object_cache(keep, library._object_getbuffer_hook)

    monkeypatch.setattr(engine, "_finalize_specific", finalise_with_hook)
    with pytest.raises(KeyboardInterrupt):
        sim.step(5)
    assert (sim.t, sim.step(5)) == (0, 5)

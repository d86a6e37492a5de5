import _thread
import functools
import itertools
import sys
import threading
import time

import pytest

import banditlab as bl
from banditlab.engine.driver import in_threads
from tests.support import assert_same

pytestmark = pytest.mark.long

ENV = bl.envs.MultiArmed([0.2, 0.5])


class Flaky:
    """Fails in round 40 of its second replicate while `error` is set."""

    error, reached = None, 0

    def select(self, turn):
        if turn.t == 40 and Flaky.error:
            Flaky.reached += 1
            if Flaky.reached == 2:
                raise Flaky.error
        return turn.integer(2)

    def update(self, turn, arm, reward):
        pass


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failure_leaves_everyone_at_one_round_and_the_run_goes_on(error):
    policies = {"UCB": bl.policies.UCB(), "flaky": Flaky()}
    events = [bl.Shift(17, [0.5, 0.1]), bl.Corrupt(17, 3, "suppress")]
    sim = bl.Simulation(ENV, policies, replicates=3, events=events)
    Flaky.error, Flaky.reached = error, 0
    with pytest.raises(error):
        sim.step(100)
    Flaky.error = None
    assert 0 < sim.t < 40
    assert_same(sim.result(), bl.run(ENV, policies, sim.t, replicates=3, events=events))
    sim.step(100 - sim.t)
    assert_same(sim.result(), bl.run(ENV, policies, 100, replicates=3, events=events))


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_an_endless_run_and_keeps_what_was_played(threads):
    timers = [threading.Timer(0.05, _thread.interrupt_main)]

    def interrupting(t):
        if t == 2002 and timers:  # by now everything is compiled
            timers.pop().start()
        return ENV.theta

    def run(horizon, sequence):
        events = [bl.Follow(1999, sequence), bl.Shift(2003, ENV.theta)]
        return bl.run(ENV, bl.policies.UCB(), horizon, replicates=4, threads=threads, events=events)

    with pytest.raises(KeyboardInterrupt) as caught:
        run(10**15, interrupting)
    partial = caught.value.result
    assert partial.t > 0
    assert_same(partial, run(partial.t, lambda t: ENV.theta))


def test_long_work_shows_a_progress_bar(monkeypatch):
    import tqdm

    updates = []
    monkeypatch.setattr("banditlab.base.progress._SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr("banditlab.base.progress.is_quiet", lambda: False)
    monkeypatch.setattr(tqdm.tqdm, "update", lambda bar, n: updates.append(n))
    bl.run(ENV, bl.policies.UCB(), 500, progress=False)
    assert updates == []
    bl.run(ENV, bl.policies.UCB(), 500)
    assert sum(updates) == 500


def interrupted(action, point):
    """Raise Ctrl-C at that call or return within `action`. Gives it back; None if there is none."""
    countdown = itertools.count(point, -1)

    def profile(frame, event, argument):
        # Python looks for signals as a function begins and as a built-in one returns, but not
        # between a lock's `__enter__` and its block, though newer ones report that call too.
        if event == "c_return" and argument.__name__ == "__enter__":
            return
        if event in ("call", "c_return") and next(countdown) == 0:
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        action()
    except KeyboardInterrupt as interrupt:
        return interrupt
    finally:
        sys.setprofile(None)
    return None


EVENTS = [bl.Shift(5, [0.5, 0.1]), bl.Corrupt(8, 1, "suppress"), bl.Drift(22, 6, [0.1, 0.9])]
ACTIONS = {
    "step": lambda sim: sim.step(10),
    "add ahead": lambda sim: sim.add(bl.Shift(21, [0.9, 0.1])),
    "add behind": lambda sim: sim.add(bl.Shift(12, [0.1, 0.9])),
    "remove": lambda sim: sim.remove(EVENTS[0]),
    "rewind": lambda sim: sim.rewind(7),
    "reset": lambda sim: sim.reset(),
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("action", ACTIONS)
def test_ctrl_c_at_any_point_leaves_a_run_that_goes_on_rightly(action, monkeypatch):
    monkeypatch.setattr("banditlab.engine.timeline._THREADED_SECONDS", 0)
    options = {"replicates": 4, "threads": 2, "history": True}
    start = bl.Simulation(ENV, bl.policies.UCB(), events=EVENTS, **options)
    start.step(20)
    ACTIONS[action](done := start.fork())
    states = [(start.t, start.events), (done.t, done.events)]
    expected = {
        sim.events: bl.run(ENV, sim.policies, 40, events=sim.events, **options)
        for sim in (start, done)
    }
    stride = {"add ahead": 2, "reset": 1, "rewind": 7}.get(action, 23)
    for point in itertools.count(0, stride):
        sim = start.fork()
        interrupt = interrupted(functools.partial(ACTIONS[action], sim), point)
        assert (sim.t, sim.events) in states or (action == "step" and 20 < sim.t < 30)
        # From another thread, which a lock left held would stop.
        other = threading.Thread(target=sim.step, args=(40 - sim.t,), daemon=True)
        other.start()
        other.join(60)
        assert not other.is_alive()
        finished, interrupt = interrupt is None, None  # a notebook drops the traceback only later
        assert_same(sim.result(), expected[sim.events])
        if finished and point > 50:
            break


def test_no_thread_works_on_after_ctrl_c_at_any_point():
    def work(busy, k):
        busy.add(k)
        time.sleep(0.002 * k)
        busy.discard(k)

    for point in range(20):
        busy = set()
        interrupted(functools.partial(in_threads, functools.partial(work, busy), 3), point)
        assert busy <= {0}


def test_each_of_two_threads_is_told_its_own_rounds():
    sim, counts = bl.Simulation(ENV, bl.policies.UCB()), []
    other = threading.Thread(target=lambda: counts.append(sim.step(7)))

    def let_the_other_step():
        if sim.t == 10:
            other.start()
            other.join()

    sim.subscribe(let_the_other_step)
    assert (sim.step(10), counts) == (10, [7])

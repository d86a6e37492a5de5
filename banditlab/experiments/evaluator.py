"""Playing many scenarios on threads or on an executor, for sweeps, tuning and attack searches."""

import contextlib
import functools
import hashlib
import math
import queue
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, Self

from banditlab.engine.settings import cores
from banditlab.experiments.job import (
    CannotBeSent,
    Job,
    Played,
    Request,
    for_worker,
    has_python_world,
)
from banditlab.experiments.random_scenario import AnyScenario
from banditlab.experiments.single_run import Spares
from banditlab.problem.checks import AssumptionWarning, shown
from banditlab.problem.seeded import letting_others_draw
from banditlab.problem.warn import warn
from banditlab.results.kinds import RegretKind, checked_kind

Build = Callable[[int], tuple[AnyScenario, Request] | None]
Take = Callable[[int, Played | Exception], None]
_SECONDS_BETWEEN_LOOKS = 0.2


def derived_seed(seed: int, tag: str) -> int:
    """A seed whose replicates share no draws with those of `seed`, nor with another tag's."""
    return int.from_bytes(hashlib.sha256(f"{seed} {tag}".encode()).digest()[:6])


def _checked_executor(executor: Any) -> Any:
    if hasattr(executor, "get_executor") and not isinstance(executor, type):
        return executor.get_executor(pure=False)
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise TypeError(
            "executor must be a dask.distributed.Client or a concurrent.futures executor, "
            f"such as ProcessPoolExecutor(), not {shown(executor)}"
        )
    return executor


class Evaluator:
    """Plays batches of scenarios. Use it in a `with` block, from one thread.

    Without an `executor` they run on local threads. Once any thread sets `stop`, the batch ends
    with `CancelledError`. Warnings are held back until `warn`, so that each is given once.
    """

    def __init__(self, executor: Any = None, *, stop: threading.Event | None = None) -> None:
        self._executor = None if executor is None else _checked_executor(executor)
        self._threads = ThreadPoolExecutor(cores(), thread_name_prefix="evaluator")
        self._stop = stop or threading.Event()
        self._spares: Spares = []
        self._caveats: dict[str, str] = {}
        self._not_sent: list[str] = []  # the reason, for each scenario

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Without waiting, since a thread may be in the middle of a compilation.
        self._threads.shutdown(wait=False)

    def outcomes(
        self, scenarios: Sequence[AnyScenario], *, replicates: int, seed: int, kind: RegretKind
    ) -> list[Played | Exception]:
        """Each scenario's final regrets of one kind, or the error that ended it."""
        request = Request(replicates, seed, (checked_kind(kind),))
        found: dict[int, Played | Exception] = {}
        self.play(len(scenarios), lambda index: (scenarios[index], request), found.__setitem__)
        return [found[index] for index in range(len(scenarios))]

    def play(self, count: int, build: Build, take: Take) -> None:
        """For each i below `count`, play `build(i)`, and call `take(i, its outcome or error)`.

        Both are called in this thread, `take` in any order. `build` returns a scenario and its
        request, or None to skip it. On Ctrl-C, those that have finished are still taken.
        """
        here = list(range(count))

        def note(index: int, played: Played | Exception) -> None:
            if isinstance(played, CannotBeSent):
                self._not_sent.append(str(played))
                here.append(index)
                return
            if isinstance(played, Exception):
                traceback.clear_frames(played.__traceback__)  # they hold a whole simulation
            else:
                self._caveats = played.caveats | self._caveats
            take(index, played)

        with letting_others_draw():
            if self._executor is not None:
                here.clear()
                _Batch(self._executor, self._spares, note, self._stop, 1).play(range(count), build)
            _Batch(self._threads, self._spares, note, self._stop, cores()).play(sorted(here), build)

    def warn(self, what: str = "runs") -> None:
        """Give the warnings held so far. `what` is the caller's word for its scenarios."""
        if self._caveats:
            warn("\n".join(self._caveats.values()), AssumptionWarning)
        if reasons := self._not_sent:
            where = "ran in this process, not on the executor"
            warn(f"{len(reasons)} of the {what} {where}: {reasons[0]}", RuntimeWarning)
        self._caveats, self._not_sent = {}, []


class _Batch:
    """Some scenarios on one executor. However `play` ends, none of them plays on."""

    def __init__(
        self, executor: Any, spares: Spares, take: Take, stop: threading.Event, threads: int
    ) -> None:
        """The scenarios that run at once share `threads` between them."""
        self._executor, self._spares, self._take = executor, spares, take
        self._stop, self._threads = stop, threads
        self._pending: dict[Future[Played], int] = {}
        self._done: queue.SimpleQueue[Future[Played]] = queue.SimpleQueue()
        self._ended = threading.Event()

    def play(self, indices: Sequence[int], build: Build) -> None:
        # A waiting job holds its state or its tables, so few are built ahead for one machine.
        one_machine = isinstance(self._executor, ThreadPoolExecutor | ProcessPoolExecutor)
        most_pending = 2 * cores() if one_machine else math.inf
        try:
            for index in indices:
                must_finish = False
                try:
                    if built := build(index):
                        must_finish = self._submit(index, *built, len(indices))
                except Exception as error:
                    self._take(index, error)
                self._collect(leaving=0 if must_finish else most_pending)
            self._collect(leaving=0)
        except KeyboardInterrupt:
            self._collect(leaving=math.inf)
            raise
        finally:
            self._ended.set()
            for future in self._pending:
                future.cancel()

    def _submit(self, index: int, scenario: AnyScenario, request: Request, among: int) -> bool:
        """Returns whether it must finish before the next is built."""
        if isinstance(self._executor, ThreadPoolExecutor):
            at_once = 1 if has_python_world(scenario) else among
            job = Job(scenario, request, max(1, self._threads // at_once), self._spares)
            work, must_finish = functools.partial(job.play, self._ended.is_set), job.runs_python
            future = self._executor.submit(work)
        else:
            future, must_finish = self._executor.submit(for_worker(scenario, request)), False
        self._pending[future] = index
        future.add_done_callback(self._done.put)
        return must_finish

    def _collect(self, leaving: float) -> None:
        """Take in the finished ones, and wait until at most `leaving` are pending."""
        while not self._stop.is_set():
            must_wait = len(self._pending) > leaving
            if not must_wait and self._done.empty():
                return
            with contextlib.suppress(queue.Empty):  # a wait without end would miss Ctrl-C
                self._finish(self._done.get(must_wait, timeout=_SECONDS_BETWEEN_LOOKS))
        raise CancelledError

    def _finish(self, future: Future[Played]) -> None:
        index = self._pending.pop(future)
        outcome: Played | Exception
        try:
            outcome = future.result()
        except Exception as error:
            outcome = error
        self._take(index, outcome)

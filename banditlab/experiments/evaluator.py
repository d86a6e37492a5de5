"""Playing many scenarios on threads or on an executor, for sweeps, tuning and attack searches."""

import functools
import hashlib
import math
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

from banditlab.base.checks import shown
from banditlab.base.warn import warn
from banditlab.engine.settings import cores
from banditlab.experiments.batch import Batch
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
from banditlab.policies.caveats import Caveats, warn_of
from banditlab.results.kinds import RegretKind, checked_kind

Build = Callable[[int], tuple[AnyScenario, Request] | None]
Take = Callable[[int, Played | Exception], None]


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
    """Plays batches of scenarios, on local threads unless there is an `executor`.

    Warnings are held back until `warn`, so that each is given once.
    """

    def __init__(self, executor: Any = None) -> None:
        self._executor = None if executor is None else _checked_executor(executor)
        self._spares: Spares = []
        self._caveats: Caveats = {}
        self._not_sent: list[str] = []  # the reason, for each scenario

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

        if self._executor is not None:
            here.clear()
            self._play_on(self._executor, range(count), build, note)
        self._play_on(None, sorted(here), build, note)

    def _play_on(self, executor: Any, indices: Sequence[int], build: Build, take: Take) -> None:
        batch = Batch(take, threads=cores(), executor=executor)
        in_this_process = isinstance(executor, ThreadPoolExecutor | None)

        def begin(index: int) -> bool:
            if not (built := build(index)):
                return False
            if not in_this_process:
                batch.submit(index, for_worker(*built))
                return False
            at_once = 1 if has_python_world(built[0]) else len(indices)
            job = Job(*built, max(1, cores() // at_once) if executor is None else 1, self._spares)
            batch.submit(index, functools.partial(job.play, batch.has_ended))
            return job.runs_python

        # A waiting job holds its state or its tables, so few are built ahead for one machine.
        one_machine = in_this_process or isinstance(executor, ProcessPoolExecutor)
        batch.play(indices, begin, ahead=2 * cores() if one_machine else math.inf)

    def warn(self, what: str, *, assumptions: bool = True) -> None:
        """Give the warnings held so far. `what` is the caller's word for its scenarios.

        A search leaves out the `assumptions`, since what a discarded try breaks is no news.
        """
        if assumptions:
            warn_of(self._caveats, told=set())
        if reasons := self._not_sent:
            where = "ran in this process, not on the executor"
            warn(f"{len(reasons)} of the {what} {where}: {reasons[0]}", RuntimeWarning)
        self._caveats, self._not_sent = {}, []

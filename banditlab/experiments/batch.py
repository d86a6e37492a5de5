"""Pieces of work on an executor, made and taken in by the calling thread."""

import contextlib
import math
import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

from banditlab.base.progress import SECONDS_BETWEEN_LOOKS
from banditlab.own_code.seeded import letting_others_draw


class Batch:
    """However `play` ends, none of its work goes on.

    Without an `executor` it has `threads` of its own. `take(i, its outcome or error)` is called in
    any order. Once `stopped()` holds, `play` ends with `CancelledError`.
    """

    def __init__(
        self,
        take: Callable[[int, Any], None],
        *,
        threads: int,
        executor: Any = None,
        stopped: Callable[[], bool] = lambda: False,
    ) -> None:
        self._take, self._stopped = take, stopped
        self._own_threads = ThreadPoolExecutor(threads, thread_name_prefix="banditlab")
        self._executor = self._own_threads if executor is None else executor
        self._pending: dict[Future[Any], int] = {}
        self._done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._ended = threading.Event()

    def has_ended(self) -> bool:
        """For work in this process to ask now and then."""
        return self._ended.is_set() or self._stopped()

    def play(self, indices: Iterable[int], begin: Callable[[int], object], ahead: float) -> None:
        """Call `begin(i)`, which may `submit`, while no more than `ahead` pieces are pending.

        If it returns True, all work must finish before the next is begun. On Ctrl-C, what has
        finished is still taken.
        """
        try:
            with letting_others_draw():
                for index in indices:
                    must_finish: object = False
                    try:
                        must_finish = begin(index)
                    except Exception as error:
                        self._take(index, error)
                    self._collect(leaving=0 if must_finish else ahead)
                self._collect(leaving=0)
        except KeyboardInterrupt:
            self._collect(leaving=math.inf)
            raise
        finally:
            self._ended.set()
            for future in self._pending:
                future.cancel()
            # Without waiting, since a thread may be in the middle of a compilation.
            self._own_threads.shutdown(wait=False)

    def submit(self, index: int, work: Callable[[], object]) -> None:
        future = self._executor.submit(work)
        self._pending[future] = index
        future.add_done_callback(self._done.put)

    def _collect(self, leaving: float) -> None:
        """Take in the finished ones, and wait until at most `leaving` are pending."""
        while not self._stopped():
            must_wait = len(self._pending) > leaving
            if not must_wait and self._done.empty():
                return
            with contextlib.suppress(queue.Empty):  # a wait without end would miss Ctrl-C
                self._finish(self._done.get(must_wait, timeout=SECONDS_BETWEEN_LOOKS))
        raise CancelledError

    def _finish(self, future: Future[Any]) -> None:
        index = self._pending.pop(future)
        try:
            outcome = future.result()
        except Exception as error:
            outcome = error
        self._take(index, outcome)

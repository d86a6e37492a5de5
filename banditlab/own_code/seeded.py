"""Calling users' plain Python so that all that it draws follows from a tag.

For one call, `np.random`, `random` and any outer generators take states that depend on the tag
alone, and then get their own back. So no state is carried from call to call, and stepping, rewinds
and neighbours can't matter.
"""

import contextlib
import ctypes
import functools
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from traceback import walk_stack
from typing import Any, TypeVar

import numpy as np

from banditlab.compiler.interrupts import is_stopped
from banditlab.compiler.twisters import (
    AT_THE_END,
    BYTES,
    WORDS,
    memory_at,
    numpys_words,
    pythons_words,
    spare_normal,
)
from banditlab.own_code.generators import (
    NUMPYS,
    PYTHONS,
    OuterGenerators,
    Tag,
    bits_of,
    check_layouts,
    reseed,
    set_state,
    state_of,
)

T = TypeVar("T")
_PATIENCE = 1.0  # seconds
_PYTHONS_SEED = random.Random.seed


class _Globals:
    """The memory of the global generators. Whoever holds `_lock` may use it."""

    def __init__(self) -> None:
        check_layouts()
        self.twister = np.random.MT19937(0)  # stands in for NumPy's own
        self.numpys = numpys_words(self.twister)
        self.spare_normal = spare_normal(NUMPYS)
        self.pythons = pythons_words(PYTHONS)
        self._source = np.random.SFC64(0)
        self._source_state = memory_at(self._source.ctypes.state_address, 32)

    def seed(self, tag: Tag) -> tuple[bytes, bytes]:
        self._source_state[:] = bits_of(tag)
        words = self._source.random_raw(WORDS).tobytes()
        self.numpys[:] = numpys = words[:BYTES] + AT_THE_END
        self.pythons[:] = pythons = AT_THE_END + words[BYTES:]
        PYTHONS.gauss_next = None
        np.random.mtrand.set_bit_generator(self.twister)
        return numpys, pythons

    def save(self) -> tuple[Any, ...]:
        return (
            np.random.mtrand.get_bit_generator(),
            self.numpys.tobytes(),
            self.spare_normal.tobytes(),
            self.pythons.tobytes(),
            PYTHONS.gauss_next,
            np.random.bit_generator.randbits,  # type: ignore[attr-defined]
            random.Random.seed,
        )

    def restore(self, saved: tuple[Any, ...]) -> None:
        np.random.mtrand.set_bit_generator(saved[0])
        self.numpys[:], self.spare_normal[:], self.pythons[:], PYTHONS.gauss_next = saved[1:5]
        np.random.bit_generator.randbits = saved[5]  # type: ignore[attr-defined]
        random.Random.seed = saved[6]  # type: ignore[method-assign]


_globals = functools.cache(_Globals)
_lock = threading.RLock()
_calls: list["_Call"] = []  # those under way, which are all of one thread


def _after_fork() -> None:
    """A child process lacks the other threads, so their calls would never end."""
    global _lock
    if not any(call.thread == threading.get_ident() for call in _calls):
        _lock = threading.RLock()
        _calls.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class _Call:
    __slots__ = ("before", "made", "tag", "thread")

    def __init__(self, tag: Tag, before: tuple[Any, ...]) -> None:
        self.tag, self.before, self.thread, self.made = tag, before, threading.get_ident(), 0

    def entropy(self, bits: int) -> int:
        """What `np.random.default_rng()` would ask of the operating system."""
        if threading.get_ident() != self.thread:
            return random.SystemRandom().getrandbits(bits)
        # A generator that is being copied asks too, and then takes its original's state.
        self.made += sys._getframe(1).f_globals.get("__name__") != "numpy.random._pickle"  # noqa: SLF001, RUF100
        return int.from_bytes(bits_of((*self.tag, "entropy", self.made))) % (1 << bits)


def seed_from_call() -> int | None:
    """For what is made without a seed: one from this thread's seeded call, if it is in one."""
    own = [call for call in _calls[-1:] if call.thread == threading.get_ident()]
    return own[0].entropy(63) if own else None


def _seed_random(generator: random.Random, a: Any = None, version: int = 2) -> None:
    """In place of `Random.seed`, for the sake of `random.Random()`."""
    if a is None:
        callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))  # noqa: SLF001, RUF100
        # Those of `copy` and `tempfile` are no draws of the user's.
        caller = next((name for name in callers if name not in (__name__, "random")), "")
        a = None if caller in ("copy", "tempfile") else seed_from_call()
    _PYTHONS_SEED(generator, a, version)


def seeded(
    tag: Tag, outer: OuterGenerators, function: Callable[..., T], *arguments: Any
) -> tuple[T, bool]:
    """`function(*arguments)` on the random numbers of this tag, and whether it drew any."""
    if not outer.may_draw:
        return function(*arguments), False
    if _calls:
        _await_turn()
    with _lock:
        memory, depth = _globals(), len(_calls)
        call = _Call(tag, memory.save())
        try:
            _calls.append(call)
            first = memory.seed(tag)
            np.random.bit_generator.randbits = call.entropy  # type: ignore[attr-defined]
            random.Random.seed = _seed_random  # type: ignore[method-assign, assignment]
            if outer.by_name:
                answer, drew = _on_outer_generators(tag, outer, function, arguments)
            else:
                answer, drew = function(*arguments), False
            last = memory.numpys.tobytes(), memory.pythons.tobytes()
            return answer, drew or call.made > 0 or first != last
        finally:
            del _calls[depth:]
            memory.restore(call.before)


def _await_turn() -> None:
    while not _lock.acquire(timeout=_PATIENCE):
        end_abandoned_call()
    _lock.release()


def end_abandoned_call() -> None:
    """Interrupt plain Python that goes on in another thread, though that was told to stop."""
    for call in _calls[:1]:
        if is_stopped(call.thread):
            thread, error = ctypes.c_ulong(call.thread), ctypes.py_object(KeyboardInterrupt)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)


def _on_outer_generators(
    tag: Tag, outer: OuterGenerators, function: Callable[..., T], arguments: Any
) -> tuple[T, bool]:
    generators = outer.by_name.values()
    before = list(map(state_of, generators))
    try:
        for name, generator in outer.by_name.items():
            reseed(generator, (*tag, "outer", *name))
        first = list(map(state_of, generators))
        return function(*arguments), first != list(map(state_of, generators))
    finally:
        for generator, state in zip(generators, before, strict=True):
            set_state(generator, state)


@contextlib.contextmanager
def letting_others_draw() -> Iterator[None]:
    """Around a wait for other threads, in case seeded code is waiting: a `start` that tunes."""
    if not any(call.thread == threading.get_ident() for call in _calls[:1]):
        yield
        return
    calls, own = _calls[:], _globals().save()
    _globals().restore(calls[0].before)
    _calls.clear()
    for _ in calls:
        _lock.release()
    try:
        yield
    finally:
        for _ in calls:
            _lock.acquire()
        _calls[:] = calls
        _globals().restore(own)

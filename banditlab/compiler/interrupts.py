"""Hearing Ctrl-C where Python would not: on other threads, while compiling, and between cells."""

import contextlib
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

_conditions: dict[int, Callable[[], bool]] = {}  # by thread: whether its work is no longer wanted


def is_stopped(thread: int) -> bool:
    return bool(_conditions.get(thread, bool)())


def look_up() -> None:
    """Called from a user's long loop. Merely by running, it lets Python handle any signal."""
    if is_stopped(threading.get_ident()):
        raise KeyboardInterrupt


def until(stopped: Callable[[], bool], work: Callable[..., Any], *arguments: Any) -> Any:
    """`work(*arguments)`, in which a user's long loop raises KeyboardInterrupt once `stopped()`."""
    outer = _conditions.get(thread := threading.get_ident(), bool)
    try:
        _conditions[thread] = lambda: stopped() or outer()
        return work(*arguments)
    finally:
        _conditions[thread] = outer
        if outer is bool:
            del _conditions[thread]


@contextlib.contextmanager
def _handling(handler: Any) -> Iterator[None]:
    before = signal.getsignal(signal.SIGINT)
    if before is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        signal.signal(signal.SIGINT, handler)
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def hearing_ctrl_c() -> contextlib.AbstractContextManager[None]:
    """For work in a notebook's event loop, where the kernel ignores interrupts."""
    ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    return _handling(signal.default_int_handler) if ignored else contextlib.nullcontext()


@contextlib.contextmanager
def keeping_ctrl_c() -> Iterator[None]:
    """Around compiling. LLVM's callbacks would swallow the exception, so it waits for the end."""
    handler, raised = signal.getsignal(signal.SIGINT), list[BaseException]()

    def note(number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)  # type: ignore[misc, operator]
        except BaseException as error:
            raised.append(error)
            modules = (one.f_globals.get("__name__", "") for one, _ in traceback.walk_stack(frame))
            if not any(module.startswith("llvmlite.binding") for module in modules):
                raise

    try:
        with _handling(note) if callable(handler) else contextlib.nullcontext():
            yield
    finally:
        if raised:  # also where a finaliser has swallowed it, or it has become another error
            raise raised[0] from None

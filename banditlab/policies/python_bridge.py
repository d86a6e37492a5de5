"""Calling a plain Python policy or attacker from compiled code, with a copy of the turn."""

import copy
import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Booleans, Integers
from banditlab.compiler.arena import PythonObject, shared
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import kernel
from banditlab.compiler.state_types import call_c
from banditlab.kernels.random import Random
from banditlab.problem.turn import Turn

_raised = threading.local()


class PythonRaised(Exception):
    """Stands in for an exception of the user's, which can't cross compiled code."""

    @staticmethod
    def keep(error: BaseException) -> None:
        """Note the exception, without the library's frames that lead to the user's."""
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("banditlab."):
            frames = frames.tb_next
        _raised.error = error.with_traceback(frames)

    @staticmethod
    def original() -> BaseException:
        # Only an interrupt can strike outside the callback's handler, and leave nothing here.
        error: BaseException = _raised.__dict__.pop("error", KeyboardInterrupt())
        return error


class Call(NamedTuple):
    """What Python is asked. It answers with a whole number, and may write to `numbers`."""

    holder: PythonObject
    method: int
    stage: int  # how far the object has come
    turn: Turn
    arm: int
    reward: float
    numbers: Array


@kernel
def call_python(
    state: Any, method: int, stage: int, turn: Turn, arm: int, reward: float, numbers: Array
) -> Any:
    """The answer to a `Call`. `state` has the fields that `bridge_to` gives."""
    reply: Integers = state.reply  # the answer, and how many random numbers have been drawn
    # A callback that Ctrl-C cuts short returns anything, so the reply shows that it ended.
    reply[1] = ~turn.random.drawn.value
    shapes = (turn.t, turn.n_arms, *turn.actions.shape, len(turn.context), len(numbers))
    arrays = (turn.actions.ctypes.data, turn.context.ctypes.data, numbers.ctypes.data)
    rest = (reply.ctypes.data, turn.random.key, state.player, method, arm)
    reals = (reward, turn.q, turn.propensity)
    offer = (turn.n_missing, turn.available.ctypes.data, turn.available.strides[0])
    call_c(state.callback, (state.shows_basis, stage, *shapes, *arrays, *rest, *reals, *offer))
    if reply[1] < 0:
        raise PythonRaised
    turn.random.drawn.value = reply[1]
    return reply[0]


def _on_kept_code(holder: PythonObject) -> PythonObject:
    """If a cell has changed the object's code, give it back that of its run."""
    code = holder.code
    if code and holder.on_kept_code is not holder.value and not code.is_current():
        if "initial" not in holder.notes:
            holder.notes["initial"] = code.in_force(holder.initial)
        holder.initial = holder.notes["initial"]
        holder.value = holder.on_kept_code = code.in_force(holder.value)
    return holder


def _receive(answer: Callable[[Call], int], shows_basis: int, stage: int, *message: Any) -> int:
    try:
        t, n_arms, rows, columns, dim, n_numbers, actions_at, context_at, numbers_at = message[:9]
        reply_at, key, handle, method, arm, reward, q, propensity, n_missing, *where = message[9:]
        reply = _numbers_at(reply_at, 2, ctypes.c_int64)
        actions = _actions(actions_at, rows, columns, shows_basis)
        random = Random(np.uint64(key), Counter(~int(reply[1])))
        context = _numbers_at(context_at, dim).copy()
        available = _available(n_arms, *where) if n_missing else _all_arms(n_arms)
        turn = Turn(t, n_arms, actions, context, q, random, propensity, available, n_missing)
        numbers = _numbers_at(numbers_at, n_numbers)
        holder = _on_kept_code(PythonObject.at(handle))
        call = Call(holder, method, stage, turn, arm, reward, numbers)
        with np.errstate(over="ignore"):  # the random numbers wrap around on purpose
            reply[0] = answer(call)
        reply[1] = random.drawn.value
    except BaseException as error:
        PythonRaised.keep(error)
    return 0


_ARGUMENTS: list[Any] = [ctypes.c_int64] * 12 + [ctypes.c_uint64] + [ctypes.c_int64] * 3
_ARGUMENTS += [ctypes.c_double] * 3 + [ctypes.c_int64] * 3
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, *_ARGUMENTS)


@functools.cache  # which also keeps it alive
def _callback(answer: Callable[[Call], int]) -> Any:
    return _CALLBACK(functools.partial(_receive, answer))


def bridge_to(player: Any, answer: Callable[[Call], int], kind: str) -> dict[str, Any]:
    """The fields that `call_python` needs of a state, on a problem of this `kind`."""
    try:
        copy.deepcopy(player)
    except Exception as error:
        raise TypeError(
            f"each replicate plays a deep copy of {type(player).__name__}, but copying fails "
            f"({error}): keep files, locks and iterators outside it, or define __deepcopy__"
        ) from None
    return {
        "player": PythonObject(player),
        "callback": ctypes.cast(_callback(answer), ctypes.c_void_p).value or 0,
        "shows_basis": int(kind == "arms"),
        "reply": np.zeros(2, np.int64),
    }


@functools.lru_cache(maxsize=1024)
def _numbers_at(address: int, length: int, kind: Any = ctypes.c_double) -> Any:
    return np.frombuffer((kind * length).from_address(address), kind) if length else np.zeros(0)


@functools.lru_cache(maxsize=2)
def _basis(n_arms: int) -> Array:
    """A K-armed bandit's actions, which at K² numbers are too many to copy every round."""
    return shared(np.eye(n_arms))


@functools.lru_cache(maxsize=16)
def _all_arms(n_arms: int) -> Booleans:
    return shared(np.ones(n_arms, bool))


def _available(n_arms: int, address: int, stride: int) -> Booleans:
    """A copy of the truth values that compiled code holds at this address."""
    lowest = address + min(stride, 0) * (n_arms - 1)
    whole = _numbers_at(lowest, abs(stride) * (n_arms - 1) + 1, ctypes.c_bool)
    return shared(whole[::stride].copy())


def _actions(address: int, rows: int, columns: int, shows_basis: int) -> Array:
    """A copy of the actions that compiled code holds, column by column, at this address."""
    if shows_basis and rows == columns:
        return _basis(rows)
    actions: Array = _numbers_at(address, rows * columns).reshape(columns, rows).T.copy()
    return actions

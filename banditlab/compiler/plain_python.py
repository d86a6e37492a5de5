"""Entries that compile nothing, for debugging with NUMBA_DISABLE_JIT=1.

States stay where they are, in their arena. Each call wraps that memory in Python objects, so
snapshots, traces and files work as they do with compiled code.
"""

import bdb
import ctypes
import math
import threading
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import config, types

from banditlab.compiler import calls, state_types
from banditlab.compiler.cells import CellType, Counter, Scalar
from banditlab.compiler.internals import Function, call_entry, in_python
from banditlab.compiler.state_types import LiveNumber, StatesType, StateType, word_count

# Read once, since compiled and plain entries can't call each other.
JIT_DISABLED = bool(config.DISABLE_JIT)

_entries: list[Callable[[int, int], int]] = []  # an entry's address is its position here
_running = threading.local()  # `addresses`: where each state of the innermost call lies, by its id


def check_switch() -> None:
    config.reload_config()
    if bool(config.DISABLE_JIT) != JIT_DISABLED:
        raise RuntimeError(
            "NUMBA_DISABLE_JIT was changed after `import banditlab`: restart Python or the "
            "notebook's kernel, and set it before the import"
        )


def passed_through_users_code(error: BaseException) -> bool:
    """Whether the error's own traceback shows the user's line, for a debugger to open."""
    # The private copies of users' functions belong to no module.
    frames = traceback.walk_tb(error.__traceback__)
    return JIT_DISABLED and any("__name__" not in frame.f_globals for frame, _ in frames)


class _ScalarInMemory(Scalar):
    """Its value is NumPy's, so that dividing by 0 gives infinity, as in compiled code."""

    @property
    def value(self) -> float:
        return np.float64(self.array)

    @value.setter
    def value(self, value: float) -> None:
        self.array[()] = value


def _word(address: int) -> ctypes.c_int64:
    return ctypes.c_int64.from_address(int(address))


def _array_at(address: int, number: Any, shape: tuple[int, ...]) -> Any:
    dtype = np.dtype(number.name)
    memory = (ctypes.c_char * (dtype.itemsize * math.prod(shape))).from_address(address)
    return np.ndarray(shape, dtype, memory)


def _value_at(kind: Any, address: int) -> Any:
    """What `state_types` reads for compiled code from the words at this address."""
    if isinstance(kind, StateType | types.BaseTuple):
        fields, start = [], address
        for field in kind.fields.values() if isinstance(kind, StateType) else kind:
            fields.append(_value_at(field, start))
            start += 8 * word_count(field)
        value = getattr(getattr(kind, "instance_class", tuple), "_make", tuple)(fields)
        _running.addresses[id(value)] = address
        return value
    first, *rest = (_word(address + 8 * k).value for k in range(word_count(kind)))
    if isinstance(kind, types.Array):
        array = _array_at(first, kind.dtype, tuple(rest))
        array.flags.writeable = kind.mutable
        return array
    if isinstance(kind, StatesType):
        positions = (first + k * word_count(kind.item) for k in range(rest[0]))
        return [_value_at(kind.item, address + 8 * position) for position in positions]
    if isinstance(kind, CellType):
        cell = _ScalarInMemory() if kind.number == types.float64 else Counter()
        cell.array = _array_at(first, kind.number, ())
        return cell
    if isinstance(kind, LiveNumber):
        return _array_at(first, kind.number, ())[()]
    if isinstance(kind, types.Dispatcher):
        return kind.dispatcher
    if kind in (types.float64, types.uint64):
        return np.int64(first).view(kind.name)
    return bool(first) if kind == types.boolean else first


def plain_entry(function: Function, first: Any, second: Any) -> tuple[Function, int]:
    """What Python calls to run `function` on two states, and what `call_entry` takes for it."""

    def call(first_address: int, second_address: int) -> int:
        outer, _running.addresses = getattr(_running, "addresses", None), {}
        try:
            with np.errstate(all="ignore"):
                states = _value_at(first, first_address), _value_at(second, second_address)
                return int(function(*states))
        except bdb.BdbQuit:
            raise KeyboardInterrupt from None
        finally:
            _running.addresses = outer

    _entries.append(call)
    return call, len(_entries) - 1


def _call_c(address: int, arguments: tuple[Any, ...]) -> Any:
    kinds = (ctypes.c_double if isinstance(x, float) else ctypes.c_uint64 for x in arguments)
    return ctypes.CFUNCTYPE(ctypes.c_int64, *kinds)(address)(*arguments)


def _set_word(address: int, word: int) -> None:
    _word(address).value = word


def _add(address: int, amount: int) -> int:
    _word(address).value += amount  # plain Python plays in one thread
    return _word(address).value - amount


in_python(call_entry, lambda address, first, second: _entries[address](first, second))
in_python(calls.address_of, lambda state: _running.addresses[id(state)])
in_python(state_types.call_c, _call_c)
in_python(state_types.word_at, lambda address: _word(address).value)
in_python(state_types.set_word, _set_word)
in_python(state_types.add_atomically, _add)
in_python(state_types.flattened, lambda matrix: matrix.ravel("K"))

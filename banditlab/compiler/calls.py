"""What compiled code needs in order to call code that it knows only by address."""

import math
import numbers
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from banditlab.base.arrays import Array
from banditlab.compiler.decorators import kernel_by_type
from banditlab.compiler.internals import in_python, native
from banditlab.compiler.state_types import WORD, StateType

_REAL = types.Float | types.Integer | types.Boolean


@native
def address_of(_: Any, state: Any) -> Any:
    """The address by which an entry finds this state."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], WORD)

    return (types.int64(state), emit) if isinstance(state, StateType) else None


@native
def usually(_: Any, condition: Any) -> Any:
    """The condition itself. LLVM then keeps its registers for the path on which it holds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bit = ir.IntType(1)
        expect = builder.module.declare_intrinsic(
            "llvm.expect", [bit], ir.FunctionType(bit, [bit] * 2)
        )
        return builder.call(expect, [args[0], cgutils.true_bit])

    return types.boolean(types.boolean), emit


in_python(usually, bool)


def as_real(value: Any) -> float:
    """A real number of any type as a float64. Anything else gives NaN."""
    return float(value) if isinstance(value, numbers.Real) else math.nan


kernel_by_type(as_real, lambda value: lambda value: _as_float64(value))


@native
def _as_float64(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(value, _REAL):
            return context.cast(builder, args[0], value, types.float64)
        if isinstance(value, types.Optional) and isinstance(value.type, _REAL):
            maybe = context.make_helper(builder, value, args[0])
            number = context.cast(builder, maybe.data, value.type, types.float64)
            return builder.select(cgutils.as_bool_bit(builder, maybe.valid), number, nan)
        return nan

    nan = ir.DoubleType()(math.nan)
    return types.float64(value), emit


def store_numbers(value: Any, out: Array) -> bool:
    """Copy a number or an array into the vector `out`. False if it isn't that many numbers."""
    is_numeric = isinstance(value, numbers.Real | np.bool_ | np.ndarray)
    if not is_numeric or np.size(value) != len(out) or np.asarray(value).dtype.kind not in "biuf":
        return False
    out[:] = np.ravel(value)
    return True


def _store_number(value: Any, out: Array) -> bool:
    if value is None or len(out) != 1:
        return False
    out[0] = _as_float64(value)
    return True


def _store_array(value: Any, out: Array) -> bool:
    if value.size != len(out):
        return False
    for k, number in enumerate(value.flat):
        out[k] = number
    return True


def _choose_store(value: Any, out: Any) -> Any:
    if isinstance(value, types.Array) and isinstance(value.dtype, _REAL):
        return _store_array
    number = value.type if isinstance(value, types.Optional) else value
    return _store_number if isinstance(number, _REAL) else lambda value, out: False


kernel_by_type(store_numbers, _choose_store)

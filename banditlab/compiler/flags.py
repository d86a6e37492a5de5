"""Read-only vectors of truth values, of one type whether or not they take any memory."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from banditlab.base.arrays import Booleans
from banditlab.compiler.internals import in_python, native
from banditlab.compiler.state_types import WORD, read_only

_FLAGS = types.Array(types.boolean, 1, "A", readonly=True)


@native
def all_true(_: Any, length: Any) -> Any:
    """So many times True. All are one constant, so LLVM drops any test of an entry."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(_FLAGS)(context, builder)
        one = context.get_data_type(types.boolean)(1)
        data = cgutils.global_constant(builder, "true", one)
        context.populate_array(
            array, data=data, shape=args, strides=[WORD(0)], itemsize=WORD(1), meminfo=None
        )
        return array._getvalue()

    return _FLAGS(types.int64), emit


@native
def as_flags(_: Any, vector: Any) -> Any:
    """A vector of truth values, with the type of `all_true`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, vector, args[0])
        return args[0]

    fits = isinstance(vector, types.Array) and (vector.dtype, vector.ndim) == (types.boolean, 1)
    return (_FLAGS(vector), emit) if fits else None


def _all_true(length: int) -> Booleans:
    return np.ndarray((length,), np.bool_, b"\x01", strides=(0,))


in_python(all_true, _all_true)
in_python(as_flags, read_only)

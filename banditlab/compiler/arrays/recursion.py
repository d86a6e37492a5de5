"""A recursion that goes too deep raises, as in Python, before it overruns the thread's stack.

Each thread keeps the highest place on its stack at which it has made a recursive call. Unlike a
count of calls, that needs no putting back after an error.
"""

import ctypes
import sys
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils

from banditlab.compiler.arrays.emitter import INDEX, Emitter

_MOST_BYTES = 2**20 if sys.platform == "win32" else 2**22  # half of the usual stack
_POINTER = cgutils.voidptr_t

_key = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))()
ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(_key))
binding.add_symbol("banditlab_stack_key", _key)


def require_stack(code: Emitter) -> None:
    def call(name: str, returned: Any, *arguments: Any) -> Any:  # neither needs the lock
        form = ir.FunctionType(returned, [_POINTER] * len(arguments))
        return builder.call(cgutils.get_or_insert_function(builder.module, form, name), arguments)

    builder = code.builder
    key = code.context.get_c_value(builder, _POINTER.pointee, "banditlab_stack_key")
    here = builder.ptrtoint(cgutils.alloca_once(builder, INDEX), INDEX)
    known = builder.ptrtoint(call("PyThread_tss_get", _POINTER, key), INDEX)
    top = builder.select(builder.icmp_unsigned(">", here, known), here, known)
    call("PyThread_tss_set", ir.IntType(32), key, builder.inttoptr(top, _POINTER))
    fits = builder.icmp_unsigned("<", builder.sub(top, here), INDEX(_MOST_BYTES))
    code.insist(fits, "this recursion goes too deep: end it sooner, or loop", RecursionError)

"""Loops that cover an array's columns with blocks of lanes, from wide to narrow."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils

from banditlab.compiler.decorators import OPTIONS, is_built_in
from banditlab.compiler.internals import (
    Function,
    InlineOnlyCompiler,
    in_python,
    inline_only_works,
    native,
)
from banditlab.compiler.libraries import replace_all
from banditlab.compiler.vectors import MOST_LANES, LanesType

# A block is compiled once, for this width, which is then replaced in the text of its LLVM code.
_ANY_WIDTH = MOST_LANES + 1


@functools.cache
def _narrowing(width: int) -> tuple[tuple[str, str], ...]:
    """The replacements that turn code for `_ANY_WIDTH` into code for this width."""

    def texts(width: int) -> list[str]:
        numbers, positions = LanesType(width).vector, ir.VectorType(ir.IntType(32), width)
        constants = numbers(None), numbers(ir.Undefined), positions(None)
        return [*map(str, constants), f"<{width} x ", f"lanes{width}", f".v{width}f64"]

    return tuple(zip(texts(_ANY_WIDTH), texts(width), strict=True))


def _block_caller(context: Any, block: Any, args: Any, width: int) -> Function:
    """What emits a call of the kernel `block(k, zeros, args)` for lanes of this width."""
    kinds = types.intp, LanesType(width), args
    if context.enable_boundscheck or not is_built_in(block.typing_key) or not inline_only_works():
        call = context.get_function(block, block.get_call_type(context.typing_context, kinds, {}))
        context.add_linking_libs(call.libs)
        return call  # type: ignore[no-any-return]
    compiled = _for_any_width(block.typing_key, args)
    changes = _narrowing(width)
    context.add_linking_libs([compiled.library.variant(changes)])
    name = replace_all(compiled.fndesc.mangled_name, changes)

    def emit(builder: Any, values: Any) -> None:
        kind = context.call_conv.get_function_type(types.none, kinds)
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        status, _ = context.call_conv.call_function(builder, function, types.none, kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)

    return emit


@functools.cache
def _for_any_width(block: Function, args: Any) -> Any:
    options = {"forceinline": True, "no_cpython_wrapper": True, "boundscheck": False}
    dispatcher = njit(block, pipeline_class=InlineOnlyCompiler, **options, **OPTIONS)
    kinds = types.intp, LanesType(_ANY_WIDTH), args
    dispatcher.compile(types.none(*kinds))
    return dispatcher.overloads[kinds]


def in_blocks(widest: int) -> Function:
    """The function `(block, n, args)` that calls `block(k, zeros, args)` to cover the n columns.

    Blocks are as wide as `widest`, a power of two, while they fit; then half as wide, and so on.
    A fourth argument names the column to start from.
    """
    widths = [widest >> halvings for halvings in range(widest.bit_length())]

    def across(_: Any, block: Any, n: Any, args: Any, first: Any = None) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            k = cgutils.alloca_once_value(builder, values[3] if given else values[1].type(0))
            for width in widths:
                test, body, done = (builder.append_basic_block() for _ in range(3))
                builder.branch(test)
                builder.position_at_end(test)
                start = builder.load(k)
                stop = builder.add(start, start.type(width), flags=["nsw"])
                builder.cbranch(builder.icmp_signed("<=", stop, values[1]), body, done)
                builder.position_at_end(body)
                zeros = LanesType(width).vector(None)
                _block_caller(context, block, args, width)(builder, (start, zeros, values[2]))
                builder.store(stop, k)
                builder.branch(test if width == widest else done)
                builder.position_at_end(done)
            return context.get_dummy_value()

        given = isinstance(first, types.Integer)
        return types.none(
            block, types.intp, args, types.intp if given else types.Omitted(None)
        ), emit

    def across_in_python(block: Function, n: int, args: Any, k: int = 0) -> None:
        for width in widths:
            while k + width <= n:
                block(k, np.zeros(width), args)
                k += width

    in_python(function := native(across), across_in_python)
    return function

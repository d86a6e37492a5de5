"""Writing LLVM code for arrays: loops, checks, broadcasting and temporary memory."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

INDEX = ir.IntType(64)
ZERO, ONE = INDEX(0), INDEX(1)
_STACK_BYTES = 2048  # a larger temporary goes on the heap
_MEMINFO = types.MemInfoPointer(types.voidptr)
_BROADCAST = "operands could not be broadcast together: their shapes differ"


@dataclass(eq=False)
class Value:
    """An array as a formula for its entries, so that a whole expression becomes one loop.

    A number has the shape [].
    """

    dtype: Any
    shape: list[Any]
    at: Callable[[Sequence[Any]], Any]
    reads: list["Stored"] = field(default_factory=list)  # the arrays that `at` loads from
    stretched: list[Any] = field(default_factory=list)  # flags: an axis of length 1 is repeated


@dataclass(eq=False)
class Stored(Value):
    """An array in memory. Strides count entries, not bytes."""

    data: Any = None
    strides: list[Any] = field(default_factory=list)
    layout: str = "A"
    meminfo: Any = None  # only of a temporary; a null pointer while it is on the stack


@dataclass(eq=False)
class Term:
    """An expression: its Numba type, and how to write its code.

    `emit` gives a `Value` for an array or a number, and Numba's own form for anything else.
    """

    kind: Any
    emit: Callable[["Emitter"], Any]
    load: Callable[["Emitter"], Any] | None = None  # of a variable: Numba's own form of it
    # It may write to its arguments or give a view of them, so nothing is merged with it.
    is_opaque: bool = False
    alone: "Term | None" = None  # what serves in its place where its result is kept in a variable

    def loaded(self, code: "Emitter") -> Any:
        assert self.load
        return self.load(code)


def number(dtype: Any, value: Any) -> Value:
    return Value(dtype, [], lambda _: value)


class Emitter:
    """Writes the code of one statement."""

    def __init__(self, context: Any, builder: Any, line: str = "") -> None:
        self.context, self.builder, self._line = context, builder, line
        self.temporaries: list[Stored] = []
        self._values: dict[Term, Any] = {}
        self._may_stretch = True

    def value(self, term: Term) -> Any:
        if term not in self._values:
            self._values[term] = term.emit(self)
        return self._values[term]

    def integer(self, term: Term) -> Any:
        return self.entry(self.value(term), [], types.int64)

    def entry(self, value: Value, index: Sequence[Any], dtype: Any) -> Any:
        return self.cast(value.at(index), value.dtype, dtype)

    def cast(self, x: Any, own: Any, dtype: Any) -> Any:
        if isinstance(own, types.Float) and isinstance(dtype, types.Integer):
            # Python raises here, and what NumPy gives depends on the processor.
            builder, x, own = self.builder, self.cast(x, own, types.float64), types.float64
            low = builder.fcmp_ordered(
                ">",
                x,
                x.type(
                    math.nextafter(dtype.minval, -math.inf)
                    if dtype == types.int64
                    else dtype.minval - 1
                ),
            )
            fits = builder.and_(low, builder.fcmp_ordered("<", x, x.type(dtype.maxval + 1)))
            self.insist(fits, f"NaN, an infinity or a number this large can't become an {dtype}")
        return self.context.cast(self.builder, x, own, dtype)

    def equal(self, a: Any, b: Any) -> Any:
        return self.builder.icmp_signed("==", a, b)

    def product(self, lengths: Sequence[Any]) -> Any:
        return functools.reduce(self.builder.mul, lengths, ONE)

    def require(self, holds: Any, message: str | None, error: type[Exception] = ValueError) -> None:
        with cgutils.if_unlikely(self.builder, self.builder.not_(holds)):
            for array in self.temporaries:
                self.context.nrt.decref(self.builder, _MEMINFO, array.meminfo)
            self.context.call_conv.return_user_exc(
                self.builder, error, (message,) if message else ()
            )

    def insist(self, holds: Any, message: str, error: type[Exception] = ValueError) -> None:
        """Like `require`, where Python may go on, so that a second try can't find the line."""
        self.require(holds, f"{message}\n    {self._line}".rstrip(), error)

    def variable(self, initial: Any) -> Any:
        pointer = cgutils.alloca_once(self.builder, initial.type)
        self.builder.store(initial, pointer)
        return pointer

    def call(self, function: Any, kinds: Sequence[Any], arguments: Sequence[Any]) -> Any:
        """Call a function that Numba compiles."""
        typing = self.context.typing_context
        callee = typing.resolve_value_type(function)
        signature = callee.get_call_type(typing, tuple(kinds), {})
        compiled = self.context.get_function(callee, signature)
        self.context.add_linking_libs(getattr(compiled, "libs", ()))
        cast = functools.partial(self.context.cast, self.builder)
        return compiled(self.builder, list(map(cast, arguments, kinds, signature.args)))

    # Loops.

    @contextlib.contextmanager
    def loop(self, stop: Any, start: Any = ZERO, step: int = 1, *, lanes: bool = False) -> Any:
        """LLVM may vectorise the loop only if `lanes`, and never unrolls it: both take long."""
        builder, before = self.builder, self.builder.block
        body, after = builder.append_basic_block("loop"), builder.append_basic_block("after")
        builder.cbranch(builder.icmp_signed("<", start, stop), body, after)
        builder.position_at_end(body)
        index = builder.phi(INDEX)
        index.add_incoming(start, before)
        yield index
        following = builder.add(index, INDEX(step), flags=["nsw"])
        index.add_incoming(following, builder.block)
        branch = builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
        module, one = builder.module, ir.IntType(32)(1)
        hints = [["llvm.loop.unroll.disable"], ["llvm.loop.interleave.count", one]]
        hints += [] if lanes else [["llvm.loop.vectorize.width", one]]
        nodes = [module.add_metadata(hint) for hint in hints]
        identity = ir.MDValue(module, nodes, str(len(module.metadata)))
        identity.operands = (identity, *nodes)
        branch.set_metadata("llvm.loop", identity)
        builder.position_at_end(after)

    @contextlib.contextmanager
    def loops(self, shape: Sequence[Any], layout: str = "C", *, lanes: bool = False) -> Any:
        """Every index of an array, in the order of its memory."""
        order = -1 if layout == "F" else 1
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(self.loop(n, lanes=lanes)) for n in shape[::order]][::order]

    # Broadcasting.

    def common_shape(self, *shapes: Sequence[Any]) -> list[Any]:
        longest = max(shapes, key=len)
        builder, common = self.builder, list(longest)
        for shape in shapes:
            for axis, length in enumerate(shape, len(common) - len(shape)):
                if common[axis] is ONE:
                    common[axis] = length
                elif length is not common[axis] and length is not ONE:
                    common[axis] = builder.select(
                        self.equal(common[axis], ONE), length, common[axis]
                    )
                    self._require_fit(length, common[axis])
        return common

    def _require_fit(self, length: Any, wanted: Any) -> None:
        fits = self.builder.or_(self.equal(length, wanted), self.equal(length, ONE))
        self.require(fits, _BROADCAST)

    def fitted(self, value: Value, shape: Sequence[Any]) -> Value:
        """`value` broadcast to `shape`, or an error if it can't be."""
        for length, wanted in zip(value.shape[::-1], shape[::-1], strict=False):
            self._require_fit(length, wanted)
        return self.broadcast(value, shape)

    def broadcast(self, value: Value, shape: Sequence[Any]) -> Value:
        """`value` in a shape that it is known to fit."""
        builder, skipped = self.builder, len(shape) - len(value.shape)
        flags = {
            axis: builder.icmp_signed("!=", length, shape[skipped + axis])
            for axis, length in enumerate(value.shape)
            if length is not shape[skipped + axis] and length is not ONE
        }
        masks = {axis: builder.sext(builder.not_(flag), INDEX) for axis, flag in flags.items()}

        def at(index: Sequence[Any]) -> Any:
            own = [
                ZERO if n is ONE else i for n, i in zip(value.shape, index[skipped:], strict=True)
            ]
            for axis in masks if self._may_stretch else ():
                own[axis] = builder.and_(own[axis], masks[axis])
            return value.at(own)

        return Value(value.dtype, list(shape), at, value.reads, [*value.stretched, *flags.values()])

    # Memory.

    def view(self, dtype: Any, data: Any, shape: Any, strides: Any, layout: str = "A") -> Stored:
        def at(index: Sequence[Any]) -> Any:
            return self.context.unpack_value(self.builder, dtype, self.address(array, index))

        array = Stored(dtype, list(shape), at, [], [], data, list(strides), layout)
        array.reads.append(array)
        return array

    def address(self, array: Stored, index: Sequence[Any]) -> Any:
        steps = (self.builder.mul(*pair) for pair in zip(index, array.strides, strict=True))
        return self.builder.gep(array.data, [functools.reduce(self.builder.add, steps, ZERO)])

    def put(self, array: Stored, index: Sequence[Any], entry: Any) -> None:
        self.context.pack_value(self.builder, array.dtype, entry, self.address(array, index))

    def load_lanes(self, array: Stored, index: Sequence[Any], width: int) -> Any:
        """The doubles that lie from `index` on, as one vector."""
        pointer = ir.VectorType(ir.DoubleType(), width).as_pointer()
        return self.builder.load(self.builder.bitcast(self.address(array, index), pointer), align=8)

    def put_lanes(self, array: Stored, index: Sequence[Any], lanes: Any) -> None:
        pointer = self.builder.bitcast(self.address(array, index), lanes.type.as_pointer())
        self.builder.store(lanes, pointer, align=8)

    def spread(self, entry: Any, width: int) -> Any:
        """A number in every lane."""
        first = self.builder.insert_element(ir.VectorType(entry.type, width)(None), entry, ZERO)
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))

    def transposed(self, array: Stored) -> Stored:
        layout = {"C": "F", "F": "C", "A": "A"}[array.layout]
        return self.view(array.dtype, array.data, array.shape[::-1], array.strides[::-1], layout)

    def _entry_bytes(self, dtype: Any) -> Any:
        return INDEX(self.context.get_abi_sizeof(self.context.get_data_type(dtype)))

    def _dense_strides(self, shape: Sequence[Any], layout: str) -> list[Any]:
        axes = range(len(shape))
        return [self.product(shape[:k] if layout == "F" else shape[k + 1 :]) for k in axes]

    def from_numba(self, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Number | types.Boolean):
            plain = types.unliteral(kind)
            return number(plain, self.context.cast(self.builder, value, kind, plain))
        if not isinstance(kind, types.Array):
            return value
        builder, array = (
            self.builder,
            self.context.make_array(kind)(self.context, self.builder, value),
        )
        shape = cgutils.unpack_tuple(builder, array.shape)
        if kind.layout == "A":
            size = self._entry_bytes(kind.dtype)
            strides = [builder.sdiv(n, size) for n in cgutils.unpack_tuple(builder, array.strides)]
        else:
            strides = self._dense_strides(shape, kind.layout)
        return self.view(kind.dtype, array.data, shape, strides, kind.layout)

    def to_numba(self, kind: Any, array: Stored) -> Any:
        """The array as Numba holds it, with whatever reference the temporary has."""
        made = self.context.make_array(kind)(self.context, self.builder)
        size = self._entry_bytes(kind.dtype)
        strides = [self.builder.mul(stride, size) for stride in array.strides]
        self.context.populate_array(
            made,
            data=array.data,
            shape=array.shape,
            strides=strides,
            itemsize=size,
            meminfo=array.meminfo,
        )
        return made._getvalue()

    def allocate(self, dtype: Any, shape: Any, layout: str = "C", *, heap: bool = False) -> Stored:
        """A temporary. Call this outside any loop or branch, for it is freed by `release`."""
        builder, nrt = self.builder, self.context.nrt
        size, overflows = self._entry_bytes(dtype), cgutils.false_bit
        for length in shape:
            size, overflow = cgutils.unpack_tuple(
                builder, builder.smul_with_overflow(size, length), 2
            )
            overflows = builder.or_(overflows, overflow)
        meminfo, data = (self.variable(cgutils.voidptr_t(None)) for _ in range(2))
        large = cgutils.true_bit
        if not heap:
            with builder.goto_entry_block():
                stack = builder.alloca(ir.ArrayType(ir.IntType(8), _STACK_BYTES))
                stack.align = 16
            builder.store(builder.bitcast(stack, cgutils.voidptr_t), data)
            large = builder.or_(overflows, builder.icmp_unsigned(">", size, INDEX(_STACK_BYTES)))
        with builder.if_then(large, likely=heap):
            self.require(builder.not_(overflows), "array is too big")
            builder.store(nrt.meminfo_alloc_aligned(builder, size, 32), meminfo)
            builder.store(nrt.meminfo_data(builder, builder.load(meminfo)), data)
        first = builder.bitcast(builder.load(data), self.context.get_data_type(dtype).as_pointer())
        array = self.view(dtype, first, shape, self._dense_strides(shape, layout), layout)
        array.meminfo = builder.load(meminfo)
        self.temporaries.append(array)
        return array

    def release(self, arrays: list[Stored] | None = None) -> None:
        for array in arrays or self.temporaries:
            with cgutils.if_unlikely(
                self.builder, cgutils.is_not_null(self.builder, array.meminfo)
            ):
                self.context.nrt.decref(self.builder, _MEMINFO, array.meminfo)

    def fill(self, array: Stored, value: Value, *, lanes: bool = False) -> None:
        """Write a value of the same shape, which doesn't read what has been written."""

        def write(lanes: bool) -> None:
            with self.loops(array.shape, array.layout, lanes=lanes) as index:
                self.put(array, index, self.entry(value, index, array.dtype))

        if not (lanes and value.stretched):
            return write(lanes)
        # Repeating an axis is rare, and would keep the usual loop from being vectorised.
        with self.builder.if_else(functools.reduce(self.builder.or_, value.stretched)) as (
            rare,
            usual,
        ):
            with rare:
                write(lanes=False)
            with usual, self._without_stretching():
                write(lanes=True)

    @contextlib.contextmanager
    def _without_stretching(self) -> Iterator[None]:
        self._may_stretch = False
        yield
        self._may_stretch = True

    def copy(self, value: Value, layout: str = "C", *, heap: bool = False) -> Stored:
        array = self.allocate(value.dtype, value.shape, layout, heap=heap)
        self.fill(array, value, lanes=len(value.shape) == 1)
        return array

    def stored(self, value: Value) -> Any:
        """The value computed once, for a loop that reads each entry many times."""
        return value if isinstance(value, Stored) or not value.shape else self.copy(value)

"""How compiled code rebuilds a state from the table of words that `arena` wrote for it.

A number is one word, a cell its address, an array its address and shape, and a list of states
the distance to its items and their count. A state is a pointer into the table, whose fields are
read where they are used; passing whole tuples around took twice as long to compile. Arrays come
without reference counts; the arena keeps their memory alive.
"""

import hashlib
import numbers
import operator
import re
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

from banditlab.base.arrays import Array
from banditlab.compiler.cells import CellType
from banditlab.compiler.decorators import find_method, kernel_by_type, state_class
from banditlab.compiler.internals import native, resolve_methods

WORD = ir.IntType(64)
NOT_AN_INTEGER = -(2**63)


class StateType(types.Type):  # type: ignore[misc]
    """A `@state` in an arena, as a pointer to its words."""

    is_fixed = True  # it can't take in an array (see `arrays.lifetimes`)

    def __init__(self, cls: Any, fields: list[Any]) -> None:
        self.instance_class = cls
        self.fields = dict(zip(cls._fields, fields, strict=True))
        # Without functions' addresses, so that the name is the same in every process.
        described = re.sub(r" at 0x\w+", "", repr((cls.__module__, self.fields)))
        digest = hashlib.sha256(described.encode()).hexdigest()
        super().__init__(f"{cls.__name__}#{digest[:10]}")

    @property
    def delegate(self) -> str | None:
        known = state_class(self.instance_class)
        return known.delegate if known else None

    def field_type(self, name: str) -> Any:
        """The type of its own field, or else of its delegate's; None if neither has one."""
        if name in self.fields or not self.delegate or find_method(self, name):
            field = self.fields.get(name)
            return field.number if isinstance(field, LiveNumber) else field
        return self.fields[self.delegate].field_type(name)

    @property
    def key(self) -> Any:
        return self.instance_class, tuple(self.fields.values())


class StatesType(types.Type):  # type: ignore[misc]
    """A list of like states, as a pointer to their words and their count."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"States({item})")

    @property
    def key(self) -> Any:
        return self.item


class LiveNumber(types.Type):  # type: ignore[misc]
    """A state's field that holds the address of a number, and reads as that number."""

    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(f"Live({number})")


def word_count(kind: Any) -> int:
    if isinstance(kind, StateType):
        return sum(word_count(field) for field in kind.fields.values())
    if isinstance(kind, types.BaseTuple):
        return sum(word_count(field) for field in kind)
    if isinstance(kind, types.Array):
        return int(1 + kind.ndim)
    return 2 if isinstance(kind, StatesType) else 1


def _read(context: Any, builder: Any, kind: Any, words: Any) -> Any:
    def word(index: int) -> Any:
        value = builder.load(builder.gep(words, [WORD(index)]))
        # The table never changes, so LLVM may move the load out of loops that write to arrays.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, StateType):
        return words
    if isinstance(kind, types.BaseTuple):
        fields, offset = [], 0
        for field in kind:
            fields.append(_read(context, builder, field, builder.gep(words, [WORD(offset)])))
            offset += word_count(field)
        return context.make_tuple(builder, kind, fields)
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        shape = [word(1 + axis) for axis in range(kind.ndim)]
        stride = itemsize = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        strides: list[Any] = []
        for length in reversed(shape):
            strides.insert(0, stride)
            stride = builder.mul(stride, length)
        data = builder.inttoptr(word(0), array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
        )
        return array._getvalue()
    if isinstance(kind, StatesType):
        return cgutils.make_anonymous_struct(builder, [builder.gep(words, [word(0)]), word(1)])
    if isinstance(kind, CellType):
        return builder.inttoptr(word(0), context.get_value_type(kind))
    if isinstance(kind, LiveNumber):
        pointer = builder.inttoptr(word(0), context.get_data_type(kind.number).as_pointer())
        return context.unpack_value(builder, kind.number, pointer)
    if isinstance(kind, types.Dispatcher):
        return context.get_dummy_value()
    if isinstance(kind, types.Boolean):
        return builder.trunc(word(0), ir.IntType(1))
    return builder.bitcast(word(0), context.get_value_type(kind))


def unpacker(kind: Any) -> Any:
    """The compiled function from the address of a state's words to the state."""

    def unpack(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _read(context, builder, kind, builder.inttoptr(args[0], WORD.as_pointer()))

        return kind(types.int64), emit

    return native(unpack)


def read_only(array: Array) -> Array:
    """The same numbers, in an array that can't be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


kernel_by_type(read_only, lambda array: lambda array: _as_read_only(array))


@native
def _as_read_only(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, array, args[0])
        return args[0]

    return array.copy(readonly=True)(array), emit


def as_vector(value: Any) -> Any:
    """A vector as it is, and a number as a sequence of one."""
    if np.ndim(value) > 1:
        raise ValueError("a number or a flat array is needed here")
    return value if np.ndim(value) else (value,)


def _choose_vector(value: Any) -> Any:
    if isinstance(value, types.Array):
        return (lambda value: value) if value.ndim == 1 else None
    return lambda value: (value,)


kernel_by_type(as_vector, _choose_vector)


@native
def flattened(_: Any, matrix: Any) -> Any:
    """A dense array as a vector, in the order of its memory. `ravel` is slower."""
    vector = matrix.copy(ndim=1, layout="C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old = context.make_array(matrix)(context, builder, args[0])
        new = context.make_array(vector)(context, builder)
        context.populate_array(
            new,
            data=old.data,
            shape=[old.nitems],
            strides=[old.itemsize],
            itemsize=old.itemsize,
            meminfo=None,
        )
        return new._getvalue()

    return (vector(matrix), emit) if matrix.layout in "CF" else None


@native
def word_at(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], WORD.as_pointer()))

    return types.int64(types.int64), emit


@native
def set_word(_: Any, address: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[1], builder.inttoptr(args[0], WORD.as_pointer()))

    return types.void(types.int64, types.int64), emit


@native
def add_atomically(_: Any, address: Any, amount: Any) -> Any:
    """Add to the word at `address`, safely among threads. Returns what it was before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.inttoptr(args[0], WORD.as_pointer())
        return builder.atomic_rmw("add", word, args[1], "monotonic")

    return types.int64(types.int64, types.int64), emit


@native
def call_c(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address`, which takes a tuple's numbers and returns an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = cgutils.unpack_tuple(builder, args[1])
        kind = ir.FunctionType(WORD, [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.int64(types.int64, arguments), emit


def as_integer(value: Any) -> int:
    """An integer of any width as an int64. Anything else gives `NOT_AN_INTEGER`."""
    return int(value) if isinstance(value, numbers.Integral | np.bool_) else NOT_AN_INTEGER


kernel_by_type(as_integer, lambda value: lambda value: _as_int64(value))


@native
def _as_int64(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(value, types.Integer | types.Boolean):
            return context.cast(builder, args[0], value, types.int64)
        if isinstance(value, types.Optional) and isinstance(value.type, types.Integer):
            maybe = context.make_helper(builder, value, args[0])
            number = context.cast(builder, maybe.data, value.type, types.int64)
            return builder.select(cgutils.as_bool_bit(builder, maybe.valid), number, least)
        return least

    least = WORD(NOT_AN_INTEGER)
    return types.int64(value), emit


class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = StateType

    def generic_resolve(self, kind: StateType, name: str) -> Any:
        return kind.field_type(name)


def _field(context: Any, builder: Any, kind: StateType, words: Any, name: str) -> Any:
    if name not in kind.fields and kind.delegate:
        inner = _field(context, builder, kind, words, kind.delegate)
        return _field(context, builder, kind.fields[kind.delegate], inner, name)
    before = list(kind.fields.values())[: list(kind.fields).index(name)]
    start = builder.gep(words, [WORD(sum(map(word_count, before)))])
    return _read(context, builder, kind.fields[name], start)


def _states_model(manager: Any, kind: StatesType) -> Any:
    members = [("words", types.CPointer(types.int64)), ("count", types.int64)]
    return models.StructModel(manager, kind, members)


def _type_item(_: Any) -> Any:
    def typer(states: Any, index: Any) -> Any:
        fits = isinstance(states, StatesType) and isinstance(index, types.Integer)
        return states.item if fits else None

    return typer


def _item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    item = signature.args[0].item
    words, count = (builder.extract_value(args[0], member) for member in (0, 1))
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, count)):
        context.call_conv.return_user_exc(builder, IndexError, ("list index out of range",))
    offset = builder.mul(index, WORD(word_count(item)))
    return _read(context, builder, item, builder.gep(words, [offset]))


register_model(StateType)(lambda owner, kind: models.PrimitiveModel(owner, kind, WORD.as_pointer()))
infer_getattr(_Fields)
lower_getattr_generic(StateType)(_field)
resolve_methods(StateType, find_method)
register_model(StatesType)(_states_model)
type_callable(operator.getitem)(_type_item)
lower_builtin(operator.getitem, StatesType, types.Integer)(_item)
type_callable(len)(lambda _: lambda x: types.int64 if isinstance(x, StatesType) else None)
lower_builtin(len, StatesType)(lambda _, builder, __, args: builder.extract_value(args[0], 1))

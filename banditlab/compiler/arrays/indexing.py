"""Assignments, operators in place, `out=`, and choosing rows by a mask or by their indices."""

import functools
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, errors
from numba.core.typing.arraydecl import get_array_index_type
from numba.cpython import slicing

from banditlab.compiler.arrays.elementwise import ARITHMETIC, UFUNCS, entrywise, ufunc_rule, where
from banditlab.compiler.arrays.emitter import INDEX, ONE, ZERO, Emitter, Stored, Term, Value
from banditlab.compiler.arrays.rules import (
    WRITERS,
    array_type,
    dtype_of,
    is_array,
    is_integer,
    is_number,
    items,
    ndim,
    numpy_dtype,
    rule,
)
from banditlab.compiler.arrays.scalars import enter_in_place, fitted

_NUMBERS = {"b": "booleans", "i": "integers", "u": "unsigned integers", "f": "real numbers"}


def _extent(code: Emitter, array: Stored) -> tuple[Any, Any]:
    """The address of an array's lowest entry, and the address just past its highest."""
    builder, low, high = code.builder, ZERO, code.product(array.shape)
    if array.layout == "A":
        high = ONE
        for length, stride in zip(array.shape, array.strides, strict=True):
            span = builder.mul(builder.sub(length, ONE), stride)
            falls = builder.icmp_signed("<", span, ZERO)
            low = builder.add(low, builder.select(falls, span, ZERO))
            high = builder.add(high, builder.select(falls, ZERO, span))
    low, high = (builder.ptrtoint(builder.gep(array.data, [k]), INDEX) for k in (low, high))
    return low, high


def _assign(code: Emitter, target: Stored, value: Value) -> None:
    """As in NumPy, it is as if the whole value were computed before any of it is written."""
    builder, whole = code.builder, code.fitted(value, target.shape)
    lanes = len(target.shape) == 1
    # `target` itself is among them in `x += y`, where each entry is read just before it is written.
    others = [x for x in value.reads if x is not target and x not in code.temporaries]
    if not others:
        return code.fill(target, whole, lanes=lanes)
    (low, high), overlaps = _extent(code, target), cgutils.false_bit
    for start, stop in (_extent(code, array) for array in others):
        meets = builder.icmp_unsigned("<", start, high), builder.icmp_unsigned("<", low, stop)
        overlaps = builder.or_(overlaps, builder.and_(*meets))
    with builder.if_else(overlaps) as (rare, usual):
        with rare:
            code.fill(aside := code.allocate(target.dtype, target.shape), whole)
            code.fill(target, aside)
            code.temporaries.remove(aside)
            code.release([aside])
        with usual:
            code.fill(target, whole, lanes=lanes)


def written_to(out: Term, result: Term, *, stretch: bool = True) -> Term | None:
    """`out`, once the result is written to it. Without `stretch` their shapes must be the same."""
    if not (is_array(out) and out.kind.mutable) or ndim(result) > ndim(out):
        return None
    if not np.can_cast(numpy_dtype(result), numpy_dtype(out), "same_kind"):
        held, given = (_NUMBERS[numpy_dtype(term).kind] for term in (out, result))
        raise errors.TypingError(f"An array of {held} can't take {given} in place")

    def emit(code: Emitter) -> Any:
        target, value = code.value(out), code.value(result)
        for lengths in () if stretch else zip(target.shape, value.shape, strict=True):
            code.require(code.equal(*lengths), "the output array has the wrong shape")
        _assign(code, target, value)
        return target

    fits = stretch or ndim(result) == ndim(out)
    return Term(out.kind, emit, out.load, is_opaque=True) if fits else None


def _in_place(ufunc: np.ufunc, x: Term, y: Term, /) -> Term | None:
    result = ufunc_rule(ufunc, x, y)
    term = result and written_to(x, result)
    return term and Term(term.kind, term.emit, term.load)  # `y` may be merged into it


def _ufunc(ufunc: np.ufunc, /, *terms: Term, out: Term | None = None) -> Term | None:
    if len(terms) == ufunc.nin + 1 and not out:
        terms, out = terms[:-1], terms[-1]
    result = ufunc_rule(ufunc, *terms)
    return written_to(out, result) if result and out else result


def _chooses_rows(index: Term) -> bool:
    return ndim(index) == 1 and dtype_of(index) in (types.boolean, types.int64)


def _masks_entries(x: Term, index: Term) -> bool:
    return dtype_of(index) == types.boolean and ndim(index) == ndim(x) > 1


def _check_mask(code: Emitter, x: Term, mask: Term) -> None:
    for lengths in zip(code.value(x).shape, code.value(mask).shape, strict=True):
        message = "a boolean index must have the shape of the array that it indexes"
        code.require(code.equal(*lengths), message, IndexError)


def _compressed(code: Emitter, mask: Value, x: Value) -> Value:
    """The entries of `x` at which the mask is true, as a vector."""
    builder, count = code.builder, code.variable(ZERO)
    found = code.allocate(x.dtype, [code.product(mask.shape)])
    with code.loops(mask.shape) as index:
        code.put(found, [builder.load(count)], x.at(index))
        step = builder.zext(code.entry(mask, index, types.boolean), INDEX)
        builder.store(builder.add(builder.load(count), step), count)
    found.shape = [builder.load(count)]
    return found


def _nonzero(code: Emitter, mask: Value) -> Value:
    return _compressed(code, mask, Value(types.int64, mask.shape, lambda index: index[0]))


def _rows(code: Emitter, index: Value, length: Any) -> Value:
    """The chosen rows' numbers, checked, in a temporary."""
    builder = code.builder
    if index.dtype == types.boolean:
        message = "a boolean index must be as long as the axis that it indexes"
        fits = builder.or_(code.equal(index.shape[0], length), code.equal(index.shape[0], ZERO))
        code.require(fits, message, IndexError)
        return _nonzero(code, index)

    return code.copy(Value(types.int64, index.shape, lambda k: _checked(code, index.at(k), length)))


def _checked(code: Emitter, k: Any, length: Any) -> Any:
    """An index counted from the start; an error if there is no such entry."""
    builder = code.builder
    k = builder.select(builder.icmp_signed("<", k, ZERO), builder.add(k, length), k)
    code.require(builder.icmp_unsigned("<", k, length), "index is out of bounds", IndexError)
    return k


def _position(code: Emitter, index: Term, length: Any) -> Any:
    return _checked(code, code.integer(fitted(index, types.int64)), length)


def _places(code: Emitter, index: Term, length: Any) -> Value:
    """The positions that an integer, a slice or a vector chooses on one axis."""
    builder = code.builder
    if is_integer(index):
        position = _position(code, index, length)
        return Value(types.int64, [], lambda _: position)
    if not isinstance(index.kind, types.SliceType):
        return _rows(code, code.value(index), length)
    part = code.context.make_helper(builder, index.kind, code.value(index))
    code.require(builder.not_(code.equal(part.step, ZERO)), "slice step cannot be zero")
    slicing.fix_slice(builder, part, length)
    start, step, count = part.start, part.step, slicing.get_slice_length(builder, part)
    return Value(types.int64, [count], lambda k: builder.add(start, builder.mul(k[0], step)))


def _chosen_axes(x: Term, index: Term) -> int:
    """The axes of `x[index]` for a matrix and a vector beside another index; else 0."""
    parts = items(index) if isinstance(index.kind, types.BaseTuple) else []
    slices = sum(isinstance(part.kind, types.SliceType) for part in parts)
    vectors = sum(map(_chooses_rows, parts))
    is_known = ndim(x) == len(parts) == slices + vectors + sum(map(is_integer, parts)) == 2
    return 1 + slices if is_known and vectors == 1 else 0


def _chosen_entries(code: Emitter, array: Stored, index: Term) -> tuple[list[Any], Any]:
    """The shape of what two indices choose in a matrix, and the place of each entry."""
    rows, columns = (_places(code, *pair) for pair in zip(items(index), array.shape, strict=True))
    n = len(rows.shape)
    return [*rows.shape, *columns.shape], lambda i: [rows.at(i[:n]), columns.at(i[n:])]


def unravelled(array: Any, k: int) -> Any:
    """The index of `array.flat[k]`."""
    return np.unravel_index(range(array.size)[k], array.shape)


@rule(unravelled)
def _unravelled(x: Term, index: Term, /) -> Term:
    def emit(code: Emitter) -> Any:
        shape, parts = code.value(x).shape, list[Any]()
        k = _position(code, index, code.product(shape))
        for length in reversed(shape):
            parts.insert(0, code.builder.urem(k, length))
            k = code.builder.udiv(k, length)
        return code.context.make_tuple(code.builder, kind, parts)

    if not (is_array(x) and is_integer(index)):
        raise errors.TypingError(
            ".flat takes one integer here. Write a loop, or use np.fill_diagonal."
        )
    kind = types.UniTuple(types.int64, ndim(x))
    return Term(kind, emit, is_opaque=True)


@rule(np.nonzero, "nonzero")
def _nonzero_rule(a: Term, /) -> Term | None:
    def emit(code: Emitter) -> Any:
        found = code.copy(_nonzero(code, code.value(a)), heap=True)
        code.temporaries.remove(found)
        return code.context.make_tuple(code.builder, kind, [code.to_numba(kind.dtype, found)])

    kind = types.UniTuple(array_type(types.int64, 1), 1)
    return Term(kind, emit) if is_array(a) and ndim(a) == 1 else None


@rule(np.where)
def _where(condition: Term, /, *choices: Term) -> Term | None:
    if not choices:
        return _nonzero_rule(condition)
    return where(condition, *choices) if len(choices) == 2 else None


@rule(np.flatnonzero)
def _flatnonzero(a: Term) -> Term | None:
    if not (is_array(a) and ndim(a) == 1):
        return None
    return Term(array_type(types.int64, 1), lambda code: _nonzero(code, code.value(a)))


@rule(operator.getitem)
def _getitem(x: Term, index: Term, /) -> Term | None:
    def emit(code: Emitter) -> Value:
        array = code.stored(code.value(x))
        rows = _rows(code, code.value(index), array.shape[0])
        shape = [*rows.shape, *array.shape[1:]]
        return Value(array.dtype, shape, lambda i: array.at([rows.at(i[:1]), *i[1:]]), array.reads)

    def emit_entries(code: Emitter) -> Value:
        _check_mask(code, x, index)
        return _compressed(code, code.value(index), code.value(x))

    def emit_chosen(code: Emitter) -> Value:
        array = code.stored(code.value(x))
        shape, place = _chosen_entries(code, array, index)
        return Value(array.dtype, shape, lambda i: array.at(place(i)), array.reads)

    if is_array(x) and (axes := _chosen_axes(x, index)):
        return Term(array_type(dtype_of(x), axes), emit_chosen)
    if is_array(x) and _masks_entries(x, index):
        return Term(array_type(dtype_of(x), 1), emit_entries)
    return (
        Term(array_type(dtype_of(x), ndim(x)), emit)
        if is_array(x) and _chooses_rows(index)
        else None
    )


def _set_rows(code: Emitter, x: Term, index: Term, value: Term) -> None:
    array, given = code.value(x), code.value(value)
    rows = _rows(code, code.value(index), array.shape[0])
    shape = [*rows.shape, *array.shape[1:]]
    given = code.fitted(code.copy(given) if given.reads else given, shape)
    with code.loops(shape) as i:
        code.put(array, [rows.at(i[:1]), *i[1:]], code.entry(given, i, array.dtype))


def _set_chosen(code: Emitter, x: Term, index: Term, value: Term) -> None:
    array, given = code.value(x), code.value(value)
    shape, place = _chosen_entries(code, array, index)
    given = code.fitted(code.copy(given) if given.reads else given, shape)
    with code.loops(shape) as i:
        code.put(array, place(i), code.entry(given, i, array.dtype))


def _set_entry(code: Emitter, x: Term, parts: list[Term], value: Term) -> None:
    array = code.value(x)
    place = [_position(code, *pair) for pair in zip(parts, array.shape, strict=True)]
    code.put(array, place, code.value(value).at([]))


def _set_where(code: Emitter, x: Term, mask: Term, value: Term) -> None:
    _check_mask(code, x, mask)
    inputs = [types.boolean, dtype_of(x), dtype_of(x)]
    chosen = entrywise(
        dtype_of(x), [mask, value, x], lambda _, *xs: code.builder.select(*xs), inputs
    )
    _assign(code, code.value(x), code.value(chosen))


@rule(operator.setitem)
def _setitem(x: Term, index: Term, value: Term, /) -> Term | None:
    if not (is_array(x) and x.kind.mutable and dtype_of(value)):
        return None
    value = fitted(value, dtype_of(x)) if is_number(value) else value
    each = items(index) if isinstance(index.kind, types.BaseTuple) else [index]
    if len(each) == ndim(x) and all(map(is_integer, each)) and is_number(value):
        return Term(types.none, lambda code: _set_entry(code, x, each, value))
    if _chosen_axes(x, index) >= max(1, ndim(value)):
        return Term(types.none, lambda code: _set_chosen(code, x, index, value))
    if _chooses_rows(index) and ndim(value) <= ndim(x):
        return Term(types.none, lambda code: _set_rows(code, x, index, value))
    if _masks_entries(x, index) and not ndim(value):
        return Term(types.none, lambda code: _set_where(code, x, index, value))
    if isinstance(index.kind, types.EllipsisType) and ndim(value) <= ndim(x):
        return Term(types.none, lambda code: _assign(code, code.value(x), code.value(value)))
    parts = index.kind if isinstance(index.kind, types.BaseTuple) else [index.kind]
    if not all(
        isinstance(part, types.Integer | types.SliceType | types.EllipsisType) for part in parts
    ):
        return None
    found = get_array_index_type(x.kind, index.kind)
    if not (found and getattr(found.result, "ndim", 0) >= max(1, ndim(value))):
        return None

    def emit(code: Emitter) -> None:
        view = code.call(
            operator.getitem, [x.kind, index.kind], [x.loaded(code), index.loaded(code)]
        )
        code.context.nrt.decref(code.builder, found.result, view)  # `x` keeps its memory
        _assign(code, code.from_numba(found.result, view), code.value(value))

    return Term(types.none, emit)


@rule("fill")
def _fill(x: Term, value: Term, /) -> Term | None:
    term = _setitem(x, Term(types.ellipsis, x.emit), value) if is_number(value) else None
    return term and Term(types.none, term.emit, is_opaque=True)


@rule(np.fill_diagonal)
def _fill_diagonal(a: Term, val: Term) -> Term | None:
    def emit(code: Emitter) -> None:
        array, entry = code.value(a), code.value(fitted(val, dtype_of(a))).at([])
        shorter = code.builder.select(code.builder.icmp_signed("<", *array.shape), *array.shape)
        with code.loop(shorter) as k:
            code.put(array, [k, k], entry)

    is_known = is_array(a) and ndim(a) == 2 and a.kind.mutable and is_number(val)
    return Term(types.none, emit, is_opaque=True) if is_known else None


WRITERS.add(operator.setitem)
for _name in ARITHMETIC:
    enter_in_place(_name, functools.partial(_in_place, ARITHMETIC[_name]))
for _one in UFUNCS:
    rule(_one)(functools.partial(_ufunc, _one))

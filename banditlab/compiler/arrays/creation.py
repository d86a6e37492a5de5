"""New arrays: constant ones, identities, ranges, diagonals, rotations and copies."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from banditlab.compiler.arrays.elementwise import cast
from banditlab.compiler.arrays.emitter import INDEX, ONE, ZERO, Emitter, Stored, Term, Value
from banditlab.compiler.arrays.rules import (
    apply_rule,
    array_type,
    constant,
    dtype_of,
    is_array,
    is_integer,
    items,
    literal,
    ndim,
    rule,
)
from banditlab.compiler.arrays.scalars import checked, fitted

_PYTHON_TYPES = {float: types.float64, int: types.int64, bool: types.boolean}


def _chosen_dtype(dtype: Term | None, default: Any) -> Any:
    if dtype is None or literal(dtype) is None:
        return default
    if isinstance(dtype.kind, types.DTypeSpec):
        return dtype_of(Term(dtype.kind.dtype, dtype.emit))
    return _PYTHON_TYPES.get(getattr(dtype.kind, "typing_key", object))


def _length(code: Emitter, term: Term) -> Any:
    length = code.integer(term)
    code.require(
        code.builder.icmp_signed(">=", length, ZERO), "negative dimensions are not allowed"
    )
    return length


def _repeated(code: Emitter, entry: Term, dtype: Any, shape: list[Any]) -> Value:
    value = code.value(fitted(entry, dtype)).at([])
    return Value(dtype, shape, lambda _: value)


@rule(np.full)
def _full(shape: Term, fill_value: Term, dtype: Term | None = None) -> Term | None:
    lengths = items(shape) if isinstance(shape.kind, types.BaseTuple) else [shape]
    chosen = _chosen_dtype(dtype, dtype_of(fill_value))
    if not (lengths and all(map(is_integer, lengths)) and chosen):
        return None
    if ndim(fill_value) or not dtype_of(fill_value):
        return None
    return Term(
        array_type(chosen, len(lengths)),
        lambda code: _repeated(code, fill_value, chosen, [_length(code, n) for n in lengths]),
    )


@rule(np.full_like)
def _full_like(a: Term, fill_value: Term, dtype: Term | None = None) -> Term | None:
    chosen = _chosen_dtype(dtype, dtype_of(a))
    if not (is_array(a) and chosen and dtype_of(fill_value)) or ndim(fill_value):
        return None
    kind = array_type(chosen, ndim(a), "F" if a.kind.layout == "F" else "C")
    return Term(kind, lambda code: _repeated(code, fill_value, chosen, code.value(a).shape))


def _constant(entry: float, /, shape: Term, dtype: Term | None = None) -> Term | None:
    return _full(shape, constant(entry), dtype)


def _constant_like(entry: float, a: Term, /, dtype: Term | None = None) -> Term | None:
    return _full_like(a, constant(entry), dtype)


for _name, _entry in {"zeros": 0.0, "empty": 0.0, "ones": 1.0}.items():
    rule(getattr(np, _name))(functools.partial(_constant, _entry))
    rule(getattr(np, f"{_name}_like"))(functools.partial(_constant_like, _entry))


@rule(np.eye, np.identity)
def _identity(n: Term, /, *, dtype: Term | None = None) -> Term | None:
    def emit(code: Emitter) -> Value:
        return Value(types.boolean, [_length(code, n)] * 2, lambda index: code.equal(*index))

    chosen = _chosen_dtype(dtype, types.float64)
    return (
        cast(Term(array_type(types.boolean, 2), emit), chosen) if is_integer(n) and chosen else None
    )


@rule(np.arange)
def _arange(first: Term, stop: Term | None = None, /) -> Term | None:
    def emit(code: Emitter) -> Value:
        builder, low = code.builder, code.integer(start)
        n = builder.sub(code.integer(end), low)
        length = builder.select(builder.icmp_signed("<", n, ZERO), ZERO, n)
        return Value(types.int64, [length], lambda index: builder.add(low, index[0]))

    start, end = (first, stop) if stop else (constant(0), first)
    are_whole = all(types.unliteral(term.kind) == types.int64 for term in (start, end))
    return Term(array_type(types.int64, 1), emit) if are_whole else None


def _view_of(code: Emitter, owner: Term, kind: Any, view: Stored) -> Any:
    """The view as Numba holds it, with a reference to the memory of the variable `owner`."""
    view.meminfo = code.context.make_array(owner.kind)(
        code.context, code.builder, owner.loaded(code)
    ).meminfo
    code.context.nrt.incref(code.builder, kind, result := code.to_numba(kind, view))
    return result


@rule(np.diag)
def _diag(v: Term) -> Term | None:
    def emit(code: Emitter) -> Value:
        builder, x = code.builder, code.stored(code.value(v))
        if ndim(v) == 2:
            length = builder.select(builder.icmp_signed("<", *x.shape), *x.shape)
            return Value(x.dtype, [length], lambda index: x.at([*index, *index]), x.reads)

        def at(index: Sequence[Any]) -> Any:
            zero = code.context.get_constant(x.dtype, 0)
            return builder.select(code.equal(*index), x.at(index[:1]), zero)

        return Value(x.dtype, x.shape * 2, at, x.reads)

    def emit_view(code: Emitter) -> Any:
        if not v.load:  # of a temporary, which nothing can change
            return emit(code)
        x = code.value(v)
        return _view_of(
            code,
            v,
            kind,
            code.view(x.dtype, x.data, emit(code).shape, [code.builder.add(*x.strides)]),
        )

    if not (is_array(v) and ndim(v) < 3):
        return None
    if ndim(v) == 1:
        return Term(array_type(dtype_of(v), 2), emit)
    kind = types.Array(dtype_of(v), 1, "A", readonly=True)
    return Term(kind, emit, alone=Term(kind, emit_view))


@rule(np.diagonal, "diagonal")
def _diagonal(a: Term, /) -> Term | None:
    return _diag(a) if ndim(a) == 2 else None


@rule(np.trace, "trace")
def _trace(a: Term) -> Term | None:
    diagonal = _diag(a) if ndim(a) == 2 else None
    return diagonal and apply_rule(np.sum, [diagonal], {})


@rule(np.roll)
def _roll(a: Term, shift: Term, axis: Term | None = None) -> Term | None:
    chosen = 0 if literal(axis) is None and ndim(a) == 1 else literal(axis)
    if not (is_array(a) and is_integer(shift) and chosen in range(-ndim(a), ndim(a))):
        return None

    def emit(code: Emitter) -> Value:
        builder, x = code.builder, code.stored(code.value(a))
        n = builder.select(code.equal(x.shape[chosen], ZERO), ONE, x.shape[chosen])

        def wrapped(k: Any) -> Any:
            return builder.select(builder.icmp_signed("<", k, ZERO), builder.add(k, n), k)

        steps = wrapped(builder.srem(code.integer(shift), n))

        def at(index: Sequence[Any]) -> Any:
            source = list(index)
            source[chosen] = wrapped(builder.sub(index[chosen], steps))
            return x.at(source)

        rolled = code.allocate(x.dtype, x.shape)  # now, as it is usually assigned to `a` itself
        code.fill(rolled, Value(x.dtype, x.shape, at))
        return rolled

    return Term(array_type(dtype_of(a), ndim(a)), emit)


@rule(np.copy, np.array, "copy")
def _copy(a: Term, /) -> Term | None:
    return (
        Term(array_type(dtype_of(a), ndim(a)), cast(a, dtype_of(a)).emit) if is_array(a) else None
    )


@rule(np.reshape, "reshape")
def _reshape(a: Term, /, *shape: Term) -> Term | None:
    def emit(code: Emitter) -> Any:
        builder, array, given = code.builder, code.value(a), [*map(code.integer, lengths)]
        size, known, unknown = code.product(array.shape), ONE, ZERO
        are_open = [builder.icmp_signed("<", n, ZERO) for n in given]
        for n, is_open in zip(given, are_open, strict=True):
            known = checked("mul", code, known, builder.select(is_open, ONE, n))
            unknown = builder.add(unknown, builder.zext(is_open, INDEX))
        rest = builder.sdiv(size, builder.select(code.equal(known, ZERO), ONE, known))
        new = [builder.select(is_open, rest, n) for n, is_open in zip(given, are_open, strict=True)]
        most = builder.zext(builder.not_(code.equal(known, ZERO)), INDEX)
        fits = builder.and_(
            builder.icmp_signed("<=", unknown, most), code.equal(code.product(new), size)
        )
        code.require(fits, "cannot reshape an array into a shape of another size")
        strides = [code.product(new[k + 1 :]) for k in range(len(new))]
        return _view_of(code, a, kind, code.view(array.dtype, array.data, new, strides))

    is_tuple = len(shape) == 1 and isinstance(shape[0].kind, types.BaseTuple)
    lengths = items(shape[0]) if is_tuple else shape
    if not (is_array(a) and a.kind.layout == "C" and lengths and all(map(is_integer, lengths))):
        return None
    kind = a.kind.copy(ndim=len(lengths))
    return Term(kind, emit, is_opaque=True)


@rule(np.ravel, "ravel")
def _ravel(a: Term, /) -> Term | None:
    return _reshape(a, constant(-1))


@rule("astype")
def _astype(a: Term, /, dtype: Term) -> Term | None:
    chosen = _chosen_dtype(dtype, None)
    return cast(a, chosen) if is_array(a) and chosen else None

"""Sums, means, extremes and norms, of a whole array or along axes. Sums run in index order."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import from_dtype, types

from banditlab.compiler.arrays.elementwise import cast, mapped, on_entries
from banditlab.compiler.arrays.emitter import ONE, ZERO, Emitter, Term, Value, number
from banditlab.compiler.arrays.rules import (
    array_type,
    constant,
    dtype_of,
    is_array,
    is_integer,
    literal,
    ndim,
    numpy_dtype,
    rule,
)

Axes = tuple[int, ...]
# Given the lengths of the reduced axes, and the entry at an index into them, it gives the result.
Reducer = Callable[[Emitter, list[Any], Callable[[Sequence[Any]], Any]], Any]


def _reduced(x: Term, axes: Axes, keep: bool, dtype: Any, reducer: Reducer) -> Term:
    kept = [axis for axis in range(ndim(x)) if keep or axis not in axes]

    def emit(code: Emitter) -> Value:
        value = code.value(x)

        def at(outer: Sequence[Any]) -> Any:
            def entry(inner: Sequence[Any]) -> Any:
                index = dict(zip([*kept, *axes], [*outer, *inner], strict=True))
                return value.at([index[axis] for axis in range(ndim(x))])

            return reducer(code, [value.shape[axis] for axis in axes], entry)

        shape = [ONE if axis in axes else value.shape[axis] for axis in kept]
        if not kept:
            return number(dtype, at([]))
        code.fill(result := code.allocate(dtype, shape), Value(dtype, shape, at))
        return result

    return Term(array_type(dtype, len(kept)), emit)


def _folded(ufunc: np.ufunc, start: Any, x: Term, axes: Axes, keep: bool) -> Term:
    dtype = dtype_of(x)
    _, combine = on_entries(ufunc, [dtype, dtype]) or (None, None)

    def reducer(code: Emitter, lengths: list[Any], entry: Any) -> Any:
        assert combine
        total = code.variable(code.context.get_constant(dtype, start))
        with code.loops(lengths) as index:
            term = entry(index)
            code.builder.store(combine(code, code.builder.load(total), term), total)
        return code.builder.load(total)

    return _reduced(x, axes, keep, dtype, reducer)


def _not_empty(x: Term, axes: Axes) -> Term:
    def emit(code: Emitter) -> Any:
        size = code.product([code.value(x).shape[axis] for axis in axes])
        message = "an empty array has no largest or smallest entry"
        code.require(code.builder.icmp_signed("!=", size, ZERO), message)
        return code.value(x)

    return Term(x.kind, emit)


def _limits(x: Term) -> tuple[Any, Any]:
    dtype = dtype_of(x)
    if isinstance(dtype, types.Integer):
        return dtype.minval, dtype.maxval
    return (False, True) if dtype == types.boolean else (-math.inf, math.inf)


def _position(largest: bool, x: Term, axes: Axes, keep: bool) -> Term:
    """The first extreme entry's place. As in NumPy, a NaN beats every number."""
    dtype, beats = dtype_of(x), ">" if largest else "<"

    def reducer(code: Emitter, lengths: list[Any], entry: Any) -> Any:
        builder = code.builder
        best = code.variable(code.context.get_constant(dtype, _limits(x)[not largest]))
        found, count = code.variable(ZERO), code.variable(ZERO)
        with code.loops(lengths) as index:
            new, old, here = entry(index), builder.load(best), builder.load(count)
            if isinstance(dtype, types.Float):
                is_number = builder.fcmp_ordered("==", old, old)
                better = builder.and_(builder.fcmp_unordered(beats, new, old), is_number)
            elif getattr(dtype, "signed", False):
                better = builder.icmp_signed(beats, new, old)
            else:
                better = builder.icmp_unsigned(beats, new, old)
            builder.store(builder.select(better, new, old), best)
            builder.store(builder.select(better, here, builder.load(found)), found)
            builder.store(builder.add(here, ONE), count)
        return builder.load(found)

    return _reduced(_not_empty(x, axes), axes, keep, types.int64, reducer)


def _total(ufunc: np.ufunc, x: Term, axes: Axes, keep: bool) -> Term:
    dtype = from_dtype(np.zeros(1, numpy_dtype(x)).sum().dtype)
    if dtype == types.float32:  # NumPy's pairwise sum loses fewer digits than a plain one would
        return cast(_total(ufunc, cast(x, types.float64), axes, keep), dtype)
    return _folded(ufunc, ufunc.identity, cast(x, dtype), axes, keep)


def _count(x: Term, axes: Axes) -> Term:
    return Term(
        types.int64,
        lambda code: number(types.int64, code.product([code.value(x).shape[k] for k in axes])),
    )


def _in_doubles(x: Term, compute: Callable[[Term], Term]) -> Term:
    result = compute(cast(x, types.float64))
    return cast(result, types.float32) if dtype_of(x) == types.float32 else result


def _mean(x: Term, axes: Axes, keep: bool) -> Term:
    return _in_doubles(
        x, lambda x: mapped(np.divide, _total(np.add, x, axes, keep), _count(x, axes))
    )


def _along(
    compute: Callable[[Term, Axes, bool], Term],
    /,
    a: Term,
    axis: Term | None = None,
    *,
    keepdims: Term | None = None,
) -> Term | None:
    given, keep, n = literal(axis), literal(keepdims, False), ndim(a)
    chosen = range(n) if given is None else given if isinstance(given, tuple) else [given]
    if not is_array(a) or keep not in (False, True):
        return None
    if not all(type(one) is int and -n <= one < n for one in chosen):
        return None
    axes = tuple(sorted({one % n for one in chosen}))
    return compute(a, axes, bool(keep)) if len(axes) == len(chosen) else None


def _spread(
    root: bool,
    /,
    a: Term,
    axis: Term | None = None,
    *,
    ddof: Term | None = None,
    keepdims: Term | None = None,
) -> Term | None:
    def compute(x: Term, axes: Axes, keep: bool) -> Term:
        squares = mapped(np.square, mapped(np.subtract, x, _mean(x, axes, True)))
        free = mapped(np.subtract, _count(x, axes), ddof or constant(0))
        total = _total(np.add, squares, axes, keep)
        variance: Term = mapped(np.divide, total, mapped(np.maximum, free, constant(0)))
        return mapped(np.sqrt, variance) if root else variance

    if (ddof and not is_integer(ddof)) or dtype_of(a) == types.float32:  # whose squares overflow
        return None
    return _along(
        lambda x, axes, keep: _in_doubles(x, lambda x: compute(x, axes, keep)),
        a,
        axis,
        keepdims=keepdims,
    )


@rule(np.linalg.norm)
def _norm(
    x: Term, ord: Term | None = None, axis: Term | None = None, keepdims: Term | None = None
) -> Term | None:
    def compute(x: Term, axes: Axes, keep: bool) -> Term:
        if literal(ord) == 1:
            return _total(np.add, mapped(np.absolute, x), axes, keep)
        length: Term = mapped(np.sqrt, _total(np.add, mapped(np.square, x), axes, keep))
        return length

    of_vectors = type(literal(axis)) is int or (literal(axis) is None and ndim(x) == 1)
    if (
        literal(ord) not in ((None, 1, 2) if of_vectors else (None,))
        or dtype_of(x) == types.float32
    ):
        return None
    return _along(
        lambda x, axes, keep: _in_doubles(x, lambda x: compute(x, axes, keep)),
        x,
        axis,
        keepdims=keepdims,
    )


def _truths(x: Term) -> Term:
    return cast(x, types.boolean)


_REDUCTIONS: dict[str, Callable[[Term, Axes, bool], Term]] = {
    "sum": functools.partial(_total, np.add),
    "prod": functools.partial(_total, np.multiply),
    "mean": _mean,
    "max": lambda x, axes, keep: _folded(
        np.maximum, _limits(x)[0], _not_empty(x, axes), axes, keep
    ),
    "min": lambda x, axes, keep: _folded(
        np.minimum, _limits(x)[1], _not_empty(x, axes), axes, keep
    ),
    "argmax": functools.partial(_position, True),
    "argmin": functools.partial(_position, False),
    "any": lambda x, axes, keep: _folded(np.logical_or, False, _truths(x), axes, keep),
    "all": lambda x, axes, keep: _folded(np.logical_and, True, _truths(x), axes, keep),
    "count_nonzero": lambda x, axes, keep: _total(np.add, _truths(x), axes, keep),
}
for _name, _compute in _REDUCTIONS.items():
    rule(_name, getattr(np, _name))(functools.partial(_along, _compute))
rule(np.amax)(functools.partial(_along, _REDUCTIONS["max"]))
rule(np.amin)(functools.partial(_along, _REDUCTIONS["min"]))
rule("var", np.var)(functools.partial(_spread, False))
rule("std", np.std)(functools.partial(_spread, True))

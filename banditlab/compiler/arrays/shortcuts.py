"""Compiled versions of common calls on small, ordinary vectors.

Each returns None for anything else (NaN, no entries, a long vector), and NumPy then makes the
call. So a shortcut only has to be right in the plain case.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from banditlab.compiler.arrays.emitter import Emitter, Term
from banditlab.compiler.arrays.rules import (
    USUAL,
    call_compiled,
    compiled,
    dtype_of,
    flag,
    is_number,
    literal,
    ndim,
    returned_type,
)
from banditlab.compiler.arrays.sorting import has_nan, sorted_order

_LONG = 200  # from about this length on, NumPy sorts faster, its call included
# By function: given a call's arguments, the compiled function and then its arguments, or nothing.
SHORTCUTS: dict[Any, Callable[..., Any]] = {}


@compiled
def _sorted_vector(a: Any) -> Any:
    if len(a) > _LONG or has_nan(a):
        return None
    out = np.empty(len(a), a.dtype)
    for k in range(len(a)):
        j = k
        while j and out[j - 1] > a[k]:
            out[j] = out[j - 1]
            j -= 1
        out[j] = a[k]
    return out


@compiled
def _argsort(a: Any, stable: bool) -> Any:
    if len(a) > _LONG or has_nan(a):
        return None
    order = sorted_order(a, False)
    for k in range(0 if stable else len(a) - 1):
        if a[order[k]] == a[order[k + 1]]:  # NumPy's order of ties depends on the processor
            return None
    return order


@compiled
def _median(a: Any) -> Any:
    ordered = _sorted_vector(a)
    if ordered is None or not len(a):
        return None
    low, high = float(ordered[(len(a) - 1) // 2]), float(ordered[len(a) // 2])
    return low if len(a) % 2 else (low + high) / 2


@compiled
def _quantile(a: Any, q: float) -> Any:
    ordered = _sorted_vector(a)
    if ordered is None or not len(a) or not 0 <= q <= 1:
        return None
    place = (len(a) - 1) * q
    k = int(place)
    low, high, part = ordered[k], ordered[min(k + 1, len(a) - 1)], place - k
    if not math.isfinite(high - low):
        return None
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


@compiled
def _percentile(a: Any, q: float) -> Any:
    return _quantile(a, q / 100)


@compiled
def _cumsum(a: Any) -> Any:
    out = np.empty(len(a), a.dtype)
    for k in range(len(a)):
        out[k] = out[k - 1] + a[k] if k else a[0]
    return out


@compiled
def _cumprod(a: Any) -> Any:
    out = np.empty(len(a), a.dtype)
    for k in range(len(a)):
        out[k] = out[k - 1] * a[k] if k else a[0]
    return out


@compiled
def _diff(a: Any) -> Any:
    out = np.empty(max(len(a) - 1, 0), a.dtype)
    for k in range(len(out)):
        out[k] = a[k + 1] - a[k]
    return out


@compiled
def _searchsorted(a: Any, v: Any, right: bool) -> Any:
    if len(a) > 10 * _LONG or v != v:
        return None
    count = 0
    for k in range(len(a)):
        if not a[max(k - 1, 0)] <= a[k]:
            return None
        count += a[k] <= v if right else a[k] < v
    return count


@compiled
def _joined(a: Any, b: Any) -> Any:
    out = np.empty(len(a) + len(b), a.dtype)
    for k in range(len(out)):
        out[k] = a[k] if k < len(a) else b[k - len(a)]
    return out


@compiled
def _concatenate(pair: Any) -> Any:
    return _joined(pair[0], pair[1])


@compiled
def _append(a: Any, value: Any) -> Any:
    return _joined(a, (value,))


@compiled
def _linspace(start: float, stop: float, num: int) -> Any:
    step = (float(stop) - float(start)) / (num - 1)
    if not 1 < num <= 100 * _LONG or not step or not math.isfinite(step):
        return None
    out = np.empty(num)
    for k in range(num):
        out[k] = k * step + start
    out[-1] = stop
    return out


@compiled
def _bincount(a: Any, minlength: int) -> Any:
    length = minlength
    for k in a:
        if not 0 <= k < 100 * _LONG:
            return None
        length = max(length, k + 1)
    if not 0 <= minlength <= 100 * _LONG:
        return None
    out = np.zeros(length, np.int64)
    for k in a:
        out[k] += 1
    return out


@compiled
def _plain_bincount(a: Any) -> Any:
    return _bincount(a, 0)


@compiled
def _is_ordinary(matrix: Any) -> bool:
    total = 0.0
    for row in matrix:
        for entry in row:
            total += abs(entry)
    return 0 < total < 1e150


@compiled
def _eigh(a: Any) -> Any:
    return np.linalg.eigh(a) if a.shape[0] == a.shape[1] and _is_ordinary(a) else None


@compiled
def _eigvalsh(a: Any) -> Any:
    return np.linalg.eigvalsh(a) if a.shape[0] == a.shape[1] and _is_ordinary(a) else None


@compiled
def _pinv(a: Any) -> Any:
    return np.linalg.pinv(a) if _is_ordinary(a) else None


@compiled
def _largest(values: Any) -> Any:
    if not len(values):
        return None
    best = values[0]
    for value in values:
        best = value if value > best else best
    return best


@compiled
def _smallest(values: Any) -> Any:
    if not len(values):
        return None
    best = values[0]
    for value in values:
        best = value if value < best else best
    return best


@compiled
def _sum(values: Any) -> Any:
    total, size = 0, 0.0
    for value in values:
        total, size = total + value, size + abs(value * 1.0)
    return total if size < 9e18 else None


def _is_vector(*terms: Term, dtypes: Sequence[Any] = (types.float64, types.int64)) -> bool:
    return all(ndim(term) == 1 and dtype_of(term) in dtypes for term in terms)


def _is_sequence(term: Term) -> bool:
    is_list = isinstance(term.kind, types.List) and term.kind.dtype in USUAL
    return is_list or _is_vector(term, dtypes=USUAL)


def _of_vector(function: Any) -> Callable[..., Any]:
    return lambda a, /: _is_vector(a) and (function, a)


def _of_matrix(function: Any) -> Callable[..., Any]:
    return lambda a, /: ndim(a) == 2 and dtype_of(a) == types.float64 and (function, a)


def _of_sequence(function: Any) -> Callable[..., Any]:
    return lambda a, /: _is_sequence(a) and (function, a)


def _of_level(function: Any) -> Callable[..., Any]:
    return lambda a, /, q: (
        _is_vector(a, dtypes=[types.float64]) and is_number(q) and (function, a, q)
    )


def _choose_argsort(a: Term, /, *, kind: Term | None = None) -> Any:
    is_known = _is_vector(a) and literal(kind) in (None, "stable", "mergesort")
    return is_known and (_argsort, a, flag(literal(kind) is not None))


def _choose_search(a: Term, v: Term, /, side: Term | None = None) -> Any:
    is_known = _is_vector(a) and is_number(v) and literal(side, "left") in ("left", "right")
    return (
        is_known and dtype_of(v) in USUAL and (_searchsorted, a, v, flag(literal(side) == "right"))
    )


def _choose_concatenate(pair: Term, /) -> Any:
    parts = pair.kind if isinstance(pair.kind, types.BaseTuple) else ()
    vectors = [Term(kind, pair.emit) for kind in parts]
    are_alike = len(vectors) == 2 and dtype_of(vectors[0]) == dtype_of(vectors[1])
    return are_alike and _is_vector(*vectors) and (_concatenate, pair)


def _choose_append(a: Term, value: Term, /) -> Any:
    return (
        _is_vector(a)
        and is_number(value)
        and dtype_of(a) == dtype_of(value)
        and (_append, a, value)
    )


def _choose_linspace(start: Term, stop: Term, num: Term) -> Any:
    are_plain = all(is_number(term) and dtype_of(term) in USUAL for term in (start, stop, num))
    return are_plain and dtype_of(num) == types.int64 and (_linspace, start, stop, num)


def _choose_bincount(a: Term, /, *, minlength: Term | None = None) -> Any:
    if not _is_vector(a, dtypes=[types.int64]):
        return None
    if not minlength:
        return _plain_bincount, a
    return types.unliteral(minlength.kind) == types.int64 and (_bincount, a, minlength)


SHORTCUTS |= {
    np.linspace: _choose_linspace,
    np.bincount: _choose_bincount,
    np.sort: _of_vector(_sorted_vector),
    np.median: _of_vector(_median),
    np.diff: _of_vector(_diff),
    np.quantile: _of_level(_quantile),
    np.percentile: _of_level(_percentile),
    np.concatenate: _choose_concatenate,
    np.hstack: _choose_concatenate,
    np.append: _choose_append,
    np.linalg.eigh: _of_matrix(_eigh),
    np.linalg.eigvalsh: _of_matrix(_eigvalsh),
    np.linalg.pinv: _of_matrix(_pinv),
    max: _of_sequence(_largest),
    min: _of_sequence(_smallest),
    sum: _of_sequence(_sum),
    **dict.fromkeys([np.argsort, "argsort"], _choose_argsort),
    **dict.fromkeys([np.searchsorted, "searchsorted"], _choose_search),
    **dict.fromkeys([np.cumsum, "cumsum"], _of_vector(_cumsum)),
    **dict.fromkeys([np.cumprod, "cumprod"], _of_vector(_cumprod)),
}


def with_shortcut(slow: Term, function: Any, *terms: Term) -> Term:
    """`function(*terms)`, or `slow` where that gives None."""

    def emit(code: Emitter) -> Any:
        builder, kind, quick = (
            code.builder,
            returned_type(function, terms),
            call_compiled(code, function, terms),
        )
        if not isinstance(kind, types.Optional):
            return code.context.cast(builder, quick, kind, result_kind)
        maybe = code.context.make_helper(builder, kind, quick)
        result = code.variable(code.context.get_constant_null(result_kind))
        with builder.if_else(cgutils.as_bool_bit(builder, maybe.valid)) as (usual, rare):
            with usual:
                builder.store(
                    code.context.cast(builder, maybe.data, kind.type, result_kind), result
                )
            with rare:
                builder.store(
                    code.context.cast(builder, slow.emit(code), slow.kind, result_kind), result
                )
        return builder.load(result)

    result_kind = slow.kind
    if function in (_eigh, _pinv):  # LAPACK's matrices are in Fortran's order
        matrix = types.float64[:, :]
        result_kind = matrix if function is _pinv else types.Tuple([slow.kind[0], matrix])
    return Term(result_kind, emit, is_opaque=True)

"""Common functions that NumPy itself writes in terms of others, and so takes long to call."""

import functools
import math
import sys
from typing import Any

import numpy as np
from numba import types

from banditlab.compiler.arrays.elementwise import cast, entrywise, mapped, where
from banditlab.compiler.arrays.emitter import Emitter, Term
from banditlab.compiler.arrays.rules import (
    apply_rule,
    are_usual,
    constant,
    dtype_of,
    is_number,
    ndim,
    rule,
)


def _are_real(*terms: Term) -> bool:
    return all(dtype_of(term) == types.float64 for term in terms)


def _insisting(result: Term, test: Term, message: str, error: type[Exception]) -> Term:
    """A number, or NumPy's error unless the test holds."""

    def formula(code: Emitter, value: Any, holds: Any) -> Any:
        code.require(holds, message, error)
        return value

    return entrywise(result.kind, [result, test], formula, [result.kind, types.boolean])


def _is_present(x: Term) -> Any:
    return mapped(np.equal, x, x)


def _filled(x: Term, entry: float) -> Any:
    return where(_is_present(x), x, constant(entry))


@rule(np.nan_to_num)
def _nan_to_num(
    x: Term, /, *, nan: Term | None = None, posinf: Term | None = None, neginf: Term | None = None
) -> Term | None:
    most = sys.float_info.max
    nan, posinf, neginf = nan or constant(0.0), posinf or constant(most), neginf or constant(-most)
    if not (_are_real(x) and all(map(is_number, (nan, posinf, neginf)))):
        return None
    result: Any = where(_is_present(x), x, nan)
    for infinity, entry in ((math.inf, posinf), (-math.inf, neginf)):
        result = where(mapped(np.equal, x, constant(infinity)), entry, result)
    return cast(result, types.float64)


@rule(np.isclose)
def _isclose(a: Term, b: Term, rtol: Term | None = None, atol: Term | None = None) -> Any:
    terms = a, b, rtol or constant(1e-5), atol or constant(1e-8)
    if not are_usual(*terms):
        return None
    a, b, rtol, atol = (cast(term, types.float64) for term in terms)
    allowed = mapped(np.add, atol, mapped(np.multiply, rtol, mapped(np.absolute, b)))
    near = mapped(np.less_equal, mapped(np.absolute, mapped(np.subtract, a, b)), allowed)
    near = mapped(np.logical_and, near, mapped(np.isfinite, b))
    return mapped(np.logical_or, near, mapped(np.equal, a, b))


@rule(np.allclose)
def _allclose(a: Term, b: Term, rtol: Term | None = None, atol: Term | None = None) -> Any:
    close = _isclose(a, b, rtol, atol)
    return apply_rule(np.all, [close], {}) if close and ndim(close) else close


@rule(np.nansum)
def _nansum(a: Term, axis: Term | None = None) -> Term | None:
    along = {"axis": axis} if axis else {}
    return apply_rule(np.sum, [_filled(a, 0.0)], along) if _are_real(a) else None


@rule(np.nanmean)
def _nanmean(a: Term, axis: Term | None = None) -> Any:
    total, along = _nansum(a, axis), {"axis": axis} if axis else {}
    count: Any = total and apply_rule(np.sum, [_is_present(a)], along)
    return total and mapped(np.divide, total, count)


def _nan_extreme(function: Any, worst: float, a: Term, /) -> Any:
    if not (_are_real(a) and ndim(a)):
        return None
    found: Any = apply_rule(function, [_filled(a, worst)], {})
    has_numbers: Any = apply_rule(np.any, [_is_present(a)], {})
    if function in (np.max, np.min):
        return where(has_numbers, found, constant(math.nan))
    return _insisting(found, has_numbers, "All-NaN slice encountered", ValueError)


@rule(np.average)
def _average(a: Term, /, *, weights: Term | None = None) -> Any:
    def emit(code: Emitter) -> Any:
        same = code.equal(*(code.value(term).shape[0] for term in (a, real)))
        code.require(same, "np.average needs as many weights as numbers", TypeError)
        return code.value(real)

    if not weights:
        return apply_rule(np.mean, [a], {})
    if not (are_usual(a, weights) and ndim(a) == ndim(weights) == 1):
        return None
    real = cast(weights, types.float64)
    fitting = Term(real.kind, emit)
    total: Any = apply_rule(np.sum, [fitting], {})
    weighted: Any = apply_rule(np.sum, [mapped(np.multiply, a, fitting)], {})
    mean = mapped(np.divide, weighted, total)
    message = "Weights sum to zero, can't be normalized"
    return _insisting(mean, cast(total, types.boolean), message, ZeroDivisionError)


for _name, _worst in {"max": -math.inf, "min": math.inf}.items():
    for _each in (_name, f"arg{_name}"):
        rule(getattr(np, f"nan{_each}"))(
            functools.partial(_nan_extreme, getattr(np, _each), _worst)
        )

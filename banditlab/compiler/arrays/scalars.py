"""Operators, conversions and `math` on single numbers, with the errors that Python raises.

Where Python's integers would grow past 64 bits, ours raise. Where Python's numbers and NumPy's
behave differently, the rule under `(PYTHON, function)` is for operands known to be Python's, and
that under `(MAYBE_PYTHON, function)` for those that may be either.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.np.numpy_support import as_dtype

from banditlab.compiler.arrays.elementwise import OPERATORS, cast, entrywise, mapped, ufunc_rule
from banditlab.compiler.arrays.emitter import INDEX, ONE, ZERO, Emitter, Term
from banditlab.compiler.arrays.rules import (
    DTYPES,
    MAYBE_PYTHON,
    PYTHON,
    RULES,
    WRITERS,
    constant,
    dtype_of,
    is_number,
    items,
    literal,
    numpy_dtype,
    rule,
)

_REAL, _WHOLE = types.float64, types.int64
_OVERFLOW = "this integer doesn't fit in 64 bits: compute with floats, as in float(t) * t"
_NEGATIVE_POWER = "an integer can't be raised to a negative integer: write 2.0 ** -k for 2 ** -k"
_LARGE_POWER = "this power of an integer doesn't fit in 64 bits: write float(t) ** k for t ** k"
_MAYBE_ZERO = (
    "division by zero, of numbers that may be Python's or NumPy's: np.divide gives inf or NaN"
)
MATH = """acos acosh asin asinh atan atanh cos cosh erf erfc exp expm1 fabs gamma lgamma log log10
    log1p log2 sin sinh sqrt tan tanh degrees radians atan2 copysign hypot pow""".split()  # noqa: SIM905


def _of(dtype: Any, formula: Callable[..., Any], *terms: Term, inputs: Any = None) -> Term:
    return entrywise(dtype, terms, formula, [inputs or dtype] * len(terms))


# Integers.


def checked(step: str, code: Emitter, x: Any, y: Any, message: str = _OVERFLOW) -> Any:
    result, overflows = cgutils.unpack_tuple(
        code.builder, getattr(code.builder, f"s{step}_with_overflow")(x, y), 2
    )
    code.insist(code.builder.not_(overflows), message, OverflowError)
    return result


def _quotient_and_rest(code: Emitter, x: Any, y: Any) -> tuple[Any, Any]:
    builder = code.builder
    code.insist(builder.not_(code.equal(y, ZERO)), "integer division by zero", ZeroDivisionError)
    overflows = builder.and_(code.equal(x, INDEX(_WHOLE.minval)), code.equal(y, INDEX(-1)))
    code.insist(builder.not_(overflows), _OVERFLOW, OverflowError)
    quotient, rest = builder.sdiv(x, y), builder.srem(x, y)
    signs_differ = builder.icmp_signed("<", builder.xor(rest, y), ZERO)
    down = builder.and_(signs_differ, builder.not_(code.equal(rest, ZERO)))
    return (
        builder.sub(quotient, builder.zext(down, INDEX)),
        builder.add(rest, builder.select(down, y, ZERO)),
    )


def _power(code: Emitter, x: Any, k: Any) -> Any:
    builder = code.builder
    is_unit = builder.or_(code.equal(x, ONE), code.equal(x, INDEX(-1)))
    code.insist(builder.or_(builder.icmp_signed(">=", k, ZERO), is_unit), _NEGATIVE_POWER)
    # Only 0, 1 and −1 survive 64 steps, and for them only the parity of the rest counts.
    most, power = builder.add(INDEX(64), builder.and_(k, ONE)), code.variable(ONE)
    with code.loop(builder.select(builder.icmp_unsigned("<", k, most), k, most)):
        builder.store(checked("mul", code, builder.load(power), x, _LARGE_POWER), power)
    return builder.load(power)


def _shift(left: bool, code: Emitter, x: Any, count: Any) -> Any:
    builder = code.builder
    code.insist(builder.icmp_signed(">=", count, ZERO), "negative shift count")
    is_short = builder.icmp_signed("<", count, INDEX(64))
    count = builder.select(is_short, count, INDEX(63))
    if not left:
        return builder.ashr(x, count)
    shifted = builder.shl(x, count)
    fits = builder.and_(is_short, code.equal(builder.ashr(shifted, count), x))
    code.insist(builder.or_(fits, code.equal(x, ZERO)), _OVERFLOW, OverflowError)
    return shifted


_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(checked, name) for name in ("add", "sub", "mul")},
    "floordiv": lambda *given: _quotient_and_rest(*given)[0],
    "mod": lambda *given: _quotient_and_rest(*given)[1],
    "pow": _power,
    "lshift": functools.partial(_shift, True),
    "rshift": functools.partial(_shift, False),
    "pos": lambda _, x: x,
    "neg": lambda code, x: checked("sub", code, ZERO, x),
    "abs": lambda code, x: code.builder.select(
        code.builder.icmp_signed("<", x, ZERO), checked("sub", code, ZERO, x), x
    ),
}


def _small_power(k: int, code: Emitter, x: Any) -> Any:
    power = x.type(1)
    for bit in range(k.bit_length()):
        power = code.builder.fmul(power, x) if k >> bit & 1 else power
        x = code.builder.fmul(x, x)
    return power


def _operation(name: str, /, *terms: Term) -> Term | None:
    """An operator, on numbers or on arrays."""
    if not all(map(is_number, terms)):
        return ufunc_rule(OPERATORS[name], *terms)
    dtypes = {dtype_of(term) for term in terms}
    keeps_booleans = dtypes == {types.boolean} and name in ("mul", "abs")
    if dtypes <= {_WHOLE, types.boolean} and name in _ON_INTEGERS and not keeps_booleans:
        return _of(_WHOLE, _ON_INTEGERS[name], *terms)
    if name == "pow" and dtype_of(terms[0]) == _REAL and literal(terms[1]) in range(17):
        return _of(_REAL, functools.partial(_small_power, literal(terms[1])), terms[0])
    return ufunc_rule(OPERATORS[name], *terms)


@rule(divmod)
def _divmod(x: Term, y: Term, /) -> Term | None:
    def emit(code: Emitter) -> Any:
        pair = _quotient_and_rest(code, code.integer(x), code.integer(y))
        return code.context.make_tuple(code.builder, kind, pair)

    kind = types.UniTuple(_WHOLE, 2)
    return Term(kind, emit) if all(is_number(t) and dtype_of(t) == _WHOLE for t in (x, y)) else None


# Real numbers.


def _is_finite(code: Emitter, x: Any) -> Any:
    size = code.builder.call(code.builder.module.declare_intrinsic("llvm.fabs", [x.type]), [x])
    return code.builder.fcmp_ordered("<", size, x.type(math.inf))


def _in_domain(result: Term, terms: tuple[Term, ...], message: str) -> Term:
    """Python raises where NumPy would make NaN of numbers, or an infinity of finite ones."""

    def formula(code: Emitter, y: Any, *given: Any) -> Any:
        builder = code.builder
        with cgutils.if_unlikely(builder, builder.not_(_is_finite(code, y))):
            is_nan, excused = builder.fcmp_unordered("uno", y, y), cgutils.false_bit
            for x in given:
                passed_on = builder.and_(builder.not_(is_nan), builder.not_(_is_finite(code, x)))
                excused = builder.or_(
                    excused, builder.or_(passed_on, builder.fcmp_unordered("uno", x, x))
                )
            code.insist(excused, message)
        return y

    return _of(_REAL, formula, result, *terms)


def _math(name: str, /, *terms: Term) -> Term | None:
    if not all(map(is_number, terms)):
        return None
    if name == "log" and len(terms) == 2:
        return _pythons_division("truediv", *(_math(name, term) for term in terms))  # type: ignore[arg-type]
    if len(terms) != 1 + (name in ("atan2", "copysign", "hypot", "pow")):
        return None
    result = _of(
        _REAL, lambda code, *xs: code.call(getattr(math, name), [_REAL] * len(xs), xs), *terms
    )
    if name in ("fabs", "degrees", "radians"):
        return result
    cure = f"; np.{name} gives inf or NaN instead" if hasattr(np, name) else ""
    return _in_domain(result, terms, f"math.{name} has no finite value here{cure}")


def _divisor(y: Term, is_sure: bool) -> Term:
    def formula(code: Emitter, divisor: Any) -> Any:
        holds = code.builder.fcmp_unordered("!=", divisor, divisor.type(0))
        if is_sure:
            code.require(holds, "division by zero; np.divide gives inf or NaN", ZeroDivisionError)
        else:
            code.insist(holds, _MAYBE_ZERO, ZeroDivisionError)
        return divisor

    return _of(_REAL, formula, y)


def _pythons_division(name: str, x: Term, y: Term, /, *, is_sure: bool = True) -> Term | None:
    result = _operation(name, x, y)
    is_real = result and result.kind == _REAL
    return _operation(name, x, _divisor(y, is_sure)) if is_real else result


def _pythons_divmod(is_sure: bool, x: Term, y: Term, /) -> Term | None:
    def emit(code: Emitter) -> Any:
        return code.context.make_tuple(code.builder, kind, [code.value(t).at([]) for t in pair])

    kind = types.UniTuple(_REAL, 2)
    pair: list[Any] = [_pythons_division(n, x, y, is_sure=is_sure) for n in ("floordiv", "mod")]
    return Term(kind, emit) if all(term and term.kind == _REAL for term in pair) else None


def _pythons_power(x: Term, y: Term, /) -> Term | None:
    result = _operation("pow", x, y)
    message = "this power has no finite real value; np.power gives inf or NaN instead"
    return _in_domain(result, (x, y), message) if result and result.kind == _REAL else result


# Conversions.


def fitted(term: Term, dtype: Any, message: str | None = None) -> Term:
    """The term in another dtype; an error if it is an integer that doesn't fit."""
    own = dtype_of(term)
    if not (isinstance(own, types.Integer) and isinstance(dtype, types.Integer)):
        return cast(term, dtype)

    def formula(code: Emitter, x: Any) -> Any:
        compare = code.builder.icmp_signed if own.signed else code.builder.icmp_unsigned
        low, high = max(own.minval, dtype.minval), min(own.maxval, dtype.maxval)
        fits = code.builder.and_(compare(">=", x, x.type(low)), compare("<=", x, x.type(high)))
        code.insist(fits, message or f"this integer is out of bounds for {dtype}", OverflowError)
        return x

    return cast(term if own == dtype else _of(own, formula, term), dtype)


def weakly(number: Any, other: Any) -> Any:
    """Python's number in the dtype that NumPy gives it beside `other`."""
    return np.result_type(number, other).type(number)


@rule(weakly)
def _weakly(x: Term, other: Term, /) -> Term | None:
    if not (is_number(x) and dtype_of(other)):
        return None
    return fitted(x, from_dtype(np.result_type(numpy_dtype(x).type(0).item(), numpy_dtype(other))))


def _converted(dtype: Any, is_checked: bool, x: Term, /) -> Term | None:
    return (fitted if is_checked else cast)(x, dtype) if is_number(x) else None


def _whole(step: str | None, x: Term, /) -> Term | None:
    def formula(code: Emitter, value: Any) -> Any:
        form = ir.FunctionType(value.type, [value.type])
        function = code.builder.module.declare_intrinsic(f"llvm.{step}", [value.type], form)
        return code.builder.call(function, [value])

    if not is_number(x):
        return None
    return fitted(
        _of(_REAL, formula, x) if step and isinstance(dtype_of(x), types.Float) else x, _WHOLE
    )


@rule(float)
def _float(x: Term, /) -> Term | None:
    if str(literal(x)).lower().lstrip("+-") in ("inf", "infinity", "nan"):
        return constant(float(literal(x)))
    return _converted(_REAL, False, x)


@rule("item")
def _item(x: Term, /) -> Term | None:
    if not is_number(x):
        return None
    return fitted(x, {"b": types.boolean, "f": _REAL}.get(numpy_dtype(x).kind, _WHOLE))


def _extreme(beats: np.ufunc, /, *terms: Term) -> Term | None:
    """As in Python, a number is kept unless a later one beats it, whatever NaNs there are."""
    if len(terms) == 1 and isinstance(terms[0].kind, types.BaseTuple):
        terms = (*items(terms[0])[:1], *items(terms[0]))
    if len(terms) < 2 or not all(map(is_number, terms)):
        return None
    dtype = from_dtype(np.result_type(*map(numpy_dtype, terms)))
    best, *rest = (cast(term, dtype) for term in terms)
    for term in rest:
        choice = [mapped(beats, term, best), term, best]
        best = entrywise(
            dtype, choice, lambda code, *xs: code.builder.select(*xs), [types.boolean, dtype, dtype]
        )
    return best


def _test(ufunc: np.ufunc, x: Term, /) -> Term | None:
    return mapped(ufunc, cast(x, _REAL)) if is_number(x) else None


def _in_place(plain: Any, on_arrays: Any, x: Term, y: Term, /) -> Term | None:
    return RULES[plain](x, y) if is_number(x) else on_arrays(x, y)


def enter_in_place(name: str, on_arrays: Callable[[Term, Term], Term | None]) -> None:
    """Enter the rules for `+=` or one of its kin."""
    function, plain = getattr(operator, f"i{name}"), getattr(operator, f"__{name}__")
    WRITERS.add(function)
    rule(function)(functools.partial(_in_place, plain, on_arrays))
    for origin in (PYTHON, MAYBE_PYTHON):
        if (origin, plain) in RULES:
            RULES[origin, function] = RULES[origin, plain]


for _name in OPERATORS:
    rule(getattr(operator, f"__{_name}__"))(functools.partial(_operation, _name))
for _origin, _is_sure in {PYTHON: True, MAYBE_PYTHON: False}.items():
    rule((_origin, divmod))(functools.partial(_pythons_divmod, _is_sure))
    for _name in ("truediv", "floordiv", "mod"):
        rule((_origin, getattr(operator, _name)))(
            functools.partial(_pythons_division, _name, is_sure=_is_sure)
        )
rule(abs)(lambda x, /: _operation("abs", x))
rule(pow)(lambda x, y, /: _operation("pow", x, y))
rule((PYTHON, pow), (PYTHON, operator.pow))(_pythons_power)
rule(max)(functools.partial(_extreme, np.greater))
rule(min)(functools.partial(_extreme, np.less))
for _name in MATH:
    rule(getattr(math, _name))(functools.partial(_math, _name))
for _name in ("isnan", "isinf", "isfinite"):
    rule(getattr(math, _name))(functools.partial(_test, getattr(np, _name)))
_STEPS = {int: None, math.trunc: None, math.floor: "floor", math.ceil: "ceil", round: "rint"}
for _function, _step in _STEPS.items():
    rule(_function)(functools.partial(_whole, _step))
for _dtype in DTYPES:
    rule(as_dtype(_dtype).type)(functools.partial(_converted, _dtype, False))
    rule((PYTHON, as_dtype(_dtype).type))(functools.partial(_converted, _dtype, True))

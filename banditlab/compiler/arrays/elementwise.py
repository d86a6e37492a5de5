"""Operators, ufuncs, `np.where` and `np.clip`: functions of entries, with broadcasting."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.np import numpy_support, ufunc_db

from banditlab.compiler.arrays.emitter import Emitter, Term, Value, number
from banditlab.compiler.arrays.rules import (
    array_type,
    constant,
    dtype_of,
    literal,
    ndim,
    numpy_dtype,
    rule,
)

ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
OPERATORS = ARITHMETIC | {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
}
UFUNCS = {
    *OPERATORS.values(),
    *(
        getattr(np, name)
        for name in """fabs sign square sqrt exp exp2 expm1 log log2 log10 log1p logaddexp sin cos
        tan sinh cosh tanh arcsin arccos arctan arcsinh arctanh arctan2 hypot copysign floor ceil
        rint trunc maximum minimum fmax fmin isnan isinf isfinite logical_and logical_or
        logical_xor logical_not""".split()  # noqa: SIM905
    ),
}
_NEGATIVE_POWER = "an integer can't be raised to a negative integer: write 2.0 ** -k for 2 ** -k"


def entrywise(dtype: Any, terms: Sequence[Term], formula: Callable[..., Any], inputs: Any) -> Term:
    """`formula(code, *entries)` for the broadcast terms, whose entries are cast to `inputs`."""
    most = max(map(ndim, terms))

    def emit(code: Emitter) -> Value:
        values = [code.value(term) for term in terms]
        values = [value if len(value.shape) == most else code.stored(value) for value in values]
        shape = code.common_shape(*(value.shape for value in values))
        values = [code.broadcast(value, shape) for value in values]

        def at(index: Sequence[Any]) -> Any:
            pairs = zip(values, inputs, strict=True)
            return formula(code, *(code.entry(value, index, kind) for value, kind in pairs))

        if not shape:
            return number(dtype, at([]))
        reads = [array for value in values for array in value.reads]
        return Value(
            dtype, shape, at, reads, [flag for value in values for flag in value.stretched]
        )

    layouts = {getattr(term.kind, "layout", None) for term in terms}
    layout = "F" if "F" in layouts and "C" not in layouts else "C"  # as Numba chooses
    return Term(array_type(dtype, most, layout), emit)


def on_entries(ufunc: np.ufunc, dtypes: Sequence[Any]) -> tuple[Any, Callable[..., Any]] | None:
    """The signature that NumPy picks for these dtypes, and Numba's code for one entry."""
    try:
        *inputs, output = ufunc.resolve_dtypes((*map(numpy_support.as_dtype, dtypes), None))
    except TypeError:
        return None
    name = f"{''.join(dtype.char for dtype in inputs)}->{output.char}"
    if ufunc is np.sign and output.kind == "u":  # Numba reads a large one as negative
        return None
    if ufunc is np.power and output.kind in "iu" and output != np.int64:
        return None
    if (
        len(set(inputs)) > 1
        or np.float16 in (output, *inputs)
        or not (emit := ufunc_db.get_ufunc_info(ufunc).get(name))
    ):
        return None
    signature = from_dtype(output)(*map(from_dtype, inputs))

    def formula(code: Emitter, *entries: Any) -> Any:
        if ufunc is np.power and output.kind == "i":  # Numba would round the fraction to 0
            code.insist(
                code.builder.icmp_signed(">=", entries[1], entries[1].type(0)), _NEGATIVE_POWER
            )
        if ufunc in (np.left_shift, np.right_shift):
            return _shifted(code, ufunc, output, *entries)
        if ufunc is np.floor_divide and output.kind == "f":
            return _floor_quotient(code, *entries)
        return emit(code.context, code.builder, signature, entries)

    return signature, formula


def _floor_quotient(code: Emitter, x: Any, y: Any) -> Any:
    """x // y from the exact remainder, as Python has it. Numba's differs at infinities."""
    builder, zero = code.builder, x.type(0)
    rest = builder.frem(x, y)
    signs_differ = builder.xor(*(builder.fcmp_ordered("<", one, zero) for one in (rest, y)))
    down = builder.and_(builder.fcmp_ordered("!=", rest, zero), signs_differ)
    near = builder.fsub(builder.fdiv(builder.fsub(x, rest), y), builder.uitofp(down, x.type))
    rint = builder.module.declare_intrinsic("llvm.rint", [x.type])
    by_zero = builder.fcmp_ordered("==", y, zero)
    return builder.select(by_zero, builder.fdiv(x, y), builder.call(rint, [near]))


def _shifted(code: Emitter, ufunc: np.ufunc, dtype: Any, x: Any, count: Any) -> Any:
    """NumPy shifts every bit out where the processor would take the count modulo the width."""
    builder, last = code.builder, count.type(8 * dtype.itemsize - 1)
    is_short = builder.icmp_unsigned("<=", count, last)
    count = builder.select(is_short, count, last)
    if ufunc is np.right_shift and dtype.kind == "i":
        return builder.ashr(x, count)
    shift = builder.shl if ufunc is np.left_shift else builder.lshr
    return builder.select(is_short, shift(x, count), x.type(0))


def mapped(ufunc: np.ufunc, *terms: Term) -> Any:
    """The ufunc of arrays or numbers; None if there is no code for their dtypes."""
    if not (found := on_entries(ufunc, [dtype_of(term) for term in terms])):
        return None
    signature, formula = found
    return entrywise(signature.return_type, terms, formula, signature.args)


def cast(term: Term, dtype: Any) -> Term:
    return entrywise(dtype, [term], lambda _, entry: entry, [dtype])


def ufunc_rule(ufunc: np.ufunc, /, *terms: Term) -> Term | None:
    if len(terms) != ufunc.nin or not all(map(dtype_of, terms)):
        return None
    if ufunc is np.power and ndim(terms[0]) and dtype_of(terms[0]) == types.boolean:
        return None  # the result's dtype depends on the exponent
    if ufunc is np.power and literal(terms[1]) == 2 and dtype_of(terms[0]) == types.float64:
        ufunc, terms = np.square, terms[:1]
    result: Term | None = mapped(ufunc, *terms)
    if result and ufunc is np.power and ndim(terms[0]) > ndim(terms[1]) == 0:
        return _power_of_array(result, *terms)
    return result


def _power_of_array(power: Term, x: Term, exponent: Term) -> Term:
    """NumPy takes `x ** 0.5` as a square root, which is faster and is NaN at −∞."""

    def formula(code: Emitter, entry: Any, k: Any) -> Any:
        result = code.variable(entry)
        with code.builder.if_else(code.builder.fcmp_ordered("==", k, k.type(0.5))) as (half, other):
            with half:
                code.builder.store(root(code, entry), result)
            with other:
                code.builder.store(general(code, entry, k), result)
        return code.builder.load(result)

    dtype = dtype_of(power)
    if not isinstance(dtype, types.Float):
        return power
    root, general = (on_entries(f, [dtype] * f.nin)[1] for f in (np.sqrt, np.power))  # type: ignore[index]
    return entrywise(dtype, [x, exponent], formula, [dtype, dtype])


def where(condition: Term, x: Term, y: Term, /) -> Term | None:
    if not all(map(dtype_of, (condition, x, y))):
        return None
    dtype = from_dtype(np.result_type(numpy_dtype(x), numpy_dtype(y)))
    inputs = [types.boolean, dtype, dtype]
    return entrywise(dtype, [condition, x, y], lambda code, *xs: code.builder.select(*xs), inputs)


@rule(np.clip, "clip")
def _clip(
    a: Term,
    a_min: Term | None = None,
    a_max: Term | None = None,
    *,
    min: Term | None = None,
    max: Term | None = None,
) -> Term | None:
    if (a_min and min) or (a_max and max):
        return None
    limits = {np.maximum: a_min or min, np.minimum: a_max or max}
    given = {
        ufunc: limit for ufunc, limit in limits.items() if limit and literal(limit) is not None
    }
    if not given or not all(map(dtype_of, (a, *given.values()))):
        return None
    for ufunc, limit in given.items():
        a = mapped(ufunc, a, limit)
    return a


@rule(np.round, np.around, "round")
def _round(a: Term, /, decimals: Term | None = None) -> Term | None:
    digits = literal(decimals, 0)
    if dtype_of(a) != types.float64 or digits not in range(16):
        return None
    scale = constant(10.0**digits)
    return mapped(np.divide, mapped(np.rint, mapped(np.multiply, a, scale)), scale)  # type: ignore[no-any-return]

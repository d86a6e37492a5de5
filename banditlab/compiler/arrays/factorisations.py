"""`inv`, `solve`, `det`, `slogdet` and `cholesky`, of a matrix or a stack of them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from banditlab.compiler.arrays.emitter import INDEX, ONE, ZERO, Emitter, Stored, Term, Value, number
from banditlab.compiler.arrays.rules import are_usual, array_type, compiled, ndim, rule

_REAL, _MATRIX, _DOUBLE = types.float64, types.float64[:, ::1], ir.DoubleType()
_LANES = 4


def _clear_column(
    code: Emitter, work: Stored, p: Any, rows: tuple[Any, Any], start: Any, pivot: Any
) -> None:
    """Subtract from each row in a range the multiple of row p that makes its column p zero."""
    builder = code.builder
    with code.loop(rows[1], rows[0]) as i:
        factor = code.spread(builder.fdiv(work.at([i, p]), pivot), _LANES)
        with code.loop(work.shape[1], start, _LANES) as k:
            step = builder.fmul(factor, code.load_lanes(work, [p, k], _LANES))
            code.put_lanes(work, [i, k], builder.fsub(code.load_lanes(work, [i, k], _LANES), step))


def _pivot(code: Emitter, work: Stored, p: Any, sign: Any) -> Any:
    """Bring up to row p the row with the largest entry in column p, and return that entry."""
    builder = code.builder
    top, pivot = code.variable(p), code.variable(work.at([p, p]))
    with code.loop(work.shape[0], builder.add(p, ONE)) as i:
        entry = work.at([i, p])
        sizes = (code.call(abs, [_REAL], [x]) for x in (entry, builder.load(pivot)))
        with builder.if_then(builder.fcmp_ordered(">", *sizes), likely=False):
            builder.store(i, top)
            builder.store(entry, pivot)
    other = builder.load(top)
    with builder.if_then(builder.not_(code.equal(other, p))):
        builder.store(builder.fneg(builder.load(sign)), sign)
        with code.loop(work.shape[1], ZERO, _LANES) as k:
            upper, lower = (code.load_lanes(work, [row, k], _LANES) for row in (p, other))
            code.put_lanes(work, [p, k], lower)
            code.put_lanes(work, [other, k], upper)
    return builder.load(pivot)


def _eliminate(code: Emitter, work: Stored) -> Any:
    """Turn [A | B] into [U | L⁻¹PB]: Gaussian elimination with partial pivoting, as in LAPACK.

    Both parts are padded to whole lanes. Returns the sign of P, or 0 if a pivot is 0.
    """
    builder, n, sign = code.builder, work.shape[0], code.variable(_DOUBLE(1))
    with code.loop(n) as p:
        pivot = _pivot(code, work, p, sign)
        is_zero = builder.fcmp_ordered("==", pivot, _DOUBLE(0))
        builder.store(builder.select(is_zero, _DOUBLE(0), builder.load(sign)), sign)
        start = builder.and_(p, INDEX(-_LANES))
        _clear_column(code, work, p, (builder.add(p, ONE), n), start, pivot)
    return builder.load(sign)


def _substitute(code: Emitter, work: Stored, start: Any) -> None:
    """Turn [U | Y] into [U | U⁻¹Y], where Y begins at column `start`."""
    builder, n = code.builder, work.shape[0]
    with code.loop(n) as done:
        p = builder.sub(builder.sub(n, ONE), done)
        pivot = code.spread(work.at([p, p]), _LANES)
        with code.loop(work.shape[1], start, _LANES) as k:
            code.put_lanes(work, [p, k], builder.fdiv(code.load_lanes(work, [p, k], _LANES), pivot))
        _clear_column(code, work, p, (ZERO, p), start, _DOUBLE(1))


@compiled
def _factor(L: Any) -> bool:
    """Turn a matrix's lower triangle into its Cholesky factor, if it is positive definite."""
    for j in range(len(L)):
        for i in range(j, len(L)):
            rest = L[i, j]
            for k in range(j):
                rest -= L[i, k] * L[j, k]
            if i > j:
                L[i, j], L[j, i] = rest / L[j, j], 0.0
            elif not rest <= 0:  # as in NumPy, NaN is passed on
                L[j, j] = math.sqrt(rest)
            else:
                return False
    return True


def _squares(code: Emitter, a: Term) -> tuple[Value, list[Any], Any]:
    """The matrices, the shape of their stack, and their size."""
    value = code.value(a)
    *stack, rows, columns = value.shape
    message = "Last 2 dimensions of the array must be square"
    code.require(code.equal(rows, columns), message, np.linalg.LinAlgError)
    return value, stack, rows


def _member(stack: Value, outer: Sequence[Any]) -> Value:
    return Value(stack.dtype, stack.shape[len(outer) :], lambda index: stack.at([*outer, *index]))


def _part(code: Emitter, array: Stored, corner: Sequence[Any], shape: list[Any]) -> Stored:
    """The block of the last two axes that begins at `corner`."""
    return code.view(_REAL, code.address(array, corner), shape, array.strides[-2:])


def _padded(code: Emitter, length: Any) -> Any:
    return code.builder.and_(code.builder.add(length, INDEX(_LANES - 1)), INDEX(-_LANES))


def _eliminated(code: Emitter, work: Stored, *blocks: tuple[Any, Value]) -> Any:
    """Put each block at its column of `work`, and eliminate."""
    zero = code.context.get_constant(_REAL, 0)
    flat = code.view(_REAL, work.data, [code.product(work.shape)], [ONE])
    code.fill(flat, Value(_REAL, flat.shape, lambda _: zero))
    for column, block in blocks:
        code.fill(_part(code, work, [ZERO, column], block.shape), block)
    return _eliminate(code, work)


def _solved(code: Emitter, a: Term, b: Value, *, vector: bool = False) -> Stored:
    matrices, stack, n = _squares(code, a)
    code.require(code.equal(n, b.shape[-2]), "solve needs as many rows in b as in a")
    stack, m, start = code.common_shape(stack, b.shape[:-2]), b.shape[-1], _padded(code, n)
    matrices, b = code.broadcast(matrices, [*stack, n, n]), code.broadcast(b, [*stack, n, m])
    work = code.allocate(_REAL, [n, code.builder.add(start, _padded(code, m))])
    out = code.allocate(_REAL, [*stack, n] if vector else [*stack, n, m])
    columns = code.view(_REAL, out.data, [*stack, n, m], [*out.strides, ONE][: len(stack) + 2])
    with code.loops(stack) as outer:
        blocks = (ZERO, _member(matrices, outer)), (start, _member(b, outer))
        sign = _eliminated(code, work, *blocks)
        regular = code.builder.fcmp_ordered("!=", sign, sign.type(0))
        code.require(regular, "Singular matrix", np.linalg.LinAlgError)
        _substitute(code, work, start)
        target = _part(code, columns, [*outer, ZERO, ZERO], [n, m])
        code.fill(target, _part(code, work, [ZERO, start], [n, m]))
    return out


def _are_matrices(a: Term) -> bool:
    return are_usual(a) and ndim(a) >= 2


@rule(np.linalg.inv)
def _inv(a: Term) -> Term | None:
    def emit(code: Emitter) -> Value:
        n = code.value(a).shape[-2]
        return _solved(code, a, Value(types.boolean, [n, n], lambda index: code.equal(*index)))

    return Term(array_type(_REAL, ndim(a)), emit) if _are_matrices(a) else None


@rule(np.linalg.solve)
def _solve(a: Term, b: Term) -> Term | None:
    def emit(code: Emitter) -> Value:
        given = code.value(b)
        if ndim(b) > 1:
            return _solved(code, a, given)
        column = Value(given.dtype, [*given.shape, ONE], lambda index: given.at(index[:1]))
        return _solved(code, a, column, vector=True)

    if not (_are_matrices(a) and are_usual(b) and ndim(b)):
        return None
    return Term(array_type(_REAL, ndim(a) - 1 if ndim(b) == 1 else max(ndim(a), ndim(b))), emit)


@compiled
def _sign_and_logarithm(U: Any, sign: float) -> tuple[float, float]:
    if sign == 0:
        return 0.0, -math.inf
    logarithm = 0.0
    for i in range(len(U)):
        sign = -sign if U[i, i] < 0 else sign
        logarithm += math.log(abs(U[i, i]))
    return sign, logarithm


@rule(np.linalg.slogdet)
def _slogdet(a: Term) -> Term | None:
    def emit(code: Emitter) -> Any:
        matrix, _, n = _squares(code, a)
        work = code.allocate(_REAL, [n, _padded(code, n)])
        sign = _eliminated(code, work, (ZERO, matrix))
        upper = code.to_numba(_MATRIX, _part(code, work, [ZERO, ZERO], work.shape))
        return code.call(_sign_and_logarithm, [_MATRIX, _REAL], [upper, sign])

    return Term(types.UniTuple(_REAL, 2), emit) if are_usual(a) and ndim(a) == 2 else None


@rule(np.linalg.det)
def _det(a: Term) -> Term | None:
    if not (pair := _slogdet(a)):
        return None

    def emit(code: Emitter) -> Value:  # as NumPy computes it, so that no partial product overflows
        sign, logarithm = (code.builder.extract_value(code.value(pair), k) for k in (0, 1))
        return number(_REAL, code.builder.fmul(sign, code.call(math.exp, [_REAL], [logarithm])))

    return Term(_REAL, emit)


@rule(np.linalg.cholesky)
def _cholesky(a: Term, /) -> Term | None:
    def emit(code: Emitter) -> Value:
        matrices, stack, n = _squares(code, a)
        code.fill(out := code.allocate(_REAL, matrices.shape), matrices)
        with code.loops(stack) as outer:
            matrix = _part(code, out, [*outer, ZERO, ZERO], [n, n])
            done = code.call(_factor, [_MATRIX], [code.to_numba(_MATRIX, matrix)])
            code.require(done, "Matrix is not positive definite", np.linalg.LinAlgError)
        return out

    return Term(array_type(_REAL, ndim(a)), emit) if _are_matrices(a) else None

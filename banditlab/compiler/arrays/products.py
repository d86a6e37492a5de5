"""`@`, `np.dot`, `np.outer` and `np.einsum`. Sums run in index order, without BLAS."""

import operator
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from banditlab.compiler.arrays.elementwise import mapped
from banditlab.compiler.arrays.emitter import INDEX, ONE, ZERO, Emitter, Stored, Term, Value, number
from banditlab.compiler.arrays.indexing import written_to
from banditlab.compiler.arrays.rules import (
    are_usual,
    array_type,
    dtype_of,
    is_array,
    literal,
    ndim,
    rule,
)

_WIDTHS = (16, 4, 2, 1)  # how many columns of a product are summed side by side
_STACK_LABELS = "αβγδεζηθ"  # for the axes that `...` stands for


def _product_dtype(terms: Sequence[Term]) -> Any:
    dtypes = [dtype_of(term) for term in terms]
    found = (dtype for dtype in (types.float64, types.int64) if dtype in dtypes)
    return next(found, None) if are_usual(*terms) else None


def _contract(code: Emitter, dtype: Any, operands: list[tuple[str, Value]], output: str) -> Value:
    """Einstein's sum. Each operand comes with a label for each of its axes."""
    builder, lengths = code.builder, dict[str, Any]()
    for labels, value in operands:
        for label, length in zip(labels, value.shape, strict=True):
            if labels.count(label) > 1:
                same = code.equal(length, value.shape[labels.index(label)])
                code.require(same, "a diagonal needs axes of the same length")
            [lengths[label]] = code.common_shape([lengths.get(label, length)], [length])
    factors = [(own, code.broadcast(value, [lengths[k] for k in own])) for own, value in operands]
    real = dtype == types.float64
    add, multiply = (builder.fadd, builder.fmul) if real else (builder.add, builder.mul)

    def summed(index: dict[str, Any]) -> Any:
        if label := next((label for label in lengths if label not in index), None):
            total = code.variable(code.context.get_constant(dtype, 0))
            with code.loop(lengths[label]) as k:
                term = summed(index | {label: k})
                builder.store(add(builder.load(total), term), total)
            return builder.load(total)
        product, *rest = (code.entry(x, [index[k] for k in own], dtype) for own, x in factors)
        for entry in rest:
            product = multiply(product, entry)
        return product

    if not output:
        return number(dtype, summed({}))
    shape = [lengths[label] for label in output]
    formula = Value(dtype, shape, lambda index: summed(dict(zip(output, index, strict=True))))
    code.fill(result := code.allocate(dtype, shape), formula)
    return result


def _combine_rows(code: Emitter, weights: Stored, rows: Stored, out: Stored) -> None:
    """out = weights @ rows, for doubles. `out` must be in C order; `rows` is faster so."""
    builder, start, dense = code.builder, ZERO, rows.layout == "C"

    def part(j: Any, k: Any, width: int) -> Any:
        if dense:
            return code.load_lanes(rows, [j, k], width)
        lanes = ir.VectorType(ir.DoubleType(), width)(None)
        for lane in map(INDEX, range(width)):
            lanes = builder.insert_element(lanes, rows.at([j, builder.add(k, lane)]), lane)
        return lanes

    for width in _WIDTHS if dense else (4, 1):
        stop = builder.and_(out.shape[1], INDEX(-width))
        with code.loop(stop, start, width) as k, code.loop(out.shape[0]) as i:
            total = code.variable(ir.VectorType(ir.DoubleType(), width)(None))
            with code.loop(rows.shape[0]) as j:
                weight = code.spread(weights.at([i, j]), width)
                term = builder.fmul(weight, part(j, k, width))
                builder.store(builder.fadd(builder.load(total), term), total)
            code.put_lanes(out, [i, k], builder.load(total))
        start = stop


def _dense_product(code: Emitter, a: Stored, b: Stored) -> Stored | None:
    """a @ b in vector lanes, with the bits of `_contract`; None for a number or a stack."""

    def row(vector: Stored) -> Stored:
        return code.view(vector.dtype, vector.data, [ONE, *vector.shape], [ZERO, *vector.strides])

    ranks, shape = (len(a.shape), len(b.shape)), [*a.shape[:-1], *b.shape[1:]]
    if ranks == (1, 2):
        _combine_rows(code, row(a), b, row(out := code.allocate(a.dtype, shape)))
    elif ranks == (2, 1):
        _combine_rows(code, row(b), code.transposed(a), row(out := code.allocate(a.dtype, shape)))
    elif ranks == (2, 2) and a.layout == "F":
        out = code.allocate(a.dtype, shape, "F")
        _combine_rows(code, code.transposed(b), code.transposed(a), code.transposed(out))
    elif ranks == (2, 2):
        out = code.allocate(a.dtype, shape)
        _combine_rows(code, a, b if b.layout == "C" else code.copy(b), out)
    else:
        return None
    return out


@rule(operator.matmul, np.matmul)
def _matmul(x: Term, y: Term, /) -> Term | None:
    if not (is_array(x) and is_array(y) and (dtype := _product_dtype([x, y]))):
        return None
    stacks = [_STACK_LABELS[: max(0, ndim(term) - 2)][::-1] for term in (x, y)]
    rows, columns = "i" * (ndim(x) > 1), "k" * (ndim(y) > 1)
    output = max(stacks, key=len) + rows + columns

    def emit(code: Emitter) -> Value:
        a, b = code.stored(code.value(x)), code.stored(code.value(y))
        inner = a.shape[-1]
        message = "the shapes of a matrix product don't fit: its inner dimensions differ"
        code.require(code.equal(inner, b.shape[-1 - len(columns)]), message)
        if a.dtype == b.dtype == types.float64 and (product := _dense_product(code, a, b)):
            return product
        labels = stacks[1] + "j" + columns
        shape = [inner if label == "j" else n for label, n in zip(labels, b.shape, strict=True)]
        operands = [(stacks[0] + rows + "j", a), (labels, Value(b.dtype, shape, b.at))]
        return _contract(code, dtype, operands, output)

    return Term(array_type(dtype, len(output)), emit)


@rule(np.dot, "dot")
def _dot(a: Term, b: Term, out: Term | None = None) -> Term | None:
    product = _matmul(a, b) if max(ndim(a), ndim(b)) <= 2 else None
    if not (product and out):
        return product
    is_fit = is_array(out) and out.kind.layout == "C" and dtype_of(out) == dtype_of(product)
    return written_to(out, product, stretch=False) if is_fit else None


@rule(np.inner, np.vdot)
def _inner(a: Term, b: Term, /) -> Term | None:
    return _matmul(a, b) if ndim(a) == ndim(b) == 1 else None


@rule(np.outer)
def _outer(a: Term, b: Term) -> Term | None:
    def as_matrix(vector: Term, axis: int) -> Term:
        def emit(code: Emitter) -> Value:
            x = code.stored(code.value(vector))
            shape = [*x.shape, ONE] if axis == 0 else [ONE, *x.shape]
            return Value(x.dtype, shape, lambda index: x.at([index[axis]]), x.reads)

        return Term(array_type(dtype_of(vector), 2), emit)

    if not (ndim(a) == ndim(b) == 1 and are_usual(a, b)):
        return None
    product: Term = mapped(np.multiply, as_matrix(a, 0), as_matrix(b, 1))
    return product


def _labels(subscripts: str, ranks: list[int]) -> tuple[list[str], str] | None:
    """Each operand's labels and the result's; None unless NumPy would accept the subscripts."""
    try:
        np.einsum(subscripts, *(np.zeros((1,) * rank) for rank in ranks))
    except ValueError:
        return None
    left, arrow, output = subscripts.replace(" ", "").partition("->")
    inputs = [
        text.replace("...", _STACK_LABELS[: rank - len(text) + 3][::-1])
        for text, rank in zip(left.split(","), ranks, strict=True)
    ]
    stack = "".join(label for label in _STACK_LABELS[::-1] if label in "".join(inputs))
    once = sorted(label for label in re.findall("[a-zA-Z]", left) if left.count(label) == 1)
    return inputs, output.replace("...", stack) if arrow else stack + "".join(once)


@rule(np.einsum)
def _einsum(subscripts: Term, /, *operands: Term, optimize: Term | None = None) -> Term | None:
    text, dtype = literal(subscripts), _product_dtype(operands)
    if not (isinstance(text, str) and dtype and (found := _labels(text, [*map(ndim, operands)]))):
        return None
    inputs, output = found

    def emit(code: Emitter) -> Value:
        values = [code.stored(code.value(term)) for term in operands]
        return _contract(code, dtype, list(zip(inputs, values, strict=True)), output)

    is_view = len(inputs) == 1 and output and set(inputs[0]) == set(output)  # which NumPy makes
    return None if is_view else Term(array_type(dtype, len(output)), emit)

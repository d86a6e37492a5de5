"""The dense primitives that policies are written in. None allocates; results go to `out`.

`actions` is K × d as in the papers, but stored column by column so that lanes run across arms.
The plane has cases of its own: the loops' arithmetic, without their trips through memory.
"""

from typing import Any

from banditlab.base.arrays import Array
from banditlab.compiler.decorators import kernel, rare_kernel
from banditlab.kernels.lanes import Lanes, across, across_wide, larger, load, replaced, root, store

# A pivot this much smaller than its diagonal entry has lost all but five of its digits.
_LOST_PIVOT = 1e-11


@kernel
def dot(x: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel
def assign(out: Array, x: Array, scale: float) -> None:
    """out = scale · x, for vectors."""
    for i in range(len(out)):
        out[i] = scale * x[i]


@kernel
def accumulate(out: Array, keep: float, x: Array, scale: float) -> None:
    """out = keep · out + scale · x, for vectors."""
    for i in range(len(out)):
        out[i] = keep * out[i] + scale * x[i]


@kernel
def _combination(x: Array, matrix: Array, k: int, zero: Lanes) -> Lanes:
    total = zero
    for i in range(len(x)):
        total = total + load(matrix, i, k, zero) * x[i]
    return total


@kernel
def _vecmat(k: int, zero: Lanes, args: Any) -> None:
    x, matrix, out = args
    store(out, 0, k, _combination(x, matrix, k, zero))


@kernel
def vecmat(x: Array, matrix: Array, out: Array) -> None:
    """out = xᵀ matrix."""
    across_wide(_vecmat, matrix.shape[1], (x, matrix, out))


@kernel
def _matmul(k: int, zero: Lanes, args: Any) -> None:
    left, right, out = args
    last = len(left) - 1
    for i in range(0, last + 1, 2):  # two rows at a time, so that each load serves two sums
        below, upper, lower = min(i + 1, last), zero, zero
        for j in range(len(right)):
            column = load(right, j, k, zero)
            upper, lower = upper + column * left[i, j], lower + column * left[below, j]
        store(out, i, k, upper)
        store(out, below, k, lower)


@rare_kernel  # it is long, and a call costs little beside it
def matmul(left: Array, right: Array, out: Array) -> None:
    across_wide(_matmul, right.shape[1], (left, right, out))


@kernel
def inner_products(actions: Array, theta: Array, out: Array) -> None:
    """out[k] = ⟨a_k, θ⟩."""
    vecmat(theta, actions.T, out)


@kernel
def _with_bonus(k: int, zero: Lanes, args: Any) -> None:
    theta, columns, bonus, out, raised = args
    product = _combination(theta, columns, k, zero)
    store(out, 0, k, product)
    store(raised, 0, k, product + load(bonus, 0, k, zero))


@kernel
def inner_products_with_bonus(
    actions: Array, theta: Array, bonus: Array, out: Array, raised: Array
) -> None:
    """out[k] = ⟨a_k, θ⟩ and raised[k] = out[k] + bonus[k]."""
    across_wide(_with_bonus, len(out), (theta, actions.T, bonus, out, raised))


@kernel
def _norms(k: int, zero: Lanes, args: Any) -> None:
    columns, matrix, scale, out = args
    half = zero
    for i in range(len(matrix)):
        x = load(columns, i, k, zero)
        row = x * (0.5 * matrix[i, i])
        for j in range(i):
            row = row + load(columns, j, k, zero) * matrix[i, j]
        half = half + row * x
    store(out, 0, k, root(larger(zero, half + half)) * scale)


@kernel
def norms(actions: Array, matrix: Array, scale: float, out: Array) -> None:
    """out[k] = scale · ‖a_k‖ in a symmetric positive definite matrix."""
    across_wide(_norms, len(actions), (actions.T, matrix, scale, out))


@kernel
def _shrink(k: int, zero: Lanes, args: Any) -> None:
    columns, floor = args
    squares = zero
    for i in range(len(columns)):
        x = load(columns, i, k, zero)
        squares = squares + x * x
    factor = (zero + 1.0) / root(larger(squares, floor * floor))
    for i in range(len(columns)):
        store(columns, i, k, load(columns, i, k, zero) * factor)


@kernel
def normalise(actions: Array, floor: float) -> None:
    """Divide each action by max(floor, its length)."""
    across(_shrink, len(actions), (actions.T, floor))


@kernel
def _rank_one(k: int, zero: Lanes, args: Any) -> None:
    matrix, keep, x, scale = args
    part = load(x, 0, k, zero)
    for i in range(len(x)):
        store(matrix, i, k, load(matrix, i, k, zero) * keep + part * x[i] * scale)


@kernel
def rank_one(matrix: Array, keep: float, x: Array, scale: float) -> None:
    """matrix = keep · matrix + scale · xxᵀ, for a dense x. Symmetry is kept exactly."""
    if len(x) == 2:
        u, v = x[0], x[1]
        matrix[0, 0] = matrix[0, 0] * keep + u * u * scale
        matrix[0, 1] = matrix[0, 1] * keep + u * v * scale
        matrix[1, 0] = matrix[1, 0] * keep + u * v * scale
        matrix[1, 1] = matrix[1, 1] * keep + v * v * scale
    else:
        across(_rank_one, len(x), (matrix, keep, x, scale))


@kernel
def add_to_diagonal(matrix: Array, amount: float) -> None:
    for i in range(len(matrix)):
        matrix[i, i] += amount


@kernel
def assign_matrix(out: Array, matrix: Array, scale: float) -> None:
    """out = scale · matrix."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = scale * matrix[i, j]


@kernel
def sandwich(outer: Array, inner: Array, out: Array, scratch: Array) -> None:
    """out = outer · inner · outer, for symmetric matrices."""
    if len(out) == 2:
        a, b, c = outer[0, 0], outer[0, 1], outer[1, 1]
        p, q, r = inner[0, 0], inner[0, 1], inner[1, 1]
        w, x, y, z = a * p + b * q, b * p + c * q, a * q + b * r, b * q + c * r
        out[0, 0], out[1, 1] = w * a + y * b, x * b + z * c
        out[0, 1] = out[1, 0] = 0.5 * ((w * b + y * c) + (x * a + z * b))
        return
    matmul(inner, outer, scratch)
    matmul(outer, scratch, out)
    # Rounding errors are large but antisymmetric when `outer` is ill-conditioned.
    for i in range(len(out)):
        for j in range(i):
            out[i, j] = out[j, i] = 0.5 * (out[i, j] + out[j, i])


@kernel
def checked_reciprocal(pivot: float, diagonal: float) -> float:
    if not pivot > _LOST_PIVOT * diagonal:
        raise ValueError(
            "a design matrix is too close to singular to invert accurately: rescale the "
            "features, or raise reg"
        )
    return 1.0 / pivot


@kernel
def _copy_row(k: int, zero: Lanes, args: Any) -> None:
    matrix, p, out = args
    store(out, 0, k, load(matrix, p, k, zero))


@kernel
def _sweep(k: int, zero: Lanes, args: Any) -> None:
    # Column p is set within the lanes, since single stores would stall the next pivot's loads.
    matrix, row, p, reciprocal = args
    part = replaced(load(row, 0, k, zero), p - k, 1.0)
    for i in range(len(row)):
        old = replaced(load(matrix, i, k, zero), p - k, 0.0)
        store(matrix, i, k, old + part * row[i] * reciprocal)
    store(matrix, p, k, part * reciprocal)


@kernel
def invert(matrix: Array, out: Array, scratch: Array) -> None:
    """out = matrix⁻¹, for a positive definite matrix that is not too close to singular.

    The sweep operator (Goodnight 1979): one symmetric rank-one update for each pivot.
    """
    if len(matrix) == 2:
        a, b, c = matrix[0, 0], matrix[0, 1], matrix[1, 1]
        first = checked_reciprocal(a, a)
        second, slope = checked_reciprocal(c - b * b * first, c), -b * first
        out[0, 0], out[1, 1] = first + slope * slope * second, second
        out[0, 1] = out[1, 0] = second * slope
        return
    assign_matrix(out, matrix, -1.0)
    for p in range(len(matrix)):
        reciprocal = checked_reciprocal(-out[p, p], matrix[p, p])
        across(_copy_row, len(matrix), (out, p, scratch))
        across(_sweep, len(matrix), (out, scratch, p, reciprocal))

"""All that compiled code may use gives NumPy's answer or an error, and leaks nothing."""

import itertools
import re

import numba
import numpy as np
import pytest

from banditlab.compiler.arrays import allowed
from banditlab.compiler.arrays.rules import RULES
from banditlab.compiler.arrays.shortcuts import SHORTCUTS
from tests.compiler.allowed_cases import CASES
from tests.compiler.comparison import differences, outcome, plain_function

LINES = list(dict.fromkeys(line for _, line in CASES))
if np.iscomplexobj(np.linalg.eigvals(np.eye(2))):  # as newer NumPys have it; that is refused
    LINES = [line for line in LINES if not re.match(r"np\.linalg\.eig(vals)?\(", line)]
GROUP, PARTS = 40, 14
ON_N = r"np\.\w+\(n(, n)?\)|n\.\w+\(\)|n (\S+) 2"
NAN, INF = np.nan, np.inf
VECTORS = [
    [0.3, 0.1, 0.8],
    [2.5, -1.5, 2.5],
    [1, NAN, 3],
    [NAN, INF, -INF],
    [0, 0, 0],
    [],
    [4],
    [0.5, 7, 1, 1, NAN],
    [9, 8, 7, 200, -3, 1e19],
]
INDICES = [[2, 0, 1], [1, 1, 0], [-1, 3, 0], [], [0], [1, 2, 100, -7, 64]]
NUMBERS = [(0.5, 2.0), (-2.5, 0.0), (NAN, 1.0), (1.0, NAN), (INF, -INF), (0.0, -1.0), (1e3, 1e3)]
INTEGERS = [
    (1, 3),
    (0, 1),
    (1, 1),
    (-1, 0),
    (3, 2),
    (-4, 1),
    (2, 0),
    (70, -1),
    (0, 0),
    (2, 3),
    (-7, 2),
]


def arguments(real, whole, vector, other, indices, numbers, integers):
    if whole != np.int64:  # an integer of unknown origin is widened, as NumPy's would be
        integers = map(np.int64, integers)
    numbers = [*map(np.float64, numbers), *integers]

    def make():
        with np.errstate(all="ignore"):
            x, y = (np.array(one, float) for one in (vector, other))
            A = (
                np.outer(x, x) + np.diag(np.arange(len(x)) * x.any())
                if len(x) == len(y)
                else np.add.outer(x, y)
            )
            if real != np.float64:
                x, y, A = (
                    np.nan_to_num(one * 10, posinf=255).clip(0, 255) if real == np.uint8 else one
                    for one in (x, y, A)
                )
            return {
                "x": np.repeat(x[::-1], 2).astype(real)[::-2],
                "y": y.astype(real),
                "A": A.astype(real),
                "n": np.array(indices, int).astype(whole),
                "m": np.array(indices, int) > 0,
                **dict(zip("vwkq", numbers, strict=True)),
            }

    return make


def inputs(real, whole):
    rng = np.random.default_rng(0)
    usual = [
        (x, x[::-1], INDICES[0], *rest)
        for x in VECTORS
        for rest in zip(NUMBERS, INTEGERS, strict=False)
    ]
    single = [
        (VECTORS[0], VECTORS[1], INDICES[1], *rest) for rest in itertools.product(NUMBERS, INTEGERS)
    ]
    lists = VECTORS, VECTORS, INDICES, NUMBERS, INTEGERS
    mixed = [[one[rng.integers(len(one))] for one in lists] for _ in range(60)]
    return [arguments(real, whole, *one) for one in (*usual, *single[::3], *mixed)]


def kinds(real, whole):
    x, n = numba.from_dtype(real), numba.from_dtype(whole)
    arrays = {"x": x[:], "y": x[::1], "A": x[:, ::1], "n": n[::1], "m": numba.boolean[::1]}
    return arrays | {"v": numba.float64, "w": numba.float64, "k": numba.int64, "q": numba.int64}


def check(lines, real=np.float64, whole=np.int64):
    found = differences(kinds(real, whole), lines, inputs(real, whole))
    assert not found, "\n".join(f"{line}: {what}" for line, what in found.items())


def has_an_answer(line, real, whole):
    """Not where NumPy refuses these dtypes, or gives float16: compiling is refused there."""
    given = arguments(real, whole, *VECTORS[:2], INDICES[0], NUMBERS[0], (1, 3))()
    result = outcome(plain_function(given, [line]), 0, *given.values())
    return not isinstance(result, Exception) and "float16" not in repr(result)


def with_small_dtypes(real, whole):
    """The lines that read arrays, but for those that NumPy itself makes whatever the dtypes."""
    ours = {allowed.BY_NUMPY.get(one) for one in (*RULES, *SHORTCUTS)}
    passed_on = set(allowed.BY_NUMPY.values()) - ours - {*allowed._NUMBAS}
    lines = dict.fromkeys(
        line for name, line in CASES if name not in passed_on and name[:4] != "list"
    )
    # Looking for an int64 among narrower items is refused.
    read = (x for x in lines if re.search(r"\b[xyAn]\b", x) and not re.match(r"k in \w+\(n", x))
    if (np.ones(1, np.float32) ** np.int64(1)).dtype != np.power(np.float32(1), np.int64(1)).dtype:
        # An older NumPy's shortcut for small powers breaks its own rule for dtypes.
        read = (x for x in read if not re.fullmatch(r"pow\(x, k\)|x \*\* k", x))
    return [x for x in read if has_an_answer(x, real, whole)]


def test_every_allowed_name_has_a_comparison():
    assert allowed.names() - {"keep"} == {name for name, _ in CASES}


def test_a_sample_of_the_allowed():
    check(LINES[::60])


@pytest.mark.long
@pytest.mark.parametrize("start", range(0, len(LINES), GROUP))
def test_all_that_is_allowed(start):
    check(LINES[start : start + GROUP])


@pytest.mark.long
@pytest.mark.parametrize("whole", [np.int8, np.uint64, np.bool])
def test_ufuncs_of_other_integers(whole):
    lines = [x for x in with_small_dtypes(np.float64, whole) if re.fullmatch(ON_N, x)]
    check(lines, np.float64, whole)


@pytest.mark.long
@pytest.mark.parametrize("part", range(PARTS))
def test_small_dtypes(part):
    dtypes = np.float32, np.uint8
    check(with_small_dtypes(*dtypes)[part::PARTS], *dtypes)

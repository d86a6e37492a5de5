"""Seeded programs with views, loops, branches and caught errors, against the same text in NumPy."""

import random

import numba
import numpy as np
import pytest

from tests.compiler.comparison import differences

KINDS = {
    "x": numba.float64[:],
    "y": numba.float64[::1],
    "A": numba.float64[:, ::1],
    "k": numba.int64,
}
# r and s are vectors, which may be views of any other; i is an integer and j a real number.
GRAMMAR = {
    "VIEW": [
        "x",
        "y",
        "r",
        "s",
        "VIEW[::-1]",
        "A[INDEX]",
        "A[:, INDEX]",
        "A.T[INDEX]",
        "A.ravel()[1:5]",
    ],
    "VECTOR": [
        *[
            "VIEW",
            "VIEW",
            "(VECTOR + VECTOR)",
            "(VECTOR * REAL)",
            "(REAL - VECTOR)",
            "(A @ VECTOR)",
        ],
        *[
            "np.where(MASK, VECTOR, REAL)",
            "np.maximum(VECTOR, VECTOR)",
            "VIEW.copy()",
            "(np.diag(A)[:] * 1)",
        ],
        *["A.sum(axis=0)", "np.roll(VECTOR, INDEX)", "np.flip(VIEW)", "VIEW[np.arange(4) // 2]"],
    ],
    "MASK": ["(VECTOR > REAL)", "(VECTOR <= VECTOR)"],
    "INDEX": ["0", "-1", "k", "i % 4", "(i + k) % 4", "VIEW.argmax()"],
    "REAL": [
        "j",
        "2.0",
        "-0.5",
        "VIEW[INDEX]",
        "VECTOR.sum()",
        "VECTOR.max()",
        "min(j, A[INDEX, 1])",
    ],
    "STEP": [
        *["r = VECTOR", "s = VECTOR", "r = VIEW", "s = VIEW", "j = REAL", "i += INDEX"],
        *["VIEW[:] = VECTOR", "VIEW[1:] += VIEW[:-1]", "VIEW[INDEX] = REAL", "VIEW[MASK] = REAL"],
        *["r -= VECTOR", "A[:] = A.T", "A[:, MASK] *= 2", "A -= np.outer(VECTOR, VIEW > 0)"],
        *["np.add(VECTOR, VECTOR, VIEW)", "r, s = s, r", "VIEW.sort()", "j += (VECTOR + 1)[i + 2]"],
    ],
}
HEADS = ["for _ in range(3):", "if REAL > REAL:", "if MASK.any():", "for j in VECTOR:", "try:"]


def expanded(rng, text, depth=0):
    while name := next((name for name in GRAMMAR if name in text), None):
        choices = GRAMMAR[name] if depth < 2 else GRAMMAR[name][:2]
        text = text.replace(name, expanded(rng, rng.choice(choices), depth + 1), 1)
    return text


def block(rng, depth):
    for _ in range(rng.randint(2, 3) if depth else 4):
        if depth < 2 and rng.random() < 0.3:
            yield (head := expanded(rng, rng.choice(HEADS)))
            yield from (f"    {line}" for line in block(rng, depth + 1))
            if head[:2] in ("if", "tr"):
                yield "else:" if head.startswith("if") else "except Exception:"
                yield "    " + expanded(rng, "STEP")
        else:
            yield expanded(rng, "STEP")


def program(seed):
    lines = [
        "r, s, i, j = x, y[::-1], 0, 1.0",
        *block(random.Random(seed), 0),
        "keep((r, s, i, j))",
    ]
    return "\n".join(lines)


def arguments(seed):
    def make():
        x, y, *A = np.random.default_rng(seed).integers(-4, 5, (6, 4)) / 2  # so sums are exact
        x[0] = np.nan if seed == 3 else x[0]
        return {"x": np.repeat(x, 2)[::2], "y": y.copy(), "A": np.array(A), "k": seed - 2}

    return make


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(k, marks=pytest.mark.long) for k in range(1, 16))]
)
def test_a_generated_program(seed):
    found = differences(KINDS, [program(seed)], [arguments(k) for k in range(8)])
    assert not found, "\n".join(found.popitem())

"""A number stays Python's or NumPy's on its way into a function, and out of it."""

import math
from typing import NamedTuple

import numba
import numpy as np
import pytest

import banditlab as bl
from banditlab.compiler.arrays.pipeline import jit
from banditlab.compiler.user_code import frozen
from tests.compiler.comparison import is_same, outcome

HELPERS = """
def ratio(a, b=0): return a / b
def nested(a, b): return ratio(a, b) + 1
def same(a): return a
def first(x): return x[0]
def rounded(a): return round(a, 2)
def root(a): return a ** 0.5
def scaled(x, a): return x * a
@numba.njit
def jitted(a, b): return a / b
@numba.njit
def halved(a, k): return a if k == 0 else halved(a / 2, k - 1)
"""
X = np.array([0.0, 2.675, -1.0])


def both(line):
    source = f"{HELPERS}def f(x):\n    return {line}"
    exec(source, ours := {"np": np, "math": math, "numba": numba})
    exec(source.replace("@numba.njit", ""), theirs := {"np": np, "math": math})
    return jit(frozen(ours["f"])), theirs["f"]


@pytest.mark.parametrize(
    "line",
    [
        "ratio(1, x[0]), ratio(b=x[0], a=-1), ratio(x[1]), nested(1, x[0]), jitted(1, x[0])",
        "1 / same(x[0]), 1 / first(x), root(x[2]), halved(x[1], 3), divmod(len(x) * 2.5, -2.0)",
        "rounded(x[1]), rounded(float(x[1])), scaled(x.astype(np.float32), 0.1)",
        "[1 / n for _, n in enumerate(x)], [a / b for a, b in zip(x, x)]",
    ],
)
def test_the_answer_is_pythons(line):
    compiled, plain = both(line)
    with np.errstate(all="ignore"):
        assert is_same(compiled(X), plain(X))


@pytest.mark.parametrize(
    "line",
    [
        "ratio(1, len(x) - 3)",
        "ratio(1.0)",
        "nested(1, float(x[0]))",
        "jitted(1, int(x[0]))",
        "1 / same(0.0)",
        "sum(x[:0]) / len(x[:0])",
        "1 / [0.0, 1.0][0]",
        "divmod(1.0, float(x[0]))",
    ],
)
def test_pythons_zero_is_no_divisor(line):
    for function in both(line):
        assert isinstance(outcome(function, X), ZeroDivisionError)


def test_a_doubtful_number_is_rounded_only_where_both_agree():
    compiled, _ = both("round([x[1]][0], 2)")
    assert compiled(X + 0.001) == 2.68
    with pytest.raises(ValueError, match=r"round it to 2\.67 and 2\.68"):
        compiled(X)


@bl.state(publishes=["bonus"])
class Bonuses(NamedTuple):
    sigma: float
    pulls: np.ndarray
    bonus: np.ndarray

    def width(self, t, n):
        return t / n

    def select(self, turn):
        self.bonus[0] = self.width(turn.t, self.pulls[0])
        self.bonus[1] = self.width(turn.t, self.sigma)
        return 0

    def update(self, turn, arm, reward):
        pass


class Widths(bl.Policy):
    sigma: float

    def start(self, problem):
        return Bonuses(self.sigma, np.zeros(2), np.zeros(2))


@pytest.mark.long
def test_methods_and_fields():
    agent = Widths(4.0).agent(n_arms=2)
    agent.select()
    assert list(agent.published()["bonus"]) == [math.inf, 0.25]
    with pytest.raises(bl.KernelError, match=r"(?s)division by zero.*return t / n"):
        Widths(0.0).agent(n_arms=2).select()

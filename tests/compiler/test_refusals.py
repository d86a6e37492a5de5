"""What compiled code may not use is refused with the user's line, its name, and what to write."""

import builtins
import math
import random
import re
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core import registry
from numba.core.runtime import _nrt_python, rtsys

import banditlab as bl
from banditlab.compiler.arrays import allowed, vetting
from banditlab.compiler.arrays.pipeline import jit
from banditlab.compiler.errors import compile_failure
from banditlab.compiler.user_code import frozen
from tests.compiler.comparison import differences

CELL = """
class Probe(bl.Policy):
    def start(self, problem):
        return State(np.eye(2), np.array([1.0, 2.0]), bl.restartable(bl.policies.UCB(), problem))

@bl.state(publishes=["x"], boundscheck={checked})
class State(NamedTuple):
    A: np.ndarray
    x: np.ndarray
    inner: object

    def select(self, turn):
        return 0

    def update(self, turn, arm, reward):
        {line}
"""
UNSEEDED = """np.random.rand() npr.rand() gauss() chance.random() coin() rng.random() draw()
    several[0]()"""
GENERATOR = np.random.default_rng(0)
NAMES = {"bl": bl, "np": np, "math": math, "NamedTuple": NamedTuple, "numba": numba}
NAMES |= {"chance": random, "npr": np.random, "gauss": np.random.normal, "coin": random.random}
NAMES |= {"rng": GENERATOR, "draw": GENERATOR.normal, "several": (np.random.rand,)}


def played(line, helpers="", checked=True):
    exec(CELL.format(line=line, checked=checked) + helpers, scope := dict(NAMES))
    agent = scope["Probe"]().agent(n_arms=2, bounds=(0, 1))
    agent.select()
    agent.update(1.0)
    return agent.published()["x"]


def refusal(line):
    exec(f"def f(x, A, k):\n    {line}", scope := dict(NAMES))
    with pytest.raises(numba.core.errors.NumbaError) as raised:
        jit(scope["f"]).compile("(float64[::1], float64[:, ::1], int64)")
    return compile_failure(scope["f"], raised.value)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        *((f"x[0] = {call}", "turn.uniform()") for call in UNSEEDED.split()),
        ("np.lib.stride_tricks.as_strided(x, (9,), (8,))[8] = 1", "as_strided.\nUse slices"),
        ("with numba.objmode(r='float64'): r = np.random.rand()", "escape the seed"),
        ("with np.errstate(all='ignore'): x[0] /= k", "needs no np.errstate"),
        ("x[0] = sorted([0, 1], key=lambda i: x[i])[0]", "np.argsort(scores"),
        ("x[0] = x.ctypes.data", "ndarray.ctypes"),
        ("numba.carray(x, 9)[8] = 1", "numba.carray"),
        ("x.view(np.int8)[0] = 1", "ndarray.view"),
        ("flat = A.flat if k else A.flat; flat[9] = 1", "A.flat[k]"),
        ("x[0] = (x[0] > 0) + (x[1] > 0)", "int(a) + int(b)"),
        ("x[0] = ~(k > 0)", "not a"),
        ("x[:] = -(x > 0)", "use the `~` operator"),
        ("r = [0, 0]; r[k] += x[0]", "begin with 0.0"),
        ("r = {0: 0}; r[k] = x[0]", "begin with 0.0"),
        ("x[0] = list({k, 9})[0]", "can't use list("),
        ("x[0] = np.sqrt(x > 0)[0]", "float16"),
        ("x[0] = abs(1j * k)", "complex128"),
        ("x[0] = (np.uint64(1) + k) >> 1", ""),
        ("x[0] = np.median(A, axis=2)", "axis 2 is out of bounds"),
    ],
)
def test_a_refusal_has_the_line_and_a_reason(line, words):
    where, reason = refusal(line).split("\n", 1)
    assert "line 2 " in where
    assert words in reason
    assert re.search(r"\w{3}", reason.splitlines()[0])


def test_whatever_else_numba_offers_is_refused():
    registry.cpu_target.target_context.refresh()
    known = registry.cpu_target.typing_context._lookup_global
    modules = (
        np,
        np.linalg,
        np.random,
        np.lib.stride_tricks,
        np.polynomial.polynomial,
        math,
        random,
        builtins,
    )
    offered = [
        x
        for one in modules
        for x in vars(one).values()
        if callable(x) and type(x).__hash__ and known(x)
    ]
    others = [
        x
        for x in offered
        if x not in allowed.FUNCTIONS and not (isinstance(x, type) and issubclass(x, BaseException))
    ]
    assert len(others) > 80
    for other in others:
        exec("def f(): return other()", scope := {"other": other})
        with pytest.raises(numba.TypingError, match=r"can't use (other|np.random)"):
            vetting.check_names(numba.core.compiler.run_frontend(scope["f"]))


HELPERS = """
@numba.njit(fastmath=True, boundscheck=False)
def poke(x, k):
    x[k] = np.median(np.array([np.nan, 1.0, 2.0]))

@numba.vectorize
def noisy(x):
    return x + np.random.rand()
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("self.A.flat[4] = 7", "out of bounds"),
        ("self.A[2][0] = 7", "out of bounds"),
        ("poke(self.x, 2)", "out of bounds"),
        ("self.inner.update(turn, 2, reward)", "an arm that this round doesn't have"),
        ("self.x[0] = math.log(turn.t - 1)", "np.log gives"),
        ("np.put(self.x, 5, 1.0)", "index 5 is out of bounds"),
        ("self.x[0] = noisy(reward)", "turn.uniform"),
    ],
)
def test_no_write_strays_even_without_checks_of_reads(line, words):
    with pytest.raises(bl.KernelError, match=words):
        played(line, HELPERS, checked=False)


@pytest.mark.long
def test_a_users_njit_helper_is_held_to_numpy():
    np.testing.assert_array_equal(played("poke(self.x, 0)", HELPERS), [np.nan, 2])


def test_an_error_that_python_would_not_raise_quotes_its_line():
    def cubed(t):
        return t * t * t

    with pytest.raises(OverflowError, match=r"64 bits.*\n    return t \* t \* t"):
        jit(cubed)(10**7)


@bl.kernel
def factor(A, x):
    return np.linalg.cholesky(A * 2) @ (x + 1)


@pytest.mark.long
def test_errors_leak_nothing_and_an_unassigned_variable_is_one(monkeypatch):
    monkeypatch.setattr(math, "factor", factor, raising=False)
    caught = "r = x * 2\ntry:\n    r = {}\nexcept Exception:\n    r[0] = -1\nkeep(r)"
    risky = (
        "np.linalg.cholesky(A)[0] + r",
        "math.factor(A + 1, r)",
        "r + (x * 3)[k]",
        "np.take(r + 1, [k])",
    )
    lines = [*(caught.format(one) for one in risky), *(f"r = x * 2; {one}" for one in risky)]
    lines += ["for i in range(k):\n    j = x * i\nkeep(j)"]
    kinds = {"A": numba.float64[:, ::1], "x": numba.float64[::1], "k": numba.int64}
    cases = (9, 0), (-9, 99), (9, 2)
    inputs = [lambda s=s, k=k: {"A": s * np.eye(40), "x": np.ones(40), "k": k} for s, k in cases]
    assert not differences(kinds, lines, inputs)


def complain(x, k):
    if k:
        raise ValueError("too large", x * 2, f"arm {k}")
    raise ValueError("nothing")


def count_complaints(x):
    n = 0
    for k in range(3):
        try:
            complain(x + 1, k)
        except Exception:
            n += 1
    return n


@pytest.mark.long
def test_a_caught_error_lets_go_of_its_arguments():
    compiled, x = jit(frozen(count_complaints)), np.ones(4)
    compiled(x)
    _nrt_python.memsys_enable_stats()
    before, n, after = rtsys.get_allocation_stats(), compiled(x), rtsys.get_allocation_stats()
    _nrt_python.memsys_disable_stats()
    assert n == 3
    assert after.alloc - before.alloc == after.free - before.free > 0


@bl.state
class Average(NamedTuple):
    total: bl.Scalar
    n: bl.Counter

    def select(self, turn):
        return int(self.total.value / self.n.value > 0)

    def update(self, turn, arm, reward):
        pass


class Averaging(bl.Policy):
    def start(self, problem):
        return Average(bl.Scalar(), bl.Counter())


@pytest.mark.long
def test_cells_hold_pythons_numbers():
    with pytest.raises(bl.KernelError, match="division by zero"):
        Averaging().agent(n_arms=2).select()


def test_an_array_outlives_the_pass_of_the_loop_that_made_it():
    def history(x):
        kept, last, view, total = [x * 1], x * 0, x[1:], 0.0
        for k in range(3):
            new, listed, viewed, brief = x + k, x - k, x * k, x / (k + 1)
            total += (last * new).sum() + view[0] + brief[0] * brief[1]
            last, view = new, viewed[1:]
            kept.append(listed)
        return total, kept[1][0], kept[2][0], view

    np.testing.assert_equal(jit(history)(np.arange(1.0, 4)), history(np.arange(1.0, 4)))


def test_an_error_keeps_the_numbers_of_an_array_on_the_stack():
    def check(p):
        if p.sum() != 1:
            raise ValueError("these are no probabilities", p, p[::-1])

    def caller(x):
        p = x + 1
        check(p)
        return p[0]

    with pytest.raises(ValueError, match="no probabilities") as raised:
        jit(frozen(caller))(np.arange(3.0))
    np.testing.assert_equal(raised.value.args[1:], ([1, 2, 3], [3, 2, 1]))


@numba.njit
def _deep(x, k):
    a = x + 1
    return 0.0 if k == 0 else _deep(x, k - 1) + a[0] + a[1]


def test_an_endless_recursion_raises():
    compiled = jit(frozen(lambda x, k: _deep(x, k)))
    for _ in range(2):
        assert compiled(np.ones(2), 900) == 3600
        with pytest.raises(RecursionError, match="too deep"):
            compiled(np.ones(2), -1)

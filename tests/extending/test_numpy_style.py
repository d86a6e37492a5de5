"""Policies in NumPy's idioms, compiled, against the same code run by NumPy itself."""

import os
import re
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
import scipy.special

import banditlab as bl
from benchmarks import numpy_policies
from tests.compiler.test_stock_compiler import CHANGED_NUMBA, PLAY

ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.5, 0.75, -1.0], noise=0.3)
ACTIONS = bl.envs.Linear([0.5, -0.3, 0.1, 0.0, 0.6], n_arms=23)
CONTEXTS = bl.envs.Contextual([[0.2, 0.3, 0.1], [0.2, -0.3, 0.0], [0.0, 0.1, 0.5]])


class Uncompiled:
    """Calls a state's methods from Python."""

    def __init__(self, state, published):
        self.state, self.publishes = state, published
        setattr(self, published, getattr(state, published))

    def select(self, turn):
        return self.state.select(turn)

    def update(self, turn, arm, reward):
        self.state.update(turn, arm, reward)


class ByNumPy(bl.Policy):
    policy: bl.Policy
    published: str

    def start(self, problem):
        return Uncompiled(self.policy.start(problem), self.published)


@pytest.mark.parametrize(
    ("name", "env", "published"),
    [
        ("LinUCB", ACTIONS, "b"),
        ("Thompson", ACTIONS, "b"),
        ("SlidingWindow", ACTIONS, "y"),
        ("Softmax", ARMS, "loss"),
        ("Elimination", ARMS, "total"),
        ("PerArm", CONTEXTS, "b"),
        ("Logistic", ACTIONS, "theta"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_compiled_code_plays_as_numpy_does(name, env, published):
    if name in ("LinUCB", "SlidingWindow"):
        # Actions of one length would tie in round 1, and rounding would then decide.
        env = bl.envs.Linear(env.theta, actions=np.random.default_rng(0).normal(size=(23, 5)) / 4)
    policy = getattr(numpy_policies, name)()
    policies = {"compiled": policy, "numpy": ByNumPy(policy, published)}
    result = bl.run(env, policies, 300, replicates=2, traces=[published])
    np.testing.assert_array_equal(result.regret["compiled"], result.regret["numpy"])
    ours, theirs = (result.trace(label, published) for label in policies)
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
    assert np.ptp(ours) > 0


@pytest.mark.long
def test_users_array_code_has_the_same_bits_under_the_stock_compiler(tmp_path):
    play = PLAY.replace("bl.policies.LinUCB()", "Logistic()")
    play = "from benchmarks.numpy_policies import Logistic" + play
    script = CHANGED_NUMBA + play + "print(internals.inline_only_works(), bits)"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    exec(play, scope := {})
    assert printed.strip() == f"False {scope['bits']}"


SLIP = """
class Slipping(bl.Policy):
    def start(self, problem):
        return State(np.eye(3), np.ones(3), np.zeros(3, int))

@bl.state
class State(NamedTuple):
    V: np.ndarray
    b: np.ndarray
    n: np.ndarray

    def select(self, turn):
        return chosen(self.b)

    def update(self, turn, arm, reward):
        {}
"""


def slipping(line, chosen=lambda b: 0):
    scope = {"bl": bl, "np": np, "scipy": scipy, "NamedTuple": NamedTuple, "chosen": chosen}
    exec(SLIP.format(line), scope)
    return scope["Slipping"]()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("self.b[:] = scipy.special.expit(self.b)", "Write 1 / (1 + np.exp(-x))"),
        ("self.b[:] = np.random.default_rng().normal(size=3)", "turn.normals(n)"),
        ("self.V = self.V + 1", "self.V[:] = …"),
        ("self.b[:] = np.linalg.solv(self.V)", "There is no numpy.linalg.solv."),
        ("import math", "move the import"),
    ],
)
def test_some_slips_are_refused_before_anything_is_compiled(line, words):
    def uncompilable(b):
        return open("it would be refused, if select were compiled first")

    with pytest.raises(bl.KernelError, match=f"(?s)line 16 .* in update.*{re.escape(words)}"):
        bl.run(ARMS, slipping(line, uncompilable), 2)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("self.b[:] = np.median(self.V, axis=2)", "axis 2 is out of bounds"),
        ("self.b[:] = np.einsum('ijk,k', self.V, self.b)", "too many subscripts"),
        ("np.diag(self.V)[:] = 1", "read-only"),
        ("self.n += 0.5", "integers"),
        ("self.b += self.b[:2]", "could not be broadcast"),
        ("self.b[:] = np.linalg.solve(0 * self.V, self.b)", "Singular matrix"),
    ],
)
def test_a_slip_in_array_code_names_its_line_and_the_cure(line, words):
    with pytest.raises(bl.KernelError, match="line 16 ") as raised:
        bl.run(ARMS, slipping(line), 2)
    assert words in str(raised.value)

"""A run keeps the code that it was made with."""

import copy
import importlib.util
import subprocess
import sys
import types

import numba
import pytest

import banditlab as bl
from banditlab.compiler.user_code import fingerprint, frozen

pytestmark = pytest.mark.filterwarnings("error")
ARMS = bl.envs.MultiArmed([0, 1, 2, 3])
IMPORTS = "from typing import NamedTuple\nimport numba, numpy as np, banditlab as bl\n"
READS = """
NUMBER, TABLE, PAIR = 1, np.ones(2), (0, np.ones(1))

def helper():
    return NUMBER

@numba.njit
def jitted(n):
    return jitted(n - 1) if n > 0 else NUMBER

@numba.njit("int64(float64)")
def rounded_down(x):
    return x * NUMBER

def enclosing():
    enclosed = 1
    def change(to):
        nonlocal enclosed
        enclosed = to
    return (lambda: enclosed), change

inner, change = enclosing()

def subject():
    return helper(), jitted(2), rounded_down(1.5), TABLE[1], PAIR[1][0], inner(), own.part.RATE
"""
CELL = """
ARM, PRIOR, started = 0, np.zeros(1, int), []

class Fixed(bl.Policy):
    def start(self, problem):
        started.append(problem)
        return State(PRIOR)

@bl.state
class State(NamedTuple):
    prior: np.ndarray

    def select(self, turn):
        return ARM + self.prior[0]

    def update(self, turn, arm, reward):
        pass
"""


def run_cell(source):
    own, part = types.ModuleType("own"), types.ModuleType("own.part")
    own.part, part.RATE = part, 1
    scope = {"__name__": "__main__", "own": own}
    exec(IMPORTS + source, scope)
    return scope


def regrets(sim):
    return {label: sim.result().final(label)[0] for label in sim.policies}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("NUMBER = 2", (2, 2, 3, 1, 1, 1, 1)),
        ("helper = lambda: 2", (2, 1, 1, 1, 1, 1, 1)),
        ("TABLE[1] = 2", (1, 1, 1, 2, 1, 1, 1)),
        ("PAIR[1][0] = 2", (1, 1, 1, 1, 2, 1, 1)),
        ("change(2)", (1, 1, 1, 1, 1, 2, 1)),
        ("own.part.RATE = 2", (1, 1, 1, 1, 1, 1, 2)),
    ],
)
def test_a_copy_keeps_all_that_it_reads_and_a_new_copy_has_the_change(change, expected):
    scope = run_cell(READS)
    before = frozen(scope["subject"])
    name = fingerprint(before)
    exec(change, scope)
    after = frozen(scope["subject"])
    assert before() == (1,) * 7
    assert after() == expected
    assert fingerprint(before) == name != fingerprint(after)


def test_unchanged_code_has_one_copy_which_compiles():
    first, again = run_cell(READS), run_cell(READS + "unrelated = own.other = 5")
    assert frozen(first["subject"]) is frozen(again["subject"])
    assert numba.njit(frozen(first["subject"]))() == (1,) * 7


def test_a_copy_has_the_same_fingerprint_in_another_process():
    imports = f"from {frozen.__module__} import fingerprint, frozen\n{IMPORTS}"
    script = f"{imports}\n# A remark.{CELL}print(fingerprint(frozen(State)))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == fingerprint(frozen(run_cell(CELL)["State"]))


def test_a_function_that_the_user_overloads_keeps_its_overload():
    source = """
def stub(): raise NotImplementedError
numba.extending.overload(stub)(lambda: lambda: 7)
def subject(): return stub()
"""
    assert numba.njit(frozen(run_cell(source)["subject"]))() == 7


def test_steps_rewinds_forks_and_previews_keep_the_code_and_set_policy_takes_the_new():
    scope = run_cell(CELL)
    sim = bl.Simulation(ARMS, {"a": scope["Fixed"](), "b": scope["Fixed"]()})
    exec("ARM = 1; PRIOR[0] = 1", scope)  # before anything is compiled
    sim.step(10)
    assert sim.decision("a").arm == 0
    for twin in (sim.fork(), copy.deepcopy(sim)):
        twin.rewind(2)
        twin.step(18)
        assert regrets(twin) == {"a": 60, "b": 60}
    assert len(scope["started"]) == 2
    sim.set_policy("b", scope["Fixed"]())
    assert regrets(sim) == regrets(sim.fork()) == {"a": 30, "b": 10}
    exec("ARM = 0; PRIOR[0] = 0", scope)
    assert bl.run(ARMS, scope["Fixed"](), 10).final("Fixed")[0] == 30


def test_an_agent_keeps_its_code_when_it_turns_to_losses():
    scope = run_cell(CELL)
    agent = scope["Fixed"]().agent(n_arms=4)
    exec("ARM = 1", scope)
    agent.select()
    agent.update(loss=1.0)
    assert agent.select() == 0


def test_each_point_of_a_sweep_is_compiled_with_what_build_set(tmp_path):
    scope = run_cell(CELL)

    def build(arm):
        scope["ARM"], scope["PRIOR"][0] = divmod(arm, 2)
        return bl.Scenario(ARMS, scope["Fixed"](), 10)

    for _ in ("played", "stored"):
        found = bl.sweep(build, {"arm": range(4)}, store=tmp_path)
        assert found.to_frame().regret.tolist() == [30, 20, 20, 10]  # arms 0, 1, 1 and 2


def test_an_environment_keeps_its_code_in_what_is_made_later():
    scope = run_cell("""
SIGN = 1

class Line(bl.Environment):
    theta: np.ndarray
    n_arms: int = 3

    def start(self):
        return LineState()

@bl.state
class LineState(NamedTuple):
    def means(self, scene, theta, out):
        for arm in range(3):
            out[arm] = SIGN * arm * theta[0]
""")
    options = {"horizon": 20, "events": [bl.Shift(5, [-0.5])]}
    expected = bl.run(scope["Line"]([0.5]), bl.policies.UCB(), **options)
    sim = bl.Simulation(scope["Line"]([0.5]), bl.policies.UCB(), **options)
    scope["SIGN"] = -3
    assert sim.decision("UCB").means.tolist() == [0, 0.5, 1]
    sim.set_policy("other", bl.policies.UCB())
    (twin := sim.fork()).step(20)
    for kind in ("regret", "hindsight_regret"):
        assert getattr(twin.result(), kind)["UCB"][0, -1] == getattr(expected, kind)["UCB"][0, -1]


def test_a_state_may_derive_from_a_plain_namedtuple():
    source = CELL.replace("(NamedTuple):\n    prior: np.ndarray\n", "(namedtuple('S', 'prior')):")
    scope = run_cell("from collections import namedtuple" + source)
    agent = scope["Fixed"]().agent(n_arms=4)
    exec("ARM = 1", scope)
    assert agent.select() == 0


def test_a_users_module_is_watched_even_under_a_standard_name(tmp_path, monkeypatch):
    (tmp_path / "sched.py").write_text("ARM = 1\n")
    spec = importlib.util.spec_from_file_location("sched", tmp_path / "sched.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setitem(sys.modules, "sched", module)
    scope = run_cell("import math, sched\ndef subject(): return sched.ARM + math.floor(0.5)")
    first = frozen(scope["subject"])
    module.ARM = 2
    assert (first(), frozen(scope["subject"])()) == (1, 2)
    assert first.__globals__["math"] is scope["math"]

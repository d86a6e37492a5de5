"""A researcher's own code and its usual slips, cell by cell in one real IPython kernel."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from jupyter_client.manager import start_new_kernel

import banditlab as bl

pytestmark = pytest.mark.long

SETUP = """
from typing import NamedTuple
import numpy as np
import banditlab as bl

arms = bl.envs.MultiArmed([0.2, 0.8, 0.5])

def pulls(policy, rounds=50):
    return bl.run(arms, {"it": policy}, rounds).pulls["it"][0, -1].tolist()
"""
GREEDY = """
class Mine(bl.Policy):
    epsilon: float = 0.1

    def start(self, problem):
        return State(self.epsilon, np.zeros(problem.n_arms), np.zeros(problem.n_arms))

@bl.state(publishes=["mean"])
class State(NamedTuple):
    epsilon: float
    pulls: np.ndarray
    mean: np.ndarray

    def select(self, turn):
        if turn.uniform() < self.epsilon:
            return turn.integer(len(self.mean))
        return turn.argmax(self.mean)

    def update(self, turn, arm, reward):
        self.pulls[arm] += 1
        self.mean[arm] += (reward - self.mean[arm]) / self.pulls[arm]
"""
PLAIN = """
class Mine:
    def select(self, turn):
        return turn.t % 3

    def update(self, turn, arm, reward):
        pass
"""
WAVES = """
class Waves(bl.Environment):
    kind = "actions"
    theta: np.ndarray
    n_arms: int = 3

    def start(self):
        return WavesState()

@bl.state
class WavesState(NamedTuple):
    def draw(self, scene):
        for a in range(3):
            scene.actions[a, 0] = scene.random.uniform()

    def means(self, scene, theta, out):
        for a in range(3):
            out[a] = np.cos(scene.actions[a, 0] * theta[0])
"""
CHOOSE, COUNT = "return turn.argmax(self.mean)", "self.pulls[arm] += 1"
MEAN = "out[a] = np.cos(scene.actions[a, 0] * theta[0])"


class Output(NamedTuple):
    printed: str
    warned: str
    error: str  # as the notebook shows it


@pytest.fixture(scope="module")
def cell():
    root = str(Path(bl.__file__).parents[1])
    manager, client = start_new_kernel(
        env={**os.environ, "PYTHONPATH": root, "BANDITLAB_QUIET": "1"}
    )

    def execute(code):
        seen = {"stdout": "", "stderr": "", "error": ""}

        def note(message):
            content = message["content"]
            if message["msg_type"] == "stream":
                seen[content["name"]] += content["text"]
            elif message["msg_type"] == "error":
                seen["error"] = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))

        client.execute_interactive(code, output_hook=note, timeout=120, stop_on_error=False)
        return Output(seen["stdout"].strip(), seen["stderr"], seen["error"])

    try:
        assert execute(SETUP) == ("", "", "")
        yield execute
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def edited(source, old, new):
    assert old in source
    return source.replace(old, new)


def assert_points_at(message, source, line):
    lines = source.lstrip().splitlines()  # IPython drops the blank lines that begin a cell
    number = next(k for k, text in enumerate(lines, 1) if line in text)
    assert f"line {number} of its cell" in message
    assert line in message
    assert len(message.splitlines()) <= 6
    assert len(message) < 450


def test_the_policy_runs_everywhere_and_equals_the_same_code_in_plain_python(cell):
    code = """
envs = [arms, bl.envs.Linear([1, 0], n_arms=3), bl.envs.Contextual([[0.1, 0.2], [0.3, 0]])]
def outcomes():
    return [bl.run(env, Mine(), 80, replicates=2).trace("Mine", "mean")[:, -1] for env in envs]
compiled = outcomes()
"""
    assert cell(GREEDY + code) == ("", "", "")
    unmarked = edited(GREEDY, '@bl.state(publishes=["mean"])\n', "") + '    publishes = ["mean"]\n'
    output = cell(unmarked + "print(all(map(np.array_equal, compiled, outcomes())))")
    assert output.printed == "True"
    assert "State has no @bl.state above it" in output.warned


def test_new_code_is_taken_from_this_cell_and_from_others(cell):
    helpers = "ARM = 0\ndef inner():\n    return ARM\ndef favourite():\n    return inner()\n"
    source = helpers + edited(GREEDY, CHOOSE, "return favourite()")
    show = "\nprint(pulls(Mine(0)))"
    assert (
        cell(source + "sim = bl.Simulation(arms, Mine(0)); sim.step(9)" + show).printed
        == "[50, 0, 0]"
    )
    assert cell("ARM = 1" + show).printed == "[0, 50, 0]"
    assert cell("def inner():\n    return 2" + show).printed == "[0, 0, 50]"
    assert cell(source.replace("ARM = 0", "ARM = 1") + show).printed == "[0, 50, 0]"
    # A run keeps the code that it began with, and so does its fork.
    output = cell("for s in sim, sim.fork():\n    s.step(); print(s.result().pulls['Mine'][0, -1])")
    assert output == ("[10  0  0]\n[10  0  0]", "", "")


@pytest.mark.parametrize(
    ("source", "old", "new", "words"),
    [
        (GREEDY, CHOOSE, "return np.nanargmax(np.fromfile('x'))", "can't use numpy.fromfile"),
        (GREEDY, CHOOSE, "import scipy", "move the import"),
        (GREEDY, CHOOSE, "return len(arms.means)", "can't use arms"),
        (GREEDY, CHOOSE, "return turn.argmin(self.mean)", "A turn has no argmin"),
        (GREEDY, CHOOSE, "return turn.argmax(self.epsilon)", "one flat array"),
        (GREEDY, COUNT, "self.epsilon *= 0.99", "self.epsilon.value ="),
        (GREEDY, COUNT, "self.pulls = self.pulls + 1", "self.pulls[:] ="),
        (GREEDY, COUNT, "self.puls[arm] += 1", "State has no field or compiled method puls"),
        (GREEDY, COUNT, "self.pulls[a] += 1", "not defined"),
        (GREEDY, COUNT, "turn.context[0] = 1", "read-only"),
        (GREEDY, COUNT, "self.pulls[arm + 10**12] += 1", "round 1: index is out of bounds"),
        (GREEDY, COUNT, "raise RuntimeError('too soon')", "too soon"),
        (GREEDY, CHOOSE, "return 3", "returned 3, but the arms are the integers 0 to 2"),
        (GREEDY, CHOOSE, "return self.mean[0]", "must return an integer"),
        (GREEDY, CHOOSE, "return turn.argmax(self.mean[3:])", "no values"),
        (GREEDY, "def update(self, turn, arm, reward):", "def update(self, arm, r):", "must take"),
        (PLAIN, "return turn.t % 3", "return -1", "returned -1"),
        (PLAIN, "return turn.t % 3", "return [1]", "returned [1]"),
        (PLAIN, "def select(self, turn):", "def select(self):", "must take (self, turn)"),
    ],
    ids=lambda text: "" if "\n" in text else text[:24],
)
def test_a_slip_in_a_policy_gets_a_short_message_at_its_line(cell, source, old, new, words):
    source = edited(source, old, new)
    error = cell(source + f"pulls(Mine({'0' * ('epsilon' in source)}))").error
    assert words in error
    assert_points_at(error, source, new)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        (MEAN, "out[a + 1] = 0", "out[a + 1]", "Waves failed after round 0: index"),
        (MEAN, "return theta[0]", "return theta[0]", "must write a finite number into out"),
        ("scene, theta, out", "theta, out", "def means", "(self, scene, theta, out)"),
        ("@bl.state\n", "", "def start", "put @bl.state above WavesState"),
        ('kind = "actions"', "", "def draw", 'needs kind = "actions"'),
    ],
)
def test_a_slip_in_an_environment_gets_a_short_message_at_its_line(cell, old, new, line, words):
    source = edited(WAVES, old, new)
    error = cell(source + "bl.run(Waves([1.0]), bl.policies.UCB(), 5)").error
    assert words in error
    assert_points_at(error, source, line)


def test_nan_is_traced_to_where_it_is_written(cell):
    source = edited(GREEDY, COUNT, "pass").replace("(reward - self.mean[arm])", "0.0")
    assert_points_at(cell(source + "pulls(Mine(0))").error, source, "self.mean[arm] += 0.0")
    output = cell(edited(source, CHOOSE, "return turn.integer(3)") + "pulls(Mine(0))")
    assert "State.mean holds NaN by round 1" in output.warned


@pytest.mark.parametrize(
    "source",
    [
        edited(GREEDY, COUNT, COUNT + "\n        self.mean[3 * (turn.t == 40)] += 0"),
        edited(PLAIN, "pass", "1 / (turn.t - 40)"),
    ],
    ids=["compiled", "plain"],
)
def test_a_failure_leaves_the_run_intact(cell, source):
    error = cell(
        source
        + "sim = bl.Simulation(arms, [bl.policies.UCB(), Mine()], replicates=3)\nsim.step(99)"
    ).error
    assert "in round 40" in error
    assert "(turn.t == 40)" in error or "1 / (turn.t - 40)" in error
    repair = """
sim.step(39 - sim.t)
sim.set_policy("Mine", None)
sim.step(99 - sim.t)
alone = bl.run(arms, bl.policies.UCB(), 99, replicates=3)
print(np.array_equal(sim.result().regret["UCB"], alone.regret["UCB"]))
"""
    assert cell(repair) == ("True", "", "")

"""With NUMBA_DISABLE_JIT=1 the same code runs as plain Python, and gives the same numbers."""

import json
import os
import subprocess
import sys

import numpy as np

OWN = """
import json, warnings
from typing import NamedTuple
import numpy as np, banditlab as bl
warnings.simplefilter("ignore")

class Greedy(bl.Policy):
    sees = "actions"
    def start(self, problem):
        return Fit(bl.ridge(problem))

@bl.state(publishes=["fit"])
class Fit(NamedTuple):
    fit: object
    def select(self, turn):
        scores = self.fit.estimates(turn)
        return turn.argmax(scores)
    def update(self, turn, arm, reward):
        self.fit.learn(turn, arm, reward, 1.0)

class Impatient(bl.Policy):
    policy: bl.Policy
    def start(self, problem):
        return Restarts(bl.restartable(self.policy, problem))

@bl.state(delegates="inner")
class Restarts(NamedTuple):
    inner: object
    def update(self, turn, arm, reward):
        self.inner.update(turn, arm, reward)
        if turn.t % 7 == 0:
            self.inner.start_afresh(turn)

class Negate(bl.Attacker):
    def start(self, problem):
        return Lies(-1.0)

@bl.state
class Lies(NamedTuple):
    factor: float
    def corrupt(self, view, arm, reward):
        return self.factor * reward

class Waves(bl.Environment):
    kind = "actions"
    theta: np.ndarray
    n_arms: int = 5
    noise: float = 0.1
    def start(self):
        return Sines()

@bl.state
class Sines(NamedTuple):
    def draw(self, scene):
        scene.random.fill_normal(scene.actions)
    def means(self, scene, theta, out):
        out[:] = np.sin(scene.actions @ theta)

env = bl.envs.Linear([0.5, 0.1, 0.2], n_arms=19, actions="sphere")
"""
PLAY = """
policies = {"own": Impatient(Greedy()), "built-in": bl.policies.DLinUCB()}
result = bl.run(env, policies, 20, replicates=2, threads=2, events=[bl.Corrupt(5, 4, Negate())])
numbers = [np.ravel(result.trace(label, "theta")).tolist() for label in policies]
waves = bl.run(Waves([0.6, -0.3, 0.1]), {"built-in": policies["built-in"]}, 20, replicates=2)
numbers.append(np.ravel(waves.trace("built-in", "theta")).tolist())
"""


def plain(script, typed=""):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "BANDITLAB_QUIET": "1"}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, input=typed, capture_output=True, text=True)


def test_policies_wrappers_attackers_and_environments_give_the_compiled_numbers():
    done = plain(OWN + PLAY + "print(json.dumps(numbers))")
    assert done.returncode == 0, done.stderr
    exec(OWN.replace('warnings.simplefilter("ignore")', "") + PLAY, scope := {"__name__": "own"})
    for found, expected in zip(json.loads(done.stdout), scope["numbers"], strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_pdb_stops_in_a_method_and_quitting_it_interrupts_the_run():
    script = OWN.replace(
        "        return turn.argmax", "        breakpoint()\n        return turn.argmax"
    )
    script += "bl.run(env, Greedy(), 9); print('went on')"
    done = plain(script, "c\np 100 * turn.t, scores.shape\nq\n")
    assert "(200, (19,))" in done.stdout
    assert done.stdout.count("(Pdb)") == 3
    assert "went on" not in done.stdout
    if sys.version_info < (3, 14):  # newer debuggers end the process themselves
        assert "Interrupt" in done.stderr.splitlines()[-1]


def test_setting_the_switch_too_late_is_explained():
    script = OWN + "import os; del os.environ['NUMBA_DISABLE_JIT']; bl.run(env, Greedy(), 9)"
    assert "NUMBA_DISABLE_JIT was changed" in plain(script).stderr.splitlines()[-1]

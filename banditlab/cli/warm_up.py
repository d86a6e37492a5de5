"""Compiling what some notebooks will need, in a process of its own, while their reader reads.

The notebooks are only searched for the names of policies and scenarios. None of their code is run.
"""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

import banditlab.envs as envs
import banditlab.policies as policies
from banditlab.envs.noise import Bernoulli
from banditlab.experiments import scenarios
from banditlab.experiments.scenario import Scenario

_NAMED = re.compile(r"\b(?:policies|scenarios)\.(\w+)\(")


def _scenario(name: str) -> Scenario:
    """A scenario that needs the same compiled code as the policy or scenario of this name."""
    if name in scenarios.__all__:
        scenario: Scenario = getattr(scenarios, name)()
        return scenario
    policy = policies.PerArm(policies.LinUCB()) if name == "PerArm" else getattr(policies, name)()
    env = {
        "arms": envs.MultiArmed([0.2, 0.8], noise=Bernoulli()),
        "actions": envs.Linear([1, 0]),
        "contexts": scenarios.s1().env,
    }
    return Scenario(env[policy.sees], policy, 1)


def compile_for(notebooks: Sequence[Path], server: psutil.Process) -> None:
    """Fill the disk cache in the order in which the notebooks name things, while `server` runs."""
    text = "".join(path.read_text("utf-8") for path in notebooks)
    for name in dict.fromkeys(_NAMED.findall(text)):
        if not server.is_running():  # it was killed, and so could not end this process
            return
        with contextlib.suppress(TypeError, ValueError, AttributeError):  # it needs arguments
            _scenario(name).simulation().step()


@contextlib.contextmanager
def compiling_for(notebooks: Sequence[Path]) -> Iterator[subprocess.Popen[bytes]]:
    """Run `compile_for` in the background, until the block or this process ends."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__, str(os.getpid()), *notebooks],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)
    compile_for([Path(name) for name in sys.argv[2:]], psutil.Process(int(sys.argv[1])))

"""What random instances cost beside replicates of one."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import banditlab as bl
from benchmarks.tables import ratio, table

HORIZON, REPLICATES = 5000, 200
LINUCB = [bl.policies.LinUCB()]
THREE = [*LINUCB, bl.policies.DLinUCB(0.99), bl.policies.SWLinUCB(200)]


def _linear(policies: Any, own_arms: bool, rng: np.random.Generator) -> bl.Scenario:
    theta = rng.normal(size=5)
    theta /= np.linalg.norm(theta) * 1.001
    env = bl.envs.Linear(theta, actions=rng.uniform(-0.4, 0.4, (10, 5)) if own_arms else "cube")
    return bl.Scenario(env, policies, HORIZON, events=[bl.Shift(rng.integers(1000, 4000), -theta)])


def _k_armed(rng: np.random.Generator) -> bl.Scenario:
    env = bl.envs.MultiArmed(rng.uniform(size=10), noise=bl.noise.Bernoulli())
    return bl.Scenario(env, bl.policies.UCB(), HORIZON)


DRAWS = {
    "θ and a change point: LinUCB, d = 5, K = 10": functools.partial(_linear, LINUCB, False),
    "The same with D-LinUCB and SW-LinUCB too": functools.partial(_linear, THREE, False),
    "Fixed arms as well: LinUCB": functools.partial(_linear, LINUCB, True),
    "Fixed arms as well: the three policies": functools.partial(_linear, THREE, True),
    "The means of 10 arms: UCB": _k_armed,
}


def _seconds(run: Callable[..., object]) -> float:
    start = time.process_time()
    run(replicates=REPLICATES, threads=1, progress=False)
    return time.process_time() - start


def cost() -> str:
    rows = []
    for name, draw in DRAWS.items():
        family = bl.RandomScenario(draw)
        times = [(_seconds(family.instance(0).run), _seconds(family.run)) for _ in range(3)]
        plain, random = np.min(times, axis=0)
        rows.append([name, ratio(random / plain)])
    return table(["Each instance has its own", "CPU time"], rows)

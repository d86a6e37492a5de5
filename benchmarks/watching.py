"""What it costs to watch a condition in every round, and to record a metric."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import banditlab as bl
from benchmarks.tables import table

REPLICATES, ROUNDS = 20, 100_000
ARMS = bl.envs.MultiArmed(np.linspace(0.1, 0.9, 10))
LINEAR = bl.envs.Linear(theta=np.ones(5) / np.sqrt(5), n_arms=20)


def _regret(state: Any, truth: Any) -> Any:
    return truth.regret > 1e9


def _mean(state: Any, truth: Any) -> Any:
    return state.mean[0] > 1e9


def _error(state: Any, truth: Any) -> Any:
    return np.linalg.norm(state.theta - truth.theta) > 1e9


CASES = {
    "UCB, 10 arms; `state.mean[0]`": (ARMS, bl.policies.UCB(), _mean),
    "Thompson sampling, 10 arms; `state.mean[0]`": (ARMS, bl.policies.ThompsonSampling(), _mean),
    "LinUCB, d = 5, 20 actions; ‖θ̂ − θ‖": (LINEAR, bl.policies.LinUCB(), _error),
}


def _seconds(env: Any, policy: Any, play: Callable[[Any], object], **options: Any) -> float:
    sim = bl.Simulation(env, {"P": policy}, replicates=REPLICATES, threads=1, **options)
    times = []
    for _ in range(4):  # the first compiles
        sim.reset()
        start = time.process_time()
        play(sim)
        times.append(time.process_time() - start)
        assert sim.t == ROUNDS
    return min(times)


def _row(name: str, env: Any, policy: Any, of_state: Any) -> list[str]:
    plain = _seconds(env, policy, lambda sim: sim.step(ROUNDS))
    watched = [
        _seconds(env, policy, lambda sim: sim.until("P", _regret, within=ROUNDS)),
        _seconds(env, policy, lambda sim: sim.until("P", of_state, within=ROUNDS)),
        _seconds(env, policy, lambda sim: sim.step(ROUNDS), metrics={"m": of_state}),
    ]
    nanoseconds = 1e9 * plain / (REPLICATES * ROUNDS)
    return [name, f"{nanoseconds:.0f}", *(f"{seconds / plain:.2f}×" for seconds in watched)]


def cost() -> str:
    header = ["Policy; what it reads of the state", "CPU ns a round", "`until` on the regret"]
    header += ["`until` on the state", "That as a metric"]
    return table(header, [_row(name, *case) for name, case in CASES.items()])

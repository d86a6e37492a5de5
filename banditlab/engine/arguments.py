"""Checking a run's arguments, which become its `Settings`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from banditlab.base import checks
from banditlab.base.arrays import Integers
from banditlab.base.checks import shown
from banditlab.engine.own_functions import checked_metrics
from banditlab.engine.settings import Settings
from banditlab.envs.delays import checked_delay
from banditlab.envs.environment import Environment
from banditlab.policies.labels import labelled

_STREAM_NUMBER = checks.Range(0, 2**53, integer=True)


def environment(env: Any) -> Environment:
    if not isinstance(env, Environment):
        raise TypeError(
            f"env must be an environment, such as bl.envs.Linear(theta=[1, 0]), not {shown(env)}"
        )
    return env


def _record(record: Any) -> Integers:
    rounds = checks.vector("record", record)
    if (wrong := (rounds < 1) | (rounds > 2**53) | (rounds != np.round(rounds))).any():
        raise ValueError(f"record must list whole rounds from 1 on, not {rounds[wrong][0]:g}")
    return np.unique(rounds.astype(np.int64))


def _traces(traces: Any) -> tuple[str, ...]:
    names = tuple(traces) if isinstance(traces, Iterable) and not isinstance(traces, str) else None
    names = (traces,) if names is None else names
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f'traces must be a list of names, such as ["theta"], not {shown(traces)}')
    return names


def checked_settings(
    env: Any,
    policies: Any,
    *,
    replicates: Any,
    seed: Any,
    horizon: Any,
    threads: Any,
    record: Any,
    traces: Any,
    history: Any,
    delay: Any = 0,
    first_replicate: Any = 0,
    instance: Any = 0,
    metrics: Any = None,
) -> Settings:
    if horizon is None and not getattr(env, "repeats_scenes", True):
        horizon = env.n_scenes  # a table played without replacement ends with its last row
    metrics = checked_metrics(metrics)
    if traces is not None:  # metrics are recorded whether or not they are named
        traces = tuple(name for name in _traces(traces) if name not in dict(metrics))
    return Settings(
        env=environment(env),
        policies=labelled(policies),
        replicates=checks.count("replicates", replicates),
        seed=checks.seed(seed),
        horizon=None if horizon is None else checks.count("horizon", horizon),
        threads=None if threads is None else checks.count("threads", threads),
        record=None if record is None else _record(record),
        traces=traces,
        history=checks.flag("history", history),
        delay=checked_delay("delay", delay),
        first_replicate=_STREAM_NUMBER("first_replicate", first_replicate),
        instance=_STREAM_NUMBER("instance", instance),
        metrics=metrics,
    )

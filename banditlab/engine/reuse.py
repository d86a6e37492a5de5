"""Whether a finished run's memory and compiled stages can serve another run.

Laying states out costs milliseconds, as much as thousands of rounds. Random instances and attack
searches make many runs that differ only in θ, fixed actions, events and streams.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from banditlab.compiler.arena import Initial
from banditlab.compiler.cells import Counter, Scalar
from banditlab.engine.observers.losses import LOSS_TRACES
from banditlab.engine.pipeline import PolicyPipeline
from banditlab.engine.settings import Settings
from banditlab.engine.tape import first_equal_scenes
from banditlab.problem.description import holds_users_code

_MAY_DIFFER = ("env", "policies", "first_replicate", "instance", "metrics")
_LARGEST_TABLE = 1 << 16  # numbers; a larger array is not worth a copy for each run


def _alike(first: Any, second: Any) -> bool:
    """Whether two states hold the same code and the same numbers."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, tuple | list):
        return len(first) == len(second) and all(map(_alike, first, second))
    if isinstance(first, Scalar | Counter):
        return _alike(first.array, second.array)
    if isinstance(first, Initial):
        return _alike(first.of, second.of)
    if isinstance(first, np.ndarray):
        form = [(x.shape, x.dtype, x.flags.writeable) for x in (first, second)]
        return form[0] == form[1] and first.tobytes() == second.tobytes()
    return bool(first == second or (first != first and second != second))


def _facts(settings: Settings) -> list[Any]:
    """All that a compiled run takes from its settings, but for the policies' stages."""
    env, fields = settings.env, dataclasses.fields(settings)
    options = [getattr(settings, f.name) for f in fields if f.name not in _MAY_DIFFER]
    sizes = env.kind, env.n_arms, env.dim, np.shape(env.theta), env.n_scenes, env.repeats_scenes
    feedback = type(env), env.losses, env.has_parameter, env.noise_law, env.offer_chances
    state = _with_tables(settings.env_state, lambda table: (table.shape, table.dtype))
    options += settings.metric_code.items()
    return [options, list(settings.policies), sizes, feedback, state, first_equal_scenes(env)]


def _same_policies(settings: Settings, other: Settings) -> bool:
    """Whether the policies must start alike: built-in ones read nothing but their problem."""
    return other.shares_starts_with(settings) or (
        not holds_users_code((settings.policies, other.policies, other.env))
        and settings.policies == other.policies
        and settings.problem == other.problem
    )


def starts_alike(settings: Settings, pipelines: dict[str, PolicyPipeline], other: Settings) -> bool:
    """Whether `other` would get the same stages as `settings`, whose pipelines these are.

    The environment's small tables may hold other numbers (see `EnvironmentTables`).
    """
    if not _alike(_facts(settings), _facts(other)):
        return False
    same = _same_policies(settings, other)
    return all(
        (same and not pipeline.traces.keys() & LOSS_TRACES)  # only their observers read θ
        or _alike(pipeline.stages, PolicyPipeline(other, label).stages)
        for label, pipeline in pipelines.items()
    )


def _with_tables(state: Any, change: Callable[[Any], Any]) -> Any:
    """The state with `change(table)` in place of each small read-only array."""
    if isinstance(state, tuple | list):
        parts = [_with_tables(part, change) for part in state]
        return getattr(state, "_make", type(state))(parts)
    is_table = isinstance(state, np.ndarray) and not state.flags.writeable
    return change(state) if is_table and state.size <= _LARGEST_TABLE else state


class EnvironmentTables:
    """`state` is an environment's, on copies of its small tables, such as its fixed actions."""

    def __init__(self, env_state: Any) -> None:
        self._copies: list[Any] = []

        def copied(table: Any) -> Any:
            self._copies.append(table.copy(order="C"))
            view = self._copies[-1].view()
            view.flags.writeable = False
            return view

        self.state = _with_tables(env_state, copied)

    def refill(self, env_state: Any) -> None:
        """Take the numbers of another state, whose tables have the same shapes."""
        copies = iter(self._copies)
        _with_tables(env_state, lambda table: np.copyto(next(copies), table))

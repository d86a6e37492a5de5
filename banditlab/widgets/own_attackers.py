"""The user's own attackers, for the Corrupt menu: those of the run, and those of the notebook."""

import inspect
from typing import Any

from IPython.core.getipython import get_ipython

from banditlab.compiler.methods import state_class
from banditlab.compiler.reach import is_users
from banditlab.envs.attacker import Attacker, is_attacker
from banditlab.envs.events import Event, adaptive


def in_notebook() -> dict[str, Any]:
    """By variable: attackers, and their classes if those need no argument."""
    variables = getattr(get_ipython(), "user_ns", {})
    return {name: x for name, x in list(variables.items()) if name[0] != "_" and _is_offered(x)}


def in_events(events: tuple[Event, ...]) -> dict[str, Any]:
    attackers = (event.attacker for event in adaptive(events))
    return {type(one).__name__: one for one in attackers if is_users(type(one))}


def _is_offered(value: Any) -> bool:
    is_class = issubclass(type(value), type)  # not isinstance, which would wake a lazy proxy
    kind = value if is_class else type(value)
    if not is_users(kind) or state_class(kind):
        return False
    if not is_class:
        return is_attacker(value)
    if not issubclass(kind, Attacker) and not _attacks(kind):
        return False
    parameters = inspect.signature(kind).parameters.values()
    return all(one.default is not one.empty for one in parameters)


def _attacks(kind: type) -> bool:
    return any(inspect.isfunction(getattr(kind, name, None)) for name in ("corrupt", "deal"))

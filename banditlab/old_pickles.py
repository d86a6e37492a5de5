"""The module paths and class names that pickles of earlier releases hold.

Whoever moves or renames something that a pickle can name adds a line here. Nothing is imported
until an old name is asked for.
"""

import functools
import importlib
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

# Old module -> today's.
MOVED = {
    "engine.attack": "engine.attacks.attack",
    "engine.contract": "simulation.checking.check_policy",
    "engine.course": "engine.parameter_path",
    "engine.events": "envs.events",
    "engine.inspection": "engine.preview",
    "engine.result": "results.result",
    "engine.simulation": "simulation.simulation",
    "engine.storage": "storage",
    "engine.storage.absent": "storage.placeholders",
    "envs.walk": "envs.random_walk",
    "kernels.arena": "compiler.arena",
    "kernels.cells": "compiler.cells",
    "kernels.diagnosis": "compiler.errors",
    "policies.contextual.best_of_both_worlds": "policies.wrappers.best_of_both_worlds",
    "policies.contextual.per_arm": "policies.linear.per_arm",
    "policies.decisions": "policies.agent.decisions",
    "policies.linear.oracle_restart": "policies.wrappers.oracle_restart",
    "policies.wrappers.per_arm": "policies.linear.per_arm",
    "policies.wrappers.square_cb": "policies.linear.square_cb",
    "problem.checks": "base.checks",
    "simulation.check_policy": "simulation.checking.check_policy",
}
_INTERRUPTED = "base.progress.Interrupted"
# Old module -> old name -> today's module and name.
RENAMED = {
    "engine.course": {"Course": "old_pickles.EngineState"},
    "engine.hindsight": {"Expected": "old_pickles.EngineState"},
    "engine.storage.absent": {
        "Absent": "storage.placeholders.Placeholder",
        "AbsentEnvironment": "storage.placeholders.EnvironmentPlaceholder",
        "AbsentPolicy": "storage.placeholders.PolicyPlaceholder",
    },
    "engine.timeline": dict.fromkeys(("Checkpoint", "Moment", "Row"), "old_pickles.EngineState"),
    "experiments.attacks.worst_attack": {"SearchInterrupted": _INTERRUPTED},
    "experiments.sweep": {"SweepInterrupted": _INTERRUPTED},
    "experiments.sweep_result": {"Grid": "experiments.sweep_result.ParameterGrid"},
    "experiments.tune": {"TuningInterrupted": _INTERRUPTED},
    "policies.agent": {"Agent": "policies.agent.agent.Agent"},
    "policies.contextual.base_protocol": {
        "_Restarting": "policies.agent.named_memory.RestartingBase"
    },
}


class EngineState(tuple[Any, ...]):
    """Takes the fields of any of the old engine's objects in a pickled `Simulation`."""

    def __new__(cls, *fields: Any) -> Self:
        return super().__new__(cls, fields)


def rounds_played(checkpoint: Any) -> int:
    """The round at which 0.1.0 pickled a simulation. The rest of its state fits no later engine."""
    return int(checkpoint[0].course.t)


def _look_up(old_module: str, name: str) -> Any:
    if name in RENAMED.get(old_module, ()):
        module, _, name = RENAMED[old_module][name].rpartition(".")
    elif old_module in MOVED and not name.startswith("__"):
        module = MOVED[old_module]
    else:
        raise AttributeError(f"module 'banditlab.{old_module}' has no attribute {name!r}")
    return getattr(importlib.import_module(f"banditlab.{module}"), name)


class _OldModules(Loader):
    """Imports an old path as an empty module that looks each name up in today's."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, old = name.partition(".")
        if package != "banditlab" or (old not in MOVED and old not in RENAMED):
            return None
        return ModuleSpec(name, self, is_package=old == "engine.storage")

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("banditlab.")
        vars(module)["__getattr__"] = functools.partial(_look_up, old)


def install() -> None:
    """Call once the package is imported, so that modules which kept their paths get old names."""
    sys.meta_path.append(finder := _OldModules())
    for old in RENAMED:
        if module := sys.modules.get(f"banditlab.{old}"):
            finder.exec_module(module)

"""Release 0.1.0's module paths and class names, which its pickles and users' imports still use.

Whoever moves or renames something that a pickle can hold, or that a built-in policy's file imports,
adds a line here. Nothing is imported until an old name is asked for.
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
    "data.cells": "data.reading.column_types",
    "data.rejection": "data.replay",
    "engine.contract": "simulation.check_policy",
    "engine.course": "engine.parameter_path",
    "engine.events": "envs.events",
    "engine.grid": "engine.recorded_rounds",
    "engine.inspection": "engine.preview",
    "engine.machine": "engine.compiled_run",
    "engine.plotting": "results.plotting",
    "engine.result": "results.result",
    "engine.run": "simulation.run",
    "engine.seat": "engine.pipeline",
    "engine.simulation": "simulation.simulation",
    "engine.storage": "storage",
    "engine.storage.absent": "storage.placeholders",
    "engine.storage.archive": "storage.archive",
    "engine.storage.codec": "storage.codec",
    "engine.storage.fingerprint": "compiler.user_code",
    "engine.storage.loading": "simulation.loading",
    "engine.storage.names": "storage.names",
    "engine.storage.own_code": "simulation.supplied_code",
    "engine.storage.results": "results.files",
    "engine.storage.saving": "simulation.saving",
    "engine.storage.script": "simulation.script",
    "engine.storage.snapshot": "simulation.snapshot",
    "envs.walk": "envs.random_walk",
    "kernels.arena": "compiler.arena",
    "kernels.cache": "compiler.cache",
    "kernels.cells": "compiler.cells",
    "kernels.diagnosis": "compiler.errors",
    "kernels.entry": "compiler.entry",
    "kernels.internals": "compiler.internals",
    "kernels.jit": "compiler.decorators",
    "kernels.memory": "compiler.memory",
    "kernels.notice": "compiler.notice",
    "kernels.revisions": "compiler.user_code",
    "kernels.unpack": "compiler.state_types",
    "policies.bridge": "policies.python_policy",
    "policies.contextual.base_protocol": "policies.wrappers.base_learner",
    "policies.contextual.best_of_both_worlds": "policies.wrappers.best_of_both_worlds",
    "policies.contextual.per_arm": "policies.wrappers.per_arm",
    "policies.contextual.two_experts": "policies.wrappers.two_experts",
    "policies.faults": "policies.errors",
    "policies.linear.oracle_restart": "policies.wrappers.oracle_restart",
}
# Old module -> old name -> today's module and name.
RENAMED = {
    "engine.course": {"Course": "compatibility.EngineState"},
    "engine.hindsight": {"Expected": "compatibility.EngineState"},
    "engine.storage.absent": {
        "Absent": "storage.placeholders.Placeholder",
        "AbsentEnvironment": "storage.placeholders.EnvironmentPlaceholder",
        "AbsentPolicy": "storage.placeholders.PolicyPlaceholder",
    },
    "engine.timeline": dict.fromkeys(("Checkpoint", "Moment", "Row"), "compatibility.EngineState"),
    "envs.adversary": {"Adversary": "envs.adversary.ObliviousAdversary"},
    "experiments.sweep_result": {"Grid": "experiments.sweep_result.ParameterGrid"},
    "kernels.arena": {"Hosted": "compiler.arena.PythonObject"},
    "policies.contextual.base_protocol": {"_Restarting": "policies.agent_memory.RestartingBase"},
    "policies.bridge": {"Bridge": "policies.python_policy.PythonPolicyState"},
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

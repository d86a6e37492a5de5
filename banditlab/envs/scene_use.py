"""Which members of a scene the code of a user's environment names.

It errs on the safe side: `x.t` counts as the scene's unless x is `self` or a field of it.
"""

import dis
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from banditlab.compiler.arena import walk
from banditlab.compiler.decorators import is_built_in, state_class
from banditlab.compiler.reach import Reach, names_in


class SceneUse(NamedTuple):
    withholds: bool  # `draw` names `scene.available`
    timed_draw: bool  # `draw` names `scene.t`
    timed_means: bool


def scene_use(state: Any) -> SceneUse:
    in_draw, in_means = (_members_named(state, method) for method in ("draw", "means"))
    return SceneUse("available" in in_draw, "t" in in_draw, "t" in in_means)


def _members_named(state: Any, method: str) -> set[str]:
    """By this method, and by all that it may call."""
    callable_as: dict[str, list[Any]] = {}
    for part in walk(state):
        known = state_class(type(part))
        fields = part._asdict() if hasattr(part, "_asdict") else {}
        for name, member in (fields | (known.methods if known else {})).items():
            if not hasattr(member, "_fields"):  # an inner state has its own turn
                callable_as.setdefault(name, []).append(member)
    found: set[str] = set()
    waiting, seen = [method], {method}
    while waiting:
        for _, value in Reach(callable_as.get(waiting.pop(), [])):
            if inspect.isfunction(code := getattr(value, "py_func", value)):
                if code is not value:  # Numba's wrapper, which `Reach` doesn't enter
                    callable_as[key := f"#{id(code)}"] = [code]
                    names = {key}
                elif is_built_in(code):
                    continue
                else:
                    found.update(_foreign_attributes(code.__code__))
                    names = set(names_in(code.__code__))
                waiting += names - seen
                seen |= names
    return found


def _foreign_attributes(code: CodeType) -> Iterator[str]:
    """The attributes that it reads, but for those of `self` and of its fields."""
    of_self = False
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            of_self = of_self and not step.is_jump_target
            if not of_self:
                yield step.argval
        elif step.opname != "EXTENDED_ARG":
            loaded = step.argval[-1:] if isinstance(step.argval, tuple) else (step.argval,)
            of_self = "LOAD" in step.opname and loaded == ("self",)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _foreign_attributes(inner)

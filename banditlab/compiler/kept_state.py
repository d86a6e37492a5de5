"""A state that a run can start from again and again, whatever the user changes meanwhile."""

import copy
import inspect
from typing import Any

import numpy as np

from banditlab.compiler.arena import Initial, PythonObject, walk
from banditlab.compiler.decorators import is_built_in
from banditlab.compiler.methods import state_class
from banditlab.compiler.user_code import frozen


def _code_in(state: Any) -> dict[int, Any]:
    """The users' classes and functions in a state, by the id of what stands for each there."""
    found = {}
    for part in walk(state):
        holder = type(part) if state_class(type(part)) else part
        code = getattr(holder, "py_func", holder)
        if (holder is not part or inspect.isfunction(code)) and not is_built_in(code):
            found[id(holder)] = code
    return found


def kept(state: Any, *, code_of: Any = ()) -> Any:
    """A private copy of a state that holds anything of the user's: its arrays, objects and code.

    Classes and functions that have a namesake in `code_of`, an earlier copy, are taken from there.
    """
    code = _code_in(state)
    if not code and not any(isinstance(part, PythonObject) for part in walk(state)):
        return state
    earlier = {(one.__module__, one.__qualname__): one for one in _code_in(code_of).values()}
    replacements: dict[int, Any] = {}
    for key, one in code.items():
        # What `start` itself defines may enclose the problem's size, so it is always taken anew.
        namesake = earlier.get((one.__module__, one.__qualname__), one)
        replacements[key] = frozen(one if "<" in one.__qualname__ else namesake)
    for part in walk(state):
        if isinstance(part, np.ndarray) and not part.flags.writeable:
            # A view can still change, through the array that it views.
            replacements[id(part)] = own = part if part.base is None else part.copy()
            own.flags.writeable = False
        elif not isinstance(part, tuple | list | np.ndarray) and not is_built_in(type(part)):
            replacements.setdefault(id(part), part)  # a number, or else for `Layout` to refuse
    return _copied(state, replacements)


def _copied(part: Any, made: dict[int, Any]) -> Any:
    """A deep copy, with what `made` holds by id. From Python 3.14, `deepcopy` keeps all code."""
    if id(part) not in made:
        if isinstance(part, tuple | list):
            kind = made.get(id(type(part)), type(part))
            made[id(part)] = getattr(kind, "_make", kind)(_copied(item, made) for item in part)
        else:
            if isinstance(part, Initial):
                _copied(part.of, made)
            made[id(part)] = copy.deepcopy(part, made)
    return made[id(part)]

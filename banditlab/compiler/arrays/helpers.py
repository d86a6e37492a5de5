"""Whether a number is Python's or NumPy's, carried into users' functions and out of them.

A function is first compiled for arguments that may be either. If that mattered and a caller knows
better, the caller gets a twin: the same code, compiled for what it passes.
"""

import functools
import inspect
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from numba import extending, types

from banditlab.compiler.internals import Function

Origin = frozenset[str]


@dataclass
class Notes:
    """What compiling a user's function has shown."""

    original: Function
    given: dict[str, Origin] = field(default_factory=dict)  # of a twin, by parameter
    # By the type of the result:
    results: dict[Any, Origin] = field(default_factory=dict)
    in_doubt: set[Any] = field(default_factory=set)


NOTES: dict[Function, Notes] = {}


def notes_on(function: Function) -> Notes:
    return NOTES.setdefault(function, Notes(function))


def called(callee: Any) -> Any:
    """The Python function behind the type of a function or of a state's method, if any."""
    if isinstance(callee, types.Dispatcher):
        own = callee.dispatcher
        return own.py_func if own._can_compile and not own.locals else None  # else it converts
    key = getattr(callee, "typing_key", None)
    key = key[-1] if isinstance(key, tuple) else key
    return key if inspect.isfunction(key) else None


@functools.cache
def twin(function: Any, given: tuple[tuple[str, Origin], ...], compiler: type) -> Function:
    code, defaults = function.__code__, function.__defaults__
    made = FunctionType(code, function.__globals__, None, defaults, function.__closure__)
    made.__module__, made.__qualname__ = function.__module__, function.__qualname__
    made.__kwdefaults__ = function.__kwdefaults__
    NOTES[made] = Notes(function, dict(given))
    options = getattr(function, "_banditlab_options", {"boundscheck": True})
    extending.register_jitable(
        error_model="numpy", no_cfunc_wrapper=True, pipeline_class=compiler, **options
    )(made)
    return made

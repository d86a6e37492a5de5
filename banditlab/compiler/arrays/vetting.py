"""Refusing, by name, whatever a user's function needs that `allowed.py` doesn't list."""

import inspect
import random
import sys
from typing import Any

import numpy as np
from numba import types
from numba.core import errors, extending, ir

from banditlab.compiler.arrays.allowed import ATTRIBUTES, BY_NUMPY, FUNCTIONS
from banditlab.compiler.arrays.rules import DTYPES, SETS
from banditlab.compiler.arrays.statements import constant_in, statements_of
from banditlab.compiler.internals import UNSEEDED, overloads

_LIBRARIES = frozenset(["numpy", "scipy", "numba", *sys.stdlib_module_names]) - {"__main__"}
_GENERATORS = random.Random, np.random.RandomState, np.random.Generator, np.random.BitGenerator
# What Numba's own front end puts into a function, for `try`, comprehensions and the like.
_INSERTED = (
    "numba.core.unsafe",
    "numba.np.unsafe",
    "numba.core.inline_closurecall",
    "numba.cpython.unsafe",
    "numba.typed",
)
# The members of these are the user's own or ours, or have been checked by name.
_OPEN = (
    types.Module
    | types.BaseNamedTuple
    | types.ClassInstanceType
    | types.EnumClass
    | types.EnumMember
    | types.TypeRef
)


def _module_of(value: Any) -> str:
    is_code = inspect.isroutine(value) or isinstance(value, type)
    return str(
        getattr(value, "__module__", None) or ("builtins" if is_code else type(value).__module__)
    )


def _is_random(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_random, value))
    name = value.__name__ if inspect.ismodule(value) else _module_of(value)
    owner = getattr(value, "__self__", value)
    return isinstance(owner, _GENERATORS) or f"{name}.".startswith(("numpy.random.", "random."))


def is_from_a_library(function: Any) -> bool:
    """Not so the user's own functions, with all that they define by Numba's decorators, or ours."""
    if isinstance(function, extending._Intrinsic) or type(function).__module__.startswith("numba."):
        return False
    module = _module_of(function)
    if module.lstrip("_").partition(".")[0] not in _LIBRARIES or module.startswith(_INSERTED):
        return False
    if inspect.isfunction(function) and "__name__" not in function.__globals__:
        return False  # a private copy, whatever the user's module is called
    if (
        isinstance(function, type)
        and issubclass(function, BaseException | tuple)
        and function is not tuple
    ):
        return False
    return function in FUNCTIONS or not any(
        what is function and not _module_of(how).startswith("numba.") for what, how in overloads()
    )


def name_of(function: Any) -> str:
    module = _module_of(function).lstrip("_").partition("._")[0].removeprefix("builtins")
    return BY_NUMPY.get(function) or f"{module}.{getattr(function, '__name__', function)}".lstrip(
        "."
    )


def check_names(function: Any) -> None:
    """Raise if the IR names a library's function that isn't allowed, or random numbers."""
    for one in statements_of(function):
        if not isinstance(one, ir.Assign):
            continue
        name, value = constant_in(function, one.value)
        if name and _is_random(value):
            raise errors.TypingError(UNSEEDED, loc=one.loc)
        is_function = name and callable(value) and not isinstance(value, types.Type)
        if is_function and is_from_a_library(value) and value not in (*FUNCTIONS, np.ndarray):
            raise errors.TypingError(f"Compiled code can't use {name}.", loc=one.loc)


def refuse_with_blocks(function: Any) -> None:
    """Numba's `objmode` would run any Python, with random numbers that ignore the seed."""
    for one in statements_of(function):
        if isinstance(one, ir.EnterWith):
            raise errors.TypingError(
                "Compiled code can't use `with`. It needs no np.errstate to divide by 0 in "
                "silence, and numba.objmode would escape the seed.",
                loc=one.loc,
            )


def check_type(kind: Any) -> None:
    dtype = kind.dtype if isinstance(kind, types.Array) else types.unliteral(kind)
    if isinstance(kind, types.Array | types.Number) and dtype not in DTYPES:
        raise errors.TypingError(
            f"Compiled code has no {dtype}: use real numbers, integers or booleans."
        )
    if isinstance(kind, types.Generator):  # Numba never frees what it holds
        raise errors.TypingError(
            "Compiled code can't use a generator. Write a list, as in [x for x in …]."
        )
    if isinstance(kind, types.NumPyRandomGeneratorType):
        raise errors.TypingError(UNSEEDED)


def check_attribute(owner: Any, name: str) -> None:
    owner = owner.type if isinstance(owner, types.Optional) else owner
    if isinstance(owner, _OPEN) or not type(owner).__module__.startswith("numba."):
        return
    if isinstance(owner, types.Array) and name in BY_NUMPY:
        return
    known = [(title, text) for title, (cls, text) in ATTRIBUTES.items() if isinstance(owner, cls)]
    if not any(name in text.split() for _, text in known):
        title = known[0][0] if known else types.unliteral(owner)
        raise errors.TypingError(f"Compiled code can't use {title}.{name}.")


def _narrows(given: Any, held: Any) -> bool:
    given, held = types.unliteral(given), types.unliteral(held)
    if isinstance(given, types.BaseTuple) and isinstance(held, types.BaseTuple):
        return any(map(_narrows, given, held))
    if isinstance(given, types.List | types.Array) and held in DTYPES:
        return _narrows(given.dtype, held)
    return given in DTYPES and held in DTYPES and not np.can_cast(str(given), str(held))


def check_items(container: Any, action: str, given: list[Any]) -> None:
    """Raise if Numba would truncate what is put into a list, a set or a dict, or looked up."""
    if isinstance(container, types.DictType):
        pairs = list(zip(given, [container.key_type, container.value_type], strict=False))
    elif isinstance(container, types.List | types.ListType | SETS):
        are_places = action in ("getitem", "delitem", "pop", "mul", "imul", "add")
        is_set = isinstance(container, SETS)
        item = given[-1:] if action in ("setitem", "insert") else given[:1]
        pairs = [(one, container.dtype) for one in item if is_set or not are_places]
    else:
        return
    for item, held in pairs:
        if _narrows(item, held):
            raise errors.TypingError(
                f"This holds {types.unliteral(held)}, and is given {types.unliteral(item)}. In "
                "compiled code all items have one type: begin with 0.0 in place of 0."
            )

"""Refusing arrays that share memory in a state, since each replicate's copies of them would not."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from banditlab.compiler.arena import PythonObject
from banditlab.compiler.cells import Counter, Scalar
from banditlab.compiler.errors import KernelError
from banditlab.compiler.reach import is_users


def _arrays(value: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    value = value.array if isinstance(value, Scalar | Counter) else value
    if id(value) in seen or isinstance(value, int | float | str):
        return
    seen.add(id(value))
    fields: Any = ()
    if isinstance(value, np.ndarray):
        yield path, value
    elif isinstance(value, PythonObject):
        yield from _arrays(value.value, "", seen)
    elif isinstance(value, dict):
        fields = ((f"{path}[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, tuple | list) and not hasattr(value, "_fields"):
        fields = ((f"{path}[{k}]", item) for k, item in enumerate(value))
    elif isinstance(value, tuple) or is_users(type(value)):
        named = getattr(value, "_asdict", lambda: getattr(value, "__dict__", {}))()
        fields = ((f"{type(value).__name__}.{name}", item) for name, item in named.items())
    for name, item in fields:
        yield from _arrays(item, name, seen)


def check_overlap(state: Any) -> None:
    """One array may lie in several fields, and constant arrays may overlap each other."""
    spans = sorted((byte_bounds(x), name, id(x), x) for name, x in _arrays(state, "", set()))
    earlier: list[tuple[int, str, Any]] = []
    for (start, stop), name, _, array in spans:
        earlier = [one for one in earlier if one[0] > start]
        for _, other_name, other in earlier:
            if (array.flags.writeable or other.flags.writeable) and np.shares_memory(array, other):
                raise KernelError(
                    f"{other_name} and {name} share memory, but each replicate would get separate "
                    "copies, and a change to one would not reach the other. Keep one of them and "
                    "slice it inside the methods; or use .copy(), if they are meant to be separate"
                )
        earlier.append((stop, name, array))

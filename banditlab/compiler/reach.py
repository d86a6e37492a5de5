"""What a plain Python object of the user's can reach as it runs: its data, code and globals."""

import dis
import functools
import gc
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from banditlab.compiler.digest import release

_ATOMS = frozenset([int, float, bool, complex, str, bytes, type(None), CodeType, FrameType])
_ATOMS |= {np.float64, np.int64}
# These lead to all of a notebook, and to nothing that a policy draws from.
_DEAD_ENDS = frozenset(
    ["IPython", "asyncio", "ipykernel", "ipywidgets", "llvmlite", "logging", "matplotlib", "numba"]
)


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that some code names."""
    inner = (names_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return tuple(dict.fromkeys([*code.co_names, *(name for some in inner for name in some)]))


@functools.lru_cache(maxsize=4096)
def attributes_in(code: CodeType) -> frozenset[str]:
    """The attributes that some code reads, and its texts, which `getattr` may take.

    An `import` counts as "__import__".
    """
    steps = list(dis.get_instructions(code))
    read = {x.argval for x in steps if x.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")}
    read |= {"__import__" for step in steps if step.opname == "IMPORT_NAME"}
    inner = (attributes_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return frozenset(read).union((x for x in code.co_consts if isinstance(x, str)), *inner)


def is_users(code: type | FunctionType | ModuleType) -> bool:
    """Whether this is neither the library's, nor Python's, nor an installed package's."""
    if isinstance(code, FunctionType):  # its __module__ may be that of a function that it wraps
        return release(code.__globals__.get("__name__", code.__module__)) is None
    return release(code.__name__ if isinstance(code, ModuleType) else code.__module__) is None


class Reach:
    """A walk from some value, in an order that depends on no address."""

    def __init__(self, root: Any, *, through_code: bool = True) -> None:
        self._root, self._through_code = root, through_code
        self.bindings: list[tuple[dict[str, Any], str]] = []  # the globals that it has looked up

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """Each object once, with the latest global on the way to it; "" if there is none."""
        seen: dict[int, Any] = {}
        waiting = [("", self._root)]
        while waiting:
            name, value = waiting.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                yield name, value
                inner = [(name, x) for x in self._parts(value) if type(x) not in _ATOMS]
                if self._through_code and type(value) is FunctionType and is_users(value):
                    inner += self._globals(value.__globals__, names_in(value.__code__), set())
                waiting += reversed(inner)

    def _globals(self, scope: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[Any]:
        seen.add(id(scope))
        for name in names:
            self.bindings.append((scope, name))
            if not issubclass(type(value := scope.get(name)), ModuleType):
                yield name, value
            elif is_users(value) and id(vars(value)) not in seen:
                yield from self._globals(vars(value), names, seen)

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)  # not isinstance, which would wake a lazy proxy
        if kind in _ATOMS or issubclass(kind, ModuleType):
            return []
        if kind is FunctionType:
            own = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
            return own if self._through_code else []
        if issubclass(kind, type):
            followed = self._through_code and is_users(value)
            return [*vars(value).values(), *value.__bases__] if followed else []
        if issubclass(kind, np.ndarray):
            return list(value.flat) if value.dtype == object else []
        if issubclass(kind, dict):
            return [*dict.values(value), kind]
        if issubclass(kind, list | tuple):
            return [*value, kind]
        package = str(kind.__module__).partition(".")[0]
        if package in _DEAD_ENDS:
            return []
        # A run, unlike a description, has seeded all that it holds.
        if package == "banditlab" and not hasattr(kind, "arguments"):
            return []
        fields = getattr(value, "__dict__", None) if kind.__dictoffset__ else None
        return [fields, *gc.get_referents(value), kind]

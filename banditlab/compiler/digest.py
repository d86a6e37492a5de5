"""Digests of data and of installed code, the same in every process.

Pickle's bytes won't do: they vary with the order of sets, and with which equal objects happen to
be the same one.
"""

import copyreg
import functools
import hashlib
import importlib.metadata
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

import numba
import numpy as np

from banditlab._version import __version__


def _describe_library() -> str:
    """The version and the sources, which in a clone change under one version."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("[!.]*.py")):
        if not name.startswith(("cli/", "figures/", "widgets/")) and "/." not in name:
            digest.update((package / name).read_bytes().replace(b"\r\n", b"\n"))
    return f"{__version__} (sources {digest.hexdigest()[:12]}, Numba {numba.__version__})"


# Read on import: a later edit doesn't change the code that this process runs.
LIBRARY = _describe_library()


class Hasher:
    """Walks over values, and hashes each from the hashes of the `parts` that it is made of."""

    def __init__(self, parts: Callable[[Any], Iterable[Any]]) -> None:
        self._parts = parts
        self._open: dict[int, int] = {}  # the depth of each value being read, to cut cycles
        self._code: dict[int, tuple[Any, bytes]] = {}  # the classes, functions and modules met

    def digest(self, value: Any) -> bytes:
        if value is None or value is ... or type(value) in (bool, int, float, complex, str):
            return hashlib.sha256(ascii(value).encode()).digest()
        if type(value) in (bytes, memoryview):
            hasher = hashlib.sha256(b"bytes")
            hasher.update(value)
            return hasher.digest()
        if id(value) in self._open:
            return self.digest(("cycle", len(self._open) - self._open[id(value)]))
        if id(value) in self._code:
            return self._code[id(value)][1]
        self._open[id(value)] = len(self._open)
        if type(value) in (set, frozenset):
            digests = sorted(Hasher(self._parts).digest(item) for item in value)
        else:
            digests = [self.digest(part) for part in self._parts(value)]
        digest = hashlib.sha256(b"".join([self.digest(type(value).__name__), *digests])).digest()
        del self._open[id(value)]
        if isinstance(value, type | FunctionType | ModuleType):
            self._code[id(value)] = value, digest
        return digest


def data_parts(value: Any) -> Iterator[Any]:
    """The items of a container or an array; of any other object, what pickle would keep."""
    if type(value) in (tuple, list):
        yield from value
    elif type(value) in (dict, MappingProxyType):
        yield from value.items()
    elif type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
        yield from (str(value.dtype), value.shape, np.ravel(value).view(np.uint8).data)
    else:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(recipe, str):  # the name of a global, such as a function written in C
            module = getattr(value, "__module__", None)
            yield from (module, recipe, release(module), getattr(value, "__wrapped__", None))
        else:
            yield from (list(part) if isinstance(part, Iterator) else part for part in recipe)


def release(module_name: str | None) -> str | None:
    """What identifies a module of the library or of an installed package; None for users' own."""
    package = (module_name or "").partition(".")[0]
    if package == "banditlab":
        return LIBRARY
    file = getattr(sys.modules.get(module_name or ""), "__file__", None)
    if file is None or package == "__main__":
        return "Python" if package in sys.stdlib_module_names - {"__main__"} else None
    return _installed_release(package, file)


@functools.cache
def _installed_release(package: str, file: str) -> str | None:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    folders += [sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib")]
    folders.append(str(Path(sys.base_prefix, "DLLs")))
    path = Path(file).resolve()
    if not any(path.is_relative_to(Path(folder).resolve()) for folder in folders):
        return None
    if package in sys.stdlib_module_names:
        return "Python"
    try:
        version = importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        version = getattr(sys.modules.get(package), "__version__", "")
    # The source too, for a user's own package that is installed again under one version.
    source = path.read_bytes() if path.suffix == ".py" else b""
    return f"{version} {hashlib.sha256(source).hexdigest()}"

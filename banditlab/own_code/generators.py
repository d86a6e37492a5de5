"""NumPy's, Python's and PyTorch's generators in users' code: finding and seeding them."""

import collections
import contextlib
import functools
import hashlib
import importlib
import random
import struct
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from banditlab.compiler.reach import Reach, attributes_in, is_users, names_in
from banditlab.compiler.twisters import AT_THE_END, BYTES, memory_at, numpys_words, spare_normal

Tag = tuple[Any, ...]  # of whole numbers and texts; it names one stream
NUMPYS: Any = np.random.rand.__self__  # type: ignore[attr-defined]
PYTHONS: Any = random.random.__self__  # type: ignore[attr-defined]
# The packages that draw nothing, and the names by which code may get at one that does.
_CALM = tuple(
    f"{package}."
    for package in """abc banditlab bisect builtins collections copy dataclasses enum functools
    heapq itertools math numbers numpy operator scipy.linalg scipy.special types
    typing""".split()  # noqa: SIM905
)
_ESCAPES = frozenset(["random", "matlib", "agent", "__import__", "eval", "exec", "globals"])
_DATA = int, float, str, np.ndarray, np.generic, list, tuple, dict


def bits_of(tag: Tag) -> bytes:
    return hashlib.sha256(repr(tag).encode()).digest()


@functools.cache
def check_layouts() -> None:
    """Before any generator's memory is written, see that it reads as the public methods say."""
    legacy, twister, source = np.random.RandomState(0), np.random.MT19937(0), np.random.SFC64(0)
    legacy.set_state({**legacy.get_state(legacy=False), "has_gauss": 1, "gauss": np.pi})
    words = twister.state["state"]
    expected = [
        (spare_normal(legacy), struct.pack("i4xd", 1, np.pi)),
        (numpys_words(twister), words["key"].tobytes() + struct.pack("i", words["pos"])),
        (memory_at(source.ctypes.state_address, 32), source.state["state"]["state"].tobytes()),
    ]
    if any(memory.tobytes() != known for memory, known in expected):
        raise RuntimeError(f"banditlab can't seed the generators of NumPy {np.__version__}")


def _is_torchs(value: Any) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Generator", ()))


def _torchs_own(reached: Iterable[Any]) -> dict[Tag, Any]:
    """PyTorch's global generator, if it is imported or this code is about to import it."""
    code = (x.__code__ for x in reached if type(x) is FunctionType and is_users(x))
    if any(name.partition(".")[0] == "torch" for one in code for name in names_in(one)):
        with contextlib.suppress(ImportError):
            importlib.import_module("torch")
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    return {} if generator is None else {("torch",): generator}


def _has_state(value: Any) -> bool:
    """Whether this is a generator. A `Generator` is but the face of its `BitGenerator`."""
    kinds = random.Random, np.random.RandomState, np.random.BitGenerator
    return issubclass(type(value), kinds) or _is_torchs(value)


def generators_in(reach: Iterable[tuple[str, Any]]) -> dict[Tag, Any]:
    """By name, all but the two global ones, which `seeded` looks after."""
    skipped = {id(NUMPYS), id(PYTHONS), id(np.random.mtrand.get_bit_generator())}
    found, counts = {}, collections.Counter[str]()
    for name, value in reach:
        if _has_state(value) and id(value) not in skipped:
            if isinstance(value, random.SystemRandom):
                raise TypeError(
                    f"{name or 'a generator in your code'} is a SystemRandom, which takes no seed, "
                    "so the run could not be repeated: use random.Random()"
                )
            found[name, counts[name]] = value
            counts[name] += 1
    return found


def _memory_of(generator: Any) -> memoryview | None:
    """A `RandomState` has only a spare normal: its bit generator is found in its own right."""
    check_layouts()
    if isinstance(generator, np.random.RandomState):
        return spare_normal(generator)
    return numpys_words(generator) if isinstance(generator, np.random.MT19937) else None


def reseed(generator: Any, tag: Tag) -> None:
    seed = int.from_bytes(bits_of(tag))
    if isinstance(generator, random.Random):
        generator.seed(seed)
    elif _is_torchs(generator):
        generator.manual_seed(seed % (1 << 63))
    elif isinstance(generator, np.random.RandomState):
        set_state(generator, bytes(16))
    elif isinstance(generator, np.random.MT19937):
        set_state(generator, hashlib.shake_128(bits_of(tag)).digest(BYTES) + AT_THE_END)
    else:  # with the seed sequence too, from which it may spawn
        generator.__setstate__(type(generator)(seed).__getstate__())


def state_of(generator: Any) -> Any:
    """A value that is equal to an earlier one unless the generator has drawn since."""
    if (memory := _memory_of(generator)) is not None:
        return memory.tobytes()
    if _is_torchs(generator):
        return generator.get_state().numpy().tobytes()
    return generator.getstate() if isinstance(generator, random.Random) else _State(generator)


def set_state(generator: Any, state: Any) -> None:
    if (memory := _memory_of(generator)) is not None:
        memory[:] = state
    elif _is_torchs(generator):
        generator.set_state(sys.modules["torch"].from_numpy(np.frombuffer(state, np.uint8).copy()))
    else:
        generator.__setstate__(state.parts if isinstance(state, _State) else state)


class _State:
    """A bit generator's, which may hold arrays, and so can't be compared as it is."""

    def __init__(self, generator: Any) -> None:
        self.parts = generator.__getstate__()
        self.spawned = getattr(generator.seed_seq, "n_children_spawned", 0)

    def __eq__(self, other: Any) -> bool:
        return (repr(self.parts[0]), self.spawned) == (repr(other.parts[0]), other.spawned)


def _is_calm(value: Any) -> bool:
    """Whether this object, apart from all that it reaches, is sure not to draw."""
    if type(value) is FunctionType and is_users(value):
        return _ESCAPES.isdisjoint({*names_in(value.__code__), *attributes_in(value.__code__)})
    owner = value if issubclass(type(value), type | FunctionType | ModuleType) else type(value)
    if isinstance(owner, type) and is_users(owner):
        return True
    name = str(owner.__name__ if isinstance(owner, ModuleType) else owner.__module__).lstrip("_")
    return f"{name}.".startswith(_CALM) and not name.startswith("numpy.random")


class OuterGenerators:
    """Those that some code reaches, but that no copy of it takes along, such as a module's."""

    def __init__(self, code: Any, copy: Any = None) -> None:
        """`copy` is a deep copy of `code`. Without one, all that `code` holds counts too."""
        reached = list(reach := Reach(code))
        self.by_name = generators_in(reached)
        if copy is not None and self.by_name:
            both = set(map(id, generators_in(Reach(copy)).values()))
            self.by_name = {k: one for k, one in self.by_name.items() if id(one) in both}
        bound = {(id(x), name): (x, name, x[name]) for x, name in reach.bindings if name in x}
        values = [value for _, _, value in bound.values()]
        libraries = [x for x in values if issubclass(type(x), ModuleType) and not is_users(x)]
        # False where the code evidently draws nothing, and so needs no time spent on seeding.
        self.may_draw = not all(map(_is_calm, [*libraries, *(value for _, value in reached)]))
        if self.may_draw:
            self.by_name |= _torchs_own(value for _, value in reached)
        self._bound = [one for one in bound.values() if not issubclass(type(one[2]), _DATA)]
        self._scopes = list({id(x): (x, len(x)) for x, _ in reach.bindings}.values())

    def is_current(self) -> bool:
        """False once a cell has added a global, or bound one anew that the code reads."""
        for scope, size in self._scopes:
            if len(scope) != size:
                return False
        for scope, name, value in self._bound:  # noqa: SIM110 (this is quicker, and in each round)
            if scope.get(name) is not value:
                return False
        return True

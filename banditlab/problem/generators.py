"""NumPy's and Python's generators in users' code: finding them, and giving them other numbers."""

import collections
import hashlib
import random
from collections.abc import Iterable
from types import FunctionType
from typing import Any

import numpy as np

from banditlab.compiler.reach import Reach
from banditlab.compiler.twisters import AT_THE_END, BYTES, numpys_words, spare_normal

Tag = tuple[Any, ...]  # of whole numbers and texts; it names one stream
NUMPYS: Any = np.random.rand.__self__  # type: ignore[attr-defined]
PYTHONS: Any = random.random.__self__  # type: ignore[attr-defined]


def bits_of(tag: Tag) -> bytes:
    return hashlib.sha256(repr(tag).encode()).digest()


def _has_state(value: Any) -> bool:
    """Whether this is a generator. A `Generator` is but the face of its `BitGenerator`."""
    return issubclass(type(value), random.Random | np.random.RandomState | np.random.BitGenerator)


def generators_in(reach: Iterable[tuple[str, Any]]) -> dict[Tag, Any]:
    """By name, all but the two global ones, which `seeded` looks after."""
    skipped = {id(NUMPYS), id(PYTHONS), id(np.random.get_bit_generator())}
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
    if isinstance(generator, np.random.RandomState):
        return spare_normal(generator)
    return numpys_words(generator) if isinstance(generator, np.random.MT19937) else None


def reseed(generator: Any, tag: Tag) -> None:
    seed = int.from_bytes(bits_of(tag))
    if isinstance(generator, random.Random):
        generator.seed(seed)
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
    return generator.getstate() if isinstance(generator, random.Random) else _State(generator)


def set_state(generator: Any, state: Any) -> None:
    if (memory := _memory_of(generator)) is not None:
        memory[:] = state
    else:
        generator.__setstate__(state.parts if isinstance(state, _State) else state)


class _State:
    """A bit generator's, which may hold arrays, and so can't be compared as it is."""

    def __init__(self, generator: Any) -> None:
        self.parts = generator.__getstate__()
        self.spawned = getattr(generator.seed_seq, "n_children_spawned", 0)

    def __eq__(self, other: Any) -> bool:
        return (repr(self.parts[0]), self.spawned) == (repr(other.parts[0]), other.spawned)


class OuterGenerators:
    """Those that some code reaches, but that no copy of it takes along, such as a module's."""

    def __init__(self, code: Any, copy: Any = None) -> None:
        """`copy` is a deep copy of `code`. Without one, all that `code` holds counts too."""
        reach = Reach(code)
        self.by_name = generators_in(reach)
        if copy is not None and self.by_name:
            both = set(map(id, generators_in(Reach(copy)).values()))
            self.by_name = {k: one for k, one in self.by_name.items() if id(one) in both}
        ways = (FunctionType, np.random.Generator)
        self._bound = [
            (scope, name, value)
            for scope, name in reach.bindings
            if issubclass(type(value := scope.get(name)), ways) or _has_state(value)
        ]

    def is_current(self) -> bool:
        """False once a cell has bound one of their names anew."""
        return all(scope.get(name) is value for scope, name, value in self._bound)

"""Where NumPy's and Python's Mersenne Twisters keep their states.

Their own methods take 5 to 100 µs to seed, save or restore one, which is many plain Python rounds.
"""

import ctypes
import functools
import random
import struct

import numpy as np

WORDS = 624  # of a twister, which also has its position among them
BYTES = 4 * WORDS
AT_THE_END = struct.pack("i", WORDS)


def memory_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


def _offset(holder: object, known: bytes) -> int:
    """Where an object keeps these bytes, so that its layout is seen and not assumed."""
    offset = ctypes.string_at(id(holder), type(holder).__basicsize__).find(known)
    if offset < 0:
        raise RuntimeError(f"banditlab can't seed {type(holder).__name__} on this Python and NumPy")
    return offset


@functools.cache
def _offsets() -> tuple[int, int]:
    legacy, python = np.random.RandomState(0), random.Random(0)
    legacy.set_state({**legacy.get_state(legacy=False), "has_gauss": 1, "gauss": np.pi})
    *words, position = python.getstate()[1]
    spare = _offset(legacy, struct.pack("d", np.pi)) - 8  # a flag comes before the number
    return spare, _offset(python, struct.pack(f"i{WORDS}I", position, *words))


def numpys_words(twister: np.random.MT19937) -> memoryview:
    """The words, and then the position."""
    return memory_at(twister.ctypes.state_address, BYTES + 4)


def spare_normal(legacy: np.random.RandomState) -> memoryview:
    """All zeros if it has none."""
    return memory_at(id(legacy) + _offsets()[0], 16)


def pythons_words(generator: random.Random) -> memoryview:
    """The position, and then the words."""
    return memory_at(id(generator) + _offsets()[1], BYTES + 4)

"""The random numbers from which a suite makes an instance.

They come from our counter-based generator, through arithmetic that is exact on every machine, so
no release of NumPy can change them.
"""

import hashlib
from typing import Any

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.envs.environment import lengths
from banditlab.kernels.random import seed_key, split

DECIMALS = 4  # of an instance's numbers, which people read in scripts


class Draws:
    """The stream with this name."""

    def __init__(self, name: str) -> None:
        self._key = seed_key(int.from_bytes(hashlib.sha256(name.encode()).digest()[:7]))
        self._drawn = 0

    def uniform(self, low: float, high: float, *shape: int) -> Array:
        positions: Any = self._drawn + np.arange(np.prod(shape, dtype=np.int64))
        self._drawn += len(positions)
        bits: Any = split(self._key, positions)
        shares = ((bits >> np.uint64(12)) + 0.5) * 2.0**-52
        values: Array = np.round(low + (high - low) * shares, DECIMALS).reshape(shape)
        return values

    def order(self, count: int) -> Integers:
        """A permutation."""
        return np.argsort(self.uniform(0, 1e6, count), kind="stable")

    def directions(self, count: int, dim: int) -> Array:
        """Rows that are uniform on the unit sphere: points of a cube, if they lie in its ball."""
        found = np.zeros((0, dim))
        while len(found) < count:
            points = self.uniform(-1, 1, 4 * count, dim)
            size = lengths(points)
            found = np.vstack([found, (points / size[:, None])[(size > 0.1) & (size <= 1)]])
        return found[:count]


def rounded(values: Array) -> Array:
    """Towards zero, so that no vector grows longer."""
    units: Array = np.trunc(values * 10**DECIMALS) + 0.0  # which turns −0 into 0
    return units / float(10**DECIMALS)

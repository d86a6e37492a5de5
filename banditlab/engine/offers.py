"""The part of the tape that says which arms are on offer.

There are two classes with the same methods, so a run without missing arms holds no code for them.
"""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Booleans
from banditlab.compiler.arena import shared
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import state
from banditlab.compiler.flags import all_true, as_flags
from banditlab.envs.availability import chances_of_being_first
from banditlab.kernels.lanes import largest
from banditlab.kernels.random import Key, random_at
from banditlab.problem.turn import Turn

OFFER_STREAM = 0x0FFE2


@state
class AllArms(NamedTuple):
    def available(self, i: int, n_arms: int) -> Any:
        return all_true(n_arms)

    def to_fill(self, i: int, n_arms: int) -> Any:
        return all_true(n_arms)

    def told(self, turn: Turn, i: int) -> Turn:
        return turn

    def best(self, i: int, means: Array) -> float:
        return largest(means)

    def draw(self, i: int, key: Key, t: int, drawn: Counter) -> None:
        pass

    def is_empty(self, i: int) -> bool:
        return False

    def forget(self) -> None:
        pass


@state
class SomeArms(NamedTuple):
    masks: Booleans  # position × K
    chances: Array
    firsts: Array  # an arm's chance while none before it is on offer

    def available(self, i: int, n_arms: int) -> Any:
        return as_flags(self.masks[i])

    def to_fill(self, i: int, n_arms: int) -> Any:
        return self.masks[i]

    def told(self, turn: Turn, i: int) -> Turn:
        return turn.among(self.masks[i])

    def best(self, i: int, means: Array) -> float:
        best = -np.inf
        for arm in range(len(means)):
            best = max(best, means[arm] if self.masks[i, arm] else -np.inf)
        return best

    def draw(self, i: int, key: Key, t: int, drawn: Counter) -> None:
        random, found = random_at(key, t, drawn), False
        for arm in range(len(self.chances)):
            chance = self.chances[arm] if found else self.firsts[arm]
            offered = self.masks[i, arm] = random.uniform() < chance
            found |= offered

    def is_empty(self, i: int) -> bool:
        found = False
        for arm in range(len(self.chances)):
            found |= self.masks[i, arm]
        return not found

    def forget(self) -> None:
        self.masks[:] = True


def some_arms(chances: Array | None, length: int, n_arms: int) -> SomeArms:
    """Without `chances`, all arms are on offer until the user's `draw` takes some away."""
    chances = np.ones(n_arms) if chances is None else chances
    masks = np.ones((length, n_arms), bool)
    return SomeArms(masks, shared(chances), shared(chances_of_being_first(chances)))

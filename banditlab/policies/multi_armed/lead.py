"""Skipping an index policy's comparison of all arms, in rounds whose outcome is already certain."""

from math import inf
from typing import NamedTuple

from banditlab.base.arrays import Array
from banditlab.compiler.cells import Counter, Scalar
from banditlab.compiler.decorators import state

_NONE = -1


@state
class Lead(NamedTuple):
    """For the index  mean_a + level(t) · spread_a,  where the level never falls with t.

    While only one arm learns, its index at the first round of a span bounds its later ones from
    below, and the others' at the last round bound theirs from above. Rounding is monotone, so an
    arm that leads by these bounds is exactly the one that the full comparison would choose.
    """

    arm: Counter
    first: Counter
    last: Counter
    level: Scalar  # at the first round
    rival: Scalar  # the others' largest index at the last round

    def holds(self, t: int, mean: Array, spread: Array) -> bool:
        if not self.first.value <= t <= self.last.value:
            return False
        arm = self.arm.value
        return bool(mean[arm] + self.level.value * spread[arm] > self.rival.value)

    def repeated(self, arm: int) -> bool:
        """Note the winner of a full comparison. True if it won the last one too."""
        again = 0 <= arm == self.arm.value
        self.arm.value, self.last.value = arm, _NONE
        return again

    def claim(
        self, span: tuple[int, int], levels: tuple[float, float], mean: Array, spread: Array
    ) -> None:
        rival = -inf
        for a in range(len(mean)):
            if a != self.arm.value:
                rival = max(rival, mean[a] + levels[1] * spread[a])
        self.first.value, self.last.value = span
        self.level.value, self.rival.value = levels[0], rival

    def learnt(self, arm: int) -> None:
        if arm != self.arm.value:
            self.last.value = _NONE


def new_lead() -> Lead:
    return Lead(Counter(), Counter(), Counter(_NONE), Scalar(), Scalar())

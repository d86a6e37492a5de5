"""The few places at which the likelihood-ratio test can best split an arm's rewards in two.

With S_s the sum of the first s rewards, the statistic is a convex function of the point (s, S_s).
Its maximum is thus at a corner of those points' convex hull, and a point inside the hull never
matters again. A random walk of n steps has about 2 ln n corners, so the test stays exact at that
cost in time and memory. The idea is that of the FOCuS detector (Romano, Eckley, Fearnhead and
Rigaill 2023).
"""

from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.compiler.decorators import state

# On each side of the hull. It takes a smooth and nearly noiseless drift to have more.
MOST_CORNERS = 64


@state
class SplitPoints(NamedTuple):
    """For each arm, the corners of the hull's lower side (0) and upper side (1), left to right."""

    corners: Integers  # K × 2: how many there are
    s: Array  # K × 2 × MOST_CORNERS
    S: Array

    def clear(self, arm: int) -> None:
        self.corners[arm, 0] = self.corners[arm, 1] = 0

    def add(self, arm: int, new_s: float, new_S: float) -> None:
        for side in range(2):
            s, S, m = self.s[arm, side], self.S[arm, side], self.corners[arm, side]
            while m >= 2:
                before = (S[m - 1] - S[m - 2]) * (new_s - s[m - 1])
                after = (new_S - S[m - 1]) * (s[m - 1] - s[m - 2])
                if after < before if side else after > before:  # the last point is still a corner
                    break
                m -= 1
            if m == MOST_CORNERS:
                m //= 2
                for i in range(m):
                    s[i], S[i] = s[2 * i], S[2 * i]
            s[m], S[m], self.corners[arm, side] = new_s, new_S, m + 1


def new_split_points(n_arms: int) -> SplitPoints:
    shape = n_arms, 2, MOST_CORNERS
    return SplitPoints(np.zeros(shape[:2], np.int64), np.zeros(shape), np.zeros(shape))

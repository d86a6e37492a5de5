"""What makes late feedback count for the round that was played, whenever it arrives.

A discount or a window only needs a reward's age, which a `Clock` tells. A test for a change, or any
step that depends on the steps before it, needs the rewards in the order of play, which `InOrder`
restores. Where no feedback can be late, both stand aside, and each call is simply the next round.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.base.memory import require_memory
from banditlab.compiler.arena import PythonObject, walk
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import kernel, state
from banditlab.kernels.linalg import assign
from banditlab.problem.problem import Problem
from banditlab.problem.turn import Turn

NEW = -1  # in place of an age: the round has yet to pass
NO_FEEDBACK = -1  # in place of an arm
_ROUND, _ARM, _REWARD, _FEATURES = range(4)


@state
class Clock(NamedTuple):
    """Counts the rounds that have passed. One passes with its feedback, or as the next begins."""

    late: bool
    now: Counter  # the latest round that has passed
    latest: Counter  # the latest round that has begun

    def begin(self, t: int) -> int:
        """Round t has begun. Returns how many earlier ones must now pass without feedback."""
        if not self.late:
            return 0
        self.latest.value = max(self.latest.value, t)
        return self.end(self.latest.value - 1)

    def end(self, t: int) -> int:
        """The same once round t is over."""
        if not self.late:
            return 0
        rounds = max(min(t, self.latest.value) - self.now.value, 0)
        self.now.value += rounds
        return rounds

    def age(self, t: int) -> int:
        """After `begin`: the rounds that have passed since round t; or `NEW`, and it passes."""
        if self.late and t <= self.now.value:
            return self.now.value - t
        self.now.value = t
        return NEW

    def younger(self, age: int) -> int:
        """The next place to try in a window, for a reward whose own round has one already."""
        if age == 0:
            if self.now.value > self.latest.value:
                raise ValueError(
                    "where feedback may be late, a window holds one reward for each round: a "
                    "wrapper must not update its policy more often than that"
                )
            self.now.value += 1
        return age - 1


@state
class InOrder(NamedTuple):
    """Holds feedback back until that of every earlier round has come.

    Some never comes. So when there is no more room, the missing rounds are passed over, and if
    their feedback does come after all, it is due at once.
    """

    late: bool
    settled: Counter  # the latest round that was due
    size: Counter
    held: Array  # a binary heap of rows: the round, the arm, the reward and any features

    def is_due(self, t: int) -> bool:
        """Whether round t's feedback is to be used now. If not, `hold` it."""
        if self.late and t > self.settled.value + 1:
            return False
        self.settled.value = max(self.settled.value, t)
        return True

    def hold(self, t: int, arm: int, reward: float) -> Array:
        """Returns the room for its features."""
        held, k = self.held, self.size.value % len(self.held)
        self.size.value = k + 1
        while k > 0 and t < held[(k - 1) >> 1, _ROUND]:
            self.swap(k, (k - 1) >> 1)
            k = (k - 1) >> 1
        held[k, _ROUND], held[k, _ARM], held[k, _REWARD] = t, arm, reward
        return held[k, _FEATURES:]

    def has_due(self) -> bool:
        n = self.size.value
        return n > 0 and (n >= len(self.held) or self.held[0, _ROUND] <= self.settled.value + 1)

    def release(self) -> tuple[int, int, float, Array]:
        """The round, arm, reward and features of the oldest feedback that is held."""
        held, k, child = self.held, 0, 1
        n = self.size.value = (self.size.value - 1) % len(held)
        self.swap(0, n)
        while child < n:
            if child + 1 < n and held[child + 1, _ROUND] < held[child, _ROUND]:
                child += 1
            if held[k, _ROUND] <= held[child, _ROUND]:
                break
            self.swap(k, child)
            k, child = child, 2 * child + 1
        t = int(held[n, _ROUND])
        self.settled.value = max(self.settled.value, t)
        return t, int(held[n, _ARM]), held[n, _REWARD], held[n, _FEATURES:]

    def swap(self, i: int, j: int) -> None:
        for c in range(self.held.shape[1]):
            self.held[i, c], self.held[j, c] = self.held[j, c], self.held[i, c]


@kernel
def learn_in_order(model: Any, turn: Turn, arm: int, reward: float) -> None:
    """Pass a round through a linear model's `queue` to its `learn(action, reward)`."""
    queue = model.queue
    if not queue.is_due(turn.t):
        room = queue.hold(turn.t, arm, reward)
        if arm != NO_FEEDBACK:
            assign(room, turn.actions[arm], 1.0)
    elif arm != NO_FEEDBACK:
        model.learn(turn.actions[arm], reward)
    while queue.has_due():
        _, arm, reward, action = queue.release()
        if arm != NO_FEEDBACK:
            model.learn(action, reward)


def new_clock(problem: Problem, *, needed: bool = True) -> Clock:
    return Clock(needed and problem.waiting_room > 0, Counter(), Counter())


def in_order(problem: Problem, features: int = 0, *, needed: bool = True) -> InOrder:
    rows, columns = needed * problem.waiting_room + 1, _FEATURES + features
    require_memory(8 * rows * columns, "The feedback that waits its turn", "use a shorter delay")
    return InOrder(rows > 1, Counter(), Counter(), np.zeros((rows, columns)))


def parts_of(first: Any) -> Iterator[Any]:
    """A state and everything in it, with the attributes of its plain Python policies."""
    plain = [part.value for part in walk(first) if isinstance(part, PythonObject)]
    return walk([first, *(list(getattr(one, "__dict__", {}).values()) for one in plain)])


def counts_rounds(first: Any) -> bool:
    """Whether this state was made for one `waiting_room`."""
    return any(isinstance(part, Clock | InOrder) for part in parts_of(first))

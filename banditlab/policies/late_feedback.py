"""Late feedback, as a state around a policy's own.

The runner's step stays the same. Its `update` puts the feedback aside, and the policy inside gets
the call that it would have had, once that is due. A run without a delay has none of this code.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Booleans, Integers
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import is_built_in, state
from banditlab.compiler.methods import has_method
from banditlab.compiler.state_types import read_only
from banditlab.kernels.random import Random, random_at
from banditlab.policies.python_policy import PythonPolicyState
from banditlab.problem.arrival import Arrival
from banditlab.problem.problem import Problem
from banditlab.problem.turn import Turn, new_turn

_DELAY_STREAM = 1 << 40  # within a round's random numbers, which all policies share


@state
class DueQueue(NamedTuple):
    """Hands out slots, and gives them back by the round that they are due, the oldest first."""

    slots: Integers  # a binary heap of those in use, and then the free ones
    used: Counter
    due: Integers  # by slot
    played: Integers

    def precedes(self, a: int, b: int) -> bool:
        if self.due[a] == self.due[b]:
            return bool(self.played[a] < self.played[b])
        return bool(self.due[a] < self.due[b])

    def push(self, played: int, due: int) -> int:
        k = self.used.value
        if k == len(self.slots):
            raise ValueError("more feedback is on its way than there is room for")
        slot = self.slots[k]
        self.played[slot], self.due[slot] = played, due
        while k > 0 and self.precedes(slot, self.slots[(k - 1) >> 1]):
            self.slots[k] = self.slots[(k - 1) >> 1]
            k = (k - 1) >> 1
        self.slots[k] = slot
        self.used.value += 1
        return int(slot)

    def has_due(self, t: int) -> bool:
        """Whether `slots[0]` is due by round t."""
        return self.used.value > 0 and bool(self.due[self.slots[0]] <= t)

    def pop(self) -> None:
        """Free `slots[0]`."""
        n = self.used.value = self.used.value - 1
        freed, moved, k, child = self.slots[0], self.slots[n], 0, 1
        while child < n:
            if child + 1 < n and self.precedes(self.slots[child + 1], self.slots[child]):
                child += 1
            if self.precedes(moved, self.slots[child]):
                break
            self.slots[k] = self.slots[child]
            k, child = child, 2 * child + 1
        self.slots[k] = moved
        self.slots[n] = freed


@state
class Waiting(NamedTuple):
    """For each slot, the arguments of one `update`. Features that never change take no room."""

    arms: Integers
    rewards: Array
    propensities: Array
    keys: Any
    drawn: Integers
    columns: Array  # slot × d × K
    contexts: Array
    available: Booleans

    def keep(self, slot: int, turn: Turn, arm: int, reward: float, propensity: float) -> None:
        self.arms[slot], self.rewards[slot], self.propensities[slot] = arm, reward, propensity
        self.keys[slot], self.drawn[slot] = turn.random.key, turn.random.drawn.value
        for j in range(self.columns.shape[1]):
            for a in range(self.columns.shape[2]):
                self.columns[slot, j, a] = turn.actions[a, j]
        for j in range(self.contexts.shape[1]):
            self.contexts[slot, j] = turn.context[j]
        for a in range(self.available.shape[1]):
            self.available[slot, a] = turn.available[a]

    def turn(self, slot: int, t: int, now: Turn, drawn: Counter) -> Turn:
        actions = read_only(self.columns[slot].T) if self.columns.shape[1] else now.actions
        context = read_only(self.contexts[slot]) if self.contexts.shape[1] else now.context
        drawn.value = self.drawn[slot]
        turn = new_turn(t, now.n_arms, actions, context, Random(self.keys[slot], drawn))
        turn = turn.among(self.available[slot]) if self.available.shape[1] else turn
        return turn.chosen_with(self.propensities[slot])


@state(delegates="inner")
class LateFeedback(NamedTuple):
    inner: Any
    arrival: Arrival
    queue: DueQueue
    waiting: Waiting
    drawn: Counter

    def update(self, turn: Turn, arm: int, reward: float) -> None:
        queue, waiting = self.queue, self.waiting
        random = random_at(turn.random.stream(_DELAY_STREAM).key, 0, self.drawn)
        slot = queue.push(turn.t, self.arrival.due(turn.t, random))
        waiting.keep(slot, turn, arm, reward, self.inner.propensity(turn, arm))
        while queue.has_due(turn.t):
            slot = queue.slots[0]
            then = waiting.turn(slot, queue.played[slot], turn, self.drawn)
            self.inner.update(then, waiting.arms[slot], waiting.rewards[slot])
            queue.pop()  # only now, so that a failing update can be tried again to find its line


@state(delegates="inner")
class TimelyFeedback(NamedTuple):
    """Fills in `turn.propensity`, so that a policy written for delays also plays without one."""

    inner: Any
    selected: Counter  # the latest round in which it chose

    def select(self, turn: Turn) -> Any:
        self.selected.value = turn.t
        return self.inner.select(turn)

    def update(self, turn: Turn, arm: int, reward: float) -> None:
        propensity = turn.propensity
        if math.isnan(propensity) and turn.t == self.selected.value:
            propensity = self.inner.propensity(turn, arm)
        self.inner.update(turn.chosen_with(propensity), arm, reward)


def check_takes_late_feedback(policies: Mapping[str, Any]) -> None:
    if refusing := [label for label, one in policies.items() if not one.takes_late_feedback]:
        raise ValueError(
            f"{', '.join(refusing)} can't take late feedback: use delay=0, or other policies. A "
            "policy of your own opts in with takes_late_feedback = True, if its update reads "
            "nothing that select leaves behind"
        )


def check_states_propensity(label: str, policy: Any, first: Any) -> None:
    """Without one, an inner policy would divide a late reward by the latest round's probability."""
    plain = isinstance(first, PythonPolicyState)
    stated = hasattr(first.player.value, "propensity") if plain else has_method(first, "propensity")
    if policy.divides_by_propensity and not stated:
        raise ValueError(
            f"{label} wraps a policy that divides late feedback by turn.propensity: give the "
            "wrapper's state a method propensity(turn, arm), or use no delay"
        )


def without_delay(policy: Any, first: Any) -> Any:
    """The state to play. Built-in policies know their own propensity, and so are left alone."""
    own = isinstance(first, PythonPolicyState) or not is_built_in(type(first))
    needed = own and policy.takes_late_feedback and has_method(first, "propensity")
    return TimelyFeedback(first, Counter()) if needed else first


class Room(NamedTuple):
    """The size of the feedback that may be on its way."""

    slots: int
    columns: tuple[int, int]
    context: int
    flags: int  # of the arms on offer

    @property
    def bytes(self) -> int:
        numbers = 8 + self.columns[0] * self.columns[1] + self.context
        return self.slots * (8 * numbers + self.flags)


def room_for(arrival: Arrival, problem: Problem, *, one_scene: bool, missing_arms: bool) -> Room:
    slots = arrival.most_waiting()
    slots = min(slots, problem.horizon or slots) + 1  # one more, for trying a failed update again
    rows = problem.dim if problem.kind == "actions" and not one_scene else 0
    context = {"arms": 1, "actions": 0, "contexts": problem.dim}[problem.kind]
    flags = problem.n_arms * missing_arms
    return Room(slots, (rows, problem.n_arms), 0 if one_scene else context, flags)


def with_delay(first: Any, arrival: Arrival, room: Room) -> LateFeedback:
    def each(*shape: int, dtype: Any = np.float64) -> Any:
        return np.zeros((room.slots, *shape), dtype)

    queue = DueQueue(np.arange(room.slots), Counter(), each(dtype=np.int64), each(dtype=np.int64))
    waiting = Waiting(
        arms=each(dtype=np.int64),
        rewards=each(),
        propensities=each(),
        keys=each(dtype=np.uint64),
        drawn=each(dtype=np.int64),
        columns=each(*room.columns),
        contexts=each(room.context),
        available=each(room.flags, dtype=bool),
    )
    return LateFeedback(first, arrival, queue, waiting, Counter())

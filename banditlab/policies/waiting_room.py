"""How many rewards a policy may have to hold back, to read them in the order of play.

A simulation knows its delay. An agent can't tell slow feedback from feedback that will never come,
so it waits for `PATIENCE` later rewards, and for more once it has seen feedback that slow.
"""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

from banditlab.compiler.arena import walk
from banditlab.policies.round_order import InOrder
from banditlab.problem.arrival import Arrival
from banditlab.problem.problem import Problem

PATIENCE = 1024


def with_room(problem: Problem, room: int) -> Problem:
    return dataclasses.replace(problem, waiting_room=room)


def room_under(arrival: Arrival, horizon: int | None) -> int:
    """0 without a delay, and 1 if feedback keeps its order."""
    if arrival.rate == math.inf:
        return int(arrival.most_waiting() > 1)
    # Some reward is overtaken by this many with a chance below e⁻⁴⁰ a round.
    room = math.ceil(40 / arrival.rate)
    return min(room, horizon or room)


def keeps_order(first: Any) -> bool:
    return any(isinstance(part, InOrder) and part.late for part in walk(first))


def room_in_agent(room: int, t: int, pending: Iterable[int], answered: int | None) -> int:
    """The room needed after round t, for these open decisions, the oldest first."""
    if room < PATIENCE:  # it grows on demand, since each call copies the agent's memory
        return max(room, min(1 << (t + 1 - next(iter(pending))).bit_length(), PATIENCE))
    is_slow = answered is not None and 2 * (t - answered) > room
    return 2 * room if is_slow else room  # so one straggler costs little

"""The parameters that a user's sequence gives, with whatever it draws seeded round by round."""

import weakref
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.envs.environment import Environment
from banditlab.envs.events import Event, Follow
from banditlab.own_code.generators import OuterGenerators
from banditlab.own_code.kept_code import KeptCode
from banditlab.own_code.seeded import seeded
from banditlab.problem.description import holds_users_code

E = TypeVar("E", bound=Event)
_outer: dict[int, OuterGenerators] = {}  # by the id of a living event
_drawing: set[int] = set()
_code: dict[int, KeptCode] = {}
_on_kept_code: dict[int, Follow] = {}


def _forget(key: int) -> None:
    for table in (_outer, _code, _on_kept_code):
        table.pop(key, None)
    _drawing.discard(key)


def keeping_sequence(event: E, others: Iterable[Event] = ()) -> E:
    """The event; or if it follows the user's code, a copy that keeps that code as it now stands.

    If one of `others` has kept the same sequence, the copy shares its code.
    """
    if not (isinstance(event, Follow) and holds_users_code(event)):
        return event
    same = (one for one in others if getattr(one, "sequence", None) is event.sequence)
    own = event.replace()
    _code[id(own)] = next(filter(None, map(sequence_code, same)), None) or KeptCode(event.sequence)
    weakref.finalize(own, _forget, id(own))
    return own


def sequence_code(event: Event) -> KeptCode | None:
    return _code.get(id(event))


def followed(event: Follow, env: Environment, origin: Array, rounds: Integers, seed: int) -> Array:
    if (code := sequence_code(event)) and not code.is_current():
        if id(event) not in _on_kept_code:
            _on_kept_code[id(event)] = code.in_force(event)
        event = _on_kept_code[id(event)]
    if (key := id(event)) not in _outer:
        weakref.finalize(event, _forget, key)
    if key not in _outer or not _outer[key].is_current():
        _outer[key] = OuterGenerators(event.sequence)

    def thetas(some: Integers) -> tuple[Array, bool]:
        tag = "follow", seed, int(some[0])
        return seeded(tag, _outer[key], event.thetas, env, origin, some)

    if key not in _drawing:  # most sequences draw nothing, and are quicker all at once
        path, drew = thetas(rounds)
        if drew:
            _drawing.add(key)
        if not drew or len(rounds) == 1:
            return path
    return np.concatenate([thetas(one)[0] for one in rounds[:, None]])

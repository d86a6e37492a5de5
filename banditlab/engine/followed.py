"""The parameters that a user's sequence gives, with whatever it draws seeded round by round."""

import weakref

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.envs.environment import Environment
from banditlab.envs.events import Follow
from banditlab.own_code.generators import OuterGenerators
from banditlab.own_code.seeded import seeded

_outer: dict[int, OuterGenerators] = {}  # by the id of a living event
_drawing: set[int] = set()


def _forget(key: int) -> None:
    _outer.pop(key, None)
    _drawing.discard(key)


def followed(event: Follow, env: Environment, origin: Array, rounds: Integers, seed: int) -> Array:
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

"""A compiled state that hands each round on to an attacker written in plain Python."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.arena import PythonObject
from banditlab.compiler.calls import as_real
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import state
from banditlab.compiler.state_types import call_c
from banditlab.envs.attacker import View, new_view
from banditlab.kernels.random import Random
from banditlab.own_code.seeded import seeded
from banditlab.policies.own_draws import outer_generators, seed_held
from banditlab.policies.python_policy import (
    PythonRaised,
    check_copyable,
    copied_actions,
    numbers_at,
)
from banditlab.problem.problem import Problem
from banditlab.problem.turn import new_turn


@state
class PythonAttackerState(NamedTuple):
    attacker: Any  # PythonObject
    callback: int
    shows_basis: int
    seen: Array  # the reward to show, and 1 once the callback has ended
    started: Counter

    def corrupt(self, view: View, arm: int, reward: float) -> float:
        shapes = (view.t, view.n_arms, *view.actions.shape, len(view.context))
        arrays = (view.actions.ctypes.data, view.context.ctypes.data, view.means.ctypes.data)
        rest = (self.seen.ctypes.data, self.attacker, arm, view.random.key, view.budget_left)
        started, self.started.value, self.seen[1] = self.started.value, 1, 0.0
        call_c(self.callback, (self.shows_basis, started, *shapes, *arrays, *rest, reward))
        if not self.seen[1]:
            raise PythonRaised
        return float(self.seen[0])


def _receive(shows_basis: int, started: int, *message: Any) -> int:
    try:
        t, n_arms, rows, columns, dim, actions_at, context_at, means_at = message[:8]
        seen_at, handle, arm, key, left, reward = message[8:]
        actions = copied_actions(actions_at, rows, columns, shows_basis)
        random = Random(np.uint64(key), Counter())
        turn = new_turn(t, n_arms, actions, numbers_at(context_at, dim).copy(), random)
        view = new_view(turn, numbers_at(means_at, n_arms).copy(), left)
        holder, tag = PythonObject.at(handle), ("attacker", key)
        if not started:
            seed_held(holder, tag)
        with np.errstate(over="ignore"):  # the random numbers wrap around on purpose
            seen, _ = seeded(tag, outer_generators(holder), holder.value.corrupt, view, arm, reward)
        numbers_at(seen_at, 2)[:] = as_real(seen), 1.0
    except BaseException as error:
        PythonRaised.keep(error)
    return 0


_ARGUMENTS: list[Any] = [*[ctypes.c_int64] * 13, ctypes.c_uint64, *[ctypes.c_double] * 2]
_callback = ctypes.CFUNCTYPE(ctypes.c_int64, *_ARGUMENTS)(_receive)


def python_attacker_state(attacker: Any, problem: Problem) -> PythonAttackerState:
    check_copyable(attacker)
    address = ctypes.cast(_callback, ctypes.c_void_p).value or 0
    shows_basis = int(problem.kind == "arms")
    return PythonAttackerState(PythonObject(attacker), address, shows_basis, np.zeros(2), Counter())

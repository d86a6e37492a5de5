"""Compiled states that hand each round on to an attacker written in plain Python."""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.compiler.calls import as_real
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import state
from banditlab.compiler.state_types import flattened
from banditlab.engine.attacks.dealing import RETURNED
from banditlab.envs.attacker import View, blind_view, new_view
from banditlab.kernels.linalg import assign
from banditlab.own_code.seeded import seeded
from banditlab.policies.own_draws import outer_generators, seed_held
from banditlab.policies.python_bridge import Call, bridge_to, call_python
from banditlab.problem.problem import Problem
from banditlab.problem.turn import new_turn

_CORRUPT, _OBSERVE, _DEAL, _DEAL_BLIND = range(4)


@state
class PythonAttackerState(NamedTuple):
    player: Any  # PythonObject
    callback: int
    shows_basis: int
    reply: Integers
    # Each arm's mean, the budget left, and θ; in return, the reward to show or the θ to deal.
    numbers: Array
    started: Counter

    def corrupt(self, view: View, arm: int, reward: float) -> float:
        self.call(_CORRUPT, view, arm, reward)
        return float(self.numbers[0])

    def call(self, method: int, view: View, arm: int, reward: float) -> None:
        for a in range(len(view.means)):
            self.numbers[a] = view.means[a]
        self.numbers[view.n_arms] = view.budget_left
        started, self.started.value = self.started.value, 1
        call_python(self, method, started, view.turn, arm, reward, self.numbers)


@state
class PythonDealerState(NamedTuple):
    """It takes a whole view, and hides the scene on Python's side."""

    bridge: PythonAttackerState
    method: int
    rows: int  # of θ; 0 for a vector

    def deal(self, view: View, theta: Array) -> None:
        passed = self.bridge.numbers[view.n_arms + 1 :]
        assign(passed, flattened(theta), 1.0)
        self.bridge.call(self.method, view, self.rows, 0.0)
        assign(flattened(theta), passed, 1.0)

    def observe(self, view: View, arm: int, reward: float) -> None:
        self.bridge.call(_OBSERVE, view, arm, reward)


def _answer(call: Call) -> int:
    holder, method, started, turn, arm, reward, numbers = call
    attacker, K, tag = holder.value, turn.n_arms, ("attacker", int(turn.random.key))
    view = new_view(turn, numbers[:K].copy(), float(numbers[K]))
    if not started:
        seed_held(holder, tag)
    outer = outer_generators(holder)
    if method == _CORRUPT:
        numbers[0] = as_real(seeded(tag, outer, attacker.corrupt, view, arm, reward)[0])
    elif method != _OBSERVE:
        if method == _DEAL_BLIND:
            blank = new_turn(turn.t, K, np.zeros((0, 0)), np.zeros(0), turn.random)
            view = blind_view(blank, view.budget_left)
        theta = numbers[K + 1 :].reshape((arm, -1) if arm else -1).copy()
        if seeded((*tag, "deal"), outer, attacker.deal, view, theta)[0] is not None:
            raise ValueError(RETURNED)
        numbers[K + 1 :] = theta.ravel()
    elif hasattr(attacker, "observe"):
        seeded(tag, outer, attacker.observe, view, arm, reward)
    return 0


def python_attacker_state(attacker: Any, problem: Problem, size: int = 0) -> PythonAttackerState:
    """`size` is θ's, if the attacker is to be handed it."""
    bridge, numbers = bridge_to(attacker, _answer, problem.kind), problem.n_arms + 1 + size
    return PythonAttackerState(**bridge, numbers=np.zeros(numbers), started=Counter())


def python_dealer_state(
    attacker: Any, problem: Problem, theta: Array, *, blind: bool
) -> PythonDealerState:
    bridge = python_attacker_state(attacker, problem, theta.size)
    return PythonDealerState(bridge, _DEAL_BLIND if blind else _DEAL, len(theta) * (theta.ndim - 1))

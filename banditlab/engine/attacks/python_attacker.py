"""A compiled state that hands each round on to an attacker written in plain Python."""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.compiler.calls import as_real
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import state
from banditlab.envs.attacker import View, new_view
from banditlab.own_code.seeded import seeded
from banditlab.policies.own_draws import outer_generators, seed_held
from banditlab.policies.python_bridge import Call, bridge_to, call_python
from banditlab.problem.problem import Problem


@state
class PythonAttackerState(NamedTuple):
    player: Any  # PythonObject
    callback: int
    shows_basis: int
    reply: Integers
    numbers: Array  # each arm's mean, and the budget left; in return, the reward to show
    started: Counter

    def corrupt(self, view: View, arm: int, reward: float) -> float:
        for a in range(len(view.means)):
            self.numbers[a] = view.means[a]
        self.numbers[-1] = view.budget_left
        started, self.started.value = self.started.value, 1
        call_python(self, 0, started, view.turn, arm, reward, self.numbers)
        return float(self.numbers[0])


def _answer(call: Call) -> int:
    holder, _, started, turn, arm, reward, numbers = call
    view = new_view(turn, numbers[:-1].copy(), float(numbers[-1]))
    tag = "attacker", int(turn.random.key)
    if not started:
        seed_held(holder, tag)
    seen, _ = seeded(tag, outer_generators(holder), holder.value.corrupt, view, arm, reward)
    numbers[0] = as_real(seen)
    return 0


def python_attacker_state(attacker: Any, problem: Problem) -> PythonAttackerState:
    bridge = bridge_to(attacker, _answer, problem.kind)
    return PythonAttackerState(**bridge, numbers=np.zeros(problem.n_arms + 1), started=Counter())

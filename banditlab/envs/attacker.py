"""The attacker protocol: an adversary that sees the played arm, and changes its feedback."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from banditlab.base.arrays import Array
from banditlab.compiler.decorators import kernel, state
from banditlab.compiler.state_types import read_only
from banditlab.kernels.random import Random
from banditlab.problem.description import Description
from banditlab.problem.problem import Problem
from banditlab.problem.turn import Turn


@dataclass(frozen=True, kw_only=True)
class AttackProblem(Problem):
    """What an attacker is told before its first round: a policy's problem, and the noise."""

    noise_scale: float  # the least σ for which the noise is σ-sub-Gaussian
    bernoulli: bool


@state(delegates="turn")
class View(NamedTuple):
    """One round as an attacker sees it: a turn's members, with random numbers of its own."""

    t: int
    n_arms: int
    actions: Array
    context: Array
    q: float
    random: Random
    means: Array  # each arm's true mean reward
    budget_left: float
    turn: Turn


@kernel
def new_view(turn: Turn, means: Array, left: float) -> View:
    return View(
        turn.t,
        turn.n_arms,
        turn.actions,
        turn.context,
        turn.q,
        turn.random,
        read_only(means),
        left,
        turn,
    )


class AttackerState(Protocol):
    """What every attacker's state must define."""

    def corrupt(self, view: View, arm: int, reward: float) -> float:
        """The reward that the policy is to see. It is called in each round, while budget lasts."""


class Attacker(Description):
    """An adaptive adversary and its options, for `bl.Corrupt` and `sim.corrupt`.

    `start` returns its memory: a `@state`, or a plain object, whose `corrupt(view, arm, reward)`
    returns the reward that the policy is to see. A loss arrives as a negative reward. `view` has a
    turn's members, and `means` (the true ones, as rewards) and `budget_left`.

    Each policy and replicate faces its own copy, which starts at its event. A round costs
    |seen − reward|, and the last lie is cut short so that exactly the budget is spent.
    """

    def start(self, problem: AttackProblem) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define start(self, problem)")


def is_attacker(value: object) -> bool:
    """Whether this is an `Attacker`, or a plain object with a method `corrupt`."""
    plain = not isinstance(value, type) and callable(getattr(value, "corrupt", None))
    return plain or isinstance(value, Attacker)

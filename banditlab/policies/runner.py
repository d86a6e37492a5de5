"""The one select-and-update step, which simulations, agents and replay all take."""

from typing import Any, Protocol

from banditlab.compiler.decorators import kernel
from banditlab.compiler.state_types import as_integer
from banditlab.problem.turn import Turn

UNDECIDED = -1


class BadArm(Exception):
    """`select` returned no arm of this round."""


class RoundSource(Protocol):
    """Where a round comes from, and where its decision goes."""

    def turn(self) -> Turn: ...

    def waiting_arm(self) -> int:
        """An arm that an earlier step chose, and that still awaits feedback; or `UNDECIDED`."""

    def accept(self, turn: Turn, choice: int) -> int:
        """Note what `select` returned, and pass it through `checked_arm`."""

    def has_feedback(self, arm: int) -> bool: ...

    def reward(self, turn: Turn, arm: int) -> float: ...


@kernel
def checked_arm(turn: Turn, choice: int) -> int:
    if not (0 <= choice < turn.n_arms and turn.available[choice]):
        raise BadArm
    return choice


@kernel
def step(policy: Any, source: RoundSource) -> int:
    """Select, unless an arm is waiting; then update, if its feedback is there. Returns the arm."""
    turn, arm = source.turn(), source.waiting_arm()
    if arm == UNDECIDED:
        arm = source.accept(turn, as_integer(policy.select(turn)))
    if source.has_feedback(arm):
        policy.update(turn, arm, source.reward(turn, arm))
    return arm

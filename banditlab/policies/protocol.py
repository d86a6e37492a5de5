"""The policy protocol: each method that a policy's state may have, and what it means.

A round is one `select`, followed by one `update` or one `skip`. Policies always maximise, so a
loss arrives as a negative reward. Where a method has a body below, that is its default. Calling
any other method that a state lacks is an error.

With a delay, each `select` is followed by the updates that are due, oldest first, and by no `skip`.
Their `turn` is the decision's: its round, its features, its `propensity`, and its random numbers,
which go on from where `select` stopped. An agent may `skip` a decision late, with that same turn.
"""

import inspect
import math
from typing import Any, Protocol

from banditlab.base.arrays import Array
from banditlab.compiler.decorators import kernel
from banditlab.compiler.methods import define_descriptions, define_role
from banditlab.problem.problem import Extent, Kind, Problem
from banditlab.problem.turn import Turn


class PolicyDescription(Protocol):
    """The algorithm and its parameters. Derive it from `Policy`, which explains these members."""

    @property
    def sees(self) -> Kind: ...

    @property
    def name(self) -> str: ...

    @property
    def takes_late_feedback(self) -> bool: ...

    @property
    def plays_contexts_too(self) -> bool: ...

    @property
    def divides_by_propensity(self) -> bool: ...

    @property
    def takes_missing_arms(self) -> bool: ...

    @property
    def needs_fixed_actions(self) -> bool: ...

    def start(self, problem: Problem) -> Any: ...

    def caveats(self, problem: Problem, extent: Extent) -> dict[str, str]: ...


class PolicyState(Protocol):
    """What every policy's state must define."""

    def select(self, turn: Turn) -> int:
        """The arm to play, from 0 to `turn.n_arms` − 1, and among `turn.available`."""

    def update(self, turn: Turn, arm: int, reward: float) -> None:
        """Learn the reward of the arm that was played in this turn."""


class IndexState(Protocol):
    """What `PerArm` needs besides."""

    def score(self, turn: Turn) -> Array:
        """Each action's index, of which `select` would play the largest."""


class ExplainingState(Protocol):
    """For a policy that doesn't simply play by the estimate plus the bonus that it publishes."""

    def explain_index(self, estimate: Array, bonus: Array) -> tuple[Array, Array]:
        """From those, each arm's expected reward and bonus. The lab calls it, as plain Python."""

    def explain_weights(self, turn: Turn) -> Array:
        """For exponential weights: each arm's cost in the exponent. It is called after `select`."""


class PolicyDefaults:
    """What a policy's state may define. The last three must neither affect play nor draw."""

    def skip(self, turn: Turn) -> None:
        """In place of `update`: the round passes without feedback."""

    def shifted(self, turn: Turn) -> None:
        """A `Shift` has happened just before this round. Only oracles should listen."""

    def report(self, turn: Turn) -> None:
        """After this round's `update`: refresh the published fields, which are about to be read."""

    def propensity(self, turn: Turn, arm: int) -> float:
        """After `select`: the probability with which it chose `arm`."""
        return math.nan

    def probabilities(self, turn: Turn) -> Any:
        """Each arm's probability in this round; empty if unknown."""
        return turn.context[:0]


class BaseDefaults:
    """What the base of `BestOfBothWorlds` may define besides.

    Its policy sets `takes_feedback_probabilities = True`, and `turn.q` is the probability that a
    round ends in `update`. It may also define `restart()`, to begin an epoch and keep something.
    """

    def predict(self, turn: Turn, arm: int) -> float:
        """The reward that it expects of any arm in this round, before the feedback."""
        return 0.0

    def overhear(self, turn: Turn, arm: int, reward: float) -> None:
        """After `skip`: the reward of the candidate arm, which was played instead."""

    def brace(self, least_q: float) -> None:
        """After each round: the epoch's least probability of following the base."""

    def restart(self) -> None:
        """An epoch begins. A state without this method is put back as it started."""


def _methods(cls: type) -> dict[str, Any]:
    return {name: method for name, method in vars(cls).items() if not name.startswith("_")}


# The arguments of each method, after `self`.
SIGNATURES = {
    name: tuple(inspect.signature(method).parameters)[1:]
    for cls in (PolicyState, PolicyDefaults)
    for name, method in _methods(cls).items()
}
# All that a run or a built-in wrapper may call.
HOOKS = (*SIGNATURES, *_methods(IndexState), *_methods(ExplainingState), *_methods(BaseDefaults))

define_descriptions("select", ("propensity", "probabilities"))
define_role("select", {name: kernel(f) for name, f in _methods(PolicyDefaults).items()})
define_role("begin_epoch", {name: kernel(f) for name, f in _methods(BaseDefaults).items()})

"""The compiled side of a reactive attack: the attacker deals θ, and then observes the round.

`deal` is shown nothing of the round that chance or the policy decides. So it may be asked after the
arm is chosen, in the one call that a policy's stage makes to any attack.
"""

from typing import Any, NamedTuple

from banditlab.base.arrays import Array
from banditlab.base.checks import LARGEST
from banditlab.compiler.decorators import kernel, kernel_by_type, state
from banditlab.compiler.methods import define_role
from banditlab.compiler.state_types import flattened
from banditlab.engine.attacks.stages import Account
from banditlab.engine.tape import REACTIVE, TRUE, Tape
from banditlab.envs.attacker import View, blind_view, new_view
from banditlab.kernels.lanes import Lanes, across, load, store
from banditlab.kernels.linalg import assign
from banditlab.problem.turn import new_turn

RETURNED = "deal must write to theta, as in theta[:] = …, and return nothing"
_ROUNDING = 1e-9


class BadDeal(Exception):
    """`deal` wrote a parameter that can't be played."""


@kernel
def _observe_nothing(self: Any, view: View, arm: int, reward: float) -> None:
    """An attacker that learns nothing needs no `observe`."""


define_role("deal", {"observe": _observe_nothing})


def _is_none(value: Any) -> bool:
    return value is None


kernel_by_type(
    _is_none, lambda value: (lambda value: True) if str(value) == "none" else lambda value: False
)


@kernel
def _copy(k: int, zero: Lanes, args: Any) -> None:
    out, values = args
    store(out, 0, k, load(values, 0, k, zero))


@state
class KnownScene(NamedTuple):
    """Where all rounds show the same features, `deal` may see them, but not what is on offer."""

    def before(self, view: View) -> View:
        turn = new_turn(view.t, view.n_arms, view.actions, view.context, view.random)
        return new_view(turn, view.means, view.budget_left)


@state
class HiddenScene(NamedTuple):
    no_actions: Array
    no_context: Array

    def before(self, view: View) -> View:
        turn = new_turn(view.t, view.n_arms, self.no_actions, self.no_context, view.random)
        return blind_view(turn, view.budget_left)


@state
class ReactiveAttack(NamedTuple):
    """An attacker that deals θ. The means under it go to the tape's `REACTIVE` layer."""

    attacker: Any
    env: Any
    scene: Any  # a KnownScene or a HiddenScene
    distance: Any  # from `distance_state`
    theta: Array  # in the parameter's own shape

    def lie(self, account: Account, view: View, tape: Tape, i: int) -> float:
        true, dealt = tape.theta(TRUE, i), flattened(self.theta)
        across(_copy, len(true), (dealt, true))
        if not _is_none(self.attacker.deal(self.scene.before(view), self.theta)):
            raise BadDeal(RETURNED)
        cost = self.distance.between(view, dealt, true)
        if not cost <= LARGEST:
            raise BadDeal("deal must write finite numbers to theta, at most 1e+100 in size")
        paid = account.pay(cost)
        if paid < cost:  # the last round is dealt part of the way
            for k in range(len(dealt)):
                dealt[k] = true[k] + paid / cost * (dealt[k] - true[k])
        self.write_means(view, tape, i)
        arm = tape.arms[i]
        reward = tape.feedback(i, tape.means[REACTIVE, i, arm])
        self.attacker.observe(new_view(view.turn, view.means, account.left.value), arm, reward)
        return reward

    def write_means(self, view: View, tape: Tape, i: int) -> None:
        means = tape.means[REACTIVE, i]
        self.env.means(tape.scene(i, view.random), self.theta, means)
        if tape.bernoulli:
            for mean in means:
                if not -_ROUNDING <= mean <= 1 + _ROUNDING:
                    raise BadDeal(
                        "deal gave a mean outside [0, 1], which Bernoulli noise needs: clip "
                        "theta, or choose another noise"
                    )
        if tape.sign < 0:
            assign(means, means, tape.sign)
        if len(tape.reactive_thetas):
            assign(tape.reactive_thetas[i], flattened(self.theta), 1.0)
        tape.reacted.value = i + 1

"""The base of policies whose range, prior or noise level follows the problem unless it is set."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from banditlab.policies.policy import Policy
from banditlab.policies.unset import FollowsProblem, refuse_idle
from banditlab.policies.unset import Options as Options
from banditlab.problem.problem import Problem

# The None of an option that follows the problem. `start` and `caveats` never meet it.
if TYPE_CHECKING:
    Unset = Any
else:
    Unset = None


def _with_options_filled(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: FollowsProblem, problem: Problem, *rest: Any, **named: Any) -> Any:
        refuse_idle(played := self.on(problem), problem)
        return method(played, problem, *rest, **named)

    return call


class ScaledPolicy(Policy, FollowsProblem):
    """In `start` and `caveats`, `self` has a value for each option that was left unset."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in {"start", "caveats"} & vars(cls).keys():
            setattr(cls, name, _with_options_filled(vars(cls)[name]))

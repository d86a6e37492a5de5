"""What a policy can do. It says so with a class attribute or a property of the trait's name."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from banditlab.compiler.decorators import is_built_in
from banditlab.problem.description import Description
from banditlab.problem.problem import Kind

T = TypeVar("T")


class Trait(Generic[T]):
    """The value for a policy that says nothing. A wrapper's is `inherited` from its policies'."""

    def __init__(self, default: T, inherited: Callable[[list[T]], T] | None = None) -> None:
        self._default, self._inherited = default, inherited

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, policy: "Traits | None", owner: type) -> T:
        if policy is None:
            return self._default
        if (player := policy.plain_player) is not None:
            return getattr(player, self._name, self._default)
        if self._inherited and (inner := policy.inner_policies()):
            return self._inherited([getattr(one, self._name) for one in inner])
        return self._default


def _most_seen(kinds: list[Kind]) -> Kind:
    return next((kind for kind in ("contexts", "actions") if kind in kinds), "arms")


class Traits(Description):
    sees = Trait[Kind]("arms", _most_seen)
    """What it needs to be shown: "arms" (nothing), "actions" or "contexts"."""

    plays_contexts_too = Trait(False, all)
    """Whether it sees actions, but keeps a model for each arm where rounds show a context."""

    divides_by_propensity = Trait(False, any)
    """Whether late feedback must bring the probability with which its arm was chosen."""

    takes_feedback_probabilities = Trait(False, all)
    """Whether it allows for `turn.q`, and so can be the base of `BestOfBothWorlds`."""

    takes_missing_arms = Trait(True, all)
    """Whether it can play where some arms are not on offer, as `turn.available` tells."""

    needs_fixed_actions = Trait(False, any)
    """Whether it is refused where the action vectors change from round to round."""

    # A wrapper's own code can make these two untrue, and the numbers would then be wrong. One that
    # doesn't may inherit them, as in `takes_late_feedback = Trait(False, all)`.

    takes_late_feedback = Trait(False)
    """Whether it takes `delay=` and `Agent.learn`: `update` reads nothing that `select` leaves."""

    proxy_discount = Trait[tuple[float, float] | None](None)
    """γ and λ, if its confidence set is about a discounted noiseless estimate, not about θ."""

    plain_player = None
    """The ordinary object that plays for it and declares its traits, if there is one."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own, declaring = vars(cls), next(c for c in cls.__mro__ if "takes_late_feedback" in vars(c))
        # A built-in policy's opt-in says nothing of another state that a user's subclass starts.
        if (
            "start" in own
            and not is_built_in(cls)
            and is_built_in(declaring)
            and declaring is not Traits
        ):
            cls.takes_late_feedback = False  # type: ignore[assignment]
        # A wrapper that says what it sees may read that itself, whatever its policies can play.
        if "sees" in own and "plays_contexts_too" not in own:
            cls.plays_contexts_too = False  # type: ignore[assignment]

    def inner_policies(self) -> list[Any]:
        """The policies in its fields, alone or in a list, a tuple or a dict."""
        found: list[Any] = []
        for value in self.arguments().values():
            value = list(value.values()) if isinstance(value, dict) else value
            found += value if isinstance(value, list | tuple) else [value]
        return [one for one in found if isinstance(one, Traits)]

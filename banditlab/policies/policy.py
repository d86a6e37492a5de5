"""The form that every policy takes, built-in or not."""

from typing import Any

from banditlab.base.checks import shown
from banditlab.compiler.decorators import is_built_in
from banditlab.policies.agent.agent import Agent
from banditlab.policies.agent.inputs import agent_problem, first_names
from banditlab.problem.description import Description
from banditlab.problem.problem import Extent, Kind, Problem


class Policy(Description):
    """An algorithm and its parameters: immutable, so one object can serve any number of runs.

    `start` returns one replicate's memory: a `@state` with `select(turn)`, which returns an arm,
    and `update(turn, arm, reward)`. Losses arrive as negative rewards. A wrapper keeps its inner
    policy in a field named `policy`, which `sees` and `caveats` then follow.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A built-in policy's opt-in says nothing of another state that a user's subclass starts.
        source = next(base for base in cls.__mro__ if "takes_late_feedback" in vars(base))
        own_state = "start" in vars(cls) and not is_built_in(cls)
        if own_state and is_built_in(source) and source is not Policy:
            cls.takes_late_feedback = False  # type: ignore[method-assign, assignment]

    @property
    def sees(self) -> Kind:
        """What it needs to be shown: "arms" (nothing), "actions" or "contexts"."""
        inner = getattr(self, "policy", None)
        return inner.sees if isinstance(inner, Policy) else "arms"

    @property
    def name(self) -> str:
        """Its label, unless the user gives one."""
        return type(self).__name__

    @property
    def takes_late_feedback(self) -> bool:
        """Whether it takes `delay=` and `Agent.learn`. Opt in with `takes_late_feedback = True`.

        `update` must then need nothing that `select` leaves behind, since other rounds come
        between them. A wrapper does not inherit this from its `policy`.
        """
        return False

    def start(self, problem: Problem) -> Any:
        raise NotImplementedError(f"{self.name} must define start(self, problem)")

    def caveats(self, problem: Problem, extent: Extent) -> dict[str, str]:
        """The assumptions that this experiment breaks, by topic. Each topic warns once."""
        inner = getattr(self, "policy", None)
        return inner.caveats(problem, extent) if isinstance(inner, Policy) else {}

    def agent(
        self,
        *,
        n_arms: int | None = None,
        dim: int | None = None,
        contexts: Any = None,
        horizon: int | None = None,
        bounds: tuple[float, float] | None = None,
        seed: int | None = None,
    ) -> Agent:
        """This policy one decision at a time, on the same kernels as a simulation.

        `bounds` is the range of whatever `update` is given, be it rewards or losses. With a
        `seed` its decisions can be repeated. Without one it has random numbers of its own, and so
        has each copy of it that is loaded, unpickled, copied or forked.
        """
        problem = agent_problem(self, n_arms, dim, contexts, horizon, bounds)
        return Agent(self, problem, seed, first_names(contexts))


class PlainPolicy(Policy):
    """An ordinary object with `select` and `update`. Each replicate plays a deep copy of it."""

    player: Any

    @property
    def sees(self) -> Kind:
        return getattr(self.player, "sees", "arms")

    @property
    def name(self) -> str:
        return type(self.player).__name__

    @property
    def takes_late_feedback(self) -> bool:
        return bool(getattr(self.player, "takes_late_feedback", False))

    def start(self, problem: Problem) -> Any:
        return self.player


def _plays(value: object) -> bool:
    return all(callable(getattr(value, method, None)) for method in ("select", "update"))


def as_policy(name: str, value: Any) -> Policy:
    if isinstance(value, Policy):
        return value
    if isinstance(value, type):
        raise TypeError(f"{name} is the class {value.__name__}: call it, as in {value.__name__}()")
    if not _plays(value):
        raise TypeError(
            f"{name} must be a policy, such as bl.policies.UCB(), or an object with select(turn) "
            f"and update(turn, arm, reward), not {shown(value)}"
        )
    return PlainPolicy(value)

"""The form that every policy takes, built-in or not."""

from typing import Any

from banditlab.base.checks import shown
from banditlab.own_code.seeded import seed_from_call
from banditlab.policies.agent.agent import Agent
from banditlab.policies.agent.inputs import agent_problem, first_names
from banditlab.policies.traits import Traits
from banditlab.problem.problem import Extent, Problem


class Policy(Traits):
    """An algorithm and its parameters: immutable, so one object can serve any number of runs.

    `start` returns one replicate's memory: a `@state` with `select(turn)`, which returns an arm,
    and `update(turn, arm, reward)`. Losses arrive as negative rewards. Class attributes such as
    `sees` say what it can do. A wrapper inherits those, and the warnings, of the policies in its
    fields, but must itself set `takes_late_feedback = True`.
    """

    @property
    def name(self) -> str:
        """Its label, unless the user gives one."""
        return type(self).__name__

    def start(self, problem: Problem) -> Any:
        raise NotImplementedError(f"{self.name} must define start(self, problem)")

    def caveats(self, problem: Problem, extent: Extent) -> dict[str, str]:
        """The assumptions that this experiment breaks, by topic. Each topic warns once."""
        each = (inner.caveats(problem, extent) for inner in self.inner_policies())
        return {topic: text for found in each for topic, text in found.items()}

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
        seed = seed_from_call() if seed is None else seed  # a run's seed fixes what its code makes
        return Agent(self, problem, seed, first_names(contexts))


class PlainPolicy(Policy):
    """An ordinary object with `select` and `update`. Each replicate plays a deep copy of it."""

    player: Any

    @property
    def plain_player(self) -> Any:  # type: ignore[override]
        return self.player

    @property
    def name(self) -> str:
        return type(self.player).__name__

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

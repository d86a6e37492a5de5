"""The regularised leader on linear loss estimates, and the units in which its formulas hold."""

from math import exp, log
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.cells import Scalar
from banditlab.compiler.decorators import state
from banditlab.kernels.linalg import accumulate, assign, assign_matrix, dot
from banditlab.policies.bounded import BoundedPolicy
from banditlab.problem.contexts import ContextLaw
from banditlab.problem.problem import Problem

_TYPICAL_HORIZON, _SHORTEST_HORIZON = 100_000, 1000


def rounds_to_judge(horizon: int | None) -> int:
    """The round whose γ_t the warnings judge; an early γ_t is large by design."""
    return max(horizon or _TYPICAL_HORIZON, _SHORTEST_HORIZON)


class KnownLawPolicy(BoundedPolicy):
    """A contextual policy that knows the law of the contexts."""

    sees = "contexts"
    takes_missing_arms = False

    def law(self, problem: Problem) -> ContextLaw:
        law = problem.contexts
        if law is None:
            raise ValueError(
                f"{self.name} needs the law of the contexts: pass contexts=, an n × d array or a "
                "law from bl.contexts"
            )
        if problem.n_arms < 2:
            raise ValueError(f"{self.name} needs at least 2 arms: add a row to theta")
        if law.smallest_eigenvalue == 0:
            raise ValueError(
                f"{self.name} needs contexts that span all {law.dim} dimensions, but E[xxᵀ] is "
                "singular: drop the redundant coordinates, or add contexts"
            )
        return law

    def idle(self, problem: Problem) -> dict[str, str]:
        is_finite = problem.contexts is not None and problem.contexts.support is not None
        if is_finite and getattr(self, "nodes", None):
            return {"nodes": "a finite law of contexts is summed exactly"}
        return {}

    def smallest_eigenvalue(self, problem: Problem) -> float:
        """λ = λ_min(E[xxᵀ]), for contexts scaled into the unit ball."""
        law = self.law(problem)
        return law.smallest_eigenvalue / law.norm_bound**2

    def half_uniform(self, problem: Problem, horizon: int, constant: str) -> str:
        """The warning that γ_t stays at ½, so that half of all play is uniform."""
        law = self.law(problem)
        # Whitening makes the eigenvalues equal. It can't help much where they nearly are.
        is_white = 2 * law.dim * law.smallest_eigenvalue > np.trace(law.second_moment)
        remedy = "use fewer dimensions" if is_white else "whiten the contexts"
        return (
            f"the contexts' λ_min is {self.smallest_eigenvalue(problem):.2g}, so small that γ_t "
            f"may stay at ½ through round {horizon:,}, and half of all play be uniform; {remedy}, "
            f"or lower {constant}"
        )

    def units(self, problem: Problem) -> "Units":
        # Scaled but not centred, since a shifted loss would no longer be linear in the context.
        loss = max(map(abs, problem.reward_bounds(self.bounds)))
        return Units(self.law(problem).norm_bound, loss, np.zeros(problem.dim))


@state
class Units(NamedTuple):
    """The formulas assume ‖x‖ ≤ 1 and losses in [−1, 1]."""

    context_scale: float
    loss_scale: float
    x: Array

    def context(self, context: Array) -> Array:
        assign(self.x, context, 1 / self.context_scale)
        return self.x

    def loss(self, reward: float) -> float:
        return -reward / self.loss_scale

    def mean_estimate(self, Theta: Array, t: int, out: Array) -> None:
        """out = Θ/t, as rewards on the unscaled contexts."""
        assign_matrix(out, Theta, -self.loss_scale / (self.context_scale * t))


@state
class Shannon(NamedTuple):
    def minimise(self, p: Array) -> None:
        """Turn η(L_a − min L) into exponential weights."""
        for a in range(len(p)):
            p[a] = exp(-p[a]) if p[a] else 1.0


@state(publishes=["eta", "gamma", "entropy", "theta"])
class Leader(NamedTuple):
    """p(·|x) minimises Σ_a r_a⟨x, Θ_a⟩ + regulariser(r)/η, and π = (1 − γ)p + γ/K."""

    regulariser: Any
    units: Units
    Theta: Array
    eta: Scalar
    gamma: Scalar
    entropy: Scalar  # of p(·|x), at the latest context
    pi: Array  # π(·|x), at the latest context
    p: Array
    theta: Array

    def solve(self, x: Array) -> Array:
        """p(·|x), for a scaled x."""
        p, least = self.p, np.inf
        for a in range(len(p)):
            p[a] = self.eta.value * dot(x, self.Theta[a])
            least = min(least, p[a])
        for a in range(len(p)):
            p[a] -= least
        self.regulariser.minimise(p)
        total = 0.0
        for a in range(len(p)):
            total += p[a]
        assign(p, p, 1 / total)
        return p

    def mix(self, p: float) -> float:
        return (1 - self.gamma.value) * p + self.gamma.value / len(self.p)

    def chance(self, x: Array, arm: int) -> float:
        """π(arm|x), for a scaled x."""
        return self.mix(self.solve(x)[arm])

    def policy(self, context: Array) -> Array:
        """π(·|x) for the round's context. It is kept, with the entropy of p."""
        p, entropy = self.solve(self.units.context(context)), 0.0
        for a in range(len(p)):
            self.pi[a] = self.mix(p[a])
            if 0 < p[a] < 1:
                entropy -= p[a] * log(p[a])
        self.entropy.value = entropy
        return self.pi

    def learn(self, arm: int, direction: Array, reward: float) -> None:
        """Θ_A += loss · direction."""
        accumulate(self.Theta[arm], 1.0, direction, self.units.loss(reward))

    def estimate(self, t: int) -> None:
        self.units.mean_estimate(self.Theta, t, self.theta)


def new_leader(
    regulariser: Any, problem: Problem, units: Units, eta: float, gamma: float
) -> Leader:
    K, d = problem.n_arms, problem.dim
    return Leader(
        regulariser,
        units,
        Theta=np.zeros((K, d)),
        eta=Scalar(eta),
        gamma=Scalar(gamma),
        entropy=Scalar(log(K)),
        pi=np.zeros(K),
        p=np.zeros(K),
        theta=np.zeros((K, d)),
    )

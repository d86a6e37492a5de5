"""Whether a policy's confidence set holds the true θ, or D-LinUCB's proxy for it.

Both traces are 0 or 1. Where there is one set for each arm, 1 means that all of them hold.
"""

from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.cells import Scalar
from banditlab.compiler.decorators import state
from banditlab.engine.tape import TRUE, Tape
from banditlab.envs.environment import Environment
from banditlab.kernels.linalg import (
    accumulate,
    add_to_diagonal,
    assign,
    invert,
    rank_one,
    vecmat,
)
from banditlab.policies.policy import Policy
from banditlab.policies.published import Publication


@state
class ConfidenceSet(NamedTuple):
    """(θ − θ̂)ᵀE⁻¹(θ − θ̂) ≤ 1, on the policy's own arrays."""

    theta: Array
    ellipsoid: Array
    point: Array  # what `holds_point` tests, and then overwrites
    factor: Array

    def aim(self, tape: Tape, model: int) -> None:
        """point = this model's part of the last round's true θ, as rewards."""
        true, d = tape.theta(TRUE, tape.rounds.value - 1), len(self.point)
        for i in range(d):
            self.point[i] = tape.sign * true[model * d + i]

    def holds_point(self) -> bool:
        """Solve by E = LDLᵀ. A flat direction of E admits no error at all."""
        z, L, d = self.point, self.factor, len(self.point)
        distance = 0.0
        for i in range(d):
            z[i] -= self.theta[i]
            pivot = self.ellipsoid.flat[i * d + i]
            for j in range(i):
                entry = self.ellipsoid.flat[i * d + j]
                for k in range(j):
                    entry -= L[i, k] * L[j, k] * L[k, k]
                L[i, j] = entry / L[j, j] if L[j, j] > 0 else 0.0
                pivot -= L[i, j] * entry
                z[i] -= L[i, j] * z[j]
            L[i, i] = max(pivot, 0.0)
            distance += z[i] * z[i] / L[i, i] if z[i] else 0.0
        return bool(distance <= 1)


@state(publishes=["covered"])
class Coverage(NamedTuple):
    sets: list[ConfidenceSet]
    covered: Scalar

    def run(self, tape: Tape) -> None:
        if tape.reporting.value:
            self.covered.value = 1.0
            for model in range(len(self.sets)):
                self.sets[model].aim(tape, model)
                self.covered.value *= self.sets[model].holds_point()


@state
class Proxy(NamedTuple):
    """θ̄ = V⁻¹(Σ_s γ^(t−s) a_s a_sᵀθ_s + λθ_t): the estimate, had there been no noise.

    θ_s is the parameter that was dealt, since that is what the feedback came from.
    """

    set: ConfidenceSet
    gamma: float
    reg: float
    V: Array
    b: Array  # Σ_s γ^(t−s) a_s a_sᵀθ_s
    a: Array

    def learn(self, weight: float, mean: float) -> None:
        rank_one(self.V, self.gamma, self.a, weight)
        add_to_diagonal(self.V, (1 - self.gamma) * self.reg)
        accumulate(self.b, self.gamma, self.a, weight * mean)

    def is_covered(self, tape: Tape, model: int) -> bool:
        point, V_inverse = self.set.point, self.set.factor
        invert(self.V, V_inverse, self.a)
        self.set.aim(tape, model)
        assign(self.a, point, self.reg)
        accumulate(self.a, 1.0, self.b, 1.0)
        vecmat(self.a, V_inverse, point)
        return self.set.holds_point()


@state(publishes=["covered_proxy"])
class ProxyCoverage(NamedTuple):
    proxies: list[Proxy]
    per_arm: bool
    covered_proxy: Scalar

    def run(self, tape: Tape) -> None:
        self.covered_proxy.value = 1.0
        for model in range(len(self.proxies)):
            proxy = self.proxies[model]
            for i in range(tape.rounds.value):
                arm = tape.arms[i]
                if self.per_arm:
                    assign(proxy.a, tape.context(i), 1.0)
                else:
                    assign(proxy.a, tape.actions(i)[arm], 1.0)
                played = not self.per_arm or arm == model
                proxy.learn(1.0 if played else 0.0, tape.means[tape.dealt_row(i)][arm])
            if tape.reporting.value:
                self.covered_proxy.value *= proxy.is_covered(tape, model)


def _sets(env: Environment, published: dict[str, Publication]) -> list[ConfidenceSet]:
    """The policy's confidence sets, if together they are about the environment's θ."""
    theta, ellipsoid = published.get("theta"), published.get("ellipsoid")
    if not (theta and ellipsoid and env.has_parameter and theta.size == np.size(env.theta)):
        return []
    d = theta.parts[0].size
    arrays = theta.parts + ellipsoid.parts
    if (
        theta.parts[0].ndim != 1
        or ellipsoid.shape != (*theta.shape, d)
        or len(ellipsoid.parts) != len(theta.parts)
        or any(array.dtype != np.float64 for array in arrays)
    ):
        return []
    pairs = zip(theta.parts, ellipsoid.parts, strict=True)
    return [ConfidenceSet(centre, shape, np.zeros(d), np.zeros((d, d))) for centre, shape in pairs]


def coverage(
    env: Environment, policy: Policy, published: dict[str, Publication]
) -> Coverage | None:
    sets = _sets(env, published)
    return Coverage(sets, Scalar(1.0)) if sets else None


def proxy_coverage(
    env: Environment, policy: Policy, published: dict[str, Publication]
) -> ProxyCoverage | None:
    discount = policy.proxy_discount
    if discount is None or not (sets := _sets(env, published)):
        return None
    d, (gamma, reg) = len(sets[0].point), discount
    proxies = [Proxy(one, gamma, reg, reg * np.eye(d), np.zeros(d), np.zeros(d)) for one in sets]
    return ProxyCoverage(proxies, len(published["theta"].shape) > 1, Scalar(1.0))

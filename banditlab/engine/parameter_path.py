"""The path of the true and the dealt parameter, which all policies and replicates share."""

import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.decorators import is_built_in
from banditlab.engine.followed import followed
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt, Drift, Event, Follow, Shift, ShiftContexts
from banditlab.problem.contexts import ContextLaw

_LONGEST_ATTACK = 1 << 14  # rounds in a segment, as each takes memory for its cost


class Segment(NamedTuple):
    """Consecutive rounds. Unless `moving`, each array has one row, which serves them all."""

    rounds: int
    moving: bool
    true: Array
    dealt: Array
    variation: Array  # B_t
    spent: Array  # has a row for each round while a budget is being spent
    contexts: ContextLaw | None = None  # their law, unless it is the environment's own


class Visit(NamedTuple):
    """A parameter that a run reaches, and the law of the contexts if that has been shifted."""

    theta: Array
    contexts: ContextLaw | None


@dataclasses.dataclass(frozen=True)
class ParameterPath:
    """Where things stand after t rounds. Sums run round by round, so stepping can't change them."""

    theta: Array
    t: int = 0
    motion: Drift | Follow | None = None
    origin: Array | None = None  # θ when the motion began
    attack: Corrupt | None = None  # an oblivious one, with budget left
    used: float = 0.0  # of the latest attack's budget
    used_before: float = 0.0
    variation: float = 0.0
    last_true: Array | None = None  # in round t
    last_dealt: Array | None = None
    seed: int = 0  # for a sequence of the user's that draws random numbers
    shifted: ShiftContexts | None = None  # the latest

    @property
    def contexts(self) -> ContextLaw | None:
        """Their law, unless it is the environment's own."""
        return self.shifted.contexts if self.shifted else None

    def after(self, env: Environment, events: Iterable[Event]) -> "ParameterPath":
        path = self
        for event in events:
            path = path.after_event(env, event)
        return path

    def after_event(self, env: Environment, event: Event) -> "ParameterPath":
        if isinstance(event, Shift):
            return dataclasses.replace(self, theta=env.parameter(event.theta), motion=None)
        if isinstance(event, ShiftContexts):
            return dataclasses.replace(self, shifted=event)
        if isinstance(event, Corrupt):
            attack = event if event.attacker is None and event.budget > 0 else None
            total = self.used_before + self.used
            return dataclasses.replace(self, attack=attack, used=0.0, used_before=total)
        assert isinstance(event, Drift | Follow)
        return dataclasses.replace(
            self, motion=event if event.end > event.at else None, origin=self.theta
        )

    @property
    def follows_users_code(self) -> bool:
        """Whether θ comes from Python of the user's, which might not give the same again."""
        sequence = getattr(self.motion, "sequence", None)
        return not (isinstance(sequence, np.ndarray | None) or is_built_in(type(sequence)))

    def _motion_end(self) -> float:
        return self.motion.end if self.motion else math.inf

    def thetas(self, env: Environment, rounds: Iterable[int]) -> Array:
        if self.motion is None or self.origin is None:
            return self.theta[None]
        if isinstance(self.motion, Follow) and self.follows_users_code:
            return followed(self.motion, env, self.origin, np.asarray(rounds), self.seed)
        return self.motion.thetas(env, self.origin, np.asarray(rounds))

    def advance(self, env: Environment, most: int) -> tuple[Segment, "ParameterPath"]:
        """The next segment, of at most `most` rounds, and the path after it."""
        moving = self.motion is not None
        n = int(min(most, self._motion_end() - self.t, _LONGEST_ATTACK if self.attack else most))
        true = self.thetas(env, np.arange(self.t + 1, self.t + n + 1) if moving else ())
        dealt, used, attack = true, np.array([self.used]), self.attack
        if attack:
            dealt = attack.dealt(env, true)
            cost = np.broadcast_to(env.distance(dealt, true), n)
            used = np.cumsum(np.append(self.used, cost))[1:]
            n = min(n, int(np.searchsorted(used, attack.budget)) + 1)
            if used[0] > attack.budget:  # the last round is dealt part of the way
                dealt = true + (attack.budget - self.used) / cost[0] * (dealt - true)
            elif used[n - 1] > attack.budget:
                n -= 1
            true, dealt, used = true[:n], dealt[:n], np.minimum(used[:n], attack.budget)
            attack = attack if used[-1] < attack.budget else None
        if self.theta is self.last_true and not moving:  # the usual case, kept quick
            variation = np.array([self.variation])
        else:
            before = true[:1] if self.last_true is None else self.last_true[None]
            steps = env.distance(true, np.concatenate([before, true[:-1]]))
            variation = np.cumsum(np.append(self.variation, steps))[1:]
        theta = true[-1].copy()
        theta.flags.writeable = False
        self.check_means(env, np.concatenate([true, dealt]) if self.shifted else true)
        segment = Segment(n, moving, true, dealt, variation, self.used_before + used, self.contexts)
        return segment, ParameterPath(
            theta=theta,
            t=self.t + n,
            motion=self.motion if self.t + n < self._motion_end() else None,
            origin=self.origin,
            attack=attack,
            used=float(used[-1]),
            used_before=self.used_before,
            variation=float(variation[-1]),
            last_true=theta,
            last_dealt=dealt[-1].copy(),
            seed=self.seed,
            shifted=self.shifted,
        )

    def check_means(self, env: Environment, thetas: Array) -> None:
        """Parameters that suit the environment's own contexts may not suit the shifted ones."""
        if self.shifted:
            name = f"with the contexts from round {self.shifted.at:,} on, θ"
            env.with_contexts(self.contexts).parameters(thetas, name)

    def check(self, env: Environment, event: Event) -> tuple["ParameterPath", list[Array]]:
        """Raise now what a coming event would raise later.

        Returns a path on which to check the next event, and the parameters that this one visits.
        """
        path, visited = self._meet(env, event)
        for theta in visited:
            path.check_means(env, theta[None])
        return path, visited

    def _meet(self, env: Environment, event: Event) -> tuple["ParameterPath", list[Array]]:
        path = self
        if event.at > self.t:
            path = dataclasses.replace(self, t=event.at, theta=self.thetas(env, [event.at])[0])
        path = path.after_event(env, event)
        if isinstance(event, Corrupt):
            deals = event.attacker is None
            return path, [event.dealt(env, path.theta[None])[0]] if deals else []
        if isinstance(event, ShiftContexts):
            goal = [env.parameter(path.motion.theta)] if isinstance(path.motion, Drift) else []
            return path, [path.theta, *goal]
        if isinstance(event, Drift):
            shares = np.linspace(1, event.rounds, 65).astype(np.int64)
            return path, [path.thetas(env, event.at + shares)[-1].copy()]
        if isinstance(event, Follow) and isinstance(event.sequence, np.ndarray):
            env.parameters(event.sequence, "each parameter of sequence")
        return path, [path.thetas(env, [event.at + 1])[0]]

    def continues_like(self, other: "ParameterPath") -> bool:
        """Whether two paths at one round have the same true parameter and contexts from here on."""
        same = self.motion is other.motion and np.array_equal(self.theta, other.theta)
        same = same and self.shifted is other.shifted
        return same and (self.motion is None or bool(np.all(self.origin == other.origin)))

"""The values that a policy and its inner policies take for what was left unset."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

from banditlab.policies.starting import seen_by
from banditlab.problem.description import Description
from banditlab.problem.problem import Problem
from banditlab.problem.scale import Scale

D = TypeVar("D", bound=Description)
Options = dict[str, Any]


class FollowsProblem(Description):
    """Each such option has its `usual` value, for rewards of size 1, unless that would do harm."""

    has_prior = False  # whether rewards far above it can keep the policy to one arm for ever
    needs_scale = False  # whether its options do more than set how much it explores

    def usual(self, problem: Problem) -> Options:
        """The options that follow the problem while they are None, with their usual values."""
        raise NotImplementedError

    def remedies(self, scale: Scale) -> Iterator[Options]:
        """For each option that would do harm at this scale: a value that fits.

        Further options in a remedy change along with its first, if they are unset too.
        """
        raise NotImplementedError

    def idle(self, problem: Problem) -> dict[str, str]:
        """The options that are set but could have no effect, each with the reason."""
        return {}

    def inner_problem(self, problem: Problem) -> Problem:
        """What the policies in its fields are told."""
        return problem

    def unset(self, problem: Problem) -> Options:
        return {k: value for k, value in self.usual(problem).items() if getattr(self, k) is None}

    def on(self, problem: Problem) -> Self:
        """A copy with its own unset options filled in."""
        if not (values := self.unset(problem)):
            return self
        played = self.replace(values)
        for _ in values:  # one remedy may call for another, or spare it
            remedies = played.remedies(problem.scale) if problem.scale else ()
            mended = (
                {name: remedy.get(name, value) for name, value in values.items()}
                for remedy in remedies
                if _cause(remedy) in values
            )
            if (better := next((one for one in mended if one != values), None)) is None:
                break
            values, played = better, self.replace(better)
        return played


def _cause(remedy: Options) -> str:
    return next(iter(remedy))


def _with_parts(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied to the descriptions in it; the same object if none changed."""
    if isinstance(value, Description):
        return change(value)
    if type(value) not in (list, tuple, dict):
        return value
    old = list(value.values() if isinstance(value, dict) else value)
    new = [_with_parts(part, change) for part in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    return dict(zip(value, new, strict=True)) if isinstance(value, dict) else type(value)(new)


def refuse_idle(policy: Any, problem: Problem) -> None:
    # An agent from 0.2.0 has no scale, and goes on as it was made.
    if problem.scale and isinstance(policy, FollowsProblem):
        for name, reason in policy.idle(problem).items():
            who = type(policy).__name__
            raise ValueError(f"{name}= would have no effect on {who}, as {reason}: leave it out")


def filled(policy: D, problem: Problem) -> D:
    """The policy with every value that it is played with written out, in its inner ones too."""
    if isinstance(policy, FollowsProblem):
        policy = policy.on(problem)
        if not problem.scale and (idle := policy.idle(problem)):  # 0.2.0 ignored these
            policy = policy.replace(dict.fromkeys(idle))
        problem = policy.inner_problem(problem)
    old = policy.arguments()
    new = _with_parts(old, lambda inner: filled(inner, problem))
    return policy if new is old else policy.replace(new)


def as_first_played(policies: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """The policies of a run from 0.2.0 or before, which played the usual values at any scale."""
    problem = dataclasses.replace(problem, scale=None)
    return {label: filled(one, seen_by(one, problem)) for label, one in policies.items()}


class Limits:
    """The scales at which a policy may go on with the values that it took from `problem`."""

    def __init__(self, policy: Any, problem: Problem, *, explored: bool = False) -> None:
        """`explored`: the actions vary so much that a policy learns without exploring."""
        # Each part as it is played, with the unset options that suit the first scale.
        self._parts: list[tuple[FollowsProblem, set[str]]] = []
        self._collect(policy, problem)
        self._parts = [part for part in self._parts if part[0].needs_scale or not explored]

    def _collect(self, policy: Any, problem: Problem) -> Any:
        played = policy
        if isinstance(policy, FollowsProblem) and problem.scale:
            played = policy.on(problem)
            unmended = set(map(_cause, played.remedies(problem.scale)))
            if names := policy.unset(problem).keys() - unmended:
                self._parts.append((played, names))
            problem = played.inner_problem(problem)
        _with_parts(played.arguments(), lambda inner: self._collect(inner, problem))
        return policy

    def __bool__(self) -> bool:
        return bool(self._parts)

    @property
    def has_prior(self) -> bool:
        return any(policy.has_prior for policy, _ in self._parts)

    def outgrown(self, scale: Scale, averaged: int = 1) -> tuple[str, str] | None:
        """The first option that would do harm at this scale, and how it is being played.

        The scale of a mean of several rewards, `averaged`, is held against priors only.
        """
        for policy, names in self._parts:
            if averaged > 1 and not policy.has_prior:
                continue
            sigma = max(getattr(policy, "sigma", None) or 1.0, 1.0) / averaged**0.5
            for name in map(_cause, policy.remedies(scale.less_noise(sigma))):
                if name in names:
                    value = getattr(policy, name)
                    text = "({:g}, {:g})".format(*value) if name == "bounds" else f"{value:g}"
                    return name, f"{type(policy).__name__} plays {name}={text}"
        return None

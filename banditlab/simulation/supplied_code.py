"""Putting the code that a user passes to `load` in the places that a file left for it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from banditlab.base.checks import shown
from banditlab.engine.arguments import environment
from banditlab.envs.attacker import is_attacker
from banditlab.envs.environment import Environment
from banditlab.envs.events import Event
from banditlab.policies.labels import labelled
from banditlab.policies.policy import Policy
from banditlab.policies.unset import FollowsProblem
from banditlab.problem.description import Description
from banditlab.results.files import migrate
from banditlab.results.result import Result
from banditlab.storage.codec import encode, own_arguments, own_name
from banditlab.storage.names import public_name
from banditlab.storage.placeholders import AttackerPlaceholder, Placeholder, filled, placeholders_in


def _updated(saved: Any, given: Any) -> Any:
    """`saved`, with the defaults of arguments that `given` has since inherited from our classes."""
    if type(saved) in (list, tuple) and type(given) is type(saved) and len(saved) == len(given):
        return type(saved)(map(_updated, saved, given))
    arguments = own_arguments(given)
    if not isinstance(saved, Placeholder) or saved.given is None or arguments is None:
        return saved
    ours = (
        x for base in type(given).__mro__ if public_name(base) for x in dataclasses.fields(base)
    )
    defaults = {x.name: x.default for x in ours if x.default is not dataclasses.MISSING}
    newer = {name: defaults[name] for name in arguments if name in defaults}
    stored = {name: _updated(value, arguments.get(name)) for name, value in saved.given.items()}
    return saved.replace(given=newer | stored)


def _fits(given: Any, saved: Any) -> bool:
    return bool(encode(given) == encode(_updated(saved, given)))


def _checked(name: str, given: Any, saved: Any) -> Any:
    if not _fits(given, saved):
        raise ValueError(
            f"{name} is {given!r}, but the run was saved with {saved!r}: pass that one"
        )
    return given


def _completed(given: Any, saved: Any) -> Any:
    """`given`, with the saved values for what its built-in policies leave unset."""
    if type(given) in (list, tuple) and type(saved) is type(given) and len(saved) == len(given):
        return type(given)(map(_completed, given, saved))
    stored = own_arguments(saved)
    if not (isinstance(given, Description) and stored) or encode(given) == encode(saved):
        return given
    follows = isinstance(given, FollowsProblem)
    return given.replace(
        {
            name: stored[name] if follows and value is None else _completed(value, stored[name])
            for name, value in given.arguments().items()
            if name in stored
        }
    )


def with_environment(saved: Environment, given: Any) -> Environment:
    return saved if given is None else _checked("env", environment(given), saved)


def with_policies(saved: dict[str, Policy], given: Any) -> dict[str, Policy]:
    """A dict's policies go by their labels; others take the first place that they fit."""
    placed: dict[str, Policy] = {}
    for label, policy in labelled(given).items() if given not in (None, {}, []) else ():
        if not isinstance(given, Mapping):
            free = [k for k in saved if k not in placed]
            fitting = [k for k in free if _fits(_completed(policy, saved[k]), saved[k])]
            label = [*fitting, *(k for k in free if saved[k].name == policy.name), label][0]
        if label not in saved:
            raise ValueError(f"policies has {label!r}, but the saved labels are {list(saved)}")
        policy = _completed(policy, saved[label])
        placed[label] = _checked(f"policies[{label!r}]", policy, saved[label])
    return saved | placed


def _lacking(saved: Any, kind: type) -> dict[tuple[str, int], Placeholder]:
    parts = (part for part in placeholders_in(saved) if type(part) is kind)
    return {(part.title, part.number): part for part in parts}


def with_functions(saved: Any, given: Any) -> Any:
    return _with_named(saved, given, "functions", _lacking(saved, Placeholder))


def with_attackers(saved: Any, given: Any) -> Any:
    return _with_named(saved, given, "attackers", _lacking(saved, AttackerPlaceholder))


def _with_named(
    saved: Any, given: Any, argument: str, wanted: dict[tuple[str, int], Placeholder]
) -> Any:
    """They go by their names, or else in the order in which the run first uses them."""
    if given is None:
        return saved
    titles = [title for title, _ in wanted]
    if isinstance(given, Mapping):
        named = list(given.items())
    else:
        listed = list(given) if isinstance(given, list | tuple) else [given]
        names = [own_name(one) for one in listed]
        in_order = len(names) == len(titles) and sorted(names) != sorted(titles)
        named = list(zip(titles if in_order else names, listed, strict=True))
    supplied: dict[tuple[str, int], Any] = {}
    for name, one in named:
        if argument == "attackers" and not is_attacker(one):
            raise TypeError(f"attackers must hold the attackers themselves, not {shown(one)}")
        places = [key for key in wanted if key[0] == name and key not in supplied]
        if not places:
            continue  # not needed, or already there as part of a policy
        if fitting := [key for key in places if encode(wanted[key]) == encode(one)]:
            places = fitting
        part = wanted[places[0]]
        if part.given is None and type(one) in (str, int, float, type(None)):
            raise TypeError(f"functions must hold the function {name} itself, not {one!r}")
        supplied[places[0]] = one if part.given is None else _checked(argument, one, part)
        if part.given is not None:  # a description serves wherever an equal one stood
            supplied |= dict.fromkeys(fitting, one)
    return filled(saved, supplied)


def with_code(
    result: Result,
    first_events: tuple[Event, ...] = (),
    *,
    env: Any = None,
    policies: Any = None,
    attackers: Any = None,
    functions: Any = None,
) -> tuple[Result, tuple[Event, ...]]:
    """A result of one environment, and a simulation's first events, with the code that is given."""
    env, policies = with_environment(result.env, env), with_policies(result.policies, policies)
    timed = with_attackers([result.events, first_events], attackers)
    env, policies, (events, first_events) = with_functions((env, policies, timed), functions)
    result = dataclasses.replace(result, env=env, policies=policies, events=events)
    migrate(result)  # in the user's own code too
    return result, first_events


def what_to_pass(
    env: Environment, policies: dict[str, Policy], events: Any, metrics: tuple[str, ...] = ()
) -> str:
    """The arguments that `load` still needs, as a user would write them; empty if none."""
    needs = [f"env={env!r}"] if isinstance(env, Placeholder) else []
    if own := {label: one for label, one in policies.items() if isinstance(one, Placeholder)}:
        needs.append(f"policies={own!r}")
    for argument, kind in (("functions", Placeholder), ("attackers", AttackerPlaceholder)):
        if parts := _lacking(events, kind):
            needs.append(f"{argument}={list(parts.values())!r}")
    if metrics:
        needs.append(f"metrics={{{', '.join(f'{name!r}: ...' for name in metrics)}}}")
    return ", ".join(needs)

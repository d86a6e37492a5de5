"""Checking what a user gives an agent: its problem, a round's features, and the feedback."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from banditlab.base import checks
from banditlab.base.arrays import Array, Booleans
from banditlab.base.checks import real_array, shape_text, shown
from banditlab.compiler.arena import walk
from banditlab.compiler.decorators import is_built_in
from banditlab.policies.missing_arms import check_takes_missing_arms
from banditlab.policies.protocol import PolicyDescription
from banditlab.policies.python_policy import PythonPolicyState
from banditlab.problem.contexts import as_law
from banditlab.problem.problem import Problem
from banditlab.problem.scale import coarse, scale_before_feedback, scale_of_bounds

Names = tuple[str | int, ...]


def agent_problem(
    policy: PolicyDescription, n_arms: Any, dim: Any, contexts: Any, horizon: Any, bounds: Any
) -> Problem:
    law = None if contexts is None else as_law("contexts", contexts)
    kind = policy.sees
    if law and dim not in (None, law.dim):
        raise ValueError(f"dim is {dim} but the contexts have {law.dim} coordinates: omit dim")
    dim = law.dim if law else dim
    if dim is None and kind != "arms":
        raise ValueError(f"{policy.name}.agent needs dim=, the length of an action or a context")
    if n_arms is None and kind != "actions":
        raise ValueError(f"{policy.name}.agent needs n_arms=")
    problem = Problem(
        kind=kind,
        n_arms=checks.count("n_arms", 2 if n_arms is None else n_arms),
        dim=checks.count("dim", 1 if dim is None else dim),
        horizon=None if horizon is None else checks.count("horizon", horizon),
        contexts=law,
    )
    if bounds is None:
        return dataclasses.replace(problem, scale=scale_before_feedback())
    low, high = checks.interval("bounds", bounds)
    scale = scale_of_bounds(low, high, (law and coarse(law.norm_bound)) or 1.0)
    return dataclasses.replace(problem, bounds=(low, high), scale=scale)


def feedback(reward: Any, loss: Any) -> float:
    value = reward if loss is None else loss
    if value is None or (reward is not None and loss is not None):
        raise TypeError("the feedback is either a reward or loss=, and not both")
    number = float(value) if isinstance(value, bool | np.bool_) else value
    return float(checks.real("reward" if loss is None else "loss", number))


def arm(given: Any, n_arms: int) -> int:
    if isinstance(given, bool) or not (
        isinstance(given, numbers.Integral) and 0 <= int(given) < n_arms
    ):
        raise ValueError(f"arm must be a whole number from 0 to {n_arms - 1}, not {shown(given)}")
    return int(given)


def arms_on_offer(policy: PolicyDescription, given: Any, n_arms: int) -> Booleans | None:
    """The argument `available`, checked; None if no arm is missing."""
    if given is None:
        return None
    flags = given
    if not (type(flags) is np.ndarray and flags.dtype == bool and flags.shape == (n_arms,)):
        values = real_array("available", given)
        flags = values == 1
        if values.shape != (n_arms,) or (values != flags).any():
            raise ValueError(
                f"available must be True or False for each of the {n_arms} arms, not {shown(given)}"
            )
    if not (n_offered := np.count_nonzero(flags)):
        raise ValueError("available offers no arm: at least one must be True")
    if n_offered == n_arms:
        return None
    check_takes_missing_arms({policy.name: policy})
    return np.array(flags)


def one_of(features: Any, actions: Any, context: Any) -> Any:
    given = [one for one in (features, actions, context) if one is not None]
    if len(given) > 1:
        raise TypeError("give either the round's actions or its context, once")
    return given[0] if given else None


def as_names(labels: Any) -> Names:
    return tuple(int(one) if isinstance(one, numbers.Integral) else str(one) for one in labels)


def _names_of(features: Any) -> Names:
    """The columns of a table, or the keys of a Series or a dict. An array has none."""
    labels = getattr(features, "columns", None)
    if labels is None:
        labels = features.keys() if hasattr(features, "keys") else ()
    return as_names(labels)


def _are_positions(features: Any, names: Names) -> bool:
    """Whether these are the labels that pandas gives to what has none. A dict's keys never are."""
    return not isinstance(features, Mapping) and names == tuple(range(len(names)))


def first_names(features: Any) -> Names:
    """The order of the features that these fix, for an agent that knows no names yet."""
    names = _names_of(features)
    if _are_positions(features, names):
        return ()
    positions = tuple(range(len(names)))
    shuffled = set(names) == set(positions) and not isinstance(features, Mapping)
    return positions if shuffled else names


def checked_features(who: str, problem: Problem, given: Any, known: Names) -> tuple[Array, Names]:
    """The features in the order of the `known` names, and the names that are known after them."""
    if problem.kind == "arms":
        _check_unseen(who, problem.n_arms, given)
        return np.zeros((problem.n_arms, 0)), known
    what = "actions" if problem.kind == "actions" else "context"
    if given is None:
        raise TypeError(f"{who} needs the round's {what}: pass {what}=")
    if what == "actions" and isinstance(given, list | tuple):
        given = list(given)
        for k, row in enumerate(given):
            if hasattr(row, "keys"):
                given[k], known = _in_order(what, row, known)
    features, known = _in_order(what, given, known, is_table=what == "actions")
    dim, shape = problem.dim, shape_text(features.shape)
    if what == "context" and features.shape != (dim,):
        raise ValueError(f"context must be {shape_text((dim,))}, not {shape}")
    if what == "actions" and features.shape[1:] != (dim,):
        raise ValueError(f"actions must be a K × {dim} array, one row an arm, not {shape}")
    return features, known


def _in_order(what: str, given: Any, known: Names, is_table: bool = False) -> tuple[Array, Names]:
    is_dict = isinstance(given, Mapping) and not is_table
    features = real_array(what, list(given.values()) if is_dict else given)
    names, known = _names_of(given), known or first_names(given)
    if not names or names == known:
        return features, known
    if set(names) == set(known) and len(set(names)) == len(names) == features.shape[-1]:
        place = {name: k for k, name in enumerate(names)}
        return features[..., [place[name] for name in known]], known
    if _are_positions(given, names):
        return features, known
    raise ValueError(_other_names(what, names, known))


def _other_names(what: str, names: Names, known: Names) -> str:
    differences = {"new": set(names) - set(known), "missing": set(known) - set(names)}
    found = [f"{how}: {shown(sorted(map(str, some)))}" for how, some in differences.items() if some]
    cause = "; ".join(found) or "a name is repeated"
    return (
        f"the names in {what} differ from those that the agent knows ({cause}): give every "
        "feature under its name, or pass an array to go by position"
    )


def _check_unseen(who: str, n_arms: int, given: Any) -> None:
    """A K-armed policy may be shown its K arms, so that one loop can serve any policy."""
    if given is None:
        return
    if np.shape(given)[:1] != (n_arms,):
        raise ValueError(f"{who} sees no features: call select() alone")
    values = np.asarray(given)
    if values.size == n_arms and set(values.ravel().tolist()) in ({0}, {0, 1}):
        raise ValueError(
            f"{who} sees no features. If this is a mask of the arms on offer, pass it as available="
        )
    if values.ndim != 2:
        raise ValueError(f"{who} sees no features, and would ignore these: call select() alone")


def outside_propensity(policy: PolicyDescription, state: Any, given: Any) -> float:
    """The propensity for `learn`. It is NaN if none is given and the policy can do without."""
    if given is not None:
        if not 0 < (propensity := checks.real("propensity", given)) <= 1:
            raise ValueError(f"propensity must be above 0 and at most 1, not {shown(given)}")
        return float(propensity)
    if policy.divides_by_propensity or any(map(_has_own_propensity, walk(state))):
        raise ValueError(
            f"{policy.name} may divide by the probability with which the arm was chosen: pass "
            "that to learn as propensity="
        )
    return float("nan")


def _has_own_propensity(part: Any) -> bool:
    if isinstance(part, PythonPolicyState):
        return hasattr(part.player.value, "propensity")
    return hasattr(type(part), "propensity") and not is_built_in(type(part))

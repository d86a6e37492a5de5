"""For the Policies tab: finding and changing numeric parameters, and reading a typed policy."""

import ast
import contextlib
import dataclasses
import math
from collections.abc import Iterable
from typing import Any

from banditlab import policies
from banditlab.policies.policy import PlainPolicy, Policy
from banditlab.policies.starting import begin
from banditlab.problem.description import parameter, parameters
from banditlab.problem.problem import Problem

_MANTISSAS = (1, 1.5, 2, 3, 5, 7)
_EXAMPLE_HORIZON = 10_000


def numeric_parameters(policy: Policy) -> list[str]:
    """Their names as `replace` takes them, such as "policy.reg"."""
    found = parameters(policy).items()
    return [path for path, own in found if own.allowed or type(own.value) in (int, float)]


def is_whole(policy: Policy, path: str) -> bool:
    value, allowed, _ = parameter(policy, path)
    return type(value) is int or (allowed is not None and allowed.integer)


def differences(before: Policy, after: Policy) -> dict[str, str]:
    """The numbers in which `after` differs, by their short names."""
    old, new = parameters(before), parameters(after)
    changed = [k for k in numeric_parameters(after) if k in old and old[k].value != new[k].value]
    return {path.rpartition(".")[2]: repr(new[path].value) for path in changed}


def notches(policy: Policy, path: str, kept: Iterable[float] = ()) -> list[float | None]:
    """For a slider: round values near the present one, and `kept`, if the policy accepts them."""
    present, allowed, field = parameter(policy, path)
    centre = math.floor(math.log10(abs(present))) if present and math.isfinite(present) else 0
    if allowed is not None and allowed.low >= 0 and allowed.high <= 1:
        # Both ends of (0, 1) matter: δ lives near 0, and a discount near 1.
        small = [m * 10.0**power for power in range(-4, -1) for m in (1, 2, 3, 5)]
        values = [*small, *(i / 10 for i in range(11)), *(1 - value for value in small)]
    else:
        reach = 7 if present is None and field.name == "horizon" else 3
        values = [0, *(m * 10.0**k for k in range(centre - 2, centre + reach) for m in _MANTISSAS)]
        values += [-value for value in values if present is not None and present < 0]
    whole = is_whole(policy, path)
    accepted = set() if present is None else {present}
    for value in {*(round(v) if whole else float(f"{v:.6g}") for v in values), *kept}:
        with contextlib.suppress(ValueError, TypeError):
            policy.replace({path: value})
            accepted.add(value)
    return [None, *sorted(accepted)] if field.default is None else [*sorted(accepted)]


def classes_in(*given: Policy) -> list[type[Policy]]:
    """Those of these policies, and of all that they wrap."""
    return [kind for one in given for kind in (type(one), *classes_in(*one.inner_policies()))]


def policy_classes(*own: Policy) -> dict[str, type[Policy]]:
    """The built-in policies by name, and the classes of these."""
    members = [*(getattr(policies, name) for name in policies.__all__), *classes_in(*own)]
    return {
        kind.__name__: kind
        for kind in members
        if isinstance(kind, type) and issubclass(kind, Policy) and kind not in (Policy, PlainPolicy)
    }


def can_be_typed(policy: Policy, known: dict[str, type[Policy]]) -> bool:
    try:
        return parse_policy(repr(policy), known) == policy
    except (ValueError, TypeError):
        return False


def example(kind: type[Policy], problem: Problem, *, delayed: bool) -> str | None:
    """A call that suits this problem, or one to fill in. None if there is neither."""
    if "..." in (text := _template(kind)):
        return text
    for options in ({}, {"horizon": _EXAMPLE_HORIZON}):
        with contextlib.suppress(ValueError, TypeError, MemoryError):
            begin(policy := kind(**options), problem)
            return None if delayed and not policy.takes_late_feedback else repr(policy)
    return None


def _template(kind: type[Policy]) -> str:
    """A call to fill in, with `...` for each argument that has no default."""
    needed = [
        f"{field.name}=..."
        for field in dataclasses.fields(kind)
        if field.init and field.default is field.default_factory is dataclasses.MISSING
    ]
    return f"{kind.__name__}({', '.join(needed)})"


def parse_policy(text: str, known: dict[str, type[Policy]]) -> Policy:
    """Read a call such as `PerArm(LinUCB(reg=0.1))`. Nothing but policies' constructors is run."""
    try:
        policy = _evaluate(ast.parse(text.strip(), mode="eval").body, known)
    except SyntaxError:
        policy = None
    if not isinstance(policy, Policy):
        raise ValueError("Write a policy as in Python, such as LinUCB(reg=0.1).")
    return policy


def _evaluate(node: ast.expr, known: dict[str, type[Policy]]) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        items = [_evaluate(item, known) for item in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func).removeprefix("bl.").removeprefix("policies.")
        if name not in known:
            raise ValueError(f"There is no policy {name}: choose one from the menu.")
        arguments = [_evaluate(argument, known) for argument in node.args]
        options = {str(option.arg): _evaluate(option.value, known) for option in node.keywords}
        return known[name](*arguments, **options)
    try:
        value = ast.literal_eval(node)
    except ValueError:
        raise ValueError(
            f"{ast.unparse(node)} is not a number, a quoted word or a call such as LinUCB()."
        ) from None
    if value is Ellipsis:
        raise ValueError("Put a value in place of each “...”.")
    return value

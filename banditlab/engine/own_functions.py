"""Checking the functions of `(state, truth)` that users give as metrics and conditions."""

import inspect
from collections.abc import Mapping
from typing import Any

from banditlab.base.checks import shown
from banditlab.compiler.internals import Function
from banditlab.policies.published import ESTIMATES
from banditlab.results.kinds import CURVES

Metrics = tuple[tuple[str, Function], ...]
_EXAMPLE = "lambda state, truth: truth.regret"
_TAKEN = (*CURVES, *ESTIMATES, "pulls", "policy", "replicate", "round")


def checked_function(name: str, value: Any) -> Function:
    function: Function = getattr(value, "py_func", value)
    if not inspect.isfunction(function):
        raise TypeError(f"{name} must be a function such as {_EXAMPLE}, not {shown(value)}")
    try:
        inspect.signature(function).bind("state", "truth")
    except TypeError:
        signature = inspect.signature(function)
        raise TypeError(f"{name} must take (state, truth), not {signature}") from None
    return function


def named_functions(argument: str, given: Any) -> Metrics:
    if not isinstance(given, Mapping | None):
        example = f'{{"mine": {_EXAMPLE}}}'
        raise TypeError(f"{argument} must be a dict by name, such as {example}, not {shown(given)}")
    named = (given or {}).items()
    for name, _ in named:
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"each name in {argument} must be some text, not {shown(name)}")
    return tuple((name, checked_function(f"{argument}[{name!r}]", one)) for name, one in named)


def checked_metrics(metrics: Any) -> Metrics:
    for name, _ in (checked := named_functions("metrics", metrics)):
        if name in _TAKEN:
            raise ValueError(f"a metric can't be named {name!r}, as results use that: rename it")
    return checked

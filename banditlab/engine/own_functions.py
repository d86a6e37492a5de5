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


def checked_metrics(metrics: Any) -> Metrics:
    if not isinstance(metrics, Mapping | None):
        raise TypeError(
            f'metrics must be a dict by name, such as {{"loss": {_EXAMPLE}}}, not {shown(metrics)}'
        )
    for name in metrics or ():
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"a metric's name must be some text, not {shown(name)}")
        if name in _TAKEN:
            raise ValueError(f"a metric can't be named {name!r}, as results use that: rename it")
    return tuple((k, checked_function(f"metrics[{k!r}]", v)) for k, v in (metrics or {}).items())

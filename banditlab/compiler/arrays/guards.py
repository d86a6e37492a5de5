"""Checks that come before a statement that is left to Numba, or to a built-in kernel."""

import inspect
from typing import Any

from numba import types
from numba.core import ir

from banditlab.compiler.arrays.emitter import Emitter
from banditlab.compiler.arrays.rules import compiled
from banditlab.compiler.cells import NO_FRACTIONS


@compiled
def _holds(container: Any, item: Any) -> bool:
    return item in container


@compiled
def _reaches(values: Any, k: int) -> bool:
    return -len(values) <= k < len(values)


@compiled
def _has_items(values: Any) -> bool:
    return len(values) > 0


def _lookup(lowerer: Any, statement: Any) -> tuple[Any, Any, str, list[Any]]:
    """The type and the variable of what a statement searches, its action, and the arguments."""
    if isinstance(statement, ir.DelItem):
        return lowerer.typeof(statement.target.name), statement.target, "pop", [statement.index]
    value = statement.value if isinstance(statement, ir.Assign) else None
    if isinstance(value, ir.Expr) and "getitem" in value.op:
        index = value.index if value.op == "getitem" else value.index_var
        return lowerer.typeof(value.value.name), value.value, "getitem", [index]
    if isinstance(value, ir.Expr) and value.op == "call" and not (value.kws or value.vararg):
        callee = lowerer.typeof(value.func.name)
        key = getattr(callee, "typing_key", None)
        name = key[-1] if isinstance(key, tuple) else str(key).rpartition(".")[2]
        return getattr(callee, "this", None), value.func, name, value.args
    return None, None, "", []


def _check_lookup(lowerer: Any, statement: Any) -> None:
    """Numba raises these errors too, but then never frees the list or the dict."""
    kind, variable, action, args = _lookup(lowerer, statement)
    if len(args) > 1 or not isinstance(kind, types.List | types.ListType | types.DictType):
        return
    if not all(args) or any(isinstance(lowerer.typeof(x.name), types.SliceType) for x in args):
        return
    test: Any
    error: type[Exception]
    if isinstance(kind, types.DictType) and action in ("getitem", "pop"):
        test, error, message = _holds, KeyError, "the dict has no such key"
    elif action in ("index", "remove"):
        test, error, message = _holds, ValueError, "the list has no such item"
    elif action == "pop":
        test, error, message = (
            _reaches if args else _has_items,
            IndexError,
            "list index out of range",
        )
    else:
        return
    code = Emitter(lowerer.context, lowerer.builder)
    kinds = [kind, *(types.unliteral(lowerer.typeof(one.name)) for one in args)]
    given = [lowerer.loadvar(one.name) for one in (variable, *args)]
    code.require(code.call(test, kinds, given), message, error)


def _check_arm(lowerer: Any, call: Any) -> None:
    """A wrapper hands an arm to its inner policy, which checks no index if it is built in."""
    key = getattr(lowerer.typeof(call.func.name), "typing_key", None)
    method = key[-1] if isinstance(key, tuple) else None
    if not (inspect.isfunction(method) and method.__module__.startswith("banditlab.")):
        return
    names = list(inspect.signature(method).parameters)[1:]
    given = dict(zip(names, call.args, strict=False)) | dict(call.kws)
    if not (method.__name__.endswith(("update", "propensity")) and {"turn", "arm"} <= {*given}):
        return
    context, builder = lowerer.context, lowerer.builder
    (turn_kind, turn), (arm_kind, arm) = (
        (lowerer.typeof(given[name].name), lowerer.loadvar(given[name].name))
        for name in ("turn", "arm")
    )
    n_arms = context.get_getattr(turn_kind, "n_arms")(context, builder, turn_kind, turn, "n_arms")
    is_arm = builder.icmp_unsigned("<", context.cast(builder, arm, arm_kind, types.int64), n_arms)
    message = "the inner policy was given an arm that this round doesn't have"
    Emitter(context, builder).require(is_arm, message, IndexError)


def guard(lowerer: Any, statement: Any) -> None:
    _check_lookup(lowerer, statement)
    value = getattr(statement, "value", None)
    if isinstance(value, ir.Expr) and value.op == "call":
        _check_arm(lowerer, value)
    if isinstance(statement, ir.SetAttr):  # of a `Counter`, which takes neither NaN nor a fraction
        number = getattr(lowerer.typeof(statement.target.name), "number", None)
        kind = lowerer.typeof(statement.value.name)
        if number == types.int64 and isinstance(kind, types.Float):
            code, given = (
                Emitter(lowerer.context, lowerer.builder),
                lowerer.loadvar(statement.value.name),
            )
            kept = code.cast(code.cast(given, kind, number), number, kind)
            code.require(code.builder.fcmp_ordered("==", kept, given), NO_FRACTIONS)

"""What a function evidently does with its arguments, read from Numba's form of its bytecode.

Each answer is False where that isn't evident, as for code that Numba can't read.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import compiler, ir, ir_utils

from banditlab.compiler.internals import Function

_PURE = (min, max, abs, float, int, round, np, math)


class _Flow:
    def __init__(self, function: Function) -> None:
        blocks = compiler.run_frontend(function).blocks
        self._definitions = ir_utils.build_definitions(blocks)
        self.statements = [one for block in blocks.values() for one in block.body]
        self.returned = [b.terminator.value for b in blocks.values() if _returns(b)]
        self.expressions = [one for block in blocks.values() for one in block.find_exprs()]

    def always(self, variable: Any, test: Callable[[Any], bool], seen: Any = ()) -> bool:
        """Whether all that is ever assigned to this variable passes the test."""
        if variable.name in seen:
            return True
        values = self._definitions[variable.name]
        plain = (x.value if getattr(x, "op", "") == "cast" else x for x in values)
        inner = (*seen, variable.name)
        return all(self.always(x, test, inner) if isinstance(x, ir.Var) else test(x) for x in plain)

    def is_argument(self, variable: Any, index: int) -> bool:
        return self.always(variable, lambda x: isinstance(x, ir.Arg) and x.index == index)

    def is_member(self, variable: Any, name: str, of: Callable[[Any], bool]) -> bool:
        return self.always(variable, lambda x: _is_lookup(x) and x.attr == name and of(x.value))

    def is_pure(self, function: Any) -> bool:
        def test(x: Any) -> bool:
            if _is_lookup(x):
                return self.is_pure(x.value)
            return isinstance(x, ir.Global | ir.FreeVar) and any(x.value is one for one in _PURE)

        return self.always(function, test)

    def follows_argument(self, variable: Any, index: int, seen: Any = ()) -> bool:
        """Whether it is that argument, or a formula of it."""

        def test(x: Any) -> bool:
            operation = getattr(x, "op", "")
            if operation == "call" and self.is_pure(x.func):
                operands = x.args
            elif operation in ("binop", "inplace_binop", "unary"):
                operands = x.list_vars()
            else:
                return isinstance(x, ir.Arg) and x.index == index
            return any(self.follows_argument(one, index, (*seen, variable)) for one in operands)

        return any(variable.name == one.name for one in seen) or self.always(variable, test)


def _returns(block: Any) -> bool:
    return isinstance(block.terminator, ir.Return)


def _is_lookup(value: Any) -> bool:
    return getattr(value, "op", "") == "getattr"


@functools.lru_cache(maxsize=256)
def _flow(function: Function) -> _Flow | None:
    try:
        return _Flow(function)
    except Exception:
        return None


def only_returns_call(method: Function, field: str, name: str) -> bool:
    """Whether `method(self, x)` always returns what a call of `self.field.name(x)` gave."""
    if (flow := _flow(method)) is None:
        return False

    def is_field(owner: Any) -> bool:
        return flow.is_member(owner, field, lambda holder: flow.is_argument(holder, 0))

    def test(x: Any) -> bool:
        if getattr(x, "op", "") != "call" or len(x.args) != 1:
            return False
        if flow.always(x.func, lambda callee: getattr(callee, "value", None) is int):
            return flow.always(x.args[0], test)
        return flow.is_member(x.func, name, is_field) and flow.is_argument(x.args[0], 1)

    return all(flow.always(value, test) for value in flow.returned)


def only_reads(function: Function, field: str) -> bool:
    """Whether each `….field` only has its length, its entries or its `.value` used in formulas."""
    if (flow := _flow(function)) is None or any(map(inspect.iscode, function.__code__.co_consts)):
        return False
    assignments = [one for one in flow.statements if isinstance(one, ir.Assign)]
    names = [x.target.name for x in assignments if _is_lookup(x.value) and x.value.attr == field]
    for name in names:  # which grows by whatever may be a view of the field
        for statement in flow.statements:
            value: Any = getattr(statement, "value", None)
            operation = getattr(value, "op", "")
            if isinstance(statement, ir.SetItem | ir.StaticSetItem | ir.SetAttr):
                reads = statement.target.name != name
            elif not isinstance(statement, ir.Assign):
                reads = name not in [one.name for one in statement.list_vars()]
            elif isinstance(value, ir.Var) or operation in ("getitem", "static_getitem"):
                source = value if isinstance(value, ir.Var) else value.value
                if source.name == name and statement.target.name not in names:
                    names.append(statement.target.name)
                continue
            else:
                reads = not operation or name not in [one.name for one in value.list_vars()]
                reads |= operation in ("binop", "unary")
                reads |= _is_lookup(value) and value.attr == "value"
                reads |= operation == "call" and flow.always(value.func, _is_len)
            if not reads:
                return False
    return True


def _is_len(value: Any) -> bool:
    return getattr(value, "value", None) is len


def passes_on(method: Function, name: str, size: int) -> bool:
    """Whether each `….name(…)` is within `name(self, x, y, z)`, and gets x, y and a formula of z.

    With a `size` of 1 it gets only that formula. Calls with fewer than `size` arguments are of
    something else, such as a dict.
    """
    if (flow := _flow(method)) is None:
        return False
    calls = [x for x in flow.expressions if x.op == "call" and flow.is_member(x.func, name, bool)]
    if len(calls) != sum(_is_lookup(x) and x.attr == name for x in flow.expressions):
        return False
    calls = [x for x in calls if x.vararg or len(x.args) + len(x.kws) >= size]
    return all(
        method.__name__ == name
        and len(x.args) == size
        and all(flow.is_argument(one, k) for k, one in enumerate(x.args[:-1], 1))
        and flow.follows_argument(x.args[-1], 3)
        for x in calls
    )

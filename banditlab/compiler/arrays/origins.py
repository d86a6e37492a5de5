"""Which numbers would be Python's and which NumPy's, if the function ran as plain Python.

Numba has one type for both, but they differ: `1 / 0` raises and `x[0] / 0` doesn't, two of
NumPy's booleans add as `or`, and Python's numbers take on a small dtype that they meet.
"""

import inspect
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.core import errors, ir

from banditlab.compiler.arrays.helpers import NOTES, Origin, called, notes_on, twin
from banditlab.compiler.arrays.rules import DTYPES, USUAL
from banditlab.compiler.arrays.scalars import weakly
from banditlab.compiler.arrays.statements import calling, definition, statements_of
from banditlab.compiler.cells import CellType
from banditlab.compiler.internals import is_being_compiled
from banditlab.compiler.methods import state_class

PYTHONS, NUMPYS = frozenset(["Python"]), frozenset(["NumPy"])
EITHER = PYTHONS | NUMPYS
_NUMBERED = frozenset(["numbered"])  # marks pairs that begin with a count, which is Python's

_GIVE_PYTHONS = (
    len,
    range,
    int,
    float,
    bool,
    np.allclose,
    np.ndindex,
    operator.not_,
    operator.contains,
    operator.is_,
    operator.is_not,
)
_PASSING_ON = (
    "getiter",
    "iternext",
    "pair_first",
    "exhaust_iter",
    "cast",
    "getitem",
    "static_getitem",
)
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
_ON_INTEGERS_EXACT = (
    *_COMPARISONS,
    operator.truediv,
    np.divide,
    np.less,
    np.less_equal,
    np.greater,
    np.greater_equal,
    np.equal,
    np.not_equal,
)
_BOOLEAN_SUMS = (
    operator.add,
    operator.sub,
    operator.iadd,
    operator.isub,
    operator.neg,
    operator.pos,
)


def _of_constant(value: Any) -> Origin:
    if isinstance(value, tuple):
        return frozenset().union(*map(_of_constant, value))
    return NUMPYS if isinstance(value, np.generic | np.ndarray) else PYTHONS


def has_small_dtypes(kinds: Any) -> bool:
    dtypes = {getattr(kind, "dtype", kind) for kind in kinds.values()}
    return any(dtype in DTYPES and dtype not in USUAL for dtype in dtypes)


class Origins:
    """`kinds` may lack the variables that could not be typed yet."""

    def __init__(self, function: Any, kinds: Any, typing: Any) -> None:
        self._function, self._kinds, self._typing = function, kinds, typing
        self._known: dict[str, Origin] = {}
        self._notes = notes_on(function.func_id.func)
        assignments = [one for one in statements_of(function) if isinstance(one, ir.Assign)]
        before = None
        while before != self._known:
            before = dict(self._known)
            for one in assignments:
                self._known[one.target.name] = self[one.target] | self._of(one)

    def __getitem__(self, variable: Any) -> Origin:
        return self._known.get(getattr(variable, "name", ""), frozenset())

    def _any_of(self, variables: Any) -> Origin:
        found = frozenset[str]().union(*(self[one] for one in variables))
        return found - _NUMBERED | PYTHONS if found >= _NUMBERED else found

    def _of_operands(self, variables: Any) -> Origin:
        is_pythons = all(self[one] >= PYTHONS for one in variables)
        return (self._any_of(variables) & NUMPYS) | (PYTHONS if is_pythons else frozenset())

    def _of(self, assignment: Any) -> Origin:
        value, kind = assignment.value, self._kinds.get(assignment.target.name)
        if isinstance(kind, types.Array):
            return NUMPYS
        if isinstance(kind, types.MutableSequence | types.DictType | types.Set):
            return EITHER
        if isinstance(value, ir.Var):
            return self[value]
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
            return _of_constant(value.value)
        if isinstance(value, ir.Arg):
            if isinstance(default := self._kinds.get(f"arg.{value.name}"), types.Omitted):
                return _of_constant(default.value)
            return self._notes.given.get(value.name, EITHER)
        if not isinstance(value, ir.Expr):
            return EITHER
        if "getitem" in value.op and self[value.value] >= _NUMBERED:
            is_count = value.op == "static_getitem" and value.index == 0
            return PYTHONS if is_count else self[value.value] - _NUMBERED
        if value.op in _PASSING_ON:
            return self[value.value]
        if value.op in ("phi", "build_tuple", "null"):
            return self._any_of(value.list_vars())
        if value.op in ("binop", "inplace_binop", "unary"):
            return PYTHONS if value.fn in _GIVE_PYTHONS else self._of_operands(value.list_vars())
        if value.op == "getattr":
            return self._of_attribute(self._kinds.get(value.value.name), value.attr, kind)
        if value.op == "call" and (notes := NOTES.get(called(self._kinds.get(value.func.name)))):
            return notes.results.get(kind and types.unliteral(kind)) or EITHER
        return self._of_call(value) if value.op == "call" else EITHER

    def _of_attribute(self, owner: Any, name: str, kind: Any) -> Origin:
        if isinstance(owner, types.Module):
            return _of_constant(getattr(owner.pymod, name, None))
        if isinstance(owner, types.Array):
            return NUMPYS if name == "flat" else PYTHONS
        if isinstance(owner, CellType):
            return PYTHONS
        is_field = state_class(getattr(owner, "instance_class", object))
        return PYTHONS if is_field and kind in (types.int64, types.boolean) else EITHER

    def _of_call(self, call: Any) -> Origin:
        function = self._typing.function_of(self._kinds.get(call.func.name))
        module = str(getattr(function, "__module__", ""))
        if function is weakly:
            return NUMPYS
        if function in (enumerate, np.ndenumerate):
            return _NUMBERED | self._of_items(call.args[:1])
        if function is zip:
            return self._of_items(call.args)
        if (
            function in (*_GIVE_PYTHONS, "item", np.size, np.ndim, np.shape)
            or module == math.__name__
        ):
            return PYTHONS
        if function in (min, max, abs, round) and call.args:
            is_whole = function is round and len(call.args) == 1
            return (
                PYTHONS
                if is_whole
                else self._any_of(call.args[:1] if function is round else call.args)
            )
        if function in (pow, divmod):
            return self._of_operands(call.args)
        is_numpys = isinstance(function, str | np.ufunc) or module.startswith("numpy")
        return NUMPYS if is_numpys else EITHER

    def _of_items(self, collections: list[Any]) -> Origin:
        return self._any_of(collections) if collections else EITHER

    def may_be_pythons(self, variables: list[Any]) -> bool:
        return bool(variables) and all(
            self[one] == PYTHONS or (self[one] >= PYTHONS and self._dtype(one) in USUAL)
            for one in variables
        )

    def _calls_in_doubt(self) -> Iterator[tuple[Any, Any, Any]]:
        """Each call of a user's function that would gain from knowing its arguments' origins."""
        for block in self._function.blocks.values():
            for one in list(block.body):
                if isinstance(one, ir.Assign) and getattr(one.value, "op", None) == "call":
                    notes = NOTES.get(called(self._kinds[one.value.func.name]))
                    if notes and types.unliteral(self._kinds[one.target.name]) in notes.in_doubt:
                        yield block, one, notes

    def call_twins(self, compiler: type) -> bool:
        """Tell such functions what is known. Was there any?"""
        changed = False
        for block, statement, notes in self._calls_in_doubt():
            call, owner = statement.value, []
            if isinstance(self._kinds[call.func.name], types.BoundFunction):
                method = definition(self._function, call.func)
                if getattr(method, "op", None) != "getattr":
                    continue
                owner = [method.value]
            if call.vararg or is_being_compiled(notes.original.__code__):
                continue
            bound = inspect.signature(notes.original).bind(*owner, *call.args, **dict(call.kws))
            given = {
                name: self[one]
                for name, one in bound.arguments.items()
                if self[one] in (PYTHONS, NUMPYS)
                and not isinstance(self._kinds[one.name], types.Array)
            }
            if len(given) > len(notes.given):
                made = twin(notes.original, tuple(given.items()), compiler)
                call.func = block.scope.redefine("$twin", statement.loc)
                call.args = [*owner, *call.args]
                loaded = ir.Global(made.__name__, made, statement.loc)
                place = next(k for k, one in enumerate(block.body) if one is statement)
                block.body.insert(place, ir.Assign(loaded, call.func, statement.loc))
                changed = True
        return changed

    def take_notes(self, returned: Any, in_doubt: bool) -> None:
        """Leave for its callers what this function returns, and whether origins matter to it."""
        returned, results = types.unliteral(returned), self._notes.results
        ends = [one.value for one in statements_of(self._function) if isinstance(one, ir.Return)]
        results[returned] = results.get(returned, frozenset()) | self._of_items(ends)
        in_doubt |= results[returned] == EITHER and returned != types.none
        if in_doubt or has_small_dtypes(self._kinds) or any(self._calls_in_doubt()):
            self._notes.in_doubt.add(returned)

    def are_pythons(self, variables: list[Any]) -> bool:
        return bool(variables) and all(self[one] == PYTHONS for one in variables)

    def _dtype(self, variable: Any) -> Any:
        kind = self._kinds.get(variable.name)
        kind = kind.type if isinstance(kind, types.Optional) else kind
        return kind.dtype if isinstance(kind, types.Array) else kind and types.unliteral(kind)

    def small_dtype(self, variables: list[Any]) -> Any:
        """The dtype beside which one of these operands may be Python's or NumPy's, if any."""
        small = [one for one in map(self._dtype, variables) if one in DTYPES and one not in USUAL]
        doubtful = any(self[one] == EITHER and self._dtype(one) == types.int64 for one in variables)
        return small[0] if doubtful and small and isinstance(small[0], types.Integer) else None

    def _operands(self, value: Any) -> tuple[Any, list[Any]]:
        """The function of an expression, and those of its operands that get a common dtype."""
        if value.op in ("binop", "inplace_binop"):
            return value.fn, [value.lhs, value.rhs]
        function = value.op == "call" and self._typing.function_of(self._kinds.get(value.func.name))
        if function == "clip":
            return function, [definition(self._function, value.func).value, *value.args[:2]]
        if isinstance(function, np.ufunc) or function in (np.clip, pow, divmod):
            return function, value.args[: getattr(function, "nin", 3)]
        return function, value.args[1:] if function is np.where else []

    def _weak_operands(self, value: Any) -> Iterator[tuple[Any, Any]]:
        function, operands = self._operands(value)
        for other in operands:
            dtype = self._dtype(other)
            if dtype not in DTYPES or dtype in USUAL or self[other] == PYTHONS:
                continue
            if function in _ON_INTEGERS_EXACT and dtype not in (types.float32, types.uint64):
                continue
            weak = (one for one in operands if self[one] == PYTHONS and self._dtype(one) in DTYPES)
            yield from ((one, other) for one in weak)
            return

    def weaken(self) -> bool:
        """Give each Python number that meets a small dtype that dtype. Was there any?"""
        changed = False
        for block in self._function.blocks.values():
            for statement in list(block.body):
                value: Any = getattr(statement, "value", None)
                for weak, other in (
                    list(self._weak_operands(value)) if isinstance(value, ir.Expr) else ()
                ):
                    made = calling(block, statement, weakly, [weak, other])
                    if value.op == "call":
                        value.args = [made if one is weak else one for one in value.args]
                    else:
                        setattr(value, "lhs" if value.lhs is weak else "rhs", made)
                    changed = True
        return changed

    def check_booleans(self, function: Any, operands: list[Any]) -> None:
        """Refuse arithmetic on single booleans where Python and NumPy disagree."""
        kinds = [self._kinds[one.name] for one in operands]
        if not all(isinstance(getattr(kind, "type", kind), types.Boolean) for kind in kinds):
            return
        if function in _BOOLEAN_SUMS and not self.are_pythons(operands):
            raise errors.TypingError(
                "NumPy adds two booleans as `or`, and can't subtract or negate them. Write "
                "int(a) + int(b) to count, or a | b."
            )
        if function is operator.invert and self[operands[0]] != NUMPYS:
            raise errors.TypingError("In Python ~True is -2. Write `not a`.")

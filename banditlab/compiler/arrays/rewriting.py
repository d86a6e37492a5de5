"""After typing: each call that we make becomes an expression that we lower, and the rest is vetted.

A result that only the next such call reads is merged into it.
"""

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import errors, ir, ir_utils

from banditlab.compiler.arrays import vetting
from banditlab.compiler.arrays.allowed import is_left_to_numba, term_for
from banditlab.compiler.arrays.elementwise import ARITHMETIC, cast
from banditlab.compiler.arrays.emitter import Emitter, Term
from banditlab.compiler.arrays.lifetimes import Lifetimes
from banditlab.compiler.arrays.lowering import OPERATION
from banditlab.compiler.arrays.origins import Origins
from banditlab.compiler.arrays.rules import (
    MAYBE_PYTHON,
    PYTHON,
    RULES,
    SETS,
    WRITERS,
    dtype_of,
    items,
)
from banditlab.compiler.arrays.scalars import fitted
from banditlab.compiler.arrays.statements import (
    refuse_rebinding,
    statements_of,
    stores_a_view_back,
)

_PURE_OPERATIONS = ("getattr", "getitem", "static_getitem", "build_tuple", "binop", "unary")
_PURE_FUNCTIONS = (len, slice, bool)
_ARITHMETIC = {
    one
    for name, ufunc in ARITHMETIC.items()
    for one in (ufunc, getattr(operator, f"__{name}__"), getattr(operator, f"i{name}"))
    if name != "truediv"
}
_DOUBTFUL = (
    "NumPy may compute this in {}, where it doesn't fit: convert with int(x) or .astype(int)"
)


@dataclass
class _Call:
    function: Any
    args: list[Any]  # variables
    keywords: dict[str, Any]
    starred: Any = None


@dataclass
class _Tree:
    """An expression, the variables that it reads, and the statements that it stands for."""

    build: Callable[[Any], Any]  # its `Term`, given Numba's lowerer
    variables: list[Any]
    statements: list[Any]


class Rewriter:
    def __init__(self, state: Any, own: list[Any]) -> None:
        """`own` holds the statements that we have typed, which inlined code lacks."""
        self._own = set(map(id, own))
        self._function, self._kinds, self._typing = state.func_ir, state.typemap, state.array_typing
        self._mentions = Counter(
            v.name for one in statements_of(self._function) for v in one.list_vars()
        )
        self._origins = Origins(self._function, self._kinds, self._typing)
        self._returned = state.return_type
        self._fresh: list[Any] = []  # the statements whose result is no view of an argument

    def rewrite(self) -> None:
        self._origins.take_notes(self._returned, self._is_in_doubt())
        for block in self._function.blocks.values():
            block.body = [one for one in block.body if not self._is_needless(one)]
        for block in self._function.blocks.values():
            self._rewrite_block(block)
            if isinstance(block.terminator, ir.DynamicRaise):
                self._raise_copies(block)
        self._function._definitions = ir_utils.build_definitions(self._function.blocks)
        for statement in Lifetimes(self._function, self._kinds, self._fresh).on_stack():
            statement.value.on_stack = True

    def _is_in_doubt(self) -> bool:
        """Whether an operation depends on an origin that is unknown."""
        calls = filter(None, map(self._call_in, statements_of(self._function)))
        return any(
            (PYTHON, call.function) in RULES
            and self._origins.may_be_pythons(_deciding(call))
            and not self._origins.are_pythons(_deciding(call))
            for call in calls
        )

    def _rule_key(self, call: _Call) -> Any:
        """In doubt, Python's rule holds: it raises where the two differ."""
        pythons, doubtful = (PYTHON, call.function), (MAYBE_PYTHON, call.function)
        if pythons not in RULES or not self._origins.may_be_pythons(_deciding(call)):
            return call.function
        is_sure = self._origins.are_pythons(_deciding(call))
        return pythons if is_sure or doubtful not in RULES else doubtful

    def _is_needless(self, statement: Any) -> bool:
        """Whether this is what ends `self.V += x` or `V[:] += x`. It refuses to rebind a field."""
        if not isinstance(statement, ir.SetAttr):
            return stores_a_view_back(self._function, self._kinds, statement)
        owner, name = self._kinds[statement.target.name], statement.attr
        if not hasattr(getattr(owner, "instance_class", None), "_fields"):
            return False
        refuse_rebinding(self._function, statement, self._typing.resolve_getattr(owner, name))
        return True

    def _call_in(self, statement: Any) -> _Call | None:
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            index = getattr(statement, "index_var", statement.index)
            return _Call(operator.setitem, [statement.target, index, statement.value], {})
        if isinstance(statement, ir.DelItem):
            return _Call(operator.delitem, [statement.target, statement.index], {})
        value = statement.value if isinstance(statement, ir.Assign) else None
        operation = value.op if isinstance(value, ir.Expr) else None
        if value is None or operation is None:
            return None
        if operation in ("binop", "inplace_binop"):
            return _Call(value.fn, [value.lhs, value.rhs], {})
        if operation == "unary":
            return _Call(value.fn, [value.value], {})
        if operation == "getitem" or (operation == "static_getitem" and value.index_var):
            index = value.index if operation == "getitem" else value.index_var
            return _Call(operator.getitem, [value.value, index], {})
        if operation != "call":
            return None
        function = self._typing.function_of(self._kinds[value.func.name])
        owner = [value.func] if isinstance(function, str) else []
        return _Call(function, [*owner, *value.args], dict(value.kws), value.vararg)

    def _leaf(self, variable: Any) -> _Tree:
        held = self._kinds[variable.name]
        held = held.this if held in self._typing.methods else held  # a method is held as its owner
        kind = held.type if isinstance(held, types.Optional) else held

        def build(lowerer: Any) -> Term:
            def load(code: Emitter) -> Any:
                return code.context.cast(code.builder, lowerer.loadvar(variable.name), held, kind)

            return Term(kind, lambda code: code.from_numba(kind, load(code)), load)

        return _Tree(build, [variable], [])

    def _tree(self, call: _Call, waiting: dict[str, _Tree]) -> _Tree | None:
        """The call with the waiting expressions that it reads, if we make it."""
        function = call.function
        if not self._typing.may_take(function, [self._kinds[one.name] for one in call.args]):
            return None
        function = self._rule_key(call)
        small = self._origins.small_dtype(call.args) if function in _ARITHMETIC else None
        args = [waiting.get(one.name) or self._leaf(one) for one in call.args]
        if call.function in WRITERS:
            args[0] = self._leaf(call.args[0])
        named = {
            key: waiting.get(one.name) or self._leaf(one) for key, one in call.keywords.items()
        }
        starred = [self._leaf(call.starred)] if call.starred else []

        def build(lowerer: Any) -> Term | None:
            terms = [tree.build(lowerer) for tree in args]
            terms += [item for tree in starred for item in items(tree.build(lowerer))]
            keywords = {name: tree.build(lowerer) for name, tree in named.items()}
            term = term_for(function, terms, keywords) or term_for(call.function, terms, keywords)
            return _within(term, small) if term and small else term

        if not (term := build(None)):
            return None
        if term.is_opaque and waiting:  # it needs its arguments in memory
            return self._tree(call, {})
        parts = [*args, *named.values(), *starred]
        variables = [variable for tree in parts for variable in tree.variables]
        return _Tree(
            build, variables, [statement for tree in parts for statement in tree.statements]
        )

    def _vet(self, statement: Any, call: _Call | None) -> None:
        """Raise unless Numba may compile this statement."""
        value: Any = getattr(statement, "value", None)
        kinds = self._kinds
        operation = (
            value.op if isinstance(statement, ir.Assign) and isinstance(value, ir.Expr) else None
        )
        if operation == "getattr":
            vetting.check_attribute(kinds[value.value.name], value.attr)
        elif operation in ("getiter", "exhaust_iter") and isinstance(kinds[value.value.name], SETS):
            raise errors.TypingError("A set has another order in compiled code: use sorted(…).")
        elif operation == "build_map":
            for pair in value.items:
                vetting.check_items(
                    kinds[statement.target.name], "setitem", [kinds[one.name] for one in pair]
                )
        if not call:
            return
        terms = [self._leaf(one).build(None) for one in call.args]
        terms += items(self._leaf(call.starred).build(None)) if call.starred else []
        given = [term.kind for term in terms]
        if operation == "call" and call.function is None:
            owner = getattr(kinds[value.func.name], "this", None)
            vetting.check_items(owner, self._typing.names.get(kinds[value.func.name], ""), given)
        elif isinstance(call.function, str) or vetting.is_from_a_library(call.function):
            if (
                given
                and isinstance(given[0], types.NumpyFlatType)
                and call.function in (operator.getitem, operator.setitem)
            ):
                raise errors.TypingError("Index .flat where it is read, as in A.flat[k].")
            is_maybe = any(isinstance(kinds[one.name], types.Optional) for one in call.args)
            compares = is_maybe and call.function in (operator.eq, operator.ne)
            if not compares and not is_left_to_numba(call.function, terms, call.keywords):
                described = ", ".join(str(types.unliteral(kind)) for kind in given)
                raise errors.TypingError(
                    f"Compiled code can't use {vetting.name_of(call.function)}({described})."
                )
            if given and getattr(call.function, "__module__", "") == "_operator":
                vetting.check_items(given[0], call.function.__name__, given[1:])
        elif len(given) > getattr(call.function, "nin", len(given)):
            raise errors.TypingError("Compiled code can't give your own ufunc an out= argument.")

    def _checked_tree(
        self, statement: Any, call: _Call | None, waiting: dict[str, _Tree]
    ) -> _Tree | None:
        try:
            if isinstance(statement, ir.Assign):
                vetting.check_type(self._kinds[statement.target.name])
            if call and call.args:
                self._origins.check_booleans(call.function, call.args)
            if not (tree := self._tree(call, waiting) if call else None):
                self._vet(statement, call)
        except errors.TypingError as error:
            raise errors.TypingError(error.msg, loc=statement.loc) from None
        return tree

    def _rewrite_block(self, block: Any) -> None:
        waiting: dict[str, _Tree] = {}  # arrays that can still be computed where they are read
        merged: set[int] = set()
        for position, statement in enumerate(block.body):
            call = self._call_in(statement)
            tree = (
                self._checked_tree(statement, call, waiting) if id(statement) in self._own else None
            )
            term = tree.build(None) if tree else None
            if call and tree:
                merged.update(map(id, tree.statements))
                statement = block.body[position] = self._replacement(statement, tree, block.scope)
            if not _is_pure(statement, call, term):
                waiting.clear()
                continue
            name, value = statement.target.name, statement.value
            if term and not (term.load or term.alone):
                self._fresh.append(statement)
            waiting = {
                key: one
                for key, one in waiting.items()
                if all(v.name != name for v in one.variables)
            }
            if term and term.kind != self._kinds[name]:
                continue
            if self._kinds[name] in self._typing.methods and getattr(value, "op", "") == "getattr":
                tree = waiting.get(value.value.name)
            elif not isinstance(self._kinds[name], types.Array):
                continue
            if tree and self._mentions[name] == 2:  # where it is assigned, and one use
                waiting[name] = _Tree(tree.build, tree.variables, [*tree.statements, statement])
        block.body = [statement for statement in block.body if id(statement) not in merged]

    def _raise_copies(self, block: Any) -> None:
        """An error outlives the stack, where a caller's array may lie, so it gets copies."""

        def copied(given: Any) -> Any:
            kind = self._kinds[given.name] if isinstance(given, ir.Var) else None
            if not isinstance(kind, types.Array):
                if _holds_arrays(kind):
                    message = "Give an error each array as an argument of its own."
                    raise errors.TypingError(message, loc=end.loc)
                return given
            leaf, made = self._leaf(given), block.scope.redefine("$raised", end.loc)
            self._kinds[made.name] = dense = kind.copy(layout="C", readonly=False)
            tree = _Tree(lambda lowerer: Term(dense, leaf.build(lowerer).emit), [given], [])
            statement = ir.Assign(given, made, end.loc)
            block.insert_before_terminator(self._replacement(statement, tree, block.scope))
            return made

        end = block.terminator
        end.exc_args = tuple(map(copied, end.exc_args))

    def _replacement(self, statement: Any, tree: _Tree, scope: Any) -> Any:
        target = statement.target
        if not isinstance(statement, ir.Assign):
            target = scope.redefine("$assigned", statement.loc)
            self._kinds[target.name] = types.none
        value = ir.Expr(
            OPERATION, statement.loc, args=tree.variables, build=tree.build, on_stack=False
        )
        return ir.Assign(value, target, statement.loc)


def _holds_arrays(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_holds_arrays, kind))
    if isinstance(kind, types.List | types.Optional):
        return _holds_arrays(kind.dtype if isinstance(kind, types.List) else kind.type)
    return isinstance(kind, types.Array)


def _deciding(call: _Call) -> list[Any]:
    """The operands whose origins decide between Python's rule and NumPy's."""
    return call.args[:1] if call.function is round else call.args


def _within(term: Term, small: Any) -> Term:
    """A result that is the same whether it is computed in a small dtype or not; else an error."""
    if small == types.uint64:
        raise errors.TypingError(
            "Beside uint64, Python's integers stay integers and NumPy's become floats, and this "
            "one may be either. Write np.uint64(k) or int(k)."
        )
    if term.is_opaque or term.load:
        return term
    return cast(fitted(term, small, _DOUBTFUL.format(small)), dtype_of(term))


def _is_pure(statement: Any, call: _Call | None, term: Term | None) -> bool:
    """Whether the statement is sure to change no array."""
    if call and term:
        return not term.is_opaque and call.function not in WRITERS
    if not isinstance(statement, ir.Assign):
        return False
    if not isinstance(statement.value, ir.Expr):
        return not isinstance(statement.value, ir.Yield)
    return statement.value.op in _PURE_OPERATIONS or bool(call and call.function in _PURE_FUNCTIONS)

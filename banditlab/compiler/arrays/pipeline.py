"""The compiler for users' functions: Numba's own, with the rules applied in two of its steps.

While types are inferred, a call that a rule accepts gets the rule's type, so Numba never compiles
its own version. Afterwards each such call becomes an expression that we lower ourselves, and a
result that only the next such call reads is merged into it.
"""

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numba.core import compiler_machinery, ir, ir_utils, typed_passes
from numba.core.typing import signature, templates

from banditlab.compiler.arrays import creation, factorisations, indexing, products, reductions
from banditlab.compiler.arrays.emitter import Term
from banditlab.compiler.arrays.lowering import OPERATION, Lowering
from banditlab.compiler.arrays.rules import RULES, WRITERS, apply_rule, items
from banditlab.compiler.arrays.statements import refuse_early, refuse_rebinding, stores_a_view_back
from banditlab.compiler.internals import Function, WatchedCompiler, failures
from banditlab.compiler.methods import state_class

_RULE_MODULES = creation, factorisations, indexing, products, reductions  # importing enters them
_PURE_OPERATIONS = ("getattr", "getitem", "static_getitem", "build_tuple", "binop", "unary")
_PURE_FUNCTIONS = (len, slice, int, float, min, max, abs, math.sqrt, math.log, math.exp)


@functools.cache
def _function_type(function: Any) -> Any:
    """A type for a function that Numba doesn't know, which only users' compiled code sees."""
    members = {"key": function, "generic": lambda *_: None}
    return types.Function(type("Unknown", (templates.AbstractTemplate,), members))


def _typed(kind: Any) -> Term:
    return Term(kind, lambda _: None)


class _Typing:
    """Numba's typing context, but that the rules are asked first."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self.methods: dict[Any, str] = {}  # the name of each array method met, by its type

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def function_of(self, callee: Any) -> Any:
        """The key that a callee may have in `RULES`."""
        if isinstance(callee, types.Function):
            return callee.typing_key
        return self.methods.get(callee) if isinstance(callee, types.Type | str) else callee

    def resolve_value_type(self, value: Any) -> Any:
        if value is np.einsum or value is np.matmul:
            return _function_type(value)
        return self._context.resolve_value_type(value)

    def resolve_getattr(self, owner: Any, name: str) -> Any:
        if isinstance(owner, types.Module) and name in ("einsum", "matmul"):
            return self.resolve_value_type(getattr(owner.pymod, name))
        found = self._context.resolve_getattr(owner, name)
        if isinstance(owner, types.Array) and isinstance(found, types.BoundFunction):
            self.methods[found] = name
        return found

    def resolve_function_type(self, callee: Any, args: Any, keywords: Any) -> Any:
        if (function := self.function_of(callee)) in RULES:
            given = [callee.this, *args] if isinstance(function, str) else args
            named = {name: _typed(kind) for name, kind in dict(keywords).items()}
            if term := apply_rule(function, [*map(_typed, given)], named):
                return signature(term.kind, *args)
        return self._context.resolve_function_type(callee, args, keywords)

    def resolve_setitem(self, *args: Any) -> Any:
        if apply_rule(operator.setitem, [*map(_typed, args)], {}):
            return signature(types.none, *args)
        return self._context.resolve_setitem(*args)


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


class _Rewriter:
    def __init__(self, state: Any, own: list[Any]) -> None:
        """`own` holds the statements that the rules have typed, which inlined code lacks."""
        self._function, self._kinds, self._typing = state.func_ir, state.typemap, state.array_typing
        self._own = set(map(id, own))
        statements = [one for block in self._function.blocks.values() for one in block.body]
        self._mentions = Counter(v.name for one in statements for v in one.list_vars())

    def rewrite(self) -> None:
        for block in self._function.blocks.values():
            block.body = [one for one in block.body if not self._is_needless(one)]
        for block in self._function.blocks.values():
            self._rewrite_block(block)
        self._function._definitions = ir_utils.build_definitions(self._function.blocks)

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
        kind = self._kinds[variable.name]
        kind = kind.this if kind in self._typing.methods else kind  # a method is held as its array

        def build(lowerer: Any) -> Term:
            def load() -> Any:
                return lowerer.loadvar(variable.name)

            return Term(kind, lambda code: code.from_numba(kind, load()), load)

        return _Tree(build, [variable], [])

    def _tree(self, call: _Call, waiting: dict[str, _Tree]) -> _Tree | None:
        """The call with the waiting expressions that it reads, if a rule accepts it."""
        if call.function not in RULES:
            return None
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
            return apply_rule(call.function, terms, {k: v.build(lowerer) for k, v in named.items()})

        parts = [*args, *named.values(), *starred]
        variables = [variable for tree in parts for variable in tree.variables]
        statements = [statement for tree in parts for statement in tree.statements]
        return _Tree(build, variables, statements) if build(None) else None

    def _rewrite_block(self, block: Any) -> None:
        waiting: dict[str, _Tree] = {}  # arrays that can still be computed where they are read
        merged: set[int] = set()
        for position, statement in enumerate(block.body):
            call = self._call_in(statement)
            tree = self._tree(call, waiting) if call and id(statement) in self._own else None
            if call and tree:
                merged.update(map(id, tree.statements))
                statement = block.body[position] = self._replacement(statement, tree, block.scope)
            if not (_is_pure(statement, call) or (call and tree and call.function not in WRITERS)):
                waiting.clear()
                continue
            name, value = statement.target.name, statement.value
            waiting = {
                key: one
                for key, one in waiting.items()
                if all(v.name != name for v in one.variables)
            }
            if tree and tree.build(None).kind != self._kinds[name]:
                continue
            if self._kinds[name] in self._typing.methods and getattr(value, "op", "") == "getattr":
                tree = waiting.get(value.value.name)
            elif not isinstance(self._kinds[name], types.Array):
                continue
            if tree and self._mentions[name] == 2:  # where it is assigned, and one use
                waiting[name] = _Tree(tree.build, tree.variables, [*tree.statements, statement])
        block.body = [statement for statement in block.body if id(statement) not in merged]

    def _replacement(self, statement: Any, tree: _Tree, scope: Any) -> Any:
        target = statement.target
        if not isinstance(statement, ir.Assign):
            target = scope.redefine("$assigned", statement.loc)
            self._kinds[target.name] = types.none
        value = ir.Expr(OPERATION, statement.loc, args=tree.variables, build=tree.build)
        return ir.Assign(value, target, statement.loc)


def _is_pure(statement: Any, call: _Call | None) -> bool:
    """Whether the statement is sure to change no array."""
    if not isinstance(statement, ir.Assign):
        return False
    if not isinstance(statement.value, ir.Expr):
        return not isinstance(statement.value, ir.Yield)
    if call and isinstance(call.function, np.ufunc):
        return len(call.args) == call.function.nin and not call.keywords and not call.starred
    return statement.value.op in _PURE_OPERATIONS or bool(call and call.function in _PURE_FUNCTIONS)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InferTypes(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    _name = "banditlab_infer_types"

    def run_pass(self, state: Any) -> Any:
        numbas = state.typingctx
        state.typingctx = state.array_typing = _Typing(numbas)
        try:
            return super().run_pass(state)
        finally:
            state.typingctx = numbas


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _ApplyRules(typed_passes.InlineOverloads):  # type: ignore[misc]
    _name = "banditlab_apply_rules"

    def run_pass(self, state: Any) -> bool:
        # Inlining comes first: it would take our assignments for dead code.
        own = [one for block in state.func_ir.blocks.values() for one in block.body]
        super().run_pass(state)
        _Rewriter(state, own).rewrite()
        return True


class ArrayCompiler(WatchedCompiler):
    def compile_extra(self, function: Function) -> Any:
        owner = next(iter(self.state.args), None)
        known = state_class(getattr(owner, "instance_class", object))
        if known and function in known.methods.values():
            # Whatever else of a state is compiled, its `update` follows.
            for method in dict.fromkeys([function, known.methods.get("update", function)]):
                try:
                    refuse_early(method, owner, _Typing(self.state.typingctx))
                except Exception as error:
                    failures.append((method, error))
                    raise
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        ours = {
            typed_passes.NopythonTypeInference: _InferTypes,
            typed_passes.InlineOverloads: _ApplyRules,
            typed_passes.NativeLowering: Lowering,
        }
        pipeline.passes = [(ours.get(step, step), text) for step, text in pipeline.passes]
        pipeline.finalize()
        return [pipeline]

"""The compiler for users' functions: Numba's own, with some of its steps changed.

While types are inferred, a call that we make gets our type, so Numba never compiles its own
version. Afterwards `rewriting.py` replaces those calls and vets the others.
"""

import contextlib
import functools
import operator
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numba
from numba import types
from numba.core import compiler_machinery, errors, ir_utils, typed_passes, untyped_passes
from numba.core.typing import signature, templates
from numba.np.numpy_support import as_dtype

from banditlab.compiler.arrays import preparing, vetting
from banditlab.compiler.arrays.allowed import BY_NUMPY, FUNCTIONS, term_for
from banditlab.compiler.arrays.emitter import Term
from banditlab.compiler.arrays.lowering import Lowering
from banditlab.compiler.arrays.origins import Origins, has_small_dtypes
from banditlab.compiler.arrays.rewriting import Rewriter
from banditlab.compiler.arrays.rules import DTYPES, RULES
from banditlab.compiler.arrays.statements import early_statements, refuse_rebindings, statements_of
from banditlab.compiler.internals import Function, WatchedCompiler, failures, replace_passes
from banditlab.compiler.methods import state_class


@functools.cache
def _template(key: Any) -> Any:
    """For a function or method that Numba doesn't know. Only users' compiled code sees it."""
    return type("Unknown", (templates.AbstractTemplate,), {"key": key, "generic": lambda *_: None})


def _typed(kind: Any) -> Term:
    return Term(
        kind.type if isinstance(kind, types.Optional) else kind, lambda _: None, lambda _: None
    )


class _Typing:
    """Numba's typing context, but that we are asked first."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self.methods: dict[Any, str] = {}  # the name of each method that we may make, by its type
        self.names: dict[Any, str] = {}  # that of every other method

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def function_of(self, callee: Any) -> Any:
        """The key that a callee may have in our tables."""
        if isinstance(callee, types.Function):
            return callee.typing_key
        if isinstance(callee, types.NumberClass):
            return as_dtype(callee.dtype).type
        return self.methods.get(callee) if isinstance(callee, types.Type | str) else callee

    def may_take(self, function: Any, kinds: Sequence[Any]) -> bool:
        """Operators on None, and on objects of the user's or ours, are theirs and Numba's."""
        if function in (operator.eq, operator.ne) and any(
            isinstance(kind, types.Optional) for kind in kinds
        ):
            return any(isinstance(_typed(kind).kind, types.Array) for kind in kinds)
        if function in (bool, operator.not_) and kinds and isinstance(kinds[0], types.Optional):
            return isinstance(kinds[0].type, types.Array)
        return function in RULES or function in BY_NUMPY

    def resolve_value_type(self, value: Any) -> Any:
        try:
            return self._context.resolve_value_type(value)
        except (ValueError, errors.TypingError):
            if isinstance(value, Hashable) and (value in FUNCTIONS or value in RULES):
                return types.Function(_template(value))
            raise

    def resolve_getattr(self, owner: Any, name: str) -> Any:
        plain = _typed(owner).kind
        is_item = name == "item" and plain in DTYPES  # Numba's would keep a small dtype
        if is_item or (isinstance(plain, types.Array) and name in BY_NUMPY):
            found = self._context.resolve_getattr(plain, name)
            found = found or types.BoundFunction(_template(name), plain)
            self.methods[found] = name
            return found
        value = getattr(owner.pymod, name, None) if isinstance(owner, types.Module) else None
        if callable(value) and isinstance(value, Hashable) and value in FUNCTIONS:
            return self.resolve_value_type(value)
        found = self._context.resolve_getattr(owner, name)
        if isinstance(owner, types.List) and name == "sort":
            self.methods[found] = "list.sort"
        elif isinstance(found, types.BoundFunction):
            self.names[found] = name
        return found

    def _signature(self, function: Any, given: Any, args: Any, keywords: Any) -> Any:
        if not self.may_take(function, given):
            return None
        named = {name: _typed(kind) for name, kind in dict(keywords).items()}
        term = term_for(function, [*map(_typed, given)], named)
        return term and signature(term.kind, *args)

    def resolve_function_type(self, callee: Any, args: Any, keywords: Any) -> Any:
        function = self.function_of(callee)
        if function in (range, numba.prange):  # Python's counts in its own integers
            args = [types.int64 if isinstance(kind, types.Integer) else kind for kind in args]
        given = [callee.this, *args] if isinstance(function, str) else args
        ours = self._signature(function, given, args, keywords)
        return ours or self._context.resolve_function_type(callee, args, keywords)

    def resolve_setitem(self, *args: Any) -> Any:
        return self._signature(operator.setitem, args, args, {}) or self._context.resolve_setitem(
            *args
        )


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _RefuseWith(untyped_passes.WithLifting):  # type: ignore[misc]
    _name = "banditlab_refuse_with"

    def run_pass(self, state: Any) -> bool:
        vetting.refuse_with_blocks(state.func_ir)
        return False


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InlineClosures(untyped_passes.InlineClosureLikes):  # type: ignore[misc]
    _name = "banditlab_inline_closures"

    def run_pass(self, state: Any) -> bool:
        preparing.inline_closures(state.func_ir, state.flags.auto_parallel)
        return True


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Prepare(untyped_passes.ReconstructSSA):  # type: ignore[misc]
    _name = "banditlab_prepare"

    def run_pass(self, state: Any) -> Any:
        preparing.compile_lambdas(state.func_ir, jit)
        preparing.check_assignments(state.func_ir)
        preparing.index_flat(state.func_ir)
        preparing.index_new_axis(state.func_ir)
        return super().run_pass(state)


@contextlib.contextmanager
def _our_typing(state: Any) -> Iterator[None]:
    numbas = state.typingctx
    state.typingctx = state.array_typing = _Typing(numbas)
    try:
        yield
    finally:
        state.typingctx = numbas


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _ResolveIsinstance(untyped_passes.LiteralPropagationSubPipelinePass):  # type: ignore[misc]
    _name = "banditlab_resolve_isinstance"

    def run_pass(self, state: Any) -> Any:
        with _our_typing(state):
            return super().run_pass(state)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InferTypes(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    _name = "banditlab_infer_types"

    def run_pass(self, state: Any) -> Any:
        vetting.check_names(state.func_ir)
        known = len(failures)
        with _our_typing(state):
            while self._must_be_redone(state):
                del failures[known:]
                state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True

    def _must_be_redone(self, state: Any) -> bool:
        """Infer the types. Whether the origins of numbers have then changed a statement."""
        declared = state.return_type
        try:
            super().run_pass(state)
        except errors.TypingError:
            given = state.typingctx, state.targetctx, state.func_ir, state.args, declared
            kinds = typed_passes.type_inference_stage(*given, state.locals, raise_errors=False)[0]
            if not Origins(state.func_ir, kinds, state.typingctx).weaken():
                raise
            return True
        origins = Origins(state.func_ir, state.typemap, state.typingctx)
        if origins.call_twins(ArrayCompiler):
            state.targetctx.refresh()
        elif not (has_small_dtypes(state.typemap) and origins.weaken()):
            return False
        state.return_type = declared
        return True


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _ApplyRules(typed_passes.InlineOverloads):  # type: ignore[misc]
    _name = "banditlab_apply_rules"

    def run_pass(self, state: Any) -> bool:
        # Inlining comes first: it would take our assignments for dead code.
        own = statements_of(state.func_ir)
        with preparing.writes_kept(state.func_ir):
            super().run_pass(state)
        Rewriter(state, own).rewrite()
        return True

    def _do_work_expr(
        self, state: Any, work: Any, block: Any, k: int, call: Any, *rest: Any
    ) -> Any:
        """Numba's version of a function on arrays must not be inlined in the place of ours."""
        kinds = [state.typemap[one.name] for one in call.list_vars()]
        function = (
            state.array_typing.function_of(state.typemap[call.func.name])
            if call.op == "call"
            else "binop" in call.op and call.fn
        )
        is_ours = function in BY_NUMPY and any(isinstance(kind, types.Array) for kind in kinds)
        return not is_ours and super()._do_work_expr(state, work, block, k, call, *rest)


class ArrayCompiler(WatchedCompiler):
    def compile_extra(self, function: Function) -> Any:
        owner = next(iter(self.state.args), None)
        known = state_class(getattr(owner, "instance_class", object))
        if known and function in known.methods.values():
            # Whatever else of a state is compiled, its `update` follows.
            for method in dict.fromkeys([function, known.methods.get("update", function)]):
                try:
                    if early := early_statements(method):
                        vetting.check_names(early)
                        refuse_rebindings(early, owner, self.state.typingctx)
                except Exception as error:
                    failures.append((method, error))
                    raise
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        ours = {
            untyped_passes.WithLifting: _RefuseWith,
            untyped_passes.ReconstructSSA: _Prepare,
            untyped_passes.InlineClosureLikes: _InlineClosures,
            untyped_passes.LiteralPropagationSubPipelinePass: _ResolveIsinstance,
            typed_passes.NopythonTypeInference: _InferTypes,
            typed_passes.InlineOverloads: _ApplyRules,
            typed_passes.NativeLowering: Lowering,
        }
        replace_passes(pipeline, ours)
        return [pipeline]


def jit(function: Function, **options: Any) -> Any:
    """Like `numba.njit`, but held to Python's and NumPy's answers."""
    ours = {"boundscheck": True, "error_model": "numpy", "pipeline_class": ArrayCompiler}
    return numba.njit(function, no_cfunc_wrapper=True, **ours, **options)

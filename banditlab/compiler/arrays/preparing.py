"""Changes to a user's function before its types are known."""

import contextlib
import dis
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from numba import types
from numba.core import analysis, inline_closurecall, ir, ir_utils, postproc
from numba.extending import is_jitted

from banditlab.compiler.arrays.emitter import Emitter, Term
from banditlab.compiler.arrays.indexing import unravelled
from banditlab.compiler.arrays.rules import literal, rule
from banditlab.compiler.arrays.statements import calling, definition, statements_of


class _Use(ir.Print):  # type: ignore[misc]
    """A stand-in statement that only reads a variable."""


def _written(statement: Any) -> list[Any]:
    """Variables that must count as read, for a statement that may write to an array to stay."""
    if isinstance(statement, ir.SetItem):
        return [statement.target]
    value = statement.value if isinstance(statement, ir.Assign) else None
    if not isinstance(value, ir.Expr):
        return []
    may_have_out = value.op == "call" and len(value.args) + len(value.kws) > 1
    return [statement.target] if may_have_out or value.op == "inplace_binop" else []


def _add_uses(function: Any) -> None:
    for block in function.blocks.values():
        for one, following in list(zip(block.body, block.body[1:], strict=False)):
            if _written(one) and not isinstance(following, _Use):
                place = next(k for k, other in enumerate(block.body) if other is following)
                block.body.insert(place, _Use(_written(one), None, one.loc))


@contextlib.contextmanager
def writes_kept(function: Any) -> Iterator[None]:
    """After inlining, Numba drops a write to a view as dead code if the view isn't read again."""
    _add_uses(function)
    yield
    for block in function.blocks.values():
        block.body = [one for one in block.body if not isinstance(one, _Use)]


class _Inliner(inline_closurecall.InlineClosureCallPass):  # type: ignore[misc]
    def _inline_closure(self, *args: Any) -> Any:
        inlined = super()._inline_closure(*args)
        _add_uses(self.func_ir)
        return inlined


def inline_closures(function: Any, options: Any) -> None:
    """Put comprehensions and inner functions in the place of their calls."""
    with writes_kept(function):
        _Inliner(function, options, {}, True).run()
    postproc.PostProcessor(function).run()
    ir_utils.fixup_var_define_in_scope(function.blocks)


def _require_assigned(is_assigned: bool, name: str) -> None:
    """Compiled code would read zeros from a variable that has no value."""


@rule(_require_assigned)
def _assigned(is_assigned: Term, name: Term, /) -> Term:
    def emit(code: Emitter) -> None:
        message = f"the variable {literal(name)} is read before it is given a value"
        code.require(
            code.entry(code.value(is_assigned), [], types.boolean), message, UnboundLocalError
        )

    return Term(types.none, emit, is_opaque=True)


def _read_before_assigned(blocks: Any) -> set[str]:
    """The variables that some path from the function's start reads before it assigns them."""
    uses, graph = analysis.compute_use_defs(blocks), analysis.compute_cfg_from_blocks(blocks)
    needed, before = dict(uses.usemap), None
    while needed != before:
        before = dict(needed)
        for label in sorted(blocks, reverse=True):
            for following, _ in graph.successors(label):
                needed[label] = needed[label] | (needed[following] - uses.defmap[label])
    return set(needed[graph.entry_point()])


def check_assignments(function: Any) -> None:
    """Give each variable that may be read before it is assigned a flag, and test that."""
    blocks = function.blocks
    first, doubtful = blocks[min(blocks)], _read_before_assigned(blocks)
    # From Python 3.12 on, a comprehension puts aside its variable's value, even if there is none.
    steps = dis.get_instructions(function.func_id.code)
    aside = {step.argval for step in steps if step.opname == "LOAD_FAST_AND_CLEAR"}
    for name in sorted(x for x in doubtful if x[0] != "$" and x.partition(".")[0] not in aside):
        flag = first.scope.redefine(f"{name}_is_assigned", first.loc)
        for block in blocks.values():
            for one in list(block.body):
                is_assignment = isinstance(one, ir.Assign)
                read = one.value if is_assignment else one
                used = [read] if isinstance(read, ir.Var) else getattr(read, "list_vars", list)()
                if any(variable.name == name for variable in used):
                    calling(block, one, _require_assigned, [flag, name.partition(".")[0]])
                if is_assignment and one.target.name == name:
                    block.insert_after(ir.Assign(ir.Const(True, one.loc), flag, one.loc), one)
        first.prepend(ir.Assign(ir.Const(False, first.loc), flag, first.loc))


def index_flat(function: Any) -> None:
    """Turn `A.flat[k]` into an index of `A` itself, which is checked."""
    for block in function.blocks.values():
        for one in list(block.body):
            is_write = isinstance(one, ir.SetItem | ir.StaticSetItem)
            if not (is_write or "getitem" in getattr(getattr(one, "value", None), "op", "")):
                continue
            access = one if is_write else one.value
            flat = definition(function, one.target if is_write else access.value)
            index = access.index if isinstance(access.index, ir.Var) else access.index_var
            if getattr(flat, "op", None) != "getattr" or flat.attr != "flat" or index is None:
                continue
            if len(function._definitions[flat.value.name]) > 1:
                continue  # the name may stand for another array by now
            index = calling(block, one, unravelled, [flat.value, index])
            place = next(k for k, other in enumerate(block.body) if other is one)
            if is_write:
                block.body[place] = ir.SetItem(flat.value, index, one.value, one.loc)
            else:
                one.value = ir.Expr.getitem(flat.value, index, one.loc)
    function._definitions = ir_utils.build_definitions(function.blocks)


def index_new_axis(function: Any) -> None:
    """Turn `x[None]` into `x[None,]`, which older Numbas know too."""
    for block in function.blocks.values():
        for one in list(block.body):
            access: Any = getattr(one, "value", None)
            if getattr(access, "op", None) not in ("getitem", "static_getitem"):
                continue
            index = access.index if isinstance(access.index, ir.Var) else access.index_var
            source = index and definition(function, index)
            is_none = isinstance(source, ir.Const) and source.value is None
            if is_none or (getattr(source, "op", None) == "getattr" and source.attr == "newaxis"):
                indices = block.scope.redefine("$indices", one.loc)
                made = ir.Assign(ir.Expr.build_tuple([index], one.loc), indices, one.loc)
                block.body.insert(next(k for k, x in enumerate(block.body) if x is one), made)
                one.value = ir.Expr.getitem(access.value, indices, one.loc)
    function._definitions = ir_utils.build_definitions(function.blocks)


def compile_lambdas(function: Any, compile_function: Callable[[Any], Any]) -> None:
    """Numba would compile an inner function that is passed on, as `key=` is, by its own rules."""
    codes = [function.func_id.code]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    for one in statements_of(function):
        value = getattr(one, "value", None)
        if (
            isinstance(value, ir.Global)
            and is_jitted(value.value)
            and value.value.py_func.__code__ in codes[1:]
        ):
            value.value = compile_function(value.value.py_func)

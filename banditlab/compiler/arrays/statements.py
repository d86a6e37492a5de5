"""Reading and adding statements in Numba's IR of a function."""

import inspect
from typing import Any

from numba import types
from numba.core import analysis, compiler, errors, ir, ir_utils


def definition(function: Any, variable: Any) -> Any:
    """What is assigned to a variable of this function's IR; None if it is assigned twice."""
    return ir_utils.guard(ir_utils.get_definition, function, variable)


def changes_in_place(function: Any, assignment: Any) -> bool:
    """Whether this assignment to an attribute is the end of `owner.name += …`, or the like."""
    change = definition(function, assignment.value)
    if getattr(change, "op", None) != "inplace_binop":
        return False
    field = definition(function, change.lhs)
    is_read = getattr(field, "op", None) == "getattr"
    return is_read and (field.value.name, field.attr) == (assignment.target.name, assignment.attr)


def stores_a_view_back(function: Any, kinds: Any, statement: Any) -> bool:
    """Whether this is the assignment that ends `x[a:b] += …`, which has nothing left to do."""
    if not (isinstance(statement, ir.SetItem | ir.StaticSetItem) and statement.value.is_temp):
        return False
    change, *others = function._definitions.get(statement.value.name) or [None]
    if others or getattr(change, "op", None) != "inplace_binop" or not change.lhs.is_temp:
        return False
    index = kinds[getattr(statement, "index_var", statement.index).name]
    parts = index if isinstance(index, types.BaseTuple) else [index]
    arrays = all(isinstance(kinds[x.name], types.Array) for x in (statement.target, change.lhs))
    return arrays and all(isinstance(part, types.Integer | types.SliceType) for part in parts)


def refuse_rebinding(function: Any, assignment: Any, field: Any) -> None:
    """Raise unless the assignment leaves a state's field, which has this type, as it is."""
    is_array = isinstance(field, types.Array)
    if field is not None and not (is_array and changes_in_place(function, assignment)):
        message = f"Cannot rebind the {'array' if is_array else 'number'} {assignment.attr}"
        raise errors.TypingError(message, loc=assignment.loc)


def statements_of(function: Any) -> list[Any]:
    return [one for block in function.blocks.values() for one in block.body]


def calling(block: Any, before: Any, function: Any, args: list[Any]) -> Any:
    """Put a call, with variables or constants, before a statement. Returns its result."""

    def assigned(value: Any) -> Any:
        variable = block.scope.redefine("$inserted", before.loc)
        place = next(k for k, one in enumerate(block.body) if one is before)
        block.body.insert(place, ir.Assign(value, variable, before.loc))
        return variable

    callee = assigned(ir.Global(function.__name__, function, before.loc))
    given = [
        one if isinstance(one, ir.Var) else assigned(ir.Const(one, before.loc)) for one in args
    ]
    return assigned(ir.Expr.call(callee, given, (), before.loc))


def constant_in(function: Any, value: Any) -> tuple[str | None, Any]:
    """The name and the value of a global or of a module's member; no name for anything else."""
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.name, value.value
    if getattr(value, "op", None) != "getattr":
        return None, None
    _, module = constant_in(function, definition(function, value.value))
    if not inspect.ismodule(module):
        return None, None
    if not hasattr(module, value.attr):
        raise errors.TypingError(f"There is no {module.__name__}.{value.attr}.", loc=value.loc)
    return f"{module.__name__}.{value.attr}", getattr(module, value.attr)


def early_statements(method: Any) -> Any:
    """A method's IR, for refusing it before anything slow; None if only a part gets compiled."""
    function = compiler.run_frontend(method)
    analysis.dead_branch_prune(function, (types.pyobject,) * function.arg_count)
    if any(isinstance(one, ir.EnterWith) for one in statements_of(function)):
        return None  # it is refused as a whole
    # Numba doesn't compile a branch that a test of types rules out.
    return None if {"isinstance", "hasattr", "ndim"} & {*method.__code__.co_names} else function


def refuse_rebindings(function: Any, owner: Any, typing: Any) -> None:
    """Raise if this method of the state `owner` rebinds one of its fields."""
    for one in statements_of(function):
        if isinstance(one, ir.SetAttr):
            target = definition(function, one.target)
            if isinstance(target, ir.Arg) and target.index == 0:
                refuse_rebinding(function, one, typing.resolve_getattr(owner, one.attr))

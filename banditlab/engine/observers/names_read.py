"""Which fields a user's function of `(state, truth)` can read, and which a `report` can write.

Both may name too many, which only costs time.
"""

import dis
import inspect
import itertools
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, NamedTuple

from banditlab.compiler.arena import named_arrays, walk
from banditlab.compiler.dataflow import only_reads
from banditlab.compiler.internals import Function
from banditlab.compiler.methods import state_class
from banditlab.compiler.reach import attributes_in, names_in
from banditlab.compiler.user_code import users_functions


class NamesRead(NamedTuple):
    of_state: frozenset[str]
    of_truth: frozenset[str]
    anywhere: frozenset[str]
    as_cells: frozenset[str]  # those that it follows with `.value`


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _steps(inner)


def _is_attribute(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD")


def _read_off(code: CodeType, position: int, anywhere: frozenset[str]) -> frozenset[str]:
    """The attributes of one argument; or all, if the function passes that argument on."""
    if position >= code.co_argcount:
        return anywhere
    argument, found = code.co_varnames[position], set()
    for step, following in itertools.pairwise(_steps(code)):
        if "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF":
            *others, last = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            if argument in others or (last == argument and not _is_attribute(following)):
                return anywhere
            if last == argument:
                found.add(following.argval)
    return frozenset(found)


def names_read(function: Function) -> NamesRead:
    codes = [one.__code__ for one in (function, *users_functions([function]))]
    anywhere = frozenset[str]().union(*map(attributes_in, codes))
    as_cells = frozenset(
        step.argval
        for code in codes
        for step, following in itertools.pairwise(_steps(code))
        if _is_attribute(step) and _is_attribute(following) and following.argval == "value"
    )
    of_state, of_truth = (_read_off(codes[0], position, anywhere) for position in (0, 1))
    return NamesRead(of_state, of_truth, anywhere, as_cells)


def report_touches(state: Any, arrays: Iterable[Any]) -> bool:
    """Whether a `report` in this state, or what it calls, may write to one of the arrays."""
    parts = [part for part in walk(state) if hasattr(part, "_fields")]
    classes = [known for kind in set(map(type, parts)) if (known := state_class(kind))]
    waiting = [known.methods["report"] for known in classes if "report" in known.methods]
    ids = set(map(id, arrays))
    holding = {
        name
        for part in parts
        for name, field in zip(part._fields, part, strict=True)
        if not (hasattr(field, "_fields") or isinstance(field, list))
        if any(id(array) in ids for _, array in named_arrays(field))
    }
    for function in waiting:
        named = names_in(function.__code__)
        if not all(only_reads(function, name) for name in holding.intersection(named)):
            return True
        called = [known.methods.get(name) for known in classes for name in named]
        called += [function.__globals__.get(name) for name in named]
        called += [cell.cell_contents for cell in function.__closure__ or ()]
        called += [getattr(part, name) for part in parts for name in named if name in part._fields]
        functions = (getattr(one, "py_func", one) for one in called)
        waiting += {one for one in functions if inspect.isfunction(one) and one not in waiting}
    return False

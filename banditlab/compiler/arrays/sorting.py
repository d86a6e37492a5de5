"""`sorted` and `list.sort`. Python's sorting is stable, and Numba's is not."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from banditlab.compiler.arrays.emitter import Emitter, Term
from banditlab.compiler.arrays.rules import SETS, call_compiled, compiled, flag, returned_type, rule


@compiled
def sorted_order(keys: Any, reverse: bool) -> Any:
    """The positions of the keys in sorted order, by a stable merge sort."""
    n = len(keys)
    order, merged = np.empty(n, np.int64), np.empty(n, np.int64)
    for k in range(n):
        order[k] = k
    width = 1
    while width < n:
        for start in range(0, n, 2 * width):
            middle, stop = min(start + width, n), min(start + 2 * width, n)
            i, j = start, middle
            for k in range(start, stop):
                right = i == middle
                if not right and j < stop:
                    a, b = keys[order[i]], keys[order[j]]
                    right = a < b if reverse else b < a
                merged[k] = order[j if right else i]
                i, j = (i, j + 1) if right else (i + 1, j)
        order, merged, width = merged, order, 2 * width
    return order


@compiled
def has_nan(values: Any) -> bool:
    for value in values:  # noqa: SIM110
        if value != value:
            return True
    return False


@compiled
def _sorted_by(values: Any, keys: Any, reverse: bool) -> Any:
    if has_nan(keys):
        return None
    return [values[k] for k in sorted_order(keys, reverse)]


@compiled
def _sorted(iterable: Any, reverse: bool) -> Any:
    values = list(iterable)
    return _sorted_by(values, values, reverse)


@compiled
def _sorted_with_key(iterable: Any, key: Any, reverse: bool) -> Any:
    values = list(iterable)
    return _sorted_by(values, [key(value) for value in values], reverse)


@compiled
def _replace(values: Any, others: Any) -> None:
    for k in range(len(values)):
        values[k] = others[k]


@rule(sorted)
def _sorted_rule(
    iterable: Term, /, *, key: Term | None = None, reverse: Term | None = None
) -> Term | None:
    def emit(code: Emitter) -> Any:
        maybe = code.context.make_helper(code.builder, kind, call_compiled(code, function, terms))
        message = "NaN has no place in a sorted list: np.sort and np.argsort put it last"
        code.insist(cgutils.as_bool_bit(code.builder, maybe.valid), message)
        return maybe.data

    if isinstance(iterable.kind, SETS) and key:
        return None  # ties would come in the set's order
    keys = [key] if key and key.kind != types.none else []
    function, terms = (
        _sorted_with_key if keys else _sorted,
        [iterable, *keys, reverse or flag(False)],
    )
    kind = returned_type(function, terms)
    return Term(kind.type, emit, is_opaque=True)


@rule("list.sort")
def _sort_rule(values: Term, /, **options: Term) -> Term | None:
    def emit(code: Emitter) -> None:
        assert result
        made = result.emit(code)
        code.call(_replace, [values.kind, result.kind], [values.loaded(code), made])
        code.context.nrt.decref(code.builder, result.kind, made)

    result = _sorted_rule(values, **options) if {*options} <= {"key", "reverse"} else None
    return result and Term(types.none, emit, is_opaque=True)

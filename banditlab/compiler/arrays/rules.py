"""The table of rules, and what rules ask about their arguments.

A rule takes a call's arguments as `Term`s, under NumPy's names for them. It returns the call's
`Term`, or None to pass the call on (see `allowed.py`), as it is if it doesn't fit the parameters.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from numba import types
from numba.core import cgutils, registry
from numba.extending import register_jitable
from numba.np import numpy_support

from banditlab.compiler.arrays.emitter import Emitter, Term, number
from banditlab.compiler.internals import InlineOnlyCompiler

Rule = Callable[..., Term | None]
R = TypeVar("R", bound=Callable[..., Any])

USUAL = (types.float64, types.int64, types.boolean)
_INTEGERS = (getattr(types, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
DTYPES = frozenset([*USUAL, types.float32, *_INTEGERS])
SETS = types.Set | getattr(types, "SetType", types.Set)  # newer releases of Numba have two kinds
UNKNOWN = object()
PYTHON = "on Python's numbers"  # with a function, the key of its rule for such operands
MAYBE_PYTHON = "on numbers that may be Python's or NumPy's"  # without one, the last serves

# By function, or by the name of an array's method.
RULES: dict[Any, Rule] = {}
# The functions that write into their first argument.
WRITERS: set[Any] = set()


def rule(*functions: Any) -> Callable[[R], R]:
    def enter(function: R) -> R:
        RULES.update(dict.fromkeys(functions, function))
        return function

    return enter


def compiled(function: R) -> R:
    """Let a rule call this function, which Numba compiles without checks."""
    options = {"error_model": "numpy", "boundscheck": False, "no_cfunc_wrapper": True}
    register_jitable(pipeline_class=InlineOnlyCompiler, **options)(function)
    return function


def call_compiled(code: Emitter, function: Any, terms: Sequence[Term]) -> Any:
    kinds = [types.unliteral(term.kind) for term in terms]
    return code.call(function, kinds, [term.loaded(code) for term in terms])


def returned_type(function: Any, terms: Sequence[Term]) -> Any:
    typing = registry.cpu_target.typing_context
    kinds = tuple(types.unliteral(term.kind) for term in terms)
    return typing.resolve_function_type(function, kinds, {}).return_type


def flag(value: bool) -> Term:
    """A constant to pass to a `compiled` function."""
    return Term(types.boolean, lambda _: None, lambda _: cgutils.bool_t(value))


_signature = functools.cache(inspect.signature)


def attempt(function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """The function's result; None if the arguments don't fit its parameters."""
    try:
        _signature(function).bind(*args, **keywords)
    except TypeError:
        return None
    return function(*args, **keywords)


def apply_rule(function: Any, args: Sequence[Term], keywords: Mapping[str, Term]) -> Term | None:
    return attempt(RULES[function], args, keywords) if function in RULES else None


def ndim(term: Term) -> int:
    return int(term.kind.ndim) if isinstance(term.kind, types.Array) else 0


def dtype_of(term: Term) -> Any:
    """The type of a real number, or of a plain array's real entries; None for anything else."""
    kind = types.unliteral(term.kind)
    if type(kind) is types.Array and kind.ndim and kind.aligned:
        kind = kind.dtype
    return kind if kind in DTYPES else None


def is_array(term: Term) -> bool:
    return dtype_of(term) is not None and ndim(term) > 0


def is_number(term: Term) -> bool:
    return dtype_of(term) is not None and not ndim(term)


def is_integer(term: Term) -> bool:
    return isinstance(term.kind, types.Integer)


def are_usual(*terms: Term) -> bool:
    return all(dtype_of(term) in USUAL for term in terms)


def array_type(dtype: Any, ndim: int, layout: str = "C") -> Any:
    return types.Array(dtype, ndim, layout if ndim > 1 else "C") if ndim else dtype


def numpy_dtype(term: Term) -> Any:
    return numpy_support.as_dtype(dtype_of(term))


def literal(term: Term | None, default: Any = None) -> Any:
    """What an argument is known to be while compiling, or else `UNKNOWN`."""
    if term is None:
        return default
    if isinstance(term.kind, types.BaseTuple):
        return tuple(literal(item) for item in items(term))
    return None if term.kind == types.none else getattr(term.kind, "literal_value", UNKNOWN)


def constant(value: Any) -> Term:
    kind = types.maybe_literal(value) or types.float64
    dtype = types.unliteral(kind)
    return Term(kind, lambda code: number(dtype, code.context.get_constant(dtype, value)))


def items(term: Term) -> list[Term]:
    """The members of a tuple."""

    def item(position: int, kind: Any) -> Term:
        def load(code: Emitter) -> Any:
            return code.builder.extract_value(term.loaded(code), position)

        def emit(code: Emitter) -> Any:
            return code.from_numba(kind, code.builder.extract_value(code.value(term), position))

        return Term(kind, emit, load)

    return [item(position, kind) for position, kind in enumerate(term.kind)]

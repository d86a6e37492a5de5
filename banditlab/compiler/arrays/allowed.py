"""All that users' compiled code may call or read. Whatever isn't here is refused by name.

A call is made by the first that takes it: a rule (`rules.py`); Numba, for the forms in
`_NUMBAS`; or NumPy itself (`in_numpy.py`), perhaps behind a shortcut. The tests compare every
name in `names()` with plain Python, and fail for one that has no comparison.
"""

import builtins
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numba
import numpy as np
from numba import types

from banditlab.compiler.arrays import (
    composed,
    creation,
    factorisations,
    indexing,
    products,
    reductions,
)
from banditlab.compiler.arrays.emitter import Term
from banditlab.compiler.arrays.in_numpy import by_numpy
from banditlab.compiler.arrays.rules import (
    DTYPES,
    MAYBE_PYTHON,
    PYTHON,
    SETS,
    USUAL,
    apply_rule,
    attempt,
    rule,
)
from banditlab.compiler.arrays.shortcuts import SHORTCUTS, with_shortcut

# Importing these enters their rules.
_RULE_MODULES = composed, creation, factorisations, indexing, products, reductions

# By module, the functions that Python can call for compiled code.
_IN_PYTHON = {
    "np": """
        absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or
        bitwise_xor cbrt ceil conjugate copysign cos cosh deg2rad degrees divide divmod equal exp
        exp2 expm1 fabs float_power floor floor_divide fmax fmin fmod gcd greater greater_equal
        heaviside hypot invert isfinite isinf isnan lcm ldexp left_shift less less_equal log log10
        log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or logical_xor matmul
        maximum minimum multiply negative nextafter not_equal positive power rad2deg radians
        reciprocal remainder right_shift rint sign signbit sin sinh spacing sqrt square subtract tan
        tanh trunc
        bool float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64
        all allclose amax amin any append arange argmax argmin argpartition argsort argwhere around
        array array_equal asarray ascontiguousarray asfortranarray atleast_1d atleast_2d atleast_3d
        average bincount broadcast_to clip column_stack concatenate convolve copy copyto corrcoef
        correlate count_nonzero cov cross cumprod cumsum delete diag diag_indices diagflat diagonal
        diff digitize dot dstack ediff1d einsum empty empty_like expand_dims extract eye
        fill_diagonal flatnonzero flip fliplr flipud full full_like geomspace histogram hstack
        identity indices inner insert interp intersect1d isclose isin isneginf isposinf ix_ kron
        lexsort linspace logspace max mean median min moveaxis nan_to_num nanargmax nanargmin
        nancumprod nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanprod nanquantile
        nanstd nansum nanvar ndim nonzero ones ones_like outer partition percentile prod ptp put
        putmask quantile ravel real repeat reshape resize roll rot90 round searchsorted select
        setdiff1d setxor1d shape sinc size sort squeeze stack std sum swapaxes take take_along_axis
        tensordot tile trace transpose trapezoid tri tril tril_indices trim_zeros triu triu_indices
        union1d unique unravel_index vander var vdot vstack where zeros zeros_like""",
    "np.linalg": """cholesky cond det eig eigh eigvals eigvalsh inv lstsq matrix_power matrix_rank
        norm pinv qr slogdet solve svd""",
    "np.lib.stride_tricks": "sliding_window_view",
    "math": """acos acosh asin asinh atan atan2 atanh ceil comb copysign cos cosh degrees erf erfc
        exp exp2 expm1 fabs factorial floor fmod frexp fsum gamma gcd hypot isclose isfinite isinf
        isnan isqrt ldexp lgamma log log10 log1p log2 nextafter pow radians sin sinh sqrt tan tanh
        trunc""",
    "operator": """add and_ contains eq floordiv ge getitem gt iadd iand ifloordiv ilshift imatmul
        imod imul invert ior ipow irshift isub itruediv ixor le lshift lt matmul mod mul ne neg not_
        or_ pos pow rshift setitem sub truediv xor""",
    "": "abs all any bool divmod float int max min pow round str sum",
}
_METHODS = """all any argmax argmin argsort astype clip copy cumprod cumsum diagonal dot fill
    flatten item max mean min nonzero prod ravel repeat reshape round searchsorted sort squeeze std
    sum swapaxes take trace transpose var""".split()  # noqa: SIM905
_SCOPE = {**vars(builtins), "np": np, "math": math, "operator": operator, "numba": numba}
BY_NUMPY: dict[Any, str] = {
    eval(name, _SCOPE): name
    for module, text in _IN_PYTHON.items()
    for name in (f"{module}.{word}".lstrip(".") for word in text.split())
} | {name: f"ndarray.{name}" for name in _METHODS}

# The attributes and methods that are left to Numba, by the type of their owner.
ATTRIBUTES: dict[str, tuple[Any, str]] = {
    "ndarray": (types.Array, "T dtype flat itemsize nbytes ndim real shape size"),
    "number": (types.Number | types.Boolean, "item real"),
    "dtype": (types.DType, "type"),
    "range": (types.RangeType, "start step stop"),
    "tuple": (types.BaseTuple, "index"),
    "list": (
        types.List | types.ListType,
        "append clear copy count extend index insert pop remove reverse sort",
    ),
    "dict": (types.DictType, "clear copy get items keys pop setdefault values"),
    "set": (SETS, "add discard"),
}

_BASIC_INDEX = types.Integer | types.SliceType | types.EllipsisType | types.NoneType


def _is_extension(kind: Any) -> bool:
    """Whether this is a type of ours or of the user's, which brings its own operations."""
    return isinstance(kind, types.ClassInstanceType) or not type(kind).__module__.startswith(
        "numba."
    )


def _always(*_: Any) -> bool:
    return True


def _without_arrays(*kinds: Any) -> bool:
    return not any(isinstance(kind, types.Array) for kind in kinds)


def _without_numbers(*kinds: Any) -> bool:
    """For operators on lists, tuples and text."""
    numbers = all(isinstance(kind, types.Number | types.Boolean) for kind in kinds)
    are_sets = any(isinstance(kind, SETS) for kind in kinds)
    return _without_arrays(*kinds) and not numbers and not are_sets


def _in_order(*kinds: Any) -> bool:
    """A set's order is not Python's."""
    return not any(isinstance(kind, SETS) for kind in kinds)


def _basic_index(owner: Any, index: Any) -> bool:
    parts = index if isinstance(index, types.BaseTuple) else [index]
    is_basic = all(isinstance(part, _BASIC_INDEX) for part in parts)
    return _without_arrays(owner) or (is_basic and index != types.ellipsis)  # Numba lacks x[...]


def _numbers_in(kind: Any) -> set[Any]:
    if isinstance(kind, types.List | types.BaseTuple):
        parts = [kind.dtype] if isinstance(kind, types.List) else kind
        return set().union(*map(_numbers_in, parts))
    return {types.unliteral(kind)}


def _new_array(given: Any, /) -> bool:
    is_flat = isinstance(given, types.List | types.UniTuple) and given.dtype in DTYPES
    is_nested = isinstance(given, types.List) and isinstance(given.dtype, types.List)
    return is_flat or (is_nested and _numbers_in(given) <= set(USUAL))


def _one_array(array: Any, /) -> bool:
    return isinstance(array, types.Array) and array.ndim > 0


# The calls that are left to Numba: by function, a test of the positional arguments' types.
_ON_OBJECTS = "add iadd mul imul eq ne lt le gt ge"
_FREE = """len range slice isinstance hasattr print dict set iter next operator.is_
    operator.is_not operator.delitem np.finfo np.iinfo np.ndindex np.ndenumerate numba.prange
    numba.literal_unroll"""
_NUMBAS: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(_FREE.split(), _always),
    **dict.fromkeys(["enumerate", "zip", "list", "tuple"], _in_order),
    **{f"operator.{name}": _without_numbers for name in _ON_OBJECTS.split()},
    **dict.fromkeys(["bool", "operator.not_"], _without_arrays),
    "operator.contains": lambda within, x: (
        _without_arrays(within, x)
        or (_one_array(within) and types.unliteral(x) in USUAL and within.dtype in USUAL)
    ),
    "operator.getitem": _basic_index,
    # An array whose dtype is still to be inferred is the result of a comprehension.
    "operator.setitem": lambda x, *_: _without_arrays(x) or not (x.mutable and x.is_precise()),
    "str": lambda x: isinstance(x, types.Integer | types.UnicodeType | types.StringLiteral),
    "np.array": _new_array,
    "np.asarray": lambda x: _one_array(x) or _new_array(x),
    "np.ascontiguousarray": _one_array,
    "np.transpose": _one_array,
    "np.shape": _one_array,
    "ndarray.flatten": _one_array,
    "ndarray.transpose": _one_array,
}
_TESTS = {
    name.removeprefix("ndarray.") if name.startswith("ndarray.") else eval(name, _SCOPE): test
    for name, test in _NUMBAS.items()
}
FUNCTIONS = {*BY_NUMPY, *_TESTS, sorted}


def names() -> set[str]:
    """The name of everything that is allowed."""
    members = {
        f"{owner}.{word}" for owner, (_, text) in ATTRIBUTES.items() for word in text.split()
    }
    return {*BY_NUMPY.values(), *_NUMBAS, *members, "sorted"}


def is_left_to_numba(function: Any, args: Sequence[Term], keywords: Mapping[str, Term]) -> bool:
    if any(_is_extension(term.kind) for term in args):
        return True
    test = _TESTS.get(function)
    if test is None or (keywords and function in BY_NUMPY):
        return False
    return bool(attempt(test, [term.kind for term in args], {}))


@rule((PYTHON, round))
def _pythons_round(number: Term, /, ndigits: Term | None = None) -> Term | None:
    """Python rounds the exact decimal value, and NumPy a product."""
    if ndigits is None:
        return apply_rule(round, [number], {})
    return by_numpy(lambda x: f"round(np.array({x[0]}).item(), {x[1]})", [number, ndigits], {})


@rule((MAYBE_PYTHON, round))
def _doubtful_round(number: Term, /, ndigits: Term | None = None) -> Term | None:
    if ndigits is None:
        return apply_rule(round, [number], {})
    return by_numpy(lambda x: f"round_either({x[0]}, {x[1]})", [number, ndigits], {})


def term_for(function: Any, args: Sequence[Term], keywords: Mapping[str, Term]) -> Term | None:
    """How we make this call; None if we don't. It raises if NumPy would, whatever the values."""
    if term := apply_rule(function, args, keywords):
        return term
    if function not in BY_NUMPY or is_left_to_numba(function, args, keywords):
        return None
    if not all(term.kind.is_precise() for term in (*args, *keywords.values())):
        return None
    name = BY_NUMPY[function].replace("ndarray.", "np.ndarray.")
    whole = "int(" if name.startswith("math.") else "np.int64("  # some take only Python's
    term = by_numpy(lambda x: f"{name}({', '.join(x).replace('np.int64(', whole)})", args, keywords)
    shortcut = function in SHORTCUTS and attempt(SHORTCUTS[function], args, keywords)
    return with_shortcut(term, *shortcut) if shortcut else term

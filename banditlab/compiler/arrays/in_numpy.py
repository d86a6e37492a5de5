"""Calls that compiled code hands to NumPy itself, whose answer is then NumPy's by construction.

A call is kept as the text of a lambda, so the compiled code holds no address and can be stored.
Arrays cross in both directions without a copy, so views and `out=` work. The result's type is
found by trying the call on small samples, and is checked each time that the call is made.
"""

import functools
import itertools
import math
import operator
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, types
from numba.core import cgutils, errors
from numba.cpython.listobj import ListInstance
from numba.np.numpy_support import as_dtype

from banditlab.compiler.arrays.emitter import Emitter, Term
from banditlab.compiler.arrays.rules import DTYPES, items


def _round_either(number: Any, ndigits: Any) -> Any:
    """`round` of a number that may be Python's or NumPy's."""
    pythons, numpys = round(np.array(number).item(), int(ndigits)), round(number, ndigits)
    if pythons != numpys and number == number:
        raise ValueError(
            f"{number} may be Python's or NumPy's, which round it to {pythons} and {numpys}: "
            "write round(float(x), n) or np.round(x, n)"
        )
    return numpys


SCOPE = {"np": np, "math": math, "operator": operator, "round_either": _round_either}
_latest = threading.local()


class NumpyError(ValueError):
    """Stands for what NumPy last raised in this thread. Compiled code raises only constants."""

    def __init__(self, *message: str) -> None:
        super().__init__(*(message or [getattr(_latest, "message", "NumPy was interrupted")]))


# While the compiled code runs.


@functools.cache
def _evaluated(text: str) -> Any:
    return eval(text, SCOPE)


def _conformed(value: Any, form: Any) -> Any:
    """The result in the form that was compiled for; an error if that would change it."""
    if form is None or form == "str":
        return value
    if isinstance(form, list):
        return tuple(_conformed(*pair) for pair in zip(value, form, strict=True))
    dtype, ndim, is_dense = form
    array = np.asarray(value)
    if array.dtype != dtype and type(value) is int:
        raise OverflowError("this integer doesn't fit in 64 bits: compute with floats")
    is_fit = array.dtype == dtype or not array.size or np.can_cast(array.dtype, dtype)
    if array.ndim != (ndim or 0) or not is_fit:
        raise TypeError(
            f"NumPy gives {array.dtype} with {array.ndim} axes here, but usually {dtype} with "
            f"{ndim or 0}, and compiled code needs one type: write the call's options out"
        )
    if ndim is None:
        return array.astype(dtype).item()
    return np.require(array, dtype, ["C", "W"]) if is_dense else array


@np.errstate(all="ignore")
def _call(text: str, *leaves: Any) -> Any:
    try:
        function, form = _evaluated(text)
        return _conformed(function(*leaves), form)
    except Exception as error:
        _latest.message = str(error) or type(error).__name__
        raise


_OBJECTS = {"call": _call, "ndarray": np.ndarray, **{str(one): as_dtype(one) for one in DTYPES}}
for _name, _object in _OBJECTS.items():
    binding.add_symbol(f"banditlab_python_{_name}", id(_object))


# The text of a call, and the type of its result.


def _spelled(term: Term, leaves: list[Term]) -> str:
    """An argument as text. What is known only at run time is added to `leaves`."""
    kind = term.kind
    if isinstance(kind, types.IntegerLiteral | types.BooleanLiteral | types.StringLiteral):
        return repr(kind.literal_value)
    if isinstance(kind, types.NoneType | types.EllipsisType):
        return "None" if kind == types.none else "..."
    if isinstance(kind, types.Omitted):
        return repr(kind.value) if not isinstance(kind.value, float) else f"float('{kind.value}')"
    if isinstance(kind, types.BaseTuple):
        return f"({''.join(_spelled(item, leaves) + ', ' for item in items(term))})"
    if isinstance(kind, types.DTypeSpec) and kind.dtype in DTYPES:
        return f"np.{kind.dtype}"
    if isinstance(kind, types.Function) and kind.typing_key in (int, float, bool):
        return str(kind.typing_key.__name__)
    name = f"x{len(leaves)}"
    leaves.append(term)
    if isinstance(kind, types.SliceType | types.RangeType):
        return f"{'slice' if isinstance(kind, types.SliceType) else 'range'}(*{name})"
    if isinstance(kind, types.List) and kind.dtype in DTYPES:
        return f"list(np.array({name}, np.{kind.dtype}))"
    return f"np.{kind}({name})" if kind in DTYPES else name


def _sample(kind: Any, length: int, number: int) -> Any:
    kind = types.unliteral(kind)
    if isinstance(kind, types.Array) and kind.dtype in DTYPES:
        array = np.full(
            (length,) * kind.ndim, number, as_dtype(kind.dtype), kind.layout.replace("A", "C")
        )
        if kind.ndim > 1 and isinstance(kind.dtype, types.Float):
            array += np.eye(length)
        array.flags.writeable = kind.mutable
        return array
    if isinstance(kind, types.List):
        return [_sample(kind.dtype, length, number) for _ in range(length)]
    if isinstance(kind, types.BaseTuple):
        return tuple(_sample(item, length, number) for item in kind)
    if isinstance(kind, types.SliceType | types.RangeType):
        return 0, length, 1
    if kind == types.unicode_type:
        return str(number)
    if kind not in DTYPES:
        raise errors.TypingError(f"Compiled code can't hand a {kind} to NumPy.")
    return as_dtype(kind).type(number).item()


def _type_of(value: Any, samples: list[Any]) -> tuple[Any, Any]:
    """Numba's type for a result like this one, and its form for `_conformed`."""
    if value is None or isinstance(value, str):
        return (types.none, None) if value is None else (types.unicode_type, "str")
    if isinstance(value, tuple):
        parts = [_type_of(item, samples) for item in value]
        return types.Tuple([kind for kind, _ in parts]), [form for _, form in parts]
    dtype = np.asarray(value).dtype if not isinstance(value, list) else "a list"
    if dtype not in [as_dtype(one) for one in DTYPES] if isinstance(dtype, np.dtype) else True:
        raise errors.TypingError(
            f"NumPy gives {dtype} here, which compiled code doesn't have. Convert the arguments "
            "with float(x) or x.astype(float)."
        )
    arrays = [x for x in _flattened(samples) if isinstance(x, np.ndarray)]
    if isinstance(value, np.ndarray) and any(np.may_share_memory(value, x) for x in arrays):
        # A view: only at run time is it known how it lies in memory.
        view = types.Array(from_dtype(dtype), value.ndim, "A", readonly=not value.flags.writeable)
        return view, (str(dtype), value.ndim, False)
    if np.ndim(value):
        return types.Array(from_dtype(dtype), value.ndim, "C"), (str(dtype), value.ndim, True)
    return from_dtype(dtype), (str(dtype), None, True)


def _flattened(values: Sequence[Any]) -> list[Any]:
    return [x for v in values for x in (_flattened(v) if isinstance(v, list | tuple) else [v])]


@functools.cache
def _result_type(text: str, kinds: tuple[Any, ...]) -> tuple[Any, Any]:
    failures = []
    for length, number in itertools.product((3, 2, 1, 4), (1, 0, 2)):
        samples = [_sample(kind, length, number) for kind in kinds]
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                value = _evaluated(text)(*samples)
        except Exception as error:
            failures.append(error)
        else:
            return _type_of(value, samples)
    raise errors.TypingError(f"NumPy refuses this: {failures[0]}")


# The code of a call.


def _object_named(code: Emitter, python: Any, name: object) -> Any:
    return code.context.get_c_value(code.builder, python.pyobj.pointee, f"banditlab_python_{name}")


def _boxed(code: Emitter, python: Any, kind: Any, value: Any) -> Any:
    """A new Python object for a value. Unlike Numba's, this needs no table of constants."""
    builder, plain = code.builder, types.unliteral(kind)
    if isinstance(kind, types.Array):
        flags = [ir.IntType(32)(int(flag)) for flag in (kind.ndim, kind.mutable)]
        struct = builder.bitcast(cgutils.alloca_once_value(builder, value), python.voidptr)
        cls, dtype = (_object_named(code, python, name) for name in ("ndarray", kind.dtype))
        arguments = [struct, cls, *flags, dtype]
        form = ir.FunctionType(python.pyobj, [one.type for one in arguments])
        name = "NRT_adapt_ndarray_to_python_acqref"
        return builder.call(cgutils.get_or_insert_function(builder.module, form, name), arguments)
    if isinstance(kind, types.List):
        given = ListInstance(code.context, builder, kind, value)
        made = python.list_new(given.size)
        with cgutils.for_range(builder, given.size) as loop:
            item = _boxed(code, python, kind.dtype, given.getitem(loop.index))
            python.list_setitem(made, loop.index, item)
        return made
    if isinstance(kind, types.BaseTuple | types.SliceType | types.RangeType):
        parts = list(kind) if isinstance(kind, types.BaseTuple) else [types.int64] * 3
        made = python.tuple_new(len(parts))
        for k, part in enumerate(parts):
            python.tuple_setitem(
                made, k, _boxed(code, python, part, builder.extract_value(value, k))
            )
        return made
    value = code.context.cast(builder, value, kind, plain)
    code.context.nrt.incref(builder, plain, value)
    return python.from_native_value(plain, value)


def _emit(text: str, leaves: list[Term], kind: Any, code: Emitter) -> Any:
    builder, python = code.builder, code.context.get_python_api(code.builder)
    values = [leaf.loaded(code) for leaf in leaves]
    result = code.variable(code.context.get_constant_null(kind))
    lock = python.gil_ensure()
    objects = [python.string_from_string(code.context.insert_const_string(builder.module, text))]
    objects += [_boxed(code, python, leaf.kind, x) for leaf, x in zip(leaves, values, strict=True)]
    answer = python.call_function_objargs(_object_named(code, python, "call"), objects)
    succeeded = cgutils.is_not_null(builder, answer)
    with builder.if_else(succeeded) as (usual, failed):
        with usual:
            builder.store(python.to_native_value(kind, answer).value, result)
        with failed:
            _clear_error(code, python)
    for one in (*objects, answer):
        python.decref(one)
    python.gil_release(lock)
    code.require(succeeded, None, NumpyError)
    return builder.load(result)


def _clear_error(code: Emitter, python: Any) -> None:
    """Ctrl-C is sent again, so that an `except` in the user's code can't swallow it."""
    builder = code.builder

    def call(name: str, returned: Any, *arguments: Any) -> Any:
        form = ir.FunctionType(returned, [one.type for one in arguments])
        return builder.call(cgutils.get_or_insert_function(builder.module, form, name), arguments)

    interrupt = python.get_c_object("PyExc_KeyboardInterrupt")
    matches = call("PyErr_ExceptionMatches", ir.IntType(32), interrupt)
    python.err_clear()
    with builder.if_then(cgutils.is_not_null(builder, matches)):
        call("PyErr_SetInterrupt", ir.VoidType())


def by_numpy(
    spell: Callable[[list[str]], str], args: Sequence[Term], keywords: Mapping[str, Term]
) -> Term:
    """The call whose text is `spell(arguments)`, made in Python."""
    leaves: list[Term] = []
    spelled = [_spelled(term, leaves) for term in args]
    spelled += [f"{name}={_spelled(term, leaves)}" for name, term in keywords.items()]
    text = f"lambda {', '.join(f'x{k}' for k in range(len(leaves)))}: {spell(spelled)}"
    kind, form = _result_type(text, tuple(leaf.kind for leaf in leaves))
    return Term(kind, functools.partial(_emit, f"({text}), {form!r}", leaves, kind), is_opaque=True)

"""Running the same lines compiled and as plain Python, and comparing all that they do."""

import copy
import math
import operator
import pickle
import re
import warnings

import numba
import numpy as np
from numba.core.runtime import _nrt_python, rtsys

from banditlab.compiler.arrays import allowed, in_numpy
from banditlab.compiler.arrays.helpers import notes_on
from banditlab.compiler.arrays.origins import NUMPYS
from banditlab.compiler.arrays.pipeline import jit

# The errors of compiled code where Python goes on, each of which the manual lists.
REFUSALS = re.compile(
    "doesn't fit|can't become an|integer division by zero|negative integer|negative shift"
    "|NaN has no place|out of bounds for u?int|got None|but usually|no finite real value"
    "|may be Python's or NumPy's"
)
kept = []


def keep(value):
    kept.append(copy.deepcopy(value))


# Compiled code hands its results over in the way that it calls NumPy.
allowed.BY_NUMPY[keep], in_numpy.SCOPE["keep"] = "keep", keep
allowed.FUNCTIONS.add(keep)


def outcome(function, *args):
    kept.clear()
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", DeprecationWarning)  # a later NumPy raises there
            function(*args)
    except Exception as error:
        return error
    return list(kept)


def _fresh(x):
    """A copy, which is strided if the original is."""
    is_strided = isinstance(x, np.ndarray) and not x.flags.c_contiguous
    return np.repeat(x[::-1], 2)[::-2] if is_strided else copy.copy(x)


def is_same(ours, theirs):
    if ours is theirs:
        return True
    if isinstance(theirs, tuple | list):
        return len(ours) == len(theirs) and all(map(is_same, ours, theirs))
    if theirs is None or isinstance(theirs, str):
        return ours == theirs
    a, b = np.asarray(ours), np.asarray(theirs)
    # A single number may be held more widely: `max(1, 0.5)` is 1.0.
    is_single = not b.ndim and np.can_cast(b.dtype, a.dtype)
    if a.shape != b.shape or not (a.dtype == b.dtype or is_single or not b.size):
        return False
    if (is_equal := (a == b).all()) or b.dtype.kind != "f":
        return is_equal
    tolerance = 1e-4 if b.dtype == np.float32 else 1e-9
    return np.allclose(a, b, tolerance, tolerance, equal_nan=True)


def plain_function(parameters, lines):
    source = f"def run(case, {', '.join(parameters)}):\n"
    for k, line in enumerate(lines):
        own = re.sub(r"(?<![.\w])([rsij])\b(?!['\"(,]*->)", rf"\g<1>{k}", line)  # a type for each
        *steps, last = own.split("; ") if "\n" not in own else [own, "None"]
        body = "\n".join([*steps, f"keep(({last}))"]).replace("\n", "\n        ")
        source += f"    if case == {k}:\n        {body}\n        return\n"
    exec(
        source,
        scope := {"np": np, "math": math, "operator": operator, "numba": numba, "keep": keep},
    )
    return scope["run"]


def differences(kinds, lines, inputs):
    """What the lines do otherwise when compiled. `inputs` has functions that make the arguments.

    In a line, `; ` parts statements, the last is the result, and r, s, i and j are its own names.
    """
    plain, found = plain_function(kinds, lines), {}
    given = [make() for make in inputs]
    for name in kinds:  # as a compiled caller would make known
        if all(isinstance(one[name], np.float64) for one in given):
            notes_on(plain).given[name] = NUMPYS
    dispatcher, signature = jit(plain), (numba.int64, *kinds.values())
    try:
        dispatcher.compile(signature)
    except numba.core.errors.NumbaError as error:
        error.add_note("\n".join(f"{k}: {line}" for k, line in enumerate(lines)))
        raise
    compiled, agreed = dispatcher.overloads[signature].entry_point, set()
    _nrt_python.memsys_enable_stats()
    for k, line in enumerate(lines):
        used = [name for name in kinds if re.search(rf"\b{name}\b", line)]
        keys = (tuple(pickle.dumps(one[name]) for name in used) for one in given)
        for one in dict(zip(keys, given, strict=True)).values():
            theirs, ours = (
                [_fresh(x) if name in used else x for name, x in one.items()] for _ in "ab"
            )
            expected, before = outcome(plain, k, *theirs), rtsys.get_allocation_stats()
            got, after = outcome(compiled, k, *ours), rtsys.get_allocation_stats()
            if isinstance(got, Exception):
                is_right = isinstance(expected, Exception) or REFUSALS.search(str(got))
            else:
                is_right = (
                    not isinstance(expected, Exception)
                    and is_same(got, expected)
                    and all(map(is_same, ours, theirs))
                )
                agreed.add(line)
            leaked = (after.mi_alloc - before.mi_alloc) - (after.mi_free - before.mi_free)
            if not is_right or leaked:
                shown = {name: one[name] for name in used}
                found.setdefault(line, f"{got!r}, not {expected!r}, on {shown}; {leaked} leaked")
    _nrt_python.memsys_disable_stats()
    return {line: "it always raises" for line in lines if line not in agreed} | found

"""Short messages that point at the user's own line, in place of Numba's long ones."""

import contextlib
import dis
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from banditlab.compiler.internals import Function

_BOILERPLATE = re.compile(r"Failed in \w+ mode pipeline.*|\x1b\[[\d;]*m|#[0-9a-f]{10}\b")
_END_OF_REASON = re.compile(r"There are \d+ candidate|During:|File \"|Raised from")
_IN_PLACE = "Fields can't be rebound"
# A pattern in Numba's reason, and what to say in its place. The first that matches is used.
_PLAIN_WORDS = {
    r"Cannot rebind the array (\w+)": _IN_PLACE
    + r": change the array in place, as in self.\1[:] = … or self.\1 += …",
    r"Cannot rebind the number (\w+)|Cannot resolve setattr: \((?!Scalar|Counter).*\)\.(\w+) = ": (
        _IN_PLACE + ": to change a number, hold it in a bl.Scalar or bl.Counter, and write "
        r"self.\1\2.value = …"
    ),
    r"setitem\(readonly array|NumPy refuses this: .*read-only": "This array is read-only, as the "
    "turn's and theta are: copy it to change it.",
    r"Compiled code can't use np\.random.*": r"\g<0>",
    r"An array of [\w ]+ can't.* in place": r"\g<0>: make it of floats, or convert with .astype.",
    r"attribute '(\w+)' of type Turn\(": r"A turn has no \1. It has t, n_arms, actions, context, "
    "available, n_missing, q, propensity, uniform(), integer(n), any_arm(), normal(), normals(n), "
    "gamma(shape), beta(a, b), argmax(values) and sample(probabilities).",
    r"attribute '(\w+)' of type Scene\(": r"A scene has no \1. It has actions, context, number, "
    "t, available and random, with random.uniform(), random.integer(n), random.normal(), "
    "random.gamma(shape) and random.beta(a, b).",
    r"attribute '(\w+)' of type Module\(<module '([\w.]+)'": r"Numba doesn't support \2.\1."
    "\n{plain}",
    r"unsupported NumPy function '([\w.]+)'": r"Numba doesn't support \1, or not in this way."
    "\n{plain}",
    r"Type of variable '\$": "Numba can't tell a type here. If the line has a :=, write it out.",
    r"attribute '(\w+)' of type (?!array|readonly|float|int|Scalar|Counter)(\w+)": r"\2 has no "
    r"field or compiled method \1. Check the spelling, and that its class has @bl.state.",
    r">>> (argmax|sample)\(Turn\(": r"turn.\1 takes one flat array of numbers.",
    r">>> (gamma|beta)\(Turn\(": r"turn.\1 takes numbers, or flat arrays of numbers.",
    r"UndefinedType|NameError: name": "A name on this line is not defined.",
    r"Untyped global name '(\w+)'": r"Compiled code can't use \1. If it is a function of yours, "
    r"mark it with @bl.kernel; if it is data, make it an array in the state.\n{plain}",
    r"IMPORT_NAME": "Compiled code can't import: move the import to the top of the cell.",
    r"re-entrant": "Compiled code can't call itself: write a loop.",
    r"^(.*(?:[( ]Scalar[,)]|(?<!uint64,)[( ]Counter[,)]|(?:Scalar|Counter)$).*)": (
        r"\1\nRead and write a bl.Scalar or bl.Counter through its .value."
    ),
    r"^(.*(?:\. (?:Write|Convert|In compiled code) |: use |Index \.flat).*)": r"\1",
    r"^(.+)": r"\1\n{plain}",
    r"": "Numba gives no reason: split the line into simpler steps.\n{plain}",
}
# A pattern in the reason, and what to write instead. The first that matches is added.
_INSTEAD = {
    r"\.rvs\b": "Draw from the turn: turn.normals(n), turn.gamma(shape), turn.beta(a, b), or "
    "mean + np.linalg.cholesky(cov) @ turn.normals(d).",
    r"\bexpit\b": "Write 1 / (1 + np.exp(-x)).",
    r"softmax|logsumexp": "Write it out, from w = np.exp(x - x.max()) and w.sum().",
    r"scipy\.linalg": "Use np.linalg's solve, inv, cholesky or eigh.",
    r"scipy": "Write the formula with math or NumPy, or compute it in start.",
    r"split\b": "Take slices.",
    r"as_strided": "Use slices, or np.lib.stride_tricks.sliding_window_view.",
    r"use (map|filter)\b|yield": "Write a list, as in [f(x) for x in values if …].",
    r"setitem\(Dict": "All values of a dict have one type: begin with 0.0 in place of 0.",
    r"Cannot capture the non-constant": "A key= function can't read other variables. To sort by "
    'scores, write np.argsort(scores, kind="stable").',
    r"NumPy gives complex": "np.linalg.eigh and eigvalsh, for symmetric matrices, stay real.",
    r"heapq": "Use np.argmin, np.argsort or sorted.",
    r"\breversed\b": "Write x[::-1], or range(n - 1, -1, -1).",
}
_PLAIN_CLASS = "A plain Python class, without @bl.state, can run any code, more slowly."


class KernelError(ValueError):
    """A policy or an environment could not be compiled, failed in play, or broke the contract."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of the library's frames, which would bury the message.
        return [f"\x1b[31m{type(self).__name__}\x1b[39m: {self}"]


def place(filename: str, line: int, function: str) -> str:
    """Where something happened, with the line itself."""
    in_cell = filename.startswith("<") or Path(filename).stem.isdigit()
    source = linecache.getline(filename, line).strip()
    where = f"line {line} of {'its cell' if in_cell else Path(filename).name}, in {function}"
    return f"{where}:\n    {source}" if source else where


def definition(function: Function) -> str:
    code = function.__code__
    return place(code.co_filename, code.co_firstlineno, function.__name__)


def first_line(function: Function, pattern: str) -> str | None:
    """The place of the function's first line in which `pattern` is found."""
    code = function.__code__
    for line in sorted({line for _, _, line in code.co_lines() if line}):
        if re.search(pattern, linecache.getline(code.co_filename, line).partition("#")[0]):
            return place(code.co_filename, line, function.__name__)
    return None


def _failing_line(function: Function, error: Exception, text: str) -> int:
    code, location = function.__code__, getattr(error, "loc", None)
    for step in dis.get_instructions(code):  # for an import, Numba gives the line of the `def`
        imports = step.opname == "IMPORT_NAME" and "IMPORT_NAME" in text
        if imports and step.positions and step.positions.lineno:
            return step.positions.lineno
    if location and location.filename == code.co_filename:
        return int(location.line)
    return code.co_firstlineno


def compile_failure(function: Function, error: Exception) -> str:
    text = _BOILERPLATE.sub("", str(error)).strip()
    reason = " ".join(_END_OF_REASON.split(text)[0].split())
    if not reason and (inner := re.search(r"\w+Error: (.+)", text)):
        reason = inner[1]
    reason = reason.removeprefix("- Resolution failure for literal arguments: ")
    for pattern, words in _PLAIN_WORDS.items():
        if found := re.search(pattern, reason):
            said = found.expand(words)
            break
    unsupported = r"No implementation of function Function\(.*\) found for signature: >>> "
    said = re.sub(unsupported, "It doesn't support ", said)
    said = re.sub(r"Literal\[\w+\]\((.*?)\)|\b(?:npy|array)_(?=\w+\()|<iv=None>", r"\1", said)
    hints = (hint for pattern, hint in _INSTEAD.items() if re.search(pattern, said))
    lines = [line[:400] for line in said.replace("{plain}", next(hints, _PLAIN_CLASS)).splitlines()]
    line = _failing_line(function, error, text)
    where = place(function.__code__.co_filename, line, function.__name__)
    return "\n".join([f"Numba can't compile {where}", *lines])


def check_signatures(holder: object, expected: Mapping[str, tuple[str, ...]]) -> None:
    """Raise unless each of these methods that `holder` has takes these arguments."""
    for name, arguments in expected.items():
        method = getattr(holder, name, None)
        if inspect.ismethod(method) and inspect.isfunction(method.__func__):
            try:
                inspect.signature(method.__func__).bind(holder, *arguments)
            except TypeError:
                raise KernelError(
                    f"{type(holder).__name__}.{name} must take (self, {', '.join(arguments)})."
                    f"\nSee {definition(method.__func__)}"
                ) from None


def locate(
    call: Callable[[], Any],
    functions: list[Function],
    is_wrong: Callable[[Any], bool] = lambda _: False,
) -> str | None:
    """Run `call` as plain Python, to find the line of `functions` that raises.

    If none does, it is the last one to return a value that `is_wrong`.
    """
    codes = {function.__code__ for function in functions}
    suspects: list[tuple[FrameType, int]] = []

    def watch(frame: FrameType, event: str, value: Any) -> None:
        if event == "return" and frame.f_code in codes and is_wrong(value):
            suspects.append((frame, frame.f_lineno))

    profiler = sys.getprofile()
    sys.setprofile(watch)
    try:
        with np.errstate(all="ignore"):
            call()
    except Exception as error:
        suspects = [at for at in traceback.walk_tb(error.__traceback__) if at[0].f_code in codes]
    finally:
        with contextlib.suppress(TypeError):
            sys.setprofile(profiler)
    if not suspects:
        return None
    frame, line = suspects[-1]
    return place(frame.f_code.co_filename, line, frame.f_code.co_name)

"""Numbers, parameters and events as people read and type them."""

import html
import math
import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

from banditlab.base.checks import counted
from banditlab.envs.events import Corrupt, Drift, Event, Follow, Shift, ShiftContexts
from banditlab.problem.contexts import ContextLaw
from banditlab.problem.description import Description
from banditlab.results.pictures.view import event_noun

_GROUPED_DIGITS = re.compile(r"\d{1,3}(,\d{3})+(\.\d*)?")


def span(text: str, css_class: str = "") -> str:
    """HTML that shows `text` as it is, whatever it holds."""
    return f'<span class="{css_class}">{html.escape(text)}</span>' if text else ""


def number(value: float) -> str:
    """Whole from 100 on, and three significant digits below."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def format_theta(theta: ArrayLike, digits: int = 6) -> str:
    """Commas between coordinates, semicolons between arms."""
    rows = np.atleast_2d(np.asarray(theta, dtype=float))
    return "; ".join(", ".join(f"{value + 0.0:.{digits}g}" for value in row) for row in rows)


def parse_theta(text: str, shape: tuple[int, ...], name: str = "θ") -> NDArray[np.float64]:
    """Read what `format_theta` writes, or a list as Python or NumPy prints it."""
    values = _typed_rows(text, name)
    lengths = [len(row) for row in values]
    if len(shape) == 2 and lengths not in ([shape[1]] * shape[0], [math.prod(shape)]):
        raise ValueError(
            f"{name} needs {counted(shape[1], 'number')} for each of {shape[0]} arms, "
            "with a semicolon between arms."
        )
    if sum(lengths) != math.prod(shape):
        raise ValueError(f"{name} needs {counted(math.prod(shape), 'number')}, not {sum(lengths)}.")
    return np.concatenate(values).reshape(shape)


def parse_rows(text: str, length: int, name: str) -> NDArray[np.float64]:
    """Any number of vectors of one `length`, written as for `parse_theta`."""
    values = _typed_rows(text, name)
    if {len(row) for row in values} != {length}:
        raise ValueError(
            f"{name} needs {counted(length, 'number')}, with a semicolon before the next."
        )
    return np.array(values)


def _typed_rows(text: str, name: str) -> list[list[float]]:
    rows = [re.findall(r"[^\s,\[\]()]+", row) for row in re.split(r"[;\])]", text)]
    return [[_finite(word, name) for word in row] for row in rows if row]


def parse_number(text: str, name: str) -> float:
    text = text.strip()
    return _finite(text.replace(",", "") if _GROUPED_DIGITS.fullmatch(text) else text, name)


def parse_rounds(text: str, name: str) -> int:
    value = parse_number(text, name)
    if value < 1 or not value.is_integer():
        raise ValueError(f"{name} needs a whole number of rounds, 1 or more.")
    return int(value)


def _finite(word: str, name: str) -> float:
    try:
        value = float(word.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{name}: “{shorten(word, 20)}” is not a finite number.")
    return value


def describe(event: Event) -> str:
    return f"{event.at:,}: {_action(event)}"


def event_name(event: Event) -> str:
    return f"the {event_noun(event)} at round {event.at:,}"


def brief_law(law: ContextLaw) -> str:
    if (points := law.support) is None:
        return repr(law)
    return brief_theta(points) if points.size <= 6 else counted(len(points), "point")


def _action(event: Event) -> str:
    if isinstance(event, ShiftContexts):
        return f"shift contexts to {brief_law(event.contexts)}"
    if isinstance(event, Shift):
        return f"shift to {brief_theta(event.theta)}"
    if isinstance(event, Drift):
        arc = " on an arc" * (event.path == "arc")
        return f"drift to {brief_theta(event.theta)}{arc} over {counted(event.rounds, 'round')}"
    if isinstance(event, Corrupt):
        strategy = (
            _name(event.strategy) if event.theta is None else f"deal {brief_theta(event.theta)}"
        )
        return f"corrupt, C = {number(event.budget)}, {strategy}"
    sequence = event.sequence if isinstance(event, Follow) else None
    if sequence is None:
        return "stop following"
    if isinstance(sequence, np.ndarray):
        return f"follow {counted(len(sequence), 'parameter')}"
    return f"follow {_name(sequence)}"


def _name(source: object) -> str:
    """Of a strategy or an adversary. Defaults are spelled out: they matter as much."""
    if isinstance(source, str):
        return source
    if not isinstance(source, Description):
        return getattr(source, "__name__", type(source).__name__)
    given = {k: v for k, v in source.arguments().items() if v is not None}
    listed = (f"{k}={v!r}" if np.isscalar(v) else f"{k}=…" for k, v in given.items())
    return shorten(f"{type(source).__name__}({', '.join(listed)})", 60)


def brief_theta(theta: ArrayLike) -> str:
    return f"({shorten(format_theta(theta, digits=3), 32)})"

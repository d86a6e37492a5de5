"""Turning users' arguments into clean values, or into an error that names the argument."""

import math
import numbers
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from banditlab.base.arrays import Array

# Squares and long sums of such numbers stay finite.
LARGEST = 1e100


class AssumptionWarning(UserWarning):
    """The experiment breaks an assumption of a policy's theory. It runs all the same."""


def shown(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "…"


@dataclass(frozen=True)
class Range:
    """The numbers that an argument may take. Calling it checks one."""

    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False
    integer: bool = False

    def __call__(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if isinstance(value, bool | np.bool_) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be {self}, not {shown(value)}")
        if not self._holds(value):
            raise ValueError(f"{name} must be {self}, not {shown(value)}")
        number: Any = value
        largest = 2**62 if self.integer and self.high == math.inf else LARGEST
        if abs(number) > largest or (self.open_low and 0 < number < 1 / LARGEST):
            raise ValueError(f"{name}={shown(value)} is too extreme to compute with: rescale it")
        return int(number) if self.integer else float(number)

    def _holds(self, value: Any) -> bool:
        above = value > self.low if self.open_low else value >= self.low
        below = value < self.high if self.open_high else value <= self.high
        finite = -math.inf < value < math.inf
        return bool(above and below and finite and (not self.integer or value == int(value)))

    def __str__(self) -> str:
        kind = "a whole number" if self.integer else "a finite number"
        if self.high < math.inf:
            left, right = "(" if self.open_low else "[", ")" if self.open_high else "]"
            high = f"{int(self.high)}" if self.integer else f"{self.high:g}"
            return f"{kind} in {left}{self.low:g}, {high}{right}"
        if self.low > -math.inf:
            return f"{kind} {'>' if self.open_low else '≥'} {self.low:g}"
        return kind


real = Range()
positive = Range(0, open_low=True)
non_negative = Range(0)
count = Range(1, integer=True)
natural = Range(0, integer=True)
seed_number = Range(0, 2**64 - 1, integer=True)


def seed(value: Any) -> int:
    """The seed given, or a fresh one for None."""
    return secrets.randbits(32) if value is None else int(seed_number("seed", value))


def choice(name: str, value: Any, options: Collection[Any]) -> Any:
    if not (isinstance(value, str | int | None) and value in options):
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}, not {shown(value)}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {shown(value)}")
    return bool(value)


def real_array(name: str, value: Any) -> Array:
    """A read-only float64 copy."""
    try:
        given = np.asarray(value)
        if given.dtype == object and all(isinstance(x, numbers.Real) for x in given.flat):
            given = given.astype(np.float64)
    except (ValueError, TypeError, OverflowError):
        given = np.asarray(None)
    if given.dtype.kind not in "biuf" or np.ma.is_masked(value):
        raise TypeError(f"{name} must be numbers, in rows of equal length, not {shown(value)}")
    array = np.array(given, np.float64, order="C")
    if array.size == 0:
        raise ValueError(f"{name} is empty: give at least one number")
    if not (fine := np.abs(array) <= LARGEST).all():
        index = np.argwhere(~fine)[0].tolist()
        raise ValueError(
            f"{name}{index or ''} is {array[tuple(index)]}: every entry must be finite, "
            f"and at most {LARGEST:g} in size"
        )
    array.flags.writeable = False
    return array


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "s")


def shape_text(shape: tuple[int, ...]) -> str:
    if len(shape) < 2:
        return f"{shape[0]} numbers" if shape and shape[0] != 1 else "one number"
    return f"a {' × '.join(map(str, shape))} array"


def vector(name: str, value: Any) -> Array:
    array = real_array(name, value)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat list of numbers, not {shape_text(array.shape)}")
    return array


def matrix(name: str, value: Any) -> Array:
    array = real_array(name, value)
    if array.ndim != 2:
        raise ValueError(f"{name} must be a list of rows, not {shape_text(array.shape)}")
    return array


def interval(name: str, value: Any) -> tuple[float, float]:
    ends = real_array(name, value)
    if ends.shape != (2,) or not ends[1] - ends[0] >= 1 / LARGEST:
        raise ValueError(f"{name} must be a pair (low, high) with low < high, not {shown(value)}")
    return float(ends[0]), float(ends[1])


# Annotate a description's field with one of these, and it is checked.
Positive = Annotated[float, positive]
NonNegative = Annotated[float, non_negative]
Count = Annotated[int, count]
Natural = Annotated[int, natural]
Probability = Annotated[float, Range(0, 1)]
Risk = Annotated[float, Range(0, 1, open_low=True, open_high=True)]
Discount = Annotated[float, Range(0, 1, open_low=True)]
Bounds = Annotated[tuple[float, float], interval]
# Any, since users pass lists where the field then holds an array.
Vector = Annotated[Any, vector]
Matrix = Annotated[Any, matrix]

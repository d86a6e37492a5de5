"""The values that tuning may give one policy's parameters, and which to try next."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditlab.base import checks
from banditlab.base.arrays import Array
from banditlab.base.checks import shown
from banditlab.policies.policy import Policy
from banditlab.problem.description import Parameter, parameter

_DIGITS = 4  # so that the values printed in a table are those that were played
_NEAREST_ONE = 1e-4  # a range that ends at 1 comes this near it, as a share of its width
_NEAR_END = 0.03  # of a range's length, on its scale
_ATTEMPTS = 64  # for each trial, to find values not tried yet
_CHANGES_CHOICE = 0.3  # the chance that a trial near the best takes a choice anew
# Each scale, and its inverse.
_SCALES: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "linear": (float, float),
    "log": (math.log, math.exp),
    "logit": (lambda x: math.log(x / (1 - x)), lambda z: 1 / (1 + math.exp(-z))),
}


class Interval(NamedTuple):
    low: float
    high: float
    scale: str
    whole: bool

    def value(self, share: float) -> float:
        """The value that lies this share of the way along, on the scale."""
        forward, back = _SCALES[self.scale]
        to_one = self.scale == "logit" and self.high == 1
        top = 1 - _NEAREST_ONE * (1 - self.low) if to_one else self.high
        x = back((1 - share) * forward(self.low) + share * forward(top))
        if self.whole:
            x = round(x)
        elif self.scale == "logit" and x > 0.5:
            x = round(x, _DIGITS - 1 - math.floor(math.log10(max(1 - x, 1e-17))))
        else:
            size = min(abs(x) or 1, self.high - self.low)
            x = round(x, _DIGITS - 1 - math.floor(math.log10(size)))
        return self.high if share == 1 else min(max(x, self.low), self.high)

    def end_at(self, value: Any) -> float | None:
        """The end of the range that this value lies near or beyond, if any."""
        if not isinstance(value, int | float):
            return None
        low, high = value <= self.value(_NEAR_END), value >= self.value(1 - _NEAR_END)
        return self.low if low else self.high if high else None

    def __str__(self) -> str:
        return f"{self.low} to {self.high} ({self.scale})"


class Choices(NamedTuple):
    options: list[Any]

    def value(self, share: float) -> Any:
        return self.options[min(int(share * len(self.options)), len(self.options) - 1)]

    def __str__(self) -> str:
        return ", ".join(map(repr, self.options))


def _dimension(name: str, given: Any, declared: Parameter) -> Interval | Choices:
    if isinstance(given, list | range | np.ndarray) and len(given):
        return Choices(given.tolist() if isinstance(given, np.ndarray) else list(given))
    if not isinstance(given, tuple) or len(given) != 2:
        raise TypeError(
            f"{name} must be a range, as in (0.9, 0.999), or a list of choices, not {shown(given)}"
        )
    allowed = declared.allowed
    whole = allowed.integer if allowed else all(type(x) is int for x in (*given, declared.value))
    low, high = (checks.Range(integer=whole)(f"each end of {name}", end) for end in given)
    if not low < high:
        raise ValueError(f"{name} must be a range (low, high) with low < high, not {shown(given)}")
    if not whole and low > 0 and (high < 1 or (high == 1 and low >= 0.5)):
        return Interval(low, high, "logit", whole)  # both ends matter: δ near 0, a discount near 1
    return Interval(low, high, "log" if 0 < 10 * low <= high else "linear", whole)


class SearchSpace:
    """A point of the unit cube stands for a value of each parameter."""

    def __init__(self, label: str, policy: Policy, given: Any, seed: int) -> None:
        from scipy.stats import qmc

        if not isinstance(given, Mapping) or not given:
            raise TypeError(
                f"parameters[{label!r}] must map names to ranges or choices, as in "
                f"{{'gamma': (0.9, 0.999)}}, not {shown(given)}"
            )
        self.dimensions = {
            name: _dimension(f"{name} of {label}", values, parameter(policy, name))
            for name, values in given.items()
        }
        for name, one in self.dimensions.items():  # what the policy refuses is refused now
            others = self.values(np.full(len(given), 0.5))
            for value in one.options if isinstance(one, Choices) else (one.low, one.high):
                policy.replace(others | {name: value})
        self._rng = np.random.default_rng(seed)
        self._even = qmc.Halton(len(given), seed=self._rng)
        self._tried: set[str] = set()

    def values(self, point: Array) -> dict[str, Any]:
        pairs = zip(self.dimensions.items(), point.tolist(), strict=True)
        return {name: one.value(share) for (name, one), share in pairs}

    def ends(self, values: Mapping[str, Any]) -> dict[str, float]:
        """For each parameter whose value lies at an end of its range: that end."""
        ranges = {k: one for k, one in self.dimensions.items() if isinstance(one, Interval)}
        found = {name: one.end_at(values[name]) for name, one in ranges.items()}
        return {name: end for name, end in found.items() if end is not None}

    def is_new(self, values: Mapping[str, Any]) -> bool:
        """Whether these values have not been asked about before."""
        with np.printoptions(threshold=2**62, floatmode="unique"):
            key = repr([_comparable(value) for value in values.values()])
        known = key in self._tried
        self._tried.add(key)
        return not known

    def spread(self, count: int) -> list[Array]:
        """New points, evenly over the whole space. Fewer, if it has no more."""
        found: list[Array] = []
        for _ in range(_ATTEMPTS * (count + len(self._tried)) if count else 0):
            if self.is_new(self.values(point := self._even.random()[0])):
                found.append(point)
            if len(found) == count:
                break
        return found

    def near(self, centre: Array, reach: float, count: int) -> list[Array]:
        """New points within `reach` of a point; if there are too few, anywhere."""
        listed = np.array([isinstance(one, Choices) for one in self.dimensions.values()])
        found = []
        for shares in self._even.random(count):
            kept = listed & (self._rng.random(len(listed)) > _CHANGES_CHOICE)
            moved = np.clip(centre + reach * (2 * shares - 1), 0, 1)
            point = np.where(kept, centre, np.where(listed, shares, moved))
            if self.is_new(self.values(point)):
                found.append(point)
        return found + self.spread(count - len(found))


def _comparable(value: Any) -> Any:
    return float(value) if isinstance(value, int | float) else value


def stages(trials: int) -> Sequence[tuple[int, float | None]]:
    """How many trials each stage has, and how near the best they lie; None is anywhere."""
    late = (trials - 1) // 4
    return [(trials - 1 - 2 * late, None), (late, 0.2), (late, 0.08)]

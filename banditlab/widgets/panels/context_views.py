"""Ways to lay contexts out along one axis."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.problem.contexts import Box, ContextLaw, Sphere
from banditlab.results.pictures.parameters import coordinate
from banditlab.widgets.text import format_theta

_POINTS, _MOST_BARS, _MOST_LISTED = 97, 24, 50
_ANGLES = {angle: f"{angle:.0f}°" for angle in np.arange(0.0, 361, 90)}


class ContextView(NamedTuple):
    contexts: Array
    label: str
    positions: Array | None = None  # on a path; None for separate contexts, which get bars
    ticks: dict[float, str] | None = None
    sample: bool = False  # unordered, so the panel sorts them by their best arm


def views(law: ContextLaw) -> dict[str, Callable[[], ContextView]]:
    """The views that suit a law, by their names in the menu. The first is the default."""
    support = np.ones((1, 1)) if law == Box(1) else law.support
    support = np.array([[-1.0], [1.0]]) if law == Sphere(1) else support
    if support is not None and len(support) <= _MOST_BARS:
        return {"all": partial(_each, support)}
    found: dict[str, Callable[[], ContextView]] = {}
    if support is None and law.dim == 1:
        u = np.linspace(-law.norm_bound, law.norm_bound, _POINTS)
        return {"all": lambda: ContextView(u[:, None], "context", u)}
    for j in range(1, min(law.dim, _MOST_LISTED)) if support is None else ():
        if isinstance(law, Box):
            found[f"along {coordinate('x', j)}"] = partial(_segment, law.dim, j)
        else:
            found[f"x₁ to {coordinate('x', j)}"] = partial(_circle, law, j)
    if support is not None or law.dim > 2:
        found["sample"] = partial(_sample, law)
    return found


def _each(support: Array) -> ContextView:
    n, dim = support.shape
    step, label, names = math.ceil(n / 8), "context", [str(i) for i in range(n)]
    if dim == 1:
        names = [format_theta(x, digits=2) for x in support]
    elif dim == 2 and np.allclose(np.linalg.norm(support, axis=1), 1):
        angles = np.degrees(np.arctan2(support[:, 1], support[:, 0])).round() % 360
        label, names = "context, by its angle", [f"{angle:.0f}°" for angle in angles]
    return ContextView(support, label, ticks={i: names[i] for i in range(0, n, step)})


def _segment(dim: int, j: int) -> ContextView:
    contexts = np.tile(np.eye(1, dim), (_POINTS, 1))
    contexts[:, j] = np.linspace(-1, 1, _POINTS)
    return ContextView(
        contexts, f"context: {coordinate('x', j)}" + ", the rest 0" * (dim > 2), contexts[:, j]
    )


def _circle(law: ContextLaw, j: int) -> ContextView:
    degrees, contexts = np.linspace(0, 360, _POINTS), np.zeros((_POINTS, law.dim))
    contexts[:, 0], contexts[:, j] = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    label = f"unit context: angle from x₁ to {coordinate('x', j)}"
    return ContextView(contexts, label, degrees, _ANGLES)


def _sample(law: ContextLaw) -> ContextView:
    points = law.evenly(64)
    contexts = points[:: math.ceil(len(points) / _POINTS)]
    label = f"{len(contexts)} contexts, by their best arm"
    return ContextView(
        contexts, label, np.arange(len(contexts), dtype=np.float64), {0: " "}, sample=True
    )

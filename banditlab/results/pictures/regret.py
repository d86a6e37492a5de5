"""Regret against the round."""

import math

import numpy as np

from banditlab.figures.captions import Caption
from banditlab.figures.picture import Picture
from banditlab.results.kinds import NAMES, RegretKind
from banditlab.results.pictures.view import View, draw_policies

_DOT_SIZES = 4


def draw_regret(
    chart: Picture, view: View, kind: RegretKind, *, every_replicate: bool = False
) -> None:
    """Each policy's mean, band and chosen replicate, and the changes that it has detected."""
    chart.y.label = NAMES[kind] + ": mean and 5–95%" * (view.result.replicates > 1)
    draw_policies(
        chart,
        view,
        view.labels,
        lambda run, label: getattr(run, kind)[label],
        replicate=True,
        every_replicate=every_replicate,
    )
    if detectors := view.publishers("detections"):
        chart.captions([Caption(-math.inf, math.inf, "● change detected")], "start", stacked=True)
    for label in detectors if view.result.t else ():
        _mark_detections(chart, view, label, kind)


def _mark_detections(chart: Picture, view: View, label: str, kind: RegretKind) -> None:
    """A dot on the curve where the count of detections has risen in some replicate.

    It is the larger, the more replicates did so since the last round drawn.
    """
    result = view.result
    counts = result.trace(label, "detections").reshape(result.replicates, len(result.rounds), -1)
    shares = (np.diff(counts.sum(axis=2), prepend=0) > 0).mean(axis=0)
    levels = np.ceil(_DOT_SIZES * shares) / _DOT_SIZES
    mean, color = getattr(result, kind)[label].mean(axis=0), view.color(label)
    for level in np.unique(levels[levels > 0]):
        x, y = result.rounds[levels == level], mean[levels == level]
        chart.dots(x, y, color, size=4 + 6 * float(level), opacity=0.8, name="change detected")

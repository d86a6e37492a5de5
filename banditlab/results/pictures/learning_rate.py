"""The learning rate, and what drives it or follows from it."""

import math

import numpy as np

from banditlab.base.arrays import Array
from banditlab.figures.captions import Caption
from banditlab.figures.palette import INK, NEUTRAL
from banditlab.figures.picture import Picture
from banditlab.results.pictures.view import Record, View, draw_policies

RATE_HEIGHT = 150
SLOPE = "slope"
GUIDE_WIDTH = 7  # so broad that a guide shows on both sides of a curve that follows it
_WINDOW = 1.25  # the slope at t is taken from t/1.25 on
_GUIDE_POINTS = 24


def draw_rate(chart: Picture, view: View, power: int = -1) -> None:
    """η to this power, ±1, with guides for 1/η growing like √t and like t."""

    def rate(result: Record, label: str) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(result.trace(label, "eta") ** float(power))

    result, labels = view.result, view.publishers("eta")
    chart.y.label = "1/η" if power < 0 else "η"
    draw_policies(chart, view, labels, rate)
    if result.t < 2 or not labels:
        return
    latest = {label: float(np.median(slopes(result, label)[:, -1])) for label in labels}

    def end(exponent: float) -> float:
        """Of the policy whose slope is nearest to this one."""
        nearest = min(labels, key=lambda k: np.fmin(abs(latest[k] - exponent), np.inf))
        return float(rate(result, nearest)[:, -1].mean())

    _draw_guides(chart, result.t, {0.5: end(0.5), 1.0: end(1.0)}, power)
    named = (
        Caption(-math.inf, math.inf, f"slope {round(slope, 2) + 0.0:.2f}", view.color(label))
        for label, slope in reversed(list(latest.items())[:3])
        if np.isfinite(slope) and power < 0  # a growing 1/η leaves the upper left corner empty
    )
    chart.captions(named, "start", stacked=True)


def _draw_guides(chart: Picture, t: int, ends: dict[float, float], power: int) -> None:
    """Each is named on its outer side, where the two lie furthest apart."""
    along = np.linspace(0, 1, _GUIDE_POINTS)
    rounds = t**along if chart.x.log else 1 + (t - 1) * along**2
    names = ("√t", "t") if power < 0 else ("1/√t", "1/t")
    guides = [end * (rounds / t) ** (-power * exponent) for exponent, end in ends.items()]
    for guide, name in zip(guides, names, strict=True):
        chart.line(rounds, guide, NEUTRAL, width=GUIDE_WIDTH, opacity=0.3, fit=False, name=name)
    first, stop = _GUIDE_POINTS * 11 // 20, _GUIDE_POINTS * 9 // 10
    gaps = np.nan_to_num(chart.y.place(guides[0]) - chart.y.place(guides[1]))
    at = first + int(np.abs(gaps[first:stop]).argmax())
    for guide, name, above in zip(guides, names, (gaps[at] >= 0, gaps[at] < 0), strict=True):
        caption = Caption(rounds[at], guide[at], name, INK)
        to_the_left = above == (power < 0)
        chart.captions([caption], "end" if to_the_left else "start", lift=11 if above else -11)


def draw_driver(chart: Picture, view: View, name: str = "entropy") -> None:
    """A trace such as the entropy or γ, or else the `SLOPE` of 1/η."""
    chart.y.limits = chart.y.ticks = None
    if name == "entropy":
        most = math.log(max(view.env.n_arms, 2))
        chart.y.limits = (0, 1.04 * most)
        chart.y.ticks = {0: "0", most / 2: "½ ln K", most: "ln K"}
    elif name == SLOPE:
        chart.y.limits, chart.y.ticks = (-0.05, 1.15), {0: "0", 0.5: "½", 1: "1"}

    def values(result: Record, label: str) -> Array:
        return slopes(result, label) if name == SLOPE else result.trace(label, name)

    draw_policies(chart, view, view.publishers(source(name)), values)


def source(name: str) -> str:
    """The trace from which `draw_driver` draws this."""
    return "eta" if name == SLOPE else name


def slopes(result: Record, label: str) -> Array:
    """The s for which 1/η has lately grown like t^s: replicates × rounds, and NaN at first."""
    rounds = result.rounds
    before = np.maximum(rounds.searchsorted(rounds / _WINDOW, side="right") - 1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        eta = result.trace(label, "eta")
        return np.asarray(np.log(eta[:, before] / eta) / np.log(rounds / rounds[before]))

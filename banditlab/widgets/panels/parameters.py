"""The true parameter, which can be dragged, and each policy's estimate of it."""

import math
from typing import Any

import bqplot as bq
import numpy as np

from banditlab.base.arrays import Array
from banditlab.envs.events import Shift
from banditlab.widgets.axis import round_ticks
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.replicate_panel import ReplicatePanel
from banditlab.widgets.style import INK
from banditlab.widgets.text import coordinate

_CIRCLE = np.array([np.cos(angles := np.linspace(0, 2 * np.pi, 49)), np.sin(angles)])
_MOST_NAMED_ARMS = 12
_MOST_DOTS = 200
_TRAIL = 20  # the trail leaves out the first twentieth of the run, which is mostly noise


class ParametersPanel(ReplicatePanel):
    """The traces "theta" and "ellipsoid", or "mean" and "width".

    With two or more coordinates it shows the plane of two of them; otherwise each arm's mean and
    interval. A confidence set belongs to one run, so the large dot, its trail and its ellipse are
    one replicate's. The other replicates are the small dots.
    """

    name = "parameters"
    title = "Parameters"
    by_default = True

    @classmethod
    def applies(cls, frame: Frame) -> bool:
        env = frame.sim.env
        names = ("theta", "mean") if env.kind == "arms" else ("theta",)
        return env.has_parameter or frame.publishes(*names)

    def setup(self) -> None:
        env = self.sim.env
        # Every parameter is handled as points × coordinates: a point for each arm, or a single one.
        self._points = 1 if env.kind == "actions" else env.n_arms
        self._dim = 1 if env.kind == "arms" else env.dim
        self._plane = self._dim > 1
        self.across = self.up = None
        if self._dim > 2:
            names = {coordinate("θ", i): i for i in range(self._dim)}
            self.across = self.add_menu("The coordinate across", names, name="across")
            self.up = self.add_menu(
                "The coordinate upwards", {coordinate("θ", 1): 1} | names, name="up"
            )
        self.add_replicate_menu()
        value = "mean loss" if env.losses else "mean reward"
        self.chart = self.add_chart("arm", value if env.kind == "arms" else "θ", square=self._plane)
        self.truth = bq.Scatter(
            **self.chart.mark_options(),
            marker="diamond",
            colors=[INK],
            stroke="var(--jp-layout-color0)",
            stroke_width=1,
            default_size=110 if self._points <= _MOST_NAMED_ARMS else 30,
            drag_size=1.5,
            enable_move=True,
            restrict_y=not self._plane,
        )
        self.chart.add_mark(self.truth)
        self._grabbed = {"x": math.nan, "y": math.nan}
        self._dragging = False
        self.truth.on_drag_start(self._grab)
        self.truth.on_drag_end(self._drop)

    def draw(self, frame: Frame) -> None:
        truth = np.empty((0, self._dim))
        if frame.sim.env.has_parameter:
            truth = np.reshape(frame.sim.theta, (self._points, self._dim))
        with self.chart.drawing():
            x, y = (self._draw_plane if self._plane else self._draw_arms)(frame, truth)
        if self._held():
            return
        if not (np.array_equal(x, self.truth.x) and np.array_equal(y, self.truth.y)):
            with self.truth.hold_sync():
                self.truth.x, self.truth.y = x.copy(), y.copy()

    def _held(self) -> bool:
        """Whether ◆ is being dragged during play, so that it and its axes must be left alone."""
        if not self.session.playback.playing:
            self._dragging = False  # a reload may have lost the drop
        return self._dragging

    def _draw_plane(self, frame: Frame, truth: Array) -> tuple[Array, Array]:
        chart, pair, run = self.chart, self._pair(), frame.replicate
        chart.x.label, chart.y.label = (coordinate("θ", i) for i in pair)
        truth = truth[:, pair]
        reach = 1.3 * np.abs(truth).max(initial=0)
        if len(truth) and frame.sim.t:
            path = np.reshape(frame.result.theta, (-1, self._points, self._dim))[..., pair]
            reach = max(reach, 1.3 * np.abs(path).max())
            x, y = np.concatenate([path, truth[None]]).T
            chart.line(x, y, INK, width=1, opacity=0.3)
        furthest, named, large = 0.0, [], []
        for place, label in enumerate(frame.labels):
            if (estimates := self._estimates(frame, label)) is None:
                continue
            color, latest = frame.color(label), estimates[:, -1][..., pair]
            furthest = max(furthest, np.abs(latest[run][np.isfinite(latest[run])]).max(initial=0))
            if self._points <= _MOST_NAMED_ARMS:
                x, y = estimates[run, frame.result.rounds * _TRAIL >= frame.sim.t][..., pair].T
                chart.line(x, y, color, width=1, opacity=0.45)
            if (ellipsoids := self._ellipsoids(frame, label)) is not None:
                x, y = ellipses(latest[run], ellipsoids[:, pair][:, :, pair])
                chart.polygon(x, y, color, opacity=0.13)
                chart.line(x, y, color, width=1)
            x, y = latest.reshape(-1, 2)[:_MOST_DOTS].T
            chart.dots(x, y, color, size=4, opacity=0.45)
            large.append((latest[run], color, min(len(frame.labels) - 1 - place, 3)))
            if 1 < self._points <= _MOST_NAMED_ARMS:
                named.append((latest[run], color))
        for centres, color, above in large:  # each shows as a ring around those drawn after it
            chart.dots(centres[:, 0], centres[:, 1], color, size=8 + 4 * above)
        # The first estimates can be wild, and must not shrink the truth to a speck.
        reach = max(reach, min(furthest, 3 * reach)) if reach else furthest
        edge = round_ticks(0, reach or 1, 4)[-1]
        if self._held():
            edge = chart.x.scale.max
        chart.x.limits = chart.y.limits = (-edge, edge)
        if len(truth) <= _MOST_NAMED_ARMS:
            for arm, (x, y) in enumerate(truth):
                name = "θ" if frame.sim.env.kind == "actions" else f"arm {arm}"
                chart.text(x - 0.12 * edge, y + 0.1 * edge, name, INK)
        for i, (centres, color) in enumerate(named):
            aside = 0.12 * (i - len(named) / 2) - 0.02  # policies that agree must not overprint
            for arm, (x, y) in enumerate(centres):
                if max(abs(x), abs(y)) < edge:
                    chart.text(x + aside * edge, y - 0.18 * edge, str(arm), color)
        return truth[:, 0], truth[:, 1]

    def _draw_arms(self, frame: Frame, truth: Array) -> tuple[Array, Array]:
        chart, run, arms = (
            self.chart,
            frame.replicate,
            np.arange(self._points, dtype=np.float64),
        )
        chart.x.label = "" if frame.sim.env.kind == "actions" else "arm"
        chart.x.limits = (-0.5, self._points - 0.5)
        chart.x.ticks = {arm: f"{arm:.0f}" for arm in arms[:: math.ceil(len(arms) / 10)]}
        chart.y.limits = (chart.y.scale.min, chart.y.scale.max) if self._held() else None
        if len(truth):
            margin = 0.3 * (np.ptp(truth) or np.abs(truth).max() or 1)
            chart.y.cover([truth.min() - margin, truth.max() + margin])
        known = {label: self._estimates(frame, label) for label in frame.labels}
        drawn = {k: values[run, -1, :, 0] for k, values in known.items() if values is not None}
        for i, (label, means) in enumerate(drawn.items()):
            x, color = arms + 0.4 * (i + 1) / (len(drawn) + 0.5), frame.color(label)
            chart.dots(x, means, color, size=7)
            if (widths := self._widths(frame, label)) is not None:
                # An unplayed arm's interval is infinite, and fills the chart's height.
                widths = np.minimum(widths, 1e3 * (1 + np.abs(means)))
                ends = np.c_[means - widths, means + widths]
                chart.line(x[:, None], ends, color, opacity=0.7, fit=False)
        return arms[: len(truth)], truth[:, 0]

    def _estimates(self, frame: Frame, label: str) -> Array | None:
        """Replicates × rounds × points × coordinates, if the policy estimates this parameter."""
        for name in ("theta", "mean") if frame.sim.env.kind == "arms" else ("theta",):
            if frame.sim.t and name in frame.result.traces(label):
                trace: Array = frame.result.trace(label, name)
                if trace[0, 0].size == self._points * self._dim:
                    return trace.reshape(*trace.shape[:2], self._points, self._dim)
        return None

    def _ellipsoids(self, frame: Frame, label: str) -> Array | None:
        """The latest confidence set of each point: points × coordinates × coordinates."""
        if "ellipsoid" not in frame.result.traces(label):
            return None
        latest = frame.result.trace(label, "ellipsoid")[frame.replicate, -1]
        if latest.size == self._points * self._dim**2:
            return np.reshape(latest, (self._points, self._dim, self._dim))
        if self._dim == 1 and latest.shape == (self._points, self._points):
            return np.diagonal(latest).reshape(-1, 1, 1)  # one set for all arms: project it
        return None

    def _widths(self, frame: Frame, label: str) -> Array | None:
        if (ellipsoids := self._ellipsoids(frame, label)) is not None:
            return np.sqrt(ellipsoids[:, 0, 0])
        if "width" in frame.result.traces(label):
            return np.ravel(frame.result.trace(label, "width")[frame.replicate, -1])
        return None

    def _pair(self) -> list[int]:
        return [self.across.value, self.up.value] if self.across and self.up else [0, 1]

    def _grab(self, _: bq.Scatter, drag: dict[str, Any]) -> None:
        self._grabbed, self._dragging = drag["point"], True

    def _drop(self, _: bq.Scatter, drag: dict[str, Any]) -> None:
        self._dragging = False
        self.session.perform(
            lambda: self._move(drag["index"], **drag["point"]),
            show_error=self.session.notices.refuse,
        )
        # The browser moved its own marker, and must put it back if the shift was refused.
        self.session.call(lambda: self.truth.send_state(["x", "y"]))

    def _move(self, point: int, x: float, y: float) -> None:
        height = self.chart.y.scale.max - self.chart.y.scale.min
        if math.hypot(x - self._grabbed["x"], y - self._grabbed["y"]) < height / 200:
            return  # a click, not a drag
        theta = np.array(self.sim.theta, dtype=np.float64)
        # Digits finer than a pixel would only clutter the list of events.
        digits = 2 - math.floor(math.log10(height))
        points = theta.reshape(self._points, self._dim)
        if self._plane:
            points[point, self._pair()] = round(x, digits), round(y, digits)
        else:
            points[point, 0] = round(y, digits)
        self.session.perturb(Shift(self.sim.t, theta))


def ellipses(centres: Array, shapes: Array) -> tuple[Array, Array]:
    """The outline of {v : (v − c)ᵀE⁻¹(v − c) ≤ 1}, a row for each centre c and 2 × 2 shape E.

    The projection of an ellipsoid on two coordinates has the matching 2 × 2 block of its E.
    """
    finite = np.isfinite(shapes).all(axis=(1, 2))
    variances, directions = np.linalg.eigh(shapes[finite])
    radii = np.sqrt(np.maximum(variances, 0))
    outlines = centres[finite, :, None] + (directions * radii[:, None, :]) @ _CIRCLE
    return outlines[:, 0], outlines[:, 1]

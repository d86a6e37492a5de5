"""Regret against the round, and the bounds that the theorems put on it."""

import numpy as np

from banditlab.base.arrays import Array
from banditlab.theory import Overlay, overlays
from banditlab.theory.stochastic import while_stationary
from banditlab.widgets.chart import PANEL_HEIGHT
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT, Caption, Captions
from banditlab.widgets.panels.panel import AXES, Panel, draw_policies

_KEY_HEIGHT = 2 * KEY_HEIGHT
_DOT_SIZES = 4
_SETTLED = 10  # a shape is fitted after the first tenth of its rounds: ln T starts at 0


class RegretPanel(Panel):
    """Each policy's mean regret and 5–95% band; dashed, its mean without the "what if" event.

    Dots mark where a policy that publishes "detections" saw a change.
    With `bounds`, dotted lines are `bl.theory.overlays`, for as long as their assumptions hold.
    """

    name = "regret"
    title = "Regret"
    by_default = True

    def setup(self) -> None:
        self.measure = self.add_menu(
            "Against each round's best arm, or the best fixed choice in hindsight",
            {"dynamic": "regret", "hindsight": "hindsight_regret"},
            name="kind",
        )
        self.axes = self.add_menu("Axes", AXES, name="axes")
        self.bounds = self.add_menu(
            "The theorems' bounds, where their assumptions hold",
            {"no bounds": False, "bounds": True},
            name="theory",
        )
        self.chart = self.add_chart("round", "regret")
        self.captions = Captions(self.chart, "end", stacked=True)
        self.dots_key = Captions(self.chart, "start", stacked=True)
        self.key = self._add_key()
        self.key.layout.height = f"{_KEY_HEIGHT}px"  # fixed, as notes come and go while playing

    def draw(self, frame: Frame) -> None:
        chart, measure = self.chart, self.measure.value
        self.session.regret_kind = measure
        chart.x.log, chart.y.log = self.axes.value
        chart.y.label = "regret" if frame.sim.replicates == 1 else "regret: mean and 5–95%"
        chart.resize(PANEL_HEIGHT - _KEY_HEIGHT * self.bounds.value, "round")
        with chart.drawing():
            draw_policies(chart, frame, frame.labels, lambda run, k: getattr(run, measure)[k])
            self._mark_detections(frame)
            captions, notes = self._draw_bounds(frame) if self.bounds.value else ([], [])
        if frame.publishers("detections"):
            corner = chart.x.value_at(0), chart.y.value_at(1)
            self.dots_key.write([Caption(*corner, "● change detected")])
        else:
            self.dots_key.write([])
        # A bound that has ended early is named where there is room for the words.
        least = chart.x.value_at(0.6)
        self.captions.write(caption._replace(x=max(caption.x, least)) for caption in captions)
        self.key.write(*(notes or [""] * self.bounds.value))

    def _mark_detections(self, frame: Frame) -> None:
        """A dot on the curve where a policy's count of detections has risen in some replicate.

        It is the larger, the more replicates did so since the last round drawn.
        """
        result = frame.result
        for label in frame.publishers("detections") if result.t else ():
            counts = result.trace(label, "detections").reshape(
                result.replicates, len(result.rounds), -1
            )
            shares = (np.diff(counts.sum(axis=2), prepend=0) > 0).mean(axis=0)
            levels = np.ceil(_DOT_SIZES * shares) / _DOT_SIZES
            mean = getattr(result, self.measure.value)[label].mean(axis=0)
            for level in np.unique(levels[levels > 0]):
                x, y = result.rounds[levels == level], mean[levels == level]
                self.chart.dots(x, y, frame.color(label), size=4 + 6 * float(level), opacity=0.8)

    def _draw_bounds(self, frame: Frame) -> tuple[list[Caption], list[str]]:
        result, captions, shapes, cut_short = frame.result, [], False, False
        for label in frame.labels:
            for overlay in overlays(result, label):
                values = self._heights(frame, label, overlay)
                cut_short |= overlay.kind != self.measure.value and bool(
                    np.isnan(values[-1]) and np.isfinite(overlay.values[-1])
                )
                if np.isnan(values).all():
                    continue
                color, last = frame.color(label), np.flatnonzero(~np.isnan(values))[-1]
                self.chart.line(result.rounds, values, color, dash="dotted")
                name = overlay.name + " †" * overlay.up_to_constants
                captions.append(Caption(result.rounds[last], values[last], name, color))
                shapes |= overlay.up_to_constants
        notes = ["† Holds up to constants: scaled to touch the regret."] * shapes
        if cut_short:
            other = next(name for name, _ in self.measure.options if name != self.measure.label)
            notes.append(f"Choose “{other}” for the bounds that still hold.")
        if not captions and not notes and result.t:
            notes = ["No bound's assumptions hold for these policies and this run."]
        return captions, notes

    def _heights(self, frame: Frame, label: str, overlay: Overlay) -> Array:
        result, values = frame.result, overlay.values
        if overlay.kind != self.measure.value:  # the two regrets agree until something changes
            values = while_stationary(result, label, values)
        if not overlay.up_to_constants or np.isnan(values).all():
            return values
        holds = values > 0
        settled = holds & (result.rounds * _SETTLED >= result.rounds[holds].max(initial=0))
        regret = getattr(result, self.measure.value)[label].mean(axis=0)
        factor = (regret[settled] / values[settled]).max(initial=0)
        return np.asarray(values * (factor or np.nan))

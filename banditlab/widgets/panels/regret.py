"""Regret against the round, and the bounds that the theorems put on it."""

import numpy as np

from banditlab.base.arrays import Array
from banditlab.figures.captions import Caption
from banditlab.figures.palette import INK
from banditlab.figures.picture import PANEL_HEIGHT
from banditlab.results.missing import UnknownHindsight
from banditlab.results.pictures.regret import draw_regret
from banditlab.theory import Overlay, overlays
from banditlab.theory.stochastic import while_stationary
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT
from banditlab.widgets.panels.panel import AXES, Panel
from banditlab.widgets.replicate_choice import ALL

_KEY_HEIGHT = 2 * KEY_HEIGHT
_SETTLED = 10  # a shape is fitted after the first tenth of its rounds: ln T starts at 0


class RegretPanel(Panel):
    """Each policy's mean regret and 5–95% band; dashed, its mean without the "what if" event.

    A thin line is the chosen replicate. Dots mark where a policy that publishes "detections" saw a
    change. With `bounds`, dotted lines are `bl.theory.overlays`, while their assumptions hold.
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
        self.add_replicate_menu()
        self.chart = self.add_chart("round", "regret")
        self.key = self._add_key()

    def redraw(self) -> None:
        self.session.regret_kind = self.measure.value  # first, as "worst" goes by it
        super().redraw()

    def draw(self, frame: Frame) -> None:
        chart, measure = self.chart, self.measure.value
        self.session.regret_kind = measure
        chart.x.log, chart.y.log = self.axes.value
        runs = [run for run in (frame.result, frame.what_if) if run is not None]
        if unknown := [run for run in runs if measure != "regret" and not run.has(measure)]:
            self._refuse(frame, str(UnknownHindsight(getattr(unknown[0], measure).reason)))
            return
        chart.resize(PANEL_HEIGHT - _KEY_HEIGHT * self.bounds.value, "round")
        with chart.drawing():
            draw_regret(chart, frame, measure, every_replicate=frame.replicate_choice == ALL)
            captions, notes = self._draw_bounds(frame) if self.bounds.value else ([], [])
            # A bound that has ended early is named where there is room for the words.
            chart.captions(captions, "end", stacked=True, least_share=0.6)
        self.key.layout.height = f"{_KEY_HEIGHT}px"  # fixed, as notes come and go while playing
        self.key.write(*(notes or [""] * self.bounds.value))

    def _refuse(self, frame: Frame, reason: str) -> None:
        self.chart.resize(PANEL_HEIGHT // 2, "round")
        with self.chart.drawing():
            self.chart.timeline(frame)
        self.key.layout.height = None
        self.key.write(f"{reason[0].upper()}{reason[1:]}.")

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
                name = overlay.name + " †" * overlay.up_to_constants
                self.chart.line(result.rounds, values, color, dash="dotted", name=name)
                captions.append(Caption(result.rounds[last], values[last], name, color))
                shapes |= overlay.up_to_constants
        notes = ["† Holds up to constants: scaled to touch the regret."] * shapes
        for name, values, *_ in overlays(result):  # it ends before the two regrets part
            last = np.flatnonzero(~np.isnan(values))[-1]
            self.chart.line(result.rounds, values, INK, dash="dotted", name=name)
            captions.append(Caption(result.rounds[last], values[last], name, INK))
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

"""The user's own metrics against the round."""

import math
from typing import Any

from banditlab.results.pictures.view import draw_policies
from banditlab.widgets.elements import set_options, show
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.panel import AXES, Panel

_MOST_ENTRIES = 100


class MetricsPanel(Panel):
    """One of the simulation's `metrics`: each policy's mean and band, and the chosen replicate."""

    name = "metrics"
    title = "Metrics"
    by_default = True

    @classmethod
    def applies(cls, frame: Frame) -> bool:
        return bool(frame.sim.settings.metrics)

    def setup(self) -> None:
        self.metric = self.add_menu("Which of your metrics", {}, name="metric")
        self.entry = self.add_menu("Which of its numbers", {}, name="entry")
        self.axes = self.add_menu("Axes", AXES, name="axes")
        self.add_replicate_menu()
        self.chart = self.add_chart("round", "")

    def draw(self, frame: Frame) -> None:
        set_options(self.metric, list(frame.result.metrics))
        name, chart = self.metric.value, self.chart
        sizes = {k: _by_entry(frame.result.trace(k, name)).shape[2] for k in frame.publishers(name)}
        set_options(self.entry, list(range(min(max(sizes.values(), default=1), _MOST_ENTRIES))))
        show(self.entry, len(self.entry.options) > 1)
        entry = self.entry.value or 0
        chart.x.log, chart.y.log = self.axes.value
        chart.y.label = f"{name}[{entry}]" if len(self.entry.options) > 1 else name or ""

        def values(result: Any, label: str) -> Any:
            return _by_entry(result.trace(label, name))[..., entry]

        with chart.drawing():
            labels = [label for label, size in sizes.items() if entry < size]
            draw_policies(chart, frame, labels, values, replicate=True)


def _by_entry(trace: Any) -> Any:
    return trace.reshape(*trace.shape[:2], math.prod(trace.shape[2:]))

"""The quantities of the data-dependent bounds, and the epochs of the reduction."""

from typing import NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.figures.captions import Caption
from banditlab.figures.picture import PANEL_HEIGHT
from banditlab.results.pictures.view import draw_what_if
from banditlab.results.result import Result
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import KEY_HEIGHT
from banditlab.widgets.panels.next_round import boxes
from banditlab.widgets.panels.panel import AXES, Panel
from banditlab.widgets.style import INK

# Each trace's symbol, its meaning, and the width of its line.
_QUANTITIES = {
    "best_loss": ("L*", "best policy's loss", 2),
    "prediction_error": ("Λ*", "prediction error", 2),
    "loss_variance": ("Λ̄", "variance", 1),
}
_EPOCH_TRACES = ("epoch", "epoch_start", "candidate")
_HEIGHT, _EPOCHS_HEIGHT = PANEL_HEIGHT - KEY_HEIGHT, 84


class Epoch(NamedTuple):
    start: int
    end: int
    number: int
    candidate: int


class DataDependentPanel(Panel):
    """The means of L*, Λ* and Λ̄. Below, one replicate's epochs, each with its candidate arm."""

    name = "data_dependent"
    title = "L*, Λ*, Λ̄"

    @classmethod
    def applies(cls, frame: Frame) -> bool:
        return frame.publishes(*_QUANTITIES, "epoch")

    def setup(self) -> None:
        self.axes = self.add_menu("Axes", AXES, name="axes")
        self.add_replicate_menu()
        self.chart = self.add_chart("", "sum over the rounds", right=44)
        self.epochs_chart = self.add_chart("round", "epochs", height=_EPOCHS_HEIGHT, right=44)
        self.epochs_chart.y.ticks = {0: " "}
        self.key = self._add_key()

    def draw(self, frame: Frame) -> None:
        with_epochs = [k for k in frame.labels if {*_EPOCH_TRACES} <= {*frame.result.traces(k)}]
        self.epochs_chart.visible = bool(with_epochs)
        self.chart.resize(
            _HEIGHT - bool(with_epochs) * _EPOCHS_HEIGHT, "" if with_epochs else "round"
        )
        self._draw_sums(frame)
        self._draw_epochs(frame, with_epochs)
        known = (entry for name, entry in _QUANTITIES.items() if frame.publishes(name))
        self.key.write(*((symbol, INK, meaning) for symbol, meaning, _ in known))

    def _draw_sums(self, frame: Frame) -> None:
        chart, result, captions = self.chart, frame.result, []
        chart.x.log, chart.y.log = self.axes.value
        with chart.drawing():
            chart.timeline(frame)
            chart.y.cover(0)
            for name, (symbol, _, width) in _QUANTITIES.items():

                def values(run: Result, label: str, name: str = name) -> Array:
                    return np.asarray(run.trace(label, name))

                labels, common = frame.publishers(name), name == "best_loss"
                if common and not result.has("hindsight_regret"):  # it holds the same term
                    continue
                # All policies have one best map, unless a reactive attacker has dealt to each.
                common = common and len({values(result, k).tobytes() for k in labels}) == 1
                for label in labels[: 1 if common else None]:
                    color = INK if common else frame.color(label)
                    mean = values(result, label).mean(axis=0)
                    chart.line(result.rounds, mean, color, width=width, name=symbol)
                    captions += [Caption(result.t, last, symbol, color) for last in mean[-1:]]
                    draw_what_if(chart, frame, label, values, color, width)
            chart.captions(captions, "start", stacked=True, leaders=True)

    def _draw_epochs(self, frame: Frame, labels: list[str]) -> None:
        chart, captions = self.epochs_chart, []
        chart.x.log, chart.y.limits = self.axes.value[0], (0, max(len(labels), 1))
        length = float(np.ptp(chart.x.place([1, max(frame.sim.t, 10)])))
        with chart.drawing():
            chart.timeline(frame)
            for lane, label in enumerate(reversed(labels)):
                color, heights = frame.color(label), (lane + 0.12, lane + 0.88)
                found = epochs(frame.result, label, frame.replicate)
                for parity, opacity in enumerate((0.5, 0.22)):
                    spans = [(max(e.start, 1), e.end) for e in found if e.number % 2 == parity]
                    starts, ends = np.reshape(spans, (-1, 2)).T
                    boxes(chart, (starts, ends), heights, color, opacity)
                for start, end, _, candidate in found:
                    start = max(start, 1)
                    if start > 1:
                        chart.line(start, heights, color, width=1, name=None)
                    share = np.ptp(chart.x.place([start, end])) / length
                    middle = np.sqrt(start * end) if chart.x.log else (start + end) / 2
                    if share > 0.06:
                        words = f"â = {candidate}" if share > 0.2 else str(candidate)
                        captions.append(Caption(middle, lane + 0.5, words, INK))
            chart.captions(captions, "middle", lift=0)


def epochs(result: Result, label: str, replicate: int) -> list[Epoch]:
    """One replicate's epochs. Any that falls between two recorded rounds is missing."""
    numbers, starts, candidates = (
        result.trace(label, name)[replicate].tolist() for name in _EPOCH_TRACES
    )
    lasts = {number: i for i, number in enumerate(numbers)}
    ends = {n: starts[i + 1] if n + 1 in lasts else int(result.rounds[i]) for n, i in lasts.items()}
    return [Epoch(starts[i], ends[number], number, candidates[i]) for number, i in lasts.items()]

"""What a lab has on screen, as a matplotlib figure."""

from collections.abc import Iterator, Sequence

import bqplot as bq
import ipywidgets as ipw
from matplotlib.colors import is_color_like, to_hex
from matplotlib.figure import Figure

from banditlab.base.checks import counted
from banditlab.figures.charts import DrawnChart, DrawnPanel, Side, draw_panels
from banditlab.widgets.axis import ChartAxis
from banditlab.widgets.chart import Chart, ChartBox
from banditlab.widgets.panels.annotations import SymbolKey
from banditlab.widgets.panels.panel import Panel
from banditlab.widgets.session import LabSession


def _shown_in(widget: ipw.Widget) -> Iterator[ipw.Widget]:
    """The widget and all that it displays, in order."""
    if getattr(getattr(widget, "layout", None), "display", None) != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from _shown_in(child)


def screen_figure(session: LabSession, roots: Sequence[ipw.Widget], note: str = "") -> Figure:
    """The panels that `roots` display, with their menus' present choices."""
    frame, sim = session.frame(), session.sim
    panels = []
    for panel in (part for root in roots for part in _shown_in(root) if isinstance(part, Panel)):
        panel.show(frame)  # while playing, it may be a frame behind
        parts = list(_shown_in(panel))
        charts = [_chart(part.chart) for part in parts if isinstance(part, ChartBox)]
        keys = [key for part in parts if isinstance(part, SymbolKey) for key in _keys(part)]
        panels.append(DrawnPanel(panel.title, charts, keys))
    caption = [f"Round {sim.t:,}, {counted(sim.replicates, 'replicate')}, seed {sim.seed}."]
    caption.append(
        "Regret is dynamic." if session.regret_kind == "regret" else "Regret is in hindsight."
    )
    if session.what_if is not None:
        caption.append(f"Dashed: without {session.what_if.name}.")
    legend = {label: frame.color(label) for label in frame.labels}
    return draw_panels(panels, legend, "\n".join([*caption, note]))


def _keys(key: SymbolKey) -> Iterator[tuple[str, str]]:
    for entry in key.entries:
        yield (
            (entry, "0.35")
            if isinstance(entry, str)
            else (f"{entry[0]} {entry[2]}", _ink(entry[1]))
        )


def _ink(color: str) -> str:
    """The theme's colours are known only to the browser."""
    return to_hex(color) if is_color_like(color) else "black"


def _side(axis: ChartAxis) -> Side:
    ticks = {float(place): text for place, text in (axis.widget.tick_labels or {}).items()}
    return Side(
        axis.label, (axis.scale.min, axis.scale.max), ticks, axis.widget.grid_lines != "none"
    )


def _chart(chart: Chart) -> DrawnChart:
    marks = [mark for mark in chart.figure.marks if isinstance(mark, bq.Scatter)]
    return DrawnChart(
        _side(chart.x),
        _side(chart.y),
        [stroke._replace(color=_ink(stroke.color)) for stroke in chart.strokes],
        [text._replace(color=_ink(text.color)) for text in chart.texts],
        ([x for mark in marks for x in mark.x], [y for mark in marks for y in mark.y]),
        chart.height,
        chart.figure.fig_margin,
        square=chart.widget.layout.height is None,
    )

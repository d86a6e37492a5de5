"""What a lab has on screen, as sheets for matplotlib: now, or at each round of an animation."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import bqplot as bq
import ipywidgets as ipw
import numpy as np

from banditlab.figures.picture import Drawing, Stroke
from banditlab.figures.sheet import DrawnPanel, Key, Sheet
from banditlab.results.animation import run_caption
from banditlab.simulation.simulation import Simulation
from banditlab.widgets.chart import Chart
from banditlab.widgets.frame import Frame
from banditlab.widgets.panels.annotations import SymbolKey
from banditlab.widgets.panels.panel import Panel
from banditlab.widgets.replicate_choice import ALL
from banditlab.widgets.session import LabSession


def screen_sheet(session: LabSession, roots: Sequence[ipw.Widget]) -> Sheet:
    """The panels that `roots` display, with their menus' present choices."""
    return _sheet(session, _panels(roots), session.frame())


def replayed_sheets(
    session: LabSession, roots: Sequence[ipw.Widget], rounds: Sequence[int]
) -> list[Sheet]:
    """The same at each of these rounds, for which a copy of the run is played again.

    Use it inside `session.changing`, whose redrawing puts the panels back.
    """
    panels, now = _panels(roots), session.frame()
    _sheet(session, panels, now)  # the present round decides the axes and the replicate
    choice = ALL if now.replicate_choice == ALL else now.replicate
    sim = now.sim.fork()
    without = None if now.what_if_sim is None else now.what_if_sim.fork()
    last = 0 if without is None else without.t
    sheets = []
    with ExitStack() as restored:
        for panel in panels:
            for chart in panel.drawn_charts:
                chart.on_screen = False
                restored.callback(setattr, chart, "on_screen", True)
                if panel.gradual or chart.square:
                    restored.enter_context(chart.fixed_axes())
        for t in rounds:
            _go_to(sim, t)
            if without is not None:
                _go_to(without, min(t, last))
            frame = dataclasses.replace(now, sim=sim, what_if_sim=without, replicate_choice=choice)
            sheets.append(_sheet(session, panels, frame))
    return sheets


def screen_choices(session: LabSession, roots: Sequence[ipw.Widget]) -> object:
    """All that decides a sheet, besides the run and the legend."""
    panels = [
        (
            panel.name,
            [menu.value for menu in _shown_in(panel) if isinstance(menu, ipw.Dropdown)],
            [(chart.x.zoom, chart.y.zoom) for chart in panel.drawn_charts],
        )
        for panel in _panels(roots)
    ]
    return panels, session.replicate_choice, session.what_if


def _go_to(sim: Simulation, t: int) -> None:
    if t < sim.t:
        sim.rewind(t)
    elif t > sim.t:
        sim.step(t - sim.t)


def _shown_in(widget: ipw.Widget) -> Iterator[ipw.Widget]:
    """The widget and all that it displays, in order."""
    if getattr(getattr(widget, "layout", None), "display", None) != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from _shown_in(child)


def _panels(roots: Sequence[ipw.Widget]) -> list[Panel]:
    return [part for root in roots for part in _shown_in(root) if isinstance(part, Panel)]


def _sheet(session: LabSession, panels: Sequence[Panel], frame: Frame) -> Sheet:
    drawn = []
    for panel in panels:
        panel.show(frame)  # while playing, it may be a frame behind
        keys = [
            key for part in _shown_in(panel) if isinstance(part, SymbolKey) for key in _keys(part)
        ]
        drawings = [_drawing(chart) for chart in panel.drawn_charts]
        drawn.append(DrawnPanel(panel.title, drawings, keys))
    caption = run_caption(frame.sim, frame.replicate)
    if session.what_if is not None:
        caption.append(f"Dashed: without {session.what_if.name}.")
    return Sheet(drawn, frame.t, {k: frame.color_number(k) for k in frame.labels}, caption)


def _keys(key: SymbolKey) -> Iterator[Key]:
    for entry in key.entries:
        yield Key(entry) if isinstance(entry, str) else Key(entry[2], entry[0], entry[1])


def _drawing(chart: Chart) -> Drawing:
    own = [stroke for mark in chart.own_marks if mark.visible for stroke in _strokes(mark)]
    return chart.drawn._replace(strokes=[*chart.strokes, *own])


def _strokes(mark: bq.Mark) -> Iterator[Stroke]:
    """Of a mark that a user has added, if it is lines or dots."""
    if not isinstance(mark, bq.Lines | bq.Scatter) or not mark.y.size:
        return
    x, y = np.broadcast_arrays(np.atleast_2d(mark.x), np.atleast_2d(mark.y))
    if isinstance(mark, bq.Scatter):
        x, y, width, dash = x.T, y.T, 2 * np.sqrt(mark.default_size / np.pi), "solid"
    else:
        width, dash = mark.stroke_width, mark.line_style.replace("dash_dotted", "dashed")
    for row, points in enumerate(zip(x.astype(float), y.astype(float), strict=True)):
        color = mark.colors[row % len(mark.colors)]
        yield Stroke(*points, color, 1, width, dash)  # type: ignore[arg-type]

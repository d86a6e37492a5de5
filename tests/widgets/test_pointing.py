"""Hovering, clicking and zooming, by the messages that bqplot's front end sends."""

import asyncio

import bqplot as bq
import numpy as np
import pytest

import banditlab as bl
from banditlab.widgets import hover
from banditlab.widgets.text import number
from tests.widgets.driver import click, curves, linear


@pytest.fixture
def lab():
    lab = bl.Lab(linear(5, events=[bl.Shift(1000, [0, 1])]))
    lab.step(3000)
    return lab


def send(mark, event, **data):
    mark._handle_custom_msg({"event": event, "data": data}, [])


def targets(chart):
    """The mark whose tooltips hovering shows."""
    send(chart.marks[0], "hover", index=0)
    (mark,) = (mark for mark in chart.figure.marks if mark.tooltip is not None)
    return mark


@pytest.mark.parametrize("axes", ["linear", "log–log"])
def test_hovering_gives_the_policy_the_round_and_the_value(lab, axes):
    lab.panel("regret").axes.label = axes
    chart, final = lab.panel("regret").chart, lab.sim.result().final("D-LinUCB")
    mark = targets(chart)
    names = mark.names.tolist()
    at = names.index(f"D-LinUCB, mean · round 3,000 · dynamic regret = {number(final.mean())}")
    assert (mark.x[at], mark.y[at]) == tuple(values[-1] for values in curves(chart)[1])
    assert f"D-LinUCB, run 0 · round 3,000 · dynamic regret = {number(final[0])}" in names
    assert "shift at round 1,000" in names


def test_a_click_on_a_replicates_dot_chooses_it(lab):
    mark = targets(lab.panel("parameters").chart)
    theta = lab.sim.result().trace("LinUCB", "theta")[3, -1]
    (at,) = np.flatnonzero((mark.x == theta[0]) & (mark.y == theta[1]))
    assert mark.names[at].startswith("LinUCB, run 3 · round 3,000 · θ₁ = ")
    send(mark, "element_click", index=at, name=mark.names[at])
    assert lab.session.frame().replicate == 3


def test_a_replicates_curve_answers_the_pointer_and_a_click_chooses_it(lab):
    lab.panel("regret").replicate.label = "show all"
    chart = lab.panel("regret").chart
    thin = chart.marks[1]
    send(thin, "hover", index=(row := thin.labels.index("D-LinUCB, run 2")))
    assert {name[:15] for name in targets(chart).names if "run" in name} == {"D-LinUCB, run 2"}
    send(thin, "element_click", index=row)
    assert lab.session.replicate_choice == 2


def test_targets_wait_for_a_rest_and_never_outlast_their_curves(monkeypatch):
    monkeypatch.setattr(hover, "REST_SECONDS", 0)

    async def play():
        lab = bl.Lab(linear(), panels=["regret"])
        for t in (10, 20):
            lab.step(10)
            assert not lab.panel("regret").chart.hover.targets
            await asyncio.sleep(0.01)
            assert lab.panel("regret").chart.hover.targets[-1].x == t

    asyncio.run(play())


def test_a_zoom_gets_ticks_and_detail_lasts_through_steps_and_is_put_back(lab):
    panel = lab.panel("regret")
    chart, whole = panel.chart, len(curves(panel.chart)[0][0])
    assert chart.figure.interaction is None  # the wheel scrolls the notebook
    chart.zooming.value = True
    assert isinstance(chart.figure.interaction, bq.PanZoom)
    chart.x.scale.set_state({"min": 990.0, "max": 1210.0})
    lab.step(1000)
    assert (chart.x.scale.min, chart.x.scale.max) == (990, 1210)
    assert chart.x.widget.tick_values.tolist() == [1000, 1050, 1100, 1150, 1200]
    assert len(curves(chart)[0][0]) > 2 * whole
    click(panel, "put back")
    assert (chart.x.scale.min, chart.x.scale.max, chart.figure.interaction) == (0, 4000, None)


def test_a_zoom_ends_when_the_axis_measures_something_else(lab):
    panel = lab.panel("regret")
    panel.chart.x.scale.set_state({"min": 990.0, "max": 1210.0})
    panel.axes.label = "log–log"
    assert (panel.chart.x.scale.min, panel.chart.x.scale.max) == (0, 4)
    panel.chart.x.scale.set_state({"min": np.log10(190), "max": np.log10(410)})
    assert list(panel.chart.x.widget.tick_labels.values()) == ["200", "250", "300", "350", "400"]

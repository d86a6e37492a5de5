"""One choice of replicate serves every panel."""

import ipywidgets as ipw
import numpy as np
import pytest

import banditlab as bl
from banditlab.figures.palette import color
from banditlab.widgets.frame import POINTS
from tests.widgets.driver import click, find, linear, open_tab, strokes, text_of


@pytest.fixture
def lab():
    lab = bl.Lab(linear(7), panels=["regret", "parameters", "decision"])
    lab.step(200)
    return lab


def choose(lab, entry):
    find(lab, ipw.Dropdown, description="replicate").label = entry
    return lab.session.frame().replicate


def test_worst_and_median_rank_the_regret_of_the_policies_shown(lab):
    first, second = map(lab.sim.result().final, lab.sim.policies)
    total = first + second
    assert total[choose(lab, "median")] == np.median(total)
    assert choose(lab, "worst for D-LinUCB") == second.argmax()
    assert choose(lab, "worst") == total.argmax()
    find(lab, ipw.ToggleButton, description="D-LinUCB").value = False
    assert lab.session.frame().replicate == first.argmax()
    assert f"showing run {first.argmax()}" in text_of(lab)


def test_every_panels_menu_is_the_same_choice(lab):
    lab.panel("decision").replicate.value = 4
    assert find(lab, ipw.Dropdown, description="replicate").label == "run 4"
    assert lab.panel("parameters").replicate.value == lab.session.frame().replicate == 4


def test_a_replicate_beyond_the_list_joins_it():
    panel = bl.widgets.ParametersPanel(linear(150))
    panel.session.choose_replicate(140)
    assert find(panel, ipw.Dropdown, description="replicate").label == "run 140"


def test_the_worst_for_a_dropped_policy_becomes_the_worst(lab):
    choose(lab, "worst for LinUCB")
    click(open_tab(lab, "Policies"), "Drop")
    assert find(lab, ipw.Dropdown, description="replicate").label == "worst"


def test_the_regret_panel_draws_the_chosen_replicate_or_all(lab):
    chart, regret = lab.panel("regret").chart, lab.sim.result(points=POINTS).regret["LinUCB"]
    choose(lab, "run 5")
    assert np.array_equal(strokes(chart, color(0), stroke_width=1)[0][1], regret[5])
    choose(lab, "show all")
    assert np.array_equal([y for _, y in strokes(chart, color(0), stroke_width=1)], regret)


def test_the_legend_names_its_regret_also_under_what_if(lab):
    lab.sim.shift([0, 1])
    lab.panel("regret").measure.label = "hindsight"
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True
    assert "hindsight regret ± s.e.; dashed: without" in text_of(find(lab, bl.widgets.Legend))

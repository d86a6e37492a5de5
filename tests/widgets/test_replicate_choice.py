"""One choice of replicate serves every panel."""

import ipywidgets as ipw
import numpy as np
import pytest

import banditlab as bl
from tests.widgets.driver import click, find, linear, open_tab, text_of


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

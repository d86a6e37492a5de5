import ipywidgets as ipw
import pytest

from tests.widgets.driver import click, find, open_tab, text_of
from tests.widgets.test_debugging import play_until
from tests.widgets.tips.tutorial import Tutorial

TUTORIAL = Tutorial("13")


@pytest.fixture
def lab():
    TUTORIAL.run("class Mine(")
    TUTORIAL.run("env =")
    TUTORIAL.run("result.worst(", ("result.plot(replicate=r);", ""))
    TUTORIAL.run("def margin(")
    return TUTORIAL.open_lab()


def test_tip_1_a_round_changes_one_upper_bound(lab):
    tab = open_tab(lab, "Inspect")
    find(lab, ipw.Text, tooltip="Rounds in a step").value = "1"
    click(lab, "Step")
    row = text_of(tab).partition("upper")[2].partition("The last rounds")[0]
    assert row.count("→") == 1


def test_tip_2_the_best_arm_paid_nothing_in_round_1(lab):
    click(lab, "Reset")
    assert "In round 1," in play_until(lab, "the best arm looks bad")
    state = lab.sim.state("Mine")
    assert (state.pulls[2], state.mean[2]) == (1, 0)


def test_tip_3_the_best_arm_is_never_played_again(lab):
    tab = open_tab(lab, "Inspect")
    find(tab, ipw.Dropdown, tooltip="In any replicate").value = "the regret passes"
    find(tab, ipw.Text, tooltip="A dynamic regret").value = "200"
    assert "regret passed 200" in play_until(lab, "the regret passes")
    assert lab.sim.state("Mine").pulls[2] == 1


def test_the_lab_takes_the_mended_code(lab):
    tab = open_tab(lab, "Inspect")
    TUTORIAL.run("for a in range(turn.n_arms)")
    lab.take_edited_code()
    assert lab.sim.state("Mine").pulls[2] > 5
    assert lab.sim.result().final("Mine", "margin")[0] > 0
    assert "3 entries" in text_of(tab)

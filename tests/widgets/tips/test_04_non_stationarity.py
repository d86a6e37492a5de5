import ipywidgets as ipw
import numpy as np
import pytest

from tests.widgets.driver import click, find, open_tab, play_to, type_in
from tests.widgets.tips.tutorial import Tutorial, drawn, latest, regret_until, tune

TUTORIAL = Tutorial("04")
FORGETFUL = ["D-LinUCB", "SW-LinUCB"]


@pytest.fixture
def lab():
    return TUTORIAL.open_lab()


def test_tip_1_only_linucb_s_ellipse_keeps_shrinking(lab):
    def areas():
        shapes = (latest(lab, label, "ellipsoid") for label in ["LinUCB", *FORGETFUL])
        return np.array([np.sqrt(np.linalg.det(shape)).mean() for shape in shapes])

    play_to(lab, 900)
    early = areas()
    play_to(lab, 2900)
    linucb, *forgetful = areas() / early
    assert linucb < 0.5
    assert forgetful == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize(
    ("label", "parameter", "short", "long"),
    [("D-LinUCB", "gamma", "0.9", "0.999"), ("SW-LinUCB", "window", "20", "1000")],
)
def test_tip_2_a_short_memory_pays_always_and_a_long_one_at_a_jump(
    lab, label, parameter, short, long
):
    def before_and_after_the_jump():
        before, total = np.interp([1000, 2000], *drawn(lab, lab.panel("regret").chart, label))
        return np.array([before, total - before])

    play_to(lab, 2000)
    given = before_and_after_the_jump()
    tune(lab, label, parameter, short)
    assert before_and_after_the_jump()[0] > 2 * given[0]
    tune(lab, label, parameter, long)
    before, after = before_and_after_the_jump() / given
    assert before < 1 < 2 < after


def test_tip_3_the_oracle_misses_a_drift(lab):
    theta = "1, 0"
    assert regret_until(lab, 3500).idxmin() == "LinUCB-OR"
    assert max(event.at for event in lab.sim.events) < 3500
    tab = open_tab(lab, "Perturb")
    type_in(tab, "θ", theta)
    find(tab, ipw.Dropdown, value="line").value = "arc"
    click(tab, "Drift")
    added = regret_until(lab, 6000)
    assert added[FORGETFUL].max() < added["LinUCB-OR"] / 3


def test_tip_4_forgetting_follows_a_slow_drift_and_dlinucb_does_not():
    lab = TUTORIAL.open_lab(("bl.scenarios.abrupt()", "bl.scenarios.slow()"))
    final = regret_until(lab, 6000)
    assert final[FORGETFUL].max() < final["LinUCB"] / 3
    assert final["dLinUCB"] > 0.85 * final["LinUCB"]

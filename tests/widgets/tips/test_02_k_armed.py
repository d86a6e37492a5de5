import numpy as np
import pytest

from banditlab.widgets.style import GREY
from tests.widgets.driver import click, play_to, text_of
from tests.widgets.reading import rectangles, words
from tests.widgets.tips.tutorial import (
    Tutorial,
    add,
    flip,
    latest,
    regret,
    regret_until,
    shift,
    step_once,
    tune,
)

TUTORIAL = Tutorial("02")


@pytest.fixture
def lab():
    return TUTORIAL.open_lab()


def pulls(lab, label):
    return lab.sim.result().pulls[label][:, -1]


def test_tip_1_the_decision_panel_marks_the_arm_that_is_played_next(lab):
    panel = lab.panel("decision")
    play_to(lab, 50)
    click(lab, "Reset")
    step_once(lab)
    for t in range(2, 9):
        assert words(panel.chart) == [f"chosen in round {t}"]
        ((left, right, _, _),) = rectangles(panel.chart, GREY)
        before = pulls(lab, "UCB")[0].copy()
        step_once(lab)
        assert (pulls(lab, "UCB")[0] - before).argmax() == (left + right) / 2
    assert "estimate" in text_of(panel) and "bonus" in text_of(panel)


def test_tip_2_greedy_settles_on_a_poor_arm_in_some_replicates(lab):
    play_to(lab, 2000)
    best = pulls(lab, "Greedy")[:, 0].copy()
    stuck = np.flatnonzero(best < 20)
    assert 5 <= len(stuck) <= 25
    assert pulls(lab, "UCB")[:, 0].min() > 1000

    panel = lab.panel("decision")
    panel.policy.label, panel.replicate.value = "Greedy", int(stuck[0])
    assert words(panel.shares_chart)[0] == str(best[stuck[0]])
    play_to(lab, 4000)
    assert np.mean(pulls(lab, "Greedy")[stuck, 0] == best[stuck]) > 0.8


def test_tip_3_a_smaller_alpha_helps_until_replicates_get_stuck(lab):
    default = regret_until(lab, 2000)["UCB"]
    tune(lab, "UCB", "alpha", "0.5")
    lower = regret(lab)["UCB"]
    assert lower < default / 2
    assert pulls(lab, "UCB")[:, 0].min() > 1000
    tune(lab, "UCB", "alpha", "0.01")
    assert regret(lab)["UCB"] > 2 * lower
    assert (pulls(lab, "UCB")[:, 0] < 20).sum() >= 5
    click(lab, "Undo")
    assert regret(lab)["UCB"] == lower


def test_tip_4_ucb_follows_a_flip_and_greedy_does_not(lab):
    play_to(lab, 2000)
    assert pulls(lab, "UCB")[:, 3].mean() < 100
    flip(lab)
    assert lab.sim.theta == pytest.approx(1 - lab.sim.env.theta)
    added = regret_until(lab, 3000)
    assert added["UCB"] < added["Uniform"] / 4 < added["Uniform"] < added["Greedy"]


def test_tip_5_forgetting_or_detecting_beats_ucb_when_its_favourite_turns_bad(lab):
    play_to(lab, 2000)
    shift(lab, "0.1, 0.5, 0.4, 0.2")
    play_to(lab, 5000)
    window = add(lab, "SlidingWindowUCB()")
    detector = add(lab, "GLRKLUCB(horizon=5000)")
    assert regret(lab)[[window, detector]].max() < 0.6 * regret(lab)["UCB"]
    assert (latest(lab, detector, "detections") >= 1).all()

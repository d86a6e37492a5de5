import ipywidgets as ipw
import numpy as np
import pytest

from tests.widgets.driver import click, displayed, find, open_tab, play_to, strokes, text_of
from tests.widgets.reading import rectangles
from tests.widgets.tips.tutorial import Tutorial, drawn, flip, latest, step_once, tune

TUTORIAL = Tutorial("03")


@pytest.fixture
def lab():
    return TUTORIAL.open_lab()


def decisions(lab):
    return [lab.sim.decision("LinUCB", replicate=r) for r in range(lab.sim.replicates)]


def cosine(decision, direction):
    action = decision.actions[decision.arm]
    return abs(action @ direction) / np.linalg.norm(action)


def coverage(lab):
    return drawn(lab, lab.panel("coverage").chart, "LinUCB")[1]


def test_tip_1_the_second_action_lies_near_the_long_axis_of_the_ellipse(lab):
    play_to(lab, 50)
    click(lab, "Reset")
    firsts = decisions(lab)
    step_once(lab)
    along = []
    for first, second in zip(firsts, decisions(lab), strict=True):
        short, long = np.linalg.eigh(second.published["ellipsoid"]).eigenvectors.T
        assert cosine(first, short) == pytest.approx(1)
        along.append(cosine(second, long))
    assert np.mean(np.array(along) > np.cos(np.pi / 4)) > 0.75  # by chance, half would be

    chart = lab.panel("actions").chart
    (outline,) = strokes(chart, lab.session.frame().color("LinUCB"), fill="inside")
    assert np.abs(outline).max() <= chart.x.scale.max


def test_tip_2_the_decision_panel_splits_each_index(lab):
    play_to(lab, 20)
    find(open_tab(lab, "Panels"), ipw.Checkbox, description="Decision").value = True
    assert "decision" in displayed(lab)
    panel, decision = lab.panel("decision"), lab.sim.decision("LinUCB")
    _, _, bottoms, tops = np.transpose(rectangles(panel.chart, lab.session.frame().color("LinUCB")))
    order = np.argsort(decision.means)
    assert bottoms == pytest.approx(decision.estimate[order])
    assert tops - bottoms == pytest.approx(decision.bonus[order])
    assert "bonus" in text_of(panel)


def test_tip_3_the_coverage_holds_at_a_slightly_smaller_scale_and_not_at_a_third(lab):
    play_to(lab, 1000)
    level = 1 - lab.sim.policies["LinUCB"].delta
    tune(lab, "LinUCB", "scale", "0.7")
    assert coverage(lab).mean() > level - 0.02
    tune(lab, "LinUCB", "scale", "0.3")
    assert coverage(lab).mean() < level - 0.15


def test_tip_4_after_a_flip_the_ellipse_lags_and_the_coverage_collapses(lab):
    play_to(lab, 1000)
    tune(lab, "LinUCB", "scale", "0.3")
    click(lab, "Undo")
    assert coverage(lab)[-1] > 0.95
    flip(lab)
    play_to(lab, 1300)
    assert coverage(lab)[-1] == 0
    towards_the_old_theta = latest(lab, "LinUCB", "theta") @ lab.sim.env.theta
    assert 0.3 < towards_the_old_theta.min() <= towards_the_old_theta.max() < 0.8

import numpy as np
import pytest

import banditlab as bl
from banditlab.widgets.style import GREY
from tests.widgets.driver import click, open_tab, play_to, strokes, type_in
from tests.widgets.reading import words
from tests.widgets.tips.tutorial import Tutorial, drawn, latest, regret

TUTORIAL = Tutorial("05")


@pytest.fixture
def lab():
    return TUTORIAL.open_lab()


@pytest.fixture
def switching(lab):
    """The lab as tip 2 leaves it."""
    play_to(lab, 100)
    click(lab, "Reset")
    click(open_tab(lab, "Adversary"), "Turn on")
    play_to(lab, 5000)
    return lab


def entropy(lab):
    """FTRL-LC's as drawn, as a share of ln K."""
    rounds, values = drawn(lab, lab.panel("learning_rate").entropy_chart, "FTRL-LC")
    return rounds, values / np.log(lab.sim.env.n_arms)


def slope(lab):
    """FTRL-LC's, as the panel states it."""
    texts = words(lab.panel("learning_rate").rate_chart)
    return max(float(text.split()[1]) for text in texts if text.startswith("slope"))


def ratio_of_rates(lab):
    return latest(lab, "frozen", "eta").mean() / latest(lab, "FTRL-LC", "eta").mean()


def test_tip_1_the_rate_leaves_the_root_guide_and_the_frozen_one_stays(lab):
    play_to(lab, 5000)
    chart = lab.panel("learning_rate").rate_chart
    root, linear = strokes(chart, GREY)
    rounds, frozen = drawn(lab, chart, "frozen")
    late = rounds >= 100
    assert frozen[late] == pytest.approx(np.interp(rounds[late], *root), rel=0.05)
    assert drawn(lab, chart, "FTRL-LC")[1][-1] == pytest.approx(linear[1][-1])
    assert slope(lab) > 0.75
    assert ratio_of_rates(lab) > 2
    assert entropy(lab)[1][-1] < 0.05


def test_tip_2_switching_keeps_the_entropy_high_and_the_rates_close(switching):
    rounds, share = entropy(switching)
    assert share[rounds > 2500].min() > 0.6
    assert ratio_of_rates(switching) < 1.25

    clicked = switching.sim.events
    click(switching, "Reset")
    code = "lab.sim.follow(bl.adversaries.Periodic(200))"
    exec(code, TUTORIAL.variables)
    assert switching.sim.events == clicked


def test_tip_3_little_of_the_regret_is_left_in_hindsight(switching):
    panel = switching.panel("regret")
    dynamic = drawn(switching, panel.chart, "FTRL-LC")[1][-1]
    panel.measure.label = "hindsight"
    assert abs(drawn(switching, panel.chart, "FTRL-LC")[1][-1]) < dynamic / 10


def test_tip_4_the_entropy_falls_long_before_the_rate_notices(switching):
    click(open_tab(switching, "Adversary"), "Turn off")
    play_to(switching, 10_000)
    rounds, share = entropy(switching)
    assert share[rounds > 7000].max() < 0.15
    assert slope(switching) < 0.62


def test_tip_5_a_wrong_law_shrinks_the_estimates_and_doubles_the_regret(lab):
    play_to(lab, 1000)
    tab, theta = open_tab(lab, "Contexts"), lab.sim.theta
    type_in(tab, "points", "0.2, 0.98; 0.2, -0.98")
    click(tab, "Shift contexts")
    play_to(lab, 10_000)
    assert latest(lab, "FTRL-LC", "theta").mean(axis=0) == pytest.approx(theta / 5, abs=0.04)

    env = lab.sim.env.replace(contexts=lab.sim.contexts)
    told = bl.run(env, lab.sim.policies, 10_000, replicates=20).final("FTRL-LC").mean()
    assert 1.7 < regret(lab)["FTRL-LC"] / told < 2

import ipywidgets as ipw
import numpy as np
import pytest

import banditlab as bl
from tests.widgets.driver import click, find, open_tab, play_to, text_of
from tests.widgets.tips.tutorial import Tutorial, drawn, flip, regret, tune

TUTORIAL = Tutorial("09")


@pytest.fixture
def lab():
    """Played with a flip now and then, as the text asks."""
    lab = TUTORIAL.open_lab()
    for t in (400, 800):
        play_to(lab, t)
        flip(lab)
    play_to(lab, 1000)
    return lab


def finals(result):
    return np.array([result.final(label) for label in result.labels])


def test_tip_1_the_same_rounds_come_again(lab):
    first, events = finals(lab.sim.result()), lab.sim.events
    find(lab, bl.widgets.Timeline).slider.value //= 4
    assert 0 < lab.sim.t < events[0].at
    play_to(lab, 1000)
    assert lab.sim.events == events
    assert np.array_equal(finals(lab.sim.result()), first)


def test_tip_2_what_if_draws_the_run_without_the_event(lab):
    button = "What if"
    find(open_tab(lab, "Events"), ipw.ToggleButton, description=button).value = True
    sim = lab.sim
    without = bl.run(
        sim.env, sim.policies, 1000, replicates=10, seed=sim.seed, events=sim.events[:1]
    )
    dashed = drawn(lab, lab.panel("regret").chart, "LinUCB", "dashed")[1][-1]
    assert dashed == pytest.approx(without.final("LinUCB").mean())
    assert dashed != pytest.approx(regret(lab)["LinUCB"], rel=0.05)


def test_tip_3_tuning_plays_the_history_again(lab):
    before = regret(lab)
    tune(lab, "D-LinUCB", "gamma", "0.999")
    assert (lab.sim.t, len(lab.sim.events)) == (1000, 2)
    assert regret(lab)["D-LinUCB"] > 1.25 * before["D-LinUCB"]
    assert regret(lab)["LinUCB"] == before["LinUCB"]


def test_tip_4_the_script_plays_the_same_run(lab):
    tab = open_tab(lab, "Script")
    click(tab, "Write script")
    script = text_of(tab)
    exec(script[script.index("import banditlab") :], variables := {})
    assert np.array_equal(finals(variables["result"]), finals(lab.sim.result()))

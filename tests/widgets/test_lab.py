import gc
import math
import subprocess
import sys
import weakref

import ipywidgets as ipw
import numpy as np
import pytest
import traitlets

import banditlab as bl
from tests.widgets.driver import (
    click,
    contextual,
    curves,
    displayed,
    find,
    linear,
    multi_armed,
    open_tab,
    text_of,
    walk,
)


class Counter(bl.widgets.Panel):
    title = "Rounds seen"

    def setup(self):
        self.seen = []

    def draw(self, frame):
        self.seen.append(frame.sim.t)


def test_importing_the_package_loads_no_widgets_until_they_are_asked_for():
    code = "import sys, banditlab as bl; assert 'ipywidgets' not in sys.modules; bl.widgets.Lab"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("build", [linear, contextual, multi_armed])
@pytest.mark.parametrize("replicates", [1, 3])
def test_watching_changes_no_bit_of_the_run(build, replicates):
    lab, unwatched = bl.Lab(build(replicates)), build(replicates)
    for n in (1, 1, 98, 200):
        lab.step(n)
    unwatched.step(300)
    for label in lab.sim.policies:
        assert np.array_equal(lab.sim.result().regret[label], unwatched.result().regret[label])


@pytest.mark.parametrize(("horizon", "speed"), [(100, 10), (6000, 20), (100_000, 500)])
def test_a_scenario_opens_with_replicates_and_a_speed_that_suits_its_horizon(horizon, speed):
    sim = linear()
    lab = bl.Lab(bl.Scenario(sim.env, sim.policies, horizon), panels=[])
    assert (lab.sim.replicates, lab.speed) == (20, speed)
    assert bl.Lab(bl.Scenario(sim.env, sim.policies, horizon), panels=[], speed=10).speed == 10
    assert bl.Lab(linear(horizon=horizon), panels=[]).speed == 10


def test_a_scenario_is_turned_into_a_simulation():
    lab = bl.Lab(bl.Scenario(linear().env, linear().policies, 50))
    click(lab, "Step")
    assert "round 50 of 50 · finished" in text_of(lab)
    assert find(lab, ipw.Button, description="Play").disabled
    click(lab, "Reset")
    assert not find(lab, ipw.Button, description="Play").disabled


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sim": "sim"}, "sim must be a Simulation"),
        ({"sim": bl.RandomScenario(lambda rng: None)}, r"bl.Lab\(family.run\("),
        ({"panels": ["regrets"]}, "no panel 'regrets'; list some of 'regret'"),
        ({"panels": "regret"}, "panels must be a list"),
        ({"panels": [3]}, "neither a name nor a class"),
        ({"speed": 0}, "speed must be 1 or more"),
        ({"speed": math.nan}, "speed must be 1 or more"),
        ({"speed": "fast"}, "speed must be 1 or more"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises((TypeError, ValueError, traitlets.TraitError), match=message):
        bl.Lab(**{"sim": linear()} | arguments)


def test_it_redraws_when_other_code_changes_the_simulation():
    sim = linear()
    lab = bl.Lab(sim)
    sim.step(120)
    sim.shift([0, 1])
    assert curves(lab.panel("regret").chart)[0][0][-1] == lab.round == 120
    assert list(lab.panel("parameters").truth.y) == [1]
    assert "120: shift to (0, 1)" in text_of(lab)


def test_its_state_can_be_observed_linked_and_set():
    lab, rounds = bl.Lab(linear()), []
    lab.observe(lambda change: rounds.append(change.new), "round")
    slider, toggle = ipw.IntSlider(max=500), ipw.ToggleButton()
    traitlets.link((lab, "round"), (slider, "value"))
    traitlets.link((lab, "playing"), (toggle, "value"))
    lab.step(30)
    assert slider.value == 30
    slider.value = 70
    slider.value = 20
    assert (lab.sim.t, rounds) == (20, [30, 70, 20])
    toggle.value = True
    click(lab, "Pause")
    assert not toggle.value


def test_the_speed_slider_runs_from_one_round_to_no_limit():
    lab = bl.Lab(linear(), speed=37)
    slider = find(lab, ipw.IntSlider, description="speed")
    assert lab.speed == 37
    slider.value = slider.min
    assert lab.speed == 1
    slider.value = slider.max
    assert lab.speed == math.inf


def test_panels_with_nothing_to_show_are_left_out():
    assert "learning_rate" not in displayed(bl.Lab(linear()))
    assert displayed(bl.Lab(contextual()))[:3] == ["regret", "parameters", "learning_rate"]


def test_panels_are_chosen_by_argument_picker_or_trait_and_hidden_ones_are_not_drawn():
    lab = bl.Lab(linear(), panels=[Counter, "regret"])
    assert displayed(lab) == ["Counter", "regret"]
    picker = open_tab(lab, "Panels")
    find(picker, ipw.Checkbox, description="Rounds seen").value = False
    find(picker, ipw.Checkbox, description="Parameters").value = True
    lab.step(5)
    assert displayed(lab) == list(lab.panels) == ["regret", "parameters"]
    assert 5 not in lab.panel("Counter").seen
    lab.panels = ["Counter"]
    assert displayed(lab) == ["Counter"]
    assert lab.panel("Counter").seen[-1] == 5
    assert not find(picker, ipw.Checkbox, description="Regret").value


def test_a_failing_panel_is_reported_and_stops_nothing():
    class Broken(Counter):
        def draw(self, frame):
            raise KeyError("<b>oops</b>")

    lab = bl.Lab(linear(), panels=[Broken, "regret"])
    lab.step(10)
    assert "Broken could not be drawn. KeyError: '<b>oops</b>'" in text_of(lab)
    assert curves(lab.panel("regret").chart)[0][0][-1] == 10
    click(lab, "Dismiss")
    assert "oops" not in text_of(lab)


def test_a_broken_assumption_is_shown_as_text():
    scenario = bl.Scenario(contextual().env.replace(noise=1.0), bl.policies.FTRLLC(), 1000)
    with pytest.warns(bl.AssumptionWarning) as caught:
        scenario.simulation().step(1)
    lab = bl.Lab(scenario)
    click(lab, "Step")
    assert str(caught[0].message) in text_of(lab)


def test_it_says_when_it_is_compiling():
    lab, said = bl.Lab(linear()), []
    for widget in walk(lab):
        if isinstance(widget, ipw.HTML):
            widget.observe(lambda change: said.append((lab.sim.t, change.new)), "value")
    click(lab, "Step")
    click(lab, "Step")
    assert [t for t, text in said if "Compiling" in text][:1] == [0]
    assert not any("Compiling" in text for t, text in said if t > 100)
    assert "Compiling" not in text_of(lab)


def test_parts_work_alone_and_share_a_legend_when_built_on_one_another():
    sim = linear()
    legend = bl.widgets.Legend(sim)
    shared, alone = bl.widgets.RegretPanel(legend), bl.widgets.RegretPanel(sim)
    click(bl.widgets.Transport(sim), "Step")
    find(legend, ipw.ToggleButton, description="LinUCB").value = False
    assert [x[-1] for x, _ in curves(shared.chart)] == [100]
    assert [x[-1] for x, _ in curves(alone.chart)] == [100, 100]


def test_a_lab_whose_output_is_gone_stops_and_is_not_drawn_until_displayed_again():
    lab = bl.Lab(linear(), panels=[Counter])
    lab._view_count = 1
    lab.play()
    lab._view_count = 0
    lab.sim.step(7)
    assert not lab.playing
    assert 7 not in lab.panel("Counter").seen
    lab._view_count = 1
    assert lab.panel("Counter").seen[-1] == 7


def test_playing_makes_no_new_widgets_and_closing_frees_them_all():
    live, sim = ipw.widgets.widget._instances, contextual()
    before = set(live)
    lab = bl.Lab(sim)
    lab.step(50)
    click(lab, "Corrupt")
    for title in find(lab, ipw.Tab).titles:
        open_tab(lab, title)
    lab.step(50)
    in_use = set(live)
    lab.step(5000)
    assert set(live) == in_use
    lab.panels = ["regret"]
    lab.close()
    assert set(live) == before
    reference = weakref.ref(lab)
    del lab
    gc.collect()
    assert reference() is None
    assert sim.step(1) == 1

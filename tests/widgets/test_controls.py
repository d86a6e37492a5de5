import ipywidgets as ipw
import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab.figures.palette import color
from banditlab.problem.description import parameter
from banditlab.widgets import policy_editing, text
from tests.support import assert_same
from tests.widgets.driver import (
    click,
    contextual,
    curves,
    find,
    linear,
    open_tab,
    text_of,
    type_in,
    walk,
)


def final_regret(sim, label):
    return sim.result().regret[label][:, -1]


def scripted(t, build=linear, **options):
    sim = build(**options)
    sim.step(t)
    return sim


def timeline(lab):
    """Its slider, on which a notch is a round while there are no more than 1,000."""
    return find(lab, bl.widgets.Timeline).slider


def test_clicks_give_the_scripted_run_and_reset_forgets_them():
    lab = bl.Lab(linear())
    click(lab, "Step")
    type_in(lab, "θ", "0, 1")
    click(lab, "Shift θ")
    click(lab, "Step")
    click(lab, "Flip θ")
    type_in(lab, "θ", "[1, 0]")
    type_in(lab, "over", "50")
    click(lab, "Drift")
    click(lab, "Step")
    type_in(lab, "C", "1,000")
    click(lab, "Corrupt")
    click(lab, "Step")
    events = (
        bl.Shift(at=100, theta=[0, 1]),
        bl.Shift(at=200, theta=[0, -1]),
        bl.Drift(at=200, rounds=50, theta=[1, 0]),
        bl.Corrupt(at=300, budget=1000),
    )
    assert lab.sim.events == events
    regret = final_regret(scripted(400, events=events), "LinUCB")
    assert np.array_equal(final_regret(lab.sim, "LinUCB"), regret)
    assert f"round 400 · 3 replicates · Bₜ {lab.sim.result().variation[-1]:.2f} " in text_of(lab)
    assert "C 200 of 1,000" in text_of(lab)
    assert f"{regret.mean():.2f} ± {regret.std(ddof=1) / 3**0.5:.2f}" in text_of(
        find(lab, bl.widgets.Legend)
    )
    click(lab, "Reset")
    assert (lab.round, lab.sim.events) == (0, ())
    assert find(lab, ipw.Text, description="θ").value == "1, 0"


def test_the_suggested_budget_lasts_as_many_rounds_as_were_played():
    lab = bl.Lab(linear())
    lab.step(2200)
    assert "C = 4,400 lasts 2,200 rounds" in text_of(lab)
    click(lab, "Corrupt")
    assert lab.sim.events == (bl.Corrupt(at=2200, budget=4400),)
    type_in(lab, "C", "5")
    assert "lasts 3 rounds" in text_of(lab)


@pytest.mark.parametrize(
    ("choice", "options"),
    [
        ("tie", {"strategy": "tie"}),
        ("suppress", {"strategy": "suppress"}),
        ("typed θ", {"theta": [0, 1]}),
    ],
)
def test_each_strategy_reaches_the_simulation(choice, options):
    lab = bl.Lab(linear())
    type_in(lab, "θ", "0 1")
    type_in(lab, "C", "5")
    find(lab, ipw.Dropdown, value="flip").value = choice
    click(lab, "Corrupt")
    lab.step(300)
    assert lab.sim.events == (bl.Corrupt(at=0, budget=5, **options),)
    assert "C 5 of 5" in text_of(lab)


def test_a_table_is_perturbed_through_its_labels():
    table = pd.DataFrame({"x": np.arange(30.0), "kind": list("abc") * 10})
    lab = bl.Lab(bl.Simulation(bl.data.classification(table, label="kind"), bl.policies.UCB()))
    assert find(lab, ipw.Text, description="labels").value == "0, 1, 2"
    click(lab, "Flip labels")
    assert find(lab, ipw.Text, description="labels").value == "1, 2, 0"
    assert np.array_equal(lab.sim.theta, lab.sim.env.flipped(lab.sim.env.theta))
    click(lab, "Step")
    type_in(lab, "labels", "0, 0, 1")
    click(lab, "Shift labels")
    assert "must be a permutation" in text_of(lab)
    type_in(lab, "labels", "2, 1, 0")
    click(lab, "Shift labels")
    click(lab, "Corrupt")
    click(lab, "Step")
    assert lab.sim.events[1:] == (bl.Shift(100, [2, 1, 0]), bl.Corrupt(100, 100))
    assert "C 100 of 100" in text_of(lab)


def test_a_table_of_rewards_starts_with_its_own_labels():
    table = bl.data.rewards(pd.DataFrame({"a": [0.0, 1], "b": [1.0, 1]}), ["a", "b"])
    lab = bl.Lab(bl.Simulation(table, bl.policies.UCB()), panels=[])
    assert find(lab, ipw.Text, description="labels").value == "0, 1"


@pytest.mark.parametrize(
    ("law", "delay"),
    [("fixed", 20), ("geometric", bl.delays.Geometric(20)), ("batches", bl.delays.Batches(20))],
)
def test_a_delay_is_set_for_the_whole_run_and_can_be_undone(law, delay):
    lab = bl.Lab(linear(), panels=[])
    lab.step(100)
    tab = open_tab(lab, "Policies")
    find(tab, ipw.Dropdown, description="Delay").value = law
    type_in(tab, "rounds", "20")
    click(tab, "Set delay")
    assert f"delay {delay}" in text_of(lab)
    assert_same(lab.sim.result(), scripted(100, delay=delay).result())
    click(lab, "Undo")
    assert lab.sim.delay == 0


def test_a_policy_that_takes_no_delay_is_named():
    lab = bl.Lab(contextual(), panels=[])
    click(tab := open_tab(lab, "Policies"), "Set delay")
    assert "FTRL-LC" in text_of(tab)
    assert lab.sim.delay == 0


def test_a_list_of_policies_can_be_typed():
    typed = "BanditOverBandit([SWLinUCB(20), SWLinUCB(200)])"
    windows = [bl.policies.SWLinUCB(20), bl.policies.SWLinUCB(200)]
    parsed = policy_editing.parse_policy(typed, policy_editing.policy_classes())
    assert parsed == bl.policies.BanditOverBandit(windows)


def test_playing_through_a_drift_leaves_what_is_being_typed():
    lab = bl.Lab(linear(events=[bl.Drift(at=0, rounds=100, theta=[0, 1])]))
    type_in(lab, "θ", "0.5, 0.5")
    lab.step(10)
    assert find(lab, ipw.Text, description="θ").value == "0.5, 0.5"


@pytest.mark.parametrize(
    ("label", "typed", "button", "message"),
    [
        ("θ", "1, 2, 3", "Shift θ", "θ needs 2 numbers, not 3"),
        ("θ", "", "Shift θ", "θ needs 2 numbers, not 0"),
        ("θ", "nan, 1", "Drift", "“nan” is not a finite number"),
        ("θ", "<i>x</i>", "Shift θ", "“<i>x</i>” is not a finite number"),
        ("θ", "1, 0", "Shift θ", "would change nothing"),
        ("over", "2.5", "Drift", "whole number of rounds"),
        ("C", "-1", "Corrupt", "budget"),
        ("C", "1,5", "Corrupt", "“1,5” is not a finite number"),
        ("", "0", "Step", "whole number of rounds"),
    ],
)
def test_mistyped_input_is_explained_and_changes_nothing(label, typed, button, message):
    lab = bl.Lab(linear())
    lab.play()
    type_in(lab, label, typed)
    click(lab, button)
    assert message in text_of(lab)
    assert (lab.round, lab.sim.events, lab.playing) == (0, (), True)


@pytest.mark.parametrize("typed", ["1, −2; 3e-1, 4", "[[1, -2], [0.3, 4]]", "[[1. -2.]\n [.3 4.]]"])
def test_theta_is_read_in_several_spellings(typed):
    assert text.parse_theta(typed, (2, 2)).tolist() == [[1, -2], [0.3, 4]]
    with pytest.raises(ValueError, match="4 numbers for each of 2 arms"):
        text.parse_theta(typed, (2, 4))


def test_the_timeline_scrubs_and_events_are_added_moved_and_removed_on_it():
    later = bl.Shift(at=400, theta=[0, 1])
    lab = bl.Lab(linear(events=[later]))
    lab.step(500)
    timeline(lab).value = 150
    assert curves(lab.panel("regret").chart)[0][0][-1] == 150
    click(lab, "Flip θ")
    open_tab(lab, "Events")
    timeline(lab).value = 250
    click(lab, "Go to")
    assert lab.round == 150
    timeline(lab).value = 200
    click(lab, "Move here")
    timeline(lab).value = 500
    expected = scripted(500, events=[bl.Shift(at=200, theta=[-1, 0]), later])
    assert np.array_equal(final_regret(lab.sim, "LinUCB"), final_regret(expected, "LinUCB"))
    click(lab, "Remove")
    expected = scripted(500, events=[later])
    assert np.array_equal(final_regret(lab.sim, "LinUCB"), final_regret(expected, "LinUCB"))


def test_what_if_follows_the_run_without_the_event_through_every_change():
    flip, turn = bl.Shift(at=100, theta=[-1, 0]), bl.Shift(at=300, theta=[0, 1])
    lab = bl.Lab(linear(events=[flip]))
    chart = lab.panel("regret").chart

    def check(without):
        ((x, dashed),) = curves(chart, color(1), "dashed")
        assert x[-1] == without.t
        assert dashed[-1] == pytest.approx(final_regret(without, "D-LinUCB").mean(), rel=1e-12)

    lab.step(200)
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True
    check(scripted(200))
    lab.step(100)
    lab.sim.shift([0, 1])
    lab.step(100)
    check(scripted(400, events=[turn]))
    lab.round = 350
    expected = scripted(350, events=[turn])
    check(expected)
    for sim in (lab.sim, expected):
        sim.set_policy("D-LinUCB", bl.policies.DLinUCB(gamma=0.9))
    check(expected)
    assert "dashed: without the shift at round 100" in text_of(lab)
    click(lab, "Remove")
    assert lab.sim.events == (turn,)
    assert curves(chart, line_style="dashed") == []


def test_a_slider_changes_a_wrapped_parameter_and_the_history_is_played_again():
    lab = bl.Lab(contextual())
    lab.step(200)
    tab = open_tab(lab, "Policies")
    find(tab, ipw.Dropdown, description="Tune").value = "LinUCB"
    find(tab, ipw.Dropdown, tooltip="The parameter").value = "scale"
    find(tab, ipw.SelectionSlider).value = "0.1"
    policy = bl.policies.PerArm(bl.policies.LinUCB(scale=0.1))
    expected = bl.run(lab.sim.env, {"it": policy}, horizon=200, replicates=3, seed=0)
    assert lab.sim.policies["LinUCB"] == policy
    assert curves(lab.panel("regret").chart, color(1))[0][1][-1] == pytest.approx(
        expected.regret["it"][:, -1].mean()
    )


def test_a_label_that_spells_out_a_parameter_follows_the_slider():
    policies = [bl.policies.LinUCB(reg=2), bl.policies.LinUCB(reg=3)]
    lab = bl.Lab(bl.Simulation(linear().env, policies))
    slider = find(open_tab(lab, "Policies"), ipw.SelectionSlider)
    slider.value = "5"
    slider.value = "7"
    assert lab.sim.policies == {repr(p): p for p in (bl.policies.LinUCB(reg=7), policies[1])}


def test_the_script_is_shown_as_text_and_says_when_it_is_out_of_date():
    lab = bl.Lab(bl.Simulation(linear().env, {"</pre><b>": bl.policies.LinUCB()}))
    lab.step(10)
    tab = open_tab(lab, "Script")
    click(tab, "Write script")
    assert lab.sim.to_script() in text_of(tab)
    assert "has changed" not in text_of(tab)
    lab.step(1)
    assert "has changed" in text_of(tab)


def test_a_slider_starts_at_the_value_that_an_unset_parameter_takes():
    lab = bl.Lab(bl.Simulation(bl.envs.MultiArmed([100, 120], noise=20.0), bl.policies.UCB()))
    slider = find(open_tab(lab, "Policies"), ipw.SelectionSlider)
    assert (slider.value, lab.sim.policies["UCB"].alpha) == ("800", None)
    slider.value = "1000"
    assert [policy.alpha for policy in lab.sim.policies.values()] == [1000]


def test_every_notch_of_every_slider_is_a_value_that_the_policy_accepts():
    for policy in (*linear().policies.values(), *contextual().policies.values()):
        for path in policy_editing.numeric_parameters(policy):
            notches = policy_editing.notches(policy, path)
            assert parameter(policy, path).value in notches
            tuned = {policy.replace({path: value}) for value in notches}
            assert len(tuned) == len(notches) > 5
    assert {0.9, 0.999, 1} <= set(policy_editing.notches(bl.policies.DLinUCB(gamma=0.994), "gamma"))


def test_a_policy_is_added_with_its_history():
    lab = bl.Lab(linear())
    lab.step(200)
    tab = open_tab(lab, "Policies")
    for _ in range(2):
        type_in(tab, "", "bl.policies.DLinUCB(gamma=0.99)")
        click(tab, "Add")
    assert len(lab.sim.policies) == 4
    chart = lab.panel("regret").chart
    assert np.array_equal(curves(chart, color(3)), curves(chart, color(1)))
    click(tab, "Drop")
    keys = [key for key in walk(lab) if "bl-key" in key._dom_classes]
    assert [key.description for key in keys] == list(lab.sim.policies)
    assert keys[0].description == "D-LinUCB"
    assert "bl-color-1" in keys[0]._dom_classes


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("DLinUCB(gamma=...)", "Put a value"),
        ("DLinUCB(gamma=2)", "gamma"),
        ("LinUCB(", "as in Python"),
        ("LinUCB(reg=x)", "x is not a number"),
        ("print('hello')", "There is no policy print"),
        ("FTRLLC()", "FTRLLC"),
    ],
)
def test_a_policy_that_cannot_be_added_is_explained(typed, message):
    lab = bl.Lab(linear())
    tab = open_tab(lab, "Policies")
    type_in(tab, "", typed)
    click(tab, "Add")
    assert message in text_of(tab)
    assert len(lab.sim.policies) == 2

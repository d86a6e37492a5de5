"""What the lab says stays true as the run is changed, and what is typed stays."""

import threading
from typing import NamedTuple

import ipywidgets as ipw
import numpy as np
import pytest

import banditlab as bl
from banditlab.figures.palette import NEUTRAL, color
from tests.widgets.driver import (
    click,
    contextual,
    curves,
    drag,
    find,
    linear,
    multi_armed,
    open_tab,
    strokes,
    text_of,
    type_in,
)

ARM = 0


@bl.state
class OneArmState(NamedTuple):
    def select(self, turn):
        return ARM

    def update(self, turn, arm, reward):
        pass


class OneArm(bl.Policy):
    def start(self, problem):
        return OneArmState()


def test_what_if_tuning_and_undo_keep_the_code_that_a_policy_had(monkeypatch):
    policies = {"UCB": bl.policies.UCB(), "own": OneArm()}
    sim = bl.Simulation(multi_armed().env, policies, events=[bl.Shift(10, [0.7, 0.5, 0.2])])
    lab = bl.Lab(sim, panels=["regret"])
    lab.step(20)
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True
    monkeypatch.setitem(globals(), "ARM", 2)
    chart = lab.panel("regret").chart
    tab = open_tab(lab, "Policies")
    for change in (lambda: sim.corrupt(1), lambda: type_in(tab, "or", "0.3"), lab.undo):
        change()
        ((_, solid),), ((_, dashed),) = curves(chart, color(1)), curves(chart, color(1), "dashed")
        assert (solid[-1], dashed[-1]) == pytest.approx((5, 10))
    assert len(lab.session.history.later) == 1


def test_captions_stand_beyond_the_curves_and_lead_to_their_own():
    lab = bl.Lab(linear(), panels=["coverage"])
    lab.step(100)
    texts = lab.panel("coverage").chart.texts[:-1]
    assert {(t.x > 100, t.align, t.points_to) for t in texts} == {(True, "start", (100, 1))}
    assert len({text.y for text in texts}) == len(texts) == 3


def test_a_label_with_a_number_says_that_it_was_tuned_and_keeps_its_place_and_colour():
    policies = {"γ = 0.9": bl.policies.DLinUCB(0.9), "LinUCB": bl.policies.LinUCB()}
    lab = bl.Lab(bl.Simulation(linear().env, policies))
    lab.step(50)
    tab = open_tab(lab, "Policies")
    slider = find(tab, ipw.SelectionSlider)
    slider.value = "0.9999"
    tuned = "γ = 0.9, tuned to gamma=0.9999"
    assert list(lab.sim.policies) == [tuned, "LinUCB"]
    assert tuned in lab.sim.to_script()
    ((_, mean),) = curves(lab.panel("regret").chart, color(0))
    assert mean[-1] == lab.sim.result().final(tuned).mean()
    slider.value = "0.9"
    assert lab.sim.policies == policies


def test_any_value_can_be_typed_and_the_first_stays_on_the_slider():
    lab = bl.Lab(bl.Simulation(linear().env, [bl.policies.DLinUCB(0.994), bl.policies.LinUCB()]))
    tab = open_tab(lab, "Policies")
    type_in(tab, "", "LinUCB(reg=")
    type_in(tab, "or", "0.9123")
    assert lab.sim.policies["DLinUCB"].gamma == 0.9123
    for label in ("LinUCB", "DLinUCB"):
        find(tab, ipw.Dropdown, description="Tune").value = label
    assert {"0.994", "0.9123"} <= set(find(tab, ipw.SelectionSlider).options)
    assert find(tab, ipw.Text, description="").value == "LinUCB(reg="
    type_in(tab, "or", "7")
    assert "gamma must" in text_of(tab)


def test_an_added_policy_is_told_apart_and_none_changes_colour_or_starts_hidden():
    lab = bl.Lab(linear())
    lab.step(50)
    tab = open_tab(lab, "Policies")
    find(lab, ipw.ToggleButton, description="LinUCB").value = False
    click(tab, "Drop")
    for typed in ("LinUCB()", "DLinUCB(gamma=0.999)"):
        type_in(tab, "", typed)
        click(tab, "Add")
    frame = lab.session.frame()
    assert {label: frame.color(label) for label in frame.labels} == {
        "D-LinUCB": color(1),
        "LinUCB": color(0),
        "DLinUCB(gamma=0.999)": color(2),
    }


def test_a_second_corruption_in_one_round_takes_the_place_of_the_first():
    lab = bl.Lab(linear(), panels=[])
    for budget in ("2,200", "200"):
        type_in(lab, "C", budget)
        click(lab, "Corrupt")
    assert lab.sim.events == (bl.Corrupt(0, 200),)


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([bl.Corrupt(5, 9), bl.Corrupt(5, 2)], "C = 9, flip (void: replaced in the same round)"),
        ([bl.Corrupt(5, 900), bl.Corrupt(20, 2)], "C = 900, flip (ended at 20)"),
        ([bl.Corrupt(5, 9), bl.Corrupt(20, 2)], "C = 9, flip \xa0"),
        ([bl.Drift(5, 100, [0, 1]), bl.Shift(50, [1, 0])], "100 rounds (ended at 50)"),
        ([bl.Drift(5, 45, [0, 1]), bl.Shift(50, [1, 0])], "45 rounds \xa0"),
        ([bl.Shift(5, [0, 1]), bl.Shift(50, [0, 1])], "50: shift to (0, 1) (void: θ is there"),
        ([bl.Shift(5, [1, 0])], "5: shift to (1, 0) (void: θ is there"),
        ([bl.Drift(5, 9, [0, 1], "arc"), bl.Shift(50, [0, 1])], "(0, 1) (void: θ is there"),
        ([bl.Drift(5, 99, [0, 1], "arc"), bl.Shift(50, [0, 1])], "(0, 1) on an arc over 99 rounds"),
        (
            [bl.Follow(5, bl.adversaries.Periodic()), bl.Shift(50, [1, 0])],
            "follow Periodic(period=1000) (ended at 50)",
        ),
    ],
)
def test_the_list_and_the_timeline_say_what_becomes_of_an_event(events, said):
    lab = bl.Lab(linear(events=events), panels=[])
    lab.step(30)
    assert said in text_of(lab)
    assert ("▽" in text_of(find(lab, bl.widgets.Timeline))) == ("void" in said)


def test_the_theta_field_shows_the_theta_in_force_unless_it_was_edited():
    events = [bl.Follow(0, bl.adversaries.Periodic(20)), bl.Shift(50, [0, 1])]
    lab = bl.Lab(linear(events=events), panels=[])
    field = find(lab, ipw.Text, description="θ")
    lab.step(10)
    assert field.value == "-1, 0"
    field.value = "0.5, 0.5"
    lab.step(50)
    assert field.value == "0.5, 0.5"
    assert "Now θ = (0, 1)" in text_of(lab)


def test_a_warning_and_a_field_error_last_only_while_they_are_true():
    lab = bl.Lab(linear())
    for _ in range(2):
        drag(lab.panel("parameters"), 0, 5, 0)
        assert list(lab.session.notices.shown.values()) == ["warning"]
        type_in(lab, "C", "much")
        click(lab, "Corrupt")
        assert "not a finite number" in text_of(lab)
        click(lab, "Reset")
        assert not lab.session.notices.shown
        assert "not a finite number" not in text_of(lab)


@pytest.mark.parametrize(
    ("title", "name"), [("Perturb", "Flip θ"), ("Perturb", "Corrupt"), ("Adversary", "Turn on")]
)
def test_a_finished_run_refuses_to_be_perturbed(title, name):
    lab = bl.Lab(linear(horizon=20), panels=[])
    lab.step(20)
    click(open_tab(lab, title), name)
    assert "The run has finished" in text_of(lab)
    assert lab.sim.events == ()


def test_a_refused_drag_neither_pauses_nor_names_an_exception():
    lab = bl.Lab(multi_armed())
    lab.play()
    drag(lab.panel("parameters"), 2, 2, 1.4)
    assert lab.playing
    assert "Bernoulli" in text_of(lab)
    assert "ValueError" not in text_of(lab)


def test_what_if_follows_a_moved_event():
    lab = bl.Lab(linear(events=[bl.Shift(10, [0, 1])]), panels=[])
    lab.step(40)
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True
    click(lab, "Move here")
    assert "dashed: without the shift at round 40" in text_of(lab)


def test_the_hint_to_drag_names_only_a_panel_on_display():
    assert "drag ◆" in text_of(bl.Lab(linear()))
    assert "drag ◆" not in text_of(bl.Lab(linear(), panels=["regret"]))


def test_the_written_script_prints_its_result(capsys):
    lab = bl.Lab(linear(), panels=[])
    lab.step(10)
    tab = open_tab(lab, "Script")
    click(tab, "Write script")
    exec("#" + text_of(tab).partition("#")[2], {})
    assert "D-LinUCB" in capsys.readouterr().out


def test_each_guide_ends_at_the_policy_that_grows_like_it():
    policies = {"own": bl.policies.FTRLLC(), "frozen": bl.policies.FTRLLC(frozen=True)}
    lab = bl.Lab(bl.Simulation(contextual().env, policies, replicates=2))
    lab.step(3000)
    chart = lab.panel("learning_rate").rate_chart
    root, straight = (y[-1] for _, y in strokes(chart, NEUTRAL))
    assert [straight, root] == pytest.approx([y[-1] for _, y in curves(chart)])


def test_the_actions_panel_holds_a_whole_ellipse():
    lab = bl.Lab(linear(), panels=["actions"])
    lab.step(3)
    chart = lab.panel("actions").chart
    ((x, y),) = strokes(chart, color(0), fill="inside")
    assert 1.5 < np.abs([x, y]).max() <= chart.x.scale.max


def test_every_menu_of_a_panel_is_named():
    lab = bl.Lab(contextual())
    for kind in bl.widgets.panels.PANELS:
        menus = [m for m in vars(lab.panel(kind.name)).values() if isinstance(m, ipw.Dropdown)]
        assert all(menu.description for menu in menus), kind.name


def test_input_from_another_thread_during_a_drawing_is_not_taken_for_the_drawing():
    heard = []

    class Slow(bl.widgets.Panel):
        def setup(self):
            self.field = ipw.IntText()
            self.on_input(self.field, lambda: heard.append(self.field.value))

        def draw(self, frame):
            self.field.value = 1
            other = threading.Thread(target=setattr, args=(self.field, "value", 2))
            other.start()
            other.join()

    Slow(linear())
    assert heard == [2]


def test_detections_are_marked_on_the_regret():
    class Watchful:
        publishes = ("detections",)
        detections = 0

        def select(self, turn):
            return 0

        def update(self, turn, arm, reward):
            self.detections += turn.t in (12, 30)

    lab = bl.Lab(bl.Simulation(bl.envs.MultiArmed([0, 1]), Watchful(), replicates=2))
    lab.step(40)
    ((x, y),) = strokes(lab.panel("regret").chart, stroke_width=10)
    assert (list(x[~np.isnan(y)]), list(y[~np.isnan(y)])) == ([12, 30], [12, 30])

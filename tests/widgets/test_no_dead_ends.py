"""Controls that meet each other: nothing is lost or goes stale, and what is offered works."""

import asyncio

import ipywidgets as ipw
import pytest

import banditlab as bl
from banditlab.experiments.attacks import ahead
from banditlab.widgets import playback
from tests.widgets.driver import (
    Fragile,
    click,
    find,
    linear,
    multi_armed,
    open_tab,
    text_of,
    type_in,
)
from tests.widgets.test_playback import always_acknowledge, in_a_loop, until


def leave_the_screen(lab):
    lab._view_count = 1
    lab._view_count = 0


@pytest.mark.parametrize(
    "change",
    [
        lambda lab: click(lab, "Reset"),
        lambda lab: click(lab, "Flip θ"),
        lambda lab: click(lab, "Corrupt"),
        lambda lab: click(open_tab(lab, "Policies"), "Drop"),
        lambda lab: lab.sim.rewind(2),
        leave_the_screen,
    ],
)
@in_a_loop
async def test_a_search_ends_when_its_run_changes(monkeypatch, change):
    stale, ended = bl.Corrupt(5, 3, "tie"), []

    def search_until_stopped(*arguments, stop, **options):
        ended.append(stop.wait(60))
        return (stale,)

    monkeypatch.setattr(ahead, "worst_ahead", search_until_stopped)
    lab = bl.Lab(linear(), panels=[])
    lab.step(5)
    click(lab, "Find the worst")
    change(lab)
    events = lab.sim.events
    await until(lambda: ended)
    await asyncio.sleep(0.05)
    assert (ended, lab.sim.events) == ([True], events)
    assert find(open_tab(lab, "Perturb"), ipw.Button, description="Find the worst")


def test_a_search_starts_once_an_attackers_budget_is_spent():
    sim = multi_armed()
    sim.corrupt(5, "suppress")
    sim.step(3)
    with pytest.raises(ValueError, match="a corruption in progress"):
        ahead.worst_ahead(sim, "UCB", 20, 100, evaluations=10)
    sim.step(300)
    assert min(e.at for e in ahead.worst_ahead(sim, "UCB", 20, 100, evaluations=10)) >= 303


def test_a_corruption_is_not_moved_onto_another():
    events = bl.Corrupt(2, 1), bl.Corrupt(9, 2, "tie")
    lab = bl.Lab(linear(events=events), panels=[])
    lab.step(9)
    tab = open_tab(lab, "Events")
    find(tab, ipw.Dropdown).index = 0
    click(tab, "Move here")
    assert lab.sim.events == events and "Round 9 has a corruption" in text_of(tab)


@in_a_loop
async def test_after_a_failure_in_play_all_parts_show_the_round_before_it():
    lab = bl.Lab(bl.Simulation(linear().env, [Fragile(), bl.policies.LinUCB()]), speed=10)
    always_acknowledge(lab)
    lab.play()
    await until(lambda: not lab.playing)
    assert lab.round == 34
    await until(lambda: "round 34 ·" in text_of(lab))
    assert "in Fragile.update:\n    raise RuntimeError" in text_of(lab)
    click(open_tab(lab, "Policies"), "Drop")
    assert lab.session.notices.shown == {}


def test_a_slip_in_a_panel_names_its_line():
    class Broken(bl.widgets.Panel):
        def setup(self):
            pass

        def draw(self, frame):
            frame.result.trace("LinUCB", "no such trace")

    lab = bl.Lab(linear(), panels=[Broken])
    assert 'Broken.draw:\n    frame.result.trace("LinUCB"' in text_of(lab)
    lab.session.notices.clear()


@in_a_loop
async def test_a_complaint_about_input_goes_when_the_run_moves_on():
    lab = bl.Lab(linear(), panels=[])
    for move_on in (lambda: lab.sim.step(1), lab.play):
        type_in(lab, "round", "soon")
        click(lab, "Play to")
        await until(lambda: "not a finite number" in text_of(lab))
        move_on()
        assert "not a finite number" not in text_of(lab)


def test_undo_brings_back_what_if_and_what_was_hidden():
    lab = bl.Lab(linear(events=[bl.Shift(5, [0, 1])]), panels=[])
    lab.step(10)
    find(lab, ipw.ToggleButton, description="LinUCB").value = False
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True
    click(lab, "Remove")
    click(open_tab(lab, "Policies"), "Drop")
    assert (lab.session.what_if, lab.session.hidden) == (None, set())
    lab.undo(), lab.undo()
    assert (lab.session.what_if.events, lab.session.hidden) == (lab.sim.events, {"LinUCB"})


@in_a_loop
async def test_a_long_undo_says_what_it_does_and_then_plays_on(monkeypatch):
    monkeypatch.setattr(playback, "STEP_SECONDS", 0)
    lab = bl.Lab(linear(), panels=[], speed=1)
    lab.step(3000)
    lab.sim.shift([0, 1])
    always_acknowledge(lab)
    lab.play()
    monkeypatch.setattr("banditlab.widgets.lab._CONTROLS_SECONDS", 0)
    lab.undo()
    assert f"Playing the history again… round {lab.round} of 3,000" in text_of(lab)
    await until(lambda: lab.round > 3002)
    assert lab.playing and "history" not in text_of(lab)


def test_a_second_lab_does_not_stack_labels():
    sim = bl.Simulation(linear().env, {"γ = 0.9": bl.policies.DLinUCB(0.9)})
    for value in ("0.8", "0.7"):
        type_in(open_tab(bl.Lab(sim, panels=[]), "Policies"), "or", value)
    assert list(sim.policies) == ["γ = 0.9, tuned to gamma=0.7"]


def test_the_new_menu_offers_only_what_can_be_added():
    sim = bl.Simulation(multi_armed().env, [Fragile(), bl.policies.UCB()])
    tab = open_tab(bl.Lab(sim, panels=[]), "Policies")
    menu = find(tab, ipw.Dropdown, description="New")
    assert "GLRKLUCB(horizon=10000)" in menu.options
    for offer in (one for one in menu.options if "..." not in one):
        type_in(tab, "", offer)
        click(tab, "Add")
        assert len(sim.policies) == 3, offer
        sim.set_policy(list(sim.policies)[-1], None)


def test_the_script_prints_the_regret_on_screen_once(capsys):
    lab = bl.Lab(linear(events=[bl.Corrupt(0, 9)]), panels=[])
    lab.step(20)
    lab.session.regret_kind = "hindsight_regret"
    click(tab := open_tab(lab, "Script"), "Write script")
    exec("#" + text_of(tab).partition("#")[2], {})
    assert capsys.readouterr().out == f"{lab.sim.result().summary('hindsight_regret')}\n"


@pytest.mark.long
def test_the_script_of_a_run_without_a_hindsight_regret_prints_the_dynamic_one(capsys):
    lab = bl.Lab(linear(events=[bl.Corrupt(0, 9, bl.attackers.Punish())]), panels=[])
    lab.step(20)
    lab.session.regret_kind = "hindsight_regret"
    click(tab := open_tab(lab, "Script"), "Write script")
    exec("#" + text_of(tab).partition("#")[2], {})
    assert capsys.readouterr().out == f"{lab.sim.result().summary()}\n"


def test_an_emptied_field_means_what_it_began_with():
    lab = bl.Lab(linear(), panels=[])
    type_in(tab := open_tab(lab, "Adversary"), "period", "")
    click(tab, "Turn on")
    assert lab.sim.events[0].sequence == bl.adversaries.Periodic(200)


def test_the_budget_of_flipped_rewards_lasts_as_long_as_it_says():
    sim = linear()
    sim.step(500)
    sim.corrupt(100 * sim.round_cost(bl.attackers.FlipReward()), bl.attackers.FlipReward())
    budget = sim.events[0].budget
    sim.step(50)
    assert sim.result().corruption["LinUCB"][:, -1].mean() == pytest.approx(budget / 2, rel=0.1)


def test_a_panel_is_brought_to_the_front_and_the_buttons_stay_put():
    lab = bl.Lab(linear(), panels=["regret", "parameters", "decision"])
    chooser = find(lab, ipw.ToggleButtons)
    options, chooser.value = chooser.options, "decision"
    lab.step(1)
    for place, name in enumerate(["decision", "regret", "parameters"], 1):
        assert [c for c in lab.panel(name)._dom_classes if "place" in c] == [f"bl-place-{place}"]
    assert chooser.options == options

"""The attackers in the Corrupt menu, and Find the worst."""

import asyncio
import threading

import ipywidgets as ipw
import pytest

import banditlab as bl
from banditlab.experiments.attacks import ahead
from banditlab.figures.palette import color
from tests.widgets.driver import (
    click,
    curves,
    find,
    linear,
    multi_armed,
    open_tab,
    text_of,
    type_in,
)


@pytest.mark.parametrize(
    ("typed", "attacker"),
    [
        ({"n": "2"}, bl.attackers.TopN(2)),
        ({}, bl.attackers.FlipReward()),
        ({"arm": "1", "margin": "0.2"}, bl.attackers.Oracle(1, 0.2)),
        ({}, bl.attackers.Target(0)),
        ({"memory": "50", "strength": "0.5"}, bl.attackers.Punish(50, strength=0.5)),
        ({"lift": "0"}, bl.attackers.Lure(lift=0)),
    ],
)
def test_each_attacker_reaches_the_simulation_with_its_options(typed, attacker):
    lab, name = bl.Lab(multi_armed(), panels=[]), type(attacker).__name__
    find(lab, ipw.Dropdown, value="flip").value = name
    for option, text in {"C": "5", **typed}.items():
        type_in(lab, option, text)
    click(lab, "Corrupt")
    assert lab.sim.events == (bl.Corrupt(0, 5, attacker),)
    assert f"corrupt, C = 5, {name}(" in text_of(lab)


def test_an_endless_budget_can_be_typed():
    lab = bl.Lab(multi_armed())
    find(lab, ipw.Dropdown, value="flip").value = "Punish"
    type_in(lab, "C", "inf")
    click(lab, "Corrupt")
    lab.step(50)
    assert lab.sim.events == (bl.Corrupt(0, float("inf"), bl.attackers.Punish()),)
    assert lab.session.notices.shown == {}


def test_a_bad_option_is_explained():
    lab = bl.Lab(multi_armed(), panels=[])
    find(lab, ipw.Dropdown, value="flip").value = "Oracle"
    for typed, message in (("7", "the arms are 0 to 2"), ("", "Oracle needs the arm")):
        type_in(lab, "arm", typed)
        click(lab, "Corrupt")
        assert message in text_of(lab)
    assert (lab.sim.events, lab.session.notices.shown) == ((), {})


def test_the_search_takes_the_family_that_is_chosen(monkeypatch):
    lure = (bl.Corrupt(0, 5, bl.attackers.Lure()),)
    found = {"oblivious": (), "reactive": lure}
    monkeypatch.setattr(ahead, "worst_ahead", lambda *_, family, **__: found[family])
    lab, clean = bl.Lab(multi_armed()), multi_armed()
    find(lab, ipw.Dropdown, value="oblivious").value = "reactive"
    click(lab, "Find the worst")
    assert lab.sim.events == lure
    lab.step(100)
    clean.step(100)
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True
    ((_, dashed),) = curves(lab.panel("regret").chart, color(0), "dashed")
    assert dashed[-1] == pytest.approx(clean.result().final(clean.result().labels[0]).mean())


def test_the_attack_found_does_harm_and_what_if_and_undo_take_it_away_whole():
    lab, clean = bl.Lab(linear()), linear()
    lab.step(20)
    type_in(lab, "C", "60")
    type_in(lab, "ahead", "100")
    click(lab, "Find the worst")
    assert "Added the worst attack found on LinUCB" in text_of(lab)
    assert min(event.at for event in lab.sim.events) >= 20
    assert sum(event.budget for event in lab.sim.events) <= 60 + 1e-9
    lab.step(100)
    clean.step(120)
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True
    chart = lab.panel("regret").chart
    ((_, solid),), ((_, dashed),) = curves(chart, color(0)), curves(chart, color(0), "dashed")
    assert dashed[-1] == pytest.approx(clean.result().final("LinUCB").mean())
    assert solid[-1] > 2 * dashed[-1]
    click(lab, "Undo")
    assert lab.sim.events == ()


def test_the_lab_answers_during_a_search_and_stop_keeps_the_best_so_far(monkeypatch):
    best = bl.Corrupt(0, 3), bl.Corrupt(9, 2, "tie")

    def search_until_stopped(*arguments, progress, stop, **options):
        assert threading.current_thread() is not threading.main_thread()
        progress(1, 4)
        stop.wait(60)
        return best

    async def use():
        lab = bl.Lab(linear(), panels=[])
        click(lab, "Find the worst")
        while "Searching: 25%" not in text_of(lab):
            await asyncio.sleep(0.01)
        lab.step(5)
        click(lab, "Stop")
        while "Stopped early" not in text_of(lab):
            await asyncio.sleep(0.01)
        assert (lab.sim.events, lab.round) == (best, 5)

    monkeypatch.setattr(ahead, "worst_ahead", search_until_stopped)
    asyncio.run(asyncio.wait_for(use(), 120))


def test_a_refused_search_is_explained_and_can_be_tried_again():
    lab = bl.Lab(linear(), panels=[])
    type_in(lab, "C", "0")
    click(lab, "Find the worst")
    assert "budget must" in text_of(lab)
    assert "Searching" not in text_of(lab)
    assert find(lab, ipw.Button, description="Find the worst")

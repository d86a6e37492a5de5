"""Each thing to try in the tour and in the tutorial on corruption, done in their own labs."""

import math
from pathlib import Path

import ipywidgets as ipw
import nbformat
import numpy as np
import pytest

import banditlab as bl
from tests.widgets.driver import click, curves, displayed, drag, find, open_tab, play_to, type_in

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
LN_K = math.log(2)


def open_lab(name, number):
    """Run a notebook's cells that make labs, up to the one with this number."""
    notebook = nbformat.read(NOTEBOOKS / name, as_version=4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    assert "bl.Lab(" in cells[0]
    namespace = {}
    for source in [source for source in cells if "bl.Lab(" in source][: number + 1]:
        exec(source, namespace)
    return [value for value in namespace.values() if isinstance(value, bl.Lab)][number]


@pytest.fixture
def flipped():
    lab = open_lab("01-tour.ipynb", 0)
    play_to(lab, "1,000")
    click(lab, "Flip θ")
    return lab


@pytest.fixture
def attacked():
    return open_lab("01-tour.ipynb", 1)


@pytest.fixture
def corruption():
    return open_lab("06-corruption.ipynb", 0)


def drawn(lab, line_style="solid"):
    """Where each policy's curve ends in the regret panel."""
    ends = [y[-1] for _, y in curves(lab.panel("regret").chart, line_style=line_style)]
    return dict(zip(lab.sim.policies, ends, strict=True))


def what_if(lab, index=None):
    tab = open_tab(lab, "Events")
    if index is not None:
        find(tab, ipw.Dropdown, description="event").index = index
    find(tab, ipw.ToggleButton, description="What if").value = True
    return drawn(lab, "dashed")


def estimates(lab, label):
    return lab.sim.result().trace(label, "theta")[:, -1]


def entropy(lab):
    assert "learning_rate" in displayed(lab)
    return curves(lab.panel("learning_rate").entropy_chart)[0][1][-1]


def test_d_linucb_follows_a_flip_and_without_it_linucb_wins(flipped):
    flipped.step(700)
    assert (estimates(flipped, "D-LinUCB")[:, 0] < -0.5).all()
    assert (estimates(flipped, "LinUCB")[:, 0] > 0).all()
    with_flip, without = drawn(flipped), what_if(flipped)
    assert with_flip["LinUCB"] > 2 * with_flip["D-LinUCB"]
    assert without["LinUCB"] < without["D-LinUCB"]


def test_a_drag_to_the_other_side_is_the_flip():
    lab = open_lab("01-tour.ipynb", 0)
    play_to(lab, "1,000")
    drag(lab.panel("parameters"), 0, -1, 0)
    assert lab.sim.events == (bl.Shift(1000, [-1, 0]),)


def test_a_shorter_memory_recovers_sooner_and_costs_more_while_nothing_changes(flipped):
    def costs():
        result = flipped.sim.result()
        before = result.regret["D-LinUCB"][:, result.rounds == 1000].mean()
        return before, result.final("D-LinUCB").mean() - before

    flipped.step(300)
    long_before, long_after = costs()
    tab = open_tab(flipped, "Policies")
    find(tab, ipw.Dropdown, description="Tune").value = "D-LinUCB"
    type_in(tab, "or", "0.98")
    assert flipped.sim.policies["D-LinUCB"].gamma == 0.98
    short_before, short_after = costs()
    assert short_before > long_before and short_after < long_after


def test_d_linucb_stays_close_behind_a_drift(flipped):
    flipped.step(700)
    type_in(flipped, "θ", "0, 1")
    click(flipped, "Drift")
    flipped.step(1000)
    errors = {k: np.linalg.norm(estimates(flipped, k) - [0, 1], axis=1) for k in drawn(flipped)}
    assert errors["D-LinUCB"].mean() < 0.35 < errors["LinUCB"].mean() / 2


def test_the_past_can_be_perturbed_and_later_events_stay(flipped):
    slider = find(flipped, bl.widgets.Timeline).slider
    slider.value //= 2
    at = flipped.sim.t
    click(flipped, "Flip θ")
    assert 0 < at < 1000 and [event.at for event in flipped.sim.events] == [at, 1000]


@pytest.mark.parametrize("seed", range(5))
def test_the_contrast_shows_within_ten_seconds_of_play(attacked, seed):
    sim = attacked.sim
    options = {"events": sim.events, "replicates": sim.replicates, "seed": seed}
    rounds = int(10 * 5 * attacked.speed)  # even at five frames a second
    result = bl.run(sim.env, sim.policies, rounds, **options)
    for kind in ("regret", "hindsight_regret"):
        assert result.final("LinUCB", kind).mean() > 4 * result.final("FTRL-LC", kind).mean()


def test_the_entropy_falls_after_the_attack_and_the_lie_alone_is_harmless(attacked):
    play_to(attacked, 2100)
    during = entropy(attacked)
    play_to(attacked, 10_000)
    assert during > LN_K / 2 and entropy(attacked) < LN_K / 10
    assert what_if(attacked, 0)["LinUCB"] < drawn(attacked)["LinUCB"] / 10


def corrupt(lab, strategy=None):
    type_in(lab, "C", "1,000")
    if strategy:
        find(lab, ipw.Dropdown, label="flip").label = strategy
    click(lab, "Corrupt")
    play_to(lab, lab.sim.horizon)
    return drawn(lab)


def find_the_worst(lab, label):
    type_in(lab, "C", "1,000")
    find(lab, ipw.Dropdown, description="against").value = label
    click(lab, "Find the worst")
    play_to(lab, lab.sim.horizon)
    return drawn(lab)


def test_flip_does_linucb_no_harm_in_hindsight(corruption):
    assert corrupt(corruption)["LinUCB"] < what_if(corruption)["LinUCB"]


def test_the_worst_attack_on_linucb_ruins_it_and_what_if_takes_it_away(corruption):
    regrets = find_the_worst(corruption, "LinUCB")
    assert regrets["LinUCB"] > 5 * regrets["FTRL-LC"]
    assert what_if(corruption)["LinUCB"] < regrets["LinUCB"] / 5


@pytest.mark.long
def test_the_worst_attack_on_ftrl_lc_costs_it_a_small_share_of_the_budget(corruption):
    regret = find_the_worst(corruption, "FTRL-LC")["FTRL-LC"]
    assert what_if(corruption)["FTRL-LC"] < regret < 1000 / 4


def test_suppress_costs_both_policies_about_its_budget(corruption):
    assert list(corrupt(corruption, "suppress").values()) == pytest.approx([1000, 1000], rel=0.2)


def test_an_adversary_that_learns_without_limit_ruins_only_linucb(corruption):
    find(corruption, ipw.Dropdown, label="flip").label = "Punish"
    type_in(corruption, "memory", "1")
    type_in(corruption, "C", "inf")
    click(corruption, "Corrupt")
    play_to(corruption, corruption.sim.horizon)
    regrets = drawn(corruption)
    assert regrets["LinUCB"] > 5 * regrets["FTRL-LC"] > 0


def test_the_suggested_budget_lifts_the_entropy_back(corruption):
    play_to(corruption, "2,000")
    assert entropy(corruption) < LN_K / 4
    click(corruption, "Corrupt")
    corruption.step(2000)
    assert entropy(corruption) > LN_K / 2

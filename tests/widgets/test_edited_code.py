"""A run keeps its code through every control, until Take edited code is pressed."""

import ipywidgets as ipw
import pytest

import banditlab as bl
from banditlab.figures.palette import color
from tests.widgets.driver import click, curves, find, open_tab, text_of, type_in

ARMS = bl.envs.MultiArmed([0, 1, 2, 3], noise=0)
CELL = """
import banditlab as bl

def number():
    return 1

class Player:
    def __init__(self, less):
        self.less = less

    def select(self, turn):
        return number() - self.less

    def update(self, turn, arm, reward):
        pass

class Mine(bl.Policy):
    less: int = 0

    def start(self, problem):
        return Player(self.less)

class Liar:
    def corrupt(self, view, arm, reward):
        return reward + number()

def sequence(t):
    return [0, 1, 2, 3 * number()]
"""
EDITED = CELL.replace("return 1", "return 2")
FAILING = CELL.replace("        pass", "        1 / (turn.t - 7)")


def regret(lab, label="Mine"):
    return lab.sim.result().final(label)[0]


def spent(lab):
    return lab.sim.result().corruption["Mine"][0, -1]


def dashed(lab):
    """Where the dashed curve ends."""
    ((rounds, values),) = curves(lab.panel("regret").chart, color(0), "dashed")
    return rounds[-1], values[-1]


def opened(policy, **options):
    lab = bl.Lab(bl.Simulation(ARMS, {"Mine": policy}, **options), panels=["regret"])
    lab.step(5)
    return lab


def test_tuning_adding_and_undoing_keep_the_code(cell):
    lab = opened(cell(CELL).Mine())
    cell(EDITED.replace("self, less)", "self, less, more)"))
    tab = open_tab(lab, "Policies")
    type_in(tab, "or", "1")
    assert regret(lab) == 15
    type_in(tab, "or", "0")
    assert regret(lab) == 10
    type_in(tab, "", "Mine(less=1)")
    click(tab, "Add")
    assert regret(lab, "Mine(less=1)") == 15
    for name in ("Undo", "Undo", "Redo", "Reset"):
        click(lab, name)
    lab.step(5)
    assert regret(lab) == 10


def test_what_if_and_move_here_keep_the_code_of_policies_attackers_and_sequences(cell):
    main = cell(CELL)
    lab = opened(main.Mine(), events=[bl.Follow(0, main.sequence), bl.Corrupt(1, 50, main.Liar())])
    cell(EDITED)
    tab = open_tab(lab, "Events")
    find(tab, ipw.ToggleButton).value = True
    assert dashed(lab) == (5, 10)
    click(tab, "Move here")
    find(tab, ipw.Dropdown).index = 0
    click(tab, "Move here")
    lab.step(5)
    assert [event.at for event in lab.sim.events] == [5, 5]
    assert (regret(lab), spent(lab)) == (20, 5)


def test_the_button_takes_all_edits_and_leaves_the_old_curve_dashed(cell):
    main = cell(CELL)
    lab = opened(main.Mine(), events=[bl.Follow(0, main.sequence), bl.Corrupt(1, 50, main.Liar())])
    assert "keeps its code" in text_of(lab)
    cell(EDITED)
    lab.session.cells_run += 1
    assert "the code of Mine, the adversary at round 0, the corruption at round 1" in text_of(lab)
    click(lab, "Take edited code")
    assert (regret(lab), spent(lab), dashed(lab)) == (20, 8, (5, 10))
    assert "keeps its code" in text_of(lab) and "without the edit" in text_of(lab)
    click(lab, "Reset")
    lab.sim.corrupt(0)  # other events, so that the old run is put together anew
    lab.step(10)
    assert (regret(lab), dashed(lab)) == (40, (10, 20))
    for name in ("Undo", "Undo", "Undo", "Reset"):
        click(lab, name)
    lab.step(5)
    assert (regret(lab), spent(lab), lab.session.what_if) == (10, 4, None)


def test_a_slip_names_its_line_and_the_mended_code_is_taken(cell):
    lab = opened(cell(FAILING).Player(0))
    click(lab, "Step")
    assert lab.round == 6
    assert "in round 7" in text_of(lab) and "line 15 of its cell, in Player.update" in text_of(lab)
    cell(CELL)
    lab.take_edited_code()
    assert lab.session.notices.shown == {}
    lab.step(4)
    assert (regret(lab), dashed(lab)) == (20, (6, 12))
    click(lab, "Hide old curves")
    assert curves(lab.panel("regret").chart, color(0), "dashed") == []


@pytest.mark.parametrize("edit", [FAILING, CELL.replace("less: int = 0", "")], ids=len)
def test_code_that_fails_leaves_the_run_as_it_was(cell, edit):
    lab = opened(cell(CELL).Mine(less=1))
    lab.step(5)
    cell(edit)
    click(lab, "Take edited code")
    assert "error" in lab.session.notices.shown.values()
    lab.step(10)
    assert (regret(lab), lab.session.what_if) == (60, None)


def test_your_attackers_are_in_the_corrupt_menu(cell, monkeypatch):
    main = cell(CELL)
    monkeypatch.setattr("banditlab.widgets.own_attackers.get_ipython", lambda: main)
    lab = opened(main.Mine())
    menu = find(lab, ipw.Dropdown, value="flip")
    main.user_ns = {"sim": lab.sim, "Mine": main.Mine, "Liar": main.Liar, "mine": main.Liar()}
    lab.session.cells_run += 1
    assert menu.options[-2:] == ("Liar", "mine") and not {"sim", "Mine"} & {*menu.options}
    menu.value = "Liar"
    type_in(lab, "C", "3")
    assert "pays for about 3 lies" in text_of(lab)
    click(lab, "Corrupt")
    lab.step(2)
    assert spent(lab) == 2


def test_a_lab_of_built_in_code_has_no_such_button():
    assert "keeps its code" not in text_of(opened(bl.policies.UCB()))

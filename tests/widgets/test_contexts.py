"""The tab that shifts the contexts."""

import ipywidgets as ipw
import pytest

import banditlab as bl
from tests.support import assert_same
from tests.widgets.driver import click, contextual, find, linear, open_tab, text_of, type_in


def test_clicks_give_the_scripted_run():
    lab = bl.Lab(contextual())
    tab = open_tab(lab, "Contexts")
    click(lab, "Step")
    type_in(tab, "points", "1, 0; 0.6, 0.8")
    click(tab, "Shift contexts")
    assert "now come from" in text_of(tab)
    assert "Policies were told of 6 points" in text_of(tab)
    click(lab, "Step")
    for law in ("sphere", "as at first"):
        find(tab, ipw.Dropdown, description="law").value = law
        click(tab, "Shift contexts")
    click(lab, "Step")

    laws = [bl.contexts.Finite([[1, 0], [0.6, 0.8]]), bl.contexts.Sphere(2), lab.sim.env.contexts]
    assert [event.contexts for event in lab.sim.events] == laws
    scripted = contextual(events=lab.sim.events)
    scripted.step(lab.sim.t)
    assert_same(lab.sim.result(), scripted.result())
    listed = find(open_tab(lab, "Events"), ipw.Dropdown, description="event").options
    assert "shift contexts to Sphere(dim=2) (void: replaced in the same round)" in listed[1]


@pytest.mark.long
def test_what_if_shows_the_run_with_the_first_contexts():
    lab, plain = bl.Lab(contextual(events=[bl.ShiftContexts(30, [[1, 0]])])), contextual()
    click(lab, "Step")
    find(open_tab(lab, "Events"), ipw.ToggleButton, description="What if").value = True
    plain.step(lab.sim.t)
    for kind in ("regret", "hindsight_regret"):
        fork = lab.session.what_if.simulation().result()
        assert (fork.final("FTRL-LC", kind) == plain.result().final("FTRL-LC", kind)).all()


def test_bad_points_are_explained():
    lab = bl.Lab(contextual())
    tab = open_tab(lab, "Contexts")
    for text, cause in [("1, 0, 1", "needs 2 numbers"), ("", "needs 2"), ("1, x", "not a finite")]:
        type_in(tab, "points", text)
        click(tab, "Shift contexts")
        assert cause in text_of(tab)
    assert not lab.sim.events


def test_only_contexts_that_can_shift_have_the_tab():
    assert "Contexts" not in find(bl.Lab(linear()), ipw.Tab).titles

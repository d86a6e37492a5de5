"""Play until and the Inspect tab, in JupyterLab."""

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.long, pytest.mark.browser, pytest.mark.xdist_group("browser")]

ATTACKED = """
from tests.widgets.driver import linear
def error(state, truth):
    return np.linalg.norm(state.theta - truth.theta)
sim = linear(events=[bl.Corrupt(20000, 30000, bl.attackers.FlipReward())], metrics={"error": error})
lab = bl.Lab(sim); lab
"""


def test_play_until_stops_where_the_attack_tells_and_inspect_shows_the_lies(notebook):
    lab = notebook.lab(ATTACKED)
    lab.tab("Inspect")
    lab.click("Play until")
    expect(lab.root.get_by_text("LinUCB's confidence set lost θ")).to_be_visible()
    tables = lab.root.locator(".bl-inspect")
    expect(tables).to_contain_text("The last rounds")
    assert notebook.value("not lab.playing and sim.t > 20000")
    assert (
        notebook.value("sim.state('LinUCB', replicate=lab.session.frame().replicate).covered") == 0
    )
    expect(tables.locator(".bl-error")).to_have_count(8)
    expect(tables.locator(".bl-changed").first).to_be_visible()

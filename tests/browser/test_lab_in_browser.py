"""The lab's main job, in JupyterLab."""

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

LINEAR = """
from tests.widgets.driver import linear
sim = linear()
lab = bl.Lab(sim); lab
"""
CONTEXTUAL = LINEAR.replace("linear", "contextual")


def settle(notebook, lab):
    """Wait until the kernel has paused and the page shows its round; return that."""
    notebook.wait_for("not lab.playing")
    expect(lab.button("Play")).to_be_visible()
    notebook.wait_until(lambda: lab.round() == notebook.value("sim.t"))
    return lab.round()


def test_play_pause_step_and_reset(notebook):
    lab = notebook.lab(LINEAR)
    lab.click("Play")
    early = notebook.wait_until(lambda: lab.round() > 0 and lab.curves("Regret"))
    notebook.wait_until(lambda: lab.curves("Regret") != early, "the curves to move")
    lab.click("Pause")
    paused = settle(notebook, lab)
    notebook.page.wait_for_timeout(500)
    still = lab.curves("Regret")
    notebook.page.wait_for_timeout(1500)
    assert (notebook.value("sim.t"), lab.curves("Regret")) == (paused, still)

    lab.root.get_by_role("textbox").first.fill("137")
    lab.click("Step")
    expect(lab.status).to_contain_text(f"round {paused + 137:,} ")
    assert settle(notebook, lab) == paused + 137
    lab.click("Reset")
    notebook.wait_until(lambda: lab.round() == 0 and not lab.curves("Regret"))


def test_a_typed_and_a_dragged_shift_arrive_while_playing(notebook):
    lab = notebook.lab(LINEAR)
    truth = lab.panel("Parameters").locator("path.dot[style*='stroke-width: 1']")
    lab.click("Play")
    notebook.wait_until(lambda: lab.round() > 0)
    lab.root.get_by_label("θ", exact=True).fill("0, 1")
    lab.click("Shift θ")
    expect(lab.root).to_contain_text("shift to (0, 1)")
    assert notebook.value("sim.theta.tolist()") == [0, 1]

    def marker_is_up():
        plot = lab.panel("Parameters").locator(".plotarea_background").bounding_box()
        marker = truth.bounding_box()
        x, y = marker["x"] + marker["width"] / 2, marker["y"] + marker["height"] / 2
        return (
            abs(x - plot["x"] - plot["width"] / 2) < 2
            and y < plot["y"] + plot["height"] / 2
            and plot
        )

    plot = notebook.wait_until(marker_is_up)
    assert plot["width"] == pytest.approx(plot["height"], abs=1)
    truth.hover()
    notebook.page.mouse.down()
    notebook.page.mouse.move(
        plot["x"] + plot["width"] / 4, plot["y"] + plot["height"] * 0.75, steps=3
    )
    notebook.page.mouse.up()
    notebook.wait_for("len(sim.events) == 2")
    x, y = notebook.value("sim.theta.tolist()")
    assert x == pytest.approx(y, abs=0.05)
    assert x < -0.5
    expect(lab.root).to_contain_text(f"shift to ({x:g}, {y:g})")
    assert notebook.value("lab.playing")

    lab.type("θ", "1, <b>")
    lab.click("Shift θ")
    expect(lab.root.locator(".bl-error")).to_have_text("θ: “<b>” is not a finite number.")


def test_a_corruption_reaches_the_simulation_and_the_plots(notebook):
    lab = notebook.lab(CONTEXTUAL)
    assert lab.root.bounding_box()["height"] < 600
    tops = {panel.bounding_box()["y"] for panel in lab.root.locator(".bl-panel").all()}
    assert len(tops) == 1
    lab.click("Play")
    # A mean, a band and a run for each policy; two each for 1/η, the entropy and the guides.
    clean = {"Regret": 6, "Learning rate": 6}
    notebook.wait_until(lambda: {title: len(lab.curves(title)) for title in clean} == clean)
    lab.root.get_by_label("C", exact=True).fill("30")
    typed_at = lab.round()
    notebook.wait_until(lambda: lab.round() > typed_at + 30)  # frames must not wipe the field
    lab.click("Corrupt")
    expect(lab.status).to_contain_text("C 30 of 30")
    assert notebook.value("sim.result().corruption['FTRL-LC'][0, -1]") == pytest.approx(30)
    # Each time axis gains the event's mark and the shaded span.
    notebook.wait_until(lambda: len(lab.curves("Regret")) == clean["Regret"] + 2)
    notebook.wait_until(lambda: len(lab.curves("Learning rate")) == clean["Learning rate"] + 4)
    lab.click("Pause")
    settle(notebook, lab)

    lab.panel("Regret").locator("select", has_text="log–log").select_option("log–log")
    ticks = lab.panel("Regret").locator(".tick text")
    notebook.wait_until(lambda: {"0", "1", "10"} & set(ticks.all_text_contents()) == {"1", "10"})
    lab.root.locator(".bl-key", has_text="LinUCB").click()
    notebook.wait_until(lambda: len(lab.curves("Regret")) == clean["Regret"] + 2 - 3)
    lab.tab("Panels")
    lab.root.get_by_label("Parameters").uncheck()
    expect(lab.panel("Parameters")).to_have_count(0)


def test_a_cell_run_again_leaves_nothing_playing(notebook):
    lab = notebook.lab(LINEAR)
    lab.click("Play")
    notebook.wait_until(lambda: lab.round() > 20)
    lab = notebook.lab("old = lab\n" + LINEAR)
    notebook.wait_for("not old.playing")
    stopped = notebook.value("old.round")
    notebook.run("sim.step(250)", cell=1)
    expect(lab.status).to_contain_text("round 250 ")
    assert notebook.value("[old.round, lab.playing]") == [stopped, False]

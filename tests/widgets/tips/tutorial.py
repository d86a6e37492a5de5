"""Open a tutorial's lab from its own cells, and work the controls that its tips name."""

import re
from pathlib import Path

import ipywidgets as ipw
import nbformat

from tests.widgets.driver import click, curves, find, open_tab, play_to, type_in

NOTEBOOKS = Path(__file__).parents[3] / "notebooks"


class Tutorial:
    def __init__(self, number):
        (path,) = NOTEBOOKS.glob(f"{number}-*.ipynb")
        cells = nbformat.read(path, as_version=4).cells
        self.code = [cell.source for cell in cells if cell.cell_type == "code"]
        text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        lists = re.findall(r"Things to try:\n\n((?:.+\n?)+)", text)
        self.tips = [line for lines in lists for line in lines.splitlines()]
        self.variables = {}

    def run(self, containing, *edits):
        """Run the first cell that has this text, after these (old, new) replacements."""
        source = next(source for source in self.code if containing in source)
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        exec(source, self.variables)

    def open_lab(self, *edits):
        self.run("bl.Lab(", *edits)
        return self.variables["lab"]


def step_once(lab):
    find(lab, ipw.Text, tooltip="Rounds in a step").value = "1"
    click(lab, "Step")


def shift(lab, theta):
    tab = open_tab(lab, "Perturb")
    type_in(tab, "θ", theta)
    click(tab, "Shift θ")


def flip(lab):
    click(open_tab(lab, "Perturb"), "Flip θ")


def tune(lab, label, parameter, notch):
    tab = open_tab(lab, "Policies")
    find(tab, ipw.Dropdown, description="Tune").value = label
    find(tab, ipw.Dropdown, tooltip="The parameter").value = parameter
    find(tab, ipw.SelectionSlider).value = notch
    assert getattr(lab.sim.policies[label], parameter) == float(notch)


def add(lab, policy):
    """Returns the new policy's label."""
    tab, before = open_tab(lab, "Policies"), set(lab.sim.policies)
    find(tab, ipw.Text, tooltip="A policy, written as in Python").value = policy
    click(tab, "Add")
    (label,) = set(lab.sim.policies) - before
    return label


def drawn(lab, chart, label, line_style="solid"):
    """The rounds and the values of a policy's curve."""
    (curve,) = curves(chart, lab.session.frame().color(label), line_style)
    return curve


def regret(lab):
    """Each policy's mean regret so far."""
    return lab.sim.result().summary()["mean"]


def regret_until(lab, t):
    """Play to round t, and return the mean regret that each policy adds on the way."""
    before = regret(lab) if lab.sim.t else 0
    play_to(lab, t)
    assert lab.sim.t == t
    return regret(lab) - before


def latest(lab, label, trace):
    """A row for each replicate."""
    return lab.sim.result().trace(label, trace)[:, -1]

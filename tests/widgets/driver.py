"""Use widgets from Python as a person would in the browser, and read what they draw."""

import html
import re
from datetime import UTC, datetime

import ipywidgets as ipw
import numpy as np

import banditlab as bl


def linear(replicates=3, **options):
    env = bl.envs.Linear(theta=[1, 0], n_arms=8, noise=0.5)
    policies = {"LinUCB": bl.policies.LinUCB(), "D-LinUCB": bl.policies.DLinUCB(gamma=0.99)}
    return bl.Simulation(env, policies, replicates=replicates, seed=0, **options)


def contextual(replicates=3, **options):
    angles = np.radians(range(0, 360, 60))
    contexts = np.c_[np.cos(angles), np.sin(angles)]
    env = bl.envs.Contextual([[0.5, 0], [-0.5, 0]], contexts=contexts, noise=bl.noise.Uniform(0.5))
    policies = {"FTRL-LC": bl.policies.FTRLLC(), "LinUCB": bl.policies.PerArm(bl.policies.LinUCB())}
    return bl.Simulation(env, policies, replicates=replicates, seed=0, **options)


def multi_armed(replicates=3, **options):
    env = bl.envs.MultiArmed([0.2, 0.5, 0.7], noise=bl.noise.Bernoulli())
    policies = {"UCB": bl.policies.UCB(), "LinUCB": bl.policies.LinUCB()}
    return bl.Simulation(env, policies, replicates=replicates, seed=0, **options)


class Fragile:
    """A policy that fails in its 35th round."""

    def select(self, turn):
        return 0

    def update(self, turn, arm, reward):
        if turn.t == 35:
            raise RuntimeError("no luck in <u>round 35</u>")


def walk(widget):
    """The widgets on display."""
    if widget.layout.display != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from walk(child)


def find(root, kind, **traits):
    (found,) = (
        widget
        for widget in walk(root)
        if isinstance(widget, kind) and all(getattr(widget, k) == v for k, v in traits.items())
    )
    return found


def click(root, description):
    find(root, ipw.Button, description=description).click()


def browser_click(button, second):
    """What the browser sends for a click, at this many seconds by its own clock."""
    data = {"method": "custom", "content": {"event": "click"}}
    header = {"date": datetime.fromtimestamp(second, UTC)}
    button.comm.handle_msg({"header": header, "content": {"data": data}, "buffers": []})


def type_in(root, description, text):
    find(root, ipw.Text, description=description).value = text


def play_to(lab, t):
    """Outside a kernel this returns at round t."""
    type_in(lab, "round", str(t))
    click(lab, "Play to")


def open_tab(lab, title):
    tabs = find(lab, ipw.Tab)
    tabs.selected_index = tabs.titles.index(title)
    return tabs.children[tabs.selected_index]


def text_of(root):
    markup = " ".join(widget.value for widget in walk(root) if isinstance(widget, ipw.HTML))
    return html.unescape(re.sub("<[^>]*>", "", markup))


def displayed(lab):
    return [widget.name for widget in walk(lab) if isinstance(widget, bl.widgets.Panel)]


def strokes(chart, color=None, **traits):
    """The x and y of what a chart draws with this `stroke_width`, `line_style` or `fill`."""
    found = []
    for x, y, own, _, width, dash, *_ in chart.strokes:
        style = {"stroke_width": width, "line_style": dash, "fill": "none" if width else "inside"}
        if color in (None, own) and all(style[k] == v for k, v in traits.items()):
            first, last = np.flatnonzero(~np.isnan(y))[[0, -1]]
            found.append((x[first : last + 1], y[first : last + 1]))
    return found


def curves(chart, color=None, line_style="solid"):
    return strokes(chart, color, stroke_width=2, line_style=line_style)


def drag(panel, index, x, y):
    """What the browser sends when the true parameter is dragged."""
    start = {"x": float(panel.truth.x[index]), "y": float(panel.truth.y[index])}
    for event, point in (("drag_start", start), ("drag_end", {"x": x, "y": y})):
        content = {"event": event, "index": index, "point": point}
        panel.truth._handle_custom_msg(content, [])

"""Display one panel, and read its rectangles and captions back."""

import numpy as np

import banditlab as bl
from tests.widgets.driver import strokes


def shown(sim, name, rounds):
    lab = bl.Lab(sim, panels=[name])
    lab.step(rounds)
    return lab.panel(name)


def rectangles(chart, color):
    """The left, right, bottom and top of each, in the order drawn."""
    found = []
    for x, y in strokes(chart, color, fill="inside"):
        drawn = ~np.isnan(y)
        for across, up in zip(x[drawn].reshape(-1, 4), y[drawn].reshape(-1, 4), strict=True):
            found.append((across[0], across[1], up[0], up[2]))
    return found


def words(chart):
    return [text.text for text in chart.texts]

"""What the panels of the next round share."""

import numpy as np
from numpy.typing import ArrayLike

from banditlab.widgets.chart import Chart
from banditlab.widgets.frame import Frame

WAITING = "Press Step or Play."


def can_preview(frame: Frame) -> bool:
    """Whether looking at the next round is quick. Displaying a fresh lab must compile nothing."""
    return frame.sim.t > 0 or frame.sim.compiled


def boxes(
    chart: Chart,
    sides: tuple[ArrayLike, ArrayLike],
    heights: tuple[ArrayLike, ArrayLike],
    color: str,
    opacity: float,
) -> None:
    """Filled rectangles, from their left and right sides and their bottoms and tops."""
    left, right, bottom, top = np.broadcast_arrays(*map(np.atleast_1d, (*sides, *heights)))
    x, y = np.c_[left, right, right, left], np.c_[bottom, bottom, top, top]
    chart.polygon(x, y, color, opacity=opacity, fit=False)

"""The lab's list of events, with a remark on those that turn out otherwise than they say."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditlab.envs.events import Corrupt, Drift, Event, Shift, ShiftContexts, moves_theta
from banditlab.envs.spans import Span, spans
from banditlab.widgets.frame import Frame
from banditlab.widgets.text import describe


class ListedEvent(NamedTuple):
    event: Event
    end: float
    """The round at which it stops moving θ; its own round for a shift or a corruption."""
    void: bool
    remark: str

    def __str__(self) -> str:
        return describe(self.event) + (f" ({self.remark})" if self.remark else "")


def listed_events(frame: Frame) -> list[ListedEvent]:
    listed = []
    resting: ArrayLike = frame.env.theta if frame.env.has_parameter else ()  # () while θ moves
    for span in spans(frame.sim.events):
        event, after = span.event, span.successor
        overwritten = isinstance(event, Shift | Corrupt | ShiftContexts) and type(after) is type(
            event
        )
        if after and after.at == event.at and (span.cut_short or overwritten):
            listed.append(ListedEvent(event, event.at, True, "void: replaced in the same round"))
        elif isinstance(event, Corrupt):
            listed.append(ListedEvent(event, event.at, False, _budget_remark(frame, event, span)))
        elif isinstance(event, Shift | Drift) and np.array_equal(event.theta, resting):
            listed.append(ListedEvent(event, event.at, True, "void: θ is there already"))
        else:
            remark = f"ended at {span.end:,}" * span.cut_short
            listed.append(ListedEvent(event, span.end, False, remark))
        if moves_theta(event) and not listed[-1].void:
            arrives = isinstance(event, Shift | Drift) and not span.cut_short
            resting = getattr(event, "theta", ()) if arrives else ()
    return listed


def _budget_remark(frame: Frame, event: Corrupt, span: Span) -> str:
    if span.end > frame.sim.t:  # what will be left of its budget is not known yet
        return ""
    spent = frame.spent(int(span.end)) - frame.spent(event.at)
    return f"ended at {span.end:,}" * (spent < 0.999 * event.budget)

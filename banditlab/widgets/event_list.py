"""The lab's list of events, with a remark on those that turn out otherwise than they say."""

from typing import NamedTuple

import numpy as np

from banditlab.envs.events import Corrupt, Event, Shift, ShiftContexts, moves_theta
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
    listed, before = [], None
    for span in spans(frame.sim.events):
        event, after = span.event, span.successor
        overwritten = isinstance(event, Shift | Corrupt | ShiftContexts) and type(after) is type(
            event
        )
        if after and after.at == event.at and (span.cut_short or overwritten):
            listed.append(ListedEvent(event, event.at, True, "void: replaced in the same round"))
        elif isinstance(event, Corrupt):
            listed.append(ListedEvent(event, event.at, False, _budget_remark(frame, event, span)))
        elif _is_idle(event, before):
            listed.append(ListedEvent(event, event.at, True, "void: θ is there already"))
        else:
            remark = f"ended at {span.end:,}" * span.cut_short
            listed.append(ListedEvent(event, span.end, False, remark))
        before = event if moves_theta(event) else before
    return listed


def _budget_remark(frame: Frame, event: Corrupt, span: Span) -> str:
    if span.end > frame.sim.t:  # what will be left of its budget is not known yet
        return ""
    spent = frame.spent(int(span.end)) - frame.spent(event.at)
    return f"ended at {span.end:,}" * (spent < 0.999 * event.budget)


def _is_idle(event: Event, before: Event | None) -> bool:
    if isinstance(event, Shift) and isinstance(before, Shift) and before.at < event.at:
        return np.array_equal(before.theta, event.theta)
    return False

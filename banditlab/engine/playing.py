"""Playing a timeline to a round, in stretches between which it can be stopped or watched."""

from collections.abc import Callable
from concurrent.futures import CancelledError

from banditlab.base.progress import SECONDS_BETWEEN_LOOKS
from banditlab.compiler.interrupts import until
from banditlab.engine.timeline import RunTimeline


def play_to(
    timeline: RunTimeline,
    target: int,
    *,
    stopped: Callable[[], bool] = lambda: False,
    played: Callable[[int], object] = lambda rounds: None,
) -> None:
    """`played` is told of each stretch. Once `stopped()` holds, it raises `CancelledError`."""
    while (before := timeline.t) < target:
        if stopped():
            raise CancelledError
        try:
            until(stopped, timeline.advance, target, SECONDS_BETWEEN_LOOKS)
        except KeyboardInterrupt:  # which is how a user's long loop is stopped
            if not stopped():
                raise
        played(timeline.t - before)

"""One of many runs, played once from its first round to its last at little cost."""

from collections.abc import Callable
from concurrent.futures import CancelledError

from banditlab.compiler.interrupts import until
from banditlab.engine.caveats import holding_caveats, warn_of_caveats
from banditlab.engine.readout import read_out
from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.events import Event
from banditlab.problem.description import holds_users_code
from banditlab.results.result import Result

# Finished timelines, whose memory a later run takes over if it can.
Spares = list[RunTimeline]
_SECONDS_BETWEEN_LOOKS = 0.2


class SingleRun:
    """It takes its compiled code when it is made, as a simulation does. Any thread may play it."""

    def __init__(self, settings: Settings, events: tuple[Event, ...], spares: Spares) -> None:
        self._spares = spares
        self._timeline = timeline = RunTimeline(settings, events, spares.pop() if spares else None)
        timeline.keeps_checkpoints = False
        visited = timeline.schedule.visited()
        _, self.caveats = holding_caveats(lambda: warn_of_caveats(settings, visited, set()))
        # Plain Python may read anything as it plays, so it must finish before the next is built.
        plain_policies = timeline.compiled_run.arena.layout.python_objects
        self.runs_python = bool(plain_policies) or holds_users_code((settings.env, events))

    def play(self, stopped: Callable[[], bool], *, with_pulls: bool = True) -> Result:
        timeline, horizon = self._timeline, self._timeline.settings.horizon or 0
        while timeline.t < horizon:
            if stopped():
                raise CancelledError
            try:
                until(stopped, timeline.advance, horizon, _SECONDS_BETWEEN_LOOKS)
            except KeyboardInterrupt:
                if not stopped():
                    raise
        result = read_out(timeline, with_pulls=with_pulls)
        self._spares.append(timeline)
        return result

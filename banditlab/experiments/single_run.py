"""One of many runs, played once from its first round to its last at little cost."""

from collections.abc import Callable

from banditlab.engine.playing import play_to
from banditlab.engine.readout import read_out
from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.events import Event
from banditlab.problem.description import holds_users_code
from banditlab.results.result import Result

# Finished timelines, whose memory a later run takes over if it can.
Spares = list[RunTimeline]


class SingleRun:
    """It takes its compiled code when it is made, as a simulation does. Any thread may play it."""

    def __init__(self, settings: Settings, events: tuple[Event, ...], spares: Spares) -> None:
        self._spares = spares
        self._timeline = timeline = RunTimeline(settings, events, spares.pop() if spares else None)
        timeline.keeps_checkpoints = False
        self.caveats = settings.caveats(timeline.schedule.visited())
        # Plain Python may read anything as it plays, so it must finish before the next is built.
        plain_policies = timeline.compiled_run.arena.layout.python_objects
        self.runs_python = bool(plain_policies) or holds_users_code((settings.env, events))

    def play(self, stopped: Callable[[], bool], *, with_pulls: bool = True) -> Result:
        timeline = self._timeline
        play_to(timeline, timeline.settings.horizon or 0, stopped=stopped)
        result = read_out(timeline, with_pulls=with_pulls)
        self._spares.append(timeline)
        return result

"""What a pickle needs besides a fork's data, since it holds code by name alone."""

import dataclasses
from typing import Any, NamedTuple

from banditlab._version import __version__
from banditlab.engine.pipeline import records_pulls
from banditlab.engine.readout import read_out
from banditlab.engine.settings import Settings
from banditlab.engine.timeline import Checkpoint, Progress, RecordedRound, RunTimeline
from banditlab.envs.events import Event
from banditlab.old_pickles import rounds_played
from banditlab.simulation.corrected_runs import corrections_in
from banditlab.simulation.snapshot import fit, whole_layout
from banditlab.simulation.stored_run import played_again


class Origin(NamedTuple):
    """What a run was started with."""

    layout: str
    fit: str | None
    objects: list[Any]  # plain policies and attackers, which the user may have changed since
    record: list[tuple[str, str, int]] | None = None  # a recorded row's parts; 0.2.0 wrote none
    version: str = "0.2.0"  # nor this


def origin(timeline: RunTimeline) -> Origin:
    layout = whole_layout(timeline)
    objects = [holder.value for _, holder in layout.python_objects]
    code = fit(layout, *timeline.settings.metric_code.items())
    return Origin(layout.fingerprint(), code, objects, _record(timeline), __version__)


def _record(timeline: RunTimeline) -> list[tuple[str, str, int]]:
    pipelines = timeline.compiled_run.pipelines.items()
    return [(label, name, item.size) for label, one in pipelines for name, item in one.recorded]


def _replayed(timeline: RunTimeline, progress: Progress, version: str, record: Any = None) -> Any:
    """Play a pickled run again on a new timeline, and compare that with the pickle's record."""
    if record is None and not records_pulls(timeline.settings):
        timeline = RunTimeline(timeline.settings.varied(keeps_pulls=True), timeline.events)
    ours = _record(timeline)
    width = 1 + sum(size for *_, size in ours)
    if progress.rows and (record not in (None, ours) or progress.rows[0].words.shape[1] != width):
        raise ValueError(
            "this pickled run's record can't be read, since its policies now publish other "
            "numbers: define them as they were then"
        )
    start, timeline.now = timeline.now, progress
    stored = dataclasses.replace(read_out(timeline), version=version)
    timeline.now = start
    return played_again(timeline, stored)


def from_release_0_1(settings: Settings, events: tuple[Event, ...], checkpoint: Any) -> Any:
    timeline, old = RunTimeline(settings, events), checkpoint[0]
    path = dataclasses.replace(timeline.now.path, t=rounds_played(checkpoint))
    rows = tuple(RecordedRound(*row[:5]) for row in old.rows)
    return _replayed(timeline, Progress(path, rows, history=old.history), "0.1.0")


def unpickled(settings: Settings, events: tuple[Event, ...], now: Checkpoint, saved: Origin) -> Any:
    timeline = RunTimeline(settings, events)
    layout = whole_layout(timeline)
    code = fit(layout, *settings.metric_code.items())
    changed = (layout.fingerprint(), code) != (saved.layout, saved.fit)
    if changed or corrections_in(settings, saved.version):
        return _replayed(timeline, now.progress, saved.version, saved.record)
    if saved.objects:
        for (_, holder), first in zip(layout.python_objects, saved.objects, strict=True):
            holder.value = first
        timeline = RunTimeline(settings, events)
    timeline.restore(now)
    return timeline

"""Writing a simulation, with all that it takes to resume."""

from banditlab.base.atomic_write import PathLike
from banditlab.base.warn import warn
from banditlab.engine.readout import read_out
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.events import Event
from banditlab.results.files import describe, tabulate
from banditlab.results.result import Result
from banditlab.simulation import snapshot
from banditlab.storage.archive import Writer
from banditlab.storage.codec import Encoder

MAX_ROUNDS = 10**12  # hours of play, even for the quickest policy


def total_rounds(result: Result) -> int:
    """The rounds of all policies and replicates, which opening the file may have to play again."""
    return result.t * result.replicates * len(result.policies)


def save_simulation(timeline: RunTimeline, first_events: tuple[Event, ...], path: PathLike) -> None:
    writer, result, settings = Writer(), read_out(timeline), timeline.settings
    encode = Encoder(writer.keep)
    places = {id(event): k for k, event in enumerate(timeline.events)}
    document = {
        "run": describe(result, encode),
        "results": tabulate(result, encode),
        "simulation": {
            "record": encode(settings.record),
            "traces": encode(settings.traces),
            "history": settings.history,
            # What `reset` goes back to: mostly places in the run's events.
            "first_events": encode([places.get(id(event), event) for event in first_events]),
        },
        "state": snapshot.capture(timeline, encode),
    }
    tag = snapshot.tag(timeline, {**document, "sha256": writer.digests})
    writer.write(path, {**document, "state_tag": tag}, signed=True)
    if (rounds := total_rounds(result)) > MAX_ROUNDS:
        warn(f"the run is long: resume it with bl.load(path, max_rounds={rounds:_})")

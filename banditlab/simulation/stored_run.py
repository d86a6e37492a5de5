"""A stored run that can be read but can't go on: its code is missing, or now plays otherwise."""

from typing import Any, NoReturn

import numpy as np

from banditlab.base.notice import notice
from banditlab.base.warn import warn
from banditlab.engine.readout import read_out
from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.results.result import Result
from banditlab.simulation.corrected_runs import announce_corrections


class StoredRun:
    """In place of a timeline: it has the run's description and its result, and refuses all else."""

    def __init__(self, settings: Settings, result: Result, refusal: str, has_code: bool) -> None:
        self.settings, self.events, self.t = settings, result.events, result.t
        self.result, self._refusal, self._has_code = result, refusal, has_code

    def at_round_0(self) -> RunTimeline:
        """A timeline for the same run, without the stored rounds."""
        if not self._has_code:
            raise ValueError(self._refusal)
        return RunTimeline(self.settings, self.events)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise ValueError(self._refusal)


def _differing(now: Result, stored: Result) -> list[str]:
    """The policies whose regret or corruption differs at a round that both have recorded."""
    _, ours, theirs = np.intersect1d(now.rounds, stored.rounds, return_indices=True)

    def agrees(curves: str, label: str) -> bool:
        new, old = (getattr(one, curves)[label] for one in (now, stored))
        return np.allclose(new[:, ours], old[:, theirs], rtol=1e-9, atol=1e-9, equal_nan=True)

    return [k for k in stored.labels if not (agrees("regret", k) and agrees("corruption", k))]


def played_again(timeline: RunTimeline, stored: Result, asked: bool = False) -> Any:
    """The timeline at the stored round, or a `StoredRun` if it gets there by another way.

    Policies that were corrected since may differ. If the user `asked` for a replay, any may.
    """
    corrected = announce_corrections(timeline.settings, stored.version)
    if stored.t:
        with notice(f"Playing the {stored.t:,} saved rounds again…"):
            timeline.seek(stored.t)
    differing = [k for k in _differing(read_out(timeline), stored) if k not in corrected]
    if not differing:
        return timeline
    cause = (
        f"played again, the corruption or regret of {', '.join(differing)} differs from what "
        "was saved: the code or the platform has changed"
    )
    if asked:
        warn(f"{cause}. bl.load(path, resume=False) gives the saved result")
        return timeline
    refusal = (
        f"{cause}. So this run keeps its saved result(), and can't go on from there. To play it "
        f"with today's code, call sim.rewind(0) and sim.step({stored.t:_}), or open its file with "
        "replay=True"
    )
    warn(refusal)
    return StoredRun(timeline.settings, stored, refusal, has_code=True)

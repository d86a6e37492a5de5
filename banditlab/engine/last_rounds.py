"""The rounds that led up to the present one, for one policy in one replicate.

A run keeps none of this. So that replicate is played again on its own, the last rounds singly.
"""

import collections
import dataclasses
import math
from typing import NamedTuple

import numpy as np

from banditlab.engine.observers.state_fields import Fields
from banditlab.engine.preview import state_of
from banditlab.engine.tape import TRUE
from banditlab.engine.timeline import RunTimeline

ROUNDS = 8


class PlayedRound(NamedTuple):
    t: int
    arm: int
    feedback: float  # as the policy got it, or will
    lie: float  # what that exceeds the feedback of the true parameter by, with the same noise
    regret: float  # dynamic, of this round alone


class LastRounds:
    """After `catch_up`: `rounds` has the latest last, and `before` the state after `since`."""

    def __init__(self, timeline: RunTimeline, label: str, replicate: int) -> None:
        self._subject = timeline.schedule, timeline.events, label, replicate
        whole = timeline.settings
        alone = dataclasses.replace(
            whole,
            policies={label: whole.policies[label]},
            replicates=1,
            first_replicate=whole.first_replicate + replicate,
            record=np.array([2**53]),
            traces=None if timeline.compiled_run.pipelines[label].traces else (),
            history=False,
            metrics=(),
        )
        alone.start_as(whole, replicate)
        self._alone, self._label = RunTimeline(alone, timeline.events), label
        self.rounds: collections.deque[PlayedRound] = collections.deque(maxlen=ROUNDS)
        self.before: Fields | None = None
        self.since: int | None = None

    @property
    def t(self) -> int:
        return self._alone.t

    def serves(self, timeline: RunTimeline, label: str, replicate: int) -> bool:
        schedule, events, *who = self._subject
        same_run = timeline.schedule is schedule and timeline.events is events
        return same_run and who == [label, replicate]

    def catch_up(self, t: int, since: int, seconds: float = math.inf) -> bool:
        """Go towards round t, by way of the earlier round `since`. Returns whether it is there.

        Each of the two legs takes about `seconds` at most.
        """
        if since != self.since:
            if not self._reach(since, seconds):
                return False
            self.before, self.since = state_of(self._alone, self._label, 0), since
        return self._reach(t, seconds)

    def _reach(self, t: int, seconds: float) -> bool:
        alone, first = self._alone, max(t - ROUNDS, 0)
        if not first <= alone.t <= t:
            self.rounds.clear()
            if alone.t > t:
                alone.restore(
                    [one for one in alone.checkpoints if one.progress.path.t <= first][-1]
                )
            if alone.t < first:
                alone.advance(first, seconds)
        while first <= alone.t < t:
            alone.advance(alone.t + 1)
            self.rounds.append(self._last_round())
        return alone.t == t

    def _last_round(self) -> PlayedRound:
        tape = self._alone.compiled_run.last_tape()
        arm, reward = int(tape.arms[0]), float(tape.rewards[0])
        lie = reward - tape.feedback(0, tape.means[TRUE, 0, arm])
        feedback, lie = (tape.sign * value + 0.0 for value in (reward, lie))
        return PlayedRound(self.t, arm, feedback, lie, tape.gap(TRUE, 0, arm))

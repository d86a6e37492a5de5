"""What one round of corruption costs."""

import math
from typing import Any

import numpy as np

from banditlab.base.arrays import Array
from banditlab.engine.readout import read_out
from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.attackers import FlipReward, Suppress
from banditlab.envs.events import Corrupt, Event, Shift, ShiftContexts
from banditlab.policies.multi_armed.uniform import Uniform

_ROUNDS = 1000


def round_cost(timeline: RunTimeline, theta: Array, attack: Corrupt) -> float:
    env, true = timeline.settings.env, theta[None]
    if attack.attacker is None:
        return float(env.distance(attack.dealt(env, true), true)[0])
    law = timeline.now.path.after(env, timeline.due()[0]).contexts
    plain = law is None and timeline.settings.variety.is_plain
    if plain and isinstance(attack.attacker, Suppress):  # its lie is the spread of the means
        return float(timeline.compiled_run.comparator.survey.gaps(theta).max(axis=1).mean())
    world = [Shift(0, theta), *([ShiftContexts(0, law)] if law else [])]
    return _mean_lie(timeline.settings, world, attack.attacker)


def _mean_lie(settings: Settings, world: list[Event], attacker: Any) -> float:
    """The mean size of its lies after these events, against arms played at random; else 0."""
    rounds = min(_ROUNDS, settings.horizon or _ROUNDS)  # an attacker may rely on the horizon
    policies, every = {"random play": Uniform()}, np.arange(1, rounds + 1)
    trial = settings.varied(
        metrics=(), policies=policies, replicates=1, record=every, traces=(), history=False, delay=0
    )
    timeline = RunTimeline(trial, (*world, Corrupt(0, math.inf, attacker)))
    timeline.advance(rounds)
    result = read_out(timeline)
    lies = np.diff(result.corruption["random play"][0], prepend=0)
    if isinstance(attacker, FlipReward):  # a policy soon plays the best arm, where lies are largest
        gaps = np.diff(result.regret["random play"][0], prepend=0)
        lies = lies[np.isclose(gaps, gaps.min())]
    return float(lies.sum() / max(1, np.count_nonzero(lies)))

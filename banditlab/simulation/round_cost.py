"""What one round of corruption costs."""

import math
from typing import Any

import numpy as np

from banditlab.base.arrays import Array
from banditlab.engine.readout import read_out
from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.envs.attackers import Suppress
from banditlab.envs.events import Corrupt, Shift
from banditlab.policies.multi_armed.uniform import Uniform

_ROUNDS = 1000


def round_cost(timeline: RunTimeline, theta: Array, attack: Corrupt) -> float:
    env, true = timeline.settings.env, theta[None]
    if attack.attacker is None:
        return float(env.distance(attack.dealt(env, true), true)[0])
    if isinstance(attack.attacker, Suppress):  # its lie is the spread of the means
        return float(timeline.compiled_run.comparator.survey.gaps(theta).max(axis=1).mean())
    return _mean_lie(timeline.settings, theta, attack.attacker)


def _mean_lie(settings: Settings, theta: Array, attacker: Any) -> float:
    """The mean size of its lies under θ, against arms played at random; 0 if it tells none."""
    rounds = min(_ROUNDS, settings.horizon or _ROUNDS)  # an attacker may rely on the horizon
    policies, every = {"random play": Uniform()}, np.arange(1, rounds + 1)
    trial = settings.varied(
        policies=policies, replicates=1, record=every, traces=(), history=False, delay=0
    )
    timeline = RunTimeline(trial, (Shift(0, theta), Corrupt(0, math.inf, attacker)))
    timeline.advance(rounds)
    spent = read_out(timeline).corruption["random play"][0]
    return float(spent[-1] / max(1, np.count_nonzero(np.diff(spent, prepend=0))))

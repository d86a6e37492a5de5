"""The regret of the best fixed map from scenes to arms, under the parameters dealt.

With G[c, a] the sum of arm a's gaps over the visits to scene c, it is Σ_c min_a G[c, a], and
`hindsight_regret` is a policy's regret under the dealt parameters minus this. Here finitely many
scenes are counted in each replicate; `expected.py` serves all other environments, and
`irregular.py` the runs with missing arms, shifted contexts or `scene.t`.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.arena import Arena
from banditlab.compiler.cells import Counter, Scalar
from banditlab.compiler.decorators import state
from banditlab.engine.hindsight.nodes import Survey, block_size
from banditlab.engine.parameter_path import Segment
from banditlab.engine.tape import Tape
from banditlab.envs.environment import Environment
from banditlab.envs.variety import variety_of

_SAMPLE_SCENES = 1024


@state(publishes=["regret"])
class Visits(NamedTuple):
    """The stage for finitely many scenes."""

    totals: Array  # G, but for the rounds in `pending`
    pending: Array  # visits since the parameter last changed
    gaps: Array  # under that parameter; kept up to date from Python
    changed: Counter
    regret: Scalar

    def run(self, tape: Tape) -> None:
        if tape.moving.value:
            for i in range(tape.rounds.value):
                for arm in range(self.totals.shape[1]):
                    self.totals[tape.numbers[i], arm] += tape.gap(tape.dealt.value, i, arm)
        elif len(self.pending) == 1:
            self.pending[0] += tape.rounds.value
        else:
            for i in range(tape.rounds.value):
                self.pending[tape.numbers[i]] += 1
        if tape.reporting.value and self.changed.value:
            regret = 0.0
            for scene in range(len(self.totals)):
                least, visits = np.inf, self.pending[scene]
                for arm in range(self.totals.shape[1]):
                    least = min(least, self.totals[scene, arm] + visits * self.gaps[scene, arm])
                regret += least
            self.regret.value = regret


class Comparator:
    """Keeps G up to date across changes of the dealt parameter."""

    def __init__(self, env: Environment, env_state: Any) -> None:
        self._env, self._env_state = env, env_state
        self._surveyed: Array | None = None
        self._counts = variety_of(env, env_state).is_plain
        self.gaps = np.zeros((env.n_scenes or 0, env.n_arms))

    @cached_property
    def survey(self) -> Survey:
        """All scenes, or a sample of them if they are not finitely many."""
        env = self._env
        n = env.n_scenes or min(_SAMPLE_SCENES, block_size(env))
        survey = Survey(env, n, self._env_state)
        if env.context_law and not env.n_scenes:
            survey.load(0, env.context_law.evenly(n))
        return survey

    def forget_scenes(self) -> None:
        """For when the environment's tables have taken other numbers."""
        self._surveyed = None
        if not self._env.n_scenes:
            vars(self).pop("survey", None)
        elif "survey" in vars(self):
            self.survey.load(0, None)

    def _gaps_at(self, theta: Array) -> Array:
        if self._surveyed is None or not np.array_equal(theta, self._surveyed):
            self._surveyed = None
            self.gaps[:] = self.survey.gaps(theta)  # in place, as `Visits` reads it
            self._surveyed = theta.copy()
        return self.gaps

    def prepare(self, arena: Arena, visits: Visits, last: Array | None, segment: Segment) -> None:
        """Settle the pending visits if the parameter is about to change."""
        if not self._counts:
            return
        changed, pending = arena.view(visits.changed), arena.view(visits.pending)
        if segment.moving or (last is not None and not np.array_equal(last, segment.dealt[0])):
            if last is not None and pending.any():
                arena.view(visits.totals)[:] += pending[..., None] * self._gaps_at(last)
            pending[:], changed[:] = 0, 1
        if changed[0] and not segment.moving:
            self._gaps_at(segment.dealt[0])

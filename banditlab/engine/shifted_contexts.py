"""Drawing the contexts from the law of a `ShiftContexts`.

That law can come at any round and have any size, so it lies outside the run's arena. The
environment's stage calls it by address, in place of its own `draw`.
"""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Integers
from banditlab.compiler.arena import Arena, Layout, shared
from banditlab.compiler.decorators import state
from banditlab.compiler.entry import entry
from banditlab.engine.tape import Tape, run_stage
from banditlab.kernels.linalg import assign
from banditlab.kernels.random import random_at
from banditlab.problem.contexts import ContextLaw, Sampler
from banditlab.problem.turn import SCENE_STREAM


@state
class ContextStage(NamedTuple):
    """It uses the random numbers as an environment would that had this law from the start."""

    law: Sampler
    numbers: Integers  # the scene that each point of a finite law counts as

    def run(self, tape: Tape) -> None:
        key, points = tape.key(SCENE_STREAM), self.law.points
        for i in range(tape.rounds.value):
            random = random_at(key, tape.start.value + i + 1, tape.drawn)
            if len(points):
                k = random.integer(len(points))
                tape.numbers[i] = self.numbers[k]
                assign(tape.context(i), points[k], 1.0)
            else:
                tape.numbers[i] = 0
                self.law.draw(random, tape.context(i))


class ShiftedContexts:
    """`where` is for the environment's stage: the address of the code, or 0, and of its state."""

    def __init__(self) -> None:
        self.where = np.zeros(2, np.int64)
        self._shown: tuple[ContextLaw, Arena, int] | None = None

    def show(self, law: ContextLaw | None, tape_type: Any, numbers: Integers | None = None) -> None:
        """Draw from this law from now on; for None, from the environment's own."""
        if law is None:
            self.where[:] = 0
            return
        if self._shown is None or self._shown[0] is not law:
            sampler = law.sampler()
            numbers = np.zeros(len(sampler.points), np.int64) if numbers is None else numbers
            arena = Arena(Layout([ContextStage(sampler, shared(numbers))]))
            self._shown = law, arena, entry(run_stage, arena.layout.types[0], tape_type).address
        self.where[:] = self._shown[2], self._shown[1].address()

"""The compiled side of a metric or a condition.

A `Sheet` notes a round's truth and calls the user's function by address. So the function compiles
on its own, and no policy compiles again for it.
"""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.compiler.calls import address_of, store_numbers
from banditlab.compiler.cells import Counter, Scalar
from banditlab.compiler.decorators import state
from banditlab.compiler.internals import call_entry
from banditlab.compiler.state_types import word_at
from banditlab.engine.tape import TRUE, Tape
from banditlab.kernels.linalg import assign
from banditlab.policies.python_bridge import call_python
from banditlab.problem.turn import POLICY_STREAM


class BadAnswer(Exception):
    """The function returned no number, or not as many as it should."""


@state
class Link(NamedTuple):
    """A stage that is known by address."""

    where: Integers  # the address of the code, that of replicate 0's stage, and the stride

    def run(self, tape: Tape) -> None:
        stage = self.where[1] + tape.replicate.value * self.where[2]
        call_entry(self.where[0], stage, address_of(tape))


@state
class Copies(NamedTuple):
    """Of published numbers that lie apart in the arena, or there have the other sign."""

    addresses: Integers  # in replicate 0, and then the stride
    signs: Array  # 0 for a word that is copied as it is
    words: Integers

    def refresh(self, replicate: int) -> None:
        for k in range(len(self.words)):
            word = word_at(self.addresses[k] + replicate * self.addresses[-1])
            if self.signs[k]:
                word = np.float64(0 - np.int64(word).view(np.float64)).view(np.int64)
            self.words[k] = word


@state
class Sheet(NamedTuple):
    """Arrays that the function doesn't read are empty. Values have the environment's sign."""

    t: Counter
    theta: Array
    means: Array
    arm: Counter
    reward: Scalar
    regret: Scalar
    mark: Scalar  # a number of this replicate's, for the lab's conditions
    copies: Copies
    function: Link
    answer: Array
    busy: Counter  # stays 1 if the function fails, for error messages

    def ask(self, tape: Tape, i: int, regret: float) -> None:
        self.t.value, self.arm.value = tape.start.value + i + 1, tape.arms[i]
        self.reward.value, self.regret.value = tape.sign * tape.rewards[i] + 0.0, regret
        if len(self.theta):
            assign(self.theta, tape.theta(TRUE, i), 1.0)
        if len(self.means):
            assign(self.means, tape.means[TRUE, tape.row(i)], tape.sign)
        self.copies.refresh(tape.replicate.value)
        self.busy.value = 1
        self.function.run(tape)
        self.busy.value = 0


@state
class MetricStage(NamedTuple):
    sheet: Sheet
    regret: Scalar  # the policy's own account

    def run(self, tape: Tape) -> None:
        if tape.reporting.value:
            self.sheet.ask(tape, tape.rounds.value - 1, self.regret.value)


@state
class CompiledCall(NamedTuple):
    """The user's function, with read-only views of the policy's state and of the sheet."""

    function: Any
    state: Any
    truth: Any
    answer: Array

    def run(self, tape: Tape) -> None:
        if not store_numbers(self.function(self.state, self.truth), self.answer):
            raise BadAnswer


@state
class PythonCall(NamedTuple):
    """The same, for a policy in plain Python."""

    player: Any  # PythonObject
    callback: int
    shows_basis: int
    reply: Integers
    answer: Array

    def run(self, tape: Tape) -> None:
        turn = tape.turn(0, tape.key(POLICY_STREAM))
        call_python(self, 0, 0, turn, tape.replicate.value, 0.0, self.answer)

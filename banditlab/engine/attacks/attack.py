"""An adaptive attack under way. It has memory of its own, since it may be added at any round."""

from typing import Any, NamedTuple

import numpy as np

from banditlab.base.checks import LARGEST
from banditlab.compiler.arena import Arena, Layout, Snapshot
from banditlab.compiler.calls import as_real
from banditlab.compiler.entry import Entry, entry
from banditlab.compiler.errors import KernelError, definition, locate
from banditlab.engine.attacks.stages import AttackStage, BadLie, attack_round
from banditlab.engine.tape import Tape
from banditlab.envs.events import Corrupt
from banditlab.policies.errors import users_methods
from banditlab.policies.python_bridge import PythonRaised


class AttackSnapshot(NamedTuple):
    event: Corrupt
    copies: Snapshot


def attack_code(event: Corrupt, layout: Layout, tape_type: Any) -> Entry:
    return entry(attack_round, layout.types[0], tape_type, type(event.attacker).__name__)


class Attack:
    """One copy of the attacker and of its account for each policy and replicate."""

    def __init__(
        self,
        event: Corrupt,
        starts: list[Layout],
        labels: list[str],
        replicates: int,
        tape_type: Any,
    ) -> None:
        """`starts` holds one first layout for all replicates, or one for each."""
        self.event, self._labels, self._replicates, layout = event, labels, replicates, starts[0]
        self._stage: AttackStage = layout.states[0]
        self.arena = Arena(layout, len(self._labels) * self._replicates)
        for replicate, own in enumerate(starts[1:], 1):
            for label in self._labels:
                who = type(event.attacker).__name__
                self.arena.start_copy_as(self._copy(label, replicate), own, who)
        for cell in (self._stage.account.budget, self._stage.account.left):
            self.arena.view(cell)[:] = event.budget
        self._code = attack_code(event, layout, tape_type)

    def where(self, label: str) -> tuple[int, int, int]:
        """What this policy's `AttackLink` needs in order to find its copies."""
        first = self.arena.address(0, self._copy(label, 0))
        return self._code.address, first, self.arena.words.strides[0]

    def snapshot(self) -> AttackSnapshot:
        return AttackSnapshot(self.event, self.arena.snapshot())

    def has_failed(self, label: str, replicate: int) -> bool:
        return bool(self.arena.view(self._stage.busy)[self._copy(label, replicate)])

    def explain(self, error: Exception, label: str, tape: Tape) -> BaseException:
        """The exception to show for the attacker's `error`. `tape` is a Python copy."""
        who, i = type(self.event.attacker).__name__, tape.cursor.value // 2
        when = f"in round {tape.start.value + i + 1}, against {label}"
        if isinstance(error, PythonRaised):
            original = error.original()
            original.add_note(f"Raised by {who} {when}.")
            return original
        bad = f"corrupt must return a finite number, at most {LARGEST:g} in size, on every path"
        cause = bad if isinstance(error, BadLie) else str(error) or type(error).__name__
        stage = self.arena.rebuild(self._stage, self._copy(label, tape.replicate.value))
        return KernelError(f"{who} failed {when}: {cause}{_failing_line(stage, tape, i)}")

    def _copy(self, label: str, replicate: int) -> int:
        return self._labels.index(label) * self._replicates + replicate


def _failing_line(stage: AttackStage, tape: Tape, i: int) -> str:
    """Compiled code keeps no line numbers, so the round is tried again in Python."""
    if not (methods := users_methods(stage)):
        return ""
    with np.errstate(over="ignore"):
        arguments = stage.round_view(tape, i), int(tape.arms[i]), float(tape.rewards[i])
    where = locate(
        lambda: stage.attack.attacker.corrupt(*arguments),
        methods,
        lambda seen: not abs(as_real(seen)) <= LARGEST,
    )
    return f"\nSee {where or definition(methods[0])}"

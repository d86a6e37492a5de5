"""Which replicate the panels show: one by its number, or whichever has a rank in the regret."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from banditlab.results.kinds import RegretKind
from banditlab.results.result import Result

WORST, MEDIAN, ALL = "worst", "median", "all"


class WorstFor(NamedTuple):
    label: str


ReplicateChoice = int | str | WorstFor
"""`WORST` and `MEDIAN` rank the total regret of the policies shown. `ALL` shows every regret."""


def chosen_replicate(
    choice: ReplicateChoice, result: Result, labels: Sequence[str], kind: RegretKind
) -> int:
    """The number of the replicate that `choice` stands for at the result's last round."""
    if isinstance(choice, int):
        return choice
    if isinstance(choice, WorstFor):
        labels = [choice.label]
    if choice == ALL or not labels or not result.t:
        return 0
    if not result.has(kind):
        kind = "regret"
    regrets = np.sum([result.final(label, kind) for label in labels], axis=0)
    if choice == MEDIAN:
        return int(np.argsort(regrets, kind="stable")[(len(regrets) - 1) // 2])
    return int(regrets.argmax())

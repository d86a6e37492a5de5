"""For policies that need the same actions in every round, and meet them in the first."""

from typing import NamedTuple

from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import state
from banditlab.kernels.design import Span, new_span
from banditlab.kernels.linalg import assign_matrix
from banditlab.problem.turn import Turn


@state
class FixedActions(NamedTuple):
    span: Span
    n_arms: Counter  # 0 before the first round

    def meet(self, turn: Turn) -> bool:
        """True in the first round, which fills in `span`. Later rounds must show the same."""
        known, differences = self.span.vectors, 0
        if not self.n_arms.value:
            self.n_arms.value = turn.n_arms
            assign_matrix(known, turn.actions, 1.0)
            self.span.restrict()
            return True
        for k in range(known.shape[0]):
            for i in range(known.shape[1]):
                differences += known[k, i] != turn.actions[k, i]
        if differences or self.n_arms.value != turn.n_arms:
            raise ValueError(
                "this policy needs the same actions, in the same order, in every round: for "
                "actions that change, use one such as LinUCB"
            )
        return False


def fixed_actions(n_arms: int, dim: int) -> FixedActions:
    return FixedActions(new_span(n_arms, dim), Counter())

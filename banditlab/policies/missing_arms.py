"""Which policies may play where some arms are not on offer."""

import inspect
from collections.abc import Mapping
from typing import Any

from banditlab.base.checks import AssumptionWarning
from banditlab.base.warn import warn
from banditlab.compiler.arena import PythonObject, walk
from banditlab.compiler.decorators import is_built_in
from banditlab.compiler.reach import Reach, names_in
from banditlab.policies.protocol import PolicyDescription


def check_takes_missing_arms(policies: Mapping[str, PolicyDescription]) -> None:
    if refusing := [label for label, one in policies.items() if not one.takes_missing_arms]:
        raise ValueError(
            f"{', '.join(refusing)} can't play where arms may be missing, having no standard "
            "form there: offer every arm, or use a policy such as UCB, ThompsonSampling, LinUCB "
            "or SquareCB"
        )


def misstates_propensities(label: str, first: Any) -> bool:
    """Warns if a user's policy draws among the arms on offer, but states chances among all arms.

    That is so if its code draws through the turn, and never looks at which arms are missing.
    """
    players = [part.value if isinstance(part, PythonObject) else part for part in walk(first)]
    for own in {type(one) for one in players if not is_built_in(type(one))}:
        if not hasattr(own, "propensity"):
            continue
        code = [x.__code__ for _, x in Reach(own) if inspect.isfunction(x) and not is_built_in(x)]
        names = {name for one in code for name in names_in(one)}
        if names & {"sample", "any_arm"} and not names & {"available", "n_missing"}:
            warn(
                f"{label} draws among the arms on offer, but its propensity never reads "
                "turn.available, so it counts as unknown in rounds with missing arms. Give those "
                "arms the probability 0, and let the others' add up to 1",
                AssumptionWarning,
            )
            return True
    return False

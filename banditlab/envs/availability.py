"""The argument `available=`: each arm is on offer with its own chance, independently of the others.

A round needs an arm, so the draw is conditioned on offering at least one.
"""

from typing import Annotated, Any

import numpy as np

from banditlab.base.arrays import Array
from banditlab.base.checks import counted, real_array, shown


def _chances(name: str, value: Any) -> Any:
    chances = real_array(name, value)
    if chances.ndim > 1 or (chances < 0).any() or (chances > 1).any() or not chances.any():
        raise ValueError(
            f"{name} must be each arm's chance of being offered, from 0 to 1 and not all 0, or "
            f"one chance for all arms, not {shown(value)}"
        )
    return chances if chances.ndim else float(chances)


Chances = Annotated[Any, _chances]


def offer_chances(available: Any, n_arms: Any) -> Array | None:
    """One chance for each arm; None if no arm is ever missing."""
    if available is None:
        return None
    if np.ndim(available) and len(available) != n_arms:
        raise ValueError(
            f"available has {counted(len(available), 'chance')} for {counted(n_arms, 'arm')}: "
            "give one number, or a list with one for each arm"
        )
    return np.full(n_arms, available) if np.min(available) < 1 else None


def chances_of_being_first(chances: Array) -> Array:
    """Each arm's chance, given that no earlier arm is on offer, and that some arm is."""
    with np.errstate(divide="ignore"):
        this_or_later = -np.expm1(np.cumsum(np.log1p(-chances)[::-1])[::-1])
    first = np.zeros(len(chances))
    np.divide(chances, this_or_later, out=first, where=chances > 0)
    first[np.flatnonzero(chances)[-1]] = 1.0  # whatever the rounding
    return first

"""A theorem's curve, ready to be drawn beside a policy's regret."""

from typing import NamedTuple

from banditlab.base.arrays import Array
from banditlab.results.kinds import RegretKind


class Overlay(NamedTuple):
    """A bound at each of a result's rounds; NaN where its assumptions no longer hold."""

    name: str
    values: Array
    up_to_constants: bool = False  # if so only its shape means anything, not its height
    kind: RegretKind = "regret"  # the regret that it bounds

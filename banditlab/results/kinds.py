"""The kinds of regret."""

from typing import Literal, get_args

from banditlab.base.checks import choice

RegretKind = Literal["regret", "hindsight_regret"]
KINDS: tuple[RegretKind, ...] = get_args(RegretKind)
NAMES = dict(zip(KINDS, ("dynamic regret", "hindsight regret"), strict=True))  # in tables and axes
CURVES = (*KINDS, "corruption")  # what a result holds for each policy, replicate and round


def checked_kind(kind: object) -> RegretKind:
    checked: RegretKind = choice("kind", kind, KINDS)
    return checked


def title_of(kind: str) -> str:
    """What tables call a kind of regret, or a metric."""
    return NAMES[checked_kind(kind)] if kind in KINDS else kind

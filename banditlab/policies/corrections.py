"""The algorithms that were corrected, so that a run stored before can say so when it goes on."""

from collections.abc import Mapping
from typing import Any

from banditlab.policies.round_order import Clock, InOrder, parts_of

_BEFORE_0_3 = ("0.1.0", "0.2.0")


def _corrected(part: Any, late: bool, unordered: bool) -> str | None:
    """What release 0.3.0 corrected in this part of a state."""
    if type(part).__name__ == "GLRKLUCBState" and part.test_every > 1:
        return "test_every now counts the rounds since each arm's own last test"
    if isinstance(part, Clock) and part.late and late:
        return "a late reward is now as old as the round that was played"
    if isinstance(part, InOrder) and part.late and unordered:
        return "late rewards are now read in the order of play"
    return None


def corrections(
    states: Mapping[str, Any], version: str, *, late: bool, unordered: bool
) -> dict[str, list[str]]:
    """Each correction since `version` that applies, with the labels of the states that it changes.

    The two flags say whether feedback comes late, and whether it may come out of order.
    """
    found: dict[str, list[str]] = {}
    for label, first in states.items() if version in _BEFORE_0_3 else ():
        for what in dict.fromkeys(_corrected(part, late, unordered) for part in parts_of(first)):
            if what:
                found.setdefault(what, []).append(label)
    return found


def described(found: dict[str, list[str]], version: str) -> str:
    each = "; ".join(f"for {', '.join(labels)}, {what}" for what, labels in found.items())
    return f"corrected since banditlab {version} stored this: {each}"

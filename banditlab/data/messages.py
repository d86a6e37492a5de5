"""Warnings and the wording that the messages about users' data share."""

from collections.abc import Iterable

from banditlab.base.checks import shown
from banditlab.base.warn import warn as warn_user


class DataWarning(UserWarning):
    """The data can be used, but the result may not mean what it seems to."""


class Report(tuple[str, ...]):
    """What was done to a table, one sentence an item. It prints as lines."""

    def __repr__(self) -> str:
        return "\n".join(self)


def warn(message: str) -> None:
    warn_user(message, DataWarning)


def listing(values: Iterable[object], most: int = 12) -> str:
    items = list(values)
    first = ", ".join(map(shown, items[:most]))
    return first if len(items) <= most else f"{first} and {len(items) - most:,} more"

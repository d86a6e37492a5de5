"""What stands in a result for a part that it doesn't have, and says why."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

_NOT_REPEATED = (
    "a function that it followed no longer returned the parameters that were played. Make the "
    "function depend on the round alone, or follow an array, and run again"
)


class UnknownHindsight(ValueError):
    """A run's best fixed map has no meaning, or can't be found."""

    def __init__(self, reason: str = "") -> None:
        super().__init__(reason)
        self.reason = reason or _NOT_REPEATED

    def __str__(self) -> str:
        return f"the hindsight regret of this run is unknown: {self.reason}"


class UnknownCurves(Mapping[str, Any]):
    """In place of `hindsight_regret`: it has the labels, and refuses their curves."""

    reason = _NOT_REPEATED

    def __init__(self, labels: Iterable[str], reason: str | None = None) -> None:
        self._labels, self.reason = list(labels), reason or self.reason

    def __getitem__(self, label: str) -> NoReturn:
        raise UnknownHindsight(self.reason)

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)


class UnrecordedPulls(dict[str, Any]):
    """In place of `pulls`, where they would not have fitted the record's budget."""

    def __missing__(self, label: str) -> NoReturn:
        raise KeyError(
            "pulls were not recorded, as they would take over 128 MiB a policy: pass "
            'traces=["pulls"], or name fewer rounds, as in record=[horizon]'
        )

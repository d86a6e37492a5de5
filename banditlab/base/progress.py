"""Long work: its progress bar, and what it keeps when Ctrl-C or an error ends it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

from banditlab.base.checks import flag
from banditlab.base.notice import CellLine, in_notebook, is_quiet

T = TypeVar("T")
SECONDS_BETWEEN_LOOKS = 0.1  # at a wish to stop, and at the bar
_SECONDS_BEFORE_BAR = 2.0


class ProgressBar:
    """Counts to `total` in a `with` block, unless the user's option `progress` is False.

    Work that is `often_short` gets its bar only once it has taken a while.
    """

    def __init__(self, total: int, unit: str, progress: Any, *, often_short: bool = False) -> None:
        self._total, self._unit, self._done = total, unit, 0
        self._shows = flag("progress", progress) and not is_quiet()
        self._due = time.monotonic() + often_short * _SECONDS_BEFORE_BAR
        self._bar: Any = None
        self._line = CellLine()

    def __enter__(self) -> Self:
        self.add(0)
        return self

    def add(self, count: int = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif self._shows and time.monotonic() >= self._due:
            from tqdm import tqdm

            style: dict[str, Any] = {
                "unit_scale": self._total > 9999,
                "leave": False,
                "miniters": 0,
            }
            if in_notebook():  # each bar has its own line, so none is placed under another
                style |= {"file": self._line, "position": 0, "ncols": 68}
            self._bar = tqdm(total=self._total, initial=self._done, unit=f" {self._unit}", **style)

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
            self._line.close()


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during long work. It stops a script as usual, and holds what was done as `result`."""

    result: Any


@contextlib.contextmanager
def keeping(
    finished: Callable[[], T | None], after_error: Callable[[T], object] = lambda result: True
) -> Iterator[None]:
    """An exception that ends the block holds `finished()` as `.result`, unless that is None.

    Ctrl-C always does, and an error if `after_error` finds the result worth having.
    """
    try:
        yield
    except KeyboardInterrupt:
        if (result := finished()) is None:
            raise
        stopped = Interrupted(_where_to_find(result))
        stopped.result = result
        raise stopped from None
    except Exception as error:
        if (result := finished()) is not None and after_error(result):
            vars(error)["result"] = result
            error.add_note(_where_to_find(result))
        raise


def _where_to_find(result: object) -> str:
    return f"This exception keeps {result!r} as .result (in a notebook: sys.last_value.result)."

"""Telling the user why nothing is happening yet."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any


def is_quiet() -> bool:
    """Whether notices and progress bars are off, as they must be in checked notebooks."""
    names = ("BANDITLAB_QUIET", "TQDM_DISABLE")
    return any(os.environ.get(name, "") not in ("", "0") for name in names)


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class CellLine:
    """A line of a cell's output, as a file in which each text takes the place of the last.

    It is no widget, which a saved notebook would reopen as an error.
    """

    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        if not (line := text.strip()):
            return
        if self._handle is None:
            display = sys.modules["IPython"].display.display
            self._handle = display({"text/plain": line}, raw=True, display_id=True)
        else:
            self._handle.update({"text/plain": line}, raw=True)

    def close(self) -> None:
        if self._handle is not None:
            self._handle.update({"text/plain": ""}, raw=True)


@contextlib.contextmanager
def notice(message: str) -> Iterator[None]:
    """Show a message: in a notebook while the block runs, elsewhere on standard error."""
    if is_quiet():
        yield
    elif in_notebook():
        with contextlib.closing(CellLine()) as line:
            line.write(message)
            yield
    else:
        print(message, file=sys.stderr, flush=True)
        yield

"""Telling the user why nothing is happening yet."""

import contextlib
import os
import sys
from collections.abc import Iterator


def is_quiet() -> bool:
    """Whether notices and progress bars are off, as they must be in checked notebooks."""
    names = ("BANDITLAB_QUIET", "TQDM_DISABLE")
    return any(os.environ.get(name, "") not in ("", "0") for name in names)


@contextlib.contextmanager
def notice(message: str) -> Iterator[None]:
    """Show a message: in a notebook while the block runs, elsewhere on standard error."""
    ipython = sys.modules.get("IPython")
    if is_quiet():
        yield
    elif ipython and hasattr(ipython.get_ipython(), "kernel"):
        shown = ipython.display.display({"text/plain": message}, raw=True, display_id=True)
        try:
            yield
        finally:
            shown.update({"text/plain": ""}, raw=True)
    else:
        print(message, file=sys.stderr, flush=True)
        yield

"""Refusing a request that can't fit, before it allocates."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil


def cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits on this process's Linux control group, and on each group above it.

    A container sets its own group's, but Slurm sets a parent's. psutil reads neither.
    """
    membership = root / "proc/self/cgroup"
    for line in membership.read_bytes().splitlines() if membership.exists() else ():
        _, controllers, path = line.decode(errors="surrogateescape").split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 1 has a tree for each controller, and version 2 has one for all.
        tree, file = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(ValueError, OSError):  # "max", or no such file
                yield int((root / "sys/fs/cgroup" / tree / folder / file).read_text())


@functools.cache
def available_bytes() -> int:
    """The machine's memory, or the limit of the container or the job."""
    return min([int(psutil.virtual_memory().total), *cgroup_limits(Path("/"))])


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    if n_bytes > available_bytes():
        raise MemoryError(
            f"{purpose} would take {n_bytes / 2**30:,.1f} GiB, and this machine has "
            f"{available_bytes() / 2**30:,.1f} GiB: {remedy}"
        )

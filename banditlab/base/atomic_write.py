"""Writing a file so that an older one is replaced only once the new one is whole."""

import contextlib
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from banditlab.base.checks import shown

PathLike = str | os.PathLike[str]


def file_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise TypeError(f'path must be a file\'s name, such as "run.npz", not {shown(path)}')
    file = Path(path).expanduser()
    if file.is_dir():
        raise IsADirectoryError(f"path {str(path)!r} is a folder: add a file's name to it")
    return file


def _identity(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A hidden draft to write to, which takes the place of `path` if the block ends well.

    The other drafts of that path are then removed. They were left by a killed process, or belong
    to a save that is still going on, which counts as overwritten by this one.
    """
    target = file_path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path {str(path)!r} lies in no existing folder: make it first")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise PermissionError(f"path {str(path)!r} may not be overwritten: choose another")
    # A digest, since the name itself may be as long as a name can be.
    prefix = f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}."
    draft, before = target.with_name(f"{prefix}{uuid.uuid4().hex}.draft"), _identity(target)
    spent = [draft]
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(target, draft)
        drafts = list(target.parent.glob(f"{prefix}*.draft"))
        try:
            draft.replace(target)
            spent = drafts
        except FileNotFoundError:
            if _identity(target) in (before, None):  # no other save has removed the draft
                raise
    except OSError as error:
        cause = error.strerror or error
        raise type(error)(error.errno, f"{cause}; nothing was saved", str(path)) from None
    finally:
        for leftover in spent:
            with contextlib.suppress(OSError):
                leftover.unlink()

"""Telling the files that this user saved from all others, much as Jupyter does with notebooks.

A signature is an HMAC under a secret that only the user can read. Where no such secret can be kept,
one that lasts as long as the process serves instead.
"""

import contextlib
import hmac
import os
import secrets
import stat
import sys
import tempfile
from pathlib import Path

_SECRET_BYTES = 32
_OF_THIS_PROCESS = secrets.token_bytes(_SECRET_BYTES)


def _secret_file() -> Path:
    if chosen := os.environ.get("BANDITLAB_SECRET_FILE"):
        return Path(chosen).expanduser()
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return Path(data, "banditlab", "secret").expanduser()


def _is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # where the user's folder is private already
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def _kept_secret() -> bytes | None:
    # `expanduser` raises a RuntimeError for a user who has no home.
    with contextlib.suppress(OSError, RuntimeError), _secret_file().open("rb") as file:
        secret = file.read(_SECRET_BYTES)
        if len(secret) == _SECRET_BYTES and _is_private(os.fstat(file.fileno())):
            return secret
    return None


def _new_secret() -> bytes | None:
    with contextlib.suppress(OSError, RuntimeError):
        path = _secret_file()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:  # readable by its owner alone
            draft.write(secrets.token_bytes(_SECRET_BYTES))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)  # whole or not at all, and never over another process's
    return _kept_secret()


def _signed(secret: bytes, text: str) -> str:
    return hmac.new(secret, text.encode(), "sha256").hexdigest()


def sign(text: str) -> str:
    return _signed(_kept_secret() or _new_secret() or _OF_THIS_PROCESS, text)


def is_own(signature: object, text: str) -> bool:
    """Whether `sign(text)` gave this user that signature."""
    if not (isinstance(signature, str) and signature.isascii()):
        return False
    known = filter(None, (_kept_secret(), _OF_THIS_PROCESS))
    return any(hmac.compare_digest(signature, _signed(secret, text)) for secret in known)

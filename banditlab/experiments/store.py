"""Finished scenarios: a folder with one file for each, named by its fingerprint."""

import functools
import os
from pathlib import Path

from banditlab.base.checks import shown
from banditlab.experiments.job import Played
from banditlab.results.instances import from_document, to_document
from banditlab.storage import archive
from banditlab.storage.codec import Encoder, decode


class PointStore:
    def __init__(self, folder: archive.PathLike) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise TypeError(f"store must be the path of a folder, not {shown(folder)}")
        self._folder = Path(folder).expanduser().absolute()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ValueError(
                f"store must be a folder, but {str(folder)!r} can't be made one ({error.strerror})"
            ) from None

    def read(self, key: str, shape: tuple[int, ...]) -> Played | None:
        """What was written under this key; None if nothing was, or if it is damaged."""
        try:
            with archive.opened(self._path(key), archive.MAX_BYTES) as file, file.checking():
                finals, curves = file.fetch(file.document["finals"]), file.document.get("curves")
                if file.document["key"] != key or finals.shape != shape:
                    return None
                read = functools.partial(decode, fetch=file.fetch)
                result = from_document(curves, read) if curves else None
                error, reason = file.document["common_error"], file.document.get("no_hindsight", "")
                return Played(finals, {}, result, float(error), str(reason))
        except (OSError, archive.BadFile):
            return None

    def write(self, key: str, played: Played) -> None:
        writer = archive.Writer()
        curves = played.result and to_document(played.result, Encoder(writer.keep))
        document = {"key": key, "finals": writer.keep(played.finals), "curves": curves}
        hindsight = {"common_error": played.common_error, "no_hindsight": played.no_hindsight}
        writer.write(self._path(key), document | hindsight)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.point"

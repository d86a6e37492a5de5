"""The container: a zip of one JSON document and NumPy arrays, as `numpy.savez` makes them."""

import contextlib
import hashlib
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from banditlab._version import __version__
from banditlab.base.atomic_write import PathLike as PathLike
from banditlab.base.atomic_write import file_path, replacing
from banditlab.base.checks import shown
from banditlab.base.warn import warn
from banditlab.storage import signature
from banditlab.storage.codec import DTYPES, UnknownName

FORMAT = 3
MAX_BYTES = 2 << 30
MAX_DEPTH = 100  # of lists and objects in the JSON, where a wrapper takes two levels
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_DOCUMENT = "banditlab.json"
_JSON_WEIGHT = 32  # parsed JSON takes up to this many times its size in memory
_CHUNK = 1 << 20
# What the readers of zip, npy and JSON raise on bad bytes, and our own code on bad contents.
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError)
_CONTENT_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class BadFile(ValueError):
    """A file is damaged, edited, foreign, too new or too large."""


def _digest(array: NDArray[Any]) -> str:
    digest = hashlib.sha256(f"{array.dtype.str}{list(array.shape)}".encode())
    digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    sizes = sum(member.file_size for member in archive.infolist())
    return sizes + (_JSON_WEIGHT - 1) * archive.getinfo(_DOCUMENT).file_size


def _document_digest(document: dict[str, Any], *left_out: str) -> str:
    rest = {key: value for key, value in document.items() if key not in ("digest", *left_out)}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def _too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(MAX_DEPTH):
        contents = (part.values() if isinstance(part, dict) else part for part in level)
        level = [item for items in contents for item in items if isinstance(item, dict | list)]
    return bool(level)


class Writer:
    """Collects arrays with `keep`, and then writes them with the document that names them."""

    def __init__(self) -> None:
        self._arrays: dict[str, NDArray[Any]] = {}
        self.digests: dict[str, str] = {}

    def keep(self, array: NDArray[Any]) -> str:
        name = f"array_{len(self._arrays)}"
        self._arrays[name] = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        self.digests[name] = _digest(self._arrays[name])
        return name

    def write(self, path: PathLike, contents: dict[str, Any], *, signed: bool = False) -> None:
        """`signed` vouches that this user's compiled code may take the file's state unchecked."""
        document = {"format": FORMAT, "version": __version__, **contents, "sha256": self.digests}
        if _too_deep(document):
            raise ValueError(f"this run is {_TOO_DEEP}, so nothing was saved: use fewer wrappers")
        if signed:
            document["signature"] = signature.sign(_document_digest(document))
        document["digest"] = _document_digest(document)
        with (
            replacing(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            with archive.open(_DOCUMENT, "w", force_zip64=True) as member:
                member.write(json.dumps(document, allow_nan=False).encode())
            for name, array in self._arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
            size = _unpacked_size(archive)
        if size > MAX_BYTES:
            warn(f"the file is large: open it with bl.load(path, max_bytes={size:_})")


class Reader:
    """An open file. Read it under `checking`, which reports any error as a `BadFile`."""

    def __init__(self, file: IO[bytes], name: str, max_bytes: int) -> None:
        self.name, self._room = name, max_bytes
        self.document: dict[str, Any] = {}
        if file.read(2) != b"PK":
            raise self._foreign() if file.tell() else BadFile(f"{name} is empty: it holds no run")
        with self.checking():
            self._archive = zipfile.ZipFile(file)
            if _DOCUMENT not in self._archive.namelist():
                raise self._foreign()
            if (size := _unpacked_size(self._archive)) > max_bytes:
                raise BadFile(
                    f"{name} would unpack to {size:,} bytes, past the limit of {max_bytes:,}: "
                    f"if you trust it and have the memory, pass max_bytes={size:_}"
                )
            with self._member(_DOCUMENT) as (member, size):
                self.document = dict(json.loads(member.read(size)))
            if type(number := self.document["format"]) is not int or number < 1:
                raise ValueError(f"its format is {shown(number)}")
            if number > FORMAT:
                raise self._newer(f"it has format {number}, and this release reads up to {FORMAT}")
            if _too_deep(self.document):
                raise RecursionError
            self._check_digest()

    def _check_digest(self) -> None:
        if "digest" not in self.document and self.document.get("version") == "0.1.0":
            return  # that release wrote none
        if self.document.get("digest") != _document_digest(self.document):
            raise BadFile(
                f"{self.name} was edited after it was saved ({_DOCUMENT} fails its checksum): "
                "open the original, or save the run again"
            )

    def is_own(self) -> bool:
        """Whether this user signed the document, and so the checksums of its arrays too."""
        digest = _document_digest(self.document, "signature")
        return signature.is_own(self.document.get("signature"), digest)

    def _foreign(self) -> BadFile:
        return BadFile(
            f"{self.name} is not a banditlab file: bl.load opens what the save methods "
            "write (if it was zipped or compressed since, unpack it; for tables, see bl.data)"
        )

    def _newer(self, reason: str) -> BadFile:
        version = shown(self.document.get("version"))
        return BadFile(
            f"{self.name} needs a newer banditlab: {reason}. It was saved by version {version}, "
            f"and this is {__version__}: upgrade to open it"
        )

    @contextlib.contextmanager
    def checking(self, but: type[Exception] = BadFile) -> Iterator[None]:
        try:
            yield
        except (BadFile, but):
            raise
        except RecursionError:
            raise BadFile(f"{self.name} is {_TOO_DEEP}: no saved run is") from None
        except UnknownName as error:
            raise self._newer(str(error)) from None
        except (*_READ_ERRORS, *_CONTENT_ERRORS) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            cause = "it is cut short" if cause in ("", "File is not a zip file") else cause
            raise BadFile(
                f"{self.name} is damaged ({cause[:200]}): copy it again, or save the run again"
            ) from None

    @contextlib.contextmanager
    def _member(self, name: str) -> Iterator[tuple[IO[bytes], int]]:
        info = self._archive.getinfo(name)
        self._room -= info.file_size  # counted at each use, as one array might be named often
        # Other methods of compression can't be unpacked a bounded piece at a time.
        if self._room < 0 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name!r} is not packed as banditlab packs it")
        with self._archive.open(info) as member:
            yield member, info.file_size

    def fetch(self, name: str) -> NDArray[Any]:
        with self._member(f"{name}.npy") as (member, size):
            np.lib.format.read_magic(member)
            try:
                shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
            except Exception:  # NumPy lets its tokenizer's errors through
                raise ValueError(f"{name!r} has no readable header") from None
            n_bytes = math.prod(shape) * dtype.itemsize
            if dtype.name not in DTYPES or fortran or n_bytes != size - member.tell():
                raise ValueError(f"{name!r} is not the array of numbers that it should be")
            raw = np.empty(n_bytes, np.uint8)
            for start in range(0, n_bytes, _CHUNK):
                raw[start : start + _CHUNK] = np.frombuffer(member.read(_CHUNK), np.uint8)
        array = raw.view(dtype).reshape(shape)
        if _digest(array) != self.document["sha256"][name]:
            raise ValueError(f"{name!r} fails its checksum")
        return array.astype(dtype.name, copy=False)


@contextlib.contextmanager
def opened(path: PathLike, max_bytes: int) -> Iterator[Reader]:
    with file_path(path).open("rb") as file:
        yield Reader(file, repr(os.fspath(path)), max_bytes)

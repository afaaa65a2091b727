"""Paths and URLs, taken literally: `[`, `*` and `?` are plain characters here. A location shows no credentials."""

import operator
import os
import re
import stat
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial, reduce
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem

from .credentials import redact, refuse_misplaced_password, secrets_in
from .retries import unreadable, with_retries

T = TypeVar("T")
R = TypeVar("R")

PRIVATE, SHARED = 0o600, 0o666
_TEMPORARY = re.compile(r"(^|/)\.([^/]+)\.[0-9a-f]{32}\.partial$")
_REQUESTS_IN_FLIGHT = 32
_FILES_JUDGED = 100
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "created", "Last-Modified")
# fsspec's "simplecache::s3://bucket" and "zip://x.csv::a.zip". Any other "::" is part of a name.
_CHAIN = re.compile(r"::\w+://|^(zip|tar)://|^\w+cache::")
_COLONS = "\ue000"  # A private character, which stands for "::" while fsspec parses a path.


class Stamp(NamedTuple):
    """What tells one version of a file from another."""

    size: int
    version: str | None  # an ETag or a time, where the storage has one

    @classmethod
    def of(cls, details: dict[str, Any]) -> "Stamp":
        version = next((details[key] for key in _VERSION_KEYS if details.get(key) is not None), None)
        if isinstance(version, datetime):
            version = version.timestamp()
        return cls(details.get("size") or 0, None if version is None else str(version).strip('"'))


@dataclass(frozen=True)
class Location:
    fs: Any = field(repr=False)
    path: str

    @classmethod
    def of(cls, url: "str | os.PathLike[str] | Location", storage_options: dict[str, Any] | None = None) -> "Location":
        if isinstance(url, Location):
            return url
        if isinstance(url, fsspec.FSMap):
            return cls(url.fs, url.root)
        text = os.fspath(url)
        refuse_misplaced_password(text)
        if not _CHAIN.search(text):
            text = text.replace("::", _COLONS)
        fs, path = fsspec.core.url_to_fs(text, **storage_options or {})
        return cls(fs, path.replace(_COLONS, "::").rstrip("/") or "/")

    def __repr__(self) -> str:
        return self.path if self.is_local else redact(self.fs.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path.removesuffix('/')}/{name}")

    def at(self, path: str) -> "Location":
        return replace(self, path=path)

    @property
    def path_without_query(self) -> str:
        return self.path.partition("?")[0] if self.is_http else self.path

    @property
    def name(self) -> str:
        return self.path_without_query.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        """The folder that holds this. Its path is empty above a bucket, and above the root of a disk."""
        folder, slash, name = self.path.rpartition("/")
        return self.at(folder or (slash if name else ""))

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def is_http(self) -> bool:
        return self.path.startswith(("http://", "https://"))

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this location or lies inside it."""
        if type(self.fs) is not type(other.fs):
            return False
        if self.is_local:
            return Path(other.path).resolve().is_relative_to(Path(self.path).resolve())
        return PurePosixPath(other.path).is_relative_to(self.path)

    # Errors

    def explain(self, error: BaseException) -> str:
        """Return the first line of an error from this file system, without credentials."""
        text = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        for secret in secrets_in(self.fs.storage_options):
            text = text.replace(secret, "***")
        return redact(text)

    def unreadable(self, error: BaseException) -> str:
        return unreadable(self, self.explain(error))

    def unwritable(self, error: BaseException) -> str:
        return f"Cannot write to {self}: {self.explain(error)}"

    # Reading. Only absence is taken for absence: fsspec's own `exists` says the same of an expired token.

    def _look(self, call: Callable[[], T]) -> T | None:
        self.fs.invalidate_cache()  # Workers and other programs write behind fsspec's cache of listings.
        try:
            return with_retries(call, self.unreadable)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _details(self) -> dict[str, Any] | None:
        return self._look(lambda: self.fs.info(self.path))

    def exists(self) -> bool:
        return self._details() is not None

    def is_file(self) -> bool:
        if self.is_local:
            return os.path.isfile(self.path)
        details = self._details()
        if details is None or details["type"] == "directory":
            return False
        # Some tools stand an empty object in for a folder.
        return self.is_http or bool(details["size"]) or not self.files()

    def stamp(self) -> Stamp | None:
        """Return the stamp of the file, or of the file that it links to. None if there is none."""
        if self.is_local:
            return _local_stamp(self.path)
        details = self._details()
        return None if details is None else Stamp.of(details)

    def stamps(self, paths: Collection[str]) -> dict[str, Stamp | None]:
        """Return the stamps of some files on this storage, by path."""
        return dict(zip(paths, self.map(_local_stamp if self.is_local else lambda path: self.at(path).stamp(), paths)))

    def entries(self) -> list[str]:
        """Return the names in a folder, which need not exist."""
        paths = [path.rstrip("/") for path in self._look(lambda: self.fs.ls(self.path, detail=False)) or ()]
        return [path.rpartition("/")[2] for path in paths if path != self.path]

    def files(self) -> dict[str, Stamp]:
        """Return the stamp of every file below a folder, by path."""
        if self.is_local:
            return {path: _local_stamp(path) or Stamp(0, None) for path in _walk(self.path, follow_links=True)}
        prefix = (self / "").path
        found = self._look(lambda: self.fs.find(prefix, detail=True)) or {}
        return {
            path: Stamp.of(details)
            for path, details in found.items()
            if path.startswith(prefix) and not path.endswith("/")
        }

    def file_names(self) -> list[str]:
        """Return the names, relative to this folder, of all files below it. A link counts as a file."""
        paths = _walk(self.path, follow_links=False) if self.is_local else self.files()
        return sorted(path.removeprefix((self / "").path) for path in paths)

    def readers(self) -> int:
        """Return the permission bits for new files, with none for those who may not read this file or folder."""
        if not (self.is_local and self.exists()):
            return SHARED
        paths = [self.path, *islice(_walk(self.path, follow_links=True), _FILES_JUDGED)]
        common = reduce(operator.and_, (os.stat(path).st_mode for path in paths if os.path.exists(path)))
        return PRIVATE | (0o060 if common & stat.S_IRGRP else 0) | (0o006 if common & stat.S_IROTH else 0)

    def read(self, name: str) -> bytes | None:
        """Return the contents of a file in this folder, or None if there is none."""
        file = self / name
        return self._look(lambda: bytes(self.fs.cat_file(file.path)))

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Apply a function that waits on this storage. On a network, many calls are in flight at once."""
        if self.is_local:
            return [function(item) for item in items]
        with ThreadPoolExecutor(_REQUESTS_IN_FLIGHT, "daskclust-storage") as pool:
            return list(pool.map(function, items))

    # Writing

    def write(self, name: str, data: bytes, mode: int = SHARED) -> None:
        """Store a file below this folder, whole or not at all. On a disk it gets `mode`, less the user's umask."""
        file = self / name
        if not self.is_local:  # An object appears only once it is complete.
            with_retries(lambda: self.fs.pipe_file(file.path, data), file.unwritable)
            return
        os.makedirs(file.parent.path, exist_ok=True)
        temporary = (file.parent / f".{file.name}.{uuid.uuid4().hex}.partial").path
        try:
            with open(temporary, "xb", opener=partial(os.open, mode=mode)) as opened:
                opened.write(data)
                opened.flush()
                os.fsync(opened.fileno())
            os.replace(temporary, file.path)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise

    def create(self, data: bytes) -> None:
        """Store this file only if there is none. Of several who try at once, all but one get `FileExistsError`."""
        if not self.is_local:
            with_retries(lambda: self.fs.pipe_file(self.path, data, mode="create"), self.unwritable)
            return
        os.makedirs(self.parent.path, exist_ok=True)
        with open(self.path, "xb") as opened:
            opened.write(data)

    def put_at(self, target: "Location") -> None:
        """Make this file appear whole at `target`. A disk moves it, unless it has already. A store copies it."""
        if not self.is_local:
            with_retries(lambda: self.fs.cp_file(self.path, target.path), target.unwritable)
        elif self.is_file():
            os.makedirs(target.parent.path, exist_ok=True)
            os.replace(self.path, target.path)

    def delete(self, names: Iterable[str]) -> None:
        """Delete files below this folder, by their literal names. fsspec's own `rm` would expand wildcards."""

        def delete_one(file: Location) -> None:
            with suppress(FileNotFoundError):
                with_retries(lambda: (os.unlink if self.is_local else self.fs.rm_file)(file.path), file.unwritable)

        self.map(delete_one, [self / name for name in names])


def remove_if_empty(folder: str) -> None:
    """Remove a local folder and those below it, as far as they hold no files."""
    with suppress(FileNotFoundError, NotADirectoryError):
        with os.scandir(folder) as listing:
            inner = [entry.path for entry in listing if entry.is_dir(follow_symlinks=False)]
        for each in inner:
            remove_if_empty(each)
        if not os.listdir(folder):
            os.rmdir(folder)


def written_name(name: str) -> str:
    """Return the name of a file, or for the temporary file of a write that was killed, the name that it was to get."""
    return _TEMPORARY.sub(r"\1\2", name)


def _local_stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Stamp(status.st_size, str(status.st_mtime_ns))


def _walk(folder: str, follow_links: bool) -> Iterator[str]:
    """Yield the files below a local folder. A link that is not followed counts as a file."""
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        if not entry.is_dir(follow_symlinks=follow_links):
            yield entry.path.replace(os.sep, "/")
        elif not (entry.is_symlink() and Path(folder).resolve().is_relative_to(Path(entry.path).resolve())):
            yield from _walk(entry.path, follow_links)  # A link to a folder above would never end.

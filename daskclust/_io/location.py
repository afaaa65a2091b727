"""Paths and URLs. A location shows itself without credentials."""

import os
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from .retries import unreadable

_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?'\"]*\?)[^\s'\"]*=[^\s'\"]*")


def redact(text: str) -> str:
    """Hide the user, password and query of every URL in a text."""
    return _QUERY.sub(r"\1***", _USER.sub("***@", text))


def _secrets(options: Any) -> Iterator[str]:
    for name, value in options.items() if isinstance(options, dict) else ():
        if isinstance(value, str) and len(value) > 3 and not re.search("endpoint|region|cache", str(name)):
            yield value
        yield from _secrets(value)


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
        fs, path = fsspec.core.url_to_fs(os.fspath(url), **storage_options or {})
        return cls(fs, path.rstrip("/") or "/")

    def __repr__(self) -> str:
        return self.path if self.is_local else redact(self.fs.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path}/{name}")

    def at(self, path: str) -> "Location":
        return replace(self, path=path)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return self.at(self.path.rpartition("/")[0])

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def explain(self, error: BaseException) -> str:
        """Return the first line of an error from this file system, without credentials."""
        text = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        for secret in _secrets(self.fs.storage_options):
            text = text.replace(secret, "***")
        return redact(text)

    def unreadable(self, error: BaseException) -> str:
        return unreadable(self, self.explain(error))

    def unwritable(self, error: BaseException) -> str:
        return f"Cannot write to {self}: {self.explain(error)}"

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this location or lies inside it."""
        if type(self.fs) is not type(other.fs):
            return False
        if self.is_local:
            return Path(other.path).resolve().is_relative_to(Path(self.path).resolve())
        return PurePosixPath(other.path).is_relative_to(self.path)

    # Workers and other programs write behind fsspec's cache of listings, so these never use it.

    def exists(self) -> bool:
        self.fs.invalidate_cache()
        return bool(self.fs.exists(self.path))

    def entries(self) -> list[str]:
        """Return the names in a folder, which need not exist."""
        if not self.exists():
            return []
        paths = [path.rstrip("/") for path in self.fs.ls(self.path, detail=False)]
        return [path.rpartition("/")[2] for path in paths if path != self.path]

    def files(self) -> dict[str, dict[str, Any]]:
        """Return the details of every file here or below, by path."""
        self.fs.invalidate_cache()
        found: dict[str, dict[str, Any]] = self.fs.find(self.path, detail=True)
        for path, details in list(found.items()):
            if details.get("islink") and os.path.isdir(path):
                found |= self.at(path + "/.").files()
                del found[path]
        return {path.replace("/./", "/"): details for path, details in found.items()}

    def remove(self) -> None:
        if self.exists():
            self.fs.rm(self.path, recursive=True)

    def read(self, name: str) -> bytes | None:
        file = self / name
        return bytes(self.fs.cat_file(file.path)) if file.exists() else None

    def write(self, name: str, data: bytes) -> None:
        """Store a file whole or not at all."""
        if not self.is_local:
            self.fs.pipe_file((self / name).path, data)  # An object appears only once it is complete.
            return
        os.makedirs(self.path or "/", exist_ok=True)
        temporary = (self / f".{name}.{uuid.uuid4().hex}.partial").path
        with open(temporary, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, (self / name).path)


def stamps(files: dict[str, dict[str, Any]]) -> list[str]:
    """Describe files so that rewriting one changes the description."""
    marks = ("ETag", "etag", "generation", "mtime", "created")
    return [
        f"{path} {details['size']} {next((details[mark] for mark in marks if mark in details), '')}"
        for path, details in sorted(files.items())
    ]

"""One module a format. Each lists in `FORMATS` how its data is recognised, and how that becomes a source."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..location import Location
from ..snapshot import Snapshot
from ..source import Request, Source

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Files(NamedTuple):
    """The data files of one input, in the order of their rows."""

    title: str
    origins: Sequence[Location]  # what no output may touch
    snapshot: Snapshot
    base: str  # the folder that their names are given relative to
    is_folder: bool  # whether the user named that folder, so that hive keys start below it

    @property
    def locations(self) -> list[Location]:
        return [self.snapshot.root.at(path) for path in self.snapshot.stamps]

    def relative_name(self, file: Location) -> str:
        return file.path_without_query.removeprefix(self.base).removeprefix("/")

    def hive_keys(self, file: Location) -> dict[str, str | None]:
        """Return the keys of the folders named `key=value`. Values stay text, so that `01` is not turned into 1."""
        folders = file.path_without_query.removeprefix(self.base if self.is_folder else "").split("/")[:-1]
        pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
        return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


class ObjectFormat(NamedTuple):
    """A kind of Python object."""

    recognises: Callable[[Any], bool]
    open: Callable[[Any, Request], Source]


class FolderFormat(NamedTuple):
    """A store that is a whole folder."""

    recognises: Callable[[Location], bool]
    open: Callable[[Location, Request], Source]


class FileFormat(NamedTuple):
    """A kind of file. One whose name says nothing is recognised by its first bytes."""

    name: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...]
    open: Callable[[Files, Request], Source]


def instance_of(module: str, *classes: str) -> Callable[[Any], bool]:
    """Return `isinstance` for some classes, which does not import a library that the user has not."""

    def recognises(data: Any) -> bool:
        kinds = tuple(getattr(sys.modules.get(module), name, ()) for name in classes)
        return isinstance(data, kinds)

    return recognises

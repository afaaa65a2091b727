"""Checkpoints: a journal of merged results. Resuming replays them through the algorithm, which cannot tell."""

import json
import re
import threading
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from . import archive

FORMAT = 2
MANIFEST = "checkpoint.json"
_ENTRY = re.compile(r"pass-[0-9a-f]{32}\.npz")


class CheckpointError(ValueError):
    """A checkpoint belongs to other data or other parameters, or is damaged.

    Repeat the call that made the checkpoint, or give an empty folder to start again.
    """


class OtherJobError(CheckpointError):
    """A checkpoint is whole, and belongs to other data or other parameters."""


class Folder(Protocol):
    def names(self) -> list[str]: ...

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, data: bytes) -> None:
        """Store a file whole or not at all."""

    def delete(self, names: list[str]) -> None: ...


class _Manifest(NamedTuple):
    format: int
    seed: int
    identity: dict[str, str]
    passes: list[str]  # Each is recorded here before it is written, and no other file is ever deleted.


class Journal:
    """The results so far of the run that `identity` describes, and the seed that it began with."""

    def __init__(self, folder: Folder, identity: dict[str, str], seed: int) -> None:
        self._folder, self.replayed = folder, 0
        stored = _read_manifest(folder)
        self.is_resumed, self._writing = stored is not None, threading.Lock()  # Jobs end on several threads.
        if stored is None:
            self._manifest = _Manifest(FORMAT, seed, identity, [])
            return
        # Format 1 left options, masks and the targets of links out of the data's identity, so that proves nothing.
        # Its passes have names that are never asked for, and so are computed again.
        compared = ["parameters"] if stored.format == 1 else identity
        if other := [what for what in compared if stored.identity.get(what) != identity[what]]:
            raise self.other_job(" and ".join(other))
        self._manifest = stored._replace(format=FORMAT, identity=identity)

    @property
    def seed(self) -> int:
        return self._manifest.seed

    def other_job(self, what: str) -> OtherJobError:
        return OtherJobError(
            f"The checkpoint in {self._folder} was made with other {what}. "
            "Delete it, or use another folder, to start again."
        )

    def read(self, key: Any) -> Any:
        """Return the result that was stored under a key, or None."""
        name = _name_of(key)
        if name in self._manifest.passes and (stored := self._folder.read(name)):
            with suppress(*archive.DAMAGE):  # A damaged result can be computed again.
                return archive.loads(stored)
        return None

    def write(self, key: Any, result: Any) -> None:
        name = _name_of(key)
        with self._writing:
            if name not in self._manifest.passes:
                self._manifest.passes.append(name)
                self._folder.write(MANIFEST, json.dumps(self._manifest._asdict()).encode())
        self._folder.write(name, archive.dumps(result))


def remove_checkpoint(folder: Folder) -> None:
    """Delete the files that a checkpoint has recorded, and last of all that record."""
    stored = _read_manifest(folder)
    folder.delete([] if stored is None else stored.passes)
    folder.delete([MANIFEST])


def _name_of(key: Any) -> str:
    return f"pass-{archive.digest(key)[:32]}.npz"


def _read_manifest(folder: Folder) -> _Manifest | None:
    text = folder.read(MANIFEST)
    if text is None:
        return None
    try:
        stored = json.loads(text)
    except ValueError:
        stored = None
    match stored:
        case {"format": int(version), "seed": _, "identity": _} if version > FORMAT:
            raise CheckpointError(f"The checkpoint in {folder} was written by a newer daskclust. Upgrade to resume.")
        case {"format": 1, "seed": int(seed), "identity": dict(identity)} if seed >= 0:
            return _Manifest(1, seed, identity, list(filter(_ENTRY.fullmatch, folder.names())))
        case {"format": 2, "seed": int(seed), "identity": dict(identity), "passes": list(names)} if seed >= 0:
            return _Manifest(2, seed, identity, [name for name in map(str, names) if _ENTRY.fullmatch(name)])
    raise CheckpointError(
        f"{folder}/{MANIFEST} is damaged, or was not written by daskclust. Delete it, or use another folder."
    )

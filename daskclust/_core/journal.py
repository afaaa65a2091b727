"""Checkpoints: a journal of merged results. Resuming replays them through the algorithm, which cannot tell."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from . import archive

FORMAT = 1
MANIFEST = "checkpoint.json"


class CheckpointError(ValueError):
    """A checkpoint belongs to other data or other parameters."""


class Folder(Protocol):
    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, data: bytes) -> None:
        """Store a file whole or not at all."""


class Journal:
    """The results so far of the run that `identity` describes, and the seed that it began with."""

    def __init__(self, folder: Folder, identity: dict[str, str], seed: int) -> None:
        self._folder, self.replayed = folder, 0
        self._manifest = {"format": FORMAT, "seed": seed, "identity": identity}
        stored = folder.read(MANIFEST)
        self._is_resumed = self._has_manifest = stored is not None
        if stored is not None:
            self._manifest = json.loads(stored)
            if self._manifest["format"] > FORMAT:
                raise CheckpointError(
                    f"The checkpoint in {folder} was written by a newer daskclust. Upgrade to resume."
                )
            other = [what for what, value in identity.items() if self._manifest["identity"].get(what) != value]
            if other:
                raise CheckpointError(
                    f"The checkpoint in {folder} was made with other {' and '.join(other)}. "
                    "Delete it, or use another folder, to start again."
                )

    @property
    def seed(self) -> int:
        return int(self._manifest["seed"])  # type: ignore[call-overload]

    def recall(self, question: Any, compute: Callable[[], Any]) -> Any:
        """Return the stored result that answers `question`. If there is none, compute one and store it."""
        # The same run asks something else only where rounding differs, as on another type of CPU.
        name = f"pass-{archive.digest(question)[:32]}.npz"
        if self._is_resumed and (stored := self._folder.read(name)):
            with suppress(*archive.DAMAGE):  # A damaged result can be computed again.
                result = archive.loads(stored)
                self.replayed += 1
                return result
        result = compute()
        if not self._has_manifest:
            self._folder.write(MANIFEST, json.dumps(self._manifest).encode())
            self._has_manifest = True
        self._folder.write(name, archive.dumps(result))
        return result

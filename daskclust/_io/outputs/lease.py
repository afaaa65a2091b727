"""The record of an output that is being written. Whoever holds it is that output's only writer."""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from typing import Any

import psutil

from ..location import Location, written_name

FORMAT = 1
_HEARTBEAT_SECONDS = 5.0
_SILENCE_SECONDS = 30.0  # A holder on another machine that is silent for so long is taken to be dead.
_CREATION_SECONDS = 1.0  # A record is empty for a moment while it is made, or for good if its maker was killed.
_POLL_SECONDS = 0.2

_held_here: set[str] = set()  # Other processes can only ask whether this one lives. It knows which leases it holds.


class Lease:
    """A JSON file with its holder, and with `state`, which outlives a holder that is killed."""

    def __init__(self, file: Location, title: object) -> None:
        self.file, self._title = file, title
        self.state: dict[str, Any] = {}
        self._id, self._beats = uuid.uuid4().hex, 0
        self._saving, self._released = threading.Lock(), threading.Event()
        self._heart = threading.Thread(target=self._beat, name="daskclust-lease", daemon=True)

    def acquire(self) -> None:
        """Become the holder, or raise `FileExistsError` if another run is at work."""
        _held_here.add(self._id)
        try:
            with suppress(FileExistsError):
                self.file.create(self._encoded(is_held=True))
            if (found := self._read()) is None or not self._is_mine(found):
                self._take_over(found)
        except BaseException:
            _held_here.discard(self._id)
            raise
        self._heart.start()

    def save(self) -> None:
        """Store `state`. A run whose lease was taken over gets an error, and so changes nothing more."""
        with self._saving:
            self.require_held()
            self._write(is_held=True)

    def release(self) -> None:
        """Stop being the holder. The file stays only if it has any state."""
        self._released.set()
        try:
            self._heart.join()
            if not self._is_mine(self._read()):
                return
            if any(self.state.values()):
                self._write(is_held=False)
                return
            folder = self.file.parent
            leftovers = [name for name in folder.entries() if written_name(name) != name] if folder.is_local else []
            folder.delete(name for name in leftovers if written_name(name) == self.file.name)
            folder.delete([self.file.name])
        finally:
            _held_here.discard(self._id)

    def _take_over(self, found: dict[str, Any] | None) -> None:
        if found is None or self._is_at_work(found):
            raise self._busy()
        self.state = found.get("state", {})
        self._write(is_held=True)
        self.require_held()

    def _is_at_work(self, found: dict[str, Any]) -> bool:
        if not found:
            return self._changes(found, _CREATION_SECONDS)
        holder = found["holder"]
        if holder is None:
            return False
        if holder["host"] != socket.gethostname():
            return self._changes(found, _SILENCE_SECONDS)
        if holder["pid"] == os.getpid():
            return holder["id"] in _held_here
        return _start_of(holder["pid"]) == holder["started"]

    def _changes(self, found: dict[str, Any], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            if self._read() != found:
                return True
        return False

    def _beat(self) -> None:
        while not self._released.wait(_HEARTBEAT_SECONDS):
            with suppress(OSError):  # The run itself meets a lasting fault, at its next save.
                self.save()

    def _is_mine(self, found: dict[str, Any] | None) -> bool:
        return bool(found and found["holder"] and found["holder"]["id"] == self._id)

    def require_held(self) -> None:
        if not self._is_mine(self._read()):
            raise self._busy()

    def _busy(self) -> FileExistsError:
        return FileExistsError(f"Another run is writing to {self._title}. Wait for it, or choose another path.")

    def _read(self) -> dict[str, Any] | None:
        text = self.file.parent.read(self.file.name)
        if not text:
            return None if text is None else {}
        with suppress(ValueError):
            match json.loads(text):
                case {"daskclust": int(version), "holder": _, "state": dict()} as found if version <= FORMAT:
                    return dict(found)
        raise FileExistsError(f"{self.file} is in the way, and was not written by this version of daskclust.")

    def _write(self, is_held: bool) -> None:
        self.file.parent.write(self.file.name, self._encoded(is_held))

    def _encoded(self, is_held: bool) -> bytes:
        self._beats += 1
        pid = os.getpid()
        holder = {"id": self._id, "host": socket.gethostname(), "pid": pid, "started": _start_of(pid)}
        record = {"daskclust": FORMAT, "holder": holder if is_held else None, "beat": self._beats, "state": self.state}
        return json.dumps(record).encode()


def _start_of(pid: int) -> float | None:
    """Return when a live process started, which tells it from a later one with the same number."""
    try:
        process = psutil.Process(pid)
        return (
            None if process.status() == psutil.STATUS_ZOMBIE else round(process.create_time() - psutil.boot_time(), 1)
        )
    except psutil.Error:
        return None

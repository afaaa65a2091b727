"""Failing, or killing a run at, its n-th operation on some storage."""

import errno
import os
import sys
import threading
from contextlib import contextmanager

import s3fs

from daskclust._io.outputs import swap

_DISK_EVENTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink", "os.chmod", "os.scandir"}
_S3_WRITES = {"put_object", "copy_object", "delete_object", "delete_objects"}
_watchers = []


class Killed(BaseException):
    """No operation succeeds after this, so it leaves what a killed process would."""


class Fault:
    def __init__(self, number, kills):
        self._left, self._kills, self.struck = number, kills, False
        self._counting = threading.Lock()

    def before_operation(self):
        with self._counting:
            self._left -= 1
            is_now = self._left == -1
            self.struck |= is_now
        if self._kills and self.struck:
            raise Killed
        if is_now:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _audit(event, arguments):
    if _watchers and event in _DISK_EVENTS:
        _watchers[0](arguments)


sys.addaudithook(_audit)  # It sees every library's operations, in every thread.


@contextmanager
def on_disk(fault, folder, monkeypatch):
    """Count reads and writes below a folder."""

    def watch(arguments):
        if any(isinstance(path, str | os.PathLike) and str(path).startswith(str(folder)) for path in arguments):
            fault.before_operation()

    exchange = swap._exchange
    with monkeypatch.context() as patch:
        patch.setattr(swap, "_exchange", lambda *paths: (watch(paths), exchange(*paths)))
        _watchers.append(watch)
        try:
            yield
        finally:
            _watchers.clear()


@contextmanager
def on_s3(fault, monkeypatch):
    """Count the requests that change anything."""
    call = s3fs.S3FileSystem._call_s3

    async def watched(self, method, *arguments, **options):
        try:
            if method in _S3_WRITES:
                fault.before_operation()
        except Killed:
            raise PermissionError from None  # fsspec's event loop would swallow what is no Exception.
        return await call(self, method, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(s3fs.S3FileSystem, "_call_s3", watched)
        yield

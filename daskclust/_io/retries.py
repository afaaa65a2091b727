"""Trying a read or a write again after a transient error."""

import errno
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from .._core.errors import DataError

T = TypeVar("T")
Describe = Callable[[Exception], str]

_RETRY_DELAYS = (0.1, 0.5, 2.0)
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_NETWORK_LIBRARIES = ("aiohttp", "botocore", "aiobotocore", "azure.core")
_LASTING_ERRORS = (FileNotFoundError, FileExistsError, PermissionError, IsADirectoryError, NotADirectoryError)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
# Arrow reports damaged files with the class that everything else uses for a failed read.
_ARROW_CORRUPTION = (
    "Corrupt",
    "Couldn't deserialize",
    "ZSTD",
    "GZip",
    "Lz4",
    "Unexpected end",
    "Invalid",
    "could not verify",
    "Truncated",
    "zlib",
)


def with_retries(call: Callable[[], T], describe: Describe) -> T:
    """Return `call()`, which is tried again after a transient error. `describe` words an error that lasts."""
    return next(stream_with_retries(lambda: iter([call()]), describe))


def stream_with_retries(read: Callable[[], Iterator[T]], describe: Describe) -> Iterator[T]:
    """Yield from `read()`. After a transient error, start again and skip what was already yielded."""
    done = 0
    for delay in (*_RETRY_DELAYS, None):
        try:
            for item in islice(read(), done, None):
                yield item
                done += 1
            return
        except (DataError, MemoryError):
            raise
        except Exception as error:
            if delay is None or not _is_transient(error):
                # The cause is left off the traceback, since storage errors can quote credentials.
                raise _public_class(error)(describe(error)) from None
            time.sleep(delay)


def _http_status(error: Exception) -> int | None:
    """aiohttp calls it `status`, Azure's client `status_code`, and gcsfs `code`."""
    statuses = (getattr(error, name, None) for name in ("status", "status_code", "code"))
    return next((status for status in statuses if isinstance(status, int)), None)


def _is_corruption(error: Exception) -> bool:
    return type(error) is OSError and error.errno is None and str(error).startswith(_ARROW_CORRUPTION)


def _is_storage_error(error: Exception) -> bool:
    """Whether the storage is at fault, and not the bytes in it."""
    if _http_status(error) is not None or type(error).__module__.startswith(_NETWORK_LIBRARIES):
        return True
    return isinstance(error, OSError) and not _is_corruption(error)


def _is_transient(error: Exception) -> bool:
    if (status := _http_status(error)) is not None:
        return status in _BUSY_STATUSES
    if isinstance(error, _LASTING_ERRORS) or getattr(error, "errno", None) in _NO_ROOM:
        return False
    return _is_storage_error(error)


def _public_class(error: Exception) -> type[Exception]:
    for kind in _LASTING_ERRORS:
        if isinstance(error, kind):
            return kind
    return OSError if _is_storage_error(error) else DataError


def unreadable(where: object, reason: str) -> str:
    return f"Cannot read {where}: {reason}"

"""Trying a read or a write again after a transient error."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from .._core.errors import DataError
from .location import Location

T = TypeVar("T")

_RETRY_DELAYS = (0.1, 0.5, 2.0)


def patiently(read: Callable[[], Iterator[T]], blame: Callable[[Exception], str]) -> Iterator[T]:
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
                raise (OSError if _is_transient(error) else DataError)(blame(error)) from None
            time.sleep(delay)


def _is_transient(error: Exception) -> bool:
    if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
        return False
    if type(error) is OSError and error.errno is None and str(error).startswith(_ARROW_CORRUPTION):
        return False
    return isinstance(error, OSError) or type(error).__module__.startswith(("aiohttp", "botocore", "aiobotocore"))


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
)


def unreadable(where: Location | str, reason: str) -> str:
    return f"Cannot read {where}: {reason}"

"""What the package raises and warns with."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from sys import _getframe


class DataError(ValueError):
    """The input cannot be used as it is. The message names the file, column or row."""


class ChangedError(DataError):
    """The input is no longer what it was when it was opened."""


class NoRowsError(DataError):
    """Too few rows can be used."""


class ClusteringWarning(UserWarning):
    """The fit succeeded, but its result may not be what was wanted.

    Rows were skipped, a cluster is empty or has collapsed, one column dominates, or the best k is at a range's edge.
    """


def warn(message: str) -> None:
    """Issue a `ClusteringWarning` from the first caller outside this package."""
    package, frame, level = f"{Path(__file__).parents[1]}{os.sep}", _getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ClusteringWarning, stacklevel=level)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few of some names, with control characters escaped."""
    items = list(names)
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + more

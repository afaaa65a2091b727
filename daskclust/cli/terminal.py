"""What the command line prints. Users' text is never markup or a control sequence."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str) -> None:
    """Print a result, on standard output."""
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Print progress, a warning or an error, on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def to_json(value: Any) -> str:
    """Return strict JSON, in which NaN and infinity are null."""
    text = json.dumps(value, default=lambda item: item.tolist())
    return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2)


@contextmanager
def noted_warnings() -> Iterator[list[str]]:
    """Print warnings as single lines, and collect our own."""
    from .._core.errors import ClusteringWarning

    ours: list[str] = []

    def show(message: Any, category: type[Warning], *_: Any) -> None:
        note(f"Warning: {str(message).strip().splitlines()[0]}")
        if issubclass(category, ClusteringWarning):
            ours.append(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", ClusteringWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield ours

"""Keeping credentials out of messages."""

import re
from collections.abc import Iterator
from typing import Any

# A password may hold any character, so after "user:" everything up to the last @ is hidden.
_USER = re.compile(r"(?<=://)([^/\s:]*:\S*|[^/\s]*)@")
_QUERY = re.compile(r"(://[^\s?'\"]*\?)[^\s'\"]*=[^\s'\"]*")
_PASSWORD_IN_BUCKET = re.compile(r"\b(s3a?|gs|gcs|abfss?|az)://[^/\s:]*:.*@")
_SLASH_IN_PASSWORD = re.compile(r"://[^/\s:\[]*:(?!\d*/)(?!\\)[^/@]*/.*@")


def redact(text: str) -> str:
    """Hide the user, password and query of every URL in a text."""
    return _USER.sub("***@", _QUERY.sub(r"\1***", text))


def secrets_in(options: Any) -> Iterator[str]:
    """Yield the values in some storage options that may be secret."""
    for name, value in options.items() if isinstance(options, dict) else ():
        if isinstance(value, str) and len(value) > 3 and not re.search("endpoint|region|cache", str(name)):
            yield value
        yield from secrets_in(value)


def refuse_misplaced_password(url: str) -> None:
    """A client would take such a password for a bucket or a port, and quote it in its error."""
    if _PASSWORD_IN_BUCKET.search(url) or _SLASH_IN_PASSWORD.search(url):
        shown = f"{url.partition('://')[0]}://***@{url.rpartition('@')[2]}"
        raise ValueError(
            f"The credentials in {redact(shown)} cannot be used there. "
            "Give them as `storage_options`, or in the storage's environment variables."
        )

"""Which exceptions are the user's to fix, and how they are worded."""

import re

from .._execution.preflight import ClusterError
from .._io.credentials import redact


def describe(error: Exception) -> str:
    """Return one line for an error in the input or the set-up. Anything else is a bug, and is raised again."""
    if not isinstance(error, ValueError | OSError | ClusterError | ImportError | MemoryError):
        raise error
    text = " ".join(str(error).split("\n")[:2]) or type(error).__name__
    # Messages name Python's keywords, and here those are options.
    text = re.sub(
        r"`(columns|variable|feature_dim|keep|overwrite|nodata|header)`",
        lambda match: "--" + match[1].replace("_", "-"),
        text,
    )
    for keyword, option in {"`y`": "--truth", "`header=True`": "--header", "`header=False`": "--no-header"}.items():
        text = text.replace(keyword, option)
    return redact(text)

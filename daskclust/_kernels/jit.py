"""The one compilation policy."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# No "nnan" or "ninf": the kernels rely on comparisons with both.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}

# Numba invalidates a cached kernel only when its own file changes, and kernels inline these.
_SHARED = ("jit.py", "simd.py", "elementary.py", "integer.py", "interleave.py", "metric.py", "tile.py", "shorts.py")
_STAMP = hashlib.sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED)).hexdigest()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point at its first call, and keep the machine code on disk."""
    function.__qualname__ += f"_{_STAMP[:8]}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the install folder nor the user's cache folder is writable.
        return numba.njit(**_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into the kernels that call it. It must not allocate, and counts no references."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper that allocates or returns arrays."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def frozen(array: Array) -> Array:
    """Return a read-only C-ordered view. Numba would compile writable and read-only input separately."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def optional(weights: Array | None) -> Array:
    """Return weights as kernels take them: empty when every row counts once."""
    return _NO_WEIGHTS if weights is None else frozen(weights)


@inline
def item_or_one(weights: Array, i: int) -> float:
    """Return a row's weight from what `optional` gave."""
    return weights[np.uint64(i)] if len(weights) else 1.0


_NO_WEIGHTS = frozen(np.empty(0))

"""Other arrays: those that can be sliced, such as h5py's, and whatever NumPy can convert."""

import threading
from typing import Any

import numpy as np

from ..._kernels.jit import Array
from ..arrays import plain_array
from ..snapshot import Snapshot
from ..source import Request, Source
from ..stored import Index, StoredArray
from . import ObjectFormat

_one_at_a_time = threading.Lock()  # The netCDF library crashes if two threads enter it, even for different files.


class SlicedArray(StoredArray):
    """It may be a handle on an open file, so it is read in this process only."""

    is_portable = False

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, tuple(array.shape), array.dtype
        chunks = getattr(array, "chunks", None)
        self.chunks = chunks if isinstance(chunks, tuple) else (1,) * len(self.shape)

    def read(self, index: Index, expected: Snapshot | None) -> Array:
        spans = tuple(slice(None) if isinstance(span, list) else span for span in index)
        with _one_at_a_time:
            block = np.asanyarray(self._array[spans])
        return block[tuple(span if isinstance(span, list) else slice(None) for span in index)]


def _is_sliceable(data: Any) -> bool:
    has_numbers = isinstance(getattr(data, "dtype", None), np.dtype) and data.dtype.kind in "biuf"
    return has_numbers and len(getattr(data, "shape", ())) > 1 and hasattr(data, "__getitem__")


def _open_sliceable(array: Any, request: Request) -> Source:
    return plain_array(SlicedArray(array), request, f"the {type(array).__name__}", dict(getattr(array, "attrs", {})))


def _is_convertible(data: Any) -> bool:
    return isinstance(data, list | tuple | range | memoryview) or hasattr(data, "__array__")


def _open_convertible(data: Any, request: Request) -> Source:
    return plain_array(np.asarray(data), request, "the array")


FORMATS = [ObjectFormat(_is_sliceable, _open_sliceable), ObjectFormat(_is_convertible, _open_convertible)]

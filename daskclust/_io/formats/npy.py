"""NumPy's `.npy` files."""

import itertools
import math

import numpy as np

from ..._core.errors import DataError
from ..._kernels.jit import Array
from ..arrays import plain_array
from ..location import Location
from ..retries import unreadable, with_retries
from ..snapshot import Snapshot
from ..source import Request, Source
from ..stored import Index, StoredArray
from . import FileFormat, Files


class NpyArray(StoredArray):
    """Read by byte ranges, which works on any file system and leaves no mapped pages behind."""

    def __init__(self, location: Location, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.location, self.remote = location, not location.is_local
        try:
            with location.fs.open(location.path, "rb") as file:
                old = np.lib.format.read_magic(file) == (1, 0)
                header = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
                self._start = file.tell()
        except ValueError as error:
            raise DataError(unreadable(location, location.explain(error))) from None
        self.shape, self._fortran, self.dtype = header
        size = snapshot.stamps[location.path].size
        if self.dtype.kind != "O" and size < self._start + math.prod(self.shape) * self.dtype.itemsize:
            raise DataError(unreadable(location, "the file is shorter than its header says."))
        self.chunks = (1,) * len(self.shape)

    def read(self, index: Index, expected: Snapshot | None) -> Array:
        return with_retries(lambda: self._read(index), self.location.unreadable)

    def probe_path(self) -> Location:
        return self.location

    def _read(self, index: Index) -> Array:
        shape, index = (self.shape[::-1], index[::-1]) if self._fortran else (self.shape, index)
        picks = [
            range(length)[span] if isinstance(span, slice) else range(length) for span, length in zip(index, shape)
        ]
        # The last axis that is read in part, and all after it, make one run of bytes.
        axis = max((i for i, pick in enumerate(picks) if len(pick) < shape[i]), default=0)
        out = np.empty([len(pick) for pick in picks], self.dtype)
        with self.location.fs.open(self.location.path, "rb", cache_type="none") as file:
            for run, outer in zip(out.reshape(math.prod(out.shape[:axis]), -1), itertools.product(*picks[:axis])):
                first = np.ravel_multi_index((*outer, *(pick.start for pick in picks[axis:])), shape)
                file.seek(self._start + int(first) * self.dtype.itemsize)
                if file.readinto(run.view(np.uint8)) != run.nbytes:
                    raise EOFError("the file ends early")
        out = out[tuple(span if isinstance(span, list) else slice(None) for span in index)]
        return out.T if self._fortran else out


def _open(files: Files, request: Request) -> Source:
    file, *others = files.locations
    if others:
        raise DataError(
            f"{files.title} is {1 + len(others):,} .npy files, and daskclust reads only one. "
            "Save them as one Zarr array, or join them with dask.array.concatenate."
        )
    return plain_array(NpyArray(file, files.snapshot), request, str(file), origins=files.origins)


FORMATS = [FileFormat("a .npy file", (".npy",), (b"\x93NUMPY",), _open)]

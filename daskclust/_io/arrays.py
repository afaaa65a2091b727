"""Arrays of any rank as rows x features: NumPy, Dask, and anything stored that can be sliced."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.block import block_rows
from .._core.errors import DataError, listing
from .._kernels.interleave import interleave
from .._kernels.jit import Array
from .cf import PLAIN, CFEncoding
from .location import Location
from .snapshot import Snapshot
from .source import (
    Chunks,
    Decoder,
    Features,
    Region,
    Request,
    Slab,
    Source,
    even_chunks,
    memory_chunk_rows,
    regions,
    working_type,
)
from .stored import StoredArray

_PART_BYTES = 8 << 20  # Small stored chunks are read this many at a time.
_LARGEST_PART = 128 << 20


class Window(NamedTuple):
    """A region of the rows of some stored arrays, with the files that hold it in each."""

    region: Region
    snapshots: list[Snapshot | None]


@dataclass(frozen=True)
class ArrayDecoder(Decoder):
    """Decodes either one array with its features on `axis`, or (if that is None) one array for each feature."""

    dtype: Any
    axis: int | None
    encodings: tuple[CFEncoding, ...]  # one for each array, or for each feature of a single one
    picked: tuple[int, ...] | None = None  # the features to use, if not all
    stored: tuple[StoredArray, ...] = ()  # If given, a payload is a window on these, and not the arrays themselves.

    @property
    def remote(self) -> bool:  # type: ignore[override]
        return any(array.remote for array in self.stored)

    def __call__(self, payload: Any, first_row: int | None) -> Iterator[Slab]:
        if self.stored:
            payload = [
                array.read(self.index(payload.region), expected)
                for array, expected in zip(self.stored, payload.snapshots)
            ]
        arrays = payload if isinstance(payload, list) else [payload]
        if hasattr(arrays[0], "nnz"):
            raise DataError("Sparse input is not supported. Make it dense, or reduce its dimension first.")
        table: Any = [np.ravel(array) for array in arrays] if self.axis is None else self._by_feature(arrays[0])
        step = block_rows(len(table), self.dtype)
        for start in range(0, len(table[0]), step):
            span = slice(start, start + step)
            if isinstance(table, list) or len(self.encodings) > 1:
                columns = [encoding.apply(column[span], self.dtype) for encoding, column in zip(self.encodings, table)]
                yield Slab(interleave(columns, self.dtype), {})
                continue
            values = self.encodings[0].apply(table[:, span], self.dtype)
            by_column = values.strides[1] < values.strides[0]
            yield Slab(interleave(values, self.dtype) if by_column else np.require(values.T, None, ["C", "A"]), {})

    def window(self, region: Region) -> Window:
        return Window(region, [array.snapshot_of(self.index(region)) for array in self.stored])

    def snapshots(self, payload: Any) -> list[Snapshot]:
        return list(filter(None, payload.snapshots)) if self.stored else []

    def _by_feature(self, array: Array) -> Array:
        """Return a features x rows array, which is a view where possible."""
        assert self.axis is not None
        if self.picked is not None and not self.stored:
            array = array.take(self.picked, self.axis)
        if array.ndim == 2:
            return array.T if self.axis else array
        if self.axis == array.ndim - 1:
            return array.reshape(-1, array.shape[-1]).T
        return np.moveaxis(array, self.axis, 0).reshape(array.shape[self.axis], -1)

    def index(self, region: Region) -> tuple[Any, ...]:
        """Turn a region of the rows into an index of the arrays."""
        if self.axis is None:
            return region
        features = list(self.picked) if self.stored and self.picked is not None else slice(None)
        return (*region[: self.axis], features, *region[self.axis :])


@dataclass(eq=False, kw_only=True)
class ArraySource(Source):
    arrays: list[Any]
    decoder: ArrayDecoder
    grid: Any = None  # for cubes: their dimensions and coordinates
    reopen: Callable[[Sequence[str] | None, Sequence[str]], Source] | None = field(default=None, repr=False)

    def payloads(self) -> list[Any]:
        assert self.chunks is not None
        if self.decoder.stored:
            return [self.decoder.window(region) for region in regions(self.chunks)]
        return [[array[self.decoder.index(region)] for array in self.arrays] for region in regions(self.chunks)]

    def choose(self, columns: Sequence[str] | None, carry: Sequence[str] = ()) -> Source:
        if not carry and (columns is None or self.features.columns in (None, tuple(columns))):
            return self
        if self.reopen is None:
            raise DataError(f"{self.title} has no named columns, so {listing(carry)} cannot be found. Pass an array.")
        return self.reopen(columns if self.features.columns else None, carry)

    @property
    def collection(self) -> Any:
        return self.arrays[0] if self.residence == "graph" else None

    def probe_paths(self) -> list[Location]:
        return [probe_path for array in self.decoder.stored[:1] if (probe_path := array.probe_path())]

    def values_beside(self, name: str) -> Any:
        return self.grid.variable(name)

    def in_row_order(self, values: Any, name: str) -> Any:
        return values if self.grid is None else self.grid.arrange(values, name)

    def wrap(self, array: Any, name: str) -> Any:
        return array if self.grid is None else self.grid.wrap(array, name)

    def identity(self) -> Any:
        decoder = self.decoder
        files = [array.snapshot and array.snapshot.identity for array in decoder.stored]
        return [files, decoder.axis, decoder.encodings, decoder.picked, self.chunks] if files and all(files) else None

    @property
    def is_free_to_keep(self) -> bool:
        (array, *others), decoder = self.arrays, self.decoder
        plain = not others and decoder.encodings == (PLAIN,) and decoder.picked is None and type(array) is np.ndarray
        return plain and array.flags.c_contiguous and array.dtype == decoder.dtype and decoder.axis == array.ndim - 1

    def with_regular_chunks(self) -> "ArraySource":
        """Return the same rows in parts that can be the chunks of a Zarr array."""
        assert self.chunks is not None
        regular = tuple(even_chunks(sum(lengths), max(*lengths, 1)) for lengths in self.chunks)
        if regular == self.chunks:
            return self
        array = self.arrays[0]
        axes = [axis for axis in range(array.ndim) if axis != self.decoder.axis]
        if math.isnan(array.size):  # Dask has yet to be told the lengths that were counted.
            counted = dict(zip(axes, self.chunks))
            chunks = tuple(counted.get(axis, lengths) for axis, lengths in enumerate(array.chunks))
            array = array.map_blocks(np.asanyarray, chunks=chunks, dtype=array.dtype)
        return replace(self, arrays=[array.rechunk(dict(zip(axes, regular)))], chunks=regular)


def plain_array(array: Any, request: Request, title: str, attributes: Any = None, **details: Any) -> ArraySource:
    """Describe one array without names."""
    request.refuse(title, "variable")
    if isinstance(array, np.matrix) or (isinstance(array, np.ndarray) and array.dtype == object):
        array = np.asarray(array, np.float64)
    rank, axis = len(array.shape), request.feature_dim
    if rank < 2:
        raise DataError(
            f"Expected rows x features, but {title} has shape {array.shape}. "
            "Reshape your data with reshape(-1, 1) if it has one feature, or reshape(1, -1) if it is one row."
        )
    if axis is None and rank == 2:
        axis = 1
    if not isinstance(axis, int) or not -rank <= axis < rank:
        raise DataError(
            f"{title} has shape {array.shape}. Give the number of the axis that holds the features as `feature_dim`."
        )
    picked = None
    if request.columns is not None:
        if not all(name.isdecimal() and int(name) < array.shape[axis] for name in request.columns):
            raise DataError(f"{title} has no named columns. Give `columns` as positions below {array.shape[axis]}.")
        picked = [int(name) for name in request.columns]
    encoding = (
        CFEncoding.of(attributes or {}, request.nodata, array.dtype) if array.dtype.kind in "biuf" else CFEncoding()
    )
    return array_source([array], axis % rank, [encoding], picked=picked, title=title, **details)


def array_source(
    arrays: list[Any],
    axis: int | None,
    encodings: Sequence[CFEncoding],
    *,
    picked: Sequence[int] | None = None,
    names: Sequence[str] | None = None,
    **details: Any,
) -> ArraySource:
    """Describe arrays as a source."""
    for array in arrays:
        if array.dtype.kind not in "biuf":
            kind = "Complex data not supported" if array.dtype.kind == "c" else "Only numbers can be clustered"
            raise DataError(f"{kind}: {details['title']} holds {array.dtype}.")
    dtype = working_type(*(array.dtype for array in arrays), *(np.float64 for encoding in encodings if encoding.offset))
    residence: Literal["storage", "graph", "memory"] = "memory"
    if is_stored := isinstance(arrays[0], StoredArray):
        residence = "storage" if arrays[0].is_portable else "memory"
    if any(hasattr(array, "rechunk") for array in arrays):
        residence = "graph"
        array, axis = _one_lazy_array(arrays, axis, picked)
        arrays, picked = [array], None
    shape = list(arrays[0].shape)
    count = len(arrays) if axis is None else shape.pop(axis)
    count = count if picked is None else len(picked)
    if count == 0:
        raise DataError(f"Found array with 0 feature(s) (shape={arrays[0].shape}) while a minimum of 1 is required.")
    chunks: Chunks | None
    if residence == "graph":
        chunks = tuple(lengths for i, lengths in enumerate(arrays[0].chunks) if i != axis)
        chunks = None if math.isnan(math.prod(shape)) else chunks
    elif is_stored:
        chunks = _stored_chunks(shape, arrays[0], axis, count * dtype.itemsize)
    else:
        chunks = _grow(shape, [1] * len(shape), memory_chunk_rows(math.prod(shape), count, block_rows(count, dtype)))
    names = None if names is None else tuple(names)
    decoder = ArrayDecoder(
        dtype,
        axis,
        tuple(encodings),
        None if picked is None else tuple(picked),
        tuple(arrays) if is_stored else (),
    )
    features = Features(count, dtype, names, names)
    return ArraySource(
        arrays=arrays,
        features=features,
        decoder=decoder,
        chunks=chunks,
        residence=residence,
        eager=residence == "memory",
        **details,
    )


def _one_lazy_array(arrays: list[Any], axis: int | None, picked: Sequence[int] | None) -> tuple[Any, int]:
    """Return one Dask array in which every chunk has all the features, and their axis."""
    import dask.array as da

    array = arrays[0]
    if axis is None:
        array, axis = da.stack(arrays), 0
    elif picked is not None:
        array = array[(slice(None),) * axis + (list(picked),)]
    if math.isnan(array.shape[axis]) or (array.ndim > 2 and math.isnan(array.size)):
        raise DataError("This Dask array has an unknown shape. Call its compute_chunk_sizes() first.")
    if array.numblocks[axis] == 1:
        return array, axis
    sizes = {axis: -1}
    if math.prod(map(max, array.chunks)) * array.numblocks[axis] * array.dtype.itemsize > _LARGEST_PART:
        sizes |= dict.fromkeys(set(range(array.ndim)) - {axis}, "auto")  # type: ignore[arg-type]
    return array.rechunk(sizes), axis


def _stored_chunks(shape: list[int], array: Any, axis: int | None, row_bytes: int) -> Chunks:
    """Make parts of whole stored chunks, so that a pass decodes each once."""
    sizes = [
        max(min(size, length), 1)
        for size, length in zip(np.delete(array.chunks, [] if axis is None else axis).tolist(), shape)
    ]
    # Where features are stored apart, one chunk of each can be too much. Then chunks are decoded more than once.
    most = max(_LARGEST_PART, math.prod(array.chunks) * 8) // row_bytes
    while math.prod(sizes) > max(most, 1):
        longest = sizes.index(max(sizes))
        sizes[longest] = -(-sizes[longest] // 2)
    return _grow(shape, sizes, min(_PART_BYTES // row_bytes, max(math.prod(shape) // 16, (1 << 20) // row_bytes)))


def _grow(shape: list[int], sizes: list[int], rows: int) -> Chunks:
    """Multiply the sizes, innermost first, until a part has about `rows` rows."""
    for i in reversed(range(len(sizes))):
        sizes[i] = max(min(sizes[i] * max(rows // math.prod(sizes), 1), shape[i]), 1)
    return tuple(map(even_chunks, shape, sizes))

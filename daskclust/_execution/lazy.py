"""Outputs with one value for each row of a source, in its order."""

import math
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.block import Block
from .._core.threads import thread_map, threads
from .._io.arrays import array_source
from .._io.cf import PLAIN
from .._io.source import Source, regions
from .._kernels.jit import Array
from .per_row import is_dask_frame
from .reader import Part, Reader, region_shape
from .rowmap import RowMap
from .scheduler import local_threads

_LARGEST_CHUNK = 64 << 20


def map_rows(source: Source, function: RowMap) -> Any:
    """Return the output that goes with the source's type: computed if that is in memory, and otherwise lazy."""
    apply = _Apply(_reader(source), function, function.dtype, function.width)
    if source.eager:
        return source.wrap(_at_once(source, apply), function.name)
    if is_dask_frame(parts := source.collection):
        from .._io.formats.dask_frame import without_rows

        on_frame = _OnFrame(Reader(source.decoder, None), function, function.dtype, function.width)
        return parts.map_partitions(on_frame, meta=on_frame(without_rows(parts)), enforce_metadata=False)
    narrow = source
    if source.chunks and function.width:
        # Rows x k can dwarf the part that it comes from, so such parts are split first.
        most = max(_LARGEST_CHUNK // (function.width * np.dtype(function.dtype).itemsize), 1)
        if math.prod(map(max, source.chunks)) > most:
            values = features(source)
            sizes = dict.fromkeys(range(values.ndim - 1), "auto") | {values.ndim - 1: -1}
            values = values.rechunk(sizes, block_size_limit=most * values.shape[-1] * values.itemsize)
            narrow = array_source([values], values.ndim - 1, [PLAIN], title=source.title)
            apply = _Apply(_reader(narrow), function, function.dtype, function.width)
    return source.wrap(_lazily(narrow, apply, function.name), function.name)


def features(source: Source) -> Any:
    """Return a Dask array of the decoded values, with the features last."""
    apply = _decoding(source)
    return _frame_features(source, apply) if is_dask_frame(source.collection) else _lazily(source, apply, "features")


def in_memory(source: Source) -> Array:
    """Return the decoded values of a source that is in memory, without a copy where possible."""
    if source.is_free_to_keep:
        return source.arrays[0]  # type: ignore[attr-defined]
    return _at_once(source, _decoding(source))


def _decoding(source: Source) -> "_Apply":
    return _Apply(_reader(source), _values, source.features.dtype, source.features.count)


def _values(block: Block) -> Array:
    return block.values


def _reader(source: Source) -> Reader:
    return Reader(source.decoder, source.shape if source.chunks else None)


def collect(function: Callable[[Block], Array], blocks: Iterable[Block], dtype: Any, width: int | None = None) -> Array:
    """Join a function's outputs for the blocks of one part."""
    results = [function(block) for block in blocks]
    if len(results) == 1:
        return results[0]
    return np.concatenate(results) if results else np.empty((0,) if width is None else (0, width), dtype)


@dataclass(frozen=True, eq=False)
class _Apply:
    reader: Reader
    function: Callable[[Block], Array]
    dtype: Any
    width: int | None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __dask_tokenize__(
        self,
    ) -> str:  # Stored data can change under one name, so no two outputs share keys.
        return self.token

    def __repr__(self) -> str:
        return "<daskclust rows>"

    def part(self, part: Part) -> Array:
        result = collect(self.function, self.reader.blocks(part), self.dtype, self.width)
        return result if part.region is None else result.reshape(region_shape(part.region) + result.shape[1:])

    def __call__(self, holder: Any, chunk: Any = None) -> Any:
        part = holder.item()
        return self.part(part if chunk is None else part._replace(payload=chunk))


class _OnFrame(_Apply):
    def __call__(self, frame: Any, chunk: Any = None) -> Any:
        import pandas as pd

        result = (
            self.part(Part(0, None, frame, {})) if len(frame) else collect(self.function, [], self.dtype, self.width)
        )
        if self.width is None:
            return pd.Series(result, frame.index, name=getattr(self.function, "name", None))
        return pd.DataFrame(result, frame.index)


def _at_once(source: Source, apply: _Apply) -> Array:
    assert source.chunks is not None
    out = np.empty(source.shape + (() if apply.width is None else (apply.width,)), apply.dtype)

    def fill(part: Part) -> None:
        out[part.region] = apply.part(part)

    with threads(local_threads()):
        thread_map(
            fill,
            [Part(i, *pair, {}) for i, pair in enumerate(zip(regions(source.chunks), source.payloads()))],
        )
    return out


def _frame_features(source: Source, apply: _Apply) -> Any:
    meta = np.empty((0, source.features.count), apply.dtype)
    array = source.collection.optimize().map_partitions(lambda frame: apply.part(Part(0, None, frame, {})), meta=meta)
    if source.chunks is None:
        return array
    return array.map_blocks(np.asarray, chunks=(*source.chunks, meta.shape[1:]), meta=meta)


def _lazily(source: Source, apply: _Apply, title: str) -> Any:
    import dask.array as da

    array = source.collection
    axis: Any = getattr(source.decoder, "axis", None)
    chunks = source.chunks or (array.chunks[1 - axis],)
    holders = np.empty(math.prod(map(len, chunks)), object)
    payloads = source.payloads() if array is None else [None] * len(holders)
    for i, (region, payload) in enumerate(zip(regions(chunks) if source.chunks else [None] * len(holders), payloads)):
        holders[i] = Part(i, region, payload, {})
    holders = holders.reshape(tuple(map(len, chunks)))
    rows = list(range(len(chunks)))
    inputs = [da.from_array(holders, chunks=1, name=f"daskclust-parts-{apply.token}"), rows]
    if array is not None:
        array = array.optimize() if hasattr(array, "optimize") else array  # Query planning fails on a bare rechunk.
        inputs += [array, [*rows[:axis], len(rows), *rows[axis:]]]
    wide = {} if apply.width is None else {len(rows) + 1: apply.width}
    return da.blockwise(
        apply,
        [*rows, *wide],
        *inputs,
        name=f"daskclust-{title}-{apply.token}",
        new_axes=wide,
        adjust_chunks=dict(enumerate(chunks)),
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0,) * (len(rows) + len(wide)), apply.dtype),
    )

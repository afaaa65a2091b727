"""What a task does to turn its parts into blocks."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from .._core.block import Block
from .._core.errors import ChangedError, DataError
from .._io.snapshot import verify
from .._io.source import Decoder, Region
from .._kernels.jit import Array

WEIGHT = "\0weight"  # The name of the extra that holds sample weights, unless a column does.
_READS_IN_FLIGHT = 4
_UNKNOWN = -(1 << 62)


class Part(NamedTuple):
    number: int
    region: Region | None  # None while the lengths of the parts are unknown
    payload: Any
    extras: dict[str, Any]  # arrays of the region's shape


@dataclass(frozen=True)
class Reader:
    decoder: Decoder
    shape: tuple[int, ...] | None
    weight: str = WEIGHT
    is_verified_later: bool = False  # whether the client checks the files of a whole pass

    def blocks(self, part: Part) -> Iterator[Block]:
        """Yield the blocks of a part. Before the last is left, its files are known to be unchanged."""
        yield from self._decoded(part)
        self._verify([part])

    def each_part(self, parts: Sequence[Part]) -> Iterator[Iterator[Block]]:
        """Yield the `blocks` of each part in turn."""
        return self._prefetched([self.blocks(part) for part in parts])

    def all_parts(self, parts: Sequence[Part]) -> Iterator[Iterator[Block]]:
        """As `each_part`, but files are checked together at the end, which on a network takes one round trip."""
        yield from self._prefetched([self._decoded(part) for part in parts])
        if not self.is_verified_later:
            self._verify(parts)

    def _prefetched(self, streams: list[Iterator[Block]]) -> Iterator[Iterator[Block]]:
        """On a network, fetch the next parts while one is worked on."""
        if not self.decoder.remote or len(streams) == 1:
            yield from streams
            return
        with ThreadPoolExecutor(_READS_IN_FLIGHT, "daskclust-read") as pool:
            # Fetching happens when a part's first block is asked for.
            started = (pool.submit(lambda blocks: chain(list(islice(blocks, 1)), blocks), each) for each in streams)
            waiting = deque(islice(started, _READS_IN_FLIGHT))
            while waiting:
                ready = waiting.popleft().result()
                waiting.extend(islice(started, 1))
                yield ready

    def _verify(self, parts: Sequence[Part]) -> None:
        verify(snapshot for part in parts for snapshot in self.decoder.snapshots(part.payload))

    def _decoded(self, part: Part) -> Iterator[Block]:
        try:
            yield from self._numbered(part)
        except (DataError, FileNotFoundError):
            self._verify([part])  # If a file has changed, that is the cause.
            raise

    def _numbered(self, part: Part) -> Iterator[Block]:
        rows = self._row_numbers(part.region)
        extras = {name: np.ravel(array) for name, array in part.extras.items()}
        start = 0
        for slab in self.decoder(part.payload, int(rows[0]) if part.region and len(rows) else None):
            span = slice(start, start + len(slab.values))
            start = span.stop
            if span.stop > len(rows):
                break
            if span.stop > span.start:
                others = slab.columns | {name: array[span] for name, array in extras.items()}
                yield Block(slab.values, rows[span], _as_weights(others.pop(self.weight, None)), others)
        if part.region is not None and start != len(rows):
            raise ChangedError(
                f"Part {part.number} of the input no longer has the {len(rows):,} rows that it declared. "
                "If the data has changed, open it again."
            )

    def _row_numbers(self, region: Region | None) -> range | Array:
        if region is None or self.shape is None:
            return range(_UNKNOWN, 0)
        steps = [math.prod(self.shape[axis + 1 :]) for axis in range(len(region))]
        first = sum(span.start * step for span, step in zip(region, steps))
        last = sum((span.stop - 1) * step for span, step in zip(region, steps))
        count = math.prod(region_shape(region))
        if last - first + 1 == count:
            return range(first, first + count)
        return sum(np.ix_(*(np.arange(span.start, span.stop) * step for span, step in zip(region, steps)))).ravel()  # type: ignore[union-attr]


def region_shape(region: Region) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in region)


def _as_weights(column: Any) -> Array | None:
    if column is None:
        return None
    if hasattr(column, "cast"):
        column = column.cast("float64", safe=False).to_numpy(zero_copy_only=False)
    return np.ascontiguousarray(np.ma.filled(column.astype(np.float64, copy=False), np.nan))

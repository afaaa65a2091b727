"""The pass that writes labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import archive
from .._core.block import Block
from .._core.errors import DataError
from .._core.progress import Progress
from .._io.location import Location
from .._io.outputs.output import Output
from .._io.outputs.sink import Kept, Sink
from .._io.retries import with_retries
from .._io.source import Source
from .reader import Part
from .rowmap import RowMap
from .scan import Scan


def is_table(source: Source) -> bool:
    return hasattr(source, "table")


def check_kept(keep: Sequence[str], results: Sequence[str]) -> None:
    if clash := [name for name in results if name in keep]:
        raise DataError(f"Column {clash[0]!r} cannot be kept, since the output has its own column of that name.")


def stage_labels(
    source: Any, columns: Sequence[RowMap], keep: Kept, output: Output, model: str | None = None
) -> Location:
    """Write labels into the output's staging folder, and return where they are.

    Given a digest of the `model`, what was written survives an interruption, and the next call writes the rest.
    """
    names = [column.name for column in columns]
    check_kept(keep.columns, names)
    with Progress() as progress:
        if source.chunks is None and (keep.row_key or not is_table(source)):
            with Scan(source) as scan:
                if is_table(source) and not keep.columns and scan.joint.is_shuffled:
                    raise DataError(
                        "These labels could not be joined to their rows: after a merge, sort or shuffle, Dask orders "
                        "rows anew at every compute. Name a key column with `keep`, or persist() the frame first."
                    )
                scan.lengths = scan.count(progress.advance)
        if not is_table(source):
            source = source.with_regular_chunks()
        with Scan(source) as scan:
            can_resume = model is not None and scan.identity.is_proof
            folder = output.stage_labels(
                archive.digest([model, scan.identity.digest, names, *keep]) if can_resume else None
            )
            sink = _sink(folder, source, columns, keep, scan.n_parts, output.is_run)
            scan.scheduler.check([folder])
            stored = set(folder.file_names())
            progress.start("writing labels")
            scan.each(
                "write",
                _LabelWriter(sink, columns),
                progress.advance,
                skip=lambda part: stored.issuperset(sink.objects(part.number)),
            )
            expected = {name for number in range(scan.n_parts) for name in sink.objects(number)}
    if absent := expected - set(folder.file_names()):
        raise OSError(f"{len(absent)} parts did not arrive in {folder}. Do all workers write to the same storage?")
    return folder


def _sink(folder: Location, source: Any, columns: Sequence[RowMap], keep: Kept, n_parts: int, is_of_run: bool) -> Sink:
    if is_table(source):
        from .._io.outputs.parquet import ParquetSink

        return ParquetSink.create(folder, source, keep, n_parts, is_of_run)
    from .._io.outputs.zarr import ZarrSink

    return ZarrSink.create(folder, source, {column.name: column.dtype for column in columns}, is_of_run)


@dataclass(frozen=True, eq=False)
class _LabelWriter:
    sink: Sink
    columns: Sequence[RowMap]

    def __call__(self, part: Part, blocks: Iterator[Block]) -> None:
        pieces = {column.name: [np.empty(0, column.dtype)] for column in self.columns}
        kept = []
        for block in blocks:
            kept.append(block.extras)
            for column in self.columns:
                pieces[column.name].append(column(block))
        results = {name: np.concatenate(arrays) for name, arrays in pieces.items()}
        folder = self.sink.folder
        if folder.is_local and not folder.exists():
            raise FileNotFoundError(
                f"A worker cannot see {folder}. Use an object store, or a path that all workers share."
            )
        with_retries(lambda: self.sink.store(part.number, part.region, results, kept), folder.unwritable)

"""Parquet files, read by row groups, in batches, and only in the columns that are needed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._core.errors import DataError
from ..columns import ColumnChoice, Schema, is_number, is_vector, storage_type
from ..location import Location, Stamp
from ..retries import stream_with_retries, with_retries
from ..snapshot import Snapshot
from ..source import Chunks, Decoder, Request, Slab, Source
from ..tables import Table, pandas_roles, schema_types
from . import FileFormat, Files

_LARGEST_PART = 64 << 20  # Decoded bytes, unless one row group is larger.


class Piece(NamedTuple):
    """Rows `start` to `stop` of some consecutive row groups of a file."""

    path: str
    stamp: Stamp
    keys: dict[str, str | None]  # hive partition keys
    groups: range
    start: int
    stop: int
    is_large: bool


class _File(NamedTuple):
    path: str
    stamp: Stamp
    keys: dict[str, str | None]
    group_rows: list[int]
    schema: Any


@contextmanager
def _opened(file: Location, size: int, is_large: bool = True) -> Iterator[Any]:
    with ExitStack() as stack:
        handle = (
            file.path
            if file.is_local
            else stack.enter_context(file.fs.open(file.path, "rb", cache_type="none", size=size))
        )
        # On a network, fetch a part in few requests. Otherwise stream its pages, so that memory stays bounded.
        whole = not (file.is_local or is_large)
        options = {"pre_buffer": whole, "buffer_size": 0 if whole else 1 << (16 if file.is_local else 20)}
        # In nanoseconds, Spark's and Hive's INT96 times would wrap round after 2262, as 9999-12-31 does.
        yield stack.enter_context(
            pq.ParquetFile(handle, page_checksum_verification=True, coerce_int96_timestamp_unit="us", **options)
        )


@dataclass(frozen=True)
class ParquetDecoder(Decoder):
    root: Location
    selection: ColumnChoice
    is_quick_to_list: bool

    @property
    def remote(self) -> bool:  # type: ignore[override]
        return not self.root.is_local

    def __call__(self, payload: Piece, first_row: int | None) -> Iterator[Slab]:
        file = self.root.at(payload.path)
        return stream_with_retries(lambda: self._slabs(file, payload, first_row or 0), file.unreadable)

    def snapshots(self, payload: Piece) -> list[Snapshot]:
        return [Snapshot(self.root, {payload.path: payload.stamp}, self.is_quick_to_list)]

    def _slabs(self, file: Location, piece: Piece, first_row: int) -> Iterator[Slab]:
        if piece.stop == piece.start:
            return
        with _opened(file, piece.stamp.size, piece.is_large) as parquet:
            present = set(parquet.schema_arrow.names)
            stored = [name for name in self.selection.needed if name in present]
            others = [name for name in self.selection.needed if name not in present]
            end = 0
            for batch in parquet.iter_batches(self.selection.batch_rows, list(piece.groups), stored, use_threads=False):
                start, end = end, end + len(batch)
                if end <= piece.start:  # Arrow cannot seek within a row group.
                    continue
                batch = batch[max(piece.start - start, 0) : piece.stop - start]
                columns = dict(zip(batch.schema.names, batch.columns))
                columns |= {name: _constant(piece.keys.get(name), len(batch)) for name in others}
                yield self.selection.decode(columns, first_row + max(start - piece.start, 0), file)
                if end >= piece.stop:
                    return


def _constant(value: str | None, length: int) -> Any:
    return pa.nulls(length) if value is None else pa.repeat(value, length)


class ParquetTable(Table):
    residence = "storage"

    def __init__(self, given: Files) -> None:
        self.origins, self._root, self._snapshot = given.origins, given.snapshot.root, given.snapshot
        title, details = given.title, given.snapshot.stamps
        shared: dict[bytes, Any] = {}

        def describe(path: str) -> _File:
            file = self._root.at(path)
            schema, rows = with_retries(lambda: _footer(file, details[path].size), file.unreadable)
            schema = shared.setdefault(schema.serialize().to_pybytes(), schema)
            return _File(path, details[path], given.hive_keys(file), rows, schema)

        with ThreadPoolExecutor(4 if self._root.is_local else 32) as pool:
            files = list(pool.map(describe, details))
        self._files = [file for file in files if any(file.group_rows)] or files[:1]
        self._kinds = {id(file.schema): file for file in reversed(self._files)}.values()  # one file of each schema
        self.file_rows = [(given.relative_name(self._root.at(file.path)), sum(file.group_rows)) for file in self._files]
        self.arrow_schema = self._files[0].schema
        types: dict[str, Any] = {}
        roles: dict[str, str] = {}
        faults = {}
        for file in reversed(self._kinds):
            roles |= pandas_roles(file.schema)
            for name, kind in schema_types(file.schema, self._root.at(file.path)).items():
                types[name] = _common_type(types.get(name, kind), kind)
                if types[name] is None:
                    types[name] = pa.string()
                    faults[name] = f"Column {name!r} holds {kind} in {self._root.at(file.path)}, unlike earlier files."
        for name in {name: None for file in self._files for name in file.keys}:
            types.setdefault(name, pa.string())
            roles[name] = "partition key"
        self.schema = Schema(title, types, self._peek, roles, faults)

    def _peek(self, name: str) -> Iterator[Any]:
        for file in self._files:
            if name in file.schema.names and not pa.types.is_null(file.schema.field(name).type):
                with _opened(self._root.at(file.path), file.stamp.size) as parquet:
                    yield from (
                        batch.column(0) for batch in parquet.iter_batches(256, columns=[name], use_threads=False)
                    )

    def files_identity(self) -> Any:
        return self._snapshot.identity

    def plan(self, selection: ColumnChoice) -> tuple[Decoder, Chunks, list[Piece]]:
        for file in self._kinds:
            present = {*file.schema.names, *file.keys}
            if absent := next((name for name in selection.columns if name not in present), None):
                raise DataError(
                    f"{self._root.at(file.path)} has no column {absent!r}, unlike other files. Choose with `columns`."
                )
        row_bytes = selection.features.count * np.dtype(selection.dtype).itemsize
        n_rows = sum(sum(file.group_rows) for file in self._files)
        pieces = [piece for file in self._files for piece in _pieces(file, n_rows, row_bytes)]
        return (
            ParquetDecoder(self._root, selection, self._snapshot.is_quick_to_list),
            (tuple(piece.stop - piece.start for piece in pieces),),
            pieces,
        )


def _footer(file: Location, size: int) -> tuple[Any, list[int]]:
    with _opened(file, size) as parquet:
        return parquet.schema_arrow, [parquet.metadata.row_group(i).num_rows for i in range(parquet.num_row_groups)]


def _common_type(a: Any, b: Any) -> Any:
    """Return a type that holds the values of both, or None."""
    if a == b:
        return a
    a, b = storage_type(a), storage_type(b)
    if is_vector(a) and is_vector(b):
        return pa.list_(_common_type(a.value_type, b.value_type))
    if is_number(a) and is_number(b) and not (pa.types.is_integer(a) and pa.types.is_integer(b)):
        return pa.float64()
    try:
        return pa.unify_schemas([pa.schema({"": a}), pa.schema({"": b})], promote_options="permissive")[0].type
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return None


def _pieces(file: _File, n_rows: int, row_bytes: int) -> Iterator[Piece]:
    """Split a file into parts, out of `n_rows` rows in all."""
    most = min(max(n_rows * row_bytes // 32, 4 << 20), _LARGEST_PART) // row_bytes
    first, rows = 0, 0
    for group, length in enumerate(file.group_rows or [0]):
        rows += length
        if group + 1 < len(file.group_rows) and rows + file.group_rows[group + 1] <= most:
            continue
        # A row group that is much of the data is shared out. Each share decodes, and skips, the rows before it.
        size = rows * row_bytes
        shares = 1 if size < 16 << 20 or rows * 2 <= n_rows else 2 if size < 1 << 30 else 4
        for i in range(shares):
            yield Piece(
                *file[:3],
                range(first, group + 1),
                rows * i // shares,
                rows * (i + 1) // shares,
                size > _LARGEST_PART,
            )
        first, rows = group + 1, 0


def _open(files: Files, request: Request) -> Source:
    return ParquetTable(files).open(request)


FORMATS = [FileFormat("Parquet", (".parquet", ".parq", ".pq", ".pqt", ".geoparquet"), (b"PAR1",), _open)]

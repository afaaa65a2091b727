"""The labels of a table, as a folder of Parquet."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._kernels.jit import Array
from ..location import Location
from ..source import Region
from ..tables import TableSource
from .marks import PARQUET_MARK, new_mark, parquet_part
from .sink import Kept, Sink


@dataclass(frozen=True, eq=False)
class RowKey:
    """Says where a row is in the input, for a table that has no identifier: its file, and its number within that."""

    files: Any  # their relative names, as an Arrow array; None for a frame
    starts: Array  # the number, in the whole input, of each file's first row

    @classmethod
    def of(cls, file_rows: Sequence[tuple[str, int]]) -> "RowKey":
        names = pa.array([name for name, _ in file_rows]) if file_rows else None
        return cls(names, np.cumsum([0, *(n_rows for _, n_rows in file_rows[:-1])]))

    def columns(self, span: slice) -> dict[str, Any]:
        rows = np.arange(span.start, span.stop)
        if self.files is None:
            return {"row": rows}
        which = np.searchsorted(self.starts, rows, side="right") - 1
        return {"file": self.files.take(which), "row": rows - self.starts[which]}


@dataclass(frozen=True, eq=False)
class ParquetSink(Sink):
    kept: Any  # an Arrow schema
    key: RowKey | None

    @classmethod
    def create(cls, folder: Location, source: TableSource, keep: Kept, n_parts: int, is_of_run: bool) -> Sink:
        folder.write(PARQUET_MARK, json.dumps(new_mark(is_of_run, parts=n_parts)).encode())
        return cls(
            folder, source.kept_schema(keep.columns), RowKey.of(source.table.file_rows) if keep.row_key else None
        )

    def objects(self, number: int) -> list[str]:
        return [parquet_part(number)]

    def store(self, number: int, region: Region | None, results: dict[str, Array], kept: list[dict[str, Any]]) -> None:
        table = pa.table(self.key.columns(region[0]) | results if self.key and region else results)
        for field in self.kept:
            column = pa.chunked_array([each[field.name] for each in kept], field.type)
            table = table.add_column(table.num_columns - len(results), field, column)
        buffer = pa.BufferOutputStream()
        # Identifiers rarely repeat, and trying a dictionary on them is most of the cost of writing.
        options = {"use_dictionary": ["cluster", "file"], "write_page_checksum": True}
        pq.write_table(table.replace_schema_metadata(self.kept.metadata), buffer, **options)
        self.folder.write(parquet_part(number), buffer.getvalue().to_pybytes())

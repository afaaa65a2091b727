"""The labels of a table, as a folder of Parquet."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..._kernels.jit import Array
from ..location import Location
from ..source import Region
from ..tables import TableSource
from .marks import PARQUET_MARK, new_mark, parquet_part
from .sink import Sink


@dataclass(frozen=True, eq=False)
class ParquetSink(Sink):
    kept: Any  # an Arrow schema

    @classmethod
    def create(cls, folder: Location, source: TableSource, keep: Sequence[str], n_parts: int, is_of_run: bool) -> Sink:
        folder.write(PARQUET_MARK, json.dumps(new_mark(is_of_run, parts=n_parts)).encode())
        return cls(folder, pa.schema({name: source.selection.carried[name] for name in keep}))

    def objects(self, number: int) -> list[str]:
        return [parquet_part(number)]

    def store(self, number: int, region: Region | None, results: dict[str, Array], kept: list[dict[str, Any]]) -> None:
        columns = [pa.chunked_array([each[field.name] for each in kept], field.type) for field in self.kept]
        table, buffer = pa.table(dict(zip(self.kept.names, columns)) | results), pa.BufferOutputStream()
        # Identifiers rarely repeat, and trying a dictionary on them is most of the cost of writing.
        pq.write_table(table, buffer, use_dictionary=["cluster"], write_page_checksum=True)
        self.folder.write(parquet_part(number), buffer.getvalue().to_pybytes())

"""Arrow tables, and whatever gives a stream of Arrow batches, as a polars frame does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..columns import ColumnChoice, Schema
from ..source import Chunks, Decoder, Request, Slab, Source, even_chunks, memory_chunk_rows, regions
from ..tables import Table, pandas_roles, schema_types
from . import ObjectFormat


@dataclass(frozen=True)
class ArrowDecoder(Decoder):
    """Decodes an Arrow table."""

    selection: ColumnChoice
    title: str

    def __call__(self, payload: Any, first_row: int | None) -> Iterator[Slab]:
        names = payload.column_names
        for batch in payload.to_batches(self.selection.batch_rows):
            yield self.selection.decode(dict(zip(names, batch.columns)), first_row, self.title)
            first_row = None if first_row is None else first_row + len(batch)


class ArrowTable(Table):
    def __init__(self, table: Any, title: str = "the Arrow table", **notes: Any) -> None:
        self._table, self.eager, self.arrow_schema = table, True, table.schema
        notes.setdefault("roles", pandas_roles(table.schema))
        self.schema = Schema(title, schema_types(table.schema, title), lambda name: iter(table[name].chunks), **notes)

    def plan(self, selection: ColumnChoice) -> tuple[Decoder, Chunks | None, Any]:
        table = self._columns(selection.needed)
        chunks = (
            even_chunks(len(table), memory_chunk_rows(len(table), selection.features.count, selection.batch_rows)),
        )
        return (
            ArrowDecoder(selection, self.schema.title),
            chunks,
            [table[span] for (span,) in regions(chunks)],
        )

    def _columns(self, names: list[str]) -> Any:
        return self._table.select(names)


def _is_stream(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__") and not hasattr(data, "iloc")  # A pandas Series is no table.


def _open(data: Any, request: Request) -> Source:
    table = pa.table(data)
    for i, column in enumerate(table.columns):
        # Polars' categories are string views, which Arrow can neither cast to nor write as a dictionary.
        if pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
            plain = column.cast(pa.dictionary(column.type.index_type, pa.string()))
            table = table.set_column(i, table.column_names[i], plain)
    return ArrowTable(table).open(request)


FORMATS = [ObjectFormat(_is_stream, _open)]

"""Tables: what all share, and those that come as Arrow, pandas or Dask objects."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from .._core.errors import DataError, listing
from .._execution.per_row import probe
from .columns import Schema, Selection, is_identifier
from .location import Location
from .source import (
    Chunks,
    Decoder,
    Slab,
    Source,
    collection_payloads,
    even_chunks,
    memory_chunk_rows,
    regions,
)


class Table(ABC):
    """A table before its columns are chosen."""

    schema: Schema
    residence: Literal["storage", "graph", "memory"] = "memory"
    eager = False
    nodata: Any = None
    origins: Sequence[Location] = ()

    @abstractmethod
    def plan(self, selection: Selection) -> tuple[Decoder, Chunks | None, Any]:
        """Return a decoder, the lengths of the parts, and their payloads (a list, or a Dask collection)."""

    def fingerprint(self, source: "TableSource") -> Any:
        parts = source.parts if isinstance(source.parts, list) else probe(source.parts)
        slabs = [slab for part in parts for slab in source.decoder(part, None)]
        return [
            [slab.values, *(column.to_numpy(zero_copy_only=False) for column in slab.columns.values())]
            for slab in slabs
        ]

    def source(self, columns: Sequence[str] | None, carry: Sequence[str] = ()) -> "TableSource":
        selection = self.schema.select(columns, carry, self.nodata)
        decoder, chunks, parts = self.plan(selection)
        chosen = set(selection.columns)
        return TableSource(
            title=self.schema.title,
            features=selection.features,
            decoder=decoder,
            chunks=chunks,
            residence=self.residence,
            eager=self.eager,
            origins=self.origins,
            left_out={
                name: self.schema.why_not(name) or "not chosen" for name in self.schema.types if name not in chosen
            },
            table=self,
            selection=selection,
            parts=parts,
            is_explicit=columns is not None,
        )


@dataclass(eq=False, kw_only=True)
class TableSource(Source):
    table: Table
    selection: Selection
    parts: Any
    is_explicit: bool
    _variants: dict[Any, "TableSource"] = field(default_factory=dict)  # They remember lengths once counted.

    @property
    def collection(self) -> Any:
        return self.parts if self.residence == "graph" else None

    def landmarks(self) -> list[Location]:
        return [self.origins[0].at(self.parts[0].path)] if self.residence == "storage" else []

    def payloads(self) -> tuple[dict[Any, Any], list[Any]]:
        return ({}, self.parts) if isinstance(self.parts, list) else collection_payloads(self.parts)

    def choose(self, columns: Sequence[str] | None, carry: Sequence[str] = ()) -> "TableSource":
        mine = self.selection.columns
        if self.is_explicit and (absent := [name for name in columns or () if name not in mine]):
            raise DataError(
                f"The model needs column {listing(absent)}, but {self.title} was opened with {listing(mine, 20)}."
            )
        columns = tuple(columns or (name for name in mine if self.is_explicit or name not in carry))
        if (columns, tuple(carry)) == (mine, tuple(self.selection.carried)):
            return self
        key = columns, tuple(carry)
        if key not in self._variants:
            self._variants[key] = self.table.source(columns or None, carry)
        return self._variants[key]

    def fingerprint(self) -> Any:
        return self.table.fingerprint(self)

    @property
    def identifiers(self) -> list[str]:
        return [name for name in self.table.schema.types if is_identifier(name)]


@dataclass(frozen=True)
class MemoryDecoder(Decoder):
    """Decodes an Arrow table, or a pandas frame."""

    selection: Selection
    title: str

    def __call__(self, payload: Any, first_row: int | None) -> Iterator[Slab]:
        if not isinstance(payload, pa.Table):
            payload = _to_arrow(payload, self.selection.needed)
        names = payload.column_names
        for batch in payload.to_batches(self.selection.batch_rows):
            yield self.selection.decode(dict(zip(names, batch.columns)), first_row, self.title)
            first_row = None if first_row is None else first_row + len(batch)


class ArrowTable(Table):
    def __init__(self, table: Any, title: str = "the Arrow table", **notes: Any) -> None:
        self._table, self.eager = table, True
        notes.setdefault("roles", index_roles(table.schema))
        self.schema = Schema(title, schema_types(table.schema, title), lambda name: iter(table[name].chunks), **notes)

    def plan(self, selection: Selection) -> tuple[Decoder, Chunks | None, Any]:
        table = self._columns(selection.needed)
        chunks = (
            even_chunks(len(table), memory_chunk_rows(len(table), selection.features.count, selection.batch_rows)),
        )
        return (
            MemoryDecoder(selection, self.schema.title),
            chunks,
            [table[span] for (span,) in regions(chunks)],
        )

    def _columns(self, names: list[str]) -> Any:
        return self._table.select(names)


class PandasTable(ArrowTable):
    def __init__(self, frame: Any) -> None:
        self._frame, self.eager = frame, True
        self.schema = _frame_schema(
            frame, "the DataFrame", lambda name: iter([_column(frame, name).dropna().iloc[:1000]])
        )

    def _columns(self, names: list[str]) -> Any:
        return _to_arrow(self._frame, names)


class DaskTable(Table):
    residence = "graph"

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.schema = _frame_schema(frame._meta, "the Dask DataFrame", self._peek)
        reads = [
            node.operand("path")
            for node in frame.expr.walk()
            if "Parquet" in type(node).__name__ and "path" in node._parameters
        ]
        self.origins = [
            Location.of(path)
            for paths in reads
            for path in np.ravel(paths).tolist()
            if "://" not in str(path) and "*" not in str(path)
        ]

    def _peek(self, name: str) -> Iterator[Any]:
        frame = self._project([name]).optimize()
        for partition in frame.partitions:
            yield _column(partition.compute(), name).dropna().iloc[:1000]

    def _project(self, names: list[str]) -> Any:
        return self.frame[[label for label in self.frame.columns if str(label) in names]]

    def plan(self, selection: Selection) -> tuple[Decoder, Chunks | None, Any]:
        return MemoryDecoder(selection, self.schema.title), None, self._project(selection.needed)


def schema_types(schema: Any, title: object) -> dict[str, Any]:
    _refuse_repeats(schema.names, title)
    return dict(zip(schema.names, schema.types))


def _refuse_repeats(names: list[str], title: object) -> None:
    if len(set(names)) < len(names):
        raise DataError(
            f"{title} has several columns named {listing({name for name in names if names.count(name) > 1})}."
        )


def index_roles(schema: Any) -> dict[str, str]:
    """Find the columns in which pandas saved its index."""
    return {name: "index" for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)}


def _frame_schema(frame: Any, title: str, first_values: Any) -> Schema:
    names = [str(label) for label in frame.columns]
    _refuse_repeats(names, title)
    roles = {name: "index" for name in frame.index.names if isinstance(name, str) and name not in names}
    known: dict[Any, Any] = {}

    def kind(name: str, dtype: Any) -> Any:
        if dtype == np.dtype(object):
            values: Any = next((values for values in first_values(name) if len(values)), [])
            try:
                return pa.array(values, from_pandas=True).type
            except (pa.ArrowInvalid, pa.ArrowTypeError):  # Mixed objects.
                return pa.string()
        if dtype.name == "category":
            return pa.dictionary(pa.int32(), pa.array(dtype.categories).type if len(dtype.categories) else pa.string())
        if dtype not in known:
            known[dtype] = _arrow_column(_column(frame.iloc[:0], name), name).type
        return known[dtype]

    dtypes = dict(zip(names, frame.dtypes)) | {name: frame.index.get_level_values(name).dtype for name in roles}
    types = {name: kind(name, dtype) for name, dtype in dtypes.items()}
    return Schema(
        title,
        types,
        lambda name: (_arrow_column(values, name) for values in first_values(name) if len(values)),
        roles,
    )


def _column(frame: Any, name: str) -> Any:
    if name in frame.columns:
        return frame[name]
    labels = [label for label in frame.columns if str(label) == name]
    return frame[labels[0]] if labels else frame.index.get_level_values(name).to_series()


def _arrow_column(values: Any, name: str) -> Any:
    try:
        if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f":
            return pa.array(values.to_numpy())  # NaN stays NaN, so nothing is scanned or copied.
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, TypeError) as error:
        raise DataError(f"Column {name!r} cannot be read: {error}") from None


def _to_arrow(frame: Any, names: list[str]) -> Any:
    return pa.table({name: _arrow_column(_column(frame, name), name) for name in names})

"""Tables: what all share, and those that come as Arrow, pandas or Dask objects."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa

from .._core.errors import DataError, listing
from .columns import ColumnChoice, Schema, is_unnamed_index
from .location import Location
from .snapshot import Snapshot
from .source import (
    Chunks,
    Decoder,
    Request,
    Source,
)


class Table(ABC):
    """A table before its columns are chosen."""

    schema: Schema
    residence: Literal["storage", "graph", "memory"] = "memory"
    eager = False
    nodata: Any = None
    origins: Sequence[Location] = ()
    read_by_dask: Sequence[Snapshot] = ()
    file_rows: Sequence[tuple[str, int]] = ()  # each file's relative name and number of rows, if it has files
    arrow_schema: Any = None  # what it was stored with, whose metadata goes with the columns that are kept

    @abstractmethod
    def plan(self, selection: ColumnChoice) -> tuple[Decoder, Chunks | None, Any]:
        """Return a decoder, the lengths of the parts, and their payloads (a list, or a Dask collection)."""

    def files_identity(self) -> Any:
        """Return what proves that the table's files are the same, or None."""
        return None

    def open(self, request: Request) -> "TableSource":
        request.refuse(f"a table such as {self.schema.title}", "variable", "feature_dim")
        self.nodata = request.nodata
        return self.source(request.columns or request.wanted, request.beside)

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
            read_by_dask=self.read_by_dask,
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
    selection: ColumnChoice
    parts: Any
    is_explicit: bool
    _variants: dict[Any, "TableSource"] = field(default_factory=dict)  # They remember lengths once counted.

    @property
    def collection(self) -> Any:
        return self.parts if self.residence == "graph" else None

    def probe_paths(self) -> list[Location]:
        return [self.origins[0].at(self.parts[0].path)] if self.residence == "storage" else []

    def payloads(self) -> list[Any]:
        return list(self.parts)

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

    def identity(self) -> Any:
        files, selection = self.table.files_identity(), self.selection
        return files and [files, selection.columns, list(selection.carried), selection.encoding, self.chunks]

    @property
    def identifiers(self) -> list[str]:
        return self.table.schema.identifiers

    @property
    def keys(self) -> list[str]:
        """The columns that help to tell rows apart where there is no identifier: a named index, and hive keys."""
        roles = self.table.schema.roles
        return [
            name for name, role in roles.items() if role in ("index", "partition key") and not is_unnamed_index(name)
        ]

    def kept_schema(self, names: Sequence[str]) -> Any:
        """Return the Arrow schema of some carried columns, with what GeoParquet says of those that are geometries."""
        stored = self.table.arrow_schema or pa.schema([])
        notes = {each.name: each.metadata for each in stored}
        fields = [pa.field(name, self.selection.carried[name], metadata=notes.get(name)) for name in names]
        geo = json.loads((stored.metadata or {}).get(b"geo", "{}"))
        # A bounding box is that of the first file, and a covering names columns that may not be kept.
        geometries = {
            name: {key: value for key, value in column.items() if key not in ("bbox", "covering")}
            for name, column in geo.get("columns", {}).items()
            if name in names
        }
        if not geometries:
            return pa.schema(fields)
        primary = geo["primary_column"] if geo["primary_column"] in geometries else next(iter(geometries))
        return pa.schema(fields, {"geo": json.dumps(geo | {"primary_column": primary, "columns": geometries})})


def schema_types(schema: Any, title: object) -> dict[str, Any]:
    refuse_repeats(schema.names, title)
    return dict(zip(schema.names, schema.types))


def refuse_repeats(names: list[str], title: object) -> None:
    if len(set(names)) < len(names):
        raise DataError(
            f"{title} has several columns named {listing({name for name in names if names.count(name) > 1})}."
        )


def pandas_roles(schema: Any) -> dict[str, str]:
    """Find what pandas saved as plain numbers though it is none: its index, categories and periods."""
    saved = schema.pandas_metadata or {}
    roles = {}
    for column in saved.get("columns", ()):
        name = column.get("field_name") or column["name"]
        if column["pandas_type"] == "categorical":
            roles[name] = "categorical"
        elif str(column["numpy_type"]).startswith("period"):
            roles[name] = "period"
    return roles | {name: "index" for name in saved.get("index_columns", ()) if isinstance(name, str)}

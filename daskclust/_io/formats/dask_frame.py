"""Dask DataFrames and Series."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..columns import ColumnChoice
from ..location import Location
from ..snapshot import of_inputs
from ..source import Chunks, Decoder, Request, Slab, Source
from ..tables import Table
from . import ObjectFormat, instance_of
from .arrow import ArrowDecoder
from .pandas import PEEKED_ROWS, column_of, frame_schema, to_arrow

_TITLE = "the Dask DataFrame"


class PartitionDecoder(ArrowDecoder):
    """Decodes one pandas frame."""

    def __call__(self, payload: Any, first_row: int | None) -> Iterator[Slab]:
        return super().__call__(to_arrow(payload, self.selection.needed), first_row)


class DaskTable(Table):
    residence = "graph"

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.schema = frame_schema(without_rows(frame), _TITLE, self._peek)
        self.origins = _local_parquet_inputs(frame)
        self.read_by_dask = of_inputs(self.origins)

    def _peek(self, name: str) -> Iterator[Any]:
        frame = self._project([name]).optimize()
        for partition in frame.partitions:
            yield column_of(partition.compute(), name).dropna().iloc[:PEEKED_ROWS]

    def _project(self, names: list[str]) -> Any:
        return self.frame[[label for label in self.frame.columns if str(label) in names]]

    def plan(self, selection: ColumnChoice) -> tuple[Decoder, Chunks | None, Any]:
        return PartitionDecoder(selection, _TITLE), None, self._project(selection.needed)


def without_rows(collection: Any) -> Any:
    """Return an empty pandas object with the columns and types of a Dask DataFrame or Series."""
    from dask.dataframe.utils import make_meta

    return make_meta(collection)


def _local_parquet_inputs(frame: Any) -> list[Location]:
    reads = [getattr(step, "path", []) for step in frame.expr.walk() if "Parquet" in type(step).__name__]
    paths = [str(path) for paths in reads for path in np.ravel(paths).tolist()]
    return [Location.of(path) for path in paths if "://" not in path and "*" not in path]


def _open(frame: Any, request: Request) -> Source:
    return DaskTable(frame if frame.ndim == 2 else frame.to_frame()).open(request)


FORMATS = [ObjectFormat(instance_of("dask.dataframe", "DataFrame", "Series"), _open)]

"""Writing labels. Each part of the input has one stored object, which its task writes whole or not at all."""

import json
import math
import os
import uuid
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import archive
from .._core.block import Block
from .._core.errors import DataError
from .._core.progress import Progress
from .._core.rowmap import RowMap
from .._io.location import Location
from .._io.outputs.output import FORMAT, PARQUET_MARK, Output
from .._io.retries import with_retries
from .._io.source import Source
from .._io.zarr_store import zarr_store
from .._kernels.jit import Array
from .reader import Part, region_shape
from .scan import Scan


def is_table(source: Source) -> bool:
    return hasattr(source, "table")


def stage_labels(
    source: Source, columns: Sequence[RowMap], keep: Sequence[str], output: Output, model: str | None = None
) -> Location:
    """Write labels into a hidden folder, and return it for `output.publish`.

    Given a digest of the `model`, the folder survives an interruption, and the next call writes what it lacks.
    """
    if clash := [column.name for column in columns if column.name in keep]:
        raise DataError(f"Column {clash[0]!r} cannot be kept, since the output has its own column of that name.")
    with Progress() as progress:
        if not is_table(source):
            with Scan(source) as scan:
                scan.lengths = scan.lengths or scan.count(progress.advance)
            source = source.with_regular_chunks()  # type: ignore[attr-defined]
        with Scan(source) as scan:
            names = [column.name for column in columns]
            folder = output.staging(
                archive.digest([model, scan.identity.digest, names, list(keep)])
                if model and scan.identity.is_proof
                else uuid.uuid4().hex
            )
            created = [parent for parent in _parents(folder) if not parent.exists()] if folder.is_local else []
            try:
                sink = (
                    _ParquetSink.create(folder, columns, source, keep)
                    if is_table(source)
                    else _ZarrSink.create(folder, columns, source)
                )
                scan.scheduler.check([folder])
                stored = _stored(folder)
                progress.start("writing labels")
                scan.each(
                    "write",
                    sink,
                    progress.advance,
                    skip=lambda part: stored.issuperset(sink.objects(part.number)),
                )
                _confirm(folder, [name for number in range(scan.n_parts) for name in sink.objects(number)])
            except BaseException as error:
                if model is None or isinstance(error, DataError):
                    _discard(folder, created)
                raise
    return folder


def written_raster(folder: Location) -> Any:
    """Return the labels of a cube as they were written, lazily and with their coordinates."""
    import xarray as xr

    return xr.open_zarr(zarr_store(folder), chunks={})["cluster"]


def _parents(folder: Location) -> Iterator[Location]:
    while (folder := folder.parent).path:
        yield folder


def _stored(folder: Location) -> set[str]:
    return {path.removeprefix(folder.path + "/") for path in folder.files()}


def _confirm(folder: Location, expected: list[str]) -> None:
    stored = _stored(folder)
    if absent := set(expected) - stored:
        raise OSError(f"{len(absent)} parts did not arrive in {folder}. Do all workers write to the same storage?")
    for name in stored:
        if name.endswith(".partial"):  # Left by a worker that was killed.
            (folder / name).remove()


def _discard(folder: Location, created: list[Location]) -> None:
    try:
        if folder.is_local and folder.exists():  # Once it is renamed, tasks that are still running cannot add to it.
            os.rename(folder.path, folder.path + "-failed")
            folder = folder.at(folder.path + "-failed")
        folder.remove()
        for parent in created:
            os.rmdir(parent.path)
    except OSError:
        pass  # The error that brought us here matters more, and the next write clears this up.


@dataclass(frozen=True, eq=False)
class _Sink(ABC):
    folder: Location
    columns: Sequence[RowMap]

    @abstractmethod
    def objects(self, number: int) -> list[str]:
        """Name the objects that hold a part."""

    @abstractmethod
    def store(self, part: Part, results: dict[str, Array], kept: list[dict[str, Any]]) -> None: ...

    def __call__(self, part: Part, blocks: Iterator[Block]) -> None:
        pieces = {column.name: [np.empty(0, column.dtype)] for column in self.columns}
        kept = []
        for block in blocks:
            kept.append(block.extras)
            for column in self.columns:
                pieces[column.name].append(column(block))
        results = {name: np.concatenate(arrays) for name, arrays in pieces.items()}
        if self.folder.is_local and not self.folder.exists():
            raise FileNotFoundError(
                f"A worker cannot see {self.folder}. Use an object store, or a path that all workers share."
            )

        with_retries(lambda: self.store(part, results, kept), self.folder.unwritable)


@dataclass(frozen=True, eq=False)
class _ParquetSink(_Sink):
    kept: dict[str, Any]  # names and Arrow types

    @classmethod
    def create(cls, folder: Location, columns: Sequence[RowMap], source: Any, keep: Sequence[str]) -> _Sink:
        folder.write(PARQUET_MARK, json.dumps({"format": FORMAT}).encode())
        return cls(folder, columns, {name: source.selection.carried[name] for name in keep})

    def objects(self, number: int) -> list[str]:
        return [f"labels-{number:08d}.parquet"]  # Padded, so that every reader sorts them alike.

    def store(self, part: Part, results: dict[str, Array], kept: list[dict[str, Any]]) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        columns = {name: pa.chunked_array([each[name] for each in kept], kind) for name, kind in self.kept.items()}
        buffer = pa.BufferOutputStream()
        # Identifiers rarely repeat, and trying a dictionary on them is most of the cost of writing.
        pq.write_table(pa.table(columns | results), buffer, use_dictionary=["cluster"], write_page_checksum=True)
        self.folder.write(self.objects(part.number)[0], buffer.getvalue().to_pybytes())


@dataclass(frozen=True, eq=False)
class _ZarrSink(_Sink):
    arrays: dict[str, Any]
    grid: tuple[int, ...]

    @classmethod
    def create(cls, folder: Location, columns: Sequence[RowMap], source: Any) -> _Sink:
        import zarr

        store, frame = zarr_store(folder, read_only=False), source.grid
        is_cube = frame is not None and (frame.is_xarray or len(frame.dims) > 1 or len(frame.coords) > 0)
        is_group = is_cube or len(source.shape) > 1 or len(columns) > 1
        paths = {column.name: column.name if is_group else "" for column in columns}
        if not (folder / "zarr.json").exists() or not zarr.open(store, mode="r").attrs.get("daskclust"):
            folder.remove()
            with (
                warnings.catch_warnings()
            ):  # Zarr warns that text types and consolidation are not in its specification yet.
                warnings.simplefilter("ignore", zarr.errors.ZarrUserWarning)
                warnings.simplefilter("ignore", zarr.errors.UnstableSpecificationWarning)
                _lay_out(store, source, columns, frame if is_cube else None, is_group)
        options = {"write_empty_chunks": True}  # So that a part which is absent was never written.
        arrays = {
            name: zarr.open_array(store, path=path, mode="r+").with_config(options) for name, path in paths.items()
        }
        return cls(folder, columns, arrays, tuple(map(len, source.chunks)))

    def objects(self, number: int) -> list[str]:
        at = tuple(map(int, np.unravel_index(number, self.grid)))
        arrays = [array for array in self.arrays.values() if math.prod(array.shape)]
        return [f"{array.path}/{array.metadata.encode_chunk_key(at)}".lstrip("/") for array in arrays]

    def store(self, part: Part, results: dict[str, Array], kept: list[dict[str, Any]]) -> None:
        assert part.region is not None
        for name, values in results.items():
            self.arrays[name][part.region] = values.reshape(region_shape(part.region))


def _lay_out(store: Any, source: Source, columns: Sequence[RowMap], frame: Any, is_group: bool) -> None:
    """Write the metadata and coordinates. The mark comes last, so a store that has it is ready for its chunks."""
    import zarr

    assert source.chunks is not None
    dims, attributes, members = [f"dim_{i}" for i in range(len(source.shape))], {}, ["zarr.json", "c"]
    if frame is not None:
        coords = frame.coords.to_dataset().drop_encoding()
        large = {name: coord.variable.chunk("auto") for name, coord in coords.coords.items() if coord.ndim > 1}
        coords.assign_coords(large).to_zarr(store, mode="w-", zarr_format=3, consolidated=False)
        dims, members = list(frame.dims), ["zarr.json", *map(str, coords.variables)]
        attributes = json.loads(json.dumps(frame.attributes, default=_as_json))
        if others := [str(name) for name in coords.coords if name not in coords.dims]:
            attributes["coordinates"] = " ".join(others)
    for column in columns:
        is_label = np.issubdtype(column.dtype, np.integer)
        zarr.create_array(
            store,
            name=column.name if is_group else None,
            shape=source.shape,
            chunks=[max(lengths[0], 1) for lengths in source.chunks],
            dtype=column.dtype,
            fill_value=-1 if is_label else np.nan,
            dimension_names=dims if is_group else None,
            # No _FillValue: xarray would read the labels back as floats.
            attributes=attributes | ({"nodata": -1} if is_label else {}),
        )
    if is_group:
        zarr.consolidate_metadata(store)
    mark = {"format": FORMAT, "members": members + [column.name for column in columns]}
    crs = {key: value for key, value in attributes.items() if key not in ("coordinates", "grid_mapping")}
    zarr.open(store, mode="r+").update_attributes(crs | {"daskclust": mark})


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, Sequence) else str(value)

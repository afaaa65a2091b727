"""Formats that are known and not read. Each is refused by its name, with what to do."""

from collections.abc import Callable
from typing import Any, NoReturn

from ..._core.errors import DataError
from ..source import Request
from . import FileFormat, Files, ObjectFormat, instance_of

_AS_PARQUET = "Save it as Parquet, or read it with {} and pass the table."


def _file(name: str, suffixes: str, signatures: tuple[bytes, ...], remedy: str) -> FileFormat:
    def refuse(files: Files, request: Request) -> NoReturn:
        raise DataError(f"{files.locations[0]} is {name}, which daskclust does not read by path. {remedy}")

    return FileFormat(name, tuple(suffixes.split()), signatures, refuse)


def _object(name: str, recognises: Callable[[Any], bool], remedy: str) -> ObjectFormat:
    def refuse(data: Any, request: Request) -> NoReturn:
        raise TypeError(f"{name} is not supported. {remedy}")

    return ObjectFormat(recognises, refuse)


FORMATS = [
    _file(
        "a GeoTIFF",
        ".tif .tiff .geotiff",
        (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
        "Pass `rioxarray.open_rasterio(path, chunks=True)`, or save that as Zarr.",
    ),
    _file(
        "NetCDF",
        ".nc .nc4 .cdf",
        (b"CDF\x01", b"CDF\x02", b"CDF\x05"),
        "Pass `xarray.open_dataset(path, chunks={})`, or save that as Zarr.",
    ),
    _file("GRIB", ".grib .grib2 .grb .grb2", (b"GRIB",), "Open it with xarray and cfgrib, and pass that."),
    _file("AnnData", ".h5ad", (), "Read it with anndata, and pass a dense `.X` or an entry of `.obsm`."),
    _file("HDF5", ".h5 .hdf5 .hdf .he5", (b"\x89HDF",), "Open it with h5py or xarray, and pass one of its arrays."),
    _file("a zipped Zarr store", ".zarr.zip", (), "Unzip it, or pass `zarr.storage.ZipStore(path)`."),
    _file("a NumPy .npz archive", ".npz", (), "Load it with NumPy, and pass one of its arrays."),
    _file("an Excel workbook", ".xlsx .xlsm .xls", (b"\xd0\xcf\x11\xe0",), "Save the sheet as CSV in UTF-8."),
    _file("a zip archive", ".zip", (b"PK\x03\x04",), "Unzip it."),
    _file("an Arrow or Feather file", ".arrow .feather .ipc", (b"ARROW1",), _AS_PARQUET.format("pyarrow")),
    _file("ORC", ".orc", (b"ORC",), _AS_PARQUET.format("pyarrow")),
    _file("Avro", ".avro", (b"Obj\x01",), "Save it as Parquet."),
    _file("a GIS vector file", ".gpkg .shp .geojson", (), "Read it with geopandas, and pass a table of coordinates."),
    _file("a SQLite database", ".sqlite .sqlite3", (b"SQLite format 3",), _AS_PARQUET.format("pandas")),
    _file("JSON", ".json .jsonl .ndjson", (), _AS_PARQUET.format("pandas")),
    _file("a pickle", ".pkl .pickle", (), "If you trust it, load it and pass what it holds."),
    _object(
        "Sparse input",
        lambda data: hasattr(data, "nnz") and not hasattr(data, "columns"),
        "Make it dense, or reduce its dimension first.",
    ),
    _object("A polars LazyFrame", instance_of("polars", "LazyFrame"), "Collect it, or sink it to Parquet."),
    _object("AnnData", instance_of("anndata", "AnnData"), "Pass a dense `.X`, or an entry of `.obsm`."),
    _object("A pyarrow dataset", instance_of("pyarrow.dataset", "Dataset"), "Give the path of its files."),
]

"""One pass over each kind of source, beside decoding it and nothing else."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import daskclust as dc

from . import data as sets
from .harness import Workload

ROWS, FEATURES, CHUNK = 4_000_000, 32, 62_500


def in_threads(function, items):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return sum(pool.map(function, items))


def decode_zarr(path):
    import zarr

    array = zarr.open_array(path, mode="r")
    step = max(CHUNK * FEATURES // array.shape[1], array.chunks[0])
    return in_threads(lambda start: len(array[start : start + step]), range(0, array.shape[0], step))


def decode_cube(path):
    import zarr

    array = zarr.open_array(f"{path}/image", mode="r")
    return in_threads(lambda at: array.blocks[:, *at][0].size, np.ndindex(array.cdata_shape[1:]))


def decode_parquet(path):
    import pyarrow.parquet as pq

    def rows(file):
        with pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16) as parquet:
            width = getattr(parquet.schema_arrow[0].type, "list_size", FEATURES)
            return sum(map(len, parquet.iter_batches((1 << 20) // width, use_threads=False)))

    return in_threads(rows, Path(path).iterdir())


def decode_npy(path):
    starts = range(0, ROWS, CHUNK)
    return (
        in_threads(lambda row: len(np.fromfile(path, "f4", CHUNK * FEATURES, offset=128 + row * FEATURES * 4)), starts)
        // FEATURES
    )


def decode_collection(collection):
    import dask

    return sum(dask.compute(*map(dask.delayed(len), np.ravel(collection.to_delayed()))))


def rows(n=ROWS, d=FEATURES):
    return sets.blobs(n, d, 8).X


def npy():
    if not sets.scratch("rows.npy").exists():
        np.save(sets.scratch("rows.npy"), rows())
    return str(sets.scratch("rows.npy"))


def cube():
    import xarray as xr

    if not sets.scratch("cube.zarr").exists():
        bands = (rows(4096 * 4096, 6).T.reshape(6, 4096, 4096) * 100 + 5000).astype(np.uint16)
        bands[:, :400] = 0
        image = xr.DataArray(bands, dims=("band", "y", "x"), name="image", attrs={"nodata": 0})
        image.chunk({"band": 1, "y": 512, "x": 512}).to_zarr(sets.scratch("cube.zarr"))
    return str(sets.scratch("cube.zarr"))


def zarr_store(name="rows.zarr", chunk=CHUNK, **options):
    return sets.write_zarr(name, rows(), (chunk, FEATURES), **options)


def parquet(name="rows.parquet", **options):
    return sets.write_parquet(name, rows(), 16, **options)


def dask_array():
    import dask.array as da

    return da.from_zarr(zarr_store())


def dask_frame():
    import dask.dataframe as dd

    return dd.read_parquet(parquet())


def workload(about, make, decode):
    def prepare():
        source = make()
        dataset = dc.open(source)
        return SimpleNamespace(source=source, dataset=dataset, model=dc.SampledKMeans(8, random_state=0).fit(dataset))

    def one_pass(data):
        data.model.score(data.dataset)
        return data.dataset.n_rows

    contenders = {"daskclust": one_pass, "decoding alone": lambda data: decode(data.source)}
    return Workload(
        f"one Lloyd pass with k = 8 over {about}", prepare, contenders, lambda data, count: f"{count:,} rows"
    )


WORKLOADS = {
    "pass-zarr": workload("zstd Zarr", zarr_store, decode_zarr),
    "pass-zarr-sharded": workload(
        "sharded Zarr", lambda: zarr_store("sharded.zarr", 2500, shards=(500_000, 32)), decode_zarr
    ),
    "pass-cube": workload("a uint16 cube of 6 bands with nodata", cube, decode_cube),
    "pass-npy": workload("a .npy file in the page cache", npy, decode_npy),
    "pass-parquet": workload("Parquet as pyarrow writes it", parquet, decode_parquet),
    "pass-parquet-zstd": workload("zstd Parquet", lambda: parquet("zstd.parquet", compression="zstd"), decode_parquet),
    "pass-vectors": workload(
        "a Parquet column of float16 vectors",
        lambda: sets.write_parquet("vectors.parquet", rows(300_000, 384).astype(np.float16), 16, vector=True),
        decode_parquet,
    ),
    "pass-dask-array": workload("a Dask array from Zarr", dask_array, decode_collection),
    "pass-dask-frame": workload("a Dask DataFrame from Parquet", dask_frame, decode_collection),
}

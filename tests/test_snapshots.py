"""Data that changes after it was opened is an error that names the file."""

import os
import shutil

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from helpers import blobs, counted, to_parquet, to_zarr

import daskclust as dc
from daskclust._io import snapshot

X = blobs(3000, 2, 3)[0]
FRAME = pd.DataFrame(X, columns=["a", "b"])
MODEL = dc.KMeans(3, random_state=0).fit(FRAME)


def assert_every_use_fails(dataset, named, out, lazily=True):
    uses = [lambda: dc.KMeans(3).fit(dataset), lambda: dc.write_labels(MODEL, dataset, out)]
    for use in uses + [lambda: MODEL.predict(dataset).compute()] * lazily:
        with pytest.raises(dc.DataError, match=f"{named} was .* after the data was opened"):
            use()
    assert not out.exists()


@pytest.mark.parametrize(
    "rewritten",
    [FRAME, FRAME[:1000] + 1, FRAME[:1000].rename(columns={"b": "c"}), None],
    ids=["grown", "other values", "renamed column", "deleted"],
)
def test_a_parquet_file(tmp_path, rewritten):
    folder = to_parquet(tmp_path / "in", FRAME, 3)
    by_path, by_dask = dc.open(folder), dc.open(dd.read_parquet(folder))
    os.unlink(tmp_path / "in/part.1.parquet")
    if rewritten is not None:
        rewritten.to_parquet(tmp_path / "in/part.1.parquet")
    assert_every_use_fails(by_path, r"part\.1\.parquet", tmp_path / "out")
    assert_every_use_fails(by_dask, r"part\.1\.parquet", tmp_path / "out", lazily=False)


def test_a_file_that_is_added_later_is_not_in_the_snapshot(tmp_path):
    dataset = dc.open(to_parquet(tmp_path, FRAME, 3))
    FRAME.to_parquet(tmp_path / "part.3.parquet")
    assert dc.KMeans(3).fit(dataset).cluster_sizes_.sum() == len(X)


CHANGES = {
    "moved": (lambda path: shutil.move(path, path.with_name("elsewhere")), r"x\.zarr/\S+"),
    "rewritten": (lambda path: zarr.open_array(path).__setitem__(1500, 7), "c/1/0"),
    "chunk deleted": (lambda path: os.unlink(path / "c/2/0"), "c/2/0"),
    "appended": (lambda path: zarr.open_array(path).append(X), r"zarr\.json"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_zarr_array(tmp_path, name):
    path = tmp_path / "x.zarr"
    to_zarr(path, X, (1000, 2))
    by_path, by_object, by_dask = dc.open(path), dc.open(zarr.open_array(path)), dc.open(da.from_zarr(path))
    change, named = CHANGES[name]
    change(path)
    for dataset in (by_path, by_object, by_dask):
        assert_every_use_fails(dataset, named, tmp_path / "out", lazily=dataset is not by_dask)


def test_a_cube_and_the_weights_beside_it(tmp_path):
    cube = xr.Dataset({"a": ("row", X[:, 0]), "b": ("row", X[:, 1]), "w": ("row", np.ones(len(X)))})
    cube.to_zarr(tmp_path / "in", consolidated=False)
    by_path = dc.open(tmp_path / "in")
    by_object = dc.open(xr.open_zarr(tmp_path / "in", consolidated=False))
    shutil.rmtree(tmp_path / "in/w/c")
    for dataset in (by_path, by_object):
        with pytest.raises(dc.DataError, match="w/c/0 was moved or deleted"):
            dc.KMeans(3).fit(dataset, sample_weight="w")


def test_an_npy_file(tmp_path):
    np.save(tmp_path / "x.npy", X)
    os.utime(tmp_path / "x.npy", (0, 0))
    dataset = dc.open(tmp_path / "x.npy")
    np.save(tmp_path / "x.npy", X[::-1])
    assert_every_use_fails(dataset, r"x\.npy", tmp_path / "out")


@pytest.mark.parametrize("few", [0, 100], ids=["asking after each file", "listing"])
def test_objects_on_s3_with_workers(tmp_path, s3, client, monkeypatch, few):
    monkeypatch.setattr(snapshot, "_FEW_FILES", few)
    bucket, options, fs = s3
    fs.put(to_parquet(tmp_path / "table", FRAME, 3), f"{bucket}/table", recursive=True)
    fs.put(to_zarr(tmp_path / "array", X, (1000, 2)), f"{bucket}/array", recursive=True)
    for name, first, second in (("table", "part.0.parquet", "part.1.parquet"), ("array", "c/0/0", "c/1/0")):
        dataset = dc.open(f"{bucket}/{name}", storage_options=options)
        fs.cp_file(f"{bucket}/{name}/{first}", f"{bucket}/{name}/{second}")
        assert_every_use_fails(dataset, second, tmp_path / "out")


def test_a_chunk_that_is_absent_only_while_it_is_read(tmp_path):
    array, store = counted(tmp_path / "x", X, X.shape)
    chunk, dataset, get = tmp_path / "x/c/0/0", dc.open(array), store.get

    async def blinking(key, *arguments):
        chunk.rename(tmp_path / "away")
        found = await get(key, *arguments)
        (tmp_path / "away").rename(chunk)
        return found

    store.get = blinking
    with pytest.raises(dc.DataError, match="c/0/0 was moved"):
        dc.KMeans(3).fit(dataset)


def test_a_store_without_a_listing_that_is_emptied():
    contents = {}
    dataset = dc.open(zarr.create_array(contents, data=X, chunks=(1000, 2)))
    contents.clear()
    with pytest.raises(dc.DataError, match="was moved or deleted"):
        dc.KMeans(3).fit(dataset)


def test_a_missing_chunk_needs_a_fill_value(tmp_path):
    path = to_zarr(tmp_path, X, (1000, 2), zarr_format=2, fill_value=None)
    os.unlink(tmp_path / "1.0")
    with pytest.raises(dc.DataError, match=r"1\.0 is missing.*no fill_value"):
        dc.KMeans(3).fit(path)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("chunks", [{}, None])
def test_one_variable_of_an_xarray_store(tmp_path, chunks):
    xr.Dataset({"v": (("row", "band"), X)}).chunk(row=1000).to_zarr(tmp_path / "in")
    dataset = dc.open(xr.open_zarr(tmp_path / "in", chunks=chunks)["v"])
    shutil.move(tmp_path / "in", tmp_path / "moved")
    with pytest.raises(dc.DataError, match="moved or deleted"):
        dc.KMeans(3).fit(dataset)

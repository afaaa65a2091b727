"""Which files are the data: each data file once, and a refusal by name for what is not read."""

import json
import shutil
import sys
import types

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
import xarray as xr
from helpers import run_cli

import daskclust as dc


def write(path, number):
    """A Parquet file whose only row says which file it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"a": [float(number)], "b": [0.0]}).to_parquet(path)
    return path


def numbers(data, **options):
    return np.asarray(dc.open(data, **options).to_dask_array())[:, 0].tolist()


def test_each_data_file_is_read_once(tmp_path):
    names = ["000000_0", "df.parquet.gzip", "impala_data.0.", "p.parquet", "part-0.c000", "z/x.snappy.parquet"]
    for number, name in enumerate(names):
        write(tmp_path / name, number)
    for name in ("p.parquet.bak", "p.parquet.tmp", "p.parquet~", "000000_0._COPYING_", "q.parquet.part"):
        write(tmp_path / name, 99)
    for name in ("p.parquet.md5", "README", "LICENSE", "schema.json", "notes.csv", "z_$folder$"):
        (tmp_path / name).write_text("no data")
    (tmp_path / "000001_0").touch()  # Hive's empty bucket.
    (tmp_path / "latest").symlink_to("z")
    (tmp_path / "z/loop").symlink_to("..")
    assert numbers(tmp_path) == numbers(f"{tmp_path}/*") == [0, 1, 2, 3, 4, 5]
    assert numbers([tmp_path / "z", tmp_path / "p.parquet", tmp_path / "z/x.snappy.parquet"]) == [5, 3]
    assert numbers(tmp_path / "p.parquet.bak") == [99]


def test_links_to_files_elsewhere_are_read(tmp_path):
    (tmp_path / "table").mkdir()
    (tmp_path / "table/0.parquet").symlink_to(write(tmp_path / "blobs/abc", 0))
    (tmp_path / "table/more").symlink_to(write(tmp_path / "more/1.parquet", 1).parent)
    assert numbers(tmp_path / "table") == [0, 1]


def test_what_may_be_a_copy_is_not_guessed_at(tmp_path):
    shutil.copy(write(tmp_path / "p.parquet", 0), tmp_path / "p.parquet.2024")
    with pytest.raises(dc.DataError, match=r"p\.parquet\.2024 may be a copy"):
        dc.open(tmp_path)


def test_a_damaged_file_without_a_suffix_is_not_passed_over(tmp_path):
    write(tmp_path / "000000_0", 0)
    (tmp_path / "000001_0").write_bytes(bytes(100))
    with pytest.raises(dc.DataError, match="000001_0"):
        dc.open(tmp_path)


def test_empty_objects_that_stand_for_folders(tmp_path, s3):
    bucket, options, fs = s3
    for number in range(2):
        fs.pipe_file(f"{bucket}/t.parquet/day={number}/0.parquet", write(tmp_path / "x", number).read_bytes())
    for key in ("t.parquet", "t.parquet/day=0", "t.parquet/day=1/"):
        fs.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=key, Body=b"")
    for path in ("", "/t.parquet", "/t.parquet/", "/t.parquet/*", "/**/*.parquet"):
        assert numbers(bucket + path, storage_options=options) == [0, 1], path


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/00001-abc.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark Structured Streaming"),
    ],
)
def test_a_table_with_a_log_is_refused_however_it_is_reached(tmp_path, log, name):
    table = tmp_path / "lake/table"
    files = [write(table / f"data/day={number}/part.parquet", number) for number in range(2)]
    assert numbers(table) == [0, 1]
    (table / log).parent.mkdir()
    (table / log).write_text("{}")
    patterns = f"{table}/**/*.parquet", f"{tmp_path}/*/*/data/*/*.parquet"
    for data in (table, tmp_path / "lake", table / "data", table / "data/day=0", files, *patterns):
        with pytest.raises(dc.DataError, match=f"lake/table is .*{name}.*Read the live rows"):
            dc.open(data)


def test_a_folder_called_metadata_is_no_log(tmp_path):
    write(tmp_path / "metadata/metadata_0.parquet", 0)
    assert numbers(tmp_path) == numbers(tmp_path / "metadata") == [0]


@pytest.mark.parametrize(
    ("name", "start", "called"),
    [
        ("scene.TIF", b"II*\0", "a GeoTIFF"),
        ("scene", b"MM\0*", "a GeoTIFF"),
        ("sst.nc", b"\x89HDF", "NetCDF"),
        ("cells.h5ad", b"\x89HDF", "AnnData"),
        ("cube.zarr.zip", b"PK\3\4", "a zipped Zarr store"),
        ("book.xlsx", b"PK\3\4", "an Excel workbook"),
        ("rows.jsonl.gz", b"\x1f\x8b", "JSON"),
        ("000000_0", b"ORC", "ORC"),
    ],
)
def test_other_formats_are_refused_by_name(capsys, tmp_path, name, start, called):
    (tmp_path / name).write_bytes(start + bytes(100))
    for data in (tmp_path / name, tmp_path, f"{tmp_path}/*"):
        with pytest.raises(dc.DataError, match=f"is {called}, which daskclust does not read"):
            dc.open(data)
    assert called in run_cli(capsys, "info", tmp_path / name)[2]


def test_an_unknown_file_is_not_taken_for_parquet(tmp_path):
    (tmp_path / "x.dat").write_text(json.dumps([1, 2]))
    with pytest.raises(dc.DataError, match="no format that daskclust reads"):
        dc.open(tmp_path / "x.dat")


def test_npy_shards_are_refused_by_name(tmp_path):
    for number in range(2):
        np.save(tmp_path / f"{number}.npy", np.ones((2, 2)))
    for data in (tmp_path, f"{tmp_path}/*.npy", sorted(tmp_path.iterdir())):
        with pytest.raises(dc.DataError, match=r"is 2 \.npy files"):
            dc.open(data)


@pytest.mark.parametrize(("library", "name"), [("polars", "LazyFrame"), ("anndata", "AnnData"), ("other", "Thing")])
def test_other_objects_are_refused_by_name(monkeypatch, library, name):
    kind = type(name, (), {"__module__": library})
    monkeypatch.setitem(sys.modules, library, types.SimpleNamespace(**{name: kind}))
    with pytest.raises(TypeError, match=name):
        dc.open(kind())


def test_a_pyarrow_dataset_is_refused_by_name(tmp_path):
    with pytest.raises(TypeError, match="pyarrow dataset"):
        dc.open(pyarrow.dataset.dataset(write(tmp_path / "x.parquet", 0)))


def test_a_variable_called_nnz_is_not_sparse():
    assert dc.open(xr.Dataset({"nnz": ("row", [1.0]), "b": ("row", [2.0])})).shape == (1, 2)


def test_a_signed_url_is_recognised_by_its_path(tmp_path, http):
    write(tmp_path / "x.parquet", 7)
    (tmp_path / "x.csv").write_text("a,b\n7,0\n")
    for name in ("x.csv", "x.parquet"):
        dataset = dc.open(f"{http}/{name}?sig=hunter2&se=a/b=c/d")
        assert numbers(dataset) == [7]
        assert "hunter2" not in repr(dataset) and not dataset._source.left_out


@pytest.mark.parametrize(
    "copy",
    ["d=1/p.parquet_old", "d=1/p.parquet-backup", "d=1/p.parquet.bak.1", "d=1/p.parquet.gz", "d=1.bak/p.parquet"],
)
def test_what_may_be_a_copy_is_refused(tmp_path, copy):
    write(tmp_path / "d=1/p.parquet", 0)
    write(tmp_path / copy, 0)
    with pytest.raises(dc.DataError, match="may be a copy"):
        dc.open(tmp_path)


def test_files_that_hive_appended_are_no_copies(tmp_path):
    write(tmp_path / "000000_0", 0)
    write(tmp_path / "000000_0_copy_1", 1)
    assert numbers(tmp_path) == [0, 1]


def test_a_small_csv_beside_rasters_is_not_taken_for_the_data(tmp_path):
    (tmp_path / "scenes.csv").write_text("a,b\n1,2\n")
    (tmp_path / "scene.tif").write_bytes(b"II*\0" + bytes(1000))
    with pytest.raises(dc.DataError, match="both CSV and a GeoTIFF"):
        dc.open(tmp_path)


def test_a_delta_table_behind_a_link_or_with_an_equals_sign(tmp_path):
    write(tmp_path / "env=prod/day=1/p.parquet", 0)
    (tmp_path / "env=prod/_delta_log").mkdir()
    (tmp_path / "env=prod/_delta_log/0.json").touch()
    (tmp_path / "today").symlink_to("env=prod/day=1")
    for data in (tmp_path / "today", f"{tmp_path}/env=prod/*/*.parquet"):
        with pytest.raises(dc.DataError, match="Delta"):
            dc.open(data)

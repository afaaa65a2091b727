"""Whatever can be fitted can be written, with a key that leads back to each row."""

import datetime
import json
import uuid

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import test_arrays
import test_rasters
import test_tables
import xarray as xr
import zarr
from helpers import blobs, run_cli, to_parquet

import daskclust as dc

pytestmark = pytest.mark.filterwarnings("ignore:Skipped", "ignore:Consolidated metadata", "ignore:The data type")

X = blobs(120, 2, 3, seed=3)[0]
FRAME = pd.DataFrame(X, columns=["a", "b"])
CUBE = xr.DataArray(X.reshape(4, 30, 2), {"x": range(30)}, ("y", "x", "band"), "v")
DAYS = pd.date_range("2020-01-01", periods=4)


def masked_rows(path):
    array = da.from_array(X, chunks=(50, 2))
    return array[array[:, 0] > np.median(X[:, 0])]


def float_times(path):
    CUBE.assign_coords(y=("y", [0.0, 1, 2, 3], {"units": "days since 2016-12-19"})).to_zarr(path / "in")
    return xr.open_zarr(path / "in", mask_and_scale=False)


AWKWARD = {
    "list": lambda path: X.tolist(),
    "sliceable": lambda path: test_arrays.OnDisk(),
    "unknown lengths": masked_rows,
    "unknown lengths of a frame": lambda path: dd.from_pandas(FRAME, 7).values,
    "unknown lengths across": lambda path: dc.open(masked_rows(path).T, feature_dim=0),
    "a Dask Series": lambda path: dd.from_pandas(FRAME, 3).a,
    "empty partitions": lambda path: dd.from_pandas(FRAME, 6).loc[lambda frame: frame.a > X[:, 0].max() - 1],
    "mixed identifiers": lambda path: FRAME.assign(id=[1, "2a", None, 4.5] * 30),
    "uuid identifiers": lambda path: FRAME.assign(id=[uuid.UUID(int=i) for i in range(120)]),
    "categorical identifiers": lambda path: dd.from_pandas(FRAME.assign(id=pd.Categorical([1, 2] * 60)), 2),
    "a named index": lambda path: FRAME.set_axis(pd.date_range("2020", periods=120, name="row")),
    "two levels of index": lambda path: FRAME.set_axis(pd.MultiIndex.from_product([DAYS, range(30)], names=["t", 0])),
    "a key called cluster": lambda path: to_parquet(path / "in/cluster=a", FRAME) and path / "in",
    "float times": float_times,
    "stacked": lambda path: CUBE.stack(pixel=("y", "x")),
    "periods": lambda path: CUBE.assign_coords(y=DAYS.to_period()),
    "intervals": lambda path: CUBE.assign_coords(y=pd.interval_range(0, 4)),
    "zoned times": lambda path: CUBE.assign_coords(y=DAYS.tz_localize("UTC")),
    "dates": lambda path: CUBE.assign_coords(y=DAYS.date),
    "odd attributes": lambda path: CUBE.assign_coords(y=("y", range(4), {"on": datetime.date.min, "raw": b"\xff"})),
    "earlier labels": lambda path: CUBE.assign_coords(cluster=CUBE[..., 0]),
    "uneven lazy coordinates": lambda path: CUBE.assign_coords(lat=CUBE[..., 0], n=CUBE.x * 2).chunk(x=(3, 20, 7)),
}
SOURCES = AWKWARD | {
    f"{module.__name__} {name}": make
    for module in (test_arrays, test_rasters, test_tables)
    for name, make in module.SOURCES.items()
}


@pytest.mark.parametrize("name", SOURCES)
def test_what_is_fitted_is_written(name, tmp_path):
    (tmp_path / "data").mkdir()
    data, out = SOURCES[name](tmp_path / "data"), tmp_path / "labels"
    model = dc.KMeans(2, random_state=0).fit(data)
    dc.write_labels(model, data, out)
    if not (out / "zarr.json").exists():
        written = pd.read_parquet(out).cluster
    elif isinstance(written := zarr.open(out), zarr.Group):
        written = xr.open_zarr(out).load().cluster
    np.testing.assert_array_equal(written[:], np.asarray(model.labels_))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_files_without_identifiers_get_a_key(capsys, tmp_path, suffix):
    files = {f"year={year}/part.{i}.{suffix}": FRAME[i :: year - 2000] for year in (2011, 2012) for i in (2, 10)}
    for name, frame in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        getattr(frame, f"to_{suffix}")(tmp_path / "in" / name, index=False)
    run_cli(capsys, "fit", tmp_path / "in", "-k", 3, "--out", tmp_path / "run")
    model = dc.load(tmp_path / "run/model.npz")
    dc.write_labels(model, f"{tmp_path}/in/*/*", tmp_path / "by pattern")
    for out in ("run/labels.parquet", "by pattern"):
        labels = pd.read_parquet(tmp_path / out)
        assert list(labels.columns) == ["file", "row", "year", "cluster"]
        assert (labels.file.str[5:9] == labels.year).all()
        for name, frame in files.items():
            own = labels[labels.file == name]
            assert (own.row.tolist(), own.cluster.tolist()) == (list(range(len(frame))), list(model.predict(frame)))


def test_frames_without_identifiers_get_their_positions(tmp_path):
    model = dc.KMeans(3).fit(FRAME)
    for data in (FRAME, pa.table(FRAME), dd.from_pandas(FRAME, 7)):
        dc.write_labels(model, data, tmp_path / "out", overwrite=True)
        wanted = pd.DataFrame({"row": range(120), "cluster": model.labels_})
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out"), wanted)


def test_kept_times_and_geometries_are_as_they_were(tmp_path):
    column = {"encoding": "WKB", "geometry_types": ["Point"], "crs": {"id": {"authority": "EPSG", "code": 27700}}}
    geo = {"version": "1.1.0", "primary_column": "other", "columns": {"other": column, "place": column}}
    forever = datetime.datetime(9999, 12, 31, 23, 59, 59, 999_999)
    table = pa.table({"a": [1.0], "until": [forever], "place": [b"point"], "other": [b"point"]})
    table = table.replace_schema_metadata({"geo": json.dumps(geo)})
    pq.write_table(table, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True)
    dc.write_labels(dc.KMeans(1).fit([[0]]), tmp_path / "in.parquet", tmp_path / "out", keep=["until", "place"])
    written = pq.read_table(tmp_path / "out")
    assert written.to_pylist() == [{"until": forever, "place": b"point", "cluster": 0}]
    assert json.loads(written.schema.metadata[b"geo"]) == geo | {
        "primary_column": "place",
        "columns": {"place": column},
    }

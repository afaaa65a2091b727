import itertools
import os

import dask.array as da
import dask.dataframe as dd
import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
import zarr
from helpers import blobs, to_parquet, to_zarr

import daskclust as dc
from daskclust._execution import writing
from daskclust._io.location import Location

X = blobs(200_000, 3, 4, seed=3)[0]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(id=np.arange(len(X)))


@pytest.fixture(scope="module")
def models():
    return [dc.KMeans(k, random_state=0).fit(X) for k in (4, 2)]


@pytest.fixture(params=["zarr", "parquet"])
def data(request, tmp_path):
    return (
        to_zarr(tmp_path / "in/x", X, (10_000, 3))
        if request.param == "zarr"
        else to_parquet(tmp_path / "in/x", FRAME, 5)
    )


def read(path, **options):
    try:
        return zarr.open_array(str(path), mode="r", **options)[:]
    except FileNotFoundError:
        return pd.read_parquet(path, **options).cluster.to_numpy()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_earlier_labels_are_replaced(models, data, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    dc.write_labels(models[0], data, out)
    with pytest.raises(FileExistsError, match="overwrite"):
        dc.write_labels(models[1], data, out)
    dc.write_labels(models[1], data, out, overwrite=True)
    np.testing.assert_array_equal(read(out), models[1].labels_)
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]
    (out / "notes.txt").write_text("mine")
    other = to_zarr(tmp_path / "other.zarr", X[:5], (5, 3))
    before = contents(tmp_path)
    for target in (out, out / "notes.txt", other):
        with pytest.raises(FileExistsError):
            dc.write_labels(models[0], data, target, overwrite=True)
    assert contents(tmp_path) == before


def test_the_input_is_never_touched(models, data, tmp_path):
    (tmp_path / "link").symlink_to(data)
    before = contents(tmp_path / "in")
    lazy = da.from_zarr(data) if os.path.exists(f"{data}/zarr.json") else dd.read_parquet(data)
    for source in (data, lazy):
        for target in (data, f"{data}/labels", tmp_path / "in", tmp_path / "link/labels", f"{data}/../x"):
            with pytest.raises(dc.DataError, match="inside the input"):
                dc.write_labels(models[0], source, target, overwrite=True)
    assert contents(tmp_path / "in") == before


def test_labels_may_not_match_the_inputs_pattern(models, tmp_path):
    pattern = to_parquet(tmp_path, FRAME, 2) + "/*.parquet"
    with pytest.raises(dc.DataError, match="inside the input"):
        dc.write_labels(models[0], pattern, tmp_path / "labels.parquet")


def test_a_failed_write_leaves_the_earlier_result(models, data, tmp_path):
    dc.write_labels(models[0], data, tmp_path / "out")
    before = contents(tmp_path)
    broken = FRAME.copy()
    broken.loc[150_000, "a"] = np.inf
    for source in (broken, broken.to_numpy()[:, :3]):
        for target in ("out", "new/deeper"):
            with pytest.raises(dc.DataError, match="Row 150000"):
                dc.write_labels(models[1], source, tmp_path / target, overwrite=True)
    assert contents(tmp_path) == before
    assert not (tmp_path / "new").exists()


def test_a_repeated_task_duplicates_nothing(models, data, tmp_path, monkeypatch):
    once = writing._LabelWriter.__call__

    def twice(sink, part, blocks):
        blocks = list(blocks)
        once(sink, part, iter(blocks))
        once(sink, part, iter(blocks))

    monkeypatch.setattr(writing._LabelWriter, "__call__", twice)
    dc.write_labels(models[0], data, tmp_path / "out")
    np.testing.assert_array_equal(read(tmp_path / "out"), models[0].labels_)


def test_keep(models, tmp_path):
    with pytest.raises(dc.DataError, match="no column 'absent'"):
        dc.write_labels(models[0], FRAME, tmp_path / "out", keep=["absent"])
    with pytest.raises(dc.DataError, match="own column"):
        dc.write_labels(models[0], FRAME.assign(cluster=1), tmp_path / "out", keep=["cluster"])
    with pytest.raises(dc.DataError, match="no named columns"):
        dc.write_labels(models[0], X, tmp_path / "out", keep=["id"])
    assert not os.listdir(tmp_path)
    dc.write_labels(models[0], FRAME.set_index("id"), tmp_path / "out")
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out").id, FRAME.id)


def test_models_replace_only_models(models, tmp_path):
    np.savez(tmp_path / "data.npz", X[:5])
    with pytest.raises(FileExistsError, match="not a daskclust model"):
        models[0].save(tmp_path / "data.npz")
    with pytest.raises(dc.DataError, match="not a daskclust model"):
        dc.load(tmp_path / "data.npz")
    for model in models:
        model.save(tmp_path / "model")
    assert dc.load(tmp_path / "model").n_clusters == 2


def test_s3_with_workers(models, data, s3, client):
    bucket, options, fs = s3
    fs.put(data, f"{bucket}/in", recursive=True)
    dataset = dc.open(f"{bucket}/in", storage_options=options)
    model = dc.KMeans(4, random_state=0).fit(dataset)
    np.testing.assert_allclose(model.cluster_centers_, models[0].cluster_centers_)
    model.save(f"{bucket}/model.npz", storage_options=options)
    for fitted in (models[1], dc.load(f"{bucket}/model.npz", storage_options=options)):
        dc.write_labels(fitted, f"{bucket}/in", f"{bucket}/out", overwrite=True, storage_options=options)
    np.testing.assert_array_equal(read(f"{bucket}/out", storage_options=options), models[0].labels_)
    assert [path.rpartition("/")[2] for path in fs.ls(bucket)] == ["in", "model.npz", "out"]
    assert options["secret"].encode() not in fs.cat(f"{bucket}/model.npz") + repr(dataset).encode()
    with pytest.raises(dc.DataError, match="inside the input"):
        dc.write_labels(model, dataset, f"{bucket}/in/labels", storage_options=options)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_cube_on_s3(models, s3):
    bucket, options, _ = s3
    cube = xr.DataArray(X.reshape(400, 500, 3), {"x": np.arange(500)}, ("y", "x", "band"), "image")
    cube.chunk({"y": 100}).to_zarr(f"{bucket}/in.zarr", storage_options=options)
    dc.write_labels(models[0], f"{bucket}/in.zarr", f"{bucket}/out.zarr", storage_options=options)
    xr.testing.assert_equal(
        xr.open_zarr(f"{bucket}/out.zarr", storage_options=options).cluster, models[0].predict(cube)
    )


def test_ctrl_c_during_a_copy_on_s3_leaves_whole_labels(models, data, s3, monkeypatch):
    bucket, options, _ = s3
    dc.write_labels(models[0], data, f"{bucket}/out", storage_options=options)
    put_at, copies = Location.put_at, itertools.count()

    def interrupted(source, target):
        put_at(source, target)
        if next(copies) == 1:
            with pytest.raises((ValueError, FileNotFoundError)):
                read(f"{bucket}/out", storage_options=options)
            raise KeyboardInterrupt

    monkeypatch.setattr(Location, "put_at", interrupted)
    with pytest.raises(KeyboardInterrupt):
        dc.write_labels(models[1], data, f"{bucket}/out", overwrite=True, storage_options=options)
    np.testing.assert_array_equal(read(f"{bucket}/out", storage_options=options), models[1].labels_)


def test_credentials_reach_no_message(s3):
    bucket, options, _ = s3
    with pytest.raises(FileNotFoundError, match=f"{bucket}/absent") as caught:
        dc.open(f"{bucket}/absent", storage_options=options)
    assert options["secret"] not in str(caught.getrepr(style="native"))
    address = options["endpoint_url"].replace("://", "://me:hunter2@")
    with pytest.raises(OSError, match=r"x\.parquet") as caught:
        dc.open(f"{address}/absent/x.parquet?Signature=hunter2")
    assert "hunter2" not in str(caught.value)


def test_categories_of_string_views_are_kept(tmp_path, models):
    shops = pa.DictionaryArray.from_arrays(pa.array([0, 1, 0], pa.uint32()), pa.array(["x", "y"], pa.string_view()))
    table = pa.table(FRAME[:3][["a", "b", "c"]]).append_column("shop_id", shops)  # as polars gives them
    dc.write_labels(models[0], table, tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out").shop_id.tolist() == ["x", "y", "x"]


@pytest.mark.parametrize("kind", [geopandas.GeoDataFrame, pd.DataFrame])
def test_geometries_are_kept(tmp_path, kind):
    frame = kind(FRAME[:50].assign(geometry=geopandas.points_from_xy(*X[:50, :2].T)))
    frame.loc[3, "geometry"] = None
    dc.write_labels(dc.KMeans(2).fit(frame), frame, tmp_path / "out", keep="geometry")
    assert pd.read_parquet(tmp_path / "out").geometry.equals(geopandas.GeoSeries(frame.geometry).to_wkb())

"""Weights, classes and labels stay with their rows."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import to_parquet

import daskclust as dc

N = 30_000
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 3, N)
LEFT = pd.DataFrame({"id": np.arange(N), "a": TRUTH * 20 + RNG.normal(size=N), "truth": TRUTH, "w": 1.0 * (TRUTH == 2)})
RIGHT = pd.DataFrame({"id": np.arange(N), "b": TRUTH * 20 + RNG.normal(size=N)})
WHOLE = LEFT.merge(RIGHT)

FRAMES = {
    "merged": lambda path: dd.from_pandas(LEFT, 8).merge(dd.from_pandas(RIGHT, 7), on="id"),
    "shuffled": lambda path: dd.from_pandas(WHOLE, 8).shuffle("id").query("a > -99"),
    "grouped": lambda path: dd.from_pandas(WHOLE, 8).groupby("id").mean(split_out=4),
    "projected Parquet": lambda path: dd.read_parquet(to_parquet(path, WHOLE.assign(note="x" * 30), 12)),
}


@pytest.fixture(params=["disk", "p2p"])
def shuffling(request):
    """Dask's default shuffle on threads, and that on a cluster."""
    if request.param == "p2p":
        request.getfixturevalue("client")
    with dask.config.set({"dataframe.shuffle.method": request.param}):
        yield


@pytest.mark.parametrize("name", FRAMES)
def test_a_series_of_the_same_frame(name, tmp_path, shuffling):
    frame = FRAMES[name](tmp_path)
    X = frame[["a", "b"]]
    model = dc.KMeans(3, random_state=0).fit(X)
    weighted = dc.KMeans(1).fit(X, sample_weight=frame.w * 2)
    np.testing.assert_allclose(weighted.cluster_centers_[0], WHOLE[["a", "b"]][TRUTH == 2].mean())
    assert dc.metrics.adjusted_rand_score(frame.truth, model.labels_) == 1
    assert dc.metrics.explained_variance(X, frame.truth) > 0.99
    assert dc.metrics.explained_variance(X, model.labels_) > 0.99
    assert dc.select_k(model, X, [2, 3, 4], y=frame.truth, criterion="adjusted_rand").table.adjusted_rand[1] == 1


def test_what_comes_from_another_shuffle_is_refused(shuffling):
    for frame in (FRAMES["merged"](None), dd.from_pandas(WHOLE, 8).shuffle("id")):
        X = frame[["a", "b"]]
        for rows, weights in [(X, LEFT.w), (X.values, frame.w.values), (X, frame.w.to_dask_array(lengths=True))]:
            with pytest.raises(dc.DataError, match="sample_weight cannot be matched.*persist"):
                dc.KMeans(1).fit(rows, sample_weight=weights)
        with pytest.raises(dc.DataError, match="cannot be matched"):
            dc.metrics.adjusted_rand_score(TRUTH, dc.KMeans(3).fit(X).labels_)
    frame = frame.persist()
    assert dc.KMeans(1).fit(frame[["a"]].values, sample_weight=frame.w.values).cluster_centers_[0, 0] > 39


def test_arrays_from_the_same_shuffle(shuffling):
    frame = FRAMES["shuffled"](None)  # Dask cannot push a choice of columns through its query.
    assert dc.KMeans(1).fit(frame[["a"]].values, sample_weight=frame.w.values).cluster_centers_[0, 0] > 39


def test_the_ties_of_a_sorted_frame_have_no_order(shuffling):
    frame = dd.from_pandas(WHOLE, 8).sort_values("truth")
    with pytest.raises(dc.DataError, match="persist"):
        dc.KMeans(1).fit(frame[["a"]], sample_weight=frame.w.compute())
    frame = frame.persist()
    assert dc.KMeans(1).fit(frame[["a"]], sample_weight=frame.w.compute()).cluster_centers_[0, 0] > 39


def test_labels_of_shuffled_rows_need_a_key(tmp_path, shuffling):
    frame = FRAMES["merged"](tmp_path)[["a", "b"]]
    model = dc.KMeans(3).fit(frame)
    with pytest.raises(dc.DataError, match="could not be joined"):
        dc.write_labels(model, frame, tmp_path / "out")
    dc.write_labels(model, frame, tmp_path / "out", keep="a")
    assert len(pd.read_parquet(tmp_path / "out")) == N


def test_arrays_from_one_unseeded_task():
    draws = itertools.count()
    drawn = dask.delayed(lambda: np.random.default_rng(next(draws)).integers(0, 2, (1000, 1)) * 1.0)
    both = da.concatenate([da.from_delayed(drawn(), (1000, 1), float) for _ in range(4)])
    assert dc.KMeans(1).fit(both * 10, sample_weight=both[:, 0]).cluster_centers_[0, 0] == 10


SIDE = 40
CLASSES = xr.DataArray(RNG.integers(0, 2, (SIDE, SIDE)), {"y": np.arange(SIDE) / 10, "x": range(SIDE)}, ("y", "x"))
CUBE = (CLASSES * xr.DataArray([10.0, 20.0], dims="band")).rename("v")
ARRANGEMENTS = {
    "transposed": CLASSES.T,
    "flipped": CLASSES[::-1].chunk(7),
    "float32 coordinates": CLASSES.assign_coords(y=CLASSES.y.astype("f4")).T,
    "one band": CLASSES.T.expand_dims("band"),
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_xarray_values_are_matched_by_name(name, tmp_path):
    CUBE.to_zarr(tmp_path, consolidated=False)
    values = ARRANGEMENTS[name]
    for data in (CUBE, CUBE.chunk(9), tmp_path):
        assert dc.KMeans(1).fit(data, sample_weight=values).cluster_centers_.tolist() == [[10, 20]]
        assert dc.metrics.explained_variance(data, values) == pytest.approx(1)
    assert dc.metrics.adjusted_rand_score(values, dc.KMeans(2).fit(CUBE)) == 1


def test_xarray_weights_are_broadcast_and_must_be_on_the_same_grid():
    by_row = xr.DataArray(np.arange(SIDE), dims="y")
    assert dc.KMeans(1).fit(CUBE, sample_weight=by_row).cluster_sizes_[0] == SIDE * by_row.sum()
    with pytest.raises(dc.DataError, match="'x' coordinates of sample_weight"):
        dc.KMeans(1).fit(CUBE, sample_weight=CLASSES.assign_coords(x=CLASSES.x + 1))
    with pytest.raises(dc.DataError, match="sample_weight has the dimensions"):
        dc.KMeans(1).fit(CUBE, sample_weight=CLASSES.rename(x="lon"))

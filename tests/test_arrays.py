import asyncio
import os
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from helpers import blobs, counted, to_zarr

import daskclust as dc
from daskclust._execution.dataset import source_of

X = blobs(70_000, 6, 4, dtype=np.float32)[0]


@pytest.fixture(scope="module")
def expected():
    return dc.KMeans(4, random_state=0).fit(X)


def saved(path, array):
    np.save(path / "x.npy", array)
    return path / "x.npy"


def in_group(path):
    group = zarr.open_group(path / "g.zarr")
    group.create_array("other", data=X[:10])
    group.create_array("x", data=X, chunks=(9000, 6))
    return dc.open(path / "g.zarr", variable="x")


def unknown_lengths(path):
    array = da.from_array(X, chunks=(9000, 6))
    return array[array[:, 0] < np.inf]


SOURCES = {
    "fortran": lambda path: np.asfortranarray(X),
    "strided": lambda path: X.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda path: X.astype(">f4"),
    "memmap": lambda path: np.load(saved(path, X), mmap_mode="r"),
    "npy": lambda path: saved(path, X),
    "npy-fortran": lambda path: saved(path, np.asfortranarray(X)),
    "npy-transposed": lambda path: dc.open(saved(path, np.ascontiguousarray(X.T)), feature_dim=0),
    "npy-columns": lambda path: dc.open(saved(path, np.hstack([X, X])), columns=range(6, 12)),
    "dask-uneven": lambda path: da.from_array(X, chunks=((5, 0, 60_000, 9995), (6,))),
    "dask-across": lambda path: da.from_array(X, chunks=(20_000, 4)),
    "dask-unknown": unknown_lengths,
    "zarr2": lambda path: to_zarr(path / "x", X, (999, 6), zarr_format=2),
    "zarr3-across": lambda path: to_zarr(path / "x", X, (30_000, 1)),
    "zarr-sharded": lambda path: to_zarr(path / "x", X, (1000, 6), shards=(25_000, 6)),
    "zarr-object": lambda path: zarr.open_array(to_zarr(path / "x", X, (9000, 6))),
    "zarr-memory": lambda path: zarr.create_array({}, data=X, chunks=(9000, 6)),
    "zarr-columns": lambda path: dc.open(to_zarr(path / "x", X[:, ::-1], (9000, 4)), columns=range(5, -1, -1)),
    "zarr-group": in_group,
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_array_gives_the_same_result(name, tmp_path, expected):
    data = SOURCES[name](tmp_path)
    model = dc.KMeans(4, random_state=0).fit(data)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-10)
    assert isinstance(model.labels_, np.ndarray if isinstance(data, np.ndarray) else da.Array)
    np.testing.assert_array_equal(np.asarray(model.labels_), expected.labels_)
    np.testing.assert_allclose(np.asarray(model.transform(data)), expected.transform(X), rtol=1e-6)
    np.testing.assert_array_equal(dc.open(data).to_dask_array().compute(), X)
    assert dc.open(data).shape == X.shape
    dc.write_labels(model, data, tmp_path / "labels.zarr")
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "labels.zarr")[:], expected.labels_)


class OnDisk:
    """Like h5py's Dataset: it can be sliced or loaded whole, and cannot be pickled."""

    shape, dtype, chunks, largest_read = X.shape, X.dtype, (1000, 6), 0

    def __getitem__(self, index):
        self.largest_read = max(self.largest_read, len(X[index]))
        return X[index].copy()

    def __array__(self, dtype=None, copy=None):
        return self[:]

    def __reduce__(self):
        raise TypeError("an open file cannot be pickled")


def test_an_array_on_disk_is_read_by_slices(expected, client):
    data = OnDisk()
    assert (dc.open(data).shape, data.largest_read) == (X.shape, 0)
    np.testing.assert_array_equal(dc.KMeans(4, random_state=0).fit(data).labels_, expected.labels_)
    assert 0 < data.largest_read < len(X)
    with dask.config.set(scheduler="threads"):
        np.testing.assert_array_equal(dc.open(data, columns=[4, 1]).to_dask_array(), X[:, [4, 1]])


def test_counting_unknown_lengths_is_a_pass(expected):
    assert dc.KMeans(4, random_state=0).fit(unknown_lengths(None)).n_passes_ == expected.n_passes_ + 1


def test_open_reads_no_chunk_and_writing_reads_once(tmp_path, expected):
    array, store = counted(tmp_path / "x", X, (9000, 6))
    dataset = dc.open(array)
    assert "70,000 rows x 6 features" in repr(dataset)
    assert dataset.to_dask_array().shape == X.shape
    assert store.reads == 0
    dc.write_labels(expected, dataset, tmp_path / "labels")
    assert store.reads == 1


def test_fill_value_is_not_nodata(tmp_path):
    data = np.vstack([np.zeros((100, 2)), np.ones((100, 2))])
    assert list(dc.KMeans(2).fit(to_zarr(tmp_path, data, (100, 2), fill_value=0)).cluster_sizes_) == [
        100,
        100,
    ]


def test_masks_and_nodata(expected):
    gaps = np.zeros(X.shape, bool)
    gaps[::100, 2] = True
    masked, marked = np.ma.array(X, mask=gaps), np.where(gaps, np.float32(-999.9), X)
    for data in (masked, da.from_array(masked, chunks=9000), dc.open(marked, nodata=-999.9)):
        np.testing.assert_array_equal(expected.predict(data), np.where(gaps[:, 2], -1, expected.labels_))


def test_rewritten_data_is_read_again(tmp_path, expected, client):
    path = to_zarr(tmp_path, X, (9000, 6))
    before = expected.predict(path).persist()
    before.compute()
    zarr.open_array(path)[:] = X[::-1]
    np.testing.assert_array_equal(expected.predict(path), expected.labels_[::-1])


def test_wide_outputs_come_in_bounded_chunks(tmp_path):
    model = dc.KMeans(1000, init=X[:1000], max_iter=1).fit(X[:2000])
    distances = model.transform(to_zarr(tmp_path, X, X.shape))
    assert max(distances.chunks[0]) * 1000 * 4 <= 64 << 20
    np.testing.assert_array_equal(distances[-5:], model.transform(X[-5:]))


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_corrupt_chunk_is_named(tmp_path, request, on_cluster):
    if on_cluster:
        request.getfixturevalue("client")
    path = to_zarr(tmp_path / "x.zarr", X, (1000, 6))
    (tmp_path / "x.zarr/c/37/0").write_bytes(b"not a chunk")
    with pytest.raises(dc.DataError, match=r"x\.zarr/c/37/0"):
        dc.KMeans(4).fit(path)


def test_reads_on_a_network_overlap(tmp_path):
    class Slow(zarr.storage.WrapperStore):
        waiting = most = 0

        async def get(self, key, prototype, byte_range=None):
            Slow.waiting += 1
            Slow.most = max(Slow.most, Slow.waiting)
            await asyncio.sleep(0.05)
            Slow.waiting -= 1
            return await super().get(key, prototype, byte_range)

    rows = np.tile(X, (8, 1))
    dataset = dc.open(zarr.open_array(Slow(zarr.storage.LocalStore(to_zarr(tmp_path, rows, X.shape))), mode="r"))
    model, Slow.most = dc.KMeans(4).fit(X), 0
    with dask.config.set(scheduler="synchronous"):
        assert model.score(dataset) == pytest.approx(8 * model.score(X))
    assert Slow.most >= 3  # With one thread, and one chunk in a part.


class HttpError(Exception):
    """As gcsfs and Azure's client raise them: no OSError, and each with its own name for the status."""

    def __init__(self, **status):
        vars(self).update(status)


@pytest.mark.parametrize("error", [PermissionError("expired token"), HttpError(code=401)])
def test_a_refusal_is_not_retried_and_does_not_blame_the_data(tmp_path, error):
    array, store = counted(tmp_path, X[:100], (100, 6))
    tries = []

    def refuse(key):
        tries.append(key)
        raise error

    store.before_read = refuse
    with pytest.raises(OSError, match="Cannot read"):
        dc.KMeans(4).fit(array)
    assert len(tries) == 2  # The second finds out which chunk to name.


@pytest.mark.parametrize(
    "errors", [(ConnectionResetError(), TimeoutError()), (HttpError(code=503), HttpError(status_code=429))]
)
def test_transient_errors_are_retried(tmp_path, expected, errors):
    array, store = counted(tmp_path, X, (9000, 6))
    failures = list(errors)

    def flaky(key):
        if key == "c/3/0" and failures:
            raise failures.pop()

    store.before_read = flaky
    np.testing.assert_allclose(dc.KMeans(4, random_state=0).fit(array).cluster_centers_, expected.cluster_centers_)
    assert not failures


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda path: dc.open(path / "absent.zarr"), FileNotFoundError, "absent.zarr does not exist"),
        (lambda path: dc.open(path), FileNotFoundError, "no Zarr store"),
        (lambda path: dc.open(X[:, 0]), ValueError, "Reshape"),
        (lambda path: dc.open(np.zeros((2, 3, 4))), ValueError, "feature_dim"),
        (lambda path: dc.open(X, columns=["a"]), ValueError, "no named columns"),
        (lambda path: dc.open(X.astype(str)), ValueError, "Only numbers"),
        (lambda path: in_group(path) and dc.open(path / "g.zarr"), ValueError, "'other', 'x'.*variable"),
        (lambda path: in_group(path) and dc.open(path / "g.zarr", variable="y"), ValueError, "no array 'y'"),
    ],
)
def test_bad_sources(tmp_path, make, error, message):
    with pytest.raises(error, match=message):
        make(tmp_path)


def test_a_truncated_npy_is_named(tmp_path):
    path = saved(tmp_path, X)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(dc.DataError, match=r"x\.npy.*shorter"):
        dc.open(path)


def test_make_blobs_is_lazy_and_seeded():
    huge, _ = dc.datasets.make_blobs(10**10, 8, random_state=0)
    assert huge.shape == (10**10, 8)
    rows, labels, centres = dc.datasets.make_blobs(9500, 3, centers=4, chunks=1000, random_state=0, return_centers=True)
    assert np.std(rows.compute() - centres[labels.compute()]) == pytest.approx(1, abs=0.02)


def test_with_query_planning():
    script = """
import dask.array as da, daskclust as dc, numpy as np
X = np.random.default_rng(0).normal(size=(4000, 4)) + np.repeat([0, 20], 2000)[:, None]
lazy = da.from_array(X, chunks=(900, 3))
model = dc.KMeans(2).fit(lazy, sample_weight=da.ones(4000, chunks=700))
assert dc.metrics.adjusted_rand_score(X[:, 0] > 10, model.labels_) == 1
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}, check=True, timeout=120
    )


def test_workers_are_asked_whether_they_see_a_file(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((4, 2)))
    assert [each.name for each in source_of(tmp_path / "x.npy").probe_paths()] == ["x.npy"]

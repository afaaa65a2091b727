import os

import dask
import dask.array as da
import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from helpers import blobs, counted, run_cli, to_parquet, to_zarr

import daskclust as dc
from daskclust._core import checkpointing
from daskclust._core.jobs import Job
from daskclust._execution.scan import Scan

X, TRUTH, _ = blobs(80_000, 3, 4, seed=3)


@pytest.fixture
def interrupt(monkeypatch):
    """Make a job stop, as on Ctrl-C, after some passes."""

    def run(job, after):
        reduce, left = Scan.reduce, iter(range(after))

        def counting(*given):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return reduce(*given)

        with monkeypatch.context() as patch:
            patch.setattr(Scan, "reduce", counting)
            try:
                assert job()[0] == 130
            except KeyboardInterrupt:
                return

    return run


JOBS = {
    name: lambda data, name=name, seed=None, **more: getattr(dc, name)(4, random_state=seed).fit(data, **more)
    for name in dc.ESTIMATORS
}
JOBS["select_k"] = lambda data, seed=None, **more: (
    dc.select_k(
        dc.KMeans(random_state=seed), data, range(3, 7), y=TRUTH.astype(str), criterion="adjusted_rand", **more
    ).best_estimator
)
JOBS["select_mixture"] = lambda data, seed=None, **more: (
    dc.select_mixture(data, range(3, 6), covariance_types=["EII", "VVV"], random_state=seed, **more).best_estimator
)


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.filterwarnings("ignore:The best k")
def test_a_job_without_a_seed_resumes_where_it_stopped(name, tmp_path, interrupt):
    array, store = counted(tmp_path / "x", X, (9000, 3))
    with dask.config.set({"daskclust.keep-share": 0}):
        interrupt(lambda: JOBS[name](array, checkpoint=tmp_path / "checkpoint"), 1 if name == "MiniBatchKMeans" else 2)
        resumed = JOBS[name](array, checkpoint=tmp_path / "checkpoint")
    assert store.reads == resumed.n_passes_
    np.testing.assert_array_equal(resumed.cluster_centers_, JOBS[name](array, seed=resumed.seed_).cluster_centers_)


CHANGED = np.where(np.arange(len(X))[:, None] == 20_000, 0, X)
FORMS = {
    "array": lambda path, rows: rows,
    "frame": lambda path, rows: pd.DataFrame(rows),
    "zarr": lambda path, rows: to_zarr(path, rows, (9000, 3), overwrite=True),
    "dask": lambda path, rows: da.from_zarr(to_zarr(path, rows, (9000, 3), overwrite=True)),
    "dask from memory": lambda path, rows: da.from_array(rows, chunks=(9000, 3)) * 2,
    "dask frame from memory": lambda path, rows: dd.from_pandas(pd.DataFrame(rows, columns=list("abc")), 7),
    "dask frame": lambda path, rows: dd.read_parquet(to_parquet(path, pd.DataFrame(rows, columns=list("abc")), 7)),
    "parquet": lambda path, rows: to_parquet(path, pd.DataFrame(rows, columns=list("abc")), 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_checkpoint_of_another_job_is_refused(form, tmp_path):
    checkpoint, data = tmp_path / "checkpoint", FORMS[form](tmp_path / "x", X)
    first = dc.KMeans(4).fit(data, checkpoint=checkpoint)
    assert dc.KMeans(4).fit(data, checkpoint=checkpoint).seed_ == first.seed_
    for other in (dc.KMeans(5), dc.KMeans(4, random_state=1), dc.KMedians(4)):
        with pytest.raises(dc.CheckpointError, match="other parameters"):
            other.fit(data, checkpoint=checkpoint)
    with pytest.raises(dc.CheckpointError, match="other data"):
        dc.KMeans(4).fit(data, sample_weight=TRUTH + 1, checkpoint=checkpoint)
    with pytest.raises(dc.CheckpointError, match="other data"):
        dc.KMeans(4).fit(FORMS[form](tmp_path / "x", CHANGED), checkpoint=checkpoint)


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.filterwarnings("ignore:The best k")
def test_costly_work_on_a_sample_is_not_done_again(name, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpointing, "_COSTLY_SECONDS", 0)
    for n in (500, len(X)) if name != "select_k" else [len(X)]:
        first = JOBS[name](X[:n], checkpoint=tmp_path / str(n))
        with monkeypatch.context() as patch:
            patch.setattr(Job, "run", lambda job: pytest.fail(f"{job.title} ran again"))
            again = JOBS[name](X[:n], checkpoint=tmp_path / str(n))
        np.testing.assert_array_equal(again.cluster_centers_, first.cluster_centers_)


def test_a_damaged_entry_is_computed_again(tmp_path):
    first = dc.KMeans(4).fit(X, checkpoint=tmp_path)
    max(tmp_path.glob("pass-*"), key=lambda file: file.stat().st_size).write_bytes(b"PK")
    np.testing.assert_array_equal(dc.KMeans(4).fit(X, checkpoint=tmp_path).cluster_centers_, first.cluster_centers_)


def test_a_mapper_carries_the_credentials_of_a_checkpoint(s3):
    bucket, options, fs = s3
    first, second = (dc.KMeans(4).fit(X, checkpoint=fsspec.get_mapper(f"{bucket}/saved", **options)) for _ in range(2))
    assert first.seed_ == second.seed_
    assert len(fs.find(f"{bucket}/saved")) == 2 + first.n_passes_  # The manifest and the checksum.


def test_the_command_line_resumes_on_s3(capsys, tmp_path, s3, interrupt, monkeypatch):
    bucket, options, fs = s3
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    command = "fit", to_zarr(tmp_path, X, (9000, 3)), "--out", f"{bucket}/run", "-k"
    interrupt(lambda: run_cli(capsys, *command, 3), 1)
    assert "other data or parameters. Use --overwrite" in run_cli(capsys, *command, 4)[2]
    interrupt(lambda: run_cli(capsys, *command, 4, "--overwrite"), 2)
    assert all(options["secret"].encode() not in content for content in fs.cat(fs.find(bucket)).values())
    status, printed, notes = run_cli(capsys, *command, 4)
    assert (status, "Resumed: 2" in notes) == (0, True)
    stored = {path.rpartition("/")[2]: fs.cat(path) for path in fs.find(bucket)}
    assert all(options["secret"].encode() not in content for content in [*stored.values(), (printed + notes).encode()])
    assert len(fs.ls(f"{bucket}/run")) == 4
    np.testing.assert_array_equal(
        zarr.open_array(f"{bucket}/run/labels.zarr")[:], dc.load(f"{bucket}/run/model.npz").predict(X)
    )


def linked(path, rows):
    """A folder of links, whose targets are rewritten."""
    to_parquet(path / "real", pd.DataFrame(rows, columns=list("abc")), 3)
    if not (path / "links").exists():
        (path / "links").mkdir()
        for file in (path / "real").iterdir():
            (path / "links" / file.name).symlink_to(file)
    return path / "links"


def cube(path, rows):
    xr.Dataset({"v": (("row", "feature"), rows)}).chunk(row=9000).to_zarr(path, mode="w", consolidated=False)
    return xr.open_zarr(path, consolidated=False)["v"]


def unlisted(path, rows):
    """A store that has no listing of files, as Icechunk's has none."""
    store = zarr.storage.WrapperStore(zarr.storage.LocalStore(to_zarr(path, rows, (9000, 3), overwrite=True)))
    return zarr.open_array(store, mode="r")


INDIRECT = {
    "links": linked,
    "pattern": lambda path, rows: dd.read_parquet(f"{linked(path, rows)}/*.parquet"),
    "xarray": cube,
    "no listing": unlisted,
    "masked": lambda path, rows: np.ma.masked_equal(rows, 0) if rows is CHANGED else CHANGED,
}


@pytest.mark.parametrize("form", INDIRECT)
def test_a_change_that_no_name_shows_is_refused(form, tmp_path):
    dc.KMeans(4).fit(INDIRECT[form](tmp_path / "x", X), checkpoint=tmp_path / "checkpoint")
    with pytest.raises(dc.CheckpointError, match="other data"):
        dc.KMeans(4).fit(INDIRECT[form](tmp_path / "x", CHANGED), checkpoint=tmp_path / "checkpoint")


def test_a_change_behind_http_is_refused(tmp_path, http):
    def fit(rows):
        np.save(tmp_path / "x.npy", rows)
        os.utime(tmp_path / "x.npy", (0, 0))  # The server's ETag is made of the size and this time.
        return dc.KMeans(4).fit(f"{http}/x.npy", checkpoint=tmp_path / "checkpoint")

    assert fit(X).seed_ == fit(X).seed_
    with pytest.raises(dc.CheckpointError, match="other data"):
        fit(CHANGED)


def test_an_edited_computation_is_refused(tmp_path):
    array = da.from_zarr(to_zarr(tmp_path / "x", np.where(CHANGED == 0, 1000, X), (9000, 3)))
    frame = dd.from_dask_array(array, columns=list("abc"))
    edits = [(array.clip(max=500), array.clip(max=400)), (frame[frame.a < 2000], frame[frame.a < 500])]
    for i, (before, after) in enumerate(edits):
        dc.KMeans(4).fit(before, checkpoint=tmp_path / str(i))
        dataset = dc.open(after)
        with pytest.raises(dc.CheckpointError, match="other data"):
            dc.KMeans(4).fit(dataset, checkpoint=tmp_path / str(i))
        assert dc.KMeans(4).fit(dataset).cluster_sizes_.sum() == len(after)


@pytest.mark.parametrize("form", ["parquet", "zarr", "frame"])
@pytest.mark.filterwarnings("ignore:Skipped")
def test_other_nodata_is_other_data(form, tmp_path):
    data = FORMS[form](tmp_path / "x", CHANGED)
    dc.KMeans(4).fit(data, checkpoint=tmp_path / "checkpoint")
    with pytest.raises(dc.CheckpointError, match="other data"):
        dc.KMeans(4).fit(dc.open(data, nodata=0), checkpoint=tmp_path / "checkpoint")


@pytest.mark.parametrize("as_frame", [False, True])
def test_resuming_a_dask_collection_costs_one_verifying_read(tmp_path, as_frame):
    array, store = counted(tmp_path / "x", X, (9000, 3))
    lazy = dd.from_dask_array(da.from_zarr(array)) if as_frame else da.from_zarr(array)
    with dask.config.set({"daskclust.keep-share": 0}):
        first = dc.KMeans(4).fit(lazy, checkpoint=tmp_path / "checkpoint")
        assert store.reads == first.n_passes_
        again = dc.KMeans(4).fit(lazy, checkpoint=tmp_path / "checkpoint")
    assert (store.reads, again.n_passes_) == (first.n_passes_ + 1, first.n_passes_)
    np.testing.assert_array_equal(again.cluster_centers_, first.cluster_centers_)


@pytest.mark.parametrize("text", ["{}", "", "[1]", '{"format": 2, "seed": "x", "identity": {}}', '{"epoch": 3}'])
def test_a_damaged_manifest_gets_one_line_and_is_left_alone(capsys, tmp_path, text):
    manifest = tmp_path / "run/.checkpoint/checkpoint.json"
    manifest.parent.mkdir(parents=True)
    manifest.write_text(text)
    with pytest.raises(dc.CheckpointError, match="damaged"):
        dc.KMeans(4).fit(X, checkpoint=manifest.parent)
    data = to_zarr(tmp_path / "x", X, (9000, 3))
    status, _, notes = run_cli(capsys, "fit", data, "-k", 4, "--out", tmp_path / "run", "--overwrite")
    assert (status, "damaged" in notes.splitlines()[-1], manifest.read_text()) == (1, True, text)


def test_a_checkpoint_is_private(tmp_path):
    dc.KMeans(4).fit(X, checkpoint=tmp_path)
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}

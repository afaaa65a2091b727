"""An output has one writer, who deletes nothing of anybody else's."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import dask
import fsspec
import numpy as np
import pandas as pd
import pytest
import zarr
from helpers import blobs, run_cli, to_parquet, to_zarr

import daskclust as dc
from daskclust._execution.scan import Scan
from daskclust._io.outputs import lease

X = blobs(80_000, 3, 4, seed=3)[0]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(id=np.arange(len(X)))
MODEL = dc.KMeans(2, random_state=0).fit(X)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def store(tmp_path):
    return to_zarr(tmp_path / "x.zarr", X, (5000, 3))


@pytest.fixture
def before_pass(monkeypatch):
    """Call a function once, before the second pass."""

    def install(function):
        reduce, calls = Scan.reduce, iter([lambda: None, function])
        monkeypatch.setattr(Scan, "reduce", lambda *given: (next(calls, lambda: None)(), reduce(*given))[1])

    return install


@pytest.mark.parametrize("arguments", [["-k", 3], ["-k", 3, "--overwrite"], ["-k", 3, "--weight", "absent"]])
def test_labels_from_predict_are_not_fits_to_replace(capsys, tmp_path, store, arguments):
    dc.write_labels(MODEL, store, tmp_path / "run/labels.zarr")
    (tmp_path / "run/.checkpoint").mkdir()
    (tmp_path / "run/.checkpoint/weights.pt").write_text("mine")
    before = contents(tmp_path)
    assert run_cli(capsys, "fit", store, "--out", tmp_path / "run", *arguments)[0] == 1
    assert contents(tmp_path) == before


def test_overwriting_a_run_spares_later_labels_in_its_folder(capsys, tmp_path, store):
    command = "fit", store, "--out", tmp_path / "run", "-k", 3, "--overwrite"
    run_cli(capsys, *command)
    dc.write_labels(MODEL, FRAME, tmp_path / "run/labels.parquet")
    before = contents(tmp_path / "run/labels.parquet")
    assert run_cli(capsys, *command)[0] == 0
    assert contents(tmp_path / "run/labels.parquet") == before
    dc.write_labels(MODEL, store, tmp_path / "run/labels.zarr", overwrite=True)
    assert "labels.zarr exists, and is not from an earlier run" in run_cli(capsys, *command)[2]


@pytest.mark.parametrize("name", [".hidden", "labels-mine.parquet", "labels-00000099.parquet", "c/notes.txt"])
@pytest.mark.parametrize("data", [X, FRAME], ids=["zarr", "parquet"])
def test_a_file_among_the_labels_is_named_and_kept(tmp_path, data, name):
    dc.write_labels(MODEL, data, tmp_path / "out")
    (tmp_path / "out" / name).parent.mkdir(exist_ok=True)
    (tmp_path / "out" / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=name):
        dc.write_labels(MODEL, data, tmp_path / "out", overwrite=True)
    assert contents(tmp_path) == before


def test_a_buckets_root(capsys, tmp_path, store, s3, monkeypatch):
    bucket, options, fs = s3
    for data in (FRAME, X):
        dc.write_labels(MODEL, data, bucket, overwrite=True, storage_options=options)
    np.testing.assert_array_equal(zarr.open_array(bucket, mode="r", storage_options=options)[:], MODEL.labels_)
    assert sorted(path.rpartition("/")[2] for path in fs.ls(bucket)) == ["c", "zarr.json"]
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    assert run_cli(capsys, "fit", store, "-k", 2, "--out", bucket)[0] == 0
    assert dc.load(f"{bucket}/model.npz").n_clusters == 2


@pytest.mark.parametrize("name", ["x.tif", "x.nc", "x.csv"])
def test_a_name_of_another_format_gets_no_folder(tmp_path, name):
    with pytest.raises(ValueError, match=f"cannot be written as {name[1:]}"):
        dc.write_labels(MODEL, X, tmp_path / name)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("on_s3", [False, True])
def test_of_two_runs_into_one_folder_one_wins(capsys, tmp_path, store, before_pass, request, monkeypatch, on_s3):
    out = str(tmp_path / "run")
    if on_s3:
        out, options, _ = request.getfixturevalue("s3")
        monkeypatch.setitem(fsspec.config.conf, "s3", options)
    second = []
    before_pass(lambda: second.extend(run_cli(capsys, "fit", store, "-k", 3, "--out", out, "--overwrite")))
    assert run_cli(capsys, "fit", store, "-k", 4, "--out", out)[0] == 0
    assert (second[0], "Another run is writing" in second[2]) == (1, True)
    assert dc.load(f"{out}/model.npz").n_clusters == 4
    assert zarr.open_array(f"{out}/labels.zarr", mode="r")[:].max() == 3


def test_of_many_writers_at_once_one_wins(tmp_path):
    models, winners = [dc.KMeans(k, random_state=0).fit(X) for k in range(1, 7)], []
    start = threading.Barrier(len(models))

    def write(model):
        start.wait()
        with suppress(FileExistsError):
            dc.write_labels(model, X, tmp_path / "out")
            winners.append(model)

    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(write, models))
    assert (len(winners), os.listdir(tmp_path)) == (1, ["out"])
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "out")[:], winners[0].labels_)


def test_a_holder_on_another_machine_lives_while_its_record_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "_SILENCE_SECONDS", 0.3)
    record = {"daskclust": 1, "holder": {"id": "x", "host": "elsewhere", "pid": 1, "started": 0}, "state": {}}
    file = tmp_path / ".out.daskclust"
    file.write_text(json.dumps(record))
    with monkeypatch.context() as patch, pytest.raises(FileExistsError, match="Another run"):
        patch.setattr(lease.time, "sleep", lambda seconds: file.write_text(json.dumps(record | {"beat": 2})))
        dc.write_labels(MODEL, X, tmp_path / "out")
    dc.write_labels(MODEL, X, tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"]


def test_a_run_that_was_taken_for_dead_publishes_nothing(capsys, tmp_path, store, before_pass):
    def take_over():
        lease._held_here.clear()
        assert run_cli(capsys, "fit", store, "-k", 3, "--out", tmp_path / "run", "--overwrite")[0] == 0

    before_pass(take_over)
    assert "Another run" in run_cli(capsys, "fit", store, "-k", 4, "--out", tmp_path / "run", "--overwrite")[2]
    assert dc.load(tmp_path / "run/model.npz").n_clusters == 3


@pytest.mark.parametrize("mishap", ["expired token", "absent file", "mistyped k", "too large a k"])
def test_a_checkpoint_outlives_a_mishap(capsys, tmp_path, before_pass, monkeypatch, mishap):
    data = to_parquet(tmp_path / "in", FRAME, 3)
    command, part = ("fit", data, "--out", tmp_path / "run", "-k"), tmp_path / "in/part.1.parquet"

    def go_wrong():
        if mishap == "absent file":
            return part.rename(tmp_path / "away")
        raise PermissionError("The token has expired.") if mishap == "expired token" else KeyboardInterrupt

    before_pass(go_wrong)
    with dask.config.set({"daskclust.keep-share": 0}):
        assert run_cli(capsys, *command, 4)[0]
    if mishap == "absent file":
        (tmp_path / "away").rename(part)
    if mishap.endswith(" k"):
        assert run_cli(capsys, *command, 5 if mishap == "mistyped k" else 90_000)[0] == 1
    status, _, notes = run_cli(capsys, *command, 4)
    assert (status, "Resumed: 1" in notes) == (0, True)


def test_what_is_made_of_a_private_input_is_private(capsys, tmp_path):
    def readable(out):
        run_cli(capsys, "fit", data, "-k", 3, "--out", tmp_path / out)
        found = (tmp_path / out).rglob("*")
        return {path.relative_to(tmp_path / out).parts[0] for path in found if path.stat().st_mode & 0o077}

    data, umask = to_parquet(tmp_path / "in", FRAME, 2), os.umask(0o022)
    try:
        for path in (tmp_path / "in", *(tmp_path / "in").iterdir()):
            path.chmod(0o755)
        assert readable("public") == {"labels.parquet", "model.npz", "summary.json"}  # The report shows rows.
        (tmp_path / "in/part.1.parquet").chmod(0o600)
        assert readable("private") == set()
    finally:
        os.umask(umask)


def test_overwrite_leaves_labels_behind_a_link(tmp_path, store, capsys):
    for out in ("one", "two"):
        assert run_cli(capsys, "fit", store, "-k", 2, "--out", tmp_path / out)[0] == 0
    shutil.rmtree(tmp_path / "two/labels.zarr")
    (tmp_path / "two/labels.zarr").symlink_to(tmp_path / "one/labels.zarr")
    before = contents(tmp_path / "one")
    assert run_cli(capsys, "fit", store, "-k", 3, "--out", tmp_path / "two", "--overwrite")[0] == 1
    assert contents(tmp_path / "one") == before


def test_a_private_folder_stays_private(tmp_path):
    (tmp_path / "out").mkdir(0o700)
    dc.write_labels(MODEL, X, tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode & 0o077 == 0


def test_labels_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for overwrite in (False, True):
        dc.write_labels(MODEL, X, ".", overwrite=overwrite)
        assert zarr.open_array(".", mode="r").shape == (len(X),)


def test_labels_below_a_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FileExistsError, match="is a file"):
        dc.write_labels(MODEL, X, tmp_path / "file/labels")

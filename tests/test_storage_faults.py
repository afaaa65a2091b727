"""Each operation on an output fails, or is the last before a kill. Nothing is lost, and a rerun succeeds."""

import importlib
import io
import itertools
import json
import os
import sys
from contextlib import suppress

import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr
from helpers import blobs, to_parquet
from storage_faults import Fault, Killed, on_disk, on_s3
from zarr.buffer import cpu

import daskclust as dc
from daskclust._io.location import Location
from daskclust._io.outputs import output
from daskclust.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:Object at")

X = blobs(60, 2, 3, seed=3)[0]
OLD, NEW = 3, 2  # numbers of clusters
BESIDE = ["notes.txt", "out1/labels.parquet/mine", ".out[1].previous/mine", ".out[1].partial-0123/mine"]
INSIDE_A_RUN = ["notes.txt", ".checkpoint/mine.npz", ".checkpoint/pass-" + "0" * 32 + ".npz", "labels.zarr.bak/c/0"]


class Job:
    """A command that writes `out[1]`, from a table with the old model and from `data` with the new."""

    def __init__(self, command, kind, tmp_path):
        self.command = command
        self.inputs = {OLD: to_parquet(tmp_path / "table", pd.DataFrame(X, columns=["a", "b"]), 2)}
        self.inputs[NEW] = self.inputs[OLD] + "/part.0.parquet"
        if kind == "cube":
            self.inputs[NEW] = str(tmp_path / "cube")
            cube = xr.DataArray(X.reshape(6, 10, 2), dims=("y", "x", "band"), name="v")
            cube.to_zarr(self.inputs[NEW], consolidated=False)
        self.models = {k: dc.KMeans(k, random_state=0).fit(data) for k, data in self.inputs.items()}
        self.labels = {k: np.ravel(model.labels_.compute()).tolist() for k, model in self.models.items()}
        self.saved = {k: str(tmp_path / f"{k}.npz") for k in self.models}
        for k, model in self.models.items():
            model.save(self.saved[k])

    def run(self, k, root, overwrite):
        out, flags = f"{root}/out[1]", ["--overwrite"] * overwrite
        if self.command == "write_labels":
            dc.write_labels(self.models[k], self.inputs[k], out, overwrite=overwrite)
        elif self.command == "predict":
            main(["predict", self.saved[k], self.inputs[k], "--out", out, *flags])
        else:
            main(["fit", self.inputs[k], "-k", str(k), "--seed", "0", "--out", out, *flags])

    def result(self, root):
        """The k of the whole result that a reader finds, or None. A mixture of two runs fails the test."""
        out = Location.of(f"{root}/out[1]")
        if self.command != "fit":
            found = read_labels(out)
            return None if found is None else next(k for k, labels in self.labels.items() if labels == found)
        if (summary := out.read("summary.json")) is None:
            return None
        summary = json.loads(summary)
        k = summary["n_clusters"]
        assert dc.load(out / "model.npz").n_clusters == k
        assert out.read("report.html").endswith(str(k).encode())
        assert read_labels(out / summary["labels"]) == self.labels[k]
        assert [name for name in ("labels.parquet", "labels.zarr") if (out / name).exists()] == [summary["labels"]]
        return k


def read_labels(folder):
    """Read as any reader would: a Zarr store by its metadata, and Parquet by every visible file."""
    contents = {name: folder.read(name) for name in folder.file_names()}
    if "zarr.json" in contents:
        buffers = {name: cpu.Buffer.from_bytes(data) for name, data in contents.items()}
        return zarr.open(buffers, mode="r")["cluster"][:].ravel().tolist()
    with suppress(ValueError):
        tables = [pq.read_table(io.BytesIO(data)) for name, data in contents.items() if name[0] not in "._"]
        return [label for table in tables for label in table["cluster"].to_pylist()] or None
    return None


@pytest.fixture(autouse=True)
def quick_report(monkeypatch):
    monkeypatch.setattr(
        importlib.import_module("daskclust.cli.fit"),
        "render",
        lambda model, *_: f'content="daskclust" {model.n_clusters}',
    )


def strike_each_operation(job, roots, strike, has_earlier, is_atomic, kills):
    """Yield the result that each fault leaves."""
    foreign = BESIDE + [f"out[1]/{name}" for name in INSIDE_A_RUN] * (job.command == "fit")
    template = Location.of(next(roots))
    for name in foreign:
        template.write(name, b"mine")
    if has_earlier:
        job.run(OLD, template, False)
    before = {name: template.read(name) for name in template.file_names()}
    job.run(NEW, template, has_earlier)
    after = template.file_names()
    for number, root in enumerate(map(Location.of, roots)):
        root.map(lambda name, root=root: root.write(name, before[name]), before)
        fault, succeeded = Fault(number, kills), False
        with suppress(Killed, OSError, SystemExit), strike(fault, root):
            job.run(NEW, root, has_earlier)
            succeeded = True
        if not fault.struck:
            return
        assert set(root.map(root.read, foreign)) == {b"mine"}, number
        found = job.result(root)
        may_be_unfinished = not has_earlier or (kills and not is_atomic)
        assert found in ([NEW] if succeeded else [OLD, NEW, None] if may_be_unfinished else [OLD, NEW]), number
        yield found
        job.run(NEW, root, has_earlier or succeeded)
        assert job.result(root) == NEW, number
        assert set(root.map(root.read, foreign)) == {b"mine"}, number
        assert succeeded or root.file_names() == after, number


JOBS = [("fit", "cube"), ("fit", "table"), ("predict", "table"), ("write_labels", "cube")]


@pytest.mark.parametrize("kills", [False, True], ids=["failing", "killed"])
@pytest.mark.parametrize("disk", ["first run", "overwriting", "overwriting without exchange"])
@pytest.mark.parametrize(("command", "kind"), JOBS)
def test_on_disk(command, kind, disk, kills, tmp_path, monkeypatch):
    is_atomic = "without" not in disk
    if not is_atomic:  # as on NFS or macOS
        monkeypatch.setattr(output, "can_swap_at_once", lambda staging: False)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    roots = (tmp_path / f"root-{number}" for number in itertools.count())
    found = strike_each_operation(
        Job(command, kind, tmp_path),
        roots,
        lambda fault, root: on_disk(fault, root.path, monkeypatch),
        disk != "first run",
        is_atomic and sys.platform == "linux",
        kills,
    )
    assert set(found) >= {None if disk == "first run" else OLD, NEW}


@pytest.mark.parametrize("kills", [False, True], ids=["failing", "killed"])
@pytest.mark.parametrize(("command", "kind"), [("fit", "table"), ("predict", "table"), ("write_labels", "cube")])
def test_on_s3(command, kind, kills, tmp_path, monkeypatch, s3):
    bucket, options, _ = s3
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    roots = (f"{bucket}/{number}" for number in itertools.count())
    job = Job(command, kind, tmp_path)
    found = strike_each_operation(job, roots, lambda fault, _: on_s3(fault, monkeypatch), True, False, kills)
    assert set(found) >= {OLD, NEW}

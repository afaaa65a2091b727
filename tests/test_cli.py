import json
import os
import pty
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import zarr
from helpers import blobs, run_cli, to_parquet, to_zarr

import daskclust as dc
from daskclust._core import progress
from daskclust.cli import ALGORITHMS

X, TRUTH, _ = blobs(40_000, 3, 4, seed=3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(trip_id=np.arange(len(X)), zone=TRUTH * 1000)


@pytest.fixture
def store(tmp_path):
    return to_zarr(tmp_path / "x.zarr", X, (5000, 3))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fit_predict_info(capsys, tmp_path, store, algorithm):
    out = tmp_path / "run"
    status, printed, _ = run_cli(capsys, "fit", store, "-k", 4, "--out", out, "--algorithm", algorithm, "--json")
    summary = json.loads(printed)
    assert (status, summary) == (0, json.loads((out / "summary.json").read_text()))
    assert (summary["n_rows"], summary["n_clusters"], summary["versions"]["daskclust"]) == (
        len(X),
        4,
        dc.__version__,
    )
    assert sorted(os.listdir(out)) == ["labels.zarr", "model.npz", "report.html", "summary.json"]
    again = getattr(dc, summary["estimator"])(4, random_state=summary["seed"]).fit(store)
    np.testing.assert_array_equal(dc.load(out / "model.npz").cluster_centers_, again.cluster_centers_)
    assert run_cli(capsys, "predict", out / "model.npz", store, "--out", tmp_path / "more")[0] == 0
    for labels in (out / "labels.zarr", tmp_path / "more"):
        np.testing.assert_array_equal(zarr.open_array(labels)[:], again.labels_)
    assert f"{summary['estimator']} found 4 clusters" in run_cli(capsys, "info", out / "model.npz")[1]
    assert "40,000 rows x 3 features" in run_cli(capsys, "info", store)[1]


def test_kept_and_weight_columns_are_not_features(capsys, tmp_path):
    data = to_parquet(tmp_path / "in", FRAME.assign(w=2), 3)
    options = "--keep", "trip_id,zone", "--weight", "w", "--scale", "standard"
    status, _, notes = run_cli(capsys, "fit", data, "-k", 4, "--out", tmp_path / "run", *options)
    assert (status, "features: 'a', 'b', 'c'\n" in notes) == (0, True)
    labels = pd.read_parquet(tmp_path / "run/labels.parquet")
    assert list(labels.columns) == ["trip_id", "zone", "cluster"]
    assert (labels.groupby("zone").cluster.agg(lambda found: found.value_counts(normalize=True).max()) > 0.99).all()
    assert dc.load(tmp_path / "run/model.npz").cluster_sizes_.sum() == 2 * len(X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent", "-k", 3], "absent does not exist"),
        (["in", "-k", 0], "at least 1"),
        (["in", "-k", "many"], "-k"),
        (["in"], "Missing option '-k'"),
        (["in", "-k", 50_000], "40000 rows"),
        (["in", "-k", 3, "--columns", "a,z"], "no column 'z'"),
        (["in", "-k", 3, "--keep", "z"], "no column 'z'"),
        (["in", "-k", 3, "--metric", "hamming"], "metric must be one of"),
        (["in", "-k", 3, "--sampling", "uniform"], "--sampling does not apply"),
        (["in", "-k", 3, "--variable", "v"], "--variable does not apply"),
        (["in", "-k", "5:2"], "rising range"),
        (["in", "-k", 3, "--criterion", "dunn"], "Give a range"),
        (["in", "-k", "2:4", "--criterion", "adjusted_rand"], "--truth"),
        (["in", "-k", 3, "--truth", "z"], "no column 'z'"),
        (["in", "-k", 3, "--probability"], "no probabilities"),
        (["in", "-k", 3, "--scheduler", "fast"], "--scheduler must be"),
        (["in", "-k", 3, "--weight", "a"], "negative"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(capsys, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    to_parquet(tmp_path / "in", FRAME)
    status, printed, notes = run_cli(capsys, "fit", *arguments, "--out", "run")
    assert (bool(status), printed, os.listdir()) == (True, "", ["in"])
    assert notes.splitlines()[-1].startswith("Error: ")
    assert message in notes.splitlines()[-1]


def test_a_sweep_with_truth_and_score(capsys, tmp_path):
    data = to_parquet(tmp_path / "in", FRAME, 3)
    options = "--truth", "zone", "--json"
    printed = run_cli(
        capsys, "fit", data, "-k", "2:6", "--criterion", "adjusted_rand", "--out", tmp_path / "run", *options
    )[1]
    summary = json.loads(printed)
    assert (summary["n_clusters"], summary["feature_names"]) == (4, ["a", "b", "c"])
    assert [row["k"] for row in summary["selection"]] == [2, 3, 4, 5, 6]
    scores = json.loads(run_cli(capsys, "score", tmp_path / "run/model.npz", data, *options)[1])
    assert scores["adjusted_rand"] == summary["adjusted_rand"] == summary["selection"][2]["adjusted_rand"] > 0.99
    assert (scores["score"], scores["estimated"]["silhouette"]) == (pytest.approx(-summary["inertia"]), "estimate")
    assert "(estimate)" in run_cli(capsys, "score", tmp_path / "run", data)[1]


def test_an_earlier_run_needs_overwrite(capsys, tmp_path, store):
    command = "fit", store, "--out", tmp_path / "run", "-k"
    run_cli(capsys, *command, 4)
    (tmp_path / "run/notes.txt").write_text("mine")
    assert "--overwrite" in run_cli(capsys, *command, 2)[2]
    assert dc.load(tmp_path / "run/model.npz").n_clusters == 4
    assert run_cli(capsys, *command, 2, "--overwrite")[0] == 0
    assert zarr.open_array(tmp_path / "run/labels.zarr")[:].max() == 1
    assert (tmp_path / "run/notes.txt").read_text() == "mine"
    assert "inside the input" in run_cli(capsys, "fit", store, "--out", tmp_path, "-k", 2, "--overwrite")[2]


def test_column_names_cannot_drive_the_terminal(capsys, tmp_path):
    data = to_parquet(tmp_path / "in", pd.DataFrame(X * [1, 1, 1000], columns=["[red]x", "=1+1", "\x1b[2J"]))
    _, printed, notes = run_cli(capsys, "fit", data, "-k", 2, "--out", tmp_path / "run")
    assert "\x1b" not in printed + notes
    assert "'[red]x', '=1+1', '\\x1b[2J'" in notes


def test_demo(tmp_path):
    done = subprocess.run([sys.executable, "-m", "daskclust", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert "12 of the 12 planted centres" in done.stdout, done.stderr
    assert str(tmp_path / "daskclust-demo/run") in done.stdout
    assert "Traceback" not in done.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, daskclust.cli; sys.exit(bool({'numpy', 'dask', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_progress_in_a_terminal_and_not_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setenv("TERM", "xterm")
    dc.KMeans(2).fit(X)
    assert capsys.readouterr() == ("", "")
    master, slave = pty.openpty()
    with open(slave, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        dc.KMeans(2).fit(X)
        assert b"pass " in os.read(master, 1 << 16)
    os.close(master)


def test_progress_in_a_notebook(monkeypatch):
    import IPython.display

    shown = []
    handle = type("Handle", (), {"update": lambda self, bundle, raw: shown.append(bundle)})()
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr(IPython, "get_ipython", lambda: type("Shell", (), {"kernel": None}))
    monkeypatch.setattr(IPython.display, "display", lambda *_, **__: handle)
    dc.KMeans(2).fit(X)
    assert "<progress" in shown[0]["text/html"]
    assert shown[-1] == {"text/plain": ""}

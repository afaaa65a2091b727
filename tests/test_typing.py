"""A type checker accepts a user's correct script, and finds their slips."""

import re
import subprocess
import sys
from importlib.resources import files

import pytest

CORRECT = """
from pathlib import Path
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import daskclust as dc

X = np.random.default_rng(0).normal(size=(100, 3))
model = dc.KMeans(3, metric="cosine", scale="standard", random_state=0).fit(X)
assert_type(model, dc.KMeans)
assert_type(model.inertia_, float)
mean_cost: float = model.inertia_ / len(X)
assert_type(model.cluster_centers_, NDArray[Any])
assert_type(model.predict(X), NDArray[Any])
assert_type(model.transform(X), NDArray[Any])
assert_type(model.score(X), float)
model.predict("rows.parquet").compute()

data = dc.open(Path("rows.parquet"), columns=["km", "fare"])
assert_type(data.shape, tuple[int, int])
dc.write_labels(model, data, "labels", keep=["trip_id"])

model.save(Path("model.npz"))
loaded = dc.load("model.npz")
assert_type(loaded.predict(X), NDArray[Any])
if isinstance(loaded, dc.KMeans):
    assert_type(loaded.inertia_, float)

choice = dc.select_k(dc.KMedoids(metric="manhattan"), X, range(2, 6), criterion="dunn")
assert_type(choice.best_k, int)
assert_type(choice.best_estimator, dc.KMedoids)
assert_type(dc.select_mixture(X).best_estimator.predict_proba(X), NDArray[Any])
assert_type(dc.AgglomerativeClustering().fit(X).cut(3).n_leaves_, int)
assert_type(dc.MiniBatchKMeans(3).partial_fit(X), dc.MiniBatchKMeans)

assert_type(dc.metrics.silhouette_score(X, model).exact, bool)
rows, blobs = dc.datasets.make_blobs(1000)
assert_type(dc.metrics.adjusted_rand_score(blobs, model.predict(rows)), float)
dc.plot.scatter(X, model).set_title("Clusters")
"""

START = "import daskclust as dc\nmodel = dc.KMeans(3).fit([[0.0], [1.0], [2.0]])\n"
SLIPS = {
    "name": ("dc.KMaens(3)", "attr-defined"),
    "attribute": ("model.inertai_", "attr-defined"),
    "metric": ('dc.KMeans(3, metric="euclidian")', "arg-type"),
    "parameter": ("dc.KMeans(n_cluster=3)", "call-arg"),
    "index_metric": ('dc.metrics.silhouette([[0.0]], model, metric="euclidian")', "arg-type"),
    "criterion": ('dc.select_k(model, [[0.0]], [2, 3], criterion="silouette")', "arg-type"),
    "attribute_of_best": ("dc.select_k(model, [[0.0]], [2, 3]).best_estimator.inertai_", "attr-defined"),
}

# Dask's own methods, such as `compute`, have no annotations.
OPTIONS = ["--config-file=", "--strict", "--allow-untyped-calls", "--ignore-missing-imports"]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """The line, code and message of each script's errors, from one run of mypy outside the checkout."""
    folder = tmp_path_factory.mktemp("typing")
    scripts = {"correct": CORRECT} | {f"slip_{name}": f"{START}{line}\n" for name, (line, _) in SLIPS.items()}
    for name, text in scripts.items():
        (folder / f"{name}.py").write_text(text)
    run = subprocess.run([sys.executable, "-m", "mypy", *OPTIONS, "."], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 1, run.stdout + run.stderr
    found = {name: [] for name in scripts}
    for name, line, message, code in re.findall(r"(?m)^(.+?)\.py:(\d+): error: (.*)  \[([\w-]+)\]$", run.stdout):
        found[name].append((int(line), code, message))
    return found


def test_a_correct_script_passes(errors):
    assert errors["correct"] == []


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_found_at_its_line(errors, name):
    assert [error[:2] for error in errors[f"slip_{name}"]] == [(START.count("\n") + 1, SLIPS[name][1])]


def test_the_package_says_that_it_is_typed():
    assert files("daskclust").joinpath("py.typed").is_file()

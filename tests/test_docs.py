"""The manual's code and the examples run, and the manual names what exists."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import run_cli
from matplotlib import pyplot
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.cli import command_line

matplotlib.use("agg")
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_python_in_the_manual(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    subprocess.run([sys.executable, "page.py"], env=os.environ | {"MPLBACKEND": "agg"}, check=True)


def test_commands_in_the_manual(capsys):
    for line in blocks(ROOT / "docs/command-line.md", "sh")[0].splitlines():
        assert run_cli(capsys, *shlex.split(line)[1:])[0] == 0, line


def run_example(name):
    """Return the variables that an example leaves."""
    return runpy.run_path(str(ROOT / f"examples/{name}.py"))


def assert_drawn(path, rows=1, columns=1):
    """Check that the middle of each panel, away from its frame and ticks, has something in it."""
    image = pyplot.imread(path)[..., :3]
    for strip in np.array_split(image, rows):
        for panel in np.array_split(strip, columns, axis=1):
            height, width, _ = panel.shape
            middle = panel[height // 5 : -height // 5, width // 5 : -width // 5]
            assert (middle.min(axis=2) < 0.9).mean() > 0.002 and middle.std(axis=(0, 1)).max() > 0.02


def test_table_example():
    with pytest.warns(dc.ClusteringWarning, match="Skipped"):
        run_example("table")
    labels = pd.read_parquet("trip_labels")
    assert list(labels.columns) == ["trip_id", "month", "cluster"]
    trips = pd.read_parquet("trips").merge(labels, on="trip_id", validate="one_to_one")
    assert len(trips) == len(labels) == 30_000
    assert ((trips["cluster"] == -1) == trips["seconds"].isna()).all()
    km = trips[trips["cluster"] >= 0].groupby("cluster")["km"].mean()
    assert sorted(km) == pytest.approx([2, 9, 30], abs=0.3)


def test_raster_example():
    with pytest.warns(dc.ClusteringWarning, match="Skipped"):
        made = run_example("raster")
    labels, scene = xr.open_zarr("land_cover.zarr").cluster.load(), made["scene"]
    assert labels.shape == (600, 800)
    assert (labels.x.values == scene.x.values).all() and (labels.y.values == scene.y.values).all()
    assert labels.spatial_ref.attrs["crs_wkt"] == "EPSG:32633"
    has_data = scene.values.all(axis=0)
    assert ((labels.values >= 0) == has_data).all()
    assert adjusted_rand_score(made["ground"][has_data], labels.values[has_data]) > 0.99
    assert_drawn("land_cover.png")


def test_embeddings_example(capsys):
    made, labels = run_example("embeddings"), pd.read_parquet("topics")
    assert labels["doc_id"].tolist() == list(range(20_000))
    assert adjusted_rand_score(made["topic"], labels["cluster"]) > 0.99
    assert sorted(re.findall(r"On (\w+), part", capsys.readouterr().out)) == sorted([*made["topics"]] * 2)


def test_choose_k_example():
    choice = run_example("choose_k")["choice"]
    table = choice.table.set_index("k")
    assert table.index.tolist() == list(range(2, 21)) and (table["status"] == "ok").all()
    assert choice.best_k == 2 and table["adjusted_rand"].idxmax() == 3
    assert_drawn("choose_k.png", 2, 2)


def test_iris_tour_example():
    made = run_example("iris_tour")
    assert made["choice"].best_k == 3
    assert (made["best"].covariance_type, made["best"].n_components) == ("VEV", 2)  # as Mclust finds
    assert sorted(made["medoids"].medoid_indices_ // 50) == [0, 1, 2]  # one of each species
    assert made["memberships"].shape == (150, 3)
    assert_drawn("iris_tour.png", 2, 3)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def words_in_code(text):
    """Return the whole names and options in a page's code blocks and between its backticks."""
    code = " ".join(block or span for block, span in re.findall(r"```\w*\n(.*?)```|`([^`]+)`", text, re.DOTALL))
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*|\w+", code))


def test_only_whole_words_in_code_count():
    page = "Some m and p: `dc.KMeans(max_iter=3)`, tol\n```sh\nfit --n-init 2 -k 3\n```\nand init"
    assert words_in_code(page) == {"dc", "KMeans", "max_iter", "fit", "--n-init", "-k", "2", "3"}


def test_every_name_and_option_is_in_the_manual():
    names = [
        name for name in (*dc.__all__, *dc.metrics.__all__, *dc.plot.__all__) if name.islower() or name in dc.__all__
    ]
    options = [
        option.opts[0]
        for command in command_line.commands.values()
        for option in command.params
        if option.opts[0][0] == "-"
    ]
    parameters = [name for kind in dc.ESTIMATORS for name in getattr(dc, kind)().get_params()]
    written = set().union(*(words_in_code(page.read_text()) for page in PAGES))
    assert sorted({*names, *options, *parameters} - written) == []

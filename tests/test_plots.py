import base64
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import dask
import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import blobs, run_cli, to_parquet, to_zarr
from matplotlib import pyplot

import daskclust as dc
from daskclust._io.zarr_array import ZarrArray

matplotlib.use("agg")
X, TRUTH, _ = blobs(600, 3, 4, seed=3)
NAMES = ["<script>alert(1)</script>", "=1+1", "$\\frac{$ 温度"]


@pytest.fixture
def ax():
    yield pyplot.subplots()[1]
    pyplot.close("all")


def test_curves(ax):
    found = dc.select_k(dc.KMeans(random_state=0), X, range(1, 7), criterion="calinski_harabasz")
    assert dc.plot.elbow(found, ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), found.table.explained_variance)
    np.testing.assert_array_equal(found.plot().lines[0].get_ydata(), found.table.calinski_harabasz)
    grid = dc.select_mixture(X, range(3, 6), covariance_types=["EII", "VVV"], random_state=0)
    assert [text.get_text() for text in grid.plot().get_legend().texts] == ["EII", "VVV"]


def test_scatter_with_cells_ellipses_and_three_dimensions(ax):
    model = dc.KMeans(4, scale="standard", random_state=0).fit(X[:, :2])
    assert dc.plot.scatter(X[:, :2], model, ax=ax) is ax
    np.testing.assert_allclose(np.sort(ax.collections[0].get_offsets().data, axis=0), np.sort(X[:, :2], axis=0))
    left, _, bottom, _ = ax.images[0].get_extent()
    assert ax.images[0].get_array()[0, 0] == model.predict([[left, bottom]])[0]
    mixture = dc.GaussianMixture(4, random_state=0).fit(X)
    ellipse = dc.plot.scatter(mixture, X, features=[2, 0]).patches[1]
    np.testing.assert_allclose(ellipse.center, mixture.means_[1, [2, 0]])
    np.testing.assert_allclose(
        [ellipse.width, ellipse.height], 4 * np.linalg.eigvalsh(mixture.covariances_[1, ::2, ::2]) ** 0.5
    )
    assert dc.plot.scatter(X, TRUTH, dims=3).name == "3d"


def test_silhouette_dendrogram_profiles_and_map(ax):
    model = dc.AgglomerativeClustering(4).fit(X)
    assert len(dc.plot.silhouette(X, model, ax=ax).collections[0].get_paths()) == 4
    heights = [segment[-1, 1] for segment in dc.plot.dendrogram(model, most=10).collections[0].get_segments()]
    np.testing.assert_allclose(heights[::2], model.linkage_matrix_[-9:, 2])
    shown = [float(text.get_text()) for text in dc.plot.profiles(model).texts]
    np.testing.assert_allclose(shown, model.cluster_centers_.ravel(), rtol=5e-3)
    raster = np.where(TRUTH == 0, -1, TRUTH).reshape(20, 30)
    np.testing.assert_array_equal(dc.plot.label_map(raster).images[0].get_array()[..., 3] == 0, raster < 0)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", {}
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" in attributes:
            svg = base64.b64decode(re.fullmatch(r"data:image/svg\+xml;base64,(.*)", attributes["src"])[1])
            self.pictures[attributes["alt"]] = "".join(ElementTree.fromstring(svg).itertext())

    def handle_data(self, data):
        self.text += data


def test_the_report_keeps_names_as_text(capsys, tmp_path):
    frame = pd.DataFrame(X, columns=NAMES)
    frame.iloc[0, 0] = np.nan
    data = to_parquet(tmp_path / "in", frame)
    run_cli(capsys, "fit", data, "-k", "2:6", "--algorithm", "agglomerative", "--out", tmp_path / "run")
    page = Page(tmp_path / "run/report.html")
    assert "script" not in page.tags
    assert set(page.pictures) == {"Choosing k", "Elbow", "Rows", "Sizes", "Silhouettes", "Centres", "Dendrogram"}
    assert "Skipped 1 row" in page.text
    for name in NAMES:
        assert name in page.text and name in page.pictures["Centres"]


@pytest.mark.parametrize(("k", "d"), [(1, 1), (3, 1), (5, 2), (200, 70)])
def test_the_report_reads_nothing(capsys, tmp_path, monkeypatch, k, d):
    data, reads, read = to_zarr(tmp_path / "x", blobs(40_000, d, k)[0], (40_000, d)), [], ZarrArray.read
    monkeypatch.setattr(ZarrArray, "read", lambda *given: reads.append(1) or read(*given))
    with dask.config.set({"daskclust.keep-share": 0}):
        printed = run_cli(capsys, "fit", data, "-k", k, "--out", tmp_path / "run", "--json")[1]
    assert len(reads) == json.loads(printed)["n_passes"] + 1  # And one for the labels.
    assert {"Rows", "Sizes", "Centres"} <= set(Page(tmp_path / "run/report.html").pictures)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_cubes_report_has_a_map(capsys, tmp_path):
    xr.DataArray(X.reshape(20, 30, 3), {"y": -np.arange(20)}, ("y", "x", "band"), "image").to_zarr(tmp_path / "in")
    run_cli(capsys, "fit", tmp_path / "in", "-k", 4, "--out", tmp_path / "run")
    assert "Label map" in Page(tmp_path / "run/report.html").pictures

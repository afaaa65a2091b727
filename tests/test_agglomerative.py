import dask.array as da
import numpy as np
import pytest
from helpers import blobs, counted
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score

import daskclust as dc

LINKAGES = ["ward", "single", "complete", "average", "weighted", "centroid", "median"]
X = blobs(400, 5, 4, spread=2)[0]


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("n", [2, 3, 400])
def test_scipys_tree(linkage, n):
    model = dc.AgglomerativeClustering(2, linkage=linkage).fit(da.from_array(X[:n], chunks=77))
    wanted = hierarchy.linkage(X[:n], linkage)
    np.testing.assert_allclose(model.linkage_matrix_, wanted, rtol=1e-9)
    for height in np.quantile(wanted[:, 2], [0.5, 0.97]) * 1.0001:
        labels = model.cut(distance_threshold=height).labels_
        assert adjusted_rand_score(hierarchy.fcluster(wanted, height, "distance"), labels) == 1


@pytest.mark.parametrize("linkage", ["single", "average"])
@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "precomputed"])
def test_other_metrics(linkage, metric):
    name = {"manhattan": "cityblock", "precomputed": "canberra"}.get(metric, metric)
    options = {"p": 3} if metric == "minkowski" else {}
    data = cdist(X, X, name) if metric == "precomputed" else X
    model = dc.AgglomerativeClustering(4, linkage=linkage, metric=metric, **options).fit(data)
    wanted = hierarchy.linkage(pdist(X, name, **options), linkage)
    np.testing.assert_allclose(model.linkage_matrix_, wanted, rtol=1e-7)
    assert adjusted_rand_score(hierarchy.fcluster(wanted, 4, "maxclust"), model.labels_) == 1
    np.testing.assert_array_equal(model.predict(data[:9]), model.labels_[:9])


@pytest.mark.parametrize("linkage", ["ward", "centroid", "average"])
def test_weights_give_the_tree_of_repeated_rows(linkage):
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    wanted = hierarchy.linkage(X.repeat(weights, axis=0), linkage)[-(len(X) - 1) :, 2]
    model = dc.AgglomerativeClustering(linkage=linkage).fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.linkage_matrix_[:, 2], wanted, rtol=1e-6)


def test_ward_on_wide_rows():
    data, weights = blobs(300, 70, 4)[0], np.random.default_rng(0).integers(1, 4, 300)
    found = dc.AgglomerativeClustering().fit(data, sample_weight=weights).linkage_matrix_
    np.testing.assert_allclose(found[:, 2], hierarchy.linkage(data.repeat(weights, axis=0), "ward")[-299:, 2])


def test_ward_and_average_are_exact_given_the_microclusters():
    data = blobs(3000, 3, 2, spread=10)[0]
    ward, average = (
        dc.AgglomerativeClustering(linkage=linkage, metric=metric, summary_size=50).fit(data)
        for linkage, metric in [("ward", "euclidean"), ("average", "sqeuclidean")]
    )
    assert hierarchy.is_valid_linkage(ward.linkage_matrix_)
    assert ward.linkage_matrix_[-1, 2] ** 2 / 2 == pytest.approx(data.var(axis=0).sum() * len(data) - ward.inertia_)
    sides = (data[average.labels_ == j] for j in range(2))
    assert average.linkage_matrix_[-1, 2] == pytest.approx(cdist(*sides, "sqeuclidean").mean())
    assert (
        ward.inertia_ == pytest.approx(np.square(data - ward.cluster_centers_[ward.labels_]).sum()) == -ward.score(data)
    )


@pytest.mark.parametrize("summary", ["microclusters", "sample"])
def test_single_linkage_follows_spiral_arms(summary):
    rng = np.random.default_rng(0)
    arm, turn = rng.integers(3, size=300_000), np.sqrt(rng.uniform(4, 80, 300_000))
    angle = turn + arm * 2 * np.pi / 3
    data = turn[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(size=(len(arm), 2)) * 0.05
    model = dc.AgglomerativeClustering(3, linkage="single", summary=summary, summary_size=2000, random_state=0)
    assert adjusted_rand_score(arm, model.fit_predict(data)) == 1


def test_cutting_again_reads_nothing(tmp_path):
    data, truth, _ = blobs(50_000, 4, 6, spread=20)
    array, store = counted(tmp_path / "x", data, (5000, 4))
    model = dc.AgglomerativeClustering(2, random_state=0).fit(array)
    model.save(tmp_path / "model")
    before = store.reads
    finer = model.cut(6)
    assert (store.reads, model.n_clusters_, finer.n_clusters) == (before, 2, 6)
    assert adjusted_rand_score(truth, finer.labels_) == 1
    np.testing.assert_array_equal(finer.cluster_sizes_, np.bincount(finer.labels_.compute()))
    np.testing.assert_array_equal(dc.load(tmp_path / "model").cut(6).predict(data), finer.labels_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "cosine"}, "needs metric 'euclidean'"),
        ({"summary_size": 10**6}, "GiB"),
        ({"summary_size": 50_000, "linkage": "average"}, "limit"),
        ({"distance_threshold": 1.0}, "Exactly one"),
        ({"metric": "precomputed", "linkage": "single"}, "square matrix"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        dc.AgglomerativeClustering(**options).fit(da.zeros((10**10, 3), chunks=(10**7, 3)))

import dask.array as da
import numpy as np
import pytest
from helpers import blobs, reference, reference_data
from scipy.spatial.distance import cdist

import daskclust as dc
from daskclust._statistics import medians

pytestmark = pytest.mark.filterwarnings("ignore:Column 1 has")
PAM, FLEXCLUST = reference("pam"), reference("kmedians")


@pytest.mark.parametrize("seed", range(5))
def test_pams_medoids_on_iris(seed):
    model = dc.KMedoids(3, random_state=seed).fit(reference_data("iris")[0])
    assert list(model.medoid_indices_) == [7, 78, 112]
    assert model.inertia_ / 150 == pytest.approx(0.6542077)


@pytest.mark.parametrize(("name", "metric"), [(name, metric) for name in PAM for metric in PAM[name]])
def test_no_worse_than_pam(name, metric):
    X = reference_data(name)[0]
    matrix = cdist(X, X, metric.replace("manhattan", "cityblock"))
    for model in (
        dc.KMedoids(3, metric=metric).fit(X),
        dc.KMedoids(3, metric="precomputed", random_state=0).fit(matrix),
    ):
        assert model.inertia_ == pytest.approx(matrix[:, model.medoid_indices_].min(axis=1).sum())
        assert model.inertia_ / len(X) <= PAM[name][metric]["objective"]["swap"] + 1e-12


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine"])
@pytest.mark.filterwarnings("ignore:Skipped")
def test_medoids_are_rows_of_the_whole_input(metric):
    X = blobs(6000, 6, 4, seed=3)[0]
    X[::7, 0] = np.nan
    model = dc.KMedoids(4, metric=metric, p=3, sample_size=300, scale="minmax", random_state=0).fit(
        da.from_array(X, 999)
    )
    np.testing.assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    scaled, whole = (X - model.scale_offset_) * model.scale_factor_, ~np.isnan(X[:, 0])
    options = {"metric": metric.replace("manhattan", "cityblock")} | ({"p": 3} if metric == "minkowski" else {})
    distances = cdist(scaled[whole], scaled[model.medoid_indices_], **options)
    np.testing.assert_allclose(model.transform(X)[whole], distances, atol=1e-12)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum()) == -model.score(X)
    clusters = (scaled[np.asarray(model.labels_) == j] for j in range(4))
    assert model.inertia_ <= 1.002 * sum(cdist(rows, rows, **options).sum(axis=0).min() for rows in clusters)


def test_no_single_swap_improves_small_data():
    X, weights = blobs(200, 2, 1)[0], np.random.default_rng(0).random(200)
    model, matrix = dc.KMedoids(7, random_state=0).fit(X, sample_weight=weights), cdist(X, X)
    for j in range(7):
        others = matrix[:, np.delete(model.medoid_indices_, j)].min(axis=1)
        assert (weights @ np.minimum(matrix, others[:, None])).min() >= model.inertia_ * (1 - 1e-7)


@pytest.mark.parametrize(("matrix", "message"), [(np.ones((4, 4)), "similarities"), (np.eye(4) - 1, "Negative")])
def test_bad_matrices(matrix, message):
    with pytest.raises(dc.DataError, match=message):
        dc.KMedoids(2, metric="precomputed").fit(matrix)


@pytest.mark.parametrize("name", FLEXCLUST)
@pytest.mark.parametrize("sample_size", [1000, 20])
def test_flexclusts_medians(name, sample_size, monkeypatch):
    monkeypatch.setattr(dc.KMedians, "_sample_size", lambda *_: sample_size)
    X, wanted = reference_data(name)[0], FLEXCLUST[name]
    model = dc.KMedians(3, init=wanted["init_centers"], tol=0, random_state=0).fit(da.from_array(X, chunks=40))
    np.testing.assert_allclose(model.cluster_centers_, wanted["centers"], atol=1e-12)
    np.testing.assert_array_equal(model.labels_, wanted["labels"])
    assert model.inertia_ == pytest.approx(wanted["objective"])


def awkward(kind):
    rng, X = np.random.default_rng(0), blobs(90_001, 3, 4, seed=3)[0]
    return {
        "smooth": X,
        "float32": X.astype(np.float32),
        "ties": X.round().astype(np.int16),
        "spikes": np.where(rng.random(X.shape) < 0.4, X.round(), X),
        "outliers": np.where(rng.random(X.shape) < 1e-3, X * 30, X),
    }[kind]


@pytest.mark.parametrize("kind", ["smooth", "float32", "ties", "spikes", "outliers"])
@pytest.mark.parametrize("most", [1 << 22, 0])
def test_medians_equal_numpys(kind, most, monkeypatch):
    monkeypatch.setattr(medians, "_MOST_VALUES", most)  # With little room, brackets must narrow by histogram.
    X = awkward(kind)
    model = dc.KMedians(4, tol=0, random_state=0).fit(da.from_array(X, chunks=7000))
    labels = model.labels_.compute()
    wanted = [np.median(X[labels == j].astype(float), axis=0) for j in range(4)]
    np.testing.assert_array_equal(model.cluster_centers_, wanted)
    assert model.inertia_ == pytest.approx(np.abs(X - model.cluster_centers_[labels]).sum())
    assert model.n_passes_ <= (10 if most else 14)


def test_weighted_median_steps_out_of_core():
    X = blobs(80_000, 2, 3, spread=1)[0].round(2)
    weights = np.random.default_rng(0).integers(4, size=len(X))
    repeated, centres = X.repeat(weights, axis=0), np.array([X[0], X[1], [-3, -3]])
    model = dc.KMedians(3, init=centres, tol=0, max_iter=4, random_state=0).fit(X, sample_weight=weights)
    for _ in range(4):
        labels = cdist(repeated, centres, "cityblock").argmin(axis=1)
        centres = np.array([np.median(repeated[labels == j], axis=0) for j in range(3)])
    np.testing.assert_array_equal(model.cluster_centers_, centres)


@pytest.mark.parametrize("n", [300, 90_000])
@pytest.mark.parametrize("name", ["KMedians", "KMedoids", "AgglomerativeClustering", "MiniBatchKMeans", "FuzzyCMeans"])
def test_three_distinct_rows_for_five_clusters(name, n):
    places = np.array([[1.1, 7], [5.3, 2], [9.7, 9]])
    with pytest.warns(dc.ClusteringWarning, match="Only 3 of the 5"):
        model = getattr(dc, name)(5, random_state=0).fit(np.tile(places, (n // 3, 1)))
    assert cdist(model.cluster_centers_, places).min(axis=1).max() < 1e-9

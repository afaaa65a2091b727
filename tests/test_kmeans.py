import dask
import dask.array as da
import numpy as np
import pytest
import sklearn.cluster
from helpers import blobs, counted
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import daskclust as dc


def cost(X, centres):
    return cdist(X, centres, "sqeuclidean").min(axis=1).sum()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("steps", [1, 10, 300])
def test_same_start_gives_scikit_learns_centres(dtype, steps):
    X = blobs(5000, 7, 9, spread=1.5, dtype=dtype)[0]
    weights = np.random.default_rng(0).random(len(X))
    options = {"init": X[:9].astype(float), "max_iter": steps, "tol": 0}
    ours = dc.KMeans(9, **options).fit(da.from_array(X, chunks=700), sample_weight=weights)
    theirs = sklearn.cluster.KMeans(9, n_init=1, **options).fit(X.astype(float), sample_weight=weights)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-10)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, steps == 300)


def test_an_empty_cluster_takes_the_farthest_row():
    X = blobs(500, 2, 3)[0]
    options = {"init": np.vstack([X[:2], [[1e3, 1e3]]]), "max_iter": 1, "tol": 0}
    theirs = sklearn.cluster.KMeans(3, n_init=1, **options).fit(X)
    np.testing.assert_allclose(dc.KMeans(3, **options).fit(X).cluster_centers_, theirs.cluster_centers_)


def test_default_finds_the_planted_optimum_in_five_reads(tmp_path):
    X, _, planted = blobs(300_000, 32, 50, spread=2, dtype=np.float32, shares=1 / np.arange(1, 51))
    array, store = counted(tmp_path, X, (20_000, 32))
    with dask.config.set({"daskclust.keep-share": 0}):
        model = dc.KMeans(50, random_state=0).fit(array)
    assert store.reads == model.n_passes_ <= 5
    assert model.inertia_ == pytest.approx(cost(X, model.cluster_centers_), rel=1e-9)
    assert model.inertia_ <= 1.002 * cost(X, planted)
    store.counts.clear()
    kept = dc.KMeans(50, random_state=0).fit(array)
    assert store.reads == 1
    np.testing.assert_array_equal(kept.cluster_centers_, model.cluster_centers_)


@pytest.mark.parametrize("seed", range(5))
def test_every_cluster_of_a_grid_is_found(seed):
    rng = np.random.default_rng(seed)
    planted = np.stack(np.meshgrid(range(8), range(8)), axis=-1).reshape(-1, 2) * 5.0
    X = planted.repeat(100, axis=0) + rng.normal(size=(6400, 2))
    assert cdist(planted, dc.KMeans(64, random_state=seed).fit(X).cluster_centers_).min(axis=1).max() < 1


@pytest.mark.parametrize("estimator", [dc.KMeans, dc.SampledKMeans])
def test_twelve_far_rows_among_a_million(estimator):
    X = blobs(1_000_000, 4, 5, dtype=np.float32)[0]
    far = np.arange(12) * 80_021
    X[far] += 1000
    labels = estimator(6, random_state=0).fit(X).labels_
    np.testing.assert_array_equal(np.flatnonzero(labels == labels[far[0]]), far)


@pytest.mark.parametrize("init", ["k-means||", "k-means++", "random"])
@pytest.mark.parametrize("n", [2000, 80_000])
def test_other_starts(init, n):
    X, _, planted = blobs(n, 6, 4)
    one, many = (dc.KMeans(4, init=init, n_init=runs, random_state=1).fit(X) for runs in (1, 10))
    assert many.inertia_ <= min(one.inertia_ * (1 + 1e-12), cost(X, planted))
    assert many.n_passes_ < 10 * one.n_passes_ / 2


def test_scalable_seeding_reads_once_a_round_and_follows_weights():
    X, truth, planted = blobs(80_000, 3, 6, spread=50)
    weights = np.where(truth < 3, 1, 1e-9)
    model = dc.KMeans(3, init="k-means||", init_rounds=3, max_iter=1, random_state=0).fit(X, sample_weight=weights)
    assert model.n_passes_ == 1 + 3 + 1 + 2  # The survey, the rounds, the weighting and one Lloyd step.
    assert cdist(planted[:3], model.cluster_centers_).min(axis=1).max() < 0.1


@pytest.mark.parametrize("n", [2000, 70_000])
def test_cosine_ignores_length(n):
    X, truth, _ = blobs(n, 20, 5, dtype=np.float32)
    X *= np.random.default_rng(0).lognormal(sigma=3, size=(n, 1)).astype(np.float32)
    X[7] = 0
    with pytest.warns(dc.ClusteringWarning, match="only zeros"):
        model = dc.KMeans(5, metric="cosine", random_state=0).fit(X)
    rest = np.arange(n) != 7
    assert model.labels_[7] == -1
    assert adjusted_rand_score(truth[rest], model.labels_[rest]) == 1
    expected = cdist(X[rest], model.cluster_centers_, "cosine")
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    np.testing.assert_allclose(model.transform(X)[rest], expected, atol=1e-5)
    assert model.inertia_ == pytest.approx(expected.min(axis=1).sum(), rel=1e-5)


@pytest.mark.parametrize(("sampling", "reads"), [("uniform", 2), ("sensitivity", 3)])
def test_sampled(sampling, reads):
    X, _, planted = blobs(70_000, 8, 10)
    model = dc.SampledKMeans(10, sample_size=3000, sampling=sampling, random_state=0).fit(X)
    assert model.n_passes_ == reads
    assert model.inertia_ == pytest.approx(cost(X, model.cluster_centers_))
    assert model.inertia_ < 1.01 * cost(X, planted)


@pytest.mark.parametrize("n", [30, 90_000])
@pytest.mark.parametrize("init", ["auto", "k-means||", "random", np.arange(10.0).reshape(5, 2)])
def test_three_distinct_rows_for_five_clusters(n, init):
    places = np.array([[1.1, 7], [5.3, 2], [9.7, 9]])
    with pytest.warns(dc.ClusteringWarning, match="Only 3 of the 5"):
        model = dc.KMeans(5, init=init, random_state=0).fit(np.tile(places, (n // 3, 1)))
    assert cdist(model.cluster_centers_, places).min(axis=1).max() < 1e-12
    assert model.converged_


def test_repeated_directions_under_cosine():
    X = np.tile(np.array([[1.1, 7], [5.3, 2]], np.float32), (40_000, 1))
    with pytest.warns(dc.ClusteringWarning, match="Only [23] of the 4"):
        assert dc.KMeans(4, metric="cosine", random_state=0).fit(X).n_passes_ < 8


@pytest.mark.parametrize(("scale", "size"), [("standard", np.std), ("minmax", np.ptp)])
def test_scaling_keeps_centres_in_the_datas_units(scale, size):
    X = blobs(2000, 3, 4, spread=2)[0] * [1, 1e3, 1e-3] + [0, 5e4, 0]
    scaled = dc.KMeans(4, init=X[:4] / size(X, axis=0), tol=0).fit(X / size(X, axis=0))
    model = dc.KMeans(4, init=X[:4], tol=0, scale=scale).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, scaled.cluster_centers_ * size(X, axis=0))
    np.testing.assert_allclose(model.transform(X), cdist(X / size(X, axis=0), scaled.cluster_centers_))
    assert model.inertia_ == pytest.approx(scaled.inertia_) == -model.score(X)


@pytest.mark.parametrize(("missing", "more_reads"), [(0.1, 0), (0.6, 1)])
@pytest.mark.filterwarnings("ignore:Skipped")
def test_a_key_cutoff_changes_no_result(missing, more_reads, monkeypatch):
    X = blobs(60_000, 3, 4)[0]
    X[: int(missing * len(X))], X[-3:] = np.nan, 1e4
    plain = dc.SampledKMeans(5, sample_size=2000, random_state=0).fit(X)
    monkeypatch.setattr("daskclust._statistics.sampling._BULKY", 0)
    with_cutoff = dc.SampledKMeans(5, sample_size=2000, random_state=0).fit(X)
    np.testing.assert_array_equal(with_cutoff.cluster_centers_, plain.cluster_centers_)
    assert with_cutoff.n_passes_ == plain.n_passes_ + more_reads

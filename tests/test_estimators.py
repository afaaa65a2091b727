"""What every estimator must do."""

import pickle

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, counted, to_zarr
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import daskclust as dc

N, K = 70_000, 4  # More rows than a sample holds.
X, TRUTH, _ = blobs(N, 3, K, seed=3)


@pytest.fixture(params=list(dc.ESTIMATORS))
def model(request):
    return getattr(dc, request.param)(K, random_state=0)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(model):
    check_estimator(type(model)())


@pytest.mark.parametrize("n", [500, N])
def test_results_agree_with_each_other(model, n):
    labels = model.fit_predict(X[:n])
    assert adjusted_rand_score(TRUTH[:n], labels) > 0.99
    np.testing.assert_array_equal(model.predict(X[:n]), labels)
    np.testing.assert_array_equal(model.cluster_sizes_, np.bincount(labels))
    np.testing.assert_array_equal(model.predict(model.cluster_centers_), range(K))
    assert model.score(X[:n]) > model.score(X[:n] + 1)
    assert (model.converged_, model.n_rows_skipped_, model.n_features_in_) == (True, 0, 3)
    assert model.n_iter_ >= 1


def test_every_scheduler_gives_the_same_bits(model, tmp_path, cluster_client):
    overlapping = blobs(100_000, 8, K, spread=1.5)[0]
    path, found = to_zarr(tmp_path, overlapping, (3000, 8)), []
    for settings in (
        {"scheduler": "synchronous"},
        {"scheduler": "threads", "num_workers": 3, "daskclust.keep-share": 0},
        {"scheduler": cluster_client},
        {"scheduler": cluster_client, "daskclust.keep-share": 0},
    ):
        with dask.config.set(settings):
            model.set_params(scale="standard").fit(path)
            found.append((model.cluster_centers_, model.labels_.compute()))
    for centres, labels in found[1:]:
        np.testing.assert_array_equal(centres, found[0][0])
        np.testing.assert_array_equal(labels, found[0][1])


def test_other_chunks_give_the_same_clustering(model):
    overlapping = blobs(N, 5, K, spread=1.5)[0]
    whole, chunked = (clone(model).fit(data) for data in (overlapping, da.from_array(overlapping, chunks=(3001, 2))))
    np.testing.assert_allclose(chunked.cluster_centers_, whole.cluster_centers_, atol=1e-7)
    np.testing.assert_array_equal(chunked.labels_, whole.labels_)


def test_passes_are_counted_and_outputs_are_lazy(model, tmp_path):
    array, store = counted(tmp_path, X, (5000, 3))
    with dask.config.set({"daskclust.keep-share": 0}):
        model.fit(array)
    outputs = [
        model.labels_,
        *(getattr(model, name)(array) for name in ("predict", "transform") if hasattr(model, name)),
    ]
    assert store.reads == model.n_passes_ <= 10
    for output in outputs:
        assert isinstance(output, da.Array)
        assert output.compute().shape == output.shape
    assert store.reads == model.n_passes_ + len(outputs)


@pytest.mark.parametrize("n", [2000, N])
@pytest.mark.parametrize(
    "change",
    [lambda x: (x + 1e5).astype(np.float32), lambda x: x + 1.7e9, lambda x: x * 1e-4, lambda x: x * 1e4],
    ids=["float32+1e5", "epoch", "tiny", "huge"],
)
def test_offsets_and_units_change_no_label(model, change, n):
    expected = clone(model).fit(X[:n]).labels_
    np.testing.assert_array_equal(model.fit(change(X[:n])).labels_, expected)
    np.testing.assert_array_equal(model.predict(change(X[:n])), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32])
def test_integers(model, dtype):
    shares = (X[:3000] - X.min()) / np.ptp(X)
    data = (shares * np.iinfo(dtype).max).astype(dtype)
    expected = clone(model).fit(data.astype(float))
    np.testing.assert_array_equal(model.fit(data).labels_, expected.labels_)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol=1e-4)
    assert model.cluster_centers_.dtype == float


@pytest.mark.parametrize("scale", [None, "standard", "minmax"])
def test_a_constant_column_changes_no_label(model, scale):
    expected = clone(model.set_params(scale=scale)).fit(X).labels_
    model.fit(np.column_stack([np.full(N, 0.1), X]))
    np.testing.assert_array_equal(model.labels_, expected)
    np.testing.assert_allclose(model.cluster_centers_[:, 0], 0.1)


def test_integer_weights_are_repeated_rows(model):
    rows = blobs(300, 3, K, spread=2)[0]
    weights = np.random.default_rng(0).integers(4, size=300)
    repeated = clone(model.set_params(scale="standard")).fit(rows.repeat(weights, axis=0))
    model.fit(rows, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, repeated.cluster_centers_, atol=1e-8)
    np.testing.assert_allclose(model.cluster_sizes_, repeated.cluster_sizes_)


def test_weights_as_an_array_a_lazy_array_or_a_column(model):
    weights = np.random.default_rng(0).random(N)
    expected = clone(model).fit(X, sample_weight=weights).cluster_centers_
    frame = pd.DataFrame(X, columns=list("abc")).assign(w=weights)
    for data, given in [
        (frame, "w"),
        (X, da.from_array(weights, chunks=777)),
        (da.from_array(X, chunks=9000), weights),
    ]:
        np.testing.assert_allclose(model.fit(data, sample_weight=given).cluster_centers_, expected, atol=1e-7)


def test_sorted_rows(model):
    order = np.argsort(TRUTH, kind="stable")
    assert adjusted_rand_score(TRUTH[order], model.fit(da.from_array(X[order], chunks=2000)).labels_) > 0.99


def test_missing_rows_are_skipped_and_infinity_is_refused(model):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    frame.loc[:2999, "a"] = frame.loc[N - 1, "c"] = np.nan
    with pytest.warns(dc.ClusteringWarning, match="3,001 rows .* 'a', 'c'") as caught:
        model.fit(frame)
    assert (len(caught), caught[0].filename, model.n_rows_skipped_) == (1, __file__, 3001)
    np.testing.assert_array_equal(model.labels_ == -1, frame.isna().any(axis=1))
    frame.loc[31_234, "b"] = -np.inf
    for call in (model.predict, model.fit):
        with pytest.raises(dc.DataError, match=r"Row 31234 holds infinity in column 'b'"):
            call(frame)


@pytest.mark.parametrize(
    ("data", "weights", "message"),
    [
        (X[:3], None, "3 rows .* 4 clusters"),
        (X[:0], None, "no rows"),
        (np.full((9, 2), np.nan), None, "Only 0 rows .* missing"),
        (X[:9], -np.ones(9), "Row 0 .* negative"),
        (X[:9], np.ones(8), r"sample_weight has shape \(8,\)"),
        (X[:9], np.zeros(9), "weight is zero"),
        (X[:9], "w", "no named columns"),
        (X[:9] * 1e200, None, "past the limit"),
    ],
)
def test_bad_input(model, data, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(data, sample_weight=weights)


def test_bad_parameters_are_refused_before_any_read(model, tmp_path):
    array, store = counted(tmp_path, X, (5000, 3))
    for name in model.get_params():
        with pytest.raises(ValueError, match=name):
            clone(model).set_params(**{name: "nonsense"}).fit(array)
    assert store.reads == 0


def test_a_dominant_column_is_named(model):
    if isinstance(model, dc.GaussianMixture):  # The other covariance models adapt to each column's unit.
        model.set_params(covariance_type="spherical", reg_covar=1e-9)
    with pytest.warns(dc.ClusteringWarning, match="'fare' has .* scale"):
        model.fit(pd.DataFrame(X[:2000] * [1, 1000, 1], columns=["km", "fare", "tip"]))


def test_save_and_pickle_hold_the_model_alone(model, tmp_path, client):
    model.set_params(scale="standard").fit(to_zarr(tmp_path / "x", X, (5000, 3)))
    labels = model.labels_.compute()
    model.save(tmp_path / "model.npz")
    pickled = pickle.dumps(model)
    limit = 200_000 if hasattr(model, "linkage_matrix_") else 10_000
    assert max(len(pickled), (tmp_path / "model.npz").stat().st_size) < limit
    for copy in (dc.load(tmp_path / "model.npz"), pickle.loads(pickled)):
        assert copy.get_params() == model.get_params()
        np.testing.assert_equal({k: v for k, v in vars(model).items() if not k.startswith("_labelled")}, vars(copy))
        np.testing.assert_array_equal(copy.predict(X), labels)


def test_changing_a_parameter_after_fit_changes_no_result(model, tmp_path):
    def results():
        methods = [name for name in ("predict", "transform", "predict_proba", "score") if hasattr(model, name)]
        outputs = [model.labels_, getattr(model, "covariances_", 0), dc.exemplars(model, X).row]
        return list(map(np.asarray, [*outputs, *(getattr(model, name)(X[:99]) for name in methods)]))

    model.set_params(scale="standard").fit(da.from_array(X))
    fitted_with, before = model.get_params(), results()
    others = {"metric": "cosine", "m": 9, "covariance_type": "tied", "scale": None, "n_clusters": 2, "n_components": 2}
    model.set_params(**{name: value for name, value in others.items() if name in fitted_with})
    np.testing.assert_equal(results(), before)
    model.save(tmp_path / "model")
    assert dc.load(tmp_path / "model").get_params() == fitted_with


def test_an_estimator_that_the_first_release_pickled(model):
    state = {name: value for name, value in model.fit(X[:500]).__getstate__().items() if name != "model_"}
    old = object.__new__(type(model))
    old.__setstate__(state)
    np.testing.assert_array_equal(old.predict(X[:500]), model.labels_)


def test_in_a_pipeline(model):
    assert adjusted_rand_score(TRUTH, make_pipeline(StandardScaler(), model).fit(X).predict(X)) > 0.99


def test_exemplars(model):
    frame = pd.DataFrame(X, columns=list("abc")).assign(trip_id=np.arange(N) * 7)
    found = dc.exemplars(model.fit(frame), frame, n=3)
    assert list(found.columns) == ["cluster", "row", "distance", "trip_id"]
    np.testing.assert_array_equal(found.trip_id, found.row * 7)
    for j, rows in found.groupby("cluster"):
        order = 1 if isinstance(model, dc.KMedians) else 2
        distances = np.linalg.norm(X - model.cluster_centers_[j], order, axis=1)
        np.testing.assert_array_equal(rows.row, np.argsort(distances)[:3])
        np.testing.assert_allclose(rows.distance, np.sort(distances)[:3], atol=1e-12)


@pytest.mark.parametrize("name", ["KMeans", "SampledKMeans", "KMedians", "AgglomerativeClustering", "GaussianMixture"])
def test_rows_in_memory_keep_the_labels_of_the_last_pass(name, monkeypatch):
    X = blobs(300_000, 8, 3)[0]
    with monkeypatch.context() as patch:
        patch.setattr("daskclust._estimators.applying.labels", lambda *given: pytest.fail("labelled again"))
        model = getattr(dc, name)(3, random_state=0).fit(X)
    np.testing.assert_array_equal(model.labels_, model.predict(X))

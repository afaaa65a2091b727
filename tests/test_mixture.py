import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
import xarray as xr
from helpers import REFERENCE, blobs, reference, reference_data
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust._methods.mixture.covariance import MODELS

MCLUST, ONE_FEATURE = reference("mclust"), reference("mclust_1d")
CASES = [(name, k, model) for name, fits in MCLUST.items() for k in fits for model in MODELS]


def plain_em(labels, model, **options):
    settings = {"reg_covar": 0, "tol": 0, "max_iter": 5000} | options
    return dc.GaussianMixture(max(labels) + 1, covariance_type=model, init=np.array(labels), **settings)


@pytest.mark.parametrize(("name", "k", "model"), CASES)
@pytest.mark.filterwarnings("ignore:Column 1 has")
def test_mclusts_fits(name, k, model):
    X, wanted = reference_data(name)[0], MCLUST[name][k]["models"][model]
    fit = plain_em(MCLUST[name][k]["init_labels"], model).fit(X)
    assert fit.n_parameters_ == wanted["df"]
    if model == "VVE":  # mclust stops short of a maximum.
        assert fit.log_likelihood_ >= wanted["loglik"]
        return
    assert fit.log_likelihood_ == pytest.approx(wanted["loglik"], rel=1e-6)
    assert (-fit.bic(X), -fit.icl(X)) == pytest.approx((wanted["bic"], wanted["icl"]), rel=1e-4)
    for key in ("weights", "means", "covariances"):
        np.testing.assert_allclose(getattr(fit, key + "_"), wanted[key], rtol=5e-3, atol=2e-3)
    first = plain_em(MCLUST[name][k]["init_labels"], model, max_iter=1).fit(X)
    assert first.log_likelihood_ == pytest.approx(wanted["loglik_one_step"], rel=1e-5 if model == "EVE" else 1e-6)


@pytest.mark.parametrize("name", ONE_FEATURE)
@pytest.mark.parametrize("model", ["E", "V"])
def test_one_feature(name, model):
    X = pd.read_csv(REFERENCE / f"{name}.csv")[[ONE_FEATURE[name]["column"]]]
    for stored in ONE_FEATURE[name]["em"].values():
        fit, wanted = plain_em(stored["init_labels"], model).fit(X), stored["models"][model]
        assert (fit.log_likelihood_, fit.n_parameters_) == (pytest.approx(wanted["loglik"], rel=1e-6), wanted["df"])


@pytest.mark.parametrize("model", MODELS)
def test_steps_never_lower_the_likelihood_whole_or_in_chunks(model):
    X = reference_data("iris")[0]
    labels = np.random.default_rng(0).integers(3, size=len(X))
    fits = [plain_em(labels, model, max_iter=steps).fit(X) for steps in range(1, 12)]
    assert (np.diff([fit.score(X) for fit in fits]) > 0).all()
    chunked = plain_em(labels, model, max_iter=11).fit(da.from_array(X, chunks=17))
    assert chunked.log_likelihood_ == pytest.approx(fits[-1].log_likelihood_, rel=1e-7)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize(("d", "dtype", "rtol"), [(1, float, 1e-9), (19, float, 1e-9), (37, np.float32, 1e-3)])
def test_steps_match_scikit_learn(kind, d, dtype, rtol):
    X, labels, _ = blobs(1501, d, 3, spread=2 / d**0.5, dtype=dtype)
    start, ours = (plain_em(labels, kind, max_iter=steps).fit(X) for steps in (1, 4))
    precisions = 1 / start.covariances_ if kind in ("diag", "spherical") else np.linalg.inv(start.covariances_)
    given = {"weights_init": start.weights_, "means_init": start.means_, "precisions_init": precisions}
    theirs = sklearn.mixture.GaussianMixture(3, covariance_type=kind, reg_covar=0, max_iter=3, tol=0, **given)
    wide = X.astype(float)
    with pytest.warns(Warning, match="converge"):
        theirs.fit(wide)
    for name in ("weights_", "means_", "covariances_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=rtol, atol=rtol / 10)
    for name in ("predict_proba", "score_samples", "score", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(wide), rtol=rtol, atol=rtol / 10)


def test_outputs_follow_the_public_parameters_under_scaling():
    X = blobs(2000, 3, 3, spread=2)[0] * [1, 100, 0.01] + 50
    model = dc.GaussianMixture(3, covariance_type="VEV", scale="standard", random_state=0).fit(X)
    pairs = list(zip(model.means_, model.covariances_))
    logs = np.log(model.weights_) + np.transpose([multivariate_normal(*pair).logpdf(X) for pair in pairs])
    np.testing.assert_allclose(model.score_samples(X), logsumexp(logs, axis=1) + np.log(X.std(axis=0)).sum())
    squares = [np.einsum("if,fg,ig->i", X - mean, np.linalg.inv(spread), X - mean) for mean, spread in pairs]
    np.testing.assert_allclose(model.mahalanobis(da.from_array(X, chunks=500)), np.transpose(squares))
    rows, labels = model.sample(200_000)
    for j, (mean, spread) in enumerate(pairs):
        white = np.linalg.solve(np.linalg.cholesky(spread), (rows[labels == j] - mean).T)
        np.testing.assert_allclose(white @ white.T / white.shape[1], np.eye(3), atol=0.03)


def test_default_finds_stretched_overlapping_components_in_eight_reads():
    rng = np.random.default_rng(0)
    truth, means, roots = rng.integers(6, size=200_000), rng.normal(size=(6, 8)), rng.normal(size=(6, 8, 8)) / 2
    X = means[truth] + np.einsum("ifg,ig->if", roots[truth], rng.normal(size=(len(truth), 8)))
    planted = logsumexp([multivariate_normal(m, r @ r.T).logpdf(X) for m, r in zip(means, roots)], axis=0, b=1 / 6)
    model = dc.GaussianMixture(6, random_state=0).fit(X)
    assert model.score(X) == pytest.approx(model.lower_bound_)
    assert model.lower_bound_ > planted.mean()
    assert model.n_passes_ <= 8


def test_given_means():
    X, truth, planted = blobs(3000, 3, 4, seed=3, spread=20)
    np.testing.assert_array_equal(dc.GaussianMixture(4, init=planted + 0.5).fit_predict(X), truth)


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_float32_near_twenty_thousand(kind):
    X = (blobs(50_000, 2, 3, seed=3)[0] * 0.1**0.5 + 20_000).astype(np.float32)
    spreads = dc.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X).covariances_
    np.testing.assert_allclose(spreads if kind == "diag" else np.diagonal(spreads, 0, 1, 2), 0.1, rtol=0.05)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning")
def test_degenerate_data_gives_a_finite_model(model):
    X, truth, _ = blobs(600, 3, 3, seed=3)
    outlier = np.vstack([X, [[1e7, -1e7, 1e7]]]).astype(np.float32)
    for data in (
        outlier,
        np.tile(X[:3], (50, 1)),
        np.ones((20, 3)),
        X[:, [0, 0, 1]],
        X[:4],
        np.vstack([X, X[[0] * 300]]),
    ):
        fit = dc.GaussianMixture(4, covariance_type=model, random_state=0).fit(data)
        for values in (fit.means_, fit.covariances_, fit.score_samples(data), fit.predict_proba(outlier * 1e25)):
            assert np.isfinite(values).all()
        if data is outlier:
            assert adjusted_rand_score(truth, fit.labels_[:-1]) > 0.98


def test_collapse_is_named():
    X = np.vstack([blobs(300, 2, 1)[0], np.full((20, 2), 50.0)])
    with pytest.raises(dc.DataError, match="Component 1 has collapsed.*reg_covar"):
        plain_em([0] * 300 + [1] * 20, "full").fit(X)
    with pytest.warns(dc.ClusteringWarning, match="keeps component 1 from collapsing"):
        dc.GaussianMixture(2, random_state=0).fit(X)


@pytest.mark.parametrize("model", ["EII", "VEI", "VVE"])
def test_a_constant_column_changes_no_probability(model):
    X = blobs(1000, 2, 3, spread=1.5)[0]
    wider = np.insert(X, 1, 7.3, axis=1)
    fits = [dc.GaussianMixture(3, covariance_type=model, random_state=0).fit(data) for data in (X, wider)]
    np.testing.assert_allclose(fits[1].predict_proba(wider), fits[0].predict_proba(X), atol=1e-6)
    assert (fits[1].sample(10)[0][:, 1] == 7.3).all()


def test_a_model_too_large_is_refused_at_once():
    data = da.zeros((10**9, 4096), chunks=(10**5, 4096))
    with pytest.raises(ValueError, match="GiB.*'diag'"):
        dc.GaussianMixture(100).fit(data)


@pytest.mark.parametrize("estimator", ["GaussianMixture", "FuzzyCMeans"])
def test_top_probability_is_written(tmp_path, estimator):
    X = blobs(3000, 2, 3, spread=2)[0]
    model = getattr(dc, estimator)(3, random_state=0).fit(X)
    X[5] = np.nan
    dc.write_labels(model, X, tmp_path / "array", probability=True)
    dc.write_labels(model, pd.DataFrame(X), tmp_path / "table", probability=True)
    for written in (xr.open_zarr(tmp_path / "array"), pd.read_parquet(tmp_path / "table")):
        np.testing.assert_allclose(written.probability, model.predict_proba(X).max(axis=1), rtol=1e-6)
        np.testing.assert_array_equal(written.cluster, model.predict(X))
    with pytest.raises(ValueError, match="no probabilities"):
        dc.write_labels(dc.KMeans(2).fit(X[6:]), X, tmp_path / "other", probability=True)

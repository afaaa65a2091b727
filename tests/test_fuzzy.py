import dask.array as da
import numpy as np
import pytest
from helpers import blobs, reference, reference_data
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

import daskclust as dc

E1071 = reference("cmeans")


@pytest.mark.parametrize("name", E1071)
@pytest.mark.parametrize("m", ["1.5", "2", "5"])
@pytest.mark.parametrize("chunks", [None, 70])
def test_e1071s_fits(name, m, chunks):
    X, wanted = reference_data(name)[0], E1071[name]["m"][m]
    data = da.from_array(X, chunks=chunks) if chunks else X
    model = dc.FuzzyCMeans(3, m=float(m), init=E1071[name]["init_centers"], tol=0, max_iter=2000).fit(data)
    np.testing.assert_allclose(model.cluster_centers_, wanted["centers"], rtol=2e-5, atol=2e-5)
    np.testing.assert_allclose(model.predict_proba(data)[:10], wanted["membership_head"], atol=2e-5)
    np.testing.assert_array_equal(model.labels_, wanted["labels"])
    assert model.converged_
    assert model.objective_ / len(X) == pytest.approx(wanted["withinerror"], rel=1e-9)
    for index in ("partition_coefficient", "partition_entropy"):
        assert getattr(dc.metrics, index)(model, data) == pytest.approx(wanted[index], rel=1e-5)
    assert dc.metrics.xie_beni(model, data) / len(X) == pytest.approx(wanted["xie_beni_e1071"], rel=1e-4)


@pytest.mark.parametrize("m", [1.01, 1.3, 2, 3, 30])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
@pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning")
def test_portable_step_matches_numpy(m, dtype, tolerance):
    X, _, start = blobs(1001, 21, 7, spread=1, dtype=dtype)
    weights = np.random.default_rng(0).random(len(X))

    def memberships(centres):
        return softmax(np.log(cdist(X, centres, "sqeuclidean")) / (1 - m), axis=1)

    pull = memberships(start) ** m * weights[:, None]
    centres = pull.T @ X / pull.sum(axis=0)[:, None]
    model = dc.FuzzyCMeans(7, m=m, init=start, max_iter=1, tol=0).fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=tolerance)
    np.testing.assert_allclose(model.predict_proba(X), memberships(centres), atol=tolerance)
    cost = weights @ (memberships(centres) ** m * cdist(X, centres, "sqeuclidean")).sum(axis=1)
    assert model.objective_ == pytest.approx(cost, rel=tolerance)


@pytest.mark.parametrize("m", [1.5, 2, 5])
def test_a_row_on_a_centre_belongs_wholly_to_it(m):
    model = dc.FuzzyCMeans(3, m=m, random_state=0).fit(blobs(300, 2, 3, seed=3)[0])
    np.testing.assert_array_equal(model.predict_proba(model.cluster_centers_), np.eye(3))


def test_many_features_keep_centres_apart_or_warn():
    X, truth, _ = blobs(4000, 64, 20, spread=3)
    assert adjusted_rand_score(truth, dc.FuzzyCMeans(20, random_state=0).fit_predict(X)) == 1
    X, truth, _ = blobs(4000, 64, 20, spread=1)
    with pytest.warns(dc.ClusteringWarning, match="lower m"):
        dc.FuzzyCMeans(20, random_state=0).fit(X)
    assert adjusted_rand_score(truth, dc.FuzzyCMeans(20, m=1.25, random_state=0).fit_predict(X)) > 0.99

import dask
import numpy as np
import pandas as pd
import pytest
from helpers import counted, reference, reference_data
from scipy.spatial.distance import cdist
from sklearn import metrics as sk

import daskclust as dc
from daskclust.selection import CRITERIA

IRIS, SPECIES = reference_data("iris")
PLANTED = np.array([[0, 0, 0], [14, 0, 0], [0, 14, 0], [0, 0, 14]])
TRUTH = np.random.default_rng(0).integers(4, size=80_000)
X = PLANTED[TRUTH] + np.random.default_rng(1).normal(size=(80_000, 3))


@pytest.mark.parametrize(("criterion", "stored", "best"), [("silhouette", "asw", 2), ("calinski_harabasz", "ch", 3)])
def test_iris(criterion, stored, best):
    found = dc.select_k(dc.KMeans(n_init=5, random_state=0), IRIS, range(2, 21), criterion=criterion)
    assert (found.best_k, found.at_edge, list(found.table.k)) == (best, best == 2, list(range(2, 21)))
    np.testing.assert_allclose(found.table[criterion][:4], reference("kmeansruns")["iris"][stored]["100"]["crit"][:4])
    row = found.table.set_index("k").loc[best]
    assert row.davies_bouldin == pytest.approx(sk.davies_bouldin_score(IRIS, found.best_estimator.labels_))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n", [400, 80_000])
def test_every_criterion_finds_four(criterion, n):
    estimator = (dc.GaussianMixture if criterion in ("bic", "icl") else dc.KMeans)(random_state=0)
    frame = pd.DataFrame(X[:n], columns=list("abc")).assign(kind=TRUTH[:n])
    found = dc.select_k(estimator, frame, range(1, 8), criterion=criterion, y="kind")
    assert (found.best_k, found.at_edge, found.best_estimator.n_features_in_) == (4, False, 3)


@pytest.mark.parametrize("name", dc.ESTIMATORS)
def test_every_estimator_shares_its_reads(name, tmp_path):
    array, store = counted(tmp_path, X, (9000, 3))
    with dask.config.set({"daskclust.keep-share": 0}):
        found = dc.select_k(getattr(dc, name)(random_state=0), array, range(2, 8), y=TRUTH)
    assert store.reads == found.n_passes <= (8 if "KMeans" in name else 16)
    assert found.best_k == 4
    assert sk.adjusted_rand_score(TRUTH, found.best_estimator.labels_) == found.table.adjusted_rand[2] == 1


def test_a_precomputed_matrix():
    for estimator in (
        dc.KMedoids(metric="precomputed"),
        dc.AgglomerativeClustering(metric="precomputed", linkage="average"),
    ):
        assert dc.select_k(estimator, cdist(X[:300], X[:300]), range(2, 7)).best_k == 4


@pytest.mark.parametrize("name", ["KMeans", "AgglomerativeClustering"])
def test_bad_candidates_neither_win_nor_end_the_sweep(name):
    found = dc.select_k(getattr(dc, name)(random_state=0), np.tile(PLANTED[:3], (4, 1)), [2, 3, 4, 13])
    assert (found.best_k, list(found.table.status)) == (3, ["ok", "ok", "degenerate", "failed"])
    assert all(found.table.note[2:])


@pytest.mark.parametrize(("ks", "advice"), [([2, 3], "larger"), ([4, 5, 6], "smaller")])
def test_the_edge_of_the_range(ks, advice):
    with pytest.warns(dc.ClusteringWarning, match=f"edge .* {advice}"):
        assert dc.select_k(dc.KMeans(random_state=0), X[:500], ks).at_edge


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ks": []}, "ks must hold"),
        ({"ks": [0, 1]}, "at least 1"),
        ({"ks": range(2, 10**9)}, "at most 2,000"),
        ({"ks": [1]}, "at least two clusters"),
        ({"criterion": "bic"}, "likelihood"),
        ({"criterion": "adjusted_rand"}, "true classes"),
        ({"criterion": "best"}, "criterion must be"),
    ],
)
def test_bad_sweeps(options, message):
    with pytest.raises(ValueError, match=message):
        dc.select_k(dc.KMeans(), IRIS, **{"ks": [2, 3]} | options)


@pytest.mark.parametrize(
    ("name", "wanted"), [(name, stored["best"]) for name, stored in reference("mclust_default").items()]
)
@pytest.mark.parametrize("seed", range(2))
def test_no_worse_than_mclust(name, wanted, seed):
    rows = reference_data(name)[0]
    found = dc.select_mixture(rows, random_state=seed)
    assert len(found.table) == 14 * 9
    assert found.best_estimator.bic(rows) == pytest.approx(found.table.query("status == 'ok'").bic.min())
    assert found.best_estimator.bic(rows) <= -wanted["bic"] + 1e-6


def test_the_mixture_grid_on_large_data(tmp_path):
    array, store = counted(tmp_path, X, (9000, 3))
    with dask.config.set({"daskclust.keep-share": 0}):
        found = dc.select_mixture(
            array, range(3, 6), covariance_types=["VVV", "EII", "VVE"], criterion="icl", random_state=0
        )
    assert (found.best_k, found.best_estimator.covariance_type) == (4, "EII")
    assert store.reads == found.n_passes <= 8
    assert set(dc.select_mixture(X[:200, :1], range(1, 4)).table.covariance_type) == {"E", "V"}

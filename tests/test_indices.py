import math
import pickle
from fractions import Fraction

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, counted, reference, reference_data
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import metrics as sk

import daskclust as dc
from daskclust import metrics
from daskclust._methods.indices import extremes, silhouette, summary

pytestmark = pytest.mark.filterwarnings("ignore:Column 1 has")
FPC, CLVALID, EXTERNAL, GAP = map(reference, ["cluster_stats", "clvalid", "external", "gap"])
CHUNKED = pytest.mark.parametrize("chunked", [False, True])
X, LABELS, _ = blobs(1500, 5, 4, spread=1.5)


def cases(stored):
    return pytest.mark.parametrize(("name", "k"), [(name, k) for name in stored for k in stored[name]])


def given_as(chunked, *arrays):
    return [
        da.from_array(np.asarray(array), chunks=31 + 10 * i) if chunked else array for i, array in enumerate(arrays)
    ]


@cases(FPC)
@CHUNKED
def test_fpcs_table(name, k, chunked):
    (rows, classes), wanted = reference_data(name), dict(FPC[name][k])
    stats = metrics.cluster_stats(*given_as(chunked, rows, wanted.pop("labels")), classes)
    assert not stats.estimated
    for key, value in wanted.items():
        np.testing.assert_allclose(stats[key], value, rtol=1e-10, err_msg=key)
    assert metrics.dunn_index(rows, FPC[name][k]["labels"], "average", "average") == pytest.approx(wanted["dunn2"])


@cases(CLVALID)
@CHUNKED
def test_clvalids_connectivity(name, k, chunked):
    wanted = CLVALID[name][k]
    found = metrics.connectivity(*given_as(chunked, reference_data(name)[0], wanted["labels"]))
    assert found == pytest.approx(wanted["connectivity"], abs=0.25)  # Rounding orders equal distances.


def test_connectivity_without_ties_and_estimated():
    neighbours = np.argsort(cdist(X, X), axis=1)[:, 1:8]
    wanted = ((LABELS[neighbours] != LABELS[:, None]) / np.arange(1, 8)).sum()
    assert metrics.connectivity(*given_as(True, X, LABELS), n_neighbors=7) == pytest.approx(wanted)
    estimate = metrics.connectivity(X, LABELS, 7, sample_size=500)
    assert (estimate.kind, estimate.low < wanted < estimate.high) == ("estimate", True)


@CHUNKED
@pytest.mark.parametrize("name", CLVALID)
def test_clvalids_figure_of_merit(name, chunked):
    (rows,) = given_as(chunked, reference_data(name)[0])
    for k in "23":
        stored, model = CLVALID[name][k], dc.KMeans(int(k), n_init=10, random_state=0)
        found = metrics.figure_of_merit(model, rows, per_feature=True)
        for column, labels in enumerate(stored["labels_without_column"]):
            rest = np.delete(np.asarray(rows), column, axis=1)
            if found[column] != pytest.approx(stored["fom_by_column"][column], rel=1e-9):
                # R's k-means stopped at a worse optimum, which is the only excuse.
                assert model.fit(rest).inertia_ < 0.9999 * metrics.within_cluster_variability(rest, labels)


@pytest.mark.parametrize("name", dc.ESTIMATORS)
def test_figure_of_merit_on_large_data(name):
    rows = blobs(70_000, 4, 3, seed=3, spread=20)[0]
    assert metrics.figure_of_merit(getattr(dc, name)(3, random_state=0), rows) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("name", "space", "reference"), [("iris", "scaledPCA", "pca"), ("faithful", "original", "box")]
)
def test_clusgap(name, space, reference):
    wanted = GAP[name][space]
    found = metrics.gap_statistic(
        dc.KMeans(n_init=3), reference_data(name)[0], range(1, 9), reference=reference, random_state=0
    )
    assert (np.abs(found.gap - wanted["gap"]) < wanted["SE.sim"]).all()
    np.testing.assert_allclose(found.table.se, wanted["SE.sim"], rtol=0.35)


@cases(EXTERNAL)
@CHUNKED
def test_external_reference(name, k, chunked):
    wanted = EXTERNAL[name][k]
    pair = given_as(chunked, reference_data(name)[1], wanted["labels"])
    assert metrics.pair_counts(*pair)._asdict() == wanted["pairs"]
    functions = {"ARI": "adjusted_rand_score", "RI": "rand_score", "J": "jaccard_index", "FM": "fowlkes_mallows_score"}
    for key, function in functions.items():
        assert getattr(metrics, function)(*pair) == pytest.approx(wanted["comPart"][key], rel=1e-12)
    assert metrics.hubert_gamma(*pair) == pytest.approx(wanted["clusterCrit"]["hubert"], rel=1e-6)


@given(st.lists(st.tuples(st.integers(-1, 3), st.sampled_from([0, 1, 2, 10**12])), min_size=2, max_size=40))
def test_external_matches_scikit_learn(pairs):
    truth, labels = np.transpose(pairs)
    table = sk.cluster.contingency_matrix(truth, labels)
    np.testing.assert_array_equal(metrics.contingency_matrix(truth, labels), table)
    assert metrics.purity(truth, labels) == table.max(axis=0).sum() / len(pairs)
    for name in ("rand_score", "adjusted_rand_score", "fowlkes_mallows_score", "normalized_mutual_info_score"):
        assert getattr(metrics, name)(truth, labels) == pytest.approx(getattr(sk, name)(truth, labels), abs=1e-12)


def test_unknown_classes_and_skipped_rows_are_left_out(client):
    known, labels = np.arange(1500) % 3 > 0, np.where(np.arange(1500) % 7, LABELS // 2, -1)
    wanted = sk.adjusted_rand_score(LABELS[known & (labels >= 0)], labels[known & (labels >= 0)])
    text = pd.Series(LABELS).map("class {}".format).where(known)
    numbers = pd.Series(LABELS).where(known)
    forms = (
        text,
        list(text),
        text.astype("category"),
        numbers,
        numbers.astype("Int64"),
        np.ma.array(LABELS, mask=~known),
    )
    for truth in (*forms, dd.from_pandas(text, npartitions=4)):
        for found in (labels, da.from_array(labels, chunks=400)):
            assert metrics.adjusted_rand_score(truth, found) == pytest.approx(wanted)
    frame = pd.DataFrame(X).assign(kind=text, found=labels)
    assert metrics.cluster_stats(frame, "found", "kind").corrected_rand == pytest.approx(wanted)


def test_ten_billion_rows():
    table = [[4 * 10**9, 10**9 + 1], [7, 5 * 10**9 - 8]]
    cells, classes, clusters = (
        sum(math.comb(int(n), 2) for n in np.ravel(sums)) for sums in (table, np.sum(table, 1), np.sum(table, 0))
    )
    chance = Fraction(classes * clusters, math.comb(10**10, 2))
    assert metrics.adjusted_rand_score(table=table) == float(
        (cells - chance) / (Fraction(classes + clusters, 2) - chance)
    )
    assert sum(metrics.pair_counts(table=table)) == math.comb(10**10, 2)


@CHUNKED
@pytest.mark.parametrize("name", ["silhouette_score", "calinski_harabasz_score", "davies_bouldin_score"])
def test_internal_matches_scikit_learn(name, chunked):
    labels = np.where(np.arange(1500) < 100, -1, LABELS * 1000)
    labels[-1] = 7  # A cluster of one.
    wanted = getattr(sk, name)(X[100:], labels[100:])
    assert getattr(metrics, name)(*given_as(chunked, X + 1.7e9, labels)) == pytest.approx(wanted, rel=1e-6)


@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "precomputed"]
)
def test_silhouettes_and_dunn_in_every_metric(metric):
    options = {"p": 3} if metric == "minkowski" else {}
    matrix = cdist(X, X, {"manhattan": "cityblock", "precomputed": "canberra"}.get(metric, metric), **options)
    np.fill_diagonal(matrix, 0)
    data, same = matrix if metric == "precomputed" else X, LABELS[:, None] == LABELS
    found, wanted = (
        metrics.silhouette(data, LABELS, metric=metric, **options),
        sk.silhouette_samples(matrix, LABELS, metric="precomputed"),
    )
    np.testing.assert_allclose(found.scores, wanted, atol=1e-10)
    np.testing.assert_allclose(found.per_cluster, np.bincount(LABELS, wanted) / np.bincount(LABELS))
    assert (found.exact, found.low, found.high) == (True, found.value, found.value)
    assert metrics.dunn_index(data, LABELS, metric=metric, **options) == pytest.approx(
        matrix[~same].min() / matrix[same].max()
    )


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_centre_based_variants(metric):
    own = LABELS[:, None] == np.arange(4)
    means = own.T @ X / own.sum(axis=0)[:, None]
    to_centres = cdist(X, means, metric)
    for variant, others in {"simplified": to_centres, "centroid": cdist(X, X, metric) @ own / own.sum(axis=0)}.items():
        a, b = to_centres[own], np.where(own, np.inf, others).min(axis=1)
        assert metrics.silhouette_score(X, LABELS, metric=metric, variant=variant) == pytest.approx(
            np.mean((b - a) / np.maximum(a, b))
        )
    gap, sums = np.sort(cdist(means, means, metric).ravel())[4], np.bincount(LABELS, to_centres[own])
    for intra, size in {"centroid_sum": sums, "centroid_mean": sums / own.sum(axis=0)}.items():
        assert metrics.dunn_index(X, LABELS, "centroid", intra, metric=metric) == pytest.approx(gap / size.max())


@pytest.mark.parametrize("kind", ["overlapping", "many", "heavy tails", "manhattan"])
def test_the_interval_covers_the_exact_silhouette(kind, monkeypatch):
    rows, labels, _ = blobs(20_000, 3, 40 if kind == "many" else 5, spread=2, dtype=np.float32)
    if kind == "heavy tails":
        rows *= np.random.default_rng(0).pareto(2.5, (len(rows), 1)).astype(np.float32) + 1
    options = {"metric": "manhattan"} if kind == "manhattan" else {}
    exact = metrics.silhouette_score(rows, labels, **options)
    monkeypatch.setattr(silhouette, "_REFERENCES", 1500)
    found = [metrics.silhouette(rows, labels, sample_size=2000, random_state=seed, **options) for seed in range(60)]
    assert exact.exact and not any(each.exact for each in found)
    assert np.mean([each.low <= exact <= each.high for each in found]) >= 0.9
    assert np.mean([each.high - each.low for each in found]) < 7 * np.std([each.value for each in found])


def test_a_small_sample_still_sees_a_tiny_cluster():
    rows = np.random.default_rng(0).normal(size=(50_005, 2))
    rows[:5] += 30
    found = metrics.silhouette(rows, np.arange(len(rows)) < 5, sample_size=500)
    assert (found.labels.sum(), found.exact, found.per_cluster.min() > 0.9) == (5, False, True)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(("d", "candidates", "kind"), [(2, 1200, "exact"), (30, 40, "upper bound")])
def test_dunn_on_large_data_is_exact_or_a_bound(metric, d, candidates, kind, monkeypatch):
    rows, labels, _ = blobs(3000, d, 3, seed=3, spread=20 / d)
    rows += 100 * (metric == "cosine")  # Away from the origin, where directions are all over the place.
    exact = metrics.dunn_index(rows, labels, metric=metric)
    monkeypatch.setattr(summary, "EXACT_ROWS", 0)
    monkeypatch.setattr(extremes, "_CANDIDATES", candidates)
    found = pickle.loads(pickle.dumps(metrics.dunn_index(rows, labels, metric=metric)))
    assert found.kind == kind
    assert found.low * (1 - 1e-9) <= exact <= found * (1 + 1e-9)


def test_large_tables_take_two_reads_and_mark_estimates(tmp_path, monkeypatch):
    rows = blobs(30_000, 4, 5, spread=2)[0] * [1, 3, 1, 1]
    model = dc.KMeans(5, scale="standard", random_state=0).fit(rows)
    array, store = counted(tmp_path, rows, (4000, 4))
    with dask.config.set({"daskclust.keep-share": 0}):
        stats = metrics.cluster_stats(array, model)
    assert store.reads == 2
    for module in (summary, silhouette):
        monkeypatch.setattr(module, "EXACT_ROWS", 10**6)
    exact = metrics.cluster_stats(rows / rows.std(axis=0), model.labels_)
    assert "avg_silwidth" in stats.estimated and "(estimate)" in repr(stats)
    for name, value in exact.items():
        if "bound" not in stats.estimated.get(name, ""):
            np.testing.assert_allclose(stats[name], value, rtol=0.05 if name in stats.estimated else 1e-9, err_msg=name)


@pytest.mark.parametrize(
    "name",
    ["silhouette", "calinski_harabasz_score", "davies_bouldin_score", "dunn_index", "connectivity", "cluster_stats"],
)
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS[1:], r"shape \(1499,\).*1,500 rows"),
        (LABELS * 0, "single cluster"),
        (LABELS * 0 - 1, "No row has a label"),
    ],
)
def test_bad_labels(name, labels, message):
    with pytest.raises(dc.DataError, match=message):
        getattr(metrics, name)(X, labels)


@pytest.mark.parametrize(("labels", "message"), [([0, 1], "lengths must match"), ([-1, -1, 0], "No row has both")])
def test_bad_external_input(labels, message):
    with pytest.raises(dc.DataError, match=message):
        metrics.rand_score(["a", "b", None], labels)

import dask.array as da
import numpy as np
import pytest
from helpers import blobs, counted
from scipy.spatial.distance import cdist

import daskclust as dc

X, TRUTH, PLANTED = blobs(120_000, 16, 20, spread=3, dtype=np.float32, shares=1 / np.arange(1, 21))


def cost(centres, rows=X):
    return cdist(rows, centres, "sqeuclidean").min(axis=1).sum()


@pytest.mark.parametrize(
    "order", [np.arange(len(X)), np.argsort(TRUTH), np.argsort(-TRUTH)], ids=["shuffled", "up", "down"]
)
@pytest.mark.parametrize("batches", [12, 400])
def test_a_stream_in_any_order(order, batches):
    model = dc.MiniBatchKMeans(20, random_state=0)
    for batch in np.array_split(X[order], batches):
        model.partial_fit(batch)
    assert cost(model.cluster_centers_) < 1.02 * cost(PLANTED)
    np.testing.assert_array_equal(model.labels_, model.predict(batch))
    assert model.cluster_sizes_.sum() == pytest.approx(len(X), abs=20)
    assert cost(dc.MiniBatchKMeans(20, random_state=0).fit(X[order]).cluster_centers_) < 1.02 * cost(PLANTED)


def test_steps_from_given_centres_are_running_means():
    model, counts, centres = dc.MiniBatchKMeans(3, init=X[:3], decay=0.5), np.zeros(3), X[:3].astype(float)
    for batch in np.split(X[:3000], 6):
        members = cdist(batch, centres).argmin(axis=1) == np.arange(3)[:, None]
        centres = (0.5 * counts[:, None] * centres + members @ batch.astype(float)) / (
            0.5 * counts + members.sum(axis=1)
        )[:, None]
        counts = 0.5 * counts + members.sum(axis=1)
        np.testing.assert_allclose(model.partial_fit(batch).cluster_centers_, centres, atol=1e-10)


def test_decay_follows_drift():
    rows, _, planted = blobs(60_000, 2, 3, seed=3)
    errors = []
    for decay in (1, 0.5):
        model = dc.MiniBatchKMeans(3, decay=decay, random_state=0)
        for step, batch in enumerate(np.split(rows, 60)):
            model.partial_fit(batch + 0.1 * step)
        errors.append(cdist(planted + 5.9, model.cluster_centers_).min(axis=1).max())
    assert errors[1] < 0.4 < 2 < errors[0]


def test_a_saved_stream_continues_as_if_it_had_not_stopped(tmp_path):
    batches, model = np.array_split(X[np.argsort(TRUTH)], 20), dc.MiniBatchKMeans(20, scale="standard")
    for batch in batches[:8]:
        model.partial_fit(batch)
    model.save(tmp_path / "model")
    loaded = dc.load(tmp_path / "model")
    for batch in batches[8:]:
        np.testing.assert_array_equal(
            loaded.partial_fit(batch).cluster_centers_, model.partial_fit(batch).cluster_centers_
        )


def test_lazy_empty_and_missing_batches(tmp_path):
    model = dc.MiniBatchKMeans(20, random_state=0).fit(X[:5000])
    array, store = counted(tmp_path, X, (9000, 16))
    centres = model.partial_fit(array).cluster_centers_
    assert (store.reads, type(model.labels_)) == (1, da.Array)
    model.partial_fit(X[:0])
    with pytest.warns(dc.ClusteringWarning, match="Skipped 4"):
        model.partial_fit(X[:4] * np.nan)
    np.testing.assert_array_equal(model.cluster_centers_, centres)
    assert (model.n_rows_skipped_, list(model.labels_)) == (4, [-1] * 4)


def test_fit_goes_on_until_little_is_left_to_gain():
    model = dc.MiniBatchKMeans(20, init=X[:20], tol=1e-3, random_state=0).fit(X)
    assert model.converged_
    assert 1 < model.n_iter_ < model.n_passes_ <= model.n_iter_ + 2
    assert model.inertia_ == pytest.approx(cost(model.cluster_centers_))

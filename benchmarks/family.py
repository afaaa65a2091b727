"""Linkage, k-medoids, k-medians and online k-means."""

from functools import partial

import numpy as np

import daskclust as dc

from . import data as sets
from . import kmeans
from .harness import Workload

LINKAGES = ["ward", "single", "complete", "average", "weighted", "centroid", "median"]


def fastcluster_tree(linkage, data):
    import fastcluster

    return fastcluster.linkage(data.X, linkage)


def exact_tree(linkage):
    contenders = {
        "daskclust": lambda data: dc.AgglomerativeClustering(linkage=linkage).fit(data.X).linkage_matrix_,
        "fastcluster": partial(fastcluster_tree, linkage),
    }
    prepare = partial(sets.blobs, 10_000, 32, 20, dtype=np.float64)
    return Workload(
        "the exact tree of 10,000 x 32", prepare, contenders, lambda _, tree: f"heights sum to {tree[:, 2].sum():.8g}"
    )


def betula_ward(data):
    from betula_cluster import Betula

    return Betula(data.k, method="ward").fit_predict(data.X)


def agreement(data, labels):
    from sklearn.metrics import adjusted_rand_score

    return f"adjusted Rand {adjusted_rand_score(data.truth, labels):.4f}"


def one_batch(data):
    from onebatch import OneBatchPAM

    return OneBatchPAM(data.k, random_state=0).fit(data.X).medoid_indices_


def faster_pam(data):
    import kmedoids
    from sklearn.metrics import euclidean_distances

    return kmedoids.fasterpam(euclidean_distances(data.X), data.k, random_state=0).medoids


def mean_distance(data, centres, order=2):
    nearest = np.min([np.linalg.norm(data.X - centre, order, axis=1) for centre in centres.astype(float)], axis=0)
    return f"mean distance {nearest.mean():.5f}"


def medoids(n, spread, name, peer):
    contenders = {"daskclust": lambda data: dc.KMedoids(10, random_state=0).fit(data.X).medoid_indices_, name: peer}
    about = f"{n:,} x 32, k = 10, centres spread by {spread}"
    return Workload(
        about, partial(sets.blobs, n, 32, 10, spread), contenders, lambda data, rows: mean_distance(data, data.X[rows])
    )


def ordered(is_sorted):
    data = sets.skewed()
    data.X = data.X[np.argsort(data.truth)] if is_sorted else data.X
    return data


def their_minibatch(k):
    from sklearn.cluster import MiniBatchKMeans

    return MiniBatchKMeans(k, random_state=0)


def online(is_sorted, is_stream):
    def run(make, data):
        model = make(data.k)
        for batch in np.split(data.X, 100) if is_stream else ():
            model.partial_fit(batch)
        return (model if is_stream else model.fit(data.X)).cluster_centers_

    contenders = {
        "daskclust": partial(run, partial(dc.MiniBatchKMeans, random_state=0)),
        "scikit-learn": partial(run, their_minibatch),
    }
    about = (
        f"{'100 partial fits' if is_stream else 'a fit'} of the skewed data, {'sorted' if is_sorted else 'shuffled'}"
    )
    return Workload(about, partial(ordered, is_sorted), contenders, sets.relative_cost)


WORKLOADS = {
    **{f"linkage-{linkage}": exact_tree(linkage) for linkage in LINKAGES},
    "microclusters": Workload(
        "Ward on the skewed data, with labels",
        sets.skewed,
        {
            "daskclust": lambda data: dc.AgglomerativeClustering(50, random_state=0).fit_predict(data.X),
            "betula-cluster": betula_ward,
        },
        agreement,
    ),
    "medoids-100k": medoids(100_000, 2, "onebatch", one_batch),
    "medoids-100k-overlapping": medoids(100_000, 0.5, "onebatch", one_batch),
    "medoids-10k": medoids(10_000, 2, "kmedoids FasterPAM", faster_pam),
    "medoids-10k-overlapping": medoids(10_000, 0.5, "kmedoids FasterPAM", faster_pam),
    "medians": Workload(
        "the skewed data",
        sets.skewed,
        {"daskclust KMedians": partial(kmeans.ours, kind="KMedians"), "daskclust KMeans": kmeans.ours},
        partial(mean_distance, order=1),
    ),
    "minibatch": online(False, False),
    "minibatch-sorted": online(True, False),
    "stream": online(False, True),
    "stream-sorted": online(True, True),
}

"""Indices and sweeps."""

import subprocess
from functools import partial
from types import SimpleNamespace

import numpy as np

import daskclust as dc

from . import data as sets
from .harness import Outcome, Workload
from .soft import stretched

MCLUST = """
suppressMessages(library(mclust))
X <- as.matrix(read.table(commandArgs(TRUE)[1]))
set.seed(0)
fit <- Mclust(X, G = 1:9, verbose = FALSE)
cat(-fit$bic, fit$modelName, fit$G)
"""


def their_silhouette(data, **options):
    from sklearn.metrics import silhouette_score

    return silhouette_score(data.X, data.truth, **options)


def silhouettes(about, prepare, **options):
    contenders = {
        "daskclust": lambda data: dc.metrics.silhouette_score(data.X, data.truth),
        "scikit-learn": partial(their_silhouette, **options),
    }
    return Workload(about, prepare, contenders, lambda data, value: f"silhouette {value!r}")


def two_labellings():
    rng = np.random.default_rng(0)
    truth = rng.integers(50, size=10_000_000)
    return SimpleNamespace(
        truth=truth, labels=np.where(rng.random(len(truth)) < 0.8, truth, rng.integers(60, size=len(truth)))
    )


def their_rand(data):
    from sklearn.metrics import adjusted_rand_score

    return adjusted_rand_score(data.truth, data.labels)


def our_sweep(data):
    found = dc.select_k(dc.KMeans(random_state=0), data.X, range(2, 21))
    return Outcome(found.best_k, found.n_passes)


def their_sweep(data):
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    def score(k):
        return silhouette_score(
            data.X, KMeans(k, random_state=0).fit_predict(data.X), sample_size=10_000, random_state=0
        )

    return max(range(2, 21), key=score)


def our_grid(data):
    best = dc.select_mixture(data.X, random_state=0).best_estimator
    return best.bic(data.X), best.covariance_type, best.n_components


def mclust(data):
    np.savetxt(sets.scratch("grid.txt"), data.X)
    printed = subprocess.run(
        ["Rscript", "-e", MCLUST, sets.scratch("grid.txt")], capture_output=True, text=True, check=True
    )
    return printed.stdout.split()


WORKLOADS = {
    **{
        f"silhouette-{dtype}": silhouettes(
            f"exact, 20,000 x 32 {dtype}", partial(sets.blobs, 20_000, 32, 20, dtype=np.dtype(dtype))
        )
        for dtype in ("float32", "float64")
    },
    "silhouette-estimate": silhouettes(
        "the skewed data; theirs on 10,000 rows", sets.skewed, sample_size=10_000, random_state=0
    ),
    "external": Workload(
        "the adjusted Rand index of 10M rows",
        two_labellings,
        {"daskclust": lambda data: dc.metrics.adjusted_rand_score(data.truth, data.labels), "scikit-learn": their_rand},
        lambda data, value: f"{value:.12f}",
    ),
    "sweep": Workload(
        "k = 2 to 20 with silhouettes, 1M x 16 from 10 blobs",
        partial(sets.blobs, 1_000_000, 16, 10),
        {"daskclust": our_sweep, "a scikit-learn loop": their_sweep},
        lambda data, k: f"k = {k}",
    ),
    "mixture-grid": Workload(
        "14 models x 9 sizes, 5,000 x 6; mclust needs Rscript, and its time includes starting R",
        partial(stretched, 5000, 6, 4, 1.5),
        {"daskclust": our_grid, "mclust": mclust},
        lambda data, best: f"BIC {float(best[0]):.1f}, {best[1]} with {best[2]}",
    ),
}

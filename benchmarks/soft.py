"""Mixtures and fuzzy c-means."""

from functools import partial
from types import SimpleNamespace

import numpy as np

import daskclust as dc

from . import data as sets
from .harness import Outcome, Workload

STEPS = 10


def stretched(n, d, k, spread, dtype=np.float64):
    """Components with random covariances."""
    data = sets.blobs(n, d, k, 0, dtype=dtype)
    rng = np.random.default_rng(1)
    for j in range(k):
        rows = data.truth == j
        data.X[rows] = data.X[rows] @ (rng.normal(size=(d, d)) / d**0.5 + np.eye(d) / 2) + rng.normal(size=d) * spread
    return data


def likelihood(data, model):
    """The mean log-likelihood, from the model's public parameters."""
    from scipy.special import logsumexp
    from scipy.stats import multivariate_normal

    X = data.X[:: max(len(data.X) // 250_000, 1)]
    logs = [multivariate_normal(mean, spread).logpdf(X) for mean, spread in zip(model.means_, model.covariances_)]
    return f"mean log-likelihood {logsumexp(logs, axis=0, b=model.weights_[:, None]).mean():.4f}"


def our_mixture(data, **options):
    model = dc.GaussianMixture(data.k, random_state=0, **options).fit(data.X)
    return Outcome(model, model.n_passes_)


def their_mixture(data, **options):
    from sklearn.mixture import GaussianMixture

    return GaussianMixture(data.k, random_state=0, **options).fit(data.X)


def em_steps(kind, spread):
    options = {"covariance_type": kind, "max_iter": STEPS, "tol": 0}
    contenders = {
        "daskclust": lambda data: our_mixture(data, init=data.X[:16], **options),
        "scikit-learn": lambda data: their_mixture(
            data, means_init=data.X[:16], init_params="random_from_data", **options
        ),
    }
    about = f"{STEPS} EM steps, 256,000 x 16 float64, k = 16, {kind}, centres spread by {spread}"
    return Workload(about, partial(sets.blobs, 256_000, 16, 16, spread, dtype=np.float64), contenders, likelihood)


def default_mixture(spread):
    about = f"the default full mixture, with labels, 1M x 16 float64, k = 12, centres spread by {spread}"
    contenders = {"daskclust": our_mixture, "scikit-learn": their_mixture}
    return Workload(about, partial(stretched, 1_000_000, 16, 12, spread), contenders, likelihood)


def fuzzy_start():
    data = sets.blobs(200_000, 32, 16, dtype=np.float64)
    shares = 1 / np.array([np.square(data.X - centre).sum(axis=1) for centre in data.planted + 1])
    return SimpleNamespace(X=data.X, centres=data.planted + 1, memberships=shares / shares.sum(axis=0))


def scikit_fuzzy(data):
    import skfuzzy

    return skfuzzy.cmeans(data.X.T, 16, 2, 0, STEPS, init=data.memberships)[0]


def our_fuzzy(data):
    return dc.FuzzyCMeans(16, init=data.centres, max_iter=STEPS, tol=0).fit(data.X).cluster_centers_


def fuzzy_objective(data, centres):
    return f"objective {(1 / sum(1 / np.square(data.X - centre).sum(axis=1) for centre in centres)).sum():.7g}"


WORKLOADS = {
    "em-full": em_steps("full", 2),
    "em-full-overlapping": em_steps("full", 0.5),
    "em-diag": em_steps("diag", 2),
    "em-diag-overlapping": em_steps("diag", 0.5),
    "mixture": default_mixture(2),
    "mixture-overlapping": default_mixture(0.5),
    "fuzzy": Workload(
        f"{STEPS} steps, 200,000 x 32 float64, k = 16",
        fuzzy_start,
        {"daskclust": our_fuzzy, "scikit-fuzzy": scikit_fuzzy},
        fuzzy_objective,
    ),
}

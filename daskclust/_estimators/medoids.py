"""`KMedoids` and `KMedians`."""

from typing import Any

import numpy as np

from .._core.jobs import Job
from .._core.metric import MANHATTAN, Metric
from .._core.statistic import Algorithm
from .._methods import kmedians
from .._methods.kmeans import fit as kmeans
from .._methods.medoids import fit as kmedoids
from .._statistics.assignment import Costs, NearestRule
from . import parameters
from .base import Fitted
from .kmeans import CentreModel, check_iteration, given_centres
from .relational import checked_distance, related_rows
from .run import Run


class KMedoids(CentreModel):
    """k-medoids: centres that are real rows, under any metric.

    Parameters
    ----------
    n_clusters
        The number of medoids, at most 4,096.
    metric
        `"euclidean"`, `"sqeuclidean"`, `"manhattan"`, `"chebyshev"`, `"minkowski"` or `"cosine"`. With
        `"precomputed"`, `X` is a square matrix in memory, and `predict` takes distances to the fitted rows.
    p
        The order of the Minkowski distance, at least 1.
    sample_size
        The rows that FasterPAM runs on, before its medoids are refined against all rows.
    scale, random_state
        As for `KMeans`.

    Attributes
    ----------
    medoid_indices_ : array of shape (n_clusters,)
        The medoids' positions in the whole input, skipped rows included.
    inertia_ : float
        The weighted sum of all rows' distances to their medoids, in scaled units.

    Examples
    --------
    >>> import daskclust as dc
    >>> dc.KMedoids(2).fit([[0], [1], [5], [20], [21], [22]]).medoid_indices_.tolist()
    [1, 4]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        p: float = 2,
        sample_size: int | None = None,
        scale: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.p = p
        self.sample_size = sample_size
        self.scale = scale
        self.random_state = random_state

    def _check(self, n_features: int) -> None:
        parameters.whole("n_clusters", self.n_clusters, most=4096)
        checked_distance(self.metric, self.p)
        if self.sample_size is not None:
            parameters.whole("sample_size", self.sample_size, self._k)

    def _sample_size(self, n_features: int) -> int:
        if self.metric == "precomputed":
            return 0
        return self.sample_size or min(kmeans.sample_size(self._k, n_features), max(16_384, 32 * self._k))

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[Fitted]:
        if self.metric == "precomputed":
            medoids, fit = yield from Job(
                kmedoids.from_matrix, (yield from related_rows(run, self.scale)), self._k, rng=rng
            )
        else:
            medoids, fit = yield from kmedoids.kmedoids(run.sample, self._k, self._distance, rng)
        return {
            "scaled_centers_": medoids.values.astype(np.float64),
            "cluster_centers_": medoids.unscaled.astype(np.float64),
            "medoid_indices_": np.asarray(medoids.rows),
            "cluster_sizes_": fit.sums[0],
            "inertia_": fit.cost,
            "n_iter_": fit.n_iter,
            "converged_": fit.converged,
        }

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia on `X`, so that higher is better."""
        return -float(self._read(X, Costs(self._fitted()._rule), sample_weight)[1].sum())

    @property
    def _rule(self) -> NearestRule:
        return NearestRule(
            self.medoid_indices_ if self.metric == "precomputed" else self.scaled_centers_, self._distance
        )


class KMedians(CentreModel):
    """k-medians: rows go to the nearest centre in Manhattan distance, and centres are exact coordinate medians.

    Parameters
    ----------
    n_clusters, max_iter, scale, random_state
        As for `KMeans`.
    init
        `"auto"` solves a sample. Also `"k-means++"`, `"random"`, or an array of centres.
    tol
        Stop when a step lowers the cost by less than this share. The centres are then the medians of the step
        before. With 0, go on until they are the medians of their own clusters.

    Attributes
    ----------
    inertia_ : float
        The weighted sum of all rows' Manhattan distances to their centres, in scaled units.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        max_iter: int = 300,
        tol: float = 1e-5,
        scale: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.random_state = random_state

    @property
    def _distance(self) -> Metric:
        return MANHATTAN

    def _check(self, n_features: int) -> None:
        check_iteration(self, n_features)

    def _sample_size(self, n_features: int) -> int:
        return kmeans.sample_size(self._k, n_features)

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[Fitted]:
        init = self.init if (given := given_centres(self, run)) is None else given
        return self._attributes((yield from kmedians.kmedians(run.sample, self._k, init, self.max_iter, self.tol, rng)))

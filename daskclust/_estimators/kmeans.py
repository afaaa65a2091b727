"""`KMeans` and `SampledKMeans`."""

from typing import Any

import numpy as np
from sklearn.base import TransformerMixin

from .._core.statistic import Algorithm
from .._kernels.jit import Array
from .._methods.kmeans import fit as kmeans
from .._methods.kmeans.lloyd import CentreFit, lloyd
from .._statistics.assignment import Assign, Clusters
from . import parameters
from .base import Clusterer, Fitted
from .run import Run


class CentreModel(TransformerMixin, Clusterer):
    """A model whose rows belong to their nearest centre."""

    def transform(self, X: Any) -> Any:
        """Return each row's distance to every centre, in scaled units."""
        return self._output(X, "distance", "distances", wide=True)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of `transform`."""
        k = len(self._fitted().cluster_centers_)
        return np.array([f"{type(self).__name__.lower()}{j}" for j in range(k)], object)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia on `X`, so that higher is better."""
        assign = Assign(self._fitted()._rule)
        return -self._cost(self._read(X, assign, sample_weight))

    def _cost(self, clusters: Clusters) -> float:
        return clusters.cost * self._distance.factor

    def _attributes(self, fit: CentreFit) -> Fitted:
        return {
            "scaled_centers_": fit.clusters.centres,
            "cluster_sizes_": fit.clusters.sizes,
            "inertia_": self._cost(fit.clusters),
            "n_iter_": fit.n_iter,
            "converged_": fit.converged,
        }


def check_iteration(model: Any, n_features: int, methods: tuple[str, ...] = ("auto", "k-means++", "random")) -> None:
    """Check `init`, `max_iter` and `tol`."""
    if isinstance(model.init, str):
        parameters.choice("init", model.init, methods)
    else:
        parameters.centres(model.init, model._k, n_features)
    parameters.whole("max_iter", model.max_iter)
    parameters.number("tol", model.tol)


def given_centres(model: Any, run: Run) -> Array | None:
    """Return an `init` array in scaled units, or None if `init` names a method."""
    if isinstance(model.init, str):
        return None
    return run.transform.forward(parameters.centres(model.init, model._k, run.source.features.count))


class KMeans(CentreModel):
    """k-means, solved on a sample and finished by exact passes over all rows.

    Parameters
    ----------
    n_clusters
        The number of centres.
    init
        `"auto"` solves a sensitivity sample by splitting and merging, and finds the best optima. `"k-means||"`
        seeds from all rows, in `init_rounds` + 1 more reads. `"k-means++"` and `"random"` seed from a uniform
        sample. An array gives the centres, in the data's units.
    n_init
        The number of runs. They share their reads, and the best is kept. `"auto"` means 1.
    max_iter
        The most Lloyd steps on all rows.
    tol
        Stop when a step would lower the cost by less than this share.
    metric
        `"euclidean"`, or `"cosine"` for spherical k-means.
    oversampling_factor, init_rounds
        For k-means||: each round draws about `oversampling_factor * n_clusters` candidates.
    scale
        None, `"standard"` or `"minmax"`.
    random_state
        A seed. It gives the same result on every scheduler.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
        In the data's units.
    inertia_ : float
        The weighted sum of squared (or cosine) distances of all rows to those centres, in scaled units.

    Examples
    --------
    >>> import daskclust as dc
    >>> model = dc.KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 9], [9, 11]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[0.0, 1.0], [9.0, 10.0]], 4.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = 1,
        max_iter: int = 300,
        tol: float = 2e-4,
        metric: str = "euclidean",
        oversampling_factor: float = 2.0,
        init_rounds: int = 5,
        scale: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.oversampling_factor = oversampling_factor
        self.init_rounds = init_rounds
        self.scale = scale
        self.random_state = random_state

    def _check(self, n_features: int) -> None:
        check_iteration(self, n_features, ("auto", "k-means||", "k-means++", "random"))
        parameters.choice("metric", self.metric, ("euclidean", "cosine"))
        parameters.whole("n_init", 1 if self.n_init == "auto" else self.n_init)
        parameters.number("oversampling_factor", self.oversampling_factor, exclusive=True)
        parameters.whole("init_rounds", self.init_rounds)

    def _sample_size(self, n_features: int) -> int:
        return kmeans.sample_size(self._k, n_features) if isinstance(self.init, str) else 0

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[Fitted]:
        if (start := given_centres(self, run)) is not None:
            return self._attributes((yield from lloyd(start, self.max_iter, self.tol, run.transform.normalizes)))
        n_init = 1 if self.n_init == "auto" else int(self.n_init)
        options = kmeans.Options(
            self._k,
            run.transform.normalizes,
            self.init,
            self.max_iter,
            self.tol,
            self.oversampling_factor,
            self.init_rounds,
        )
        return self._attributes((yield from kmeans.kmeans(run.sample, options, n_init, rng)))


class SampledKMeans(CentreModel):
    """k-means on a sample alone. One more read assigns all rows, for `inertia_` and `cluster_sizes_`.

    Parameters
    ----------
    n_clusters, metric, scale, random_state
        As for `KMeans`.
    sample_size
        The number of rows to fit on. The default grows with `n_clusters`, from 32,768.
    sampling
        `"sensitivity"` takes a second read to favour rare and far rows. `"uniform"` does not.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        sample_size: int | None = None,
        sampling: str = "sensitivity",
        metric: str = "euclidean",
        scale: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.sample_size = sample_size
        self.sampling = sampling
        self.metric = metric
        self.scale = scale
        self.random_state = random_state

    def _check(self, n_features: int) -> None:
        parameters.choice("metric", self.metric, ("euclidean", "cosine"))
        parameters.choice("sampling", self.sampling, ("sensitivity", "uniform"))
        if self.sample_size is not None:
            parameters.whole("sample_size", self.sample_size, self._k)

    @property
    def _uses_coreset(self) -> bool:  # type: ignore[override]
        return self.sampling == "sensitivity"

    def _sample_size(self, n_features: int) -> int:
        return self.sample_size or kmeans.sample_size(self._k, n_features)

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[Fitted]:
        fit = yield from kmeans.sampled_kmeans(
            run.sample, self._k, run.transform.normalizes, self.sampling == "sensitivity", rng
        )
        return self._attributes(fit)

"""`KMeans` and `SampledKMeans`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from .._core.metric import Metric
from .._core.statistic import Algorithm
from .._kernels.jit import Array
from .._methods.kmeans import fit as kmeans
from .._methods.kmeans.lloyd import CentreFit, lloyd
from .._statistics.assignment import Assign
from .._transforms.scaling import Scale
from . import applying, parameters
from .base import Clusterer, per_row
from .fitted import CentreResults, fitted_model
from .parameters import Seed
from .run import Run
from .sklearn_bases import TransformerMixin

Start = Literal["auto", "k-means++", "random"]
KMeansStart = Literal[Start, "k-means||"]
KMeansMetric = Literal["euclidean", "cosine"]
Sampling = Literal["sensitivity", "uniform"]
Points = Array | list[Any]


@dataclass(frozen=True, eq=False)
class InertiaResults(CentreResults):
    inertia: float

    @classmethod
    def of(cls, fit: CentreFit, metric: Metric, *others: Any) -> Self:
        clusters = fit.clusters
        return cls(clusters.sizes, fit.n_iter, fit.converged, clusters.centres, clusters.cost * metric.factor, *others)


class CentreEstimator(TransformerMixin, Clusterer[InertiaResults]):
    """An estimator whose rows belong to their nearest centre."""

    inertia_: float
    _results: ClassVar[type] = InertiaResults

    def _sample_size(self, n_features: int) -> int:
        return kmeans.sample_size(self._k, n_features)

    @per_row
    def transform(self, X: Any) -> Any:
        """Return each row's distance to every centre, in scaled units."""
        return applying.output(fitted_model(self), X, "distance", "distances")

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of `transform`."""
        return np.array([f"{type(self).__name__.lower()}{j}" for j in range(fitted_model(self).n_clusters)], object)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia on `X`, so that higher is better."""
        model: Any = fitted_model(self)
        return -float(applying.read(model, X, Assign(model.rule), sample_weight).cost * model.metric.factor)


def check_iteration(estimator: Any, n_features: int, starts: Any = Start) -> None:
    """Check `init`, `max_iter` and `tol`."""
    if isinstance(estimator.init, str):
        parameters.choice("init", estimator.init, starts)
    else:
        parameters.centres(estimator.init, estimator._k, n_features)
    parameters.whole("max_iter", estimator.max_iter)
    parameters.number("tol", estimator.tol)


def given_centres(estimator: Any, run: Run) -> Array | None:
    """Return an `init` array in transformed units, or None if `init` names a method."""
    if isinstance(estimator.init, str):
        return None
    return run.transform.forward(parameters.centres(estimator.init, estimator._k, run.source.features.count))


@dataclass(repr=False, eq=False)
class KMeans(CentreEstimator):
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

    n_clusters: int = 8
    _: KW_ONLY
    init: KMeansStart | Points = "auto"
    n_init: int | Literal["auto"] = 1
    max_iter: int = 300
    tol: float = 2e-4
    metric: KMeansMetric = "euclidean"
    oversampling_factor: float = 2.0
    init_rounds: int = 5
    scale: Scale | None = None
    random_state: Seed = None

    def _check(self, n_features: int) -> None:
        check_iteration(self, n_features, KMeansStart)
        parameters.choice("metric", self.metric, KMeansMetric)
        parameters.whole("n_init", 1 if self.n_init == "auto" else self.n_init)
        parameters.number("oversampling_factor", self.oversampling_factor, exclusive=True)
        parameters.whole("init_rounds", self.init_rounds)

    def _sample_size(self, n_features: int) -> int:
        return super()._sample_size(n_features) if isinstance(self.init, str) else 0

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[InertiaResults]:
        normalize, n_init = self._metric.normalizes, 1 if self.n_init == "auto" else self.n_init
        if (start := given_centres(self, run)) is not None:
            return InertiaResults.of((yield from lloyd(start, self.max_iter, self.tol, normalize)), self._metric)
        seeding = self.oversampling_factor, self.init_rounds
        options = kmeans.Options(self._k, normalize, str(self.init), self.max_iter, self.tol, *seeding)
        return InertiaResults.of((yield from kmeans.kmeans(run.sample, options, n_init, rng)), self._metric)


@dataclass(repr=False, eq=False)
class SampledKMeans(CentreEstimator):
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

    n_clusters: int = 8
    _: KW_ONLY
    sample_size: int | None = None
    sampling: Sampling = "sensitivity"
    metric: KMeansMetric = "euclidean"
    scale: Scale | None = None
    random_state: Seed = None

    def _check(self, n_features: int) -> None:
        parameters.choice("metric", self.metric, KMeansMetric)
        parameters.choice("sampling", self.sampling, Sampling)
        if self.sample_size is not None:
            parameters.whole("sample_size", self.sample_size, self._k)

    @property
    def _uses_coreset(self) -> bool:
        return self.sampling == "sensitivity"

    def _sample_size(self, n_features: int) -> int:
        return self.sample_size or super()._sample_size(n_features)

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[InertiaResults]:
        fit = yield from kmeans.sampled_kmeans(run.sample, self._k, self._metric.normalizes, self._uses_coreset, rng)
        return InertiaResults.of(fit, self._metric)

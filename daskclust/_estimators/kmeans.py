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
from .docstrings import documented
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
    @documented
    def transform(self, X: Any) -> Any:
        """Return each row's distance to every centre, in scaled units.

        Parameters
        ----------
        $new_X

        Returns
        -------
        array of shape (n_samples, n_clusters)
            Distances by the model's metric, with NaN where a feature is missing. Euclidean ones are not squared.
            $output
        """
        return applying.output(fitted_model(self), X, "distance", "distances")

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The class's name in lower case with each cluster's number, such as "kmeans0".
        """
        return np.array([f"{type(self).__name__.lower()}{j}" for j in range(fitted_model(self).n_clusters)], object)

    @documented
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia on `X`, in one read.

        Parameters
        ----------
        $new_X
        $y
        $sample_weight

        Returns
        -------
        float
            In scaled units. Higher is better.
        """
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


@documented
@dataclass(repr=False, eq=False)
class KMeans(CentreEstimator):
    """k-means, solved on a sample and finished by exact passes over all rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    init : {"auto", "k-means||", "k-means++", "random"} or array-like of shape (n_clusters, n_features), default="auto"
        "auto" solves a sensitivity sample by splitting and merging, and finds the best optima. "k-means||" seeds
        from all rows, in `init_rounds` + 1 more reads. "k-means++" and "random" seed from a uniform sample. An array
        gives the centres, in the data's units.
    n_init : int or "auto", default=1
        The number of runs. They share their reads, and the best is kept. "auto" means 1, and so does an `init` array.
    max_iter : int, default=300
        The most Lloyd steps on all rows.
    tol : float, default=2e-4
        Stop when a step would lower the cost by less than this share. Data that fits in the sample is taken to full
        convergence, unless `init` is an array.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" gives spherical k-means, in which rows and centres have unit length.
    oversampling_factor : float, default=2.0
        Each round of k-means|| draws about `oversampling_factor * n_clusters` candidates.
    init_rounds : int, default=5
        The number of rounds of k-means||.
    $scale
    $random_state

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the data's units.
    inertia_ : float
        The weighted sum of squared (or cosine) distances of all rows to their centres, in scaled units.
    n_iter_ : int
        The number of Lloyd steps on all rows, in the best run.
    converged_ : bool
        Whether that run met its stopping rule within `max_iter` steps.
    $fitted

    See Also
    --------
    SampledKMeans : Stops after the sample.
    MiniBatchKMeans : Also fits streams.
    select_k : Choose `n_clusters`.

    References
    ----------
    .. [1] S. Lloyd, "Least squares quantization in PCM", IEEE Transactions on Information Theory 28(2), 1982.
    .. [2] D. Arthur and S. Vassilvitskii, "k-means++: the advantages of careful seeding", SODA, 2007.
    .. [3] B. Bahmani, B. Moseley, A. Vattani, R. Kumar and S. Vassilvitskii, "Scalable k-means++", PVLDB 5(7), 2012.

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


@documented
@dataclass(repr=False, eq=False)
class SampledKMeans(CentreEstimator):
    """k-means on a sample alone. One more read assigns all rows, for `inertia_` and `cluster_sizes_`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    sample_size : int, default=None
        The number of rows to fit on, at least `n_clusters`. The default is usually 32,768 or more. It grows with
        `n_clusters`, and shrinks for very wide rows.
    sampling : {"sensitivity", "uniform"}, default="sensitivity"
        "sensitivity" takes a second read to favour rare and far rows. "uniform" does not, and may miss rare clusters.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" gives spherical k-means, in which rows and centres have unit length.
    $scale
    $random_state

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the data's units.
    inertia_ : float
        The weighted sum of squared (or cosine) distances of all rows to their centres, in scaled units.
    n_iter_ : int
        1, or the number of Lloyd steps if the sample held all rows.
    converged_ : bool
        True, unless the sample held all rows and Lloyd's steps did not settle.
    $fitted

    See Also
    --------
    KMeans : Goes on with exact steps on all rows.

    References
    ----------
    .. [1] O. Bachem, M. Lucic and A. Krause, "Practical coreset constructions for machine learning",
       arXiv:1703.06476, 2017.

    Examples
    --------
    >>> import daskclust as dc
    >>> X, y = dc.datasets.make_blobs(10_000, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = dc.SampledKMeans(2, sample_size=1000, random_state=0).fit(X)
    >>> dc.metrics.adjusted_rand_score(y, model.labels_)
    1.0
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

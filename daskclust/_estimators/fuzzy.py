"""`FuzzyCMeans`."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from .._core.statistic import Algorithm
from .._methods import fuzzy
from .._methods.kmeans import fit as kmeans
from .._statistics.assignment import Rule
from .._statistics.soft import Expect, FuzzyRule
from .._transforms.scaling import Scale
from . import applying, parameters
from .base import Clusterer, per_row
from .docstrings import documented
from .fitted import CentreResults, fitted_model
from .kmeans import Points, Start, check_iteration, given_centres
from .parameters import Seed
from .run import Run


@dataclass(frozen=True, eq=False)
class FuzzyResults(CentreResults):
    objective: float
    centers_merged: bool


@documented
@dataclass(repr=False, eq=False)
class FuzzyCMeans(Clusterer[FuzzyResults]):
    """Fuzzy c-means: minimises the sum over rows and centres of u^m x squared distance.

    A row's membership u of a cluster is proportional to distance^(-2 / (m - 1)). Its label is its highest membership.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    m : float, default=2.0
        The fuzziness, above 1. Near 1 the result is k-means. With many features, try 1.1 to 1.5.
    init : {"auto", "k-means++", "random"} or array-like of shape (n_clusters, n_features), default="auto"
        "auto" starts from k-means on a sensitivity sample. "k-means++" and "random" only seed from a sample. An array
        gives the centres, in the data's units.
    max_iter : int, default=300
        The most steps on all rows.
    tol : float, default=1e-5
        Stop when a step would lower the objective by less than this share. Data that fits in the sample is taken to
        1e-12, unless `init` is an array.
    $scale
    $random_state

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the data's units.
    objective_ : float
        The weighted sum of u^m x squared distance for those centres, on all rows, in scaled units.
    centers_merged_ : bool
        Whether some centres have fallen together, which also gives a warning. A lower `m` keeps them apart.
    n_iter_ : int
        The number of steps on all rows.
    converged_ : bool
        Whether the fit met its stopping rule within `max_iter` steps.
    $fitted

    See Also
    --------
    GaussianMixture : Soft clusters with a likelihood.
    daskclust.metrics.xie_beni : Judge a fuzzy partition.

    References
    ----------
    .. [1] J. C. Bezdek, "Pattern Recognition with Fuzzy Objective Function Algorithms", Plenum Press, 1981.

    Examples
    --------
    >>> import daskclust as dc
    >>> model = dc.FuzzyCMeans(2, random_state=0).fit([[0], [2], [20], [22]])
    >>> model.predict_proba([[1], [11]]).round(2).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    n_clusters: int = 8
    _: KW_ONLY
    m: float = 2.0
    init: Start | Points = "auto"
    max_iter: int = 300
    tol: float = 1e-5
    scale: Scale | None = None
    random_state: Seed = None
    objective_: float = field(init=False)
    centers_merged_: bool = field(init=False)
    _results = FuzzyResults

    def _check(self, n_features: int) -> None:
        parameters.number("m", self.m, 1, exclusive=True)
        check_iteration(self, n_features)

    def _sample_size(self, n_features: int) -> int:
        return kmeans.sample_size(self._k, n_features) if isinstance(self.init, str) else 0

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[FuzzyResults]:
        if (start := given_centres(self, run)) is not None:
            fit = yield from fuzzy.c_means(start, self.m, self.max_iter, self.tol)
        else:
            fit = yield from fuzzy.fuzzy(run.sample, self._k, self.m, str(self.init), self.max_iter, self.tol, rng)
        return FuzzyResults(
            fit.sums.sizes, fit.n_iter, fit.converged, fit.centres, fit.objective, fuzzy.have_merged(fit)
        )

    def _fit_warning(self) -> str:
        if not self.centers_merged_:
            return super()._fit_warning()
        return (
            f"Some centres have fallen together: at m = {self.m:g}, this data has no optimum that keeps "
            f"{self._k} apart. Use a lower m, such as {1 + (self.m - 1) / 4:.3g}, or fewer clusters."
        )

    def _rule(self, results: FuzzyResults) -> Rule:
        return FuzzyRule(results.scaled_centers, self.m)

    @per_row
    @documented
    def predict_proba(self, X: Any) -> Any:
        """Return each row's membership of each cluster.

        Parameters
        ----------
        $new_X

        Returns
        -------
        array of shape (n_samples, n_clusters)
            Each row sums to 1, or is NaN where a feature is missing.
            $output
        """
        return applying.output(fitted_model(self), X, "membership", "memberships")

    @documented
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the objective on `X`, in one read.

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
        return -float(applying.read(model, X, Expect(model.rule), sample_weight).score)

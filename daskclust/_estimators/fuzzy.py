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
from .fitted import CentreResults, fitted_model
from .kmeans import Points, Start, check_iteration, given_centres
from .parameters import Seed
from .run import Run


@dataclass(frozen=True, eq=False)
class FuzzyResults(CentreResults):
    objective: float
    centers_merged: bool


@dataclass(repr=False, eq=False)
class FuzzyCMeans(Clusterer[FuzzyResults]):
    """Fuzzy c-means: minimises the sum over rows and centres of u^m x squared distance.

    Parameters
    ----------
    n_clusters
        The number of centres.
    m
        The fuzziness, above 1. Near 1 the result is k-means. With many features, try 1.1 to 1.5.
    init
        `"auto"` starts from k-means. Also `"k-means++"`, `"random"`, or an array of centres.
    max_iter, tol, scale, random_state
        As for `KMeans`.

    Attributes
    ----------
    objective_ : float
        That sum for the returned centres, on all rows, in scaled units.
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
    def predict_proba(self, X: Any) -> Any:
        """Return each row's membership of each cluster."""
        return applying.output(fitted_model(self), X, "membership", "memberships")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the objective on `X`."""
        model: Any = fitted_model(self)
        return -float(applying.read(model, X, Expect(model.rule), sample_weight).score)

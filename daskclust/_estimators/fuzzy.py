"""`FuzzyCMeans`."""

from typing import Any

import numpy as np

from .._core.statistic import Algorithm
from .._methods import fuzzy
from .._methods.kmeans import fit as kmeans
from .._statistics.soft import Expect, FuzzyRule
from . import parameters
from .base import Clusterer, Fitted
from .kmeans import check_iteration, given_centres
from .run import Run


class FuzzyCMeans(Clusterer):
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

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float = 2.0,
        init: Any = "auto",
        max_iter: int = 300,
        tol: float = 1e-5,
        scale: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.random_state = random_state

    def _check(self, n_features: int) -> None:
        parameters.number("m", self.m, 1, exclusive=True)
        check_iteration(self, n_features)

    def _sample_size(self, n_features: int) -> int:
        return kmeans.sample_size(self._k, n_features) if isinstance(self.init, str) else 0

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[Fitted]:
        if (start := given_centres(self, run)) is not None:
            fit = yield from fuzzy.c_means(start, self.m, self.max_iter, self.tol)
        else:
            fit = yield from fuzzy.fuzzy(run.sample, self._k, self.m, self.init, self.max_iter, self.tol, rng)
        return {
            "scaled_centers_": fit.centres,
            "cluster_sizes_": fit.sums.sizes,
            "objective_": fit.objective,
            "centers_merged_": fuzzy.have_merged(fit),
            "n_iter_": fit.n_iter,
            "converged_": fit.converged,
        }

    def _fit_warning(self) -> str:
        if not self.centers_merged_:
            return super()._fit_warning()
        return (
            f"Some centres have fallen together: at m = {self.m:g}, this data has no optimum that keeps "
            f"{self._k} apart. Use a lower m, such as {1 + (self.m - 1) / 4:.3g}, or fewer clusters."
        )

    @property
    def _rule(self) -> FuzzyRule:
        return FuzzyRule(self.scaled_centers_, self.m)

    def predict_proba(self, X: Any) -> Any:
        """Return each row's membership of each cluster."""
        return self._output(X, "membership", "memberships", wide=True)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the objective on `X`."""
        return -float(self._read(X, Expect(self._fitted()._rule, 0), sample_weight).score)

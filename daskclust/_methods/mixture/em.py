"""The EM algorithm for Gaussian mixtures (Dempster, Laird and Rubin, 1977)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.archive import record
from ..._core.errors import DataError
from ..._core.statistic import Algorithm
from ..._kernels.jit import Array
from ..._kernels.soft import COVARIANCES, VARIANCES
from ..._statistics.soft import Expect, GaussianRule, PartitionSums, Sums
from .covariance import Covariances, estimate, is_diagonal


class CollapseError(DataError):
    """A component has no spread in some direction, so the likelihood has no maximum."""


@record
class ComponentMoments(NamedTuple):
    """Each component's share of the rows, their mean, and their covariance (or variances), in the varying columns."""

    shares: Array
    means: Array
    spreads: Array


@record
class Mixture(NamedTuple):
    moments: ComponentMoments
    covariances: Covariances
    rule: GaussianRule


@record
class MixtureFit(NamedTuple):
    mixture: Mixture
    sums: Sums  # of that mixture
    n_iter: int
    converged: bool

    @property
    def likelihood(self) -> float:
        """The mean log-likelihood."""
        return float(self.sums.score / self.sums.sizes.sum())


@dataclass(frozen=True, eq=False)
class Family:
    """A covariance model on some data. Constant columns are left out, since they would only add infinities."""

    model: str
    varying: Array  # the positions of the other columns
    centre: Array  # any row's worth of values, for the constant columns
    variance: Array  # the yardstick of each varying column
    regularisation: float

    @property
    def sums(self) -> int:
        return VARIANCES if is_diagonal(self.model) else COVARIANCES

    @property
    def ridge(self) -> Array:
        ridge = self.regularisation * self.variance
        return ridge if is_diagonal(self.model) else np.diag(ridge)

    def widen(self, values: Array, fill: float = 0.0) -> Array:
        """Put the constant columns back into diagonals or matrices, with `fill` on the diagonal."""
        d = len(self.centre)
        if len(self.varying) == d:
            return values
        wide = np.tile(
            np.full(d, fill) if values.ndim == 2 else fill * np.eye(d), (len(values), *[1] * (values.ndim - 1))
        )
        wide[np.ix_(np.arange(len(values)), *[self.varying] * (values.ndim - 1))] = values
        return wide

    def moments(self, sums: Sums, about: Array) -> ComponentMoments:
        """Centre the sums that were taken about the points `about`."""
        first, second = sums.first, sums.second
        if len(self.varying) < len(self.centre):
            about, first = about[:, self.varying], first[:, self.varying]
            second = second[np.ix_(np.arange(len(second)), *[self.varying] * (second.ndim - 1))]
        weights = np.maximum(sums.weights, 1e-15 * sums.weights.sum())
        shift = first / weights[:, None]
        if second.ndim == 2:
            spreads = np.maximum(second / weights[:, None] - shift * shift, 0)
        else:
            lower = np.tri(len(self.varying), dtype=bool)
            spreads = np.where(lower, second, second.mT) / weights[:, None, None] - shift[:, :, None] * shift[:, None]
        return ComponentMoments(weights / weights.sum(), about + shift, spreads)

    def maximise(self, moments: ComponentMoments, last: Mixture | None, tol: float) -> Mixture:
        """The M-step."""
        shares, means, spreads = moments
        spreads = spreads + self.ridge
        scatter = (spreads.T * shares).T
        try:
            with np.errstate(divide="raise", invalid="raise", over="raise"):
                covariances = estimate(self.model, shares, scatter, last and last.covariances, max(tol / 10, 1e-13))
                factors, roots = _whiten(covariances.values)
        except (FloatingPointError, np.linalg.LinAlgError):
            raise self._collapse(spreads) from None
        variances = covariances.values if factors.ndim == 2 else np.diagonal(covariances.values, axis1=1, axis2=2)
        if self.regularisation < 1e-12 and not (roots * roots > 1e-14 * variances + 1e-24 * self.variance).all():
            raise self._collapse(spreads)
        constants = np.log(shares) - np.log(roots).sum(axis=1) - len(self.varying) / 2 * np.log(2 * np.pi)
        all_means = self.centre[None].repeat(len(means), axis=0)
        all_means[:, self.varying] = means
        return Mixture(moments, covariances, GaussianRule(all_means, self.widen(factors), constants))

    def relative(self, spreads: Array) -> Array:
        """Return each component's variances along its own axes, relative to the data's."""
        if spreads.ndim == 2:
            return spreads / self.variance
        unit = np.sqrt(self.variance)
        return np.linalg.eigvalsh(spreads / unit / unit[:, None])

    def _collapse(self, spreads: Array) -> CollapseError:
        component = int(self.relative(np.nan_to_num(spreads)).min(axis=1).argmin())
        return CollapseError(
            f"Component {component} has collapsed: its rows have no spread in some direction. "
            "Raise reg_covar, use fewer components, or choose a simpler covariance_type."
        )


def _whiten(covariances: Array) -> tuple[Array, Array]:
    """Return the inverses of the Cholesky factors, and the factors' diagonals."""
    if covariances.ndim == 2:
        roots = np.sqrt(covariances)
        return 1 / roots, roots
    lower = np.linalg.cholesky(covariances)
    roots = np.diagonal(lower, axis1=1, axis2=2)
    return np.tril(np.linalg.inv(lower / roots[:, :, None])) / roots[:, None], roots


def from_partition(family: Family, about: Array, given: str | None, tol: float) -> Algorithm[Mixture]:
    """Make an M-step from the labels in the extra `given`, or else from the nearest of the points `about`.

    Those points should be near the clusters' means.
    """
    sums = yield PartitionSums(about, family.sums, given)
    return family.maximise(family.moments(sums, about), None, tol)


class Steps:
    """Plain M-steps."""

    def __init__(self, family: Family, start: Mixture) -> None:
        self.family = family

    def maximise(self, current: Mixture, moments: ComponentMoments, tol: float) -> Mixture:
        return self.family.maximise(moments, current, tol)

    def shows_convergence(self) -> bool:
        """Whether the small gain of the last step means that there is no more to gain."""
        return True


def em(family: Family, mixture: Mixture, max_iter: int, tol: float, kind: type[Steps] = Steps) -> Algorithm[MixtureFit]:
    """Iterate until the mean log-likelihood gains less than `tol`. The likelihood of the result never falls."""
    steps = kind(family, mixture)
    fit = MixtureFit(mixture, (yield Expect(mixture.rule, family.sums)), 0, False)
    for n_iter in range(1, max_iter + 1):
        mixture = steps.maximise(fit.mixture, family.moments(fit.sums, fit.mixture.rule.means), tol)  # the M-step
        trial = MixtureFit(mixture, (yield Expect(mixture.rule, family.sums)), n_iter, False)  # the E-step
        gain = trial.likelihood - fit.likelihood
        fit = trial if gain >= 0 else fit._replace(n_iter=n_iter)
        if not gain > tol and steps.shows_convergence():
            return fit._replace(converged=True)
    return fit

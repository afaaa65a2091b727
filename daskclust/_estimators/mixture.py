"""`GaussianMixture`."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np

from .._core.errors import listing
from .._core.statistic import Algorithm
from .._kernels.jit import Array
from .._methods.kmeans import fit as kmeans
from .._methods.mixture import covariance, em
from .._methods.mixture import fit as mixture
from .._methods.mixture.covariance import CovarianceType
from .._statistics.assignment import Rule
from .._statistics.soft import Expect, GaussianRule, Sums
from .._transforms.scaling import Scale
from . import applying, parameters
from .base import Estimator, per_row
from .docstrings import documented
from .fitted import CentreResults, FittedModel, fitted_model
from .kmeans import Points
from .parameters import Seed
from .run import Run
from .sklearn_bases import DensityMixin

MOST_COVARIANCE_VALUES = 1 << 25  # 256 MiB. Every task holds a few sets of sums of this size.


def _bic(sums: Sums, n_parameters: int, with_overlap: bool = False) -> float:
    return float(n_parameters * np.log(sums.sizes.sum()) - 2 * (sums.score + with_overlap * sums.certainty))


@dataclass(frozen=True, eq=False)
class MixtureResults(CentreResults):
    scaled_covariances: Array
    whitening: Array
    log_constants: Array
    weights: Array
    log_likelihood: float
    lower_bound: float
    n_parameters: int
    bic: float
    icl: float
    collapsed: Array

    @property
    def warning(self) -> str:
        if not len(self.collapsed):
            return ""
        return (
            f"Only reg_covar keeps component{'s' * (len(self.collapsed) > 1)} {listing(self.collapsed.tolist())} "
            "from collapsing, as happens with outliers, repeated values or too few distinct rows. The likelihood "
            "is inflated. Use fewer components, or a simpler covariance_type."
        )


def covariances_of(model: FittedModel[MixtureResults]) -> Array:
    """Return variances (k, d) or matrices (k, d, d), in the data's units."""
    values, scaling = model.results.scaled_covariances, model.transform.scaling
    if scaling is None:
        return values
    return values / scaling.factor / (scaling.factor if values.ndim == 2 else scaling.factor[:, None])


def check_covariance_type(name: Any, n_features: int) -> None:
    parameters.choice("covariance_type", name, CovarianceType)
    if name in ("E", "V") and n_features > 1:
        raise ValueError(f"covariance_type {name!r} is for one feature, and there are {n_features}.")


@documented
@dataclass(repr=False, eq=False)
class GaussianMixture(DensityMixin, Estimator[MixtureResults]):
    """A Gaussian mixture with any of mclust's covariance models, fitted by EM.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, called n_clusters in the shapes below.
    covariance_type : str, default="full"
        "full", "tied", "diag" or "spherical"; one of mclust's 14 names, "EII" to "VVV"; or "E" or "V" for one feature.
        The letters say whether volume, shape and orientation are Equal, Variable or the Identity.
    init : "auto" or array-like of shape (n_clusters, n_features) or (n_samples,), default="auto"
        "auto" converges on a sample from several k-means partitions. A 2-D array gives the starting means in the
        data's units, and a 1-D array a starting label for each row (-1 for none).
    reg_covar : float, default=1e-6
        This share of each feature's variance is added to the diagonal of every covariance. 0 turns that off.
    n_init : int, default=1
        1 tries the k-means partitions. Each one more adds a random start, on the sample.
    max_iter : int, default=100
        The most EM steps on all rows.
    tol : float, default=1e-3
        Stop when a step raises the mean log-likelihood by less than this. With "auto", data that fits in the sample is
        taken further.
    $scale
    $random_state

    Attributes
    ----------
    weights_ : ndarray of shape (n_clusters,)
        The mixing proportions.
    means_, cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The components' means, in the data's units.
    covariances_ : ndarray of shape (n_clusters, n_features, n_features)
        In the data's units. "tied" gives (n_features, n_features), "diag" (n_clusters, n_features), and "spherical"
        (n_clusters,), or with `scale` the shape of "diag".
    log_likelihood_, lower_bound_ : float
        The weighted sum, and the mean, of all rows' log-densities. With `scale`, those are of the scaled rows.
    n_parameters_ : int
        The number of free parameters. Constant features add none.
    bic_, icl_ : float
        What `bic` and `icl` give for the fitted rows.
    collapsed_ : ndarray of shape (n_collapsed,)
        The components that only `reg_covar` keeps from collapsing. If there are any, the fit warns.
    scaled_covariances_, whitening_ : ndarray of shape (n_clusters, n_features, n_features)
        The covariances in scaled units, and factors of their inverses. Diagonal models keep only the diagonals.
    log_constants_ : ndarray of shape (n_clusters,)
        The logarithm of each component's weight times its density at its mean.
    n_iter_ : int
        The number of EM steps on all rows.
    converged_ : bool
        Whether the fit met its stopping rule within `max_iter` steps.
    $fitted

    See Also
    --------
    select_mixture : Choose `n_components` and `covariance_type`.

    References
    ----------
    .. [1] G. Celeux and G. Govaert, "Gaussian parsimonious clustering models", Pattern Recognition 28(5), 1995.
    .. [2] L. Scrucca, M. Fop, T. B. Murphy and A. E. Raftery, "mclust 5: clustering, classification and density
       estimation using Gaussian finite mixture models", The R Journal 8(1), 2016.

    Examples
    --------
    >>> import daskclust as dc
    >>> model = dc.GaussianMixture(2, covariance_type="E").fit([[0], [2], [20], [22]])
    >>> model.means_.round(3).tolist(), model.n_parameters_
    ([[1.0], [21.0]], 4)
    """

    n_components: int = 1
    _: KW_ONLY
    covariance_type: CovarianceType = "full"
    init: Literal["auto"] | Points = "auto"
    reg_covar: float = 1e-6
    n_init: int = 1
    max_iter: int = 100
    tol: float = 1e-3
    scale: Scale | None = None
    random_state: Seed = None
    weights_: Array = field(init=False)
    log_likelihood_: float = field(init=False)
    lower_bound_: float = field(init=False)
    n_parameters_: int = field(init=False)
    bic_: float = field(init=False)
    icl_: float = field(init=False)
    collapsed_: Array = field(init=False)
    _results = MixtureResults
    _count = "n_components"

    @property
    def _family_name(self) -> str:
        return covariance.ALIASES.get(self.covariance_type, self.covariance_type)

    @property
    def _depends_on_units(self) -> bool:
        return self._family_name in ("EII", "VII")

    def _check(self, n_features: int) -> None:
        check_covariance_type(self.covariance_type, n_features)
        if not covariance.is_diagonal(self._family_name) and (size := self._k * n_features**2) > MOST_COVARIANCE_VALUES:
            raise ValueError(
                f"{self._k:,} covariances of {n_features:,} x {n_features:,} need {size / 2**27:,.1f} GiB, "
                "and the limit is 0.25. Use a diagonal covariance_type, such as 'diag', or fewer features."
            )
        if isinstance(self.init, str):
            parameters.choice("init", self.init, ("auto",))
        elif not self._row_metadata():
            parameters.centres(self.init, self._k, n_features)
        parameters.number("reg_covar", self.reg_covar)
        parameters.whole("n_init", self.n_init)
        parameters.whole("max_iter", self.max_iter)
        parameters.number("tol", self.tol)

    def _row_metadata(self) -> dict[str, Any]:
        if np.ndim(self.init) != 1:
            return {}
        labels = np.asarray(self.init)
        if labels.dtype.kind not in "iuf" or not np.isin(labels, range(-1, self._k)).all():
            raise ValueError(f"The starting labels in init must be whole numbers from 0 to {self._k - 1}, or -1.")
        return {mixture.LABELS: labels}

    def _sample_size(self, n_features: int) -> int:
        if not isinstance(self.init, str):
            return 2048  # For the quartiles that bound the ridge.
        per_component = 0 if covariance.is_diagonal(self._family_name) else 16 * n_features
        return max(kmeans.sample_size(self._k, n_features), min(self._k * per_component, (1 << 25) // n_features))

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[MixtureResults]:
        assert run.survey is not None
        family = mixture.family_of(self._family_name, run.survey, self.reg_covar)
        if isinstance(self.init, str):
            effort = mixture.Effort(self.n_init, self.max_iter, self.tol, run.screening_only)
            fit = yield from mixture.mixture(family, run.survey, self._k, effort, run.shared, rng)
        elif self._row_metadata():
            # As in mclust, the M-step from the labels belongs to the first iteration.
            start = yield from mixture.from_labels(family, self._k, self.tol)
            fit = yield from em.em(family, start, self.max_iter - 1, self.tol)
            fit = fit._replace(n_iter=fit.n_iter + 1)
        else:
            means = run.transform.forward(parameters.centres(self.init, self._k, len(family.centre)))
            start = yield from mixture.from_means(family, means, self.tol)
            fit = yield from em.em(family, start, self.max_iter, self.tol)
        return self._results_of(family, fit)

    def _results_of(self, family: em.Family, fit: em.MixtureFit) -> MixtureResults:
        (moments, covariances, rule), sums = fit.mixture, fit.sums
        count = covariance.count_parameters(family.model, self._k, len(family.varying))
        spreads = family.widen(covariances.values, self.reg_covar * family.variance.mean())
        components = rule.means, spreads, rule.factors, rule.constants, moments.shares
        scores = float(sums.score), fit.likelihood, count, _bic(sums, count), _bic(sums, count, with_overlap=True)
        collapsed = np.array(mixture.collapsed(family, fit.mixture), np.int64)
        return MixtureResults(sums.sizes, fit.n_iter, fit.converged, *components, *scores, collapsed)

    def _rule(self, results: MixtureResults) -> Rule:
        return GaussianRule(results.scaled_centers, results.whitening, results.log_constants)

    @property
    def means_(self) -> Array:
        """The components' means, in the data's units."""
        return self.cluster_centers_

    @property
    def covariances_(self) -> Array:
        """The components' covariances, in the data's units. The shape depends on `covariance_type`."""
        values, kind = covariances_of(self.model_), self.model_.parameters["covariance_type"]
        if kind == "tied":
            return values[0]
        if kind == "spherical" and self.model_.transform.scaling is None:
            return values.max(axis=1)
        return (
            values if values.ndim == 3 or kind in ("diag", "spherical") else values[:, None] * np.eye(values.shape[1])
        )

    @per_row
    @documented
    def predict_proba(self, X: Any) -> Any:
        """Return each row's probability of belonging to each component.

        Parameters
        ----------
        $new_X

        Returns
        -------
        array of shape (n_samples, n_components)
            Each row sums to 1, or is NaN where a feature is missing.
            $output
        """
        return applying.output(fitted_model(self), X, "probability", "memberships")

    @per_row
    @documented
    def score_samples(self, X: Any) -> Any:
        """Return each row's log-density.

        Parameters
        ----------
        $new_X

        Returns
        -------
        array of shape (n_samples,)
            In scaled units, with NaN where a feature is missing.
            $output
        """
        return applying.output(fitted_model(self), X, "log_density", "scores", is_wide=False)

    @per_row
    @documented
    def mahalanobis(self, X: Any) -> Any:
        """Return each row's *squared* Mahalanobis distance to each component, as scikit-learn and R do.

        Parameters
        ----------
        $new_X

        Returns
        -------
        array of shape (n_samples, n_components)
            The squared distances, with NaN where a feature is missing.
            $output
        """
        return applying.output(fitted_model(self), X, "mahalanobis", "squared_distances")

    def _sums(self, X: Any, sample_weight: Any) -> Sums:
        model: Any = fitted_model(self)
        return applying.read(model, X, Expect(model.rule), sample_weight)

    @documented
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log-likelihood of `X`, in one read.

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
        sums = self._sums(X, sample_weight)
        return float(sums.score / sums.sizes.sum())

    @documented
    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion. Lower is better: mclust reports its negative.

        Parameters
        ----------
        $new_X
        $sample_weight

        Returns
        -------
        float
            `n_parameters_` x log(n) - 2 x log-likelihood, where n is the rows' total weight.
        """
        return _bic(self._sums(X, sample_weight), self.n_parameters_)

    @documented
    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Return Akaike's information criterion. Lower is better.

        Parameters
        ----------
        $new_X
        $sample_weight

        Returns
        -------
        float
            2 x `n_parameters_` - 2 x log-likelihood.
        """
        return float(-2 * self._sums(X, sample_weight).score + 2 * self.n_parameters_)

    @documented
    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """Return the integrated completed likelihood: BIC, plus a penalty for overlap. Lower is better.

        Parameters
        ----------
        $new_X
        $sample_weight

        Returns
        -------
        float
            BIC - 2 x the weighted sum of the logarithms of each row's highest probability.
        """
        return _bic(self._sums(X, sample_weight), self.n_parameters_, with_overlap=True)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw rows from the mixture.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=None
            The seed. None takes the estimator's `random_state`.

        Returns
        -------
        rows : ndarray of shape (n_samples, n_features)
            In the data's units, ordered by component.
        components : ndarray of shape (n_samples,)
            The component of each row.
        """
        covariances = covariances_of(fitted_model(self))
        rng = np.random.default_rng(parameters.seed_of(self.random_state if random_state is None else random_state))
        counts = rng.multinomial(parameters.whole("n_samples", n_samples), self.weights_)
        constant = ~self.model_.results.whitening.reshape(len(counts), self.n_features_in_, -1).any(axis=(0, 2))
        rows = []
        for count, mean, spread in zip(counts, self.means_, covariances):
            noise = rng.standard_normal((count, len(mean))) * ~constant
            root = np.sqrt(spread) if spread.ndim == 1 else np.linalg.cholesky(spread + np.diag(constant))
            rows.append(mean + (noise * root if spread.ndim == 1 else noise @ root.T))
        return np.concatenate(rows), np.repeat(np.arange(len(counts)), counts)

"""Indices of a fuzzy partition. Each takes one read, and holds no more than a few thousand rows' memberships."""

from typing import Any

from .._estimators.applying import read
from .._estimators.docstrings import documented
from .._estimators.fitted import fitted_model
from .._kernels.jit import Array
from .._methods.fuzzy import Crispness, smallest_gap
from .._statistics.soft import FuzzyRule, SoftRule


def _means(model: Any, X: Any, sample_weight: Any) -> Array:
    fitted = fitted_model(model)
    if not isinstance(fitted.rule, SoftRule):
        raise ValueError(f"{type(model).__name__} has no memberships. Use FuzzyCMeans or GaussianMixture.")
    sums = read(fitted, X, Crispness(fitted.rule), sample_weight)
    return sums[1:] / sums[0]


@documented
def partition_coefficient(model: Any, X: Any, *, sample_weight: Any = None) -> float:
    """Return the mean over rows of the sum of squared memberships.

    Parameters
    ----------
    model : FuzzyCMeans or GaussianMixture
        A fitted model.
    $new_X
    $sample_weight

    Returns
    -------
    float
        1 for a crisp partition, and 1 / k for none at all.
    """
    return float(_means(model, X, sample_weight)[0])


@documented
def partition_entropy(model: Any, X: Any, *, sample_weight: Any = None) -> float:
    """Return the mean over rows of the sum of -u log u, for memberships u.

    Parameters
    ----------
    model : FuzzyCMeans or GaussianMixture
        A fitted model.
    $new_X
    $sample_weight

    Returns
    -------
    float
        0 for a crisp partition, and log k for none at all.
    """
    return float(_means(model, X, sample_weight)[1])


@documented
def xie_beni(model: Any, X: Any, *, sample_weight: Any = None) -> float:
    """Return the mean fuzzy cost over the least squared distance between centres. Lower is better.

    e1071's value is this divided by the number of rows.

    Parameters
    ----------
    model : FuzzyCMeans
        A fitted model with at least two clusters.
    $new_X
    $sample_weight

    Returns
    -------
    float
        At least 0, and infinite if two centres coincide.

    References
    ----------
    .. [1] X. L. Xie and G. Beni, "A validity measure for fuzzy clustering", IEEE Transactions on Pattern Analysis and
       Machine Intelligence 13(8), 1991.
    """
    rule = fitted_model(model).rule
    if not isinstance(rule, FuzzyRule) or len(rule.means) < 2:
        raise ValueError("The Xie-Beni index needs a FuzzyCMeans model with at least two clusters.")
    cost, gap = _means(model, X, sample_weight)[2], smallest_gap(rule.means)
    return float(cost / gap) if gap else float("inf")

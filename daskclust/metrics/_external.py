"""Indices that compare labels with known classes. All are exact, and come from one contingency table.

Both arguments may be arrays or lazy arrays, of numbers or text, and `labels` a fitted model. Rows with a null class
or the label -1 are left out. In their place, `table` takes a classes x clusters matrix of counts.
"""

import math
from typing import Any

import numpy as np

from .._core.errors import DataError
from .._estimators.docstrings import documented
from .._execution.pairs import reduce_pair
from .._methods.indices.contingency import Agreement, Contingency, PairCounts


def _agreement(truth: Any, labels: Any, table: Any) -> Agreement:
    if table is None:
        labels = labels.labels_ if hasattr(labels, "fit") else labels
        return Agreement(reduce_pair(truth, labels, Contingency.of, Contingency.merge))
    counts = np.asarray(table)
    if counts.ndim != 2 or (counts < 0).any() or (counts % 1).any():
        raise DataError("table must be a matrix of counts.")
    return Agreement(Contingency(*np.nonzero(counts), counts[counts > 0].astype(np.int64)))  # type: ignore[call-arg]


def contingency_matrix(truth: Any, labels: Any, *, sparse: bool = False) -> Any:
    """Count the rows of each class in each cluster.

    Parameters
    ----------
    truth : array-like of shape (n_samples,)
        The class of each row, as numbers or text, lazy or not. Rows with a null class are left out.
    labels : array-like of shape (n_samples,) or Estimator
        The cluster of each row, or a fitted model for its `labels_`. Rows labelled -1 are left out.
    sparse : bool, default=False
        Return a sparse array.

    Returns
    -------
    ndarray or scipy.sparse.csr_array of shape (n_classes, n_clusters)
        The counts, with classes and clusters each in sorted order.

    Examples
    --------
    >>> import daskclust as dc
    >>> dc.metrics.contingency_matrix(["a", "a", "b", "b"], [0, 1, 1, -1]).tolist()
    [[1, 1], [0, 1]]
    """
    from scipy.sparse import csr_array

    found = _agreement(truth, labels, None)
    matrix = csr_array((found.counts, (found.i, found.j)))
    return matrix if sparse else matrix.toarray()


@documented
def pair_counts(truth: Any = None, labels: Any = None, *, table: Any = None) -> PairCounts:
    """Count unordered pairs of rows, by whether they share a cluster and whether they share a class.

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    PairCounts
        `SS`, `SD`, `DS` and `DD`, for the Same or a Different cluster, and then class.
    """
    return _agreement(truth, labels, table).pair_counts()


@documented
def rand_score(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the share of pairs on which labels and classes agree.

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    float
        From 0 to 1. 1 is perfect.
    """
    return _agreement(truth, labels, table).rand()


@documented
def adjusted_rand_score(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the Rand index, corrected so that chance gives 0.

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    float
        1 is perfect, and less than 0 is worse than chance.

    References
    ----------
    .. [1] L. Hubert and P. Arabie, "Comparing partitions", Journal of Classification 2, 1985.

    Examples
    --------
    >>> import daskclust as dc
    >>> dc.metrics.adjusted_rand_score(["a", "a", "b", "b"], [1, 1, 0, 0])
    1.0
    """
    return _agreement(truth, labels, table).adjusted_rand()


@documented
def jaccard_index(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the pairs that are together in both, over those that are together in either.

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    float
        From 0 to 1. 1 is perfect.
    """
    return _agreement(truth, labels, table).jaccard()


@documented
def fowlkes_mallows_score(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the geometric mean of precision and recall over pairs.

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    float
        From 0 to 1. 1 is perfect.
    """
    return _agreement(truth, labels, table).fowlkes_mallows()


@documented
def hubert_gamma(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the correlation, over pairs, of "same cluster" with "same class".

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    float
        From -1 to 1. 1 is perfect.

    Raises
    ------
    DataError
        If there is a single cluster or class, or each row has its own.
    """
    gamma = _agreement(truth, labels, table).hubert_gamma()
    if math.isnan(gamma):
        raise DataError("Hubert's gamma is undefined for a single cluster or class, or when each row has its own.")
    return gamma


@documented
def variation_of_information(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the information that labels and classes do not share.

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    float
        In nats. 0 is perfect.
    """
    return _agreement(truth, labels, table).variation_of_information()


@documented
def normalized_mutual_info_score(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the mutual information over the arithmetic mean of the two entropies.

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    float
        From 0 to 1. 1 is perfect.
    """
    return _agreement(truth, labels, table).normalized_mutual_info()


@documented
def purity(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the share of rows that are in their cluster's commonest class.

    Parameters
    ----------
    $two_labellings

    Returns
    -------
    float
        At most 1. It tends to rise with the number of clusters.
    """
    return _agreement(truth, labels, table).purity()

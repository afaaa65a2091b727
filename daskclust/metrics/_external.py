"""Indices that compare labels with known classes. All are exact, and come from one contingency table.

Both arguments may be arrays or lazy arrays, of numbers or text, and `labels` a fitted model. Rows with a null class
or the label -1 are left out. In their place, `table` takes a classes x clusters matrix of counts.
"""

import math
from typing import Any

import numpy as np

from .._core.errors import DataError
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
    """Count the rows of each class (down, sorted) in each cluster (across, sorted)."""
    from scipy.sparse import csr_array

    found = _agreement(truth, labels, None)
    matrix = csr_array((found.counts, (found.i, found.j)))
    return matrix if sparse else matrix.toarray()


def pair_counts(truth: Any = None, labels: Any = None, *, table: Any = None) -> PairCounts:
    """Count unordered pairs of rows: `SS`, `SD`, `DS` and `DD`, for the Same or a Different cluster, then class."""
    return _agreement(truth, labels, table).pair_counts()


def rand_score(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the share of pairs on which labels and classes agree."""
    return _agreement(truth, labels, table).rand()


def adjusted_rand_score(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the Rand index, corrected so that chance gives 0."""
    return _agreement(truth, labels, table).adjusted_rand()


def jaccard_index(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the pairs that are together in both, over those that are together in either."""
    return _agreement(truth, labels, table).jaccard()


def fowlkes_mallows_score(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the geometric mean of precision and recall over pairs."""
    return _agreement(truth, labels, table).fowlkes_mallows()


def hubert_gamma(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the correlation, over pairs, of "same cluster" with "same class"."""
    gamma = _agreement(truth, labels, table).hubert_gamma()
    if math.isnan(gamma):
        raise DataError("Hubert's gamma is undefined for a single cluster or class, or when each row has its own.")
    return gamma


def variation_of_information(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the information, in nats, that labels and classes do not share. 0 is perfect."""
    return _agreement(truth, labels, table).variation_of_information()


def normalized_mutual_info_score(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the mutual information over the arithmetic mean of the two entropies."""
    return _agreement(truth, labels, table).normalized_mutual_info()


def purity(truth: Any = None, labels: Any = None, *, table: Any = None) -> float:
    """Return the share of rows that are in their cluster's commonest class."""
    return _agreement(truth, labels, table).purity()

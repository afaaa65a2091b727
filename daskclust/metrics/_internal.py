"""Indices that judge labels by the data alone.

`labels` may be an array, a lazy array with any chunks, the name of a column, or a fitted model. With a model,
distances are in its scaled units. Rows labelled -1, and rows with missing features, are left out.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.metric import EUCLIDEAN, MetricName
from .._core.statistic import Algorithm, ask
from .._estimators import parameters
from .._estimators.docstrings import documented
from .._estimators.parameters import Seed
from .._kernels.jit import Array
from .._methods.indices import summary
from .._methods.indices.connectivity import connectivity as _connectivity
from .._methods.indices.labelled import Dispersion, Summarise, calinski_harabasz, davies_bouldin
from .._methods.indices.labelled import explained_variance as _explained_variance
from .._methods.indices.silhouette import Variant
from .._methods.indices.silhouette import silhouette as _silhouette
from .._methods.indices.summary import Index, require_clusters
from .._statistics.assignment import NearestRule
from .._statistics.moments import ClusterMoments
from ._judging import Task, judge


@dataclass(frozen=True)
class Silhouette:
    """The result of `silhouette`.

    Attributes
    ----------
    value : float
        The mean silhouette.
    low, high : float
        Its 95% interval, which has no width if it is exact.
    exact : bool
        Whether `value` is exact, and not an estimate.
    per_cluster, clusters, sizes : ndarray of shape (n_clusters,)
        Each cluster's mean silhouette, label and number of rows.
    rows, labels, scores : ndarray of shape (n_scored,)
        The position, label and silhouette of the rows that were scored, in the input's order.
    """

    value: float
    low: float
    high: float
    exact: bool
    per_cluster: Array = field(repr=False)
    clusters: Array = field(repr=False)
    sizes: Array = field(repr=False)
    rows: Array = field(repr=False)
    labels: Array = field(repr=False)
    scores: Array = field(repr=False)


@documented
def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: MetricName | None = None,
    p: float = 2,
    variant: Variant = "standard",
    sample_size: int | None = None,
    random_state: Seed = 0,
) -> Silhouette:
    """Measure how much nearer rows are to their own cluster than to the next, from -1 to 1, in two reads.

    Parameters
    ----------
    $X
    $labels
    $index_metric
    $p
    variant : {"standard", "centroid", "simplified"}, default="standard"
        "standard" is Rousseeuw's. "centroid" measures the own cluster by its centre, and "simplified" all.
    sample_size : int, default=None
        The rows to score. By default up to 25,000 are scored exactly, and of more, about 12,000 give an estimate.
        The simplified variant, and the squared Euclidean and cosine metrics, are exact at any size.
    $index_seed

    Returns
    -------
    Silhouette
        The mean and its interval, with the values of clusters and of the scored rows. Higher is better.

    References
    ----------
    .. [1] P. J. Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of cluster analysis",
       Journal of Computational and Applied Mathematics 20, 1987.

    Examples
    --------
    >>> import daskclust as dc
    >>> found = dc.metrics.silhouette([[0], [1], [10], [11]], [0, 0, 1, 1])
    >>> round(found.value, 2), found.exact
    (0.9, True)
    """
    parameters.choice("variant", variant, Variant)
    size = None if sample_size is None else parameters.whole("sample_size", sample_size, 2)

    def algorithm(task: Task) -> Algorithm[Any]:
        groups = require_clusters((yield Summarise(task.k)), fewer_than_rows=True)
        return groups.sizes, (yield from _silhouette(groups, task.metric, variant, size, task.seed))[0]

    (sizes, found), names = judge(X, labels, algorithm, metric, p, random_state, needs_means=variant != "standard")
    order, present, index = np.argsort(found.rows), sizes > 0, Index.around(*found[:3])
    clusters = found.per_cluster[present], names[present], sizes[present].astype(np.int64)
    scored = found.rows[order], names[found.labels[order]], found.scores[order]
    return Silhouette(found.value, index.low, index.high, found.exact, *clusters, *scored)


@documented
def silhouette_score(X: Any, labels: Any, **options: Any) -> Index:
    """Return the mean silhouette, from -1 to 1. Higher is better.

    Parameters
    ----------
    $X
    $labels
    **options : dict
        `metric`, `p`, `variant`, `sample_size` and `random_state`, as for `silhouette`.

    Returns
    -------
    Index
        A float that says whether it is `exact`, and has a 95% interval if not.
    """
    found = silhouette(X, labels, **options)
    return Index.around(found.value, found.high - found.value, found.exact)


def _groups(X: Any, labels: Any) -> ClusterMoments:
    return judge(X, labels, lambda task: ask(Summarise(task.k)), needs_means=True, most=np.inf)[0]


@documented
def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """Return the between-cluster over the within-cluster mean square. Exact, in one read.

    Parameters
    ----------
    $X
    $labels

    Returns
    -------
    float
        Higher is better.
    """
    return calinski_harabasz(require_clusters(_groups(X, labels), fewer_than_rows=True))


@documented
def explained_variance(X: Any, labels: Any) -> float:
    """Return the between-cluster share of the total sum of squares. Exact, in one read.

    Parameters
    ----------
    $X
    $labels

    Returns
    -------
    float
        From 0 to 1.
    """
    return _explained_variance(_groups(X, labels))


@documented
def within_cluster_variability(X: Any, labels: Any) -> float:
    """Return the sum of squared distances of rows to their clusters' means. Exact, in one read.

    Parameters
    ----------
    $X
    $labels

    Returns
    -------
    float
        The within-cluster sum of squares.
    """
    return _groups(X, labels).within


@documented
def davies_bouldin_score(X: Any, labels: Any) -> float:
    """Return the mean over clusters of the worst ratio of spread to separation. Exact, in two reads.

    Parameters
    ----------
    $X
    $labels

    Returns
    -------
    float
        At least 0. Lower is better.
    """

    def algorithm(task: Task) -> Algorithm[float]:
        groups = require_clusters((yield Summarise(task.k)), fewer_than_rows=True)
        return davies_bouldin(groups, (yield Dispersion(NearestRule(groups.means, EUCLIDEAN))))

    return float(judge(X, labels, algorithm, needs_means=True)[0])


@documented
def dunn_index(
    X: Any,
    labels: Any,
    inter: summary.Inter = "min",
    intra: summary.Intra = "diameter",
    *,
    metric: MetricName | None = None,
    p: float = 2,
    random_state: Seed = 0,
) -> Index:
    """Return the smallest distance between clusters over the largest within one. Higher is better.

    Parameters
    ----------
    $X
    $labels
    inter : {"min", "centroid", "average"}, default="min"
        The distance between clusters: of their closest pair, of their centres, or the mean over pairs.
    intra : {"diameter", "average", "centroid_sum", "centroid_mean"}, default="diameter"
        The size of a cluster: its farthest pair, the mean over pairs, or the sum or mean of distances to its centre.
    $index_metric
    $p
    $index_seed

    Returns
    -------
    Index
        Past 25,000 rows, averages are estimates and extremes may give an upper bound. Its `kind` says which.
    """
    parameters.choice("inter", inter, summary.Inter)
    parameters.choice("intra", intra, summary.Intra)

    def algorithm(task: Task) -> Algorithm[Index]:
        groups = require_clusters((yield Summarise(task.k)))
        wanted = "average" in (inter, intra), inter == "min" or intra == "diameter"
        found = yield from summary.geometry(
            groups, task.metric, task.seed, *wanted, task.metric if "centroid" in intra else None
        )
        return summary.dunn(found, inter, intra, task.metric)

    return judge(X, labels, algorithm, metric, p, random_state, needs_means="centroid" in inter + intra)[0]


@documented
def connectivity(
    X: Any,
    labels: Any,
    n_neighbors: int = 10,
    *,
    metric: MetricName | None = None,
    p: float = 2,
    sample_size: int | None = None,
    random_state: Seed = 0,
) -> Index:
    """Return the sum over rows of 1 / j for each j-th nearest neighbour in another cluster. Lower is better.

    Parameters
    ----------
    $X
    $labels
    n_neighbors : int, default=10
        The neighbours of each row: at most 1,000, and fewer than the rows.
    $index_metric
    $p
    sample_size : int, default=None
        Past this many rows, the sum is estimated from the true neighbours of about this many. By default, past 25,000
        rows it is estimated from about 1,000.
    $index_seed

    Returns
    -------
    Index
        A float that says whether it is `exact`, and has a 95% interval if not.
    """
    parameters.whole("n_neighbors", n_neighbors, most=1000)
    size = None if sample_size is None else parameters.whole("sample_size", sample_size)

    def algorithm(task: Task) -> Algorithm[Index]:
        groups = require_clusters((yield Summarise(task.k)))
        parameters.whole("n_neighbors", n_neighbors, most=int(groups.sizes.sum()) - 1)
        return Index.around(*(yield from _connectivity(groups, n_neighbors, task.metric, size, task.seed)))

    return judge(X, labels, algorithm, metric, p, random_state, most=np.inf)[0]


class ClusterStats(dict[str, Any]):
    """The result of `cluster_stats`: a dict of indices. fpc's spelling, with dots, works too, and so do attributes.

    Attributes
    ----------
    estimated : dict of str to str
        Maps each entry that is not exact to "estimate", "lower bound" or "upper bound".
    """

    estimated: dict[str, str]

    def __missing__(self, name: str) -> Any:
        if "." not in name:
            raise KeyError(name)
        return self[name.replace(".", "_")]

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __repr__(self) -> str:
        def line(name: str, value: Any) -> str:
            if np.ndim(value) == 2:
                return f"{name:<26}({len(value)} x {len(value)}){mark(name)}"
            text = (
                np.array2string(np.asarray(value), precision=4, threshold=12, max_line_width=200)
                if np.ndim(value)
                else f"{value:.6g}"
            )
            return f"{name:<26}{value if isinstance(value, int) else text}{mark(name)}"

        def mark(name: str) -> str:
            return f"  ({self.estimated[name]})" if name in self.estimated else ""

        return "\n".join(line(*entry) for entry in self.items())


@documented
def cluster_stats(
    X: Any, labels: Any, truth: Any = None, *, metric: MetricName | None = None, p: float = 2, random_state: Seed = 0
) -> ClusterStats:
    """Return the indices of fpc's `cluster.stats` and a few more, in two reads.

    Parameters
    ----------
    $X
    $labels
    truth : array-like of shape (n_samples,) or str, default=None
        Known classes, or the name of their column. They add the external indices.
    $index_metric
    $p
    $index_seed

    Returns
    -------
    ClusterStats
        The indices by name. Print it to see them all. Entries for each cluster are in the order of its `clusters`.
    """

    def algorithm(task: Task) -> Algorithm[Any]:
        return summary.cluster_stats(task.k, task.metric, task.truth, task.seed)

    (table, marks, present), names = judge(X, labels, algorithm, metric, p, random_state, truth)
    stats = ClusterStats({"clusters": names[present]} | table)
    stats.estimated = marks
    return stats

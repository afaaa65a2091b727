"""`AgglomerativeClustering`."""

import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from .._core.jobs import Job
from .._core.metric import MetricName
from .._core.statistic import Algorithm
from .._io.source import Source
from .._kernels.jit import Array
from .._methods.hierarchy import fit as agglomerative
from .._methods.hierarchy.fit import EUCLIDEAN_ONLY, Tree
from .._methods.kmeans import fit as kmeans
from .._statistics.assignment import NearestRule, Rule, Within
from .._statistics.moments import ClusterMoments
from .._transforms.scaling import Scale
from . import applying, parameters
from .base import Clusterer
from .docstrings import documented
from .fitted import fitted_model
from .kmeans import InertiaResults
from .parameters import Seed
from .relational import related_rows
from .run import Run

Linkage = Literal["ward", "single", "complete", "average", "weighted", "centroid", "median"]
Summary = Literal["microclusters", "sample"]

_EXACT_BY_DEFAULT, _DEFAULT_SIZE = 10_000, 1024
_MOST_LEAVES, _MOST_WARD_LEAVES = 32_768, 131_072


@dataclass(frozen=True, eq=False)
class TreeResults(InertiaResults):
    anchors: Array
    leaf_means: Array
    leaf_sizes: Array
    leaf_scatter: Array
    linkage_matrix: Array
    leaf_labels: Array
    n_clusters: int
    n_leaves: int

    @classmethod
    def of_cut(cls, tree: Tree, n_clusters: int | None, threshold: float | None) -> Self:
        groups = agglomerative.cut(tree.matrix, n_clusters, threshold)
        clusters = tree.leaves.grouped(groups)
        order = kmeans.order_of(clusters.means) if clusters.means.size else np.arange(len(clusters.sizes))
        means, sizes, _ = clusters.take(order)
        leaves = tree.anchors, *tree.leaves, tree.matrix, np.argsort(order).astype(np.int32)[groups]
        return cls(sizes, 1, True, means, clusters.within, *leaves, len(order), len(groups))


@documented
@dataclass(repr=False, eq=False)
class AgglomerativeClustering(Clusterer[TreeResults]):
    """Hierarchical clustering of a summary of the rows. Data no larger than the summary gets the exact tree.

    Every row, old or new, gets the cluster of its nearest leaf.

    Parameters
    ----------
    n_clusters : int or None, default=2
        The number of clusters to cut the tree into. It must be None if `distance_threshold` is given.
    distance_threshold : float, default=None
        The height at which to cut the tree. Merges at or above it are not made.
    linkage : {"ward", "single", "complete", "average", "weighted", "centroid", "median"}, default="ward"
        The distance between clusters, as in SciPy. Ward, centroid and median linkage need the Euclidean metric.
    $metric
    $p
    summary : {"microclusters", "sample"}, default="microclusters"
        "microclusters" sums all rows around k-means anchors. "sample" takes rows at random.
    summary_size : int, default=None
        The most leaves: up to 131,072 for Ward linkage, and 32,768 for others. By default up to 10,000 rows are leaves
        themselves, and more are summed into 1,024 leaves, or 8 for each cluster if that is more.
    $scale
    $random_state

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The means of the clusters, in the data's units. With "precomputed" it has no columns.
    inertia_ : float
        The sum of squares about those means, in scaled units. With "precomputed" it is 0.
    n_clusters_ : int
        The number of clusters in the cut.
    linkage_matrix_ : ndarray of shape (n_leaves - 1, 4)
        The tree in SciPy's format, so its last column counts leaves and not rows.
    n_leaves_ : int
        The number of leaves.
    leaf_labels_ : ndarray of shape (n_leaves,)
        The cluster of each leaf.
    leaf_sizes_ : ndarray of shape (n_leaves,)
        The number of rows that each leaf stands for, or their weight.
    leaf_means_ : ndarray of shape (n_leaves, n_features)
        The mean of each leaf's rows, in scaled units.
    leaf_scatter_ : ndarray of shape (n_leaves,)
        The sum of squares of each leaf's rows about that mean.
    anchors_ : ndarray of shape (n_leaves, n_features)
        A row belongs to the leaf of the nearest of these, in scaled units. With "precomputed", numbers of rows.
    n_iter_ : int
        Always 1.
    converged_ : bool
        Always True.
    $fitted

    See Also
    --------
    daskclust.plot.dendrogram : Draw the tree.

    References
    ----------
    .. [1] J. H. Ward, "Hierarchical grouping to optimize an objective function", Journal of the American Statistical
       Association 58(301), 1963.
    .. [2] D. Müllner, "Modern hierarchical, agglomerative clustering algorithms", arXiv:1109.2378, 2011.

    Examples
    --------
    >>> import daskclust as dc
    >>> model = dc.AgglomerativeClustering(2, linkage="single").fit([[0], [1], [5], [20]])
    >>> model.labels_.tolist(), model.cut(distance_threshold=2).labels_.tolist()
    ([0, 0, 0, 1], [0, 0, 1, 2])
    """

    n_clusters: int | None = 2
    _: KW_ONLY
    distance_threshold: float | None = None
    linkage: Linkage = "ward"
    metric: MetricName = "euclidean"
    p: float = 2
    summary: Summary = "microclusters"
    summary_size: int | None = None
    scale: Scale | None = None
    random_state: Seed = None
    inertia_: float = field(init=False)
    linkage_matrix_: Array = field(init=False)
    leaf_sizes_: Array = field(init=False)
    leaf_labels_: Array = field(init=False)
    n_clusters_: int = field(init=False)
    n_leaves_: int = field(init=False)
    _results = TreeResults
    _uses_coreset = False  # A sweep builds a single tree.

    def _check_count(self) -> None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold must be set, and the other None.")
        if self.n_clusters is None:
            parameters.number("distance_threshold", self.distance_threshold)
        else:
            super()._check_count()

    def _check(self, n_features: int) -> None:
        has_features = self._metric.has_features
        parameters.choice("linkage", self.linkage, Linkage)
        parameters.choice("summary", self.summary, Summary)
        if self.linkage in EUCLIDEAN_ONLY and self.metric != "euclidean":
            raise ValueError(
                f"{self.linkage.capitalize()} linkage is defined by means, so it needs metric 'euclidean', not "
                f"{self.metric!r}. Average, complete, single and weighted linkage take any metric."
            )
        size = self._size if has_features else n_features
        parameters.whole("summary_size", size, self._k if has_features else 1)
        if size > (most := _MOST_WARD_LEAVES if self.linkage == "ward" else _MOST_LEAVES):
            raise ValueError(
                f"A summary_size of {size:,} has {size * (size - 1) / 2**28:,.0f} GiB of pairwise distances, too much "
                f"time and memory. The limit for {self.linkage} linkage is {most:,}; every row is labelled regardless."
            )

    @property
    def _size(self) -> int:
        default = min(max(_DEFAULT_SIZE, 8 * self._k), max(_MOST_LEAVES, self._k))
        return default if self.summary_size is None else self.summary_size

    def _sample_size(self, n_features: int) -> int:
        if not self._metric.has_features:
            return 0
        return max(self._size * (1 if self.summary == "sample" else 8), 2 * _EXACT_BY_DEFAULT)

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[TreeResults]:
        if self._metric.has_features:
            sample, size, microclusters = run.sample, self._size, self.summary == "microclusters"
            if self.summary_size is None and sample.complete and len(sample.block) <= _EXACT_BY_DEFAULT:
                size = _EXACT_BY_DEFAULT
            tree = yield from agglomerative.agglomerative(sample, size, microclusters, self.linkage, self._metric, rng)
        else:
            tree = yield from Job(agglomerative.from_matrix, (yield from related_rows(run, self.scale)), self.linkage)
        return TreeResults.of_cut(tree, self.n_clusters, self.distance_threshold)

    def cut(self, n_clusters: int | None = None, distance_threshold: float | None = None) -> Self:
        """Return a fitted copy that is cut elsewhere. No data is read.

        Parameters
        ----------
        n_clusters : int, default=None
            The number of clusters, at most `n_leaves_`. Give either this or `distance_threshold`.
        distance_threshold : float, default=None
            The height of the cut. Merges at or above it are not made.

        Returns
        -------
        AgglomerativeClustering
            A model with the same tree. This one is not changed.
        """
        model, where = fitted_model(self), {"n_clusters": n_clusters, "distance_threshold": distance_threshold}
        other, old = copy.copy(self).set_params(**where), model.results
        other._check_count()
        if other._k > old.n_leaves:
            raise ValueError(f"n_clusters is {n_clusters}, but the tree has only {old.n_leaves} leaves.")
        tree = Tree(old.anchors, ClusterMoments(old.leaf_means, old.leaf_sizes, old.leaf_scatter), old.linkage_matrix)
        results = TreeResults.of_cut(tree, n_clusters, distance_threshold)
        results = results.completed(model.transform, is_weighted=old.cluster_sizes.dtype.kind == "f")
        rule = NearestRule(old.anchors, model.metric, results.leaf_labels)
        other._show(model, results=results, rule=rule, parameters=model.parameters | where)
        if "_labelled" in vars(self):
            is_lazy = isinstance(self._labelled, Source)
            other._labelled = self._labelled if is_lazy else other._by_leaf(self._labelled_leaves)
        return other

    def _rule(self, results: TreeResults) -> Rule:
        return NearestRule(results.anchors, self._metric, results.leaf_labels)

    def _label(self, run: Run) -> Any:
        leaves = replace(self.model_, rule=NearestRule(self.model_.results.anchors, self.model_.metric))
        return self._by_leaf(applying.labels_in_memory(leaves, run))

    def _by_leaf(self, leaves: Any) -> Any:
        """Label rows by their leaves, and keep those so that a cut needs no read."""
        self._labelled_leaves = leaves
        labels = np.append(self.leaf_labels_, np.int32(-1))[np.asarray(leaves)]
        return labels if isinstance(leaves, np.ndarray) else leaves.copy(data=labels)

    def _fit_warning(self) -> str:
        if self.n_clusters_ < self._k:
            return f"Only {self.n_clusters_} of the {self._k} clusters exist: the data has no more distinct rows."
        return super()._fit_warning()

    @documented
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the sum of squares of the rows about the means of the clusters that they are given.

        Parameters
        ----------
        $new_X
        $y
        $sample_weight

        Returns
        -------
        float
            In scaled units. Higher is better.

        Raises
        ------
        ValueError
            If the metric is "precomputed", which gives no means.
        """
        model = fitted_model(self)
        if not model.metric.has_features:
            raise ValueError("With metric 'precomputed' there are no means to score against.")
        within = Within(model.rule, NearestRule(model.results.scaled_centers))
        return -float(applying.read(model, X, within, sample_weight).cost)

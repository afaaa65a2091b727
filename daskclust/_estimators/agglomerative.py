"""`AgglomerativeClustering`."""

import copy
from typing import Any, Self

import numpy as np

from .._core.statistic import Algorithm
from .._io.source import Source
from .._kernels.linkage import LINKAGES
from .._methods.hierarchy import fit as agglomerative
from .._methods.hierarchy.fit import EUCLIDEAN_ONLY, Tree
from .._methods.kmeans import fit as kmeans
from .._statistics.assignment import NearestRule, Within
from .._statistics.moments import ClusterMoments
from . import parameters
from .base import Clusterer, Fitted
from .relational import checked_distance, related_rows
from .run import Run

_EXACT_BY_DEFAULT, _DEFAULT_SIZE = 10_000, 1024
_MOST_LEAVES, _MOST_WARD_LEAVES = 32_768, 131_072


class AgglomerativeClustering(Clusterer):
    """Hierarchical clustering of a summary of the rows. Data no larger than the summary gets the exact tree.

    Parameters
    ----------
    n_clusters, distance_threshold
        Where to cut the tree. One of the two must be None. Merges at or above the threshold are not made.
    linkage
        `"ward"`, `"single"`, `"complete"`, `"average"`, `"weighted"`, `"centroid"` or `"median"`.
    metric, p
        As for `KMedoids`. Ward, centroid and median linkage need `"euclidean"`.
    summary
        `"microclusters"` sums all rows around k-means anchors. `"sample"` takes rows at random.
    summary_size
        The most leaves. By default up to 10,000 rows are leaves themselves, and more are summed into 1,024
        leaves, or 8 for each cluster if that is more.
    scale, random_state
        As for `KMeans`.

    Attributes
    ----------
    linkage_matrix_ : array of shape (n_leaves - 1, 4)
        In SciPy's format, so its last column counts leaves. `leaf_sizes_` has their rows.
    leaf_labels_ : array of shape (n_leaves,)
        The cluster of each leaf. A row belongs to the leaf of the nearest of `anchors_` (in scaled units).
    cluster_centers_ : array of shape (n_clusters_, n_features)
        The means of the clusters.
    inertia_ : float
        The sum of squares about those means, in scaled units.

    Examples
    --------
    >>> import daskclust as dc
    >>> model = dc.AgglomerativeClustering(2, linkage="single").fit([[0], [1], [5], [20]])
    >>> model.labels_.tolist(), model.cut(distance_threshold=2).labels_.tolist()
    ([0, 0, 0, 1], [0, 0, 1, 2])
    """

    _uses_coreset = False  # A sweep builds a single tree.

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        distance_threshold: float | None = None,
        linkage: str = "ward",
        metric: str = "euclidean",
        p: float = 2,
        summary: str = "microclusters",
        summary_size: int | None = None,
        scale: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.distance_threshold = distance_threshold
        self.linkage = linkage
        self.metric = metric
        self.p = p
        self.summary = summary
        self.summary_size = summary_size
        self.scale = scale
        self.random_state = random_state

    @property
    def _k(self) -> int:
        return self.n_clusters or 1

    def _check_count(self) -> None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold must be set, and the other None.")
        if self.n_clusters is None:
            parameters.number("distance_threshold", self.distance_threshold)
        else:
            super()._check_count()

    def _check(self, n_features: int) -> None:
        checked_distance(self.metric, self.p)
        parameters.choice("linkage", self.linkage, LINKAGES)
        parameters.choice("summary", self.summary, ("microclusters", "sample"))
        if self.linkage in EUCLIDEAN_ONLY and self.metric != "euclidean":
            raise ValueError(
                f"{self.linkage.capitalize()} linkage is defined by means, so it needs metric 'euclidean', not "
                f"{self.metric!r}. Average, complete, single and weighted linkage take any metric."
            )
        size = n_features if self.metric == "precomputed" else self._size
        parameters.whole("summary_size", size, 1 if self.metric == "precomputed" else self._k)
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
        if self.metric == "precomputed":
            return 0
        return max(self._size * (1 if self.summary == "sample" else 8), 2 * _EXACT_BY_DEFAULT)

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[Fitted]:
        if self.metric == "precomputed":
            tree = agglomerative.from_matrix((yield from related_rows(run, self.scale)), self.linkage)
        else:
            sample, size = run.sample, self._size
            if self.summary_size is None and sample.complete and len(sample.block) <= _EXACT_BY_DEFAULT:
                size = _EXACT_BY_DEFAULT
            microclusters = self.summary == "microclusters"
            tree = yield from agglomerative.agglomerative(
                sample, size, microclusters, self.linkage, self._distance, rng
            )
        names = "anchors_", "leaf_sizes_", "leaf_means_", "leaf_scatter_"
        return (
            dict(zip(names, (tree.anchors, tree.leaves.sizes, tree.leaves.means, tree.leaves.scatter)))
            | {"linkage_matrix_": tree.matrix, "n_iter_": 1, "converged_": True}
            | self._cut(tree)
        )

    def _cut(self, tree: Tree) -> Fitted:
        leaves = tree.leaves
        groups = agglomerative.cut(tree.matrix, self.n_clusters, self.distance_threshold)
        centres = leaves.grouped(groups).means
        order = kmeans.order_of(centres) if centres.shape[1] else np.arange(len(centres))
        inertia = leaves.scatter.sum() + leaves.sizes @ np.square(leaves.means - centres[groups]).sum(axis=1)
        return {
            "leaf_labels_": np.argsort(order).astype(np.int32)[groups],
            "scaled_centers_": centres[order],
            "cluster_sizes_": np.bincount(groups, leaves.sizes)[order],
            "inertia_": float(inertia),
            "n_clusters_": len(centres),
            "n_leaves_": len(groups),
        }

    def cut(self, n_clusters: int | None = None, distance_threshold: float | None = None) -> Self:
        """Return a fitted copy that is cut elsewhere. No data is read."""
        other = copy.copy(self._fitted()).set_params(n_clusters=n_clusters, distance_threshold=distance_threshold)
        other._check_count()
        if other._k > self.n_leaves_:
            raise ValueError(f"n_clusters is {n_clusters}, but the tree has only {self.n_leaves_} leaves.")
        leaves = ClusterMoments(self.leaf_means_, self.leaf_sizes_, self.leaf_scatter_)
        for name, value in other._cut(Tree(self.anchors_, leaves, self.linkage_matrix_)).items():
            setattr(other, name, value)
        other.cluster_sizes_ = other.cluster_sizes_.astype(self.cluster_sizes_.dtype)
        other.cluster_centers_ = self._space.backward(other.scaled_centers_).copy()
        if "_labelled_leaves" in vars(self):
            other._label(self._labelled_leaves)
        return other

    @property
    def _rule(self) -> NearestRule:
        return NearestRule(self.anchors_, self._distance, self.leaf_labels_)

    def _label_fitted_rows(self, run: Run) -> None:
        self._label(self._nearest(run, NearestRule(self.anchors_, self._distance)) if run.source.eager else run.source)

    def _label(self, leaves: Any) -> None:
        """Keep each row's leaf, or the lazy source, so that a cut needs no read."""
        self._labelled = self._labelled_leaves = leaves
        if not isinstance(leaves, Source):
            labels = np.append(self.leaf_labels_, np.int32(-1))[np.asarray(leaves)]
            self._labelled = labels if isinstance(leaves, np.ndarray) else leaves.copy(data=labels)

    def _fit_warning(self) -> str:
        if self.n_clusters_ < self._k:
            return f"Only {self.n_clusters_} of the {self._k} clusters exist: the data has no more distinct rows."
        return super()._fit_warning()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the sum of squares of the rows about the means of the clusters that they are given."""
        if self.metric == "precomputed":
            raise ValueError("With metric 'precomputed' there are no means to score against.")
        return -float(
            self._read(X, Within(self._fitted()._rule, NearestRule(self.scaled_centers_)), sample_weight).cost
        )

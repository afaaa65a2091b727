"""Agglomerative clustering of a summary: the rows themselves, a sample, or microclusters around k-means anchors."""

from typing import NamedTuple

import numpy as np

from ..._core.archive import record
from ..._core.block import Block
from ..._core.jobs import Job, on_sample, solve
from ..._core.metric import Metric
from ..._core.statistic import Algorithm, ask
from ..._kernels.jit import Array
from ..._kernels.linkage import components, linkage_matrix
from ..._kernels.metric import Squared
from ..._kernels.pairwise import pairwise
from ..._kernels.rows import normalize
from ..._statistics.assignment import NearestRule, Within
from ..._statistics.moments import ClusterMoments
from ..._statistics.sampling import Sample, thin
from ..kmeans.coreset import coreset
from ..kmeans.lloyd import lloyd, mean_centres
from ..kmeans.split_merge import seeds
from .merging import merges, ward_merges

EUCLIDEAN_ONLY = ("ward", "centroid", "median")


@record
class Tree(NamedTuple):
    anchors: Array  # A row belongs to the leaf of its nearest anchor.
    leaves: ClusterMoments
    matrix: Array


def agglomerative(
    sample: Sample, size: int, microclusters: bool, linkage: str, metric: Metric, rng: np.random.Generator
) -> Algorithm[Tree]:
    links_rows = not microclusters or (sample.complete and len(sample.block) <= size)
    if links_rows:
        block, linked = sample.block, thin(sample.block, size, rng)
        anchors = linked.values.astype(np.float64)
    else:
        block = yield from coreset(sample, min(size, 32), metric.normalizes, rng)
        anchors = yield from Job(_anchors, block, size, metric.normalizes, rng=rng)
    sums = Within(NearestRule(anchors, metric), NearestRule(anchors))
    n_points = len(anchors) if links_rows else size
    leaves = (yield from (on_sample(block, n_points, ask, sums) if sample.complete else ask(sums))).moments
    if links_rows:
        points = ClusterMoments.of_points(anchors, linked.weights_or_ones)
    else:
        if not leaves.sizes.all():  # Otherwise the labels that the pass found still hold.
            anchors, leaves = anchors[leaves.sizes > 0], leaves.take(leaves.sizes > 0)
        points = leaves
    return Tree(anchors, leaves, (yield from Job(link, points, linkage, metric)))


def _anchors(sample: Block, size: int, normalizes: bool, rng: np.random.Generator) -> Array:
    rough = solve(lloyd(seeds(sample, min(size, len(sample)), rng), 0, 0), sample, size).clusters
    return mean_centres(rough, normalizes)[rough.sizes > 0]


def link(leaves: ClusterMoments, linkage: str, metric: Metric) -> Array:
    """Return SciPy's linkage matrix of weighted leaves."""
    if linkage == "ward":
        pairs, costs = ward_merges(leaves.means, leaves.sizes)
        return linkage_matrix(pairs, np.sqrt(2 * costs))
    means, spread = leaves.means, np.zeros(len(leaves.sizes))
    if linkage in ("average", "weighted") and isinstance(metric.kernel, Squared):
        # The mean squared distance between two leaves' members is known exactly.
        spread = leaves.scatter / leaves.sizes
    elif metric.normalizes:
        means = normalize(means)
    is_squared = linkage in EUCLIDEAN_ONLY

    def rows(start: int, stop: int) -> Array:
        computed = pairwise(means[start:stop], means[start:], metric.kernel)
        if spread.any():
            computed += spread[start:stop, None] + spread[start:]
        return computed if is_squared else metric.finish(computed)

    pairs, heights = merges(rows, leaves.sizes, linkage)
    return linkage_matrix(pairs, np.sqrt(heights) if is_squared else heights)


def from_matrix(block: Block, linkage: str) -> Tree:
    """Link the rows of a precomputed matrix. Their anchors are their row numbers, and they have no means."""
    numbers, sizes = np.asarray(block.rows), block.weights_or_ones
    pairs, heights = merges(lambda start, stop: block.values[start:stop].take(numbers[start:], 1), sizes, linkage)
    return Tree(numbers, ClusterMoments.of_points(np.empty((len(block), 0)), sizes), linkage_matrix(pairs, heights))


def cut(matrix: Array, n_clusters: int | None, threshold: float | None) -> Array:
    """Return the group of each leaf. By distance, a merge counts if it and all beneath it are below the threshold."""
    n, sides = len(matrix) + 1, matrix[:, :2].astype(np.int64)
    if n_clusters is not None:
        merged = np.arange(max(n - n_clusters, 0))
    else:
        highest = np.concatenate([np.zeros(n), matrix[:, 2]])
        for step in range(n - 1) if (np.diff(matrix[:, 2]) < 0).any() else ():
            highest[n + step] = max(highest[n + step], *highest[sides[step]])
        merged = np.flatnonzero(highest[n:] < threshold)
    pairs = np.column_stack([sides[merged].ravel(), np.repeat(n + merged, 2)])
    return components(pairs, 2 * n - 1)[:n]

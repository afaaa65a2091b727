"""Agglomerative clustering of a summary: the rows themselves, a sample, or microclusters around k-means anchors."""

from typing import NamedTuple

import numpy as np

from ..._core.block import Block
from ..._core.memory import solve
from ..._core.metric import Metric
from ..._core.statistic import Algorithm
from ..._kernels.jit import Array
from ..._kernels.linkage import components, linkage_matrix
from ..._kernels.metric import Squared
from ..._kernels.pairwise import pairwise
from ..._kernels.rows import normalize
from ..._statistics.assignment import NearestRule, Within
from ..._statistics.sampling import Sample, thin
from ..kmeans.fit import coreset
from ..kmeans.lloyd import lloyd, mean_centres
from ..kmeans.split_merge import seeds
from .merging import merges, ward_merges

EUCLIDEAN_ONLY = ("ward", "centroid", "median")


class Leaves(NamedTuple):
    """A row belongs to the leaf of its nearest anchor."""

    anchors: Array
    sizes: Array
    means: Array
    scatter: Array  # the sum of squares about the mean


class Tree(NamedTuple):
    leaves: Leaves
    matrix: Array


def agglomerative(
    sample: Sample, size: int, microclusters: bool, linkage: str, distance: Metric, rng: np.random.Generator
) -> Algorithm[Tree]:
    block, unit = sample.block, distance.name == "cosine"
    is_exact = sample.complete and len(block) <= size
    if is_exact or not microclusters:
        block = thin(block, size, rng)
        anchors = block.values.astype(np.float64)
        summing = _leaves(anchors, distance)
        leaves = solve(summing, sample.block, len(anchors)) if sample.complete else (yield from summing)
        return Tree(
            leaves, link(Leaves(anchors, block.weights_or_ones, anchors, np.zeros(len(anchors))), linkage, distance)
        )
    block = yield from coreset(sample, min(size, 32), unit, rng)
    rough = solve(lloyd(seeds(block, min(size, len(block)), rng), 0, 0), block, size).clusters
    summing = _leaves(mean_centres(rough, unit)[rough.weights > 0], distance)
    leaves = solve(summing, block, size) if sample.complete else (yield from summing)
    if not leaves.sizes.all():
        leaves = Leaves._make(array[leaves.sizes > 0] for array in leaves)
    return Tree(leaves, link(leaves, linkage, distance))


def _leaves(anchors: Array, distance: Metric) -> Algorithm[Leaves]:
    clusters = yield Within(NearestRule(anchors, distance), anchors)
    return Leaves(anchors, clusters.weights, clusters.means, clusters.scatter)


def link(leaves: Leaves, linkage: str, distance: Metric) -> Array:
    """Return SciPy's linkage matrix of weighted leaves."""
    if linkage == "ward":
        pairs, costs = ward_merges(leaves.means, leaves.sizes)
        return linkage_matrix(pairs, np.sqrt(2 * costs))
    means, spread = leaves.means, np.zeros(len(leaves.sizes))
    if linkage in ("average", "weighted") and isinstance(distance.metric, Squared):
        # The mean squared distance between two leaves' members is known exactly.
        spread = leaves.scatter / leaves.sizes
    elif distance.name == "cosine":
        means = normalize(means)
    is_squared = linkage in EUCLIDEAN_ONLY

    def rows(start: int, stop: int) -> Array:
        computed = pairwise(means[start:stop], means[start:], distance.metric)
        if spread.any():
            computed += spread[start:stop, None] + spread[start:]
        return computed if is_squared else distance.finish(computed)

    pairs, heights = merges(rows, leaves.sizes, linkage)
    return linkage_matrix(pairs, np.sqrt(heights) if is_squared else heights)


def from_matrix(block: Block, linkage: str) -> Tree:
    """Link the rows of a precomputed matrix. Their anchors are their row numbers, and they have no means."""
    numbers, n = np.asarray(block.rows), len(block)
    matrix = linkage_matrix(
        *merges(lambda start, stop: block.values[start:stop].take(numbers[start:], 1), block.weights_or_ones, linkage)
    )
    return Tree(Leaves(numbers, block.weights_or_ones, np.empty((n, 0)), np.zeros(n)), matrix)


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

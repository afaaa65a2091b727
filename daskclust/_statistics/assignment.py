"""Statistics of rows and their nearest centres."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.block import Block
from .._core.metric import Metric
from .._core.statistic import Algorithm, Summed
from .._kernels.jit import Array
from .._kernels.metric import KernelMetric, Squared
from .._kernels.nearest import COST, WEIGHT, Search
from .sampling import Draw, Lowest, Sample, redraw_if_short, with_key_cutoff


@dataclass(frozen=True, eq=False)
class NearestRule:
    """A fitted model as workers see it: a row belongs to its nearest anchor, or to that anchor's group.

    Where rows are precomputed distances, the anchors are the numbers of their columns.
    """

    anchors: Array
    distance: Metric
    groups: Array | None = None

    @cached_property
    def search(self) -> Search:
        return Search(self.anchors, self.distance.metric)

    def labels(self, values: Array) -> Array:
        is_given = self.distance.name == "precomputed"
        labels = self.distances(values).argmin(axis=1) if is_given else self.search.labels(values)
        return labels if self.groups is None else self.groups.take(labels)

    def nearest(self, values: Array) -> tuple[Array, Array]:
        """Return each row's anchor, and its distance."""
        if self.distance.name == "precomputed":
            distances = self.distances(values)
            return distances.argmin(axis=1), distances.min(axis=1)
        labels, computed = self.search.nearest(values)
        return labels, self.distance.finish(computed)

    def distances(self, values: Array) -> Array:
        return self.distance.to(self.anchors, values.dtype)(values)


@dataclass(frozen=True, eq=False, kw_only=True)
class Centred:
    """The part of a statistic that finds nearest centres."""

    centres: Array
    metric: KernelMetric = Squared()  # noqa: RUF009 (a named tuple is immutable)

    @cached_property
    def search(self) -> Search:
        return Search(self.centres, self.metric)


class Clusters(NamedTuple):
    """For each centre, weighted sums over the rows nearest to it."""

    centres: Array
    weights: Array
    costs: Array  # of distances
    residual_sums: Array  # of (row - centre)

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    @property
    def scatter(self) -> Array:
        """The sum of squares of each cluster about its mean, if the costs are squared distances."""
        explained = np.square(self.residual_sums).sum(axis=1) / np.where(self.weights > 0, self.weights, 1)
        return np.maximum(self.costs - explained, 0)

    @property
    def means(self) -> Array:
        """The mean of each cluster, or the centre of an empty one."""
        return self.centres + self.residual_sums / np.where(self.weights > 0, self.weights, 1)[:, None]


@dataclass(frozen=True, eq=False)
class Assign(Centred, Summed):
    def tally(self, block: Block) -> tuple[Array, Array]:
        labels, sums = self.search.tally(block.values, block.weights)
        block.notes["nearest"] = self.centres, labels
        return labels, sums

    def compute(self, block: Block) -> Array:
        return self.tally(block)[1]

    def finish(self, merged: Array) -> Clusters:
        return Clusters(self.centres, merged[:, WEIGHT], merged[:, COST], merged[:, : self.centres.shape[1]])


@dataclass(frozen=True, eq=False)
class Within(Summed):
    """Sums of squares about `centres`, of the rows that `rule` gives to each."""

    rule: Any
    centres: Array

    @cached_property
    def _assign(self) -> Assign:
        return Assign(centres=self.centres)

    def compute(self, block: Block) -> Array:
        labels = self.rule.labels(block.values)
        if getattr(self.rule, "anchors", None) is self.centres:
            block.notes["nearest"] = self.centres, labels
        return self._assign.search.tally(block.values, block.weights, labels)[1]

    def finish(self, merged: Array) -> Clusters:
        return self._assign.finish(merged)


@dataclass(frozen=True, eq=False)
class Costs(Summed):
    """For each anchor, the weight of its rows and the sum of their distances."""

    rule: NearestRule

    def compute(self, block: Block) -> Array:
        labels, distances = self.rule.nearest(block.values)
        k, weights = len(self.rule.anchors), block.weights_or_ones
        return np.array([np.bincount(labels, weights, k), np.bincount(labels, weights * distances, k)])


def group_means(points: Array, weights: Array, groups: Array) -> Array:
    """Return the weighted mean of the points in each of the groups 0, 1, ..., which keeps equal values exact."""
    means, totals = points[np.unique(groups, return_index=True)[1]], np.bincount(groups, weights)
    np.add.at(means, groups, (points - means[groups]) * (weights / np.where(totals > 0, totals, 1)[groups])[:, None])
    return means


@dataclass(frozen=True, eq=False)
class Farthest(Centred, Lowest):
    """The rows that are farthest from their centres. Their keys are minus that distance."""

    def keys(self, block: Block) -> Array:
        return -self.search.nearest(block.values)[1]


@dataclass(frozen=True, eq=False)
class Sensitivity(Centred, Draw):
    """A sample that favours the rows that could matter most to any clustering (Bachem, Lucic and Krause, 2017).

    A row's importance is its share of the cost, plus 1 / (k x the weight of its cluster).
    """

    per_cost: float
    per_cluster: Array

    def importance(self, block: Block) -> Array:
        labels, distances = self.search.nearest(block.values)
        distances *= self.per_cost
        distances += self.per_cluster.take(labels)
        return distances


def sensitivity_sample(uniform: Block, clusters: Clusters, seed: int) -> Algorithm[Sample]:
    """Draw as many rows as a uniform sample has, given a rough clustering of that sample."""
    weights = clusters.weights
    per_cluster = 1 / (len(weights) * np.maximum(weights, weights[weights > 0].min()))
    # If the sample fits exactly, any row off its centre is one that the sample missed.
    per_cost = 1 / max(clusters.cost, 1e-20 * float(np.square(clusters.centres).max() or 1))
    plain = Sensitivity(len(uniform) + 1, seed, per_cost, per_cluster, centres=clusters.centres)

    def total() -> float:  # No row is drawn twice, so the highest scores count for less.
        scores = uniform.weights_or_ones * plain.importance(uniform)
        return float(np.minimum(scores, np.quantile(scores, 0.9)).sum())

    draw = with_key_cutoff(plain, uniform.rows[-1], uniform.values.shape[1], total)
    return (yield from redraw_if_short(draw, (yield draw)))

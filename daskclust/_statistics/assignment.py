"""Statistics of rows and their nearest centres."""

from abc import abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core.archive import record
from .._core.block import Block
from .._core.metric import SQUARED_EUCLIDEAN, Metric
from .._core.statistic import Statistic, Summed
from .._kernels.jit import Array
from .._kernels.nearest import COST, WEIGHT, Search
from .lowest import Lowest
from .moments import ClusterMoments, or_one


class Rule(Protocol):
    """What gives transformed rows their clusters. It is all that workers see of a fitted model."""

    @property
    def anchors(self) -> Array:
        """The points that it compares rows with."""

    def labels(self, values: Array) -> Array: ...


class Caching:
    """A dataclass that leaves out of its pickles whatever it has derived from its fields."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True, eq=False)
class NearestRule(Caching):
    """A row belongs to its nearest anchor, or to that anchor's group."""

    anchors: Array
    metric: Metric = SQUARED_EUCLIDEAN
    groups: Array | None = None

    @cached_property
    def search(self) -> Search:
        return Search(self.anchors, self.metric.kernel)

    def labels(self, values: Array) -> Array:
        labels = self.search.labels(values) if self.metric.has_features else self.distances(values).argmin(axis=1)
        return labels if self.groups is None else self.groups.take(labels)

    def nearest(self, values: Array) -> tuple[Array, Array]:
        """Return each row's anchor, and its distance."""
        if not self.metric.has_features:
            distances = self.distances(values)
            return distances.argmin(axis=1), distances.min(axis=1)
        labels, computed = self.search.nearest(values)
        return labels, self.metric.finish(computed)

    def distances(self, values: Array) -> Array:
        """Return the rows x anchors distances."""
        return self.metric.to(self.anchors, values.dtype)(values)

    def distances_to(self, values: Array, labels: Array) -> Array:
        """Return each row's distance to the anchor that `labels` gives it."""
        return self.metric.finish(self.search.distances(values, labels))


@record
class Clusters(NamedTuple):
    """For each centre, weighted sums over its rows. They are taken about the centre, so that they do not cancel."""

    centres: Array
    sizes: Array
    costs: Array  # of distances
    residual_sums: Array  # of (row - centre)

    @classmethod
    def of(cls, centres: Array, sums: Array) -> "Clusters":
        """Name the columns of a kernel's sums."""
        return cls(centres, sums[:, WEIGHT], sums[:, COST], sums[:, : centres.shape[1]])

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    @property
    def has_empty(self) -> bool:
        return int(np.count_nonzero(self.sizes)) < len(self.sizes)

    @property
    def means(self) -> Array:
        """The mean of each cluster, or the centre of an empty one."""
        return self.centres + self.residual_sums / or_one(self.sizes)[:, None]

    @property
    def moments(self) -> ClusterMoments:
        """The clusters' moments, if the costs are squared distances."""
        explained = np.square(self.residual_sums).sum(axis=1) / or_one(self.sizes)
        return ClusterMoments(self.means, self.sizes, np.maximum(self.costs - explained, 0))


class Labelling(Statistic[Any]):
    """A statistic that labels each row by its `rule` on the way to its result."""

    rule: Any

    @abstractmethod
    def with_labels(self, block: Block) -> tuple[Any, Array]: ...

    def compute(self, block: Block) -> Any:
        return self.with_labels(block)[0]


@dataclass(frozen=True, eq=False)
class KeepLabels(Statistic[tuple[Any, list[Array]]]):
    """A statistic's result, and the labels that it found. They grow with the rows, so this is for rows in memory."""

    inner: Labelling

    @property
    def title(self) -> str:
        return self.inner.title

    def compute(self, block: Block) -> tuple[Any, list[Array]]:
        result, labels = self.inner.with_labels(block)
        return result, [labels]

    def merge(self, a: tuple[Any, list[Array]], b: tuple[Any, list[Array]]) -> tuple[Any, list[Array]]:
        return self.inner.merge(a[0], b[0]), a[1] + b[1]

    def finish(self, merged: tuple[Any, list[Array]]) -> tuple[Any, list[Array]]:
        return self.inner.finish(merged[0]), merged[1]


@dataclass(frozen=True, eq=False)
class Assign(Labelling, Summed):
    """The `Clusters` of the rows that are nearest each of the rule's anchors. Costs are the kernel's, with no root."""

    rule: NearestRule

    def with_labels(self, block: Block) -> tuple[Array, Array]:
        labels, sums = self.rule.search.tally(block.values, block.weights)
        return sums, labels

    def finish(self, merged: Array) -> Clusters:
        return Clusters.of(self.rule.anchors, merged)


@dataclass(frozen=True, eq=False)
class Within(Labelling, Summed):
    """The `Clusters` of the rows that `rule` gives to each centre, with squared distances whatever its metric."""

    rule: Rule
    centres: NearestRule

    def with_labels(self, block: Block) -> tuple[Array, Array]:
        labels = self.rule.labels(block.values)
        return self.centres.search.tally(block.values, block.weights, labels)[1], labels

    def finish(self, merged: Array) -> Clusters:
        return Clusters.of(self.centres.anchors, merged)


@dataclass(frozen=True, eq=False)
class Costs(Summed):
    """For each anchor, the weight of its rows and the sum of their distances."""

    rule: NearestRule

    def compute(self, block: Block) -> Array:
        labels, distances = self.rule.nearest(block.values)
        k, weights = len(self.rule.anchors), block.weights_or_ones
        return np.array([np.bincount(labels, weights, k), np.bincount(labels, weights * distances, k)])


@dataclass(frozen=True, eq=False)
class Farthest(Lowest):
    """The rows that are farthest from their anchors. Their keys are minus that distance."""

    rule: NearestRule

    def keys(self, block: Block) -> tuple[Array, None]:
        return -self.rule.nearest(block.values)[1], None


@dataclass(frozen=True, eq=False)
class Exemplars(Lowest):
    """The rows that `rule` gives to each cluster, which are nearest its centre. Their keys are the distances."""

    rule: Rule
    centres: NearestRule

    def keys(self, block: Block) -> tuple[Array, Array]:
        labels = self.rule.labels(block.values)
        return self.centres.distances_to(block.values, labels), labels

"""Giving rows their clusters, and the statistics that only need those."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.block import Block
from ..._core.metric import EUCLIDEAN, Metric
from ..._core.statistic import Algorithm, R, Statistic, Summed, mapped
from ..._kernels.jit import Array
from ..._kernels.rows import normalize
from ..._statistics.assignment import Clusters, NearestRule, Rule
from ..._statistics.moments import ClusterMoments
from ..._transforms.chain import Transform
from .contingency import factorise

CLUSTER, LABELS, TRUTH = "\0cluster", "labels", "truth"


@dataclass(frozen=True, eq=False)
class ByRule:
    """Labels from a model. `transform` is given if the model's differs from the one that is measured in."""

    rule: Rule
    names: Array  # what the user calls clusters 0 to k - 1
    transform: Transform | None = None

    def __call__(self, block: Block) -> Array:
        return self.rule.labels(block.values if self.transform is None else self.transform.forward(block.unscaled))


@dataclass(frozen=True, eq=False)
class ByExtra:
    """Labels that come with the rows. Those that are not among the sorted `names` become -1."""

    extra: str
    names: Array

    def __call__(self, block: Block) -> Array:
        codes, values = factorise(block.extras[self.extra])
        at = np.minimum(np.searchsorted(self.names, values), len(self.names) - 1)
        return np.append(np.where(self.names[at] == values, at, -1), -1).astype(np.int32).take(codes)


@dataclass(frozen=True, eq=False)
class Names(Statistic[Array]):
    """The distinct labels in an extra."""

    extra: str

    def compute(self, block: Block) -> Array:
        return label_names(block.extras[self.extra])

    def merge(self, a: Array, b: Array) -> Array:
        return np.union1d(a, b) if len(a) and len(b) else a if len(a) else b


def label_names(labels: Any) -> Array:
    codes, values = factorise(labels)
    values = values[np.bincount(codes[codes >= 0], minlength=len(values)) > 0]
    return np.sort(values[values != -1])


@dataclass(frozen=True, eq=False)
class _WithClusters:
    """Keeps the rows that have a cluster. Each counts once, whatever its weight."""

    labeller: ByRule | ByExtra

    def __call__(self, block: Block) -> Block:
        labels = self.labeller(block)
        block = Block(block.values, block.rows, None, block.extras | {CLUSTER: labels}, block.raw, block.transform)
        return block[np.flatnonzero(labels >= 0)] if labels.min() < 0 else block


def labelled(labeller: ByRule | ByExtra, algorithm: Algorithm[R]) -> Algorithm[R]:
    return mapped(_WithClusters(labeller), algorithm)


def explained_variance(groups: ClusterMoments) -> float:
    return groups.between / (groups.between + groups.within) if groups.between else 0.0


def calinski_harabasz(groups: ClusterMoments) -> float:
    n, k = groups.sizes.sum(), np.count_nonzero(groups.sizes)
    return float(groups.between * (n - k) / (groups.within * (k - 1))) if groups.within else 1.0  # As scikit-learn.


def centres_of(groups: ClusterMoments, metric: Metric) -> Array:
    return normalize(groups.means) if metric.normalizes else groups.means


@dataclass(frozen=True)
class Summarise(Statistic[ClusterMoments]):
    k: int

    def compute(self, block: Block) -> ClusterMoments:
        labels, some = block.extras[CLUSTER], np.zeros(self.k, np.int64)
        some[labels] = np.arange(len(labels))  # Sums about one of a cluster's own rows do not cancel.
        about = NearestRule(block.values[some].astype(np.float64))
        return Clusters.of(about.anchors, about.search.tally(block.values, None, labels)[1]).moments

    def merge(self, a: ClusterMoments, b: ClusterMoments) -> ClusterMoments:
        return a.merge(b)


@dataclass(frozen=True, eq=False)
class Dispersion(Summed):
    """The sum of each cluster's distances to its centre."""

    centres: NearestRule

    def compute(self, block: Block) -> Array:
        labels = block.extras[CLUSTER]
        return np.bincount(labels, self.centres.distances_to(block.values, labels), len(self.centres.anchors))


def davies_bouldin(groups: ClusterMoments, dispersion: Array) -> float:
    present = groups.sizes > 0
    radii, means = dispersion[present] / groups.sizes[present], groups.means[present]
    gaps = EUCLIDEAN.to(means, np.float64)(means)
    return float(((radii[:, None] + radii) / np.where(gaps > 0, gaps, np.inf)).max(axis=1).mean())


@dataclass(frozen=True, eq=False)
class ColumnScatter(Summed):
    """For each cluster: its rows, and the sum and sum of squares of one raw column about `origin`."""

    k: int
    column: int
    origin: float

    def compute(self, block: Block) -> Array:
        x = block.unscaled[:, self.column].astype(np.float64) - self.origin
        return np.array([np.bincount(block.extras[CLUSTER], weights, self.k) for weights in (None, x, x * x)])

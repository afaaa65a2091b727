"""Means and scatter: of each column, and of each cluster. Both merge by the update of Chan, Golub and LeVeque."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.archive import record
from .._core.block import Block
from .._core.statistic import Statistic
from .._kernels.jit import Array
from .._kernels.rows import moments


@record
class ColumnMoments(NamedTuple):
    weight: float
    mean: Array
    scatter: Array  # weighted sum of squared deviations
    low: Array
    high: Array

    @property
    def variance(self) -> Array:
        return self.scatter / self.weight

    @property
    def varies(self) -> Array:
        """Which columns are not constant. One that differs only by float64 rounding is."""
        return (self.high - self.low > 4 * np.spacing(np.abs(self.mean))) & (self.scatter > 0)


@dataclass(frozen=True)
class Moments(Statistic[ColumnMoments]):
    def compute(self, block: Block) -> ColumnMoments:
        return ColumnMoments(*moments(block.values, block.weights))

    def merge(self, a: ColumnMoments, b: ColumnMoments) -> ColumnMoments:
        weight, gap = a.weight + b.weight, b.mean - a.mean
        share = b.weight / weight
        scatter = a.scatter + b.scatter + gap * gap * (a.weight * share)
        return ColumnMoments(
            weight, a.mean + gap * share, scatter, np.minimum(a.low, b.low), np.maximum(a.high, b.high)
        )


@record
class ClusterMoments(NamedTuple):
    means: Array
    sizes: Array  # weighted numbers of rows
    scatter: Array  # each cluster's sum of squares about its mean

    @classmethod
    def of_points(cls, points: Array, sizes: Array) -> "ClusterMoments":
        return cls(points, sizes, np.zeros(len(points)))

    @property
    def within(self) -> float:
        """The within-cluster sum of squares."""
        return float(self.scatter.sum())

    @property
    def between(self) -> float:
        """The between-cluster sum of squares."""
        offsets = self.means - self.means[self.sizes.argmax()]
        offsets -= (offsets * self.sizes[:, None]).sum(axis=0) / self.sizes.sum()
        return float(self.sizes @ np.square(offsets).sum(axis=1))

    def take(self, which: Array) -> "ClusterMoments":
        return ClusterMoments(*(array[which] for array in self))

    def merge(self, other: "ClusterMoments") -> "ClusterMoments":
        """Add more rows to each cluster."""
        sizes, gap = self.sizes + other.sizes, other.means - self.means
        share = other.sizes / or_one(sizes)
        means = np.where(self.sizes[:, None] > 0, self.means + gap * share[:, None], other.means)
        return ClusterMoments(
            means, sizes, self.scatter + other.scatter + np.square(gap).sum(axis=1) * self.sizes * share
        )

    def grouped(self, groups: Array) -> "ClusterMoments":
        """Join the clusters into the groups 0, 1, ... Sums about each group's first mean keep equal values exact."""
        means, sizes = self.means[np.unique(groups, return_index=True)[1]], np.bincount(groups, self.sizes)
        np.add.at(means, groups, (self.means - means[groups]) * (self.sizes / or_one(sizes)[groups])[:, None])
        scatter = self.scatter + self.sizes * np.square(self.means - means[groups]).sum(axis=1)
        return ClusterMoments(means, sizes, np.bincount(groups, scatter))


def or_one(sizes: Array) -> Array:
    """Return sizes that can be divided by: an empty cluster's sums are 0, and stay so."""
    return np.where(sizes > 0, sizes, 1)

"""Giving rows their clusters, and the statistics that only need those."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.block import Block
from ..._core.errors import DataError
from ..._core.metric import Metric
from ..._core.statistic import Algorithm, R, Statistic, Summed, wrapped
from ..._kernels.jit import Array
from ..._kernels.metric import Squared
from ..._kernels.nearest import COST, WEIGHT, Search
from ..._transforms.chain import Transform
from .contingency import factorise

CLUSTER, LABELS, TRUTH = "\0cluster", "labels", "truth"


@dataclass(frozen=True, eq=False)
class ByRule:
    """Labels from a model. `space` is given if the model's differs from the one that is measured in."""

    rule: Any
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
class Labelled(Statistic[Any]):
    """A statistic of the rows that have a cluster. Each counts once, whatever its weight."""

    labeller: ByRule | ByExtra
    inner: Statistic[Any]

    @property
    def title(self) -> str:
        return self.inner.title

    def compute(self, block: Block) -> Any:
        labels = self.labeller(block)
        block = Block(block.values, block.rows, None, block.extras | {CLUSTER: labels}, block.raw)
        if labels.min() < 0:
            block = block[np.flatnonzero(labels >= 0)]
        return self.inner.compute(block) if len(block) else None

    def merge(self, a: Any, b: Any) -> Any:
        return b if a is None else a if b is None else self.inner.merge(a, b)

    def finish(self, merged: Any) -> Any:
        if merged is None:
            raise DataError("No row has both a label and all its features.")
        return self.inner.finish(merged)


def labelled(labeller: ByRule | ByExtra, algorithm: Algorithm[R]) -> Algorithm[R]:
    return wrapped(partial(Labelled, labeller), algorithm)


class Groups(NamedTuple):
    sizes: Array
    means: Array
    scatter: Array  # each cluster's sum of squares about its mean

    @property
    def between(self) -> float:
        """The between-cluster sum of squares."""
        offsets = self.means - self.means[self.sizes.argmax()]
        offsets -= (offsets * self.sizes[:, None]).sum(axis=0) / self.sizes.sum()
        return float(self.sizes @ np.square(offsets).sum(axis=1))

    @property
    def within(self) -> float:
        return float(self.scatter.sum())

    @property
    def explained_variance(self) -> float:
        return self.between / (self.between + self.within) if self.between else 0.0

    @property
    def calinski_harabasz(self) -> float:
        n, k = self.sizes.sum(), np.count_nonzero(self.sizes)
        return float(self.between * (n - k) / (self.within * (k - 1))) if self.within else 1.0  # As scikit-learn.

    def centres(self, distance: Metric) -> Array:
        return Transform(unit=distance.name == "cosine").forward(self.means)


@dataclass(frozen=True)
class Summarise(Statistic[Groups]):
    k: int

    def compute(self, block: Block) -> Groups:
        labels, some = block.extras[CLUSTER], np.zeros(self.k, np.int64)
        some[labels] = np.arange(len(labels))  # Sums about one of a cluster's own rows do not cancel.
        about = block.values[some].astype(np.float64)
        sums = Search(about, Squared()).tally(block.values, None, labels)[1]
        sizes, residual_sums = sums[:, WEIGHT], sums[:, : about.shape[1]]
        shift = residual_sums / np.maximum(sizes, 1)[:, None]
        return Groups(sizes.copy(), about + shift, np.maximum(sums[:, COST] - (residual_sums * shift).sum(axis=1), 0))

    def merge(self, a: Groups, b: Groups) -> Groups:
        sizes, gap = a.sizes + b.sizes, b.means - a.means
        share = b.sizes / np.maximum(sizes, 1)
        means = np.where(a.sizes[:, None] > 0, a.means + gap * share[:, None], b.means)
        return Groups(sizes, means, a.scatter + b.scatter + np.square(gap).sum(axis=1) * a.sizes * share)


@dataclass(frozen=True, eq=False)
class Dispersion(Summed):
    """The sum of each cluster's distances to its centre."""

    centres: Array
    distance: Metric

    @cached_property
    def _search(self) -> Search:
        return Search(self.centres, self.distance.metric)

    def compute(self, block: Block) -> Array:
        labels = block.extras[CLUSTER]
        return np.bincount(
            labels, self.distance.finish(self._search.distances(block.values, labels)), len(self.centres)
        )


def davies_bouldin(groups: Groups, dispersion: Array) -> float:
    present = groups.sizes > 0
    radii, means = dispersion[present] / groups.sizes[present], groups.means[present]
    gaps = Metric().to(means, np.float64)(means)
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

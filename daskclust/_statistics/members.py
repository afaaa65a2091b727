"""A few rows of every cluster, in one read."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._core.block import Block
from .._core.metric import Metric
from .._core.statistic import Statistic
from .._kernels.jit import Array
from .._kernels.nearest import Search


class Members(NamedTuple):
    """Rows, sorted by cluster and then by key."""

    labels: Array
    keys: Array
    rows: Array
    values: Array
    raw: Array  # with no columns, unless the statistic wants them
    extras: Array  # rows x kept columns, as Python objects


@dataclass(frozen=True, eq=False)
class LowestInEach(Statistic[Members]):
    """The `size` rows with the lowest keys in each of `k` clusters. The earlier row wins a tie."""

    size: int
    k: int
    keep: tuple[str, ...] = field(default=(), kw_only=True)
    wants_raw: ClassVar[bool] = False

    @abstractmethod
    def keys(self, block: Block) -> tuple[Array, Array]:
        """Return each row's cluster and key."""

    @cached_property
    def _bounds(self) -> Array:
        """Once a cluster has `size` keys, no higher one can matter. This saves sorting, and changes no result."""
        return np.full(self.k, np.inf)

    def compute(self, block: Block) -> Members:
        return self.pick(block, *self.keys(block))

    def pick(self, block: Block, labels: Array, keys: Array) -> Members:
        which = np.flatnonzero(keys <= self._bounds.take(labels))
        which = which[self._lowest(labels[which], keys[which], block.row_numbers(which))]
        kept = block[which]
        extras = np.empty((len(which), len(self.keep)), object)
        for column, name in zip(extras.T, self.keep):
            column[:] = np.fromiter(kept.extras[name].tolist(), object, len(which))
        raw = kept.unscaled if self.wants_raw else np.empty((len(which), 0))
        return Members(labels[which], keys[which], np.asarray(kept.rows), kept.values, raw, extras)

    def merge(self, a: Members, b: Members) -> Members:
        both = Members._make(map(np.concatenate, zip(a, b)))
        which = self._lowest(both.labels, both.keys, both.rows)
        return Members._make(array.take(which, 0) for array in both)

    def _lowest(self, labels: Array, keys: Array, rows: Array) -> Array:
        order = np.lexsort((rows, keys, labels))
        rank = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
        last = order[rank == self.size - 1]
        np.minimum.at(self._bounds, labels[last], keys[last])
        return order[rank < self.size]


@dataclass(frozen=True, eq=False)
class Exemplars(LowestInEach):
    """The members of each cluster that are nearest its centre. Their keys are the distances."""

    rule: Any
    centres: Array
    distance: Metric
    wants_raw = True

    @cached_property
    def _search(self) -> Search:
        return Search(self.centres, self.distance.metric)

    def keys(self, block: Block) -> tuple[Array, Array]:
        labels = self.rule.labels(block.values)
        return labels, self.distance.finish(self._search.distances(block.values, labels))

"""A stratified sample, and the distances between its rows. Small inputs are taken whole, which makes them exact."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.archive import record
from ..._core.block import Block, spans
from ..._core.metric import Metric
from ..._core.statistic import Statistic
from ..._kernels.draw import uniform
from ..._kernels.jit import Array, frozen
from ..._kernels.pairs import segment_sums
from ..._kernels.tile import pack
from ..._statistics.lowest import ranks_within
from .labelled import CLUSTER

EXACT_ROWS = 25_000


@record
class Strata(NamedTuple):
    """Rows sorted by cluster, and at random within each."""

    labels: Array
    keys: Array
    rows: Array
    values: Array

    def take(self, which: Array) -> "Strata":
        return Strata._make(array.take(which, 0) for array in self)

    @property
    def ranks(self) -> Array:
        """Each row's position within its cluster."""
        return ranks_within(self.labels)


@dataclass(frozen=True, eq=False)
class Stratify(Statistic[list[Strata]]):
    """Keeps each row with the chance that its cluster has."""

    chances: Array
    seed: int

    def compute(self, block: Block) -> list[Strata]:
        labels, keys = block.extras[CLUSTER], uniform(self.seed, block.rows)
        which = np.flatnonzero(keys < self.chances.take(labels))
        return [Strata(labels[which], keys[which], block.row_numbers(which), block.values.take(which, 0))]

    def merge(self, a: list[Strata], b: list[Strata]) -> list[Strata]:
        return a + b if len(a) + len(b) < 64 else [_joined(a + b)]

    def finish(self, merged: list[Strata]) -> Strata:
        strata = _joined(merged)
        return strata.take(np.lexsort((strata.keys, strata.labels)))


def _joined(pieces: list[Strata]) -> Strata:
    return Strata._make(map(np.concatenate, zip(*pieces)))


SUM, SUM_OF_SQUARES, LEAST, GREATEST = range(4)  # what a summariser gives


def summariser(points: Strata, ends: Array, metric: Metric) -> Callable[[Array], Array]:
    """Return a function giving (4, runs, rows): the sum, sum of squares, least and greatest distance to each run."""
    starts = np.concatenate([[0], ends[:-1]])
    kernel, dtype, is_given = metric.kernel, metric.precision(points.values.dtype), not metric.has_features
    if dtype == np.float32 and not is_given and not 1e-7 < np.ptp(points.values) < 1e7:
        dtype = np.float64  # Fourth powers would leave the range of float32.
    packed = () if is_given else pack(points.values, dtype, kernel)[1:]

    def summarise(values: Array) -> Array:
        out = np.zeros((4, len(ends), -(-len(values) // 64) * 64))
        out[2] = np.inf
        if is_given:
            matrix, used = values.take(points.rows, 1).astype(np.float64), ends > starts
            for row, (reduce, power) in enumerate([(np.add, 1), (np.add, 2), (np.minimum, 1), (np.maximum, 1)]):
                out[row, used, : len(values)] = reduce.reduceat(matrix**power, starts[used], axis=1).T
        else:
            segment_sums(frozen(values.astype(dtype, copy=False)), *packed, kernel, metric.power, ends, out)
        if metric.factor != 1:
            out *= metric.factor ** np.array([1, 2, 1, 1])[:, None, None]
        return out[:, :, : len(values)]

    return summarise


def runs_of_rows(n: int, n_runs: int) -> list[slice]:
    """Split rows so that their summaries stay small, and the threads have enough to share."""
    return spans(n, max(min((1 << 16) // n_runs, -(-n // 8)) // 64, 1) * 64)

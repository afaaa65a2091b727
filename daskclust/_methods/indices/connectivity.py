"""Connectivity (Handl, Knowles and Kell, 2005): a penalty of 1 / j if a row's j-th neighbour is in another cluster."""

from dataclasses import dataclass

import numpy as np

from ..._core.block import Block
from ..._core.metric import Metric
from ..._core.statistic import Algorithm, Statistic
from ..._kernels.jit import Array, frozen
from ..._kernels.pairs import keep_nearest
from ..._statistics.moments import ClusterMoments
from .labelled import CLUSTER
from .strata import EXACT_ROWS, Stratify

_QUERIES = 1000


@dataclass(frozen=True, eq=False)
class Neighbours(Statistic[tuple[Array, Array]]):
    """For each query: the distances of its nearest rows, and their row numbers and clusters."""

    queries: Array
    own_rows: Array
    count: int
    metric: Metric

    def accumulate(self, total: tuple[Array, Array] | None, block: Block) -> tuple[Array, Array]:
        shape, measure = (len(self.queries), self.count), self.metric.to(self.queries, block.values.dtype)
        total = total or (np.full(shape, np.inf), np.full((*shape, 2), np.iinfo(np.int64).max))
        for piece in block.split_for(len(self.queries)):
            rows, labels = piece.row_numbers(np.arange(len(piece))), piece.extras[CLUSTER].astype(np.int64)
            keep_nearest(frozen(measure(piece.values)), rows, labels, frozen(self.own_rows), *total)
        return total

    def merge(self, a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        distances, neighbours = (np.concatenate(pair, axis=1) for pair in zip(a, b))
        order = np.lexsort((neighbours[..., 0], distances))[:, : self.count]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(neighbours, order[..., None], 1)


def connectivity(
    groups: ClusterMoments, count: int, metric: Metric, size: int | None, seed: int
) -> Algorithm[tuple[float, float, bool]]:
    """Return the sum over all rows, the half-width of its 95% interval, and whether it is exact.

    An estimate finds the true neighbours, among all rows, of a uniform sample.
    """
    n = groups.sizes.sum()
    exact = bool(n <= (size or EXACT_ROWS))
    sample = yield Stratify(np.full(len(groups.sizes), 1.0 if exact else max(size or _QUERIES, 32) / n), seed)
    queries = sample.values if metric.has_features else sample.rows
    _, neighbours = yield Neighbours(queries, sample.rows, count, metric)
    penalties = ((neighbours[..., 1] != sample.labels[:, None]) / np.arange(1, count + 1)).sum(axis=1)
    if exact:
        return float(penalties.sum()), 0.0, True
    # Borders can be rare. The second term is the rule of three, for penalties that the sample may have missed.
    margin = 1.96 * penalties.std() / np.sqrt(len(penalties)) + 3 / len(penalties)
    return float(n * penalties.mean()), float(n * margin), False

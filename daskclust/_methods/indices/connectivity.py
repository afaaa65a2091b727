"""Connectivity (Handl, Knowles and Kell, 2005): a penalty of 1 / j if a row's j-th neighbour is in another cluster."""

from dataclasses import dataclass

import numpy as np

from ..._core.block import Block
from ..._core.metric import Metric
from ..._core.statistic import Algorithm, Statistic
from ..._kernels.jit import Array, frozen
from ..._kernels.pairs import keep_nearest
from .labelled import CLUSTER, Groups
from .strata import EXACT_ROWS, Stratify

_QUERIES = 1000


@dataclass(frozen=True, eq=False)
class Neighbours(Statistic[tuple[Array, Array]]):
    """For each query: the distances of its nearest rows, and their row numbers and clusters."""

    queries: Array
    own_rows: Array
    count: int
    distance: Metric

    def compute(self, block: Block) -> tuple[Array, Array]:
        shape, measure = (len(self.queries), self.count), self.distance.to(self.queries, block.values.dtype)
        nearest, facts = np.full(shape, np.inf), np.full((*shape, 2), np.iinfo(np.int64).max)
        step = max((1 << 18) // len(self.queries), 64)
        for piece in (block[start : start + step] for start in range(0, len(block), step)):
            rows, labels = piece.row_numbers(np.arange(len(piece))), piece.extras[CLUSTER].astype(np.int64)
            keep_nearest(frozen(measure(piece.values)), rows, labels, frozen(self.own_rows), nearest, facts)
        return nearest, facts

    def merge(self, a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        nearest, facts = (np.concatenate(pair, axis=1) for pair in zip(a, b))
        order = np.lexsort((facts[..., 0], nearest))[:, : self.count]
        return np.take_along_axis(nearest, order, 1), np.take_along_axis(facts, order[..., None], 1)


def connectivity(
    groups: Groups, count: int, distance: Metric, size: int | None, seed: int
) -> Algorithm[tuple[float, float, bool]]:
    """Return the sum over all rows, the half-width of its 95% interval, and whether it is exact.

    An estimate finds the true neighbours, among all rows, of a uniform sample.
    """
    n = groups.sizes.sum()
    exact = bool(n <= (size or EXACT_ROWS))
    sample = yield Stratify(np.full(len(groups.sizes), 1.0 if exact else max(size or _QUERIES, 32) / n), seed)
    queries = sample.rows if distance.name == "precomputed" else sample.values
    _, facts = yield Neighbours(queries, sample.rows, count, distance)
    penalties = ((facts[..., 1] != sample.labels[:, None]) / np.arange(1, count + 1)).sum(axis=1)
    if exact:
        return float(penalties.sum()), 0.0, True
    # Borders can be rare. The second term is the rule of three, for penalties that the sample may have missed.
    margin = 1.96 * penalties.std() / np.sqrt(len(penalties)) + 3 / len(penalties)
    return float(n * penalties.mean()), float(n * margin), False

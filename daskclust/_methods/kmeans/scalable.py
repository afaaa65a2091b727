"""k-means|| seeding (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, 2012), with weights."""

from dataclasses import dataclass

import numpy as np

from ..._core.block import Block
from ..._core.jobs import Job
from ..._core.statistic import Algorithm, Statistic
from ..._kernels.draw import uniform
from ..._kernels.jit import Array
from ..._statistics.assignment import Assign, NearestRule
from ..._statistics.sampling import new_seed
from .split_merge import split_and_merge

Candidates = tuple[float, Array, Array, Array]  # the cost so far, then each candidate's key, row number and values


@dataclass(frozen=True, eq=False)
class Oversample(Statistic[Candidates]):
    """Keeps each row with probability `expected` x its share of the cost.

    The cost is known only at the end of the read. Filtering by the cost so far keeps a superset.
    """

    rule: NearestRule
    expected: float
    seed: int

    def compute(self, block: Block) -> Candidates:
        costs = self.rule.nearest(block.values)[1] * block.weights_or_ones
        keys = self.expected * costs / uniform(self.seed, block.rows)
        which = np.flatnonzero(keys > costs.sum())
        return float(costs.sum()), keys[which], block.row_numbers(which), block.values[which]

    def merge(self, a: Candidates, b: Candidates) -> Candidates:
        cost = a[0] + b[0]
        keys, rows, values = map(np.concatenate, zip(a[1:], b[1:]))
        return cost, keys[keys > cost], rows[keys > cost], values[keys > cost]


def scalable_seeds(
    first: Array, k: int, oversampling: float, rounds: int, normalize: bool, rng: np.random.Generator
) -> Algorithm[Array]:
    """Grow candidates from the point `first`, weight them by the rows nearest them, and cluster those."""
    candidates, cost = first, np.inf
    while cost > 0 and (rounds > 0 or len(candidates) < k):
        expected = oversampling * k if rounds > 0 else 2.0 * k
        cost, _, rows, values = yield Oversample(NearestRule(candidates), expected, new_seed(rng))
        candidates = np.concatenate([candidates, values[np.argsort(rows)]])
        rounds -= 1
    weights = (yield Assign(NearestRule(candidates))).sizes
    weighted = Block(candidates, range(len(candidates)), weights)[np.flatnonzero(weights)]
    return (yield from Job(split_and_merge, weighted, k, normalize, rng=rng)).centres

"""A weighted sample on which every clustering costs about what it does on all rows, rare and far ones included."""

from dataclasses import dataclass

import numpy as np

from ..._core.block import Block
from ..._core.jobs import Job, solve
from ..._core.statistic import Algorithm
from ..._kernels.jit import Array
from ..._statistics.assignment import Clusters, NearestRule
from ..._statistics.sampling import Draw, Sample, distinct, new_seed, redraw_if_short, thin, with_key_cutoff
from .lloyd import lloyd
from .split_merge import seeds


@dataclass(frozen=True, eq=False)
class Sensitivity(Draw):
    """A sample that favours the rows that could matter most to any clustering (Bachem, Lucic and Krause, 2017).

    A row's importance is its share of the cost, plus 1 / (k x the weight of its cluster).
    """

    rule: NearestRule
    per_cost: float
    per_cluster: Array

    def importance(self, block: Block) -> Array:
        labels, distances = self.rule.nearest(block.values)
        distances *= self.per_cost
        distances += self.per_cluster.take(labels)
        return distances


def coreset(sample: Sample, k: int, normalize: bool, rng: np.random.Generator) -> Algorithm[Block]:
    """Return all distinct rows if there are few. Otherwise draw as many again, by their sensitivity."""
    if sample.coreset is not None:
        return sample.coreset
    if sample.complete:
        return (yield from Job(distinct, sample.block))
    uniform = sample.block
    clusters = yield from Job(_rough_clustering, uniform, k, normalize, rng=rng)
    sizes = clusters.sizes
    per_cluster = 1 / (k * np.maximum(sizes, sizes[sizes > 0].min()))
    # If the sample fits exactly, any row off its centre is one that the sample missed.
    per_cost = 1 / max(clusters.cost, 1e-20 * float(np.square(clusters.centres).max() or 1))
    plain = Sensitivity(len(uniform) + 1, new_seed(rng), NearestRule(clusters.centres), per_cost, per_cluster)

    def total() -> float:  # No row is drawn twice, so the highest scores count for less.
        scores = uniform.weights_or_ones * plain.importance(uniform)
        return float(np.minimum(scores, np.quantile(scores, 0.9)).sum())

    draw = with_key_cutoff(plain, uniform.rows[-1], uniform.values.shape[1], total)
    return (yield from redraw_if_short(draw, (yield draw))).block


def _rough_clustering(sample: Block, k: int, normalize: bool, rng: np.random.Generator) -> Clusters:
    """Return a quick clustering, good enough to tell which rows are unusual."""
    return solve(lloyd(seeds(thin(sample, max(32 * k, 4096), rng), k, rng), 1, 0, normalize), sample, k).clusters

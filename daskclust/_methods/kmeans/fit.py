"""k-means: solved on a coreset, and finished on all rows."""

from dataclasses import dataclass

import numpy as np

from ..._core.block import Block
from ..._core.jobs import Job, on_sample, solve
from ..._core.statistic import Algorithm, together
from ..._kernels.jit import Array
from ..._statistics.assignment import Assign, NearestRule
from ..._statistics.sampling import Sample
from .coreset import coreset
from .lloyd import CentreFit, lloyd
from .scalable import scalable_seeds
from .split_merge import seeds, split_and_merge


@dataclass(frozen=True)
class Options:
    k: int
    normalize: bool = False  # for cosine distance
    init: str = "auto"
    max_iter: int = 300
    tol: float = 2e-4
    oversampling: float = 2.0
    rounds: int = 5


def sample_size(k: int, n_features: int) -> int:
    """Rows in a sample: plenty for each cluster, more where rows are narrow, and within 64 MB where k allows."""
    wanted = max(1 << 15, 128 * k, min(max(1 << 16, 1024 * k), (1 << 19) // n_features))
    return max(min(wanted, (1 << 24) // n_features), 16 * k)


def kmeans(sample: Sample, options: Options, n_init: int, rng: np.random.Generator) -> Algorithm[CentreFit]:
    """Return the best of `n_init` runs, which share their reads."""
    block = sample.block
    if sample.complete or options.init == "auto":
        block = yield from coreset(sample, options.k, options.normalize, rng)
    if sample.complete:  # Steps in memory cost no read, so they go on to the end.
        runs = [on_sample(block, options.k, _run, block, options, 0, rng=each) for each in rng.spawn(n_init)]
    else:
        runs = [_run(block, options, options.tol, each) for each in rng.spawn(n_init)]
    return min((yield from together(runs)), key=lambda fit: fit.clusters.cost)


def _run(sample: Block, options: Options, tol: float, rng: np.random.Generator) -> Algorithm[CentreFit]:
    k, normalize = options.k, options.normalize
    if options.init == "k-means||":
        first = _random(sample, 1, rng)
        centres = yield from scalable_seeds(first, k, options.oversampling, options.rounds, normalize, rng)
    else:
        centres = yield from Job(start_centres, sample, k, options.init, normalize, rng=rng)
    return (yield from lloyd(in_order(centres), options.max_iter, tol, normalize))


def sampled_kmeans(
    sample: Sample, k: int, normalize: bool, sensitive: bool, rng: np.random.Generator
) -> Algorithm[CentreFit]:
    """Fit on a sample alone, and then assign all rows."""
    if sample.complete:
        return (yield from kmeans(sample, Options(k, normalize), 1, rng))
    block = (yield from coreset(sample, k, normalize, rng)) if sensitive else sample.block
    centres = yield from Job(start_centres, block, k, "auto", normalize, rng=rng)
    return CentreFit((yield Assign(NearestRule(in_order(centres)))), 1, True)


def start_centres(block: Block, k: int, init: str, normalize: bool, rng: np.random.Generator) -> Array:
    if init != "auto":
        return seeds(block, k, rng) if init == "k-means++" else _random(block, k, rng)
    centres = split_and_merge(block, k, normalize, rng).centres
    # A step here is far cheaper than a read, so go on for as long as steps gain at all.
    steps = min((1 << 30) // (block.values.size * k), 50)
    return solve(lloyd(centres, steps, 1e-6, normalize), block, k).clusters.centres if steps else centres


def order_of(centres: Array) -> Array:
    """Sort centres by their coordinates, so that one clustering gets one numbering however it was found."""
    return np.lexsort(centres.T[::-1])


def in_order(centres: Array) -> Array:
    return centres[order_of(centres)]


def _random(block: Block, k: int, rng: np.random.Generator) -> Array:
    """Draw k different rows by weight. If there are fewer, some are repeated."""
    order = np.argsort(rng.exponential(size=len(block)) / block.weights_or_ones)
    return block.values[np.resize(order, k)].astype(np.float64)

"""k-means: think on a sample, and confirm on everything."""

from dataclasses import dataclass

import numpy as np

from ..._core.block import Block
from ..._core.memory import solve
from ..._core.statistic import Algorithm, together
from ..._kernels.jit import Array
from ..._statistics.assignment import Assign, sensitivity_sample
from ..._statistics.sampling import Sample, distinct, new_seed
from .lloyd import CentreFit, lloyd
from .scalable import scalable_seeds
from .split_merge import rough, seeds, split_and_merge


@dataclass(frozen=True)
class Options:
    k: int
    unit: bool = False  # cosine distance
    init: str = "auto"
    n_init: int = 1
    max_iter: int = 300
    tol: float = 2e-4
    oversampling: float = 2.0
    rounds: int = 5


def sample_size(k: int, n_features: int) -> int:
    """Rows to think on: plenty for each cluster, more where rows are narrow, and within 64 MB where k allows."""
    wanted = max(1 << 15, 128 * k, min(max(1 << 16, 1024 * k), (1 << 19) // n_features))
    return max(min(wanted, (1 << 24) // n_features), 16 * k)


def kmeans(sample: Sample, options: Options, rng: np.random.Generator) -> Algorithm[CentreFit]:
    """Return the best of `n_init` runs, which share their reads."""
    k, unit = options.k, options.unit
    block = sample.block
    if sample.complete or options.init == "auto":
        block = yield from coreset(sample, k, unit, rng)

    def run(rng: np.random.Generator) -> Algorithm[CentreFit]:
        if options.init == "k-means||":
            first = _random(block, 1, rng)
            centres = yield from scalable_seeds(first, k, options.oversampling, options.rounds, unit, rng)
        else:
            centres = start_centres(block, k, options.init, unit, rng)
        tol = 0 if sample.complete else options.tol  # Steps in memory cost no read.
        return (yield from lloyd(in_order(centres), options.max_iter, tol, unit))

    runs = together(map(run, rng.spawn(options.n_init)))
    fits = solve(runs, block, k) if sample.complete else (yield from runs)
    return min(fits, key=lambda fit: fit.clusters.cost)


def sampled_kmeans(
    sample: Sample, k: int, unit: bool, sensitive: bool, rng: np.random.Generator
) -> Algorithm[CentreFit]:
    """Fit on a sample alone, and then assign all rows."""
    if sample.complete:
        return (yield from kmeans(sample, Options(k, unit), rng))
    block = (yield from coreset(sample, k, unit, rng)) if sensitive else sample.block
    return CentreFit((yield Assign(centres=in_order(start_centres(block, k, "auto", unit, rng)))), 1, True)


def coreset(sample: Sample, k: int, unit: bool, rng: np.random.Generator) -> Algorithm[Block]:
    """Return all distinct rows if there are few. Otherwise draw again, to get the rare and far rows as well."""
    if sample.complete:
        return distinct(sample.block)
    if sample.is_sensitive:
        return sample.block
    return (yield from sensitivity_sample(sample.block, rough(sample.block, k, unit, rng), new_seed(rng))).block


def start_centres(block: Block, k: int, init: str, unit: bool, rng: np.random.Generator) -> Array:
    if init != "auto":
        return seeds(block, k, rng) if init == "k-means++" else _random(block, k, rng)
    centres = split_and_merge(block, k, unit, rng).centres
    # A step here is far cheaper than a read, so go on for as long as steps gain at all.
    steps = min((1 << 30) // (block.values.size * k), 50)
    return solve(lloyd(centres, steps, 1e-6, unit), block, k).clusters.centres if steps else centres


def order_of(centres: Array) -> Array:
    """Sort centres by their coordinates, so that one clustering gets one numbering however it was found."""
    return np.lexsort(centres.T[::-1])


def in_order(centres: Array) -> Array:
    return centres[order_of(centres)]


def _random(block: Block, k: int, rng: np.random.Generator) -> Array:
    """Draw k different rows by weight. If there are fewer, some are repeated."""
    order = np.argsort(rng.exponential(size=len(block)) / block.weights_or_ones)
    return block.values[np.resize(order, k)].astype(np.float64)

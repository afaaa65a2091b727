"""Solving k-means on a sample: greedy seeds, then rounds that split every cluster and merge the cheapest pairs.

Lloyd's iteration cannot move a centre from a crowded region to a neglected one. A round can move many at once.
"""

import numpy as np

from ..._core.block import Block
from ..._core.jobs import pieces, solve
from ..._core.threads import thread_map
from ..._kernels.draw import pick_within
from ..._kernels.jit import Array
from ..._kernels.linkage import components
from ..._kernels.rows import normalize as unit_length
from ..._kernels.seeding import plus_plus
from ..._statistics.assignment import Clusters, NearestRule
from ..._statistics.moments import ClusterMoments
from ..._statistics.sampling import thin
from ..hierarchy.merging import ward_merges
from .lloyd import lloyd

_MAX_ROUNDS = 30
_GAIN = 1e-3  # A round that lowers the cost by a smaller share counts as a failure.
_LLOYD_TOL = 1e-4
_SEEDING_WORK = 1 << 26  # Values that greedy seeding may sweep.


def seeds(sample: Block, k: int, rng: np.random.Generator, beside: Array | None = None) -> Array:
    """Return k rows, drawn by squared distance from each other and from the points `beside`.

    Greedy k-means++ sweeps the sample once for each seed. When that is too slow, seeds are drawn in growing rounds.
    """
    n_greedy = min(k, max(_SEEDING_WORK // sample.values.size, 16)) if beside is None else 0
    chosen = [plus_plus(sample.values, sample.weights_or_ones, n_greedy, rng)] if beside is None else []
    newest = sample.values[chosen[0]] if beside is None else beside
    closest, count = np.full(len(sample), np.inf), n_greedy
    while count < k:
        closest = np.minimum(closest, _nearest(sample, newest)[1])
        keys = -closest * sample.weights_or_ones / rng.exponential(size=len(sample))
        size = min(max(count // 3, 4), k - count)
        chosen.append(np.resize(np.argpartition(keys, min(size, len(keys)) - 1)[:size], size))
        newest, count = sample.values[chosen[-1]], count + size
    return sample.values[np.concatenate(chosen)].astype(np.float64)


def _nearest(sample: Block, centres: Array) -> tuple[Array, ...]:
    rule = NearestRule(centres)
    found = thread_map(lambda piece: rule.nearest(piece.values), pieces(sample, len(centres)))
    return tuple(map(np.concatenate, zip(*found)))


def split_and_merge(sample: Block, k: int, normalize: bool, rng: np.random.Generator) -> Clusters:
    """Return the best clustering of the sample that rounds of splitting and merging find."""

    # A sample's optimum misses the true one by about k / rows of the cost. Far smaller gains are not worth big steps.
    work = sample.values.size * k
    noise = k / len(sample) if work > 1 << 30 else 0

    def settle(centres: Array) -> Clusters:
        return solve(lloyd(centres, 30, max(_LLOYD_TOL, noise / 10), normalize), sample, k).clusters

    best = settle(seeds(thin(sample, max(32 * k, 8192), rng), k, rng))
    # Rounds are random, so one failure proves little. Retry where rounds are cheap.
    patience = failures_left = 3 if work < 1 << 25 else 2 if work < 1 << 27 else 1
    for _ in range(_MAX_ROUNDS):
        if k == 1 or best.cost == 0 or failures_left == 0:
            break
        doubled = solve(lloyd(_split(sample, best.centres, rng), 2, 0, normalize), sample, 2 * k).clusters
        merged = merge(ClusterMoments.of_points(doubled.means, doubled.sizes), k).means
        trial = settle(unit_length(merged) if normalize else merged)
        failures_left = patience if trial.cost < (1 - max(_GAIN, noise / 3)) * best.cost else failures_left - 1
        if trial.cost < (1 - 1e-9) * best.cost:
            best = trial
    return best


def _split(sample: Block, centres: Array, rng: np.random.Generator) -> Array:
    """Add to the centres one row of each cluster, drawn by squared distance."""
    labels, distances = _nearest(sample, centres)
    picked = pick_within(labels, distances * sample.weights_or_ones, rng.random(len(centres)))
    return np.concatenate([centres, sample.values[picked[picked >= 0]]])


def merge(clusters: ClusterMoments, k: int) -> ClusterMoments:
    """Merge the clusters whose union adds least to the cost, down to k."""
    clusters = clusters._replace(sizes=np.maximum(clusters.sizes, 1e-12 * clusters.sizes.max()))
    count = len(clusters.sizes)
    return clusters.grouped(components(ward_merges(clusters.means, clusters.sizes)[0][: count - k], count))

"""Online k-means (Sculley, 2010): each batch moves a centre by its share of all the weight that the centre has seen.

On its own that cannot recover from a sorted stream, where the first rows take every centre. So a stream also keeps
about 2k microclusters, which open where a batch is far from all of them and merge by Ward's cost. The centres
are chosen again from those whenever that is clearly better.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._core.block import Block, spans
from ..._core.jobs import Job, solve
from ..._core.statistic import Algorithm, Bundle, ask
from ..._kernels.jit import Array
from ..._statistics.assignment import Assign, Clusters, NearestRule
from ..._statistics.moments import ClusterMoments
from ..._statistics.sampling import Draw, Sample, distinct, new_seed, thin
from .fit import in_order
from .lloyd import CentreFit, lloyd
from .split_merge import merge, seeds, split_and_merge

_WORTH_A_RESET = 0.005  # the share of the cost that choosing the centres again must gain


def step(old: ClusterMoments, batch: Clusters, decay: float) -> ClusterMoments:
    """Take in a batch's sums, after forgetting a little of the earlier rows."""
    return ClusterMoments(old.means, old.sizes * decay, old.scatter * decay).merge(batch.moments)


def _without_rows(means: Array) -> ClusterMoments:
    return ClusterMoments.of_points(means, np.zeros(len(means)))


def _assign(centres: Array) -> Assign:
    return Assign(NearestRule(centres))


def _sums(centres: Array, block: Block) -> Clusters:
    return solve(ask(_assign(centres)), block, len(centres))


def _first_centres(sample: Block, k: int, rng: np.random.Generator) -> Array:
    return in_order(split_and_merge(sample, k, False, rng).centres)


def _epoch(centres: ClusterMoments, sample: Block, size: int, decay: float, rng: np.random.Generator) -> ClusterMoments:
    order = rng.permutation(len(sample))
    for span in spans(len(sample), size):
        centres = step(centres, _sums(centres.means, sample[order[span]]), decay)
    return centres


def minibatch(
    sample: Sample,
    k: int,
    start: Array | None,
    batch_size: int,
    decay: float,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> Algorithm[CentreFit]:
    """Step through shuffled rows, drawn from the whole input by one read at a time, until little is left to gain."""
    block = (yield from Job(distinct, sample.block)) if sample.complete else sample.block
    if start is None:
        start = yield from Job(_first_centres, thin(block, max(4096, 128 * k), rng), k, rng=rng)
    centres = _without_rows(start)
    for n_iter in range(1, max_iter + 1):
        centres = yield from Job(_epoch, centres, block, batch_size, decay, rng=rng)
        if sample.complete:
            clusters = yield from Job(_sums, centres.means, block)
        elif n_iter == 1:  # Usually the last, so nothing more is drawn yet.
            clusters, drawn = (yield _assign(centres.means)), None
        else:
            clusters, drawn = yield Bundle([_assign(centres.means), Draw(len(block) + 1, new_seed(rng))])
        converged = clusters.cost - clusters.moments.within <= tol * clusters.cost
        if converged or n_iter == max_iter:
            break
        # Rows that were seen with worse centres count for no more than one read's worth.
        centres = centres._replace(sizes=np.minimum(centres.sizes, clusters.sizes))
        if not sample.complete:
            block = (drawn or (yield Draw(len(block) + 1, new_seed(rng)))).block
    return CentreFit(clusters, n_iter, converged)


class Stream(NamedTuple):
    centres: ClusterMoments
    micro: ClusterMoments
    seen: float = 0.0  # the weight taken in so far
    revised: float = 0.0  # what that was when microclusters were last opened
    regret: float = 0.0  # how much more the centres have cost than the microclusters, since they were compared


def begin(sample: Block, k: int, start: Array | None, rng: np.random.Generator) -> Algorithm[Stream]:
    centres = (yield from Job(_first_centres, sample, k, rng=rng)) if start is None else start
    return Stream(_without_rows(centres), _without_rows(centres))


def take_in(
    stream: Stream, decay: float, may_reset: bool, n_rows: int, in_memory: bool, rng: np.random.Generator
) -> Algorithm[tuple[Stream, Clusters]]:
    """Make one step on all the rows, and return their sums about the new centres too.

    Rows in memory are swept as often as is useful. Others are read once, and those sums come from a sample.
    """
    k = len(stream.centres.means)
    draw = Draw(max(8192, 16 * k) + 1, new_seed(rng))
    is_small = n_rows < draw.size
    wanted: list[Any] = [_assign(stream.centres.means), _assign(stream.micro.means)]
    batch, fine, *drawn = yield Bundle([*wanted, draw] if is_small or not in_memory else wanted)
    centres, seen = step(stream.centres, batch, decay), stream.seen + batch.sizes.sum()
    revised, regret = stream.revised, stream.regret + max(batch.cost - fine.cost, 0)
    row_weight = drawn[0].block.weights_or_ones.mean() if is_small else 0.0
    if _is_surprising(stream.micro, fine, row_weight) or seen >= 2 * revised:
        rows = (drawn[0] if drawn else (yield draw)).block
        rows = replace(rows, weights=rows.weights_or_ones * (batch.sizes.sum() / rows.weights_or_ones.sum()))
        micro, revised = (yield from Job(_revised, stream.micro, rows, k, decay, rng=rng)), seen
    else:
        micro = step(stream.micro, fine, decay)
    if may_reset and (revised == seen or regret > _WORTH_A_RESET * micro.within):
        centres, regret = (yield from Job(_chosen_again, centres, micro, rng=rng)), 0.0
    sums = (yield _assign(centres.means)) if in_memory else (yield from Job(_sums, centres.means, drawn[0].block))
    return Stream(centres, micro, seen, revised, regret), sums


def _is_surprising(micro: ClusterMoments, batch: Clusters, row_weight: float) -> bool:
    """Whether a microcluster's new rows cost more than its old ones did, by more than chance explains."""
    usual = np.maximum(micro.scatter / np.maximum(micro.sizes, 1e-300), micro.within / max(micro.sizes.sum(), 1e-300))
    allowance = 1.25 * batch.sizes + 6 * np.sqrt(batch.sizes * row_weight) + 6 * row_weight
    return bool((batch.costs > usual * allowance).any())


def _revised(micro: ClusterMoments, batch: Block, k: int, decay: float, rng: np.random.Generator) -> ClusterMoments:
    """Open microclusters where the batch is worst served, take it in, and merge back to their usual number."""
    opened = seeds(thin(batch, max(2048, 16 * k), rng), k // 2 + 4, rng, beside=micro.means)
    wider = ClusterMoments._make(map(np.concatenate, zip(micro, _without_rows(opened))))
    for _ in range(2):  # A new microcluster is a single row at first, and wins too little until it has moved.
        moved = step(wider, _sums(wider.means, batch), decay)
        wider.means[len(micro.means) :] = moved.means[len(micro.means) :]
    alive = moved.take(moved.sizes > 0)
    return merge(alive, min(2 * k + 8, len(alive.means)))


def _chosen_again(centres: ClusterMoments, micro: ClusterMoments, rng: np.random.Generator) -> ClusterMoments:
    """Choose the centres again from the microclusters, if that gains much. Each keeps its number as far as it can."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    k, points = len(centres.means), Block(micro.means, range(len(micro.means)), micro.sizes)
    merged = merge(micro, k).means if len(points) > k else seeds(points, k, rng)
    best = solve(lloyd(merged, 10, 0), points, k).clusters
    if best.cost + micro.within >= (1 - _WORTH_A_RESET) * (_sums(centres.means, points).cost + micro.within):
        return centres
    order = linear_sum_assignment(cdist(centres.means, best.centres))[1]
    return ClusterMoments.of_points(best.centres[order], best.sizes[order])

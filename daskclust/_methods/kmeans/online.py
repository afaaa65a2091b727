"""Online k-means (Sculley, 2010): each batch moves a centre by its share of all the weight that the centre has seen.

On its own that cannot recover from a sorted stream, where the first rows take every centre. So a stream also keeps
about 2k microclusters, which open where a batch is far from all of them and merge by Ward's cost. The centres
are chosen again from those whenever that is clearly better.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._core.block import Block
from ..._core.memory import solve
from ..._core.statistic import Algorithm, Bundle, ask
from ..._kernels.jit import Array
from ..._statistics.assignment import Assign, Clusters
from ..._statistics.sampling import Draw, Sample, distinct, new_seed, thin
from .fit import in_order
from .lloyd import CentreFit, lloyd
from .split_merge import merge, seeds, split_and_merge


class Centres(NamedTuple):
    means: Array
    weights: Array
    scatter: Array


def step(old: Centres, batch: Clusters, decay: float) -> Centres:
    """Take in a batch's sums, which are about the old means."""
    weights = old.weights * decay + batch.weights
    shift = batch.residual_sums / np.where(weights > 0, weights, 1)[:, None]
    scatter = old.scatter * decay + batch.costs - weights * np.square(shift).sum(axis=1)
    return Centres(old.means + shift, weights, np.maximum(scatter, 0))


def _fresh(means: Array) -> Centres:
    return Centres(means, np.zeros(len(means)), np.zeros(len(means)))


def _sums(centres: Array, block: Block) -> Clusters:
    return solve(ask(Assign(centres=centres)), block, len(centres))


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
    block = distinct(sample.block) if sample.complete else sample.block
    if start is None:
        start = in_order(split_and_merge(thin(block, max(4096, 128 * k), rng), k, False, rng).centres)
    centres = _fresh(start)
    for n_iter in range(1, max_iter + 1):
        order = rng.permutation(len(block))
        for first in range(0, len(block), batch_size):
            centres = step(centres, _sums(centres.means, block[order[first : first + batch_size]]), decay)
        if sample.complete:
            clusters = _sums(centres.means, block)
        elif n_iter == 1:  # Usually the last, so nothing more is drawn yet.
            clusters, drawn = (yield Assign(centres=centres.means)), None
        else:
            clusters, drawn = yield Bundle([Assign(centres=centres.means), Draw(len(block) + 1, new_seed(rng))])
        converged = clusters.cost - clusters.scatter.sum() <= tol * clusters.cost
        if converged or n_iter == max_iter:
            break
        # Rows that were seen with worse centres count for no more than one read's worth.
        centres = centres._replace(weights=np.minimum(centres.weights, clusters.weights))
        if not sample.complete:
            block = (drawn or (yield Draw(len(block) + 1, new_seed(rng)))).block
    return CentreFit(clusters, n_iter, bool(converged))


class Stream(NamedTuple):
    centres: Centres
    micro: Centres
    seen: float = 0.0  # the weight taken in so far
    revised: float = 0.0  # what that was when microclusters were last opened
    regret: float = 0.0  # how much more the centres have cost than the microclusters, since they were compared


def begin(sample: Block, k: int, start: Array | None, rng: np.random.Generator) -> Stream:
    centres = in_order(split_and_merge(sample, k, False, rng).centres) if start is None else start
    return Stream(_fresh(centres), _fresh(centres))


def take_in(
    stream: Stream, decay: float, may_reset: bool, n_rows: int, in_memory: bool, rng: np.random.Generator
) -> Algorithm[tuple[Stream, Clusters]]:
    """Make one step on all the rows, and return their sums about the new centres too.

    Rows in memory are swept as often as is useful. Others are read once, and those sums come from a sample.
    """
    draw = Draw(max(8192, 16 * len(stream.centres.means)) + 1, new_seed(rng))
    is_small = n_rows < draw.size
    wanted: list[Any] = [Assign(centres=stream.centres.means), Assign(centres=stream.micro.means)]
    batch, fine, *drawn = yield Bundle([*wanted, draw] if is_small or not in_memory else wanted)
    centres, seen = step(stream.centres, batch, decay), stream.seen + batch.weights.sum()
    # Under no change, a microcluster's new rows cost about what its old ones did, give or take this.
    usual = stream.micro.scatter / np.maximum(stream.micro.weights, 1e-300)
    usual = np.maximum(usual, stream.micro.scatter.sum() / max(stream.micro.weights.sum(), 1e-300))
    row = drawn[0].block.weights_or_ones.mean() if is_small else 0.0
    excess = fine.costs - usual * (1.25 * fine.weights + 6 * np.sqrt(fine.weights * row) + 6 * row)
    revised, regret = stream.revised, stream.regret + max(batch.cost - fine.cost, 0)
    if excess.max() > 0 or seen >= 2 * revised:
        rows = (drawn[0] if drawn else (yield draw)).block
        rows = replace(rows, weights=rows.weights_or_ones * (batch.weights.sum() / rows.weights_or_ones.sum()))
        micro, revised = _revised(stream.micro, rows, len(centres.means), decay, rng), seen
    else:
        micro = step(stream.micro, fine, decay)
    if may_reset and (revised == seen or regret > 0.005 * micro.scatter.sum()):
        centres, regret = _better(centres, micro, rng), 0.0
    sums = (yield Assign(centres=centres.means)) if in_memory else _sums(centres.means, drawn[0].block)
    return Stream(centres, micro, seen, revised, regret), sums


def _revised(micro: Centres, batch: Block, k: int, decay: float, rng: np.random.Generator) -> Centres:
    """Open microclusters where the batch is worst served, take it in, and merge back to their usual number."""
    opened = seeds(thin(batch, max(2048, 16 * k), rng), k // 2 + 4, rng, beside=micro.means)
    wider = Centres._make(map(np.concatenate, zip(micro, _fresh(opened))))
    for _ in range(2):  # A new microcluster is a single row at first, and wins too little until it has moved.
        moved = step(wider, _sums(wider.means, batch), decay)
        wider.means[len(micro.means) :] = moved.means[len(micro.means) :]
    alive = Centres._make(array[moved.weights > 0] for array in moved)
    means, groups = merge(alive.means, alive.weights, min(2 * k + 8, len(alive.means)))
    scatter = alive.scatter + alive.weights * np.square(alive.means - means[groups]).sum(axis=1)
    return Centres(means, np.bincount(groups, alive.weights), np.bincount(groups, scatter))


def _better(centres: Centres, micro: Centres, rng: np.random.Generator) -> Centres:
    """Choose the centres again from the microclusters, if that gains much. Each keeps its number as far as it can."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    k, points = len(centres.means), Block(micro.means, range(len(micro.means)), micro.weights)
    now, within = _sums(centres.means, points).cost, micro.scatter.sum()
    merged = merge(micro.means, micro.weights, k)[0] if len(points) > k else seeds(points, k, rng)
    best = solve(lloyd(merged, 10, 0), points, k).clusters
    if best.cost + within >= 0.995 * (now + within):
        return centres
    order = linear_sum_assignment(cdist(centres.means, best.centres))[1]
    return Centres(best.centres[order], best.weights[order], np.zeros(k))

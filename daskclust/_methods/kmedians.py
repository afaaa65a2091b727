"""k-medians (Bradley, Mangasarian and Street, 1997): Manhattan assignment, and coordinate medians."""

import numpy as np

from .._core.block import Block
from .._core.memory import evaluate, pieces
from .._core.statistic import Algorithm
from .._kernels.jit import Array
from .._kernels.metric import Manhattan
from .._statistics.assignment import Assign, Farthest
from .._statistics.medians import Bracket, SortedSample
from .._statistics.sampling import Sample, thin
from .kmeans.fit import coreset, in_order, start_centres
from .kmeans.lloyd import CentreFit
from .kmeans.split_merge import seeds, split_and_merge

_CAREFUL_GAIN = 1e-5  # Once a step gains less, the errors of estimated medians would matter.


def _assign(centres: Array) -> Assign:
    return Assign(centres=centres, metric=Manhattan())


def kmedians(
    sample: Sample, k: int, init: str | Array, max_iter: int, tol: float, rng: np.random.Generator
) -> Algorithm[CentreFit]:
    is_given = not isinstance(init, str)
    block = sample.block if is_given else (yield from coreset(sample, k, False, rng))
    rows = SortedSample(block)
    if isinstance(init, str):
        fits = [in_memory(rows, start, 20, 1e-4) for start in _starts(block, k, init, rng)]
        least = min(fit.clusters.cost for fit in fits)
        init = in_order(next(fit for fit in fits if fit.clusters.cost <= least * (1 + 1e-9)).clusters.centres)
    if sample.complete:
        return in_memory(rows, init, max_iter, tol * is_given)
    return (yield from on_all_rows(rows, init, max_iter, tol, every_step_exact=is_given))


def _starts(block: Block, k: int, init: str, rng: np.random.Generator) -> list[Array]:
    if init != "auto":
        return [start_centres(block, k, init, False, rng)]
    starts = [split_and_merge(block, k, False, rng).centres]
    # k-means spends centres on outliers, which matter far less here. So also try it without them.
    low, high = np.quantile(thin(block, 2048, rng).values, [0.05, 0.95], axis=0).astype(block.values.dtype)
    clipped = np.clip(block.values, low - (high - low), high + (high - low))
    if np.abs(clipped - block.values).max() > (high - low).max():
        starts.append(split_and_merge(Block(clipped, block.rows, block.weights), k, False, rng).centres)
    return starts + [seeds(block, k, rng) for _ in range(4 * (block.values.size * k < 1 << 20))]


def in_memory(rows: SortedSample, centres: Array, max_iter: int, tol: float) -> CentreFit:
    blocks, k, cost = pieces(rows.block, len(centres)), len(centres), np.inf
    for n_iter in range(max_iter + 1):
        clusters = evaluate(_assign(centres), blocks)
        moved = rows.medians(np.concatenate([block.notes["nearest"][1] for block in blocks]), k)
        if (empty := clusters.weights == 0).any():
            moved[empty] = _refills(evaluate(_farthest(clusters.centres, empty), blocks), empty)
        converged = np.array_equal(moved, centres) or cost - clusters.cost < tol * clusters.cost
        if converged or n_iter == max_iter:
            break
        centres, cost = moved, clusters.cost if tol else np.inf
    return CentreFit(clusters, max(min(n_iter + 1, max_iter), 1), bool(converged))


def on_all_rows(
    rows: SortedSample, centres: Array, max_iter: int, tol: float, every_step_exact: bool
) -> Algorithm[CentreFit]:
    """Step until little is gained. Early steps may use estimates, but the returned centres are exact medians."""
    k, cost, n_iter, are_medians, careful = len(centres), np.inf, 0, False, every_step_exact

    def from_sample(centres: Array) -> Array:
        return rows.brackets(_assign(centres).search.labels(rows.block.values), k)

    brackets = from_sample(centres)
    while True:
        found = yield Bracket(_assign(centres), brackets, collect=careful or n_iter > 0)
        clusters, gain = found.clusters, cost - found.clusters.cost
        empty = clusters.weights == 0
        still = found.exact and np.array_equal(found.medians, centres) and not (empty.any() and clusters.cost)
        converged = still or (are_medians and tol > 0 and gain <= tol * clusters.cost)
        if converged or n_iter == max_iter:
            return CentreFit(clusters, max(n_iter, 1), bool(converged))
        careful |= gain <= max(tol, _CAREFUL_GAIN) * clusters.cost or n_iter + 1 == max_iter
        while careful and not found.exact:
            found = yield Bracket(_assign(centres), found.narrower)
        moved, are_medians = found.medians, found.exact and not (empty.any() and clusters.cost)
        # The first move is the sample's error, which the next will hardly repeat.
        reach = np.maximum(found.doubt, np.abs(moved - centres) * (1 if n_iter or careful else 0.3))
        if empty.any():
            moved[empty] = _refills((yield _farthest(centres, empty)), empty)
        brackets = np.array([moved - reach, moved + reach])
        if empty.any() or (every_step_exact and gain > 1e-3 * clusters.cost):
            brackets = from_sample(moved)
        centres, cost, n_iter = moved, clusters.cost, n_iter + 1


def _farthest(centres: Array, empty: Array) -> Farthest:
    return Farthest(int(empty.sum()), centres=centres, metric=Manhattan())


def _refills(far: Block, empty: Array) -> Array:
    return far.values[np.resize(np.arange(len(far.values)), empty.sum())]

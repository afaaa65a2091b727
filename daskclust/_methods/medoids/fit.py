"""k-medoids by FasterPAM (Schubert and Rousseeuw, 2021), weighted, in batches, and with no distance matrix."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._core.block import Block
from ..._core.memory import solve
from ..._core.metric import Metric
from ..._core.statistic import Algorithm, Bundle, Statistic, ask, together, wrapped
from ..._kernels.jit import Array, frozen, optional
from ..._kernels.swaps import add_swaps
from ..._statistics.assignment import Assign, Costs, NearestRule
from ..._statistics.members import Exemplars
from ..._statistics.sampling import Sample
from ..kmeans.fit import coreset, order_of
from ..kmeans.split_merge import split_and_merge

_WORK = 1 << 32  # Multiply-adds in one sweep over the sample's candidates.
_FINALISTS = 6  # For each medoid.


class Gains(NamedTuple):
    shared: Array
    own: Array
    sums: Array  # each medoid's weight, and its cost


@dataclass(frozen=True, eq=False)
class Swaps(Statistic[Gains]):
    """What swapping each medoid for each candidate would do. With a precomputed matrix, points are row numbers."""

    medoids: Array
    candidates: Array
    distance: Metric

    def compute(self, block: Block) -> Gains:
        k, c = len(self.medoids), len(self.candidates)
        gains, step = Gains(np.zeros(c), np.zeros((k, c)), np.zeros((2, k))), max((1 << 17) // (k + c), 256)
        measures = [self.distance.to(points, block.values.dtype) for points in (self.medoids, self.candidates)]
        for piece in (block[start : start + step] for start in range(0, len(block), step)):
            add_swaps(*(frozen(measure(piece.values)) for measure in measures), optional(piece.weights), *gains)
        return gains

    def merge(self, a: Gains, b: Gains) -> Gains:
        return Gains._make(x + y for x, y in zip(a, b))


class MedoidFit(NamedTuple):
    medoids: Array  # positions among the candidates
    sums: Array
    n_iter: int
    converged: bool

    @property
    def cost(self) -> float:
        return float(self.sums[1].sum())


def faster_pam(
    points: Array, medoids: Array, distance: Metric, batch: int, most: int, tol: float
) -> Algorithm[MedoidFit]:
    """Go round the candidate `points` in batches, swapping at once, until a whole round gains less than `tol`.

    The best swaps for different medoids are made together. If they turn out to interfere, only the best is kept.
    """
    batches, at, idle = [np.arange(i, min(i + batch, len(points))) for i in range(0, len(points), batch)], 0, 0
    fallback, promised = medoids, np.inf
    for n_iter in range(1, most + 1):
        tried = batches[at]
        gains = yield Swaps(points[medoids], points[tried], distance)
        fit = MedoidFit(medoids, gains.sums, n_iter, False)
        if fit.cost > promised * (1 + 1e-7) and n_iter < most:
            medoids, promised = fallback, np.inf
            continue
        changes = gains.own + gains.shared
        best = changes.argmin(axis=1)
        change = changes[np.arange(len(medoids)), best]
        if not change[change < 0].sum() < -max(tol, 1e-7) * fit.cost:
            at, idle, promised = (at + 1) % len(batches), idle + 1, np.inf
            if idle == len(batches):
                return fit._replace(converged=True)
            continue
        # A candidate's home is the medoid that it replaces best. Each home takes part in one swap at most.
        busy: set[int] = set()
        homes, swaps = changes.argmin(axis=0), []
        for j in np.argsort(change, kind="stable")[: np.count_nonzero(change < 0)]:
            if not busy & {j, homes[best[j]]}:
                busy |= {j, homes[best[j]]}
                swaps.append(j)
        fallback, medoids, idle = medoids.copy(), medoids.copy(), 0
        fallback[swaps[0]], promised = tried[best[swaps[0]]], fit.cost + change[swaps[0]] if len(swaps) > 1 else np.inf
        medoids[swaps] = tried[best[swaps]]
        if n_iter + 2 > most:  # No read is left to undo a mistake.
            medoids, promised = fallback, np.inf
    return fit


def on_sample(block: Block, points: Array, starts: list[Array], distance: Metric) -> MedoidFit:
    """Return the best of several runs."""
    k = len(starts[0])
    batch = min(max(512, 2 * k), 2048)
    most, tol = 5 * -(-len(points) // batch) + 50, 0 if len(block) <= 4096 else 1e-5
    fits = solve(together(faster_pam(points, start, distance, batch, most, tol) for start in starts), block, batch)
    least = min(fit.cost for fit in fits)
    return next(fit for fit in fits if fit.cost <= least * (1 + 1e-9))


def random_starts(n: int, k: int, rng: np.random.Generator) -> list[Array]:
    """Swaps find local optima, so small problems get more starts."""
    return [np.resize(rng.permutation(n), k) for _ in range(min((1 << 21) // (n * n), 12))]


def kmedoids(sample: Sample, k: int, distance: Metric, rng: np.random.Generator) -> Algorithm[tuple[Block, MedoidFit]]:
    """Return the medoids, as rows of the input, and their sums over all rows."""
    unit = distance.name == "cosine"
    block = yield from coreset(sample, k, unit, rng)
    candidates, start = _candidates(block, split_and_merge(block, k, unit, rng).centres, distance, rng)
    fit = on_sample(block, candidates.values, [start, *random_starts(len(candidates), k, rng)], distance)
    medoids = candidates[fit.medoids]
    refinement = _refine(medoids, block, distance)
    medoids, refined = solve(refinement, block, 32 * k) if sample.complete else (yield from refinement)
    # The refinement is given only a few reads. Convergence is that of the swaps on the sample.
    return medoids, refined._replace(converged=fit.converged)


def from_matrix(block: Block, k: int, rng: np.random.Generator) -> tuple[Block, MedoidFit]:
    """Return the medoids of the rows of a precomputed matrix."""
    numbers = np.asarray(block.rows)
    start, closest = [], np.ones(len(block))
    for step in range(k):  # Draw by distance, as k-means++ does.
        start.append(np.argmax(closest * block.weights_or_ones / rng.exponential(size=len(block))))
        closest = np.minimum(closest if step else np.inf, block.values[:, numbers[start[-1]]])
    fit = on_sample(block, numbers, [np.array(start), *random_starts(len(block), k, rng)], Metric("precomputed"))
    medoids = np.sort(fit.medoids)
    sums = solve(ask(Costs(NearestRule(numbers[medoids], Metric("precomputed")))), block, k)
    return block[medoids], fit._replace(sums=sums)


def _candidates(block: Block, centres: Array, distance: Metric, rng: np.random.Generator) -> tuple[Block, Array]:
    """Choose as many rows as time allows: the most central ones, and then any. The first k are the start."""
    k, rule = len(centres), NearestRule(centres, distance)
    labels, gaps = rule.search.nearest(block.values)
    order = np.lexsort((gaps, labels))
    rank = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    order = order[np.argsort(rank, kind="stable")]
    # Up to about 10,000 rows, every row is a candidate. After that, the refinement finds the central ones.
    most = len(block) if len(block) * block.values.size <= _WORK else _WORK // (8 * block.values.size)
    central = max(most // 2, 2 * k)
    chosen = np.concatenate([order[:central], rng.permutation(order[central:])])[: 2 * central + 1]
    return block[chosen], np.resize(np.arange(min(k, len(chosen))), k)


def _refine(medoids: Block, sample: Block, distance: Metric) -> Algorithm[tuple[Block, MedoidFit]]:
    """Look among all rows for better medoids: near the present ones, and near their clusters' means."""
    k, centres = len(medoids), medoids.values.astype(np.float64)
    rule = NearestRule(centres, distance)
    means = solve(ask(Assign(centres=centres, metric=distance.metric)), sample, k).means
    each = max(min(16, 512 // k), 2)
    found = yield Bundle([Exemplars(each, k, rule, around, distance) for around in (centres, means)])
    known = (medoids.values, np.asarray(medoids.rows), medoids.unscaled)
    values, rows, raw = map(np.concatenate, zip(known, *((near.values, near.rows, near.raw) for near in found)))
    once = np.concatenate([np.arange(k), k + np.unique(rows[k:], return_index=True)[1]])
    values, rows, raw = values[once], rows[once], raw[once]
    # The sample can tell which few of them deserve a comparison with all rows.
    gains = solve(ask(Swaps(values[:k], values[k:], distance)), sample, len(values))
    likeliest = np.unique(np.argsort(gains.own + gains.shared, axis=1, kind="stable")[:, :_FINALISTS])
    candidates = Block(values, rows, raw=raw)[np.concatenate([np.arange(k), k + likeliest])]
    values = candidates.values
    fit = yield from wrapped(_ExactSwaps, faster_pam(values, np.arange(k), distance, len(values), 4, 2e-5))
    order = order_of(values[fit.medoids])
    return candidates[fit.medoids[order]], fit._replace(sums=fit.sums[:, order])


class _ExactSwaps(Bundle):
    """Swaps, with sizes and costs from the exact search that labels rows."""

    def __init__(self, swaps: Swaps) -> None:
        medoids = swaps.medoids.astype(np.float64)
        self.order = order_of(medoids)  # Ties go to the first medoid in the final order.
        super().__init__([swaps, Costs(NearestRule(medoids[self.order], swaps.distance))])

    def finish(self, merged: list[Any]) -> Any:
        gains, sums = merged
        return gains._replace(sums=sums[:, np.argsort(self.order)])

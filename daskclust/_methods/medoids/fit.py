"""k-medoids: swaps on a coreset, and then a few against all rows."""

import numpy as np

from ..._core.block import Block
from ..._core.jobs import Job, on_sample, solve
from ..._core.metric import PRECOMPUTED, Metric
from ..._core.statistic import Algorithm, Bundle, ask, intercepted, together
from ..._kernels.jit import Array
from ..._statistics.assignment import Assign, Costs, Exemplars, NearestRule
from ..._statistics.lowest import ranks_within
from ..._statistics.sampling import Sample
from ..kmeans.coreset import coreset
from ..kmeans.fit import order_of
from ..kmeans.split_merge import split_and_merge
from .pam import Gains, MedoidFit, Swaps, faster_pam

_WORK = 1 << 32  # Multiply-adds in one sweep over the sample's candidates.
_FINALISTS = 6  # For each medoid.


def _best_run(block: Block, points: Array, starts: list[Array], metric: Metric) -> MedoidFit:
    """Return the best of several runs."""
    k = len(starts[0])
    batch = min(max(512, 2 * k), 2048)
    most, tol = 5 * -(-len(points) // batch) + 50, 0 if len(block) <= 4096 else 1e-5
    fits = solve(together(faster_pam(points, start, metric, batch, most, tol) for start in starts), block, batch)
    least = min(fit.cost for fit in fits)
    return next(fit for fit in fits if fit.cost <= least * (1 + 1e-9))


def random_starts(n: int, k: int, rng: np.random.Generator) -> list[Array]:
    """Swaps find local optima, so small problems get more starts."""
    return [np.resize(rng.permutation(n), k) for _ in range(min((1 << 21) // (n * n), 12))]


def kmedoids(sample: Sample, k: int, metric: Metric, rng: np.random.Generator) -> Algorithm[tuple[Block, MedoidFit]]:
    """Return the medoids, as rows of the input, and their sums over all rows."""
    block = yield from coreset(sample, k, metric.normalizes, rng)
    medoids, fit = yield from Job(_sample_medoids, block, k, metric, rng=rng)
    refining = medoids, block, metric
    medoids, refined = yield from (
        on_sample(block, 32 * k, _refine, *refining) if sample.complete else _refine(*refining)
    )
    # The refinement is given only a few reads. Convergence is that of the swaps on the sample.
    return medoids, refined._replace(converged=fit.converged)


def _sample_medoids(block: Block, k: int, metric: Metric, rng: np.random.Generator) -> tuple[Block, MedoidFit]:
    candidates, start = _candidates(block, split_and_merge(block, k, metric.normalizes, rng).centres, metric, rng)
    fit = _best_run(block, candidates.values, [start, *random_starts(len(candidates), k, rng)], metric)
    return candidates[fit.medoids], fit


def from_matrix(block: Block, k: int, rng: np.random.Generator) -> tuple[Block, MedoidFit]:
    """Return the medoids of the rows of a precomputed matrix."""
    numbers = np.asarray(block.rows)
    start, closest = [], np.ones(len(block))
    for step in range(k):  # Draw by distance, as k-means++ does.
        start.append(np.argmax(closest * block.weights_or_ones / rng.exponential(size=len(block))))
        closest = np.minimum(closest if step else np.inf, block.values[:, numbers[start[-1]]])
    fit = _best_run(block, numbers, [np.array(start), *random_starts(len(block), k, rng)], PRECOMPUTED)
    medoids = np.sort(fit.medoids)
    sums = solve(ask(Costs(NearestRule(numbers[medoids], PRECOMPUTED))), block, k)
    return block[medoids], fit._replace(sums=sums)


def _candidates(block: Block, centres: Array, metric: Metric, rng: np.random.Generator) -> tuple[Block, Array]:
    """Choose as many rows as time allows: the most central ones, and then any. The first k are the start."""
    k, rule = len(centres), NearestRule(centres, metric)
    labels, gaps = rule.search.nearest(block.values)
    order = np.lexsort((gaps, labels))
    order = order[np.argsort(ranks_within(labels[order]), kind="stable")]
    # Up to about 10,000 rows, every row is a candidate. After that, the refinement finds the central ones.
    most = len(block) if len(block) * block.values.size <= _WORK else _WORK // (8 * block.values.size)
    central = max(most // 2, 2 * k)
    chosen = np.concatenate([order[:central], rng.permutation(order[central:])])[: 2 * central + 1]
    return block[chosen], np.resize(np.arange(min(k, len(chosen))), k)


def _refine(medoids: Block, sample: Block, metric: Metric) -> Algorithm[tuple[Block, MedoidFit]]:
    """Look among all rows for better medoids: near the present ones, and near their clusters' means."""
    k, centres = len(medoids), medoids.values.astype(np.float64)
    rule = NearestRule(centres, metric)
    means = (yield from on_sample(sample, k, ask, Assign(rule))).means
    each = max(min(16, 512 // k), 2)
    found = yield Bundle([Exemplars(each, rule, NearestRule(around, metric), k=k) for around in (centres, means)])
    blocks = [medoids, *(near.as_block() for near in found)]
    values, rows, raw = map(np.concatenate, zip(*((each.values, each.rows, each.unscaled) for each in blocks)))
    once = np.concatenate([np.arange(k), k + np.unique(rows[k:], return_index=True)[1]])
    values, rows, raw = values[once], rows[once], raw[once]
    # The sample can tell which few of them deserve a comparison with all rows.
    gains = yield from on_sample(sample, len(values), ask, Swaps(values[:k], values[k:], metric))
    likeliest = np.unique(np.argsort(gains.own + gains.shared, axis=1, kind="stable")[:, :_FINALISTS])
    candidates = Block(values, rows, raw=raw)[np.concatenate([np.arange(k), k + likeliest])]
    values = candidates.values
    fit = yield from intercepted(faster_pam(values, np.arange(k), metric, len(values), 4, 2e-5), _with_exact_sums)
    order = order_of(values[fit.medoids])
    return candidates[fit.medoids[order]], fit._replace(sums=fit.sums[:, order])


def _with_exact_sums(swaps: Swaps) -> Algorithm[Gains]:
    """Take the sizes and costs from the exact search that labels rows. Ties go to the first in the final order."""
    medoids = swaps.medoids.astype(np.float64)
    order = order_of(medoids)
    gains, sums = yield Bundle([swaps, Costs(NearestRule(medoids[order], swaps.metric))])
    return gains._replace(sums=sums[:, np.argsort(order)])

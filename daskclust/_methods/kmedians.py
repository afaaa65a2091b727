"""k-medians (Bradley, Mangasarian and Street, 1997): Manhattan assignment, and coordinate medians."""

import numpy as np

from .._core.block import Block
from .._core.jobs import Job, on_sample, solve
from .._core.metric import MANHATTAN
from .._core.statistic import Algorithm
from .._kernels.jit import Array
from .._statistics.assignment import Assign, Farthest, KeepLabels, NearestRule
from .._statistics.medians import Bracket, Located, SortedSample
from .._statistics.sampling import Sample, thin
from .kmeans.coreset import coreset
from .kmeans.fit import in_order, start_centres
from .kmeans.lloyd import CentreFit, steps_counted
from .kmeans.split_merge import seeds, split_and_merge

_CAREFUL_GAIN = 1e-5  # Once a step gains less, the errors of estimated medians would matter.
_LARGE_GAIN = 1e-3  # After a step that gains more, the sample says more about the next medians than the last do.


class _SortedMedians:
    """Finds exact medians at once, for rows that are in memory."""

    counts_last_step = True

    def __init__(self, rows: SortedSample) -> None:
        self._rows = rows

    def locate(self, rule: NearestRule) -> Algorithm[Located]:
        clusters, labels = yield KeepLabels(Assign(rule))
        medians = self._rows.medians(np.concatenate(labels), len(rule.anchors))
        return Located(clusters, np.where(clusters.sizes[:, None] > 0, medians, rule.anchors), True)

    def settle(self, rule: NearestRule, found: Located, gain: float, must_be_exact: bool) -> Algorithm[Located]:
        return found
        yield


class _BracketedMedians(_SortedMedians):
    """Looks for medians among all rows, near where they are expected. Early steps make do with estimates."""

    counts_last_step = False

    def __init__(self, sample: SortedSample, every_step_exact: bool) -> None:
        self._rows, self._every_step_exact = sample, every_step_exact
        self._is_careful, self._is_first = every_step_exact, True
        self._brackets: Array | None = None

    def locate(self, rule: NearestRule) -> Algorithm[Located]:
        if self._brackets is None:
            self._brackets = yield from Job(_sample_brackets, self._rows, rule)
        return (yield Bracket(rule, self._brackets, collect=self._is_careful or not self._is_first))

    def settle(self, rule: NearestRule, found: Located, gain: float, must_be_exact: bool) -> Algorithm[Located]:
        """Read until the medians are exact, if they must be by now. Then bracket those of the next step."""
        self._is_careful |= must_be_exact
        while self._is_careful and not found.exact:
            found = yield Bracket(rule, found.narrower)
        # The first move is the sample's error, which the next will hardly repeat.
        share = 0.3 if self._is_first and not self._is_careful else 1
        reach = np.maximum(found.doubt, np.abs(found.medians - rule.anchors) * share)
        self._brackets, self._is_first = np.array([found.medians - reach, found.medians + reach]), False
        if not found.clusters.sizes.all() or (self._every_step_exact and gain > _LARGE_GAIN * found.clusters.cost):
            self._brackets = None
        return found


def _sample_brackets(sample: SortedSample, rule: NearestRule) -> Array:
    return sample.brackets(rule.labels(sample.block.values), len(rule.anchors))


def _iterate(medians: _SortedMedians, centres: Array, max_iter: int, tol: float) -> Algorithm[CentreFit]:
    """Move centres to their clusters' medians, until they stay or gain little. The last are exact medians."""
    cost, are_medians = np.inf, False
    for step in range(max_iter + 1):
        rule = NearestRule(centres, MANHATTAN)
        found = yield from medians.locate(rule)
        clusters, empty = found.clusters, found.clusters.sizes == 0
        gain, can_refill = cost - clusters.cost, empty.any() and clusters.cost > 0
        is_still = found.exact and not can_refill and np.array_equal(found.medians, centres)
        converged = is_still or (are_medians and tol > 0 and gain <= tol * clusters.cost)
        if converged or step == max_iter:
            break
        is_near_the_end = gain <= max(tol, _CAREFUL_GAIN) * clusters.cost or step + 1 == max_iter
        found = yield from medians.settle(rule, found, gain, is_near_the_end)
        centres, cost, are_medians = found.medians, clusters.cost, found.exact and not can_refill
        if empty.any():
            far = (yield Farthest(int(empty.sum()), rule)).as_block()
            centres[empty] = np.resize(far.values, centres[empty].shape)
    return CentreFit(clusters, steps_counted(step, max_iter) if medians.counts_last_step else max(step, 1), converged)


def _in_memory(rows: SortedSample, centres: Array, max_iter: int, tol: float) -> Algorithm[CentreFit]:
    return _iterate(_SortedMedians(rows), centres, max_iter, tol)


def kmedians(
    sample: Sample, k: int, init: str | Array, max_iter: int, tol: float, rng: np.random.Generator
) -> Algorithm[CentreFit]:
    is_given = not isinstance(init, str)
    block = sample.block if is_given else (yield from coreset(sample, k, False, rng))
    rows = yield from Job(SortedSample.of, block)
    centres = (yield from Job(_best_start, rows, k, init, rng=rng)) if isinstance(init, str) else init
    if sample.complete:
        return (yield from on_sample(block, k, _in_memory, rows, centres, max_iter, tol * is_given))
    return (yield from _iterate(_BracketedMedians(rows, every_step_exact=is_given), centres, max_iter, tol))


def _best_start(rows: SortedSample, k: int, init: str, rng: np.random.Generator) -> Array:
    fits = [solve(_in_memory(rows, start, 20, 1e-4), rows.block, k) for start in _starts(rows.block, k, init, rng)]
    least = min(fit.clusters.cost for fit in fits)
    return in_order(next(fit for fit in fits if fit.clusters.cost <= least * (1 + 1e-9)).clusters.centres)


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

"""Silhouettes (Rousseeuw, 1987): exact where that is affordable, and otherwise estimated with an interval.

The estimate scores a stratified sample against reference rows from every cluster. Its error has two parts: which
rows were scored, and which were references. The second is measured by a jackknife over groups of references.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..._core.archive import record
from ..._core.block import Block
from ..._core.jobs import Job
from ..._core.metric import EUCLIDEAN, Metric
from ..._core.statistic import Algorithm, Bundle, Summed
from ..._core.threads import thread_map
from ..._kernels.jit import Array
from ..._kernels.metric import Squared
from ..._kernels.pairwise import measurer
from ..._statistics.assignment import NearestRule
from ..._statistics.moments import ClusterMoments
from .labelled import CLUSTER, centres_of
from .strata import EXACT_ROWS, GREATEST, LEAST, SUM, SUM_OF_SQUARES, Strata, Stratify, runs_of_rows, summariser

Variant = Literal["standard", "centroid", "simplified"]
_SCORED, _REFERENCES, _FOLDS, _RIVALS = 12_000, 6000, 8, 3
_SWEEP_VALUES = 1 << 24
_FEWEST = 32  # Rows drawn from even the smallest cluster.


@record
class Scores(NamedTuple):
    value: float
    margin: float  # half the width of the 95% interval
    exact: bool
    per_cluster: Array
    rows: Array
    labels: Array
    scores: Array


@record
class Between(NamedTuple):
    """Over the pairs of different rows from clusters i and j. The extremes are those among the rows that were seen."""

    mean: Array
    mean_square: Array
    least: Array
    greatest: Array
    exact: bool


def widths(a: Array, b: Array, is_alone: Array) -> Array:
    larger = np.maximum(a, b)
    return np.where(is_alone | (larger == 0), 0, (b - a) / np.where(larger > 0, larger, 1))


@dataclass(frozen=True, eq=False)
class LinearSilhouette(Summed):
    """Each cluster's sum of silhouettes, where distances to centres are all that they need."""

    groups: ClusterMoments
    metric: Metric
    variant: str

    def scores(self, block: Block) -> Array:
        sizes, labels, is_simple = self.groups.sizes, block.extras[CLUSTER], self.variant == "simplified"
        centres = NearestRule(centres_of(self.groups, self.metric), self.metric)
        measure = self.metric.to(centres.anchors if is_simple else self.groups.means, block.values.dtype)
        # The mean squared distance to a cluster is the squared distance to its mean, plus its variance.
        variances = 0 if is_simple else self.metric.finish(self.groups.scatter / np.maximum(sizes, 1))
        extra = np.where(sizes > 0, variances, np.inf).astype(block.values.dtype)
        own, rival = [], []
        for piece in block.split_for(len(sizes)):
            distances, at = measure(piece.values) + extra, (np.arange(len(piece)), piece.extras[CLUSTER])
            own.append(distances[at])
            distances[at] = np.inf
            rival.append(distances.min(axis=1))
        a, b = np.concatenate(own, dtype=float), np.concatenate(rival, dtype=float)
        if self.variant == "standard":
            a *= (sizes / np.maximum(sizes - 1, 1))[labels]
        elif not is_simple:
            a = centres.distances_to(block.values, labels)
        return widths(a, b, sizes[labels] == 1)

    def compute(self, block: Block) -> Array:
        return np.bincount(block.extras[CLUSTER], self.scores(block), len(self.groups.sizes))


def silhouette(
    groups: ClusterMoments,
    metric: Metric,
    variant: str,
    size: int | None,
    seed: int,
    with_pairs: bool = False,
    shared_by: int = 1,
) -> Algorithm[tuple[Scores, Between | None]]:
    """Score all rows if there are at most `size`, or by default `EXACT_ROWS`, and otherwise about that many.

    In a sweep, `shared_by` clusterings each draw their rows in the same read. If those are wide, each draws fewer.
    """
    values = _SCORED * groups.means.shape[1] * shared_by
    share = max(_SWEEP_VALUES / values, 1 / 8) if shared_by > 1 and values > _SWEEP_VALUES else 1
    sizes, n = groups.sizes, groups.sizes.sum()
    exact = n <= (size or EXACT_ROWS) or (size is None and not metric.has_features)
    n_references = int(np.clip(share * _REFERENCES // np.count_nonzero(sizes), _FEWEST, 1024))
    scored = sizes if exact else np.maximum((size or share * _SCORED) * sizes / n, _FEWEST / 4)
    draw = Stratify(np.maximum(scored, n_references) / np.maximum(sizes, 1), seed)
    comparing = groups, metric, scored, n_references, variant
    if variant != "simplified" and not metric.is_quadratic:
        return (yield from Job(_compare_rows, (yield draw), *comparing))
    linear = LinearSilhouette(groups, metric, variant)
    sums, strata = yield Bundle([linear, draw])
    shown = strata.take(np.flatnonzero(strata.ranks < scored[strata.labels]))
    scores = linear.scores(Block(shown.values, shown.rows, extras={CLUSTER: shown.labels}))
    per_cluster = sums / np.where(sizes > 0, sizes, np.nan)
    found = Scores(float(sums.sum() / n), 0.0, True, per_cluster, shown.rows, shown.labels, scores)
    return found, (yield from Job(_compare_rows, strata, *comparing))[1] if with_pairs else None


def _compare_rows(
    strata: Strata, groups: ClusterMoments, metric: Metric, scored: Array, n_references: int, variant: str
) -> tuple[Scores, Between]:
    return _Comparison(strata, groups, metric, scored, n_references).run(variant)


class _Comparison:
    """Scored rows against reference rows."""

    def __init__(
        self, strata: Strata, groups: ClusterMoments, metric: Metric, scored: Array, n_references: int
    ) -> None:
        sizes, k, ranks = groups.sizes, len(groups.sizes), strata.ranks
        self._groups, self._metric, self._exact = groups, metric, bool((scored >= sizes).all())
        n_references, self._folds = (len(ranks), 1) if self._exact else (n_references, _FOLDS)
        which = np.flatnonzero(ranks < scored[strata.labels])
        self._scored = strata.take(which)
        self._own_fold = np.where(ranks[which] < n_references, ranks[which] % self._folds, -1)
        runs = np.where(ranks < n_references, strata.labels.astype(np.int64) * self._folds + ranks % self._folds, -1)
        references = strata.take(np.argsort(runs, kind="stable")[np.count_nonzero(runs < 0) :])
        self._counts = np.bincount(runs[runs >= 0], minlength=k * self._folds).reshape(k, self._folds)
        self._summarise = summariser(references, np.cumsum(self._counts), metric)
        self._unseen = 1 - self._counts.sum(axis=1) / np.maximum(sizes, 1)
        self._corrected = np.zeros(k, bool)
        if metric == EUCLIDEAN and not self._exact:
            self._corrected = self._is_typical(references)
            self._to_means = measurer(groups.means, references.values.dtype, Squared())

    def _is_typical(self, references: Strata) -> Array:
        """Whether references have their cluster's variance. If they missed outliers, it would mislead as a control."""
        groups, k, count = self._groups, len(self._counts), np.maximum(self._counts.sum(axis=1), 1)
        squares = NearestRule(groups.means).distances_to(references.values, references.labels)
        mean, mean_square = (np.bincount(references.labels, squares**power, k) / count for power in (1, 2))
        gap = mean - groups.scatter / np.maximum(groups.sizes, 1)
        return (gap * gap < 12 * (mean_square - mean * mean) / count) & (self._unseen > 0)

    def _piece(self, span: slice, variant: str) -> tuple[Array, Array, Array]:
        """Return silhouettes (folds + 1, rows), the first with all references; and sums over each cluster's rows."""
        labels, values, own_fold = self._scored.labels[span], self._scored.values[span], self._own_fold[span]
        (k, folds), sizes, rows = self._counts.shape, self._groups.sizes, np.arange(len(labels))
        summary = self._summarise(values).reshape(4, k, folds, len(rows))
        counts = np.repeat(self._counts.sum(axis=1)[:, None], len(rows), axis=1)
        counts[labels, rows] -= own_fold >= 0
        sums, squares = summary[SUM].sum(axis=1), summary[SUM_OF_SQUARES].sum(axis=1)
        # The exact mean squared distance is known, and the references' mean distance errs with their mean square.
        known = np.zeros_like(sums)
        if self._corrected.any():
            known = self._to_means(values).T + (self._groups.scatter / np.maximum(sizes, 1))[:, None]
            known[labels, rows] *= sizes[labels] / np.maximum(sizes[labels] - 1, 1)
            known *= self._corrected[:, None]
        means = _mean_distance(sums, squares, counts, known)
        others = np.where(sizes[:, None] > 0, means, np.inf)
        others[labels, rows] = np.inf
        n_rivals = min(1 if self._exact else _RIVALS, int(np.count_nonzero(sizes)) - 1)
        near = np.vstack([labels, np.argpartition(others, n_rivals - 1, axis=0)[:n_rivals]])
        estimates = means[near, rows][None]
        if not self._exact:
            left_out = (
                summary[SUM][near, :, rows],
                summary[SUM_OF_SQUARES][near, :, rows],
                self._counts[near].astype(float),
            )
            left_out[2][0] -= own_fold[:, None] == np.arange(folds)
            rest = (whole[near, rows][..., None] - part for whole, part in zip((sums, squares, counts), left_out))
            change = _mean_distance(*rest, known[near, rows][..., None]) - estimates[0][..., None]  # type: ignore[call-arg]
            estimates = np.vstack(
                [estimates, estimates + (change * np.sqrt(self._unseen[near])[..., None]).transpose(2, 0, 1)]
            )
        a = estimates[:, 0]
        if variant != "standard":
            a = NearestRule(centres_of(self._groups, self._metric), self._metric).distances_to(values, labels)
        firsts = np.flatnonzero(np.diff(labels, prepend=-1))
        per_row = means, squares / np.maximum(counts, 1), summary[LEAST].min(axis=1), summary[GREATEST].max(axis=1)
        totals = [reduce.reduceat(each, firsts, axis=1).T for reduce, each in zip(_REDUCTIONS, per_row)]
        return widths(a, estimates[:, 1:].min(axis=1), sizes[labels] == 1), labels[firsts], np.array(totals)

    def run(self, variant: str) -> tuple[Scores, Between]:
        labels, sizes, k = self._scored.labels, self._groups.sizes, len(self._counts)
        pieces = thread_map(lambda span: self._piece(span, variant), runs_of_rows(len(labels), self._counts.size))
        scores, counts = np.hstack([piece[0] for piece in pieces]), np.maximum(np.bincount(labels, minlength=k), 1)
        table = np.zeros((4, k, k))
        table[2] = np.inf
        for _, clusters, totals in pieces:
            for reduce, whole, part in zip(_REDUCTIONS, table, totals):
                whole[clusters] = reduce(whole[clusters], part)
        mean, mean_square = ((each / counts[:, None] + each.T / counts) / 2 for each in table[:2])
        per_cluster, shares = np.array([np.bincount(labels, each, k) for each in scores]) / counts, sizes / sizes.sum()
        values, margin = per_cluster @ shares, 0.0
        if not self._exact:
            spread = np.bincount(labels, np.square(scores[0] - per_cluster[0, labels]), k) / np.maximum(counts - 1, 1)
            sampling = (shares**2 * spread / counts * np.maximum(1 - counts / np.maximum(sizes, 1), 0)).sum()
            bias, jackknife = (_FOLDS - 1) * (values[1:].mean() - values[0]), (_FOLDS - 1) * values[1:].var()
            # 2.365 is Student's 97.5% point for the jackknife's seven degrees of freedom.
            # References are scored too, so the two errors are taken to have a correlation of one half.
            a, b = 1.96 * np.sqrt(sampling), 2.365 * np.sqrt(jackknife)
            values[0], margin = values[0] - bias, float(np.sqrt(a * a + a * b + b * b) + abs(bias) / 2)
        means = np.where(sizes > 0, per_cluster[0], np.nan)
        found = Scores(float(values[0]), margin, self._exact, means, self._scored.rows, labels, scores[0])
        return found, Between(mean, mean_square, table[2], table[3], self._exact)


_REDUCTIONS = np.add, np.add, np.minimum, np.maximum


def _mean_distance(sums: Array, squares: Array, counts: Array, known: Array) -> Array:
    """Return sums / counts, scaled so that the mean square is `known` wherever that is not 0."""
    counts, usable = np.maximum(counts, 1), (known > 0) & (squares > 0)
    return sums / counts * np.sqrt(np.divide(known * counts, squares, out=np.ones(sums.shape), where=usable))

"""Assign rows to their nearest points, exactly, and sum them up.

Tiles are scored in the rows' own precision, or rounded to integers. Wherever rounding could have changed the winner,
the candidates are compared again by direct differences in float64, which also give every distance and sum.
"""

from typing import Any

import numpy as np

from . import coarse, shorts
from .jit import Array, frozen, helper, inline, item_or_one, kernel, optional
from .metric import Dot, KernelMetric, Squared, add_term, combine
from .simd import (
    OCTET,
    fma,
    full,
    full_octet,
    if_less,
    item,
    load,
    load_octet,
    minimum,
    prefetch,
    store,
    width,
)
from .tile import Points, aligned, fill_tile, pack, score_tile, scratch, spare_rows, tile_rows

WEIGHT, COST = -2, -1
_LARGE = 1 << 15  # Values in the points. With their sums, more than this overflows the L2 cache.


class Search:
    """Points that are ready to be searched by any number of blocks."""

    def __init__(self, points: Array, metric: KernelMetric) -> None:
        self._points, self._metric = points, metric
        self._ranking = Dot() if isinstance(metric, Squared) else metric
        self._packed: dict[Any, tuple[Points, shorts.Shorts]] = {}
        self._rounded: coarse.Rounded | None = None

    def labels(self, values: Array) -> Array:
        """Return the index of each row's nearest point. The lowest index wins a tie."""
        return self._run(values, None, False, False)[0]

    def nearest(self, values: Array) -> tuple[Array, Array]:
        """Return the labels, and the distance of each row to its point."""
        return self._run(values, None, True, False)[:2]

    def distances(self, values: Array, labels: Array) -> Array:
        """Return the distance of each row to the point that `labels` gives it."""
        return self._run(values, None, True, False, labels)[1]

    def tally(self, values: Array, weights: Array | None, labels: Array | None = None) -> tuple[Array, Array]:
        """Return the labels (the nearest points, unless given), and a row of weighted sums for each point.

        Its first d columns sum (row - point), and the columns `WEIGHT` and `COST` the weights and distances.
        """
        labels, _, sums = self._run(values, weights, False, True, labels)
        return labels, sums

    def _run(
        self, values: Array, weights: Array | None, measure: bool, add: bool, given: Array | None = None
    ) -> tuple[Array, Array, Array]:
        values = frozen(values)
        if values.dtype not in self._packed:
            points = pack(self._points, values.dtype, self._ranking)
            self._packed[values.dtype] = points, shorts.round_points(points, values.shape[1], self._ranking)
        points, rounded = self._packed[values.dtype]
        metrics = self._ranking, self._metric
        if given is not None:
            labels, known = np.require(given, np.int32, ["C", "W"]), len(values)
        else:
            labels, known = np.empty(len(values), np.int32), 0
            saving = coarse.saving(len(values), len(self._points), values.shape[1], values.itemsize)
            if saving > 0 and isinstance(self._metric, Squared):
                self._rounded = self._rounded or coarse.round_points(points)
                known = coarse.search(values, self._rounded, saving, labels)
        distances = np.empty(len(values) * measure)
        if add and self._points.size >= _LARGE:
            _assign(values, optional(None), points, rounded, *metrics, labels, distances, known, False)
            return labels, distances, _add_by_label(values, optional(weights), points.exact, self._metric, labels)
        sums = _assign(values, optional(weights), points, rounded, *metrics, labels, distances, known, add)
        return labels, distances, sums


@helper
def _tail_mask(d: int) -> Any:
    """Return an octet that is 1 where the last octet of a row holds that row's features, and otherwise 0."""
    real = np.zeros(OCTET)
    for f in range((d - 1) % OCTET + 1):
        real[f] = 1.0
    return load_octet(real, 0)


@inline
def _distance(
    rows: Array, at: int, exact: Array, j: int, mask: Any, metric: KernelMetric, sums: Array, weight: float
) -> float:
    """Return a row's distance to point j. A nonzero weight also adds their difference to `sums`."""
    stride = exact.shape[1]
    last, slot = stride - OCTET, j * (stride + OCTET)
    difference = (load_octet(rows, at + last) - load_octet(exact, j * stride + last)) * mask
    partial = add_term(metric, full_octet(0.0), difference, 0.0)
    if weight != 0.0:
        store(sums, slot + last, fma(difference, weight, load_octet(sums, slot + last)))
    other, f = full_octet(0.0), 0  # Two chains of additions, so that neither waits for the other.
    while f < last:
        difference = load_octet(rows, at + f) - load_octet(exact, j * stride + f)
        partial, other = add_term(metric, other, difference, 0.0), partial
        if weight != 0.0:
            store(sums, slot + f, fma(difference, weight, load_octet(sums, slot + f)))
        f += OCTET
    return combine(metric, partial, other)


@inline
def _norm(tile: Array, d: int, metric: KernelMetric, floor: float) -> Any:
    """Return each row's distance from the origin, and at least what underflow may have taken from it."""
    size, w = full(tile, floor), width(tile)
    for f in range(d):
        size = add_term(metric, size, load(tile, f * w), 0.0)
    return size


@inline
def _rank(scores: Array, k: int, slack: float, margin: Any, out: Array) -> None:
    """Store two lane vectors: the winner, and the highest score that might beat the best.

    Each candidate j adds k + j to a sum that starts at -k. So a "winner" of k or more means that there are several.
    """
    w = width(scores)
    best = full(scores, np.inf)
    for j in range(k):
        best = minimum(load(scores, j * w), best)
    # A candidate is no farther from the origin than the row plus their distance, which bounds the rounding.
    limit, winner = best + best * (3 * slack) + margin, full(scores, -k)
    for j in range(k):
        winner = if_less(limit, load(scores, j * w), winner, winner + (k + j))  # NaN is a candidate.
    store(out, 0, minimum(winner, k))
    store(out, w, limit)


@kernel
def _assign(
    values: Array,
    weights: Array,
    points: Points,
    rounded: shorts.Shorts,
    ranking: KernelMetric,
    metric: KernelMetric,
    labels: Array,
    distances: Array,
    known: int,
    add: bool,
) -> Array:
    """Label the rows, of which the first `known` have labels already. Then return their sums, or fill `distances`.

    Tiles are scored by `ranking`, which orders the points as `metric` does. The sums are empty unless `add` is set.
    """
    exact, packed, bias, origin = points
    words, step, error, recheck_rate = rounded
    (n, d), (k, stride), w = values.shape, exact.shape, width(values)
    tile, scores, ranks = scratch(values, stride), scratch(values, len(bias)), scratch(values, 2)
    spare = spare_rows(values)
    sums = aligned(add * k * (stride + OCTET), np.float64).reshape(add * k, stride + OCTET)
    limits = np.finfo(values.dtype)
    slack, floor = (d + 4 + 64 * (ranking.p > 1)) * limits.eps * ranking.p, limits.tiny / limits.eps
    mask, zeros, rechecked = _tail_mask(d), np.zeros(len(bias), values.dtype), 0
    for start in range(0, n, w):
        rows, at = tile_rows(values, start, spare, w)
        count, found, ambiguous = min(w, n - start), labels[start:], 0
        if start + count > known:  # Screen the tile. A label of k marks a row that has several candidates.
            fill_tile(rows, at, d, origin, tile)
            size = _norm(tile, d, metric, floor)
            margin = size * (4 * slack) + floor
            if len(words) and rechecked <= (start + 8 * w) * recheck_rate:
                length = shorts.score_rounded(tile, d, size, words, step, bias, zeros, scores, rows, at + w * d)
                margin += length * (2 * error)
            else:
                score_tile(tile, d, packed, bias, ranking, scores, rows, at + w * d)
            _rank(scores, k, slack, margin, ranks)
            for r in range(count):
                found[r] = np.int32(item(ranks, r))
                ambiguous += item(ranks, r) >= k
        rechecked += ambiguous
        for r in range(count if ambiguous else 0):  # Compare those candidates in float64.
            if item(found, r) >= k:
                least, found[r] = np.inf, 0
                for j in range(k):
                    if not item(scores, j * w + r) > item(ranks, w + r):
                        distance = _distance(rows, at + r * d, exact, j, mask, metric, sums, 0.0)
                        if distance < least:
                            least, found[r] = distance, j
        if add:
            for r in range(count):
                label = np.uint32(item(found, r))
                weight = item_or_one(weights, start + r)
                distance = _distance(rows, at + r * d, exact, np.intp(label), mask, metric, sums, weight)
                sums[label, np.uint64(stride + OCTET + WEIGHT)] += weight
                sums[label, np.uint64(stride + OCTET + COST)] += weight * distance
        elif len(distances):
            for r in range(count):
                j = item(found, r)
                distances[start + r] = _distance(rows, at + r * d, exact, np.intp(j), mask, metric, sums, 0.0)
    return sums


@kernel
def _add_by_label(values: Array, weights: Array, exact: Array, metric: KernelMetric, labels: Array) -> Array:
    """Sum as `_assign` does, but one cluster at a time, so that its point and sums stay in the cache."""
    (n, d), (k, stride) = values.shape, exact.shape
    sums = aligned(k * (stride + OCTET), np.float64).reshape(k, stride + OCTET)
    starts, order = np.zeros(k + 1, np.int64), np.zeros(n + 1, np.int64)
    for i in range(n):
        starts[labels[i] + 1] += 1
    for j in range(k):
        starts[j + 1] += starts[j]
    for i in range(n):
        order[starts[labels[i]]] = i
        starts[labels[i]] += 1
    mask, spare = _tail_mask(d), spare_rows(values)
    for position in range(n):
        i = order[position]
        for f in range(0, d, 64 // values.itemsize):
            prefetch(values, order[position + 1] * d + f)
        rows, at = tile_rows(values, i, spare, 1)
        j, weight = int(labels[i]), item_or_one(weights, i)
        distance = _distance(rows, at, exact, j, mask, metric, sums, weight)
        sums[j, WEIGHT] += weight
        sums[j, COST] += weight * distance
    return sums

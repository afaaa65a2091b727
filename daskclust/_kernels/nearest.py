"""Assign rows to their nearest points, exactly, and sum them up.

Tiles are scored in the rows' own precision. Wherever rounding could have changed the winner, the contenders
are compared again by direct differences in float64, which also give every distance and sum that is returned.
"""

from typing import Any

import numpy as np

from .jit import Array, frozen, inline, kernel, optional
from .metric import Dot, Metric, Squared, add_term, combine
from .simd import (
    OCTET,
    fma,
    full,
    full_octet,
    if_less,
    item,
    load,
    load_octet,
    maximum,
    minimum,
    store,
    width,
)
from .tile import Points, aligned, fill_tile, pack, score_tile, scratch, spare_rows, tile_rows

WEIGHT, COST = -2, -1


class Search:
    """Points that are ready to be searched by any number of blocks."""

    def __init__(self, points: Array, metric: Metric) -> None:
        self._points, self._metric = points, metric
        self._ranking = Dot() if isinstance(metric, Squared) else metric
        self._packed: dict[Any, Points] = {}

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
        labels = np.empty(len(values), np.int32) if given is None else np.require(given, np.int32, ["C", "W"])
        distances = np.empty(len(values) * measure)
        if values.dtype not in self._packed:
            self._packed[values.dtype] = pack(self._points, values.dtype, self._ranking)
        points, metrics = self._packed[values.dtype], (self._ranking, self._metric)
        sums = _assign(frozen(values), optional(weights), *points, *metrics, labels, distances, given is None, add)
        return labels, distances, sums


@inline
def _distance(
    rows: Array, at: int, exact: Array, j: int, mask: Any, metric: Metric, sums: Array, weight: float
) -> float:
    """Return a row's distance to point j. A nonzero weight also adds their difference to `sums`."""
    stride = exact.shape[1]
    last, slot = stride - OCTET, j * (stride + OCTET)
    difference = (load_octet(rows, at + last) - load_octet(exact, j * stride + last)) * mask
    partial = add_term(metric, full_octet(0.0), difference, 0.0)
    if weight != 0.0:
        store(sums, slot + last, fma(difference, weight, load_octet(sums, slot + last)))
    f = 0
    while f < last:
        difference = load_octet(rows, at + f) - load_octet(exact, j * stride + f)
        partial = add_term(metric, partial, difference, 0.0)
        if weight != 0.0:
            store(sums, slot + f, fma(difference, weight, load_octet(sums, slot + f)))
        f += OCTET
    return combine(metric, partial)


@inline
def _rank(tile: Array, d: int, scores: Array, k: int, metric: Metric, slack: float, floor: float, out: Array) -> None:
    """Store three lane vectors: the best point, the highest score that might beat it, and the second score."""
    w = width(tile)
    size = full(tile, 0.0)
    for f in range(d):
        size = add_term(metric, size, load(tile, f * w), 0.0)
    best, second, winner = full(tile, np.inf), full(tile, np.inf), full(tile, 0.0)
    for j in range(k):
        score = load(scores, j * w)
        second = minimum(second, maximum(score, best))
        winner = if_less(score, best, j, winner)
        best = minimum(score, best)
    store(out, 0, winner)
    # A contender is no farther from the origin than the row plus their distance, which bounds the rounding.
    store(out, w, best + (size * 4.0 + best * 3.0) * slack + floor)
    store(out, 2 * w, second)


@kernel
def _assign(
    values: Array,
    weights: Array,
    exact: Array,
    packed: Array,
    bias: Array,
    origin: Array,
    ranking: Metric,
    metric: Metric,
    labels: Array,
    distances: Array,
    search: bool,
    add: bool,
) -> Array:
    n, d = values.shape
    k, stride = exact.shape
    w = width(values)
    tile, scores, ranks = scratch(values, stride), scratch(values, len(bias)), scratch(values, 3)
    spare = spare_rows(values)
    sums = aligned(add * k * (stride + OCTET), np.float64).reshape(add * k, stride + OCTET)
    limits = np.finfo(values.dtype)
    slack, floor = (d + 4) * limits.eps * ranking.p, limits.tiny / limits.eps
    real = np.zeros(OCTET)  # Which features of a row's last octet are its own.
    for f in range(d - stride + OCTET):
        real[f] = 1.0
    mask = load_octet(real, 0)
    for start in range(0, n, w):
        rows, at = tile_rows(values, start, spare)
        count, found, doubts = min(w, n - start), labels[start:], 0
        if search:
            fill_tile(rows, at, d, origin, tile)
            score_tile(tile, d, packed, bias, ranking, scores, rows, at + w * d)
            _rank(tile, d, scores, k, metric, slack, floor, ranks)
            for r in range(count):
                found[r] = np.int32(item(ranks, r))
                doubts += not item(ranks, 2 * w + r) > item(ranks, w + r)  # Overflow gives NaN, hence "not".
        for r in range(count if doubts else 0):
            if not item(ranks, 2 * w + r) > item(ranks, w + r):
                least = np.inf
                for j in range(k):
                    if not item(scores, j * w + r) > item(ranks, w + r):
                        distance = _distance(rows, at + r * d, exact, j, mask, metric, sums, 0.0)
                        if distance < least:
                            least, found[r] = distance, j
        if add:
            for r in range(count):
                label = np.uint32(item(found, r))
                weight = item(weights, start + r) if len(weights) else 1.0
                distance = _distance(rows, at + r * d, exact, np.intp(label), mask, metric, sums, weight)
                sums[label, np.uint64(stride + OCTET + WEIGHT)] += weight
                sums[label, np.uint64(stride + OCTET + COST)] += weight * distance
        elif len(distances):
            for r in range(count):
                j = item(found, r)
                distances[start + r] = _distance(rows, at + r * d, exact, np.intp(j), mask, metric, sums, 0.0)
    return sums

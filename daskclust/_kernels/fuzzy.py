"""Fuzzy memberships in one sweep, and the sums that the next step needs. They exist for one tile at a time."""

from typing import Any

import numpy as np

from .elementary import exp, log
from .jit import Array, frozen, inline, item_or_one, kernel, optional
from .metric import Squared
from .simd import OCTET, fma, full, full_octet, if_less, item, load, load_octet, minimum, store, total, width
from .soft import FAR, Swept
from .tile import Points, aligned, fill_tile, pack, score_tile, scratch, spare_rows, tile_rows


class Centres:
    """Centres that are ready for rows of one type."""

    def __init__(self, centres: Array, m: float, dtype: Any) -> None:
        # Memberships do not depend on the unit, so take one in which float32 squares neither vanish nor overflow.
        gaps = np.abs(centres - centres[0]).max(axis=1)
        size = np.median(gaps[gaps > 0]) if gaps.any() else np.abs(centres).max()
        self._unit, self._m = 2.0 ** -int(np.clip(np.frexp(size)[1], -120, 120)), float(m)
        self._points: Points = pack(centres, dtype, Squared())
        self._points.packed[...] *= self._unit

    def sweep(self, values: Array, weights: Array | None, add: bool, matrix: bool) -> Swept:
        (n, d), (exact, packed, bias, origin), k = values.shape, self._points, len(self._points.exact)
        labels, top, out = np.empty(n, np.int32), np.empty(n, values.dtype), np.empty((n * matrix, k), values.dtype)
        costs, totals, sums = np.empty(n), np.zeros(k), np.zeros((-(-k // 4) * 4 * add, -(-d // 16) * 16))
        settings = Squared(), self._unit, self._m
        _sweep(
            frozen(values), optional(weights), packed, bias, origin, *settings, labels, costs, top, out, totals, sums
        )
        residual_sums = sums[:k, :d] - totals[:, None] * (exact[:, :d] - origin[:d]) if add else sums
        return Swept(labels, costs, top, out, totals, residual_sums, np.empty(0))


@inline
def _memberships(shares: Array, k: int, m: float, raised: bool, stats: Array, ratios: Array) -> None:
    """Turn squared distances into memberships u, or u^m if `raised`. `stats`: label, cost, top membership."""
    w = width(shares)
    least, winner, sum_ = full(shares, FAR), full(shares, 0.0), full(shares, 0.0)
    for j in range(k):
        square = load(shares, j * w)
        winner, least = if_less(square, least, j, winner), minimum(square, least)
    for j in range(k):
        square = minimum(load(shares, j * w), FAR)
        share = if_less(least, square, least / square, 1.0)  # A row on a centre belongs wholly to it.
        store(ratios, j * w, share)
        if m != 2:
            share = if_less(0.0, share, exp(log(share) * (1 / (m - 1))), 0.0)
        store(shares, j * w, share)
        sum_ += share
    top = 1.0 / sum_
    lowered = top if m == 2 else exp(log(top) * (m - 1))
    for j in range(k):  # u^m = u x u^(m - 1) = u x ratio x top^(m - 1)
        share = load(shares, j * w) * top
        store(shares, j * w, share * load(ratios, j * w) * lowered if raised else share)
    store(stats, 0, winner)
    store(stats, w, least * lowered)
    store(stats, 2 * w, top)


@inline
def _add_product(weighted: Array, w: int, rows: Array, sums: Array) -> None:
    """Add `weighted` (k x w) times `rows` (w x d) to the sums, by blocks of 4 x 16 that stay in registers."""
    k, stride = sums.shape
    for j in range(0, k, 4):
        for f in range(0, stride, 2 * OCTET):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = full_octet(0.0)
            for r in range(w):
                x0, x1, at = load_octet(rows, r * stride + f), load_octet(rows, r * stride + f + OCTET), j * w + r
                a0, a1 = fma(x0, item(weighted, at), a0), fma(x1, item(weighted, at), a1)
                b0, b1 = fma(x0, item(weighted, at + w), b0), fma(x1, item(weighted, at + w), b1)
                c0, c1 = fma(x0, item(weighted, at + 2 * w), c0), fma(x1, item(weighted, at + 2 * w), c1)
                d0, d1 = fma(x0, item(weighted, at + 3 * w), d0), fma(x1, item(weighted, at + 3 * w), d1)
            at = j * stride + f
            for low, high in ((a0, a1), (b0, b1), (c0, c1), (d0, d1)):
                store(sums, at, load_octet(sums, at) + low)
                store(sums, at + OCTET, load_octet(sums, at + OCTET) + high)
                at += stride


@kernel
def _sweep(
    values: Array, weights: Array, packed: Array, bias: Array, origin: Array, metric: Squared, unit: float, m: float,
    labels: Array, costs: Array, top: Array, out: Array, totals: Array, sums: Array,
) -> None:  # fmt: skip
    (n, d), k, w, stride = values.shape, len(totals), width(values), sums.shape[1]
    tile, stats, spare = scratch(values, len(origin)), scratch(values, 3), spare_rows(values)
    shares, ratios = scratch(values, len(bias)), scratch(values, k)
    centred, weighted, own = aligned(w * stride, np.float64), aligned(w * len(sums), np.float64), aligned(w, np.float64)
    for start in range(0, n, w):
        rows, at = tile_rows(values, start, spare, w)
        live = min(w, n - start)
        fill_tile(rows, at, d, origin, tile)
        for f in range(d):
            store(tile, f * w, load(tile, f * w) * unit)
        score_tile(tile, d, packed, bias, metric, shares, rows, at + w * d)
        _memberships(shares, k, m, len(sums) > 0, stats, ratios)
        for r in range(live):
            i = np.uint64(start + r)
            labels[i], costs[i], top[i] = np.int32(item(stats, r)), item(stats, w + r) / unit**2, item(stats, 2 * w + r)
        for r in range(live if len(out) else 0):
            for j in range(k):
                out[start + r, j] = item(shares, j * w + r)
        if len(sums):
            for r in range(w):
                own[r] = item_or_one(weights, start + r) if r < live else 0.0
                for f in range(0, d, OCTET):
                    store(centred, r * stride + f, load_octet(rows, at + r * d + f) - load_octet(origin, f))
            for j in range(k):
                share, product, weight = shares[j * w :], weighted[j * w :], full_octet(0.0)
                for r in range(w):
                    product[r] = share[r] * own[r]
                for r in range(0, w - w % OCTET, OCTET):
                    weight += load_octet(product, r)
                totals[j] += total(weight)
                for r in range(w - w % OCTET, w):
                    totals[j] += product[r]
            _add_product(weighted, w, centred, sums)

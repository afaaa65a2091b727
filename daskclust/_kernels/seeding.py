"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on weighted rows in memory."""

import numpy as np

from .jit import Array, frozen, kernel
from .metric import KernelMetric, Squared
from .simd import fma, full, load, minimum, store, total, width
from .tile import PANEL, fill_tile, score_tile, scratch, spare_rows, tile_rows


def plus_plus(values: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """Return the indices of k seeds. Each is the best of a few rows drawn by weighted squared distance."""
    # Seeds need little precision. In float32 and at unit size, no square overflows or depends on the units.
    centred = values - values[len(values) // 2]
    centred /= max(centred.max(), -centred.min()) or 1
    shares = (weights / weights.max()).astype(np.float32)
    return _plus_plus(frozen(centred.astype(np.float32, copy=False)), shares, rng.random((k, PANEL)), Squared())


@kernel
def _plus_plus(values: Array, shares: Array, draws: Array, metric: KernelMetric) -> Array:
    n, d = values.shape
    w = width(values)
    n_tiles, stride = -(-n // w), -(-d // 4) * 4
    tiles, spare, zeros = scratch(values, n_tiles * stride), spare_rows(values), scratch(values, stride)
    weights, closest, trials = (
        scratch(values, n_tiles),
        scratch(values, n_tiles),
        scratch(values, n_tiles * PANEL),
    )
    cumulative, points = np.zeros(n_tiles + 1), np.zeros((PANEL, d), values.dtype)
    candidates, seeds = np.zeros(PANEL, np.int64), np.zeros(len(draws), np.int64)
    for t in range(n_tiles):
        rows, at = tile_rows(values, t * w, spare, w)
        fill_tile(rows, at, d, zeros, tiles[t * stride * w :])
    for i in range(n):
        weights[i], closest[i] = shares[i], 4 * d  # No squared distance is larger.
    for step in range(len(draws)):
        for t in range(n_tiles):
            cumulative[t + 1] = cumulative[t] + total(load(weights, t * w) * load(closest, t * w))
        for c in range(PANEL):
            target, t = draws[step, c if step else 0] * cumulative[n_tiles], 0
            while t < n_tiles - 1 and cumulative[t + 1] <= target:
                t += 1
            target -= cumulative[t]
            for i in range(t * w, min(t * w + w, n)):
                if target >= 0 and closest[i] > 0:
                    candidates[c] = i
                    target -= weights[i] * closest[i]
            for f in range(d):
                points[c, f] = values[candidates[c], f]
        for t in range(n_tiles):
            at = t * stride * w
            score_tile(tiles[at:], d, points, zeros, metric, trials[t * PANEL * w :], tiles, at + stride * w)
        best, least = 0, np.inf
        for c in range(PANEL):
            cost = full(values, 0.0)
            for t in range(n_tiles):
                cost = fma(
                    minimum(load(trials, (t * PANEL + c) * w), load(closest, t * w)),
                    load(weights, t * w),
                    cost,
                )
            if total(cost) < least * (1 - 1e-5):  # Rounding must not decide between equal candidates.
                best, least = c, total(cost)
        seeds[step] = candidates[best]
        for t in range(n_tiles):
            store(closest, t * w, minimum(load(trials, (t * PANEL + best) * w), load(closest, t * w)))
    return seeds

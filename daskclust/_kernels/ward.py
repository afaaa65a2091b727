"""Ward's method on weighted points, by the nearest-neighbour chain, with no distance matrix."""

import numpy as np

from .jit import Array, kernel
from .simd import fma, full, if_less, load, minimum, store, width
from .tile import scratch


def ward(points: Array, weights: Array) -> tuple[Array, Array]:
    """Return n - 1 merges, cheapest first: one point of each side, and the rise in the sum of squares."""
    pairs, costs = _ward(np.array(points, np.float64, order="C"), np.array(weights, np.float64))
    order = np.argsort(costs, kind="stable")
    return pairs[order], costs[order]


@kernel
def _ward(means: Array, weights: Array) -> tuple[Array, Array]:
    n, d = means.shape
    w = width(means)
    # Live clusters fill the first slots, and slot s is lane s % w of tile s // w.
    n_tiles = -(-n // w)
    tiles, sizes, masked, found = (
        scratch(means, n_tiles * d),
        scratch(means, n_tiles),
        scratch(means, n_tiles),
        scratch(means, 2),
    )
    slot_of, held, chain = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    links, formed = np.zeros(n), np.zeros(n)
    pairs, costs = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    for s in range(n_tiles * w):
        sizes[s], masked[s] = (weights[s], 0.0) if s < n else (1.0, np.inf)
    for s in range(n):
        slot_of[s] = held[s] = s
        for f in range(d):
            tiles[(s // w * d + f) * w + s % w] = means[s, f]
    length = 0
    for live in range(n, 1, -1):
        if length == 0:
            chain[0], links[0], length = held[0], np.inf, 1
        while True:
            a = chain[length - 1]
            masked[slot_of[a]] = np.inf  # The chain's members stay masked: none is nearer than the last link.
            best, where = full(means, np.inf), full(means, 0.0)
            for t in range(-(-live // w)):
                square = load(masked, t * w)
                for f in range(d):
                    difference = load(tiles, (t * d + f) * w) - means[a, f]
                    square = fma(difference, difference, square)
                size = load(sizes, t * w)
                cost = square * size * weights[a] / (size + weights[a])
                where, best = if_less(cost, best, t, where), minimum(cost, best)
            store(found, 0, best)
            store(found, w, where)
            least, nearest = links[length - 1], -1
            for r in range(w):
                if found[r] < least:
                    least, nearest = found[r], int(found[w + r]) * w + r
            if nearest < 0:
                break
            chain[length], links[length] = held[nearest], least
            length += 1
        b = chain[length - 2]
        length -= 2
        # Rounding must not put a merge before those that formed its sides.
        formed[b] = costs[n - live] = max(least, formed[a], formed[b])
        pairs[n - live, 0], pairs[n - live, 1] = a, b
        weights[b] += weights[a]
        for f in range(d):
            means[b, f] += (means[a, f] - means[b, f]) * (weights[a] / weights[b])
        masked[slot_of[b]] = 0.0
        last = held[live - 1]
        slot_of[last], held[slot_of[a]] = slot_of[a], last
        masked[slot_of[a]] = masked[live - 1]
        masked[live - 1] = np.inf
        for cluster in (last, b):
            s = slot_of[cluster]
            sizes[s] = weights[cluster]
            for f in range(d):
                tiles[(s // w * d + f) * w + s % w] = means[cluster, f]
    return pairs, costs

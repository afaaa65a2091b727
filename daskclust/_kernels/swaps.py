"""The change in cost of every swap of a medoid for a candidate, at once (Schubert and Rousseeuw, 2021)."""

import numpy as np

from .jit import Array, item_or_one, kernel


@kernel
def add_swaps(to_medoids: Array, to_candidates: Array, weights: Array, shared: Array, own: Array, sums: Array) -> None:
    """Swapping medoid j for candidate c changes the cost by shared[c] + own[j, c]. `sums` gets weights and costs."""
    for i in range(len(to_medoids)):
        nearest, first, second = 0, to_medoids.dtype.type(np.inf), to_medoids.dtype.type(np.inf)
        for j in range(to_medoids.shape[1]):
            distance = to_medoids[i, j]
            second = min(second, max(distance, first))
            nearest, first = (j, distance) if distance < first else (nearest, first)
        weight, row, loss = item_or_one(weights, i), to_candidates[i], own[nearest]
        sums[0, nearest] += weight
        sums[1, nearest] += weight * first
        for c in range(len(row)):
            kept = row[c] if row[c] < first else first
            shared[c] += weight * (kept - first)
            loss[c] += weight * ((row[c] if row[c] < second else second) - kept)

"""Merging weighted points, cheapest pair first."""

from collections.abc import Callable

import numpy as np

from ..._core.threads import thread_map
from ..._kernels.jit import Array
from ..._kernels.linkage import LINKAGES, agglomerate
from ..._kernels.metric import Squared
from ..._kernels.pairwise import pairwise
from ..._kernels.ward import ward


def merges(rows: Callable[[int, int], Array], weights: Array, linkage: str) -> tuple[Array, Array]:
    """Return one point of each side of each merge, and its height.

    `rows(start, stop)` gives the distances from those points to all from `start` on.
    """
    n = len(weights)
    condensed = np.empty(n * (n - 1) // 2)

    def fill(start: int) -> None:
        for i, row in enumerate(rows(start, min(start + 256, n)), start):
            at = i * (2 * n - i - 1) // 2
            condensed[at : at + n - i - 1] = row[i - start + 1 :]

    thread_map(fill, range(0, n, 256))
    return agglomerate(condensed, np.array(weights, np.float64), LINKAGES.index(linkage))


def ward_merges(means: Array, weights: Array) -> tuple[Array, Array]:
    """Return the merges of Ward's method, and how much each adds to the sum of squares."""
    if means.shape[1] < 64 or not 256 < len(means) <= 10_000:
        return ward(means, weights)

    # With wide rows it is quicker to measure each pair once, and keep it.
    def rows(start: int, stop: int) -> Array:
        harmonic = 1 / (1 / weights[start:stop, None] + 1 / weights[start:])
        return pairwise(means[start:stop], means[start:], Squared()) * harmonic

    return merges(rows, weights, "ward")

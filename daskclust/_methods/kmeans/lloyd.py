"""Lloyd's iteration (1982), and its spherical form for cosine distance (Dhillon and Modha, 2001)."""

from typing import NamedTuple

import numpy as np

from ..._core.statistic import Algorithm
from ..._kernels.jit import Array
from ..._kernels.rows import normalize
from ..._statistics.assignment import Assign, Clusters, Farthest

_STILL = 1e-24  # A gain below this share of the cost is rounding: one row in 10^11 changing sides gains more.
_UNIT_ROUNDING = 1e-13  # The squared distance that rounding leaves between a unit row and its own direction.


class CentreFit(NamedTuple):
    clusters: Clusters  # Its sums belong to its centres, on all the rows that the iteration saw.
    n_iter: int
    converged: bool


def lloyd(centres: Array, max_iter: int, tol: float, unit: bool = False) -> Algorithm[CentreFit]:
    """Move centres to their clusters' means, until that would lower the cost by less than the share `tol`."""
    for n_iter in range(max_iter + 1):
        clusters = yield Assign(centres=centres)
        moved = mean_centres(clusters, unit)
        refill = not clusters.weights.all()
        if refill and clusters.cost <= unit * _UNIT_ROUNDING * clusters.weights.sum():
            # There are fewer distinct rows than centres. The spare centres repeat a real one.
            moved[clusters.weights == 0] = moved[clusters.weights.argmax()]
            refill, converged = False, np.allclose(moved, centres, rtol=unit * 1e-6, atol=0)
        else:
            # The gain of the move is known already, so no read is spent to learn that it was small.
            gain = clusters.weights @ np.square(moved - centres).sum(axis=1)
            still = _STILL * (clusters.cost + unit * clusters.weights.sum())
            converged = not refill and gain <= max(tol * clusters.cost if n_iter else 0, still)
        if converged or n_iter == max_iter:
            break
        centres = mean_centres((yield from refilled(clusters)), unit) if refill else moved
    return CentreFit(clusters, max(min(n_iter + 1, max_iter), 1), bool(converged))


def mean_centres(clusters: Clusters, unit: bool) -> Array:
    if not unit:
        return clusters.means
    means = normalize(clusters.means)
    return np.where(means.any(axis=1, keepdims=True), means, clusters.centres)


def refilled(clusters: Clusters) -> Algorithm[Clusters]:
    """Give each empty cluster one of the rows that are farthest from their centres."""
    empty = np.flatnonzero(clusters.weights == 0)
    farthest = Farthest(len(empty), centres=clusters.centres)
    far = yield farthest
    centres, weights, residual_sums = clusters.centres.copy(), clusters.weights.copy(), clusters.residual_sums.copy()
    donors = farthest.search.labels(far.values)
    for cluster, row in zip(empty, np.argsort(far.keys, kind="stable")):
        donor, weight = donors[row], far.weights[row]
        centres[cluster] = far.values[row]
        if weights[donor] > weight:
            weights[donor] -= weight
            residual_sums[donor] -= weight * (far.values[row] - centres[donor])
    return Clusters(centres, weights, clusters.costs, residual_sums)

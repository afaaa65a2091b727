"""Lloyd's iteration (1982), and its spherical form for cosine distance (Dhillon and Modha, 2001)."""

from typing import NamedTuple

import numpy as np

from ..._core.archive import record
from ..._core.statistic import Algorithm
from ..._kernels.jit import Array
from ..._kernels.rows import normalize as unit_length
from ..._statistics.assignment import Assign, Clusters, Farthest, NearestRule

_STILL = 1e-24  # A gain below this share of the cost is rounding: one row in 10^11 changing sides gains more.
_UNIT_ROUNDING = 1e-13  # The squared distance that rounding leaves between a unit row and its own direction.


@record
class CentreFit(NamedTuple):
    clusters: Clusters  # Its sums belong to its centres, on all the rows that the iteration saw.
    n_iter: int
    converged: bool


def lloyd(centres: Array, max_iter: int, tol: float, normalize: bool = False) -> Algorithm[CentreFit]:
    """Move centres to their clusters' means, until that would lower the cost by less than the share `tol`."""
    for step in range(max_iter + 1):
        clusters = yield Assign(NearestRule(centres))
        moved = mean_centres(clusters, normalize)
        converged = _has_converged(clusters, moved, tol if step else 0, normalize)
        if converged or step == max_iter:
            break
        centres = (
            mean_centres((yield from _refilled(clusters)), normalize) if _can_refill(clusters, normalize) else moved
        )
    return CentreFit(clusters, steps_counted(step, max_iter), converged)


def steps_counted(step: int, max_iter: int) -> int:
    """Count steps as scikit-learn does: the one that finds nothing left to gain is among them."""
    return max(min(step + 1, max_iter), 1)


def mean_centres(clusters: Clusters, normalize: bool) -> Array:
    means = clusters.means
    if normalize:  # A mean of 0 has no direction, so that centre stays.
        means = np.where(means.any(axis=1, keepdims=True), unit_length(means), clusters.centres)
    if _has_spare_centres(clusters, normalize):
        means[clusters.sizes == 0] = means[clusters.sizes.argmax()]
    return means


def _has_spare_centres(clusters: Clusters, normalize: bool) -> bool:
    """Whether there are fewer distinct rows than centres. The spare centres then repeat a real one."""
    return clusters.has_empty and clusters.cost <= normalize * _UNIT_ROUNDING * clusters.sizes.sum()


def _can_refill(clusters: Clusters, normalize: bool) -> bool:
    return clusters.has_empty and not _has_spare_centres(clusters, normalize)


def _has_converged(clusters: Clusters, moved: Array, tol: float, normalize: bool) -> bool:
    if clusters.has_empty:
        is_still = np.allclose(moved, clusters.centres, rtol=normalize * 1e-6, atol=0)
        return is_still and _has_spare_centres(clusters, normalize)
    # The gain of the move is known already, so no read is spent to learn that it was small.
    gain, cost = clusters.sizes @ np.square(moved - clusters.centres).sum(axis=1), clusters.cost
    rounding = _STILL * (cost + clusters.sizes.sum() if normalize else cost)
    return bool(gain <= max(tol * cost, rounding))


def _refilled(clusters: Clusters) -> Algorithm[Clusters]:
    """Give each empty cluster one of the rows that are farthest from their centres."""
    empty, rule = np.flatnonzero(clusters.sizes == 0), NearestRule(clusters.centres)
    picked = yield Farthest(len(empty), rule)
    far = picked.as_block()
    centres, sizes, costs, residual_sums = (array.copy() for array in clusters)
    donors = rule.labels(far.values)
    for cluster, row in zip(empty, np.argsort(picked.keys, kind="stable")):
        donor, weight = donors[row], picked.weights[row]
        centres[cluster] = far.values[row]
        if sizes[donor] > weight:
            sizes[donor] -= weight
            residual_sums[donor] -= weight * (far.values[row] - centres[donor])
    return Clusters(centres, sizes, costs, residual_sums)

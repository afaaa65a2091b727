"""Diameters and separations of large clusters.

No sample finds an extreme. So one read keeps the rows that are farthest from their centre, and those nearest to
another cluster, and the triangle inequality says whether any other row could have mattered.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._core.block import Block
from ..._core.jobs import Job
from ..._core.metric import EUCLIDEAN, Metric
from ..._core.statistic import Algorithm, Bundle
from ..._core.threads import thread_map
from ..._kernels.jit import Array
from ..._statistics.assignment import NearestRule
from ..._statistics.lowest import Lowest, Picked
from ..._statistics.moments import ClusterMoments
from .labelled import CLUSTER
from .strata import GREATEST, LEAST, Strata, runs_of_rows, summariser

_CANDIDATES, _VALUES = 16_000, 1 << 21  # The most rows to keep, and the most values in them.


class Extremes(NamedTuple):
    diameters: Array  # among the rows that were compared, so at most the true ones
    separations: Array  # (k, k), and at least the true ones
    diameter_limit: float  # the largest true diameter is at most this
    separation_limit: float  # the smallest true separation is at least this


@dataclass(frozen=True, eq=False)
class Outermost(Lowest):
    """Keys are minus the distance to the own centre."""

    centres: NearestRule

    def keys(self, block: Block) -> tuple[Array, Array]:
        labels = block.extras[CLUSTER]
        return -self.centres.distances_to(block.values, labels), labels


@dataclass(frozen=True, eq=False)
class NearBorders(Lowest):
    """Keys are margins: two rows of different clusters are at least the sum of their margins apart."""

    centres: NearestRule
    present: Array

    @cached_property
    def _gaps(self) -> Array:
        return self.centres.distances(self.centres.anchors)

    def keys(self, block: Block) -> tuple[Array, Array]:
        measure = self.centres.metric.to(self.centres.anchors, np.float64)
        margins = [self._margins(measure(piece.values), piece.extras[CLUSTER]) for piece in block.split_for(2 * self.k)]
        return np.concatenate(margins), block.extras[CLUSTER]

    def _margins(self, distances: Array, labels: Array) -> Array:
        at = np.arange(len(labels)), labels
        own = distances[at][:, None]
        each = (distances - own) / 2
        if self.centres.metric == EUCLIDEAN:  # The distance to the plane between the centres is larger.
            gaps = self._gaps[labels]
            each *= np.divide(distances + own, gaps, out=np.ones_like(gaps), where=gaps > 0)
        each[at] = each[:, ~self.present] = np.inf
        return each.min(axis=1)


def extremes(groups: ClusterMoments, metric: Metric) -> Algorithm[Extremes]:
    k, present = len(groups.sizes), groups.sizes > 0
    norm = EUCLIDEAN if metric.is_quadratic else metric  # One with a triangle inequality.
    size = max(min(_CANDIDATES, _VALUES // groups.means.shape[1]) // int(present.sum()), 8)
    centres = NearestRule(groups.means, norm)
    outer, border = yield Bundle([Outermost(size, centres, k=k), NearBorders(size, centres, present, k=k)])
    diameters = np.diagonal((yield from Job(_over_pairs, outer, k, norm, GREATEST))).copy()
    separations = yield from Job(_over_pairs, border, k, norm, LEAST)
    np.fill_diagonal(separations, np.inf)
    cut = groups.sizes > size  # The clusters that have rows which were not kept.
    firsts, lasts = (np.searchsorted(outer.clusters, np.flatnonzero(cut), side) for side in ("left", "right"))
    widest = max(diameters.max(), (-outer.keys[firsts] - outer.keys[lasts - 1]).max(initial=0))
    closest = max(min(separations.min(), (border.keys[lasts - 1] + border.keys.min()).min(initial=np.inf)), 0)
    found = [diameters, separations, np.array(widest), np.array(closest)]
    if metric.is_quadratic:
        found = [metric.finish(np.array(np.square(each), float)) for each in found]
    return Extremes(found[0], found[1], float(found[2]), float(found[3]))


def _over_pairs(picked: Picked, k: int, metric: Metric, which: int) -> Array:
    """Return the `LEAST` or the `GREATEST` distance between the picked rows of each two clusters."""
    assert picked.clusters is not None
    members = Strata(picked.clusters, picked.keys, picked.rows, picked.as_block().values)
    summarise = summariser(members, np.cumsum(np.bincount(members.labels, minlength=k)), metric)
    spans = runs_of_rows(len(members.labels), k)
    extreme, table = (np.minimum, np.full((k, k), np.inf)) if which == LEAST else (np.maximum, np.zeros((k, k)))
    for span, found in zip(spans, thread_map(lambda span: summarise(members.values[span])[which].T.copy(), spans)):
        extreme.at(table, members.labels[span], found)
    return table

"""Diameters and separations of large clusters.

No sample finds an extreme. So one read keeps the rows that are farthest from their centre, and those nearest to
another cluster, and the triangle inequality says whether any other row could have mattered.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._core.block import Block
from ..._core.metric import Metric
from ..._core.statistic import Algorithm, Bundle
from ..._core.threads import thread_map
from ..._kernels.jit import Array
from ..._kernels.metric import Squared
from ..._kernels.nearest import Search
from ..._statistics.members import LowestInEach, Members
from .labelled import CLUSTER, Groups
from .strata import Strata, runs_of_rows, summariser

_CANDIDATES, _VALUES = 16_000, 1 << 21  # The most rows to keep, and the most values in them.


class Extremes(NamedTuple):
    diameters: Array  # among the rows that were compared, so at most the true ones
    separations: Array  # (k, k), and at least the true ones
    diameter_limit: float  # the largest true diameter is at most this
    separation_limit: float  # the smallest true separation is at least this


@dataclass(frozen=True, eq=False)
class Outermost(LowestInEach):
    """Keys are minus the distance to the own centre."""

    centres: Array
    distance: Metric

    def keys(self, block: Block) -> tuple[Array, Array]:
        labels = block.extras[CLUSTER]
        return labels, -self.distance.finish(Search(self.centres, self.distance.metric).distances(block.values, labels))


@dataclass(frozen=True, eq=False)
class Borderers(LowestInEach):
    """Keys are margins: two rows of different clusters are at least the sum of their margins apart."""

    centres: Array
    distance: Metric
    present: Array

    @cached_property
    def _gaps(self) -> Array:
        return self.distance.to(self.centres, np.float64)(self.centres)

    def keys(self, block: Block) -> tuple[Array, Array]:
        labels, measure = block.extras[CLUSTER], self.distance.to(self.centres, np.float64)
        margins, step = np.empty(len(block)), max((1 << 16) // self.k, 64)
        for span in (slice(start, start + step) for start in range(0, len(block), step)):
            distances = measure(block.values[span])
            at = np.arange(len(distances)), labels[span]
            own = distances[at][:, None]
            each = (distances - own) / 2
            if self.distance.name == "euclidean":  # The distance to the plane between the centres is larger.
                gaps = self._gaps[labels[span]]
                each *= np.divide(distances + own, gaps, out=np.ones_like(gaps), where=gaps > 0)
            each[at] = each[:, ~self.present] = np.inf
            margins[span] = each.min(axis=1)
        return labels, margins


def extremes(groups: Groups, distance: Metric) -> Algorithm[Extremes]:
    k, present = len(groups.sizes), groups.sizes > 0
    metric = Metric() if isinstance(distance.metric, Squared) else distance  # One with a triangle inequality.
    size = max(min(_CANDIDATES, _VALUES // groups.means.shape[1]) // int(present.sum()), 8)
    outer, border = yield Bundle(
        [Outermost(size, k, groups.means, metric), Borderers(size, k, groups.means, metric, present)]
    )
    diameters, separations = np.diagonal(_over_pairs(outer, k, metric, 3)).copy(), _over_pairs(border, k, metric, 2)
    np.fill_diagonal(separations, np.inf)
    cut = groups.sizes > size  # The clusters that have rows which were not kept.
    firsts, lasts = (np.searchsorted(outer.labels, np.flatnonzero(cut), side) for side in ("left", "right"))
    widest = max(diameters.max(), (-outer.keys[firsts] - outer.keys[lasts - 1]).max(initial=0))
    closest = max(min(separations.min(), (border.keys[lasts - 1] + border.keys.min()).min(initial=np.inf)), 0)
    found = [diameters, separations, np.array(widest), np.array(closest)]
    if distance.is_quadratic:
        found = [distance.finish(np.array(np.square(each), float)) for each in found]
    return Extremes(found[0], found[1], float(found[2]), float(found[3]))


def _over_pairs(members: Members, k: int, distance: Metric, fact: int) -> Array:
    """Return the least (fact 2) or greatest (3) distance between the members of each two clusters."""
    summarise = summariser(Strata(*members[:4]), np.cumsum(np.bincount(members.labels, minlength=k)), distance)
    spans = runs_of_rows(len(members.labels), k)
    table = np.full((k, k), np.inf if fact == 2 else 0.0)
    for span, facts in zip(spans, thread_map(lambda span: summarise(members.values[span])[fact].T.copy(), spans)):
        (np.minimum if fact == 2 else np.maximum).at(table, members.labels[span], facts)
    return table

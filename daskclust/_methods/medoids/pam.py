"""FasterPAM (Schubert and Rousseeuw, 2021): weighted, in batches, and with no distance matrix."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.archive import record
from ..._core.block import Block, spans
from ..._core.metric import Metric
from ..._core.statistic import Algorithm, Statistic
from ..._kernels.jit import Array, frozen, optional
from ..._kernels.swaps import add_swaps

_ROUNDING = 1e-7  # A change of the cost by a smaller share is none.


@record
class Gains(NamedTuple):
    shared: Array
    own: Array
    sums: Array  # each medoid's weight, and its cost


@dataclass(frozen=True, eq=False)
class Swaps(Statistic[Gains]):
    """What swapping each medoid for each candidate would do. With a precomputed matrix, points are row numbers."""

    medoids: Array
    candidates: Array
    metric: Metric

    def compute(self, block: Block) -> Gains:
        k, c = len(self.medoids), len(self.candidates)
        gains = Gains(np.zeros(c), np.zeros((k, c)), np.zeros((2, k)))
        measures = [self.metric.to(points, block.values.dtype) for points in (self.medoids, self.candidates)]
        for piece in block.split_for(k + c, least=256):
            add_swaps(*(frozen(measure(piece.values)) for measure in measures), optional(piece.weights), *gains)
        return gains

    def merge(self, a: Gains, b: Gains) -> Gains:
        return Gains._make(x + y for x, y in zip(a, b))


@record
class MedoidFit(NamedTuple):
    medoids: Array  # positions among the candidates
    sums: Array
    n_iter: int
    converged: bool

    @property
    def cost(self) -> float:
        return float(self.sums[1].sum())


def faster_pam(
    points: Array, medoids: Array, metric: Metric, batch: int, most: int, tol: float
) -> Algorithm[MedoidFit]:
    """Go round the candidate `points` in batches, swapping at once, until a whole round gains less than `tol`.

    The best swaps for different medoids are made together. If they turn out to interfere, only the best is kept.
    """
    batches = deque(np.arange(len(points))[span] for span in spans(len(points), batch))
    idle, fallback, promised = 0, medoids, np.inf
    for n_iter in range(1, most + 1):
        tried = batches[0]
        gains = yield Swaps(points[medoids], points[tried], metric)
        fit = MedoidFit(medoids, gains.sums, n_iter, False)
        if fit.cost > promised * (1 + _ROUNDING) and n_iter < most:  # The swaps have interfered.
            medoids, promised = fallback, np.inf
            continue
        changes = gains.own + gains.shared  # in the cost, for each medoid and candidate
        best, change = changes.argmin(axis=1), changes.min(axis=1)
        if not change[change < 0].sum() < -max(tol, _ROUNDING) * fit.cost:
            batches.rotate(-1)
            idle, promised = idle + 1, np.inf
            if idle == len(batches):
                return fit._replace(converged=True)
            continue
        swapped = _independent_swaps(changes, best, change)
        if n_iter + 2 > most:  # No read is left to undo a mistake.
            swapped = swapped[:1]
        idle, fallback, medoids = 0, medoids.copy(), medoids.copy()
        fallback[swapped[0]], medoids[swapped] = tried[best[swapped[0]]], tried[best[swapped]]
        promised = fit.cost + change[swapped[0]] if len(swapped) > 1 else np.inf
    return fit


def _independent_swaps(changes: Array, best: Array, change: Array) -> list[int]:
    """Return the medoids to swap for their `best` candidates, the greatest gain first.

    A candidate's home is the medoid that it replaces best. Each home takes part in one swap at most.
    """
    homes, swapped = changes.argmin(axis=0), []
    busy: set[int] = set()
    for medoid in np.argsort(change, kind="stable")[: np.count_nonzero(change < 0)]:
        if not busy & (involved := {medoid, homes[best[medoid]]}):
            busy |= involved
            swapped.append(medoid)
    return swapped

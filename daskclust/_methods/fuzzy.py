"""Fuzzy c-means (Bezdek, 1981)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.archive import record
from .._core.block import Block
from .._core.jobs import Job, on_sample
from .._core.statistic import Algorithm, Summed
from .._kernels.jit import Array
from .._kernels.metric import Squared
from .._kernels.pairwise import pairwise
from .._kernels.soft import MEANS, MEMBERSHIPS
from .._statistics.moments import or_one
from .._statistics.sampling import Sample
from .._statistics.soft import Expect, FuzzyRule, SoftRule, Sums, weighted_sum
from .kmeans.coreset import coreset
from .kmeans.fit import in_order, start_centres
from .kmeans.lloyd import steps_counted

_STILL = 1e-22


@record
class FuzzyFit(NamedTuple):
    centres: Array
    sums: Sums  # of those centres
    objective: float
    n_iter: int
    converged: bool


def c_means(centres: Array, m: float, max_iter: int, tol: float) -> Algorithm[FuzzyFit]:
    """Move centres to the means weighted by u^m, until that would lower the objective by less than the share `tol`."""
    for n_iter in range(max_iter + 1):
        sums = yield Expect(FuzzyRule(centres, m), MEANS)
        moved = centres + sums.first / or_one(sums.weights)[:, None]
        gain, cost = sums.weights @ np.square(moved - centres).sum(axis=1), float(sums.score)
        converged = gain <= max(tol if n_iter else 0, _STILL) * cost
        if converged or n_iter == max_iter:
            break
        centres = moved
    return FuzzyFit(centres, sums, cost, steps_counted(n_iter, max_iter), bool(converged))


def fuzzy(
    sample: Sample, k: int, m: float, init: str, max_iter: int, tol: float, rng: np.random.Generator
) -> Algorithm[FuzzyFit]:
    """Start from k-means, whose centres are apart: from random memberships, all of them can fall on the mean."""
    block = yield from coreset(sample, k, False, rng)
    centres = in_order((yield from Job(start_centres, block, k, init, False, rng=rng)))
    if sample.complete:
        return (yield from on_sample(block, 3 * k, c_means, centres, m, max_iter, min(tol, 1e-12)))
    centres = (yield from on_sample(block, 3 * k, c_means, centres, m, 300, min(tol, 1e-8) or 1e-8)).centres
    return (yield from c_means(centres, m, max_iter, tol))


def smallest_gap(centres: Array) -> float:
    """Return the least squared distance between two centres."""
    gaps = pairwise(centres, centres, Squared())
    np.fill_diagonal(gaps, np.inf)
    return float(gaps.min())


def have_merged(fit: FuzzyFit) -> bool:
    """Whether two centres are much closer than rows are to their centres, along any one feature."""
    variance = fit.objective / (fit.sums.weights.sum() * fit.centres.shape[1] or 1)
    rounding = 1e-11 * np.ptp(fit.centres, axis=0).max() + 8 * np.spacing(np.abs(fit.centres).max())
    # Where every row lies on a centre, the spare centres have nowhere else to be.
    return bool(variance > rounding**2 and smallest_gap(fit.centres) < 0.1 * variance)


@dataclass(frozen=True, eq=False)
class Crispness(Summed):
    """The total weight, and the sums of u^2, of -u log u, and of each row's cost."""

    rule: SoftRule

    def compute(self, block: Block) -> Array:
        sums = np.zeros(4)
        for piece in block.split_for(len(self.rule.means)):
            swept = self.rule.sweep(piece.values, matrix=MEMBERSHIPS)
            u = swept.matrix
            entropy = -np.einsum("ij,ij->i", u, np.log(np.maximum(u, np.finfo(u.dtype).tiny)))
            rows = np.ones(len(u)), np.einsum("ij,ij->i", u, u), entropy, swept.scores
            sums += [weighted_sum(each, piece.weights) for each in rows]
        return sums

"""Fitting a mixture: several starts on a weighted sample, and exact passes from the best."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._core.block import Block
from ..._core.jobs import Job, solve
from ..._core.statistic import Algorithm
from ..._kernels.jit import Array
from ..._kernels.soft import MEANS
from ..._statistics.assignment import NearestRule
from ..._statistics.soft import GaussianRule, PartitionSums
from ..kmeans.coreset import coreset
from ..kmeans.fit import order_of
from ..kmeans.split_merge import seeds, split_and_merge
from ..survey import Survey
from .acceleration import AcceleratedSteps
from .covariance import is_diagonal
from .em import CollapseError, ComponentMoments, Family, Mixture, MixtureFit, em, from_partition

LABELS = "starting labels"
_SCREENING_TOL, _ROUGH_TOL, _SAMPLE_TOL = 1e-3, 2e-4, 1e-5


def family_of(model: str, survey: Survey, regularisation: float) -> Family:
    columns, transform, sample = survey.columns, survey.transform, survey.sample.block
    varying = np.flatnonzero(columns.varies)
    variance = transform.variances(columns.variance)
    some = sample[:: -(-len(sample) // 4096)]
    # A far outlier would inflate the variance, and so the ridge. Twice the interquartile range caps it.
    low, high = np.quantile(some.values, [0.25, 0.75], 0, weights=some.weights_or_ones, method="inverted_cdf")
    variance = np.where(high > low, np.minimum(variance, 4 * np.square(high - low, dtype=np.float64)), variance)
    if not len(varying):
        varying, variance = np.arange(len(variance)), np.ones(len(variance))
    return Family(model, varying, transform.forward(columns.mean[None])[0], variance[varying], regularisation)


def partitions(sample: Block, family: Family, k: int, extra: int, rng: np.random.Generator) -> list[Array]:
    """Label the sample by k-means in its own units, standardised and sphered, and by `extra` random seedings.

    k-means suits round clusters only, and which view makes them round depends on the data.
    """
    values = np.ascontiguousarray(sample.values[:, family.varying])
    views = [values]
    if k > 1 and values.shape[1] > 1:
        standard = (values - family.centre[family.varying]) / np.sqrt(family.variance)
        views.append(standard.astype(values.dtype))
        if values.shape[1] <= 64:
            spreads, axes = np.linalg.eigh(np.einsum("if,ig->fg", standard * sample.weights_or_ones[:, None], standard))
            whitening = axes / np.sqrt(spreads + 1e-6 * spreads.max() + 1e-300)
            views.append(np.einsum("if,fg->ig", standard, whitening).astype(values.dtype))
    found: list[Array] = []
    for i in range(len(views) + extra):
        view = Block(views[i % len(views)], sample.rows, sample.weights)
        centres = split_and_merge(view, k, False, rng).centres if i < len(views) else seeds(view, k, rng)
        labels = NearestRule(centres).labels(view.values)
        if not any(_agreement(labels, other, k) > 0.995 for other in found):
            found.append(labels)
    return found


def _agreement(a: Array, b: Array, k: int) -> float:
    table = np.bincount(a.astype(np.int64) * k + b, minlength=k * k).reshape(k, k)
    return float(min(table.max(axis=0).sum(), table.max(axis=1).sum()) / len(a))


def start(family: Family, sample: Block, labels: Array, k: int, tol: float) -> Mixture:
    """Make an M-step from labels for the sample."""
    rows = np.zeros(k, np.int64)
    rows[labels] = np.arange(len(labels))
    labelled = replace(sample, extras={LABELS: labels})
    return solve(from_partition(family, sample.values[rows].astype(np.float64), LABELS, tol), labelled, k)


def converge(family: Family, sample: Block, mixture: Mixture, max_iter: int, tol: float) -> MixtureFit:
    k, d = mixture.rule.means.shape
    return solve(
        em(family, mixture, max_iter, tol, AcceleratedSteps),
        sample,
        4 * k if is_diagonal(family.model) else k * (d + 4),
    )


def best_on_sample(family: Family, sample: Block, starts: list[Array], k: int, tol: float) -> MixtureFit:
    """Run EM briefly from each partition, and to convergence from the best. Collapsed ones are a last resort."""
    fits, failure = [], None
    screening = max(tol, _SCREENING_TOL if len(sample) > 2000 else _SAMPLE_TOL)
    for labels in starts:
        try:
            fits.append(converge(family, sample, start(family, sample, labels, k, screening), 200, screening))
        except CollapseError as error:
            failure = error
    if failure and not fits:
        raise failure
    best = max(fits, key=lambda fit: (not collapsed(family, fit.mixture), round(fit.likelihood, 6)))
    return converge(family, sample, best.mixture, 500, tol) if tol < screening else best


def collapsed(family: Family, mixture: Mixture) -> list[int]:
    """Return the components that only the ridge keeps alive, in a direction in which the data does vary."""
    shares, means, spreads = mixture.moments
    offsets = means - shares @ means
    between = offsets * offsets if spreads.ndim == 2 else offsets[:, :, None] * offsets[:, None]
    whole = np.tensordot(shares, spreads + between, 1)[None] + family.ridge
    floor = 2 * family.regularisation
    flat = (family.relative(mixture.covariances.values) < floor).sum(axis=1)
    return list(np.flatnonzero((flat > (family.relative(whole) < floor).sum()) | (shares < 1e-12)))


def in_order(mixture: Mixture) -> Mixture:
    order = order_of(mixture.moments.means)
    moments, (values, volumes, _), rule = mixture
    covariances = mixture.covariances._replace(
        values=values[order], volumes=None if volumes is None else volumes[order]
    )
    rule = GaussianRule(rule.means[order], rule.factors[order], rule.constants[order])
    return Mixture(ComponentMoments._make(array[order] for array in moments), covariances, rule)


class Effort(NamedTuple):
    n_init: int
    max_iter: int
    tol: float
    screening_only: bool


def mixture(
    family: Family, survey: Survey, k: int, effort: Effort, shared: dict[Any, Any], rng: np.random.Generator
) -> Algorithm[MixtureFit]:
    """`shared` holds the job that finds the starting partitions, for other covariance models of the same data."""
    key = "partitions", k, effort.n_init, family.varying.tobytes()
    sample = yield from coreset(survey.sample, k, False, rng)
    starts = yield from shared.setdefault(key, Job(partitions, sample, family, k, effort.n_init - 1, rng=rng))
    tol = _ROUGH_TOL if effort.screening_only else _SAMPLE_TOL
    best = in_order((yield from Job(best_on_sample, family, sample, starts, k, tol)).mixture)
    if not survey.sample.complete:
        return (yield from em(family, best, effort.max_iter, effort.tol, AcceleratedSteps))
    tol = effort.tol if effort.screening_only else min(effort.tol, _SAMPLE_TOL / 100)  # Steps in memory cost no read.
    return (yield from Job(converge, family, sample, best, effort.max_iter, tol))


def from_labels(family: Family, k: int, tol: float) -> Algorithm[Mixture]:
    """Start from the labels that the rows carry, in two reads: for the means, and for the scatter about them."""
    about = family.centre[None].repeat(k, axis=0)
    sums = yield PartitionSums(about, MEANS, LABELS)
    if not sums.weights.all():
        raise ValueError(f"init gives no usable row to component {int(sums.weights.argmin())}.")
    return (yield from from_partition(family, about + sums.first / sums.weights[:, None], LABELS, tol))


def from_means(family: Family, means: Array, tol: float) -> Algorithm[Mixture]:
    """Start at given means, with the weights and spreads of the rows that are nearest them."""
    nearest = yield from from_partition(family, means, None, tol)
    return family.maximise(nearest.moments._replace(means=means[:, family.varying]), nearest, tol)

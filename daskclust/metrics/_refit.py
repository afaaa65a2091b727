"""Indices that fit an estimator again: on featureless data, and without each feature."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from .._core.block import Block
from .._core.errors import ClusteringWarning, DataError
from .._core.statistic import Algorithm, ask, together
from .._estimators import parameters
from .._estimators.base import Estimator
from .._estimators.docstrings import documented
from .._estimators.fitted import FittedModel
from .._estimators.parameters import Seed
from .._estimators.run import Run
from .._estimators.sweep import Candidate, fit_and_judge, shared_run, with_each_k
from .._execution.dataset import source_of
from .._kernels.jit import Array
from .._methods.indices.labelled import ByRule, ColumnScatter, Summarise, labelled
from .._statistics.sampling import Sample, thin
from .._transforms.chain import Transform, transformed
from .._transforms.scaling import Scaling
from ._internal import within_cluster_variability

_REFERENCE_ROWS = 2000


@dataclass(frozen=True)
class Gap:
    """The result of `gap_statistic`.

    Attributes
    ----------
    best_k : int
        The smallest k within one standard error of the first local maximum.
    table : pandas.DataFrame
        The columns `k`, `log_w`, `expected_log_w`, `gap` and its standard error `se`. The last three are simulated.
    n_reference_rows : int
        The rows in each simulated set. If the data has more, the sets' sums of squares are scaled up.
    """

    best_k: int
    table: Any
    n_reference_rows: int

    @property
    def gap(self) -> Array:
        """The gap for each k, in the order of `table`."""
        return self.table["gap"].to_numpy()


def needs_features(model: Any, index: str) -> None:
    if getattr(model, "metric", None) == "precomputed":
        raise ValueError(f"{index} needs features, and a precomputed matrix has none.")


@documented
def gap_statistic(
    estimator: Estimator[Any],
    X: Any,
    ks: Any = range(1, 11),
    *,
    n_refs: int = 50,
    reference: Literal["pca", "box"] = "pca",
    random_state: Seed = None,
) -> Gap:
    """Compare the within-cluster sum of squares with that of uniform data, for each k.

    Parameters
    ----------
    $estimator
    $X
    ks : iterable of int, default=range(1, 11)
        The numbers of clusters to try.
    n_refs : int, default=50
        The number of simulated sets, at least 2. Each has at most 2,000 rows, or 50 for each cluster of the largest k.
    reference : {"pca", "box"}, default="pca"
        They fill a sample's bounding box along its principal axes ("pca"), or along its features ("box").
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=None
        The seed. None takes the estimator's `random_state`.

    Returns
    -------
    Gap
        The best k, and the gap with its standard error for each k.

    References
    ----------
    .. [1] R. Tibshirani, G. Walther and T. Hastie, "Estimating the number of clusters in a data set via the gap
       statistic", Journal of the Royal Statistical Society B 63(2), 2001.
    """
    parameters.whole("n_refs", n_refs, 2)
    parameters.choice("reference", reference, ("pca", "box"))
    needs_features(estimator, "The gap statistic")
    seeded = estimator if random_state is None else clone(estimator).set_params(random_state=random_state)
    candidates = with_each_k(seeded, ks)

    def within_ss(model: FittedModel[Any]) -> Algorithm[dict[str, Any]]:
        return {"within_ss": (yield Summarise(model.n_clusters)).within}

    with shared_run(candidates, source_of(X)) as run:
        fit_and_judge(candidates, run, within_ss)
        sums = np.array([each.indices["within_ss"] if each.status == "ok" else np.nan for each in candidates])
        return simulate_gap(candidates, sums, run, n_refs, reference)


def simulate_gap(
    candidates: list[Candidate], within_ss: Array, run: Run, n_refs: int = 50, reference: str = "pca"
) -> Gap:
    import pandas as pd

    ks, n, rng = np.array([each.k for each in candidates]), run.driver.census.used, run.rng(4)
    usable = np.flatnonzero(within_ss > 0)
    if not len(usable):
        raise DataError("No k gave clusters with any spread, so there is no gap statistic.")
    rows, size = run.sample.block.values.astype(np.float64), min(n, max(_REFERENCE_ROWS, 50 * ks.max()))
    mean = rows.mean(axis=0)
    axes = np.linalg.svd(rows - mean, full_matrices=False)[2] if reference == "pca" else np.eye(len(mean))
    turned = (rows - mean) @ axes.T
    low, high, logs = turned.min(axis=0), turned.max(axis=0), np.full((n_refs, len(ks)), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ClusteringWarning)
        for b in range(n_refs):
            uniform = rng.uniform(low, high, (size, len(axes))) @ axes + mean
            for i in usable:
                model = candidates[i].with_parameters(scale=None, random_state=int(rng.integers(1 << 32))).estimator
                logs[b, i] = np.log(within_cluster_variability(uniform, model.fit(uniform)) * n / size)
    log_w = np.log(np.where(within_ss > 0, within_ss, np.nan))
    gap, se = logs.mean(axis=0) - log_w, logs.std(axis=0, ddof=1) * np.sqrt(1 + 1 / n_refs)
    peak = usable[np.argmax(np.append(np.diff(gap[usable]) <= 0, True))]
    best = usable[np.argmax(gap[usable] >= gap[peak] - se[peak])]
    table = pd.DataFrame({"k": ks, "log_w": log_w, "expected_log_w": logs.mean(axis=0), "gap": gap, "se": se})
    return Gap(int(ks[best]), table, int(size))


@documented
def figure_of_merit(estimator: Estimator[Any], X: Any, *, per_feature: bool = False) -> Any:
    """Return how well clusters found without a feature predict it, as clValid's adjusted FOM. Lower is better.

    That is the mean over features of sqrt(S / (n - k)), S being the feature's within-cluster sum of squares.
    The fits, one for each feature, share their reads.

    Parameters
    ----------
    $estimator
    X : Dataset, path or array-like of shape (n_samples, n_features)
        A `Dataset`, or anything that `daskclust.open` takes, with 2 to 1,000 features.
    per_feature : bool, default=False
        Return each feature's value, and not their mean.

    Returns
    -------
    float or ndarray of shape (n_features,)
        The mean, or with `per_feature` the value of each feature.
    """
    needs_features(estimator, "The figure of merit")
    source, (lead,) = source_of(X), with_each_k(estimator, [Candidate(estimator).k])
    d, k = source.features.count, lead.k
    if not 2 <= d <= 1000:
        raise DataError(f"The figure of merit refits once for each feature, and takes 2 to 1,000 of them, not {d:,}.")
    with shared_run([lead], source) as run:
        if run.driver.census.used <= k:
            raise DataError(f"The figure of merit needs more than {k} rows.")
        scatter = np.array(
            run.driver.run(together(_without(column, lead.with_parameters(), run) for column in range(d)))
        )
        merit = np.sqrt(run.transform.variances(scatter) / (run.driver.census.used - k))
    return merit if per_feature else float(merit.mean())


def _without(column: int, candidate: Candidate, run: Run) -> Algorithm[float]:
    """Fit with one column made constant, and return that column's within-cluster sum of squares."""
    assert run.survey is not None
    columns, old, sample = run.survey
    others = (np.arange(len(columns.mean)) != column).astype(float)
    scaling = old.scaling or Scaling(0 * others, 1 + 0 * others)
    transform = Transform.of(Scaling(scaling.offset, others * scaling.factor), old.normalizes)
    some = (
        sample.block
        if sample.complete
        else thin(sample.block, max((1 << 25) // len(others) ** 2, 16 * candidate.k), run.rng(5))
    )
    block = transform(Block(some.unscaled, some.rows, some.weights))
    survey = run.survey._replace(
        columns=columns._replace(scatter=columns.scatter * others),
        transform=transform,
        sample=Sample(block, sample.complete, block if sample.coreset is sample.block else None),
    )
    model = yield from transformed(transform, candidate.fit(replace(run, transform=transform, survey=survey), column))
    statistic = ColumnScatter(candidate.k, column, float(columns.mean[column]))
    sizes, sums, squares = yield from transformed(
        transform, labelled(ByRule(model.rule, np.arange(candidate.k)), ask(statistic))
    )
    return max(float((squares - sums**2 / np.maximum(sizes, 1)).sum()), 0.0)

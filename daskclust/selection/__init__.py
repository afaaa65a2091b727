"""Choosing the number of clusters, and a mixture's covariance model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar, get_args

import numpy as np
import pandas as pd

from .._core.errors import DataError, warn
from .._core.statistic import Algorithm
from .._estimators import parameters
from .._estimators.base import Estimator
from .._estimators.docstrings import documented
from .._estimators.fitted import FittedModel
from .._estimators.mixture import GaussianMixture, check_covariance_type
from .._estimators.parameters import Seed, named
from .._estimators.run import Run
from .._estimators.sweep import Candidate, fit_and_judge, shared_run, with_each_k
from .._execution.dataset import source_of
from .._io.source import Source
from .._methods.indices.labelled import TRUTH
from .._methods.indices.summary import cheap_indices
from .._methods.mixture.covariance import MODELS, CovarianceType
from .._transforms.scaling import Scale
from ..metrics._judging import extra_name, judging_metric
from ..metrics._refit import needs_features, simulate_gap

_Higher = Literal["silhouette", "calinski_harabasz", "dunn", "adjusted_rand"]
Criterion = Literal[_Higher, "davies_bouldin", "bic", "icl", "variation_of_information", "elbow", "gap"]
CRITERIA = get_args(Criterion)
E = TypeVar("E", bound=Estimator[Any])
_OWN_RESULTS = ("inertia", "objective", "log_likelihood", "n_parameters", "bic", "icl")


@dataclass(frozen=True)
class Selection(Generic[E]):
    """The result of a sweep, as `select_k` and `select_mixture` return it.

    Attributes
    ----------
    best_k : int
        The chosen number of clusters.
    best_estimator : Estimator
        The chosen candidate, fitted.
    criterion : str
        What it was chosen by.
    n_passes : int
        The number of reads of the data, for the whole sweep.
    at_edge : bool
        Whether `best_k` is the smallest or the largest k that was tried.
    table : pandas.DataFrame
        A row for each candidate, with `k` and its indices. Its `status` is "ok", "degenerate" or "failed", with the
        reason in `note`, and only the first kind can win.
    """

    best_k: int
    best_estimator: E
    criterion: str
    n_passes: int
    at_edge: bool
    table: pd.DataFrame = field(repr=False)

    @documented
    def plot(self, ax: Any = None) -> Any:
        """Draw the criterion against k.

        Parameters
        ----------
        $ax

        Returns
        -------
        $axes
        """
        from ..plot import selection

        return selection(self, ax=ax)


@documented
def select_k(
    estimator: E,
    X: Any,
    ks: Any,
    *,
    criterion: Criterion = "silhouette",
    y: Any = None,
    sample_weight: Any = None,
    checkpoint: Any = None,
) -> Selection[E]:
    """Fit an estimator for each k, in about the reads of one fit plus two, and pick the best.

    Parameters
    ----------
    $estimator
    $X
    ks : iterable of int
        The numbers of clusters to try, at most 2,000 of them.
    criterion : str, default="silhouette"
        "silhouette", "calinski_harabasz", "davies_bouldin", "dunn", "elbow" or "gap"; for a mixture also "bic" or
        "icl"; and with `y`, "adjusted_rand" or "variation_of_information".
    y : array-like of shape (n_samples,) or str, default=None
        Known classes, or the name of their column. They may be null for some rows.
    $sample_weight
    $checkpoint

    Returns
    -------
    Selection
        The best k, its fitted estimator, and a table of all candidates.

    See Also
    --------
    select_mixture : Also chooses a mixture's covariance model.

    Notes
    -----
    Weights shape the fits. The indices count each row once.

    Examples
    --------
    >>> import daskclust as dc
    >>> X, _ = dc.datasets.make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    >>> dc.select_k(dc.KMeans(random_state=0), X, range(2, 6)).best_k
    3
    """
    source = source_of(X, carry=named(sample_weight, y))
    return sweep(estimator, source, ks, criterion, y, sample_weight, checkpoint)[0]


def check_criterion(estimator: Any, criterion: str, y: Any, ks: Sequence[int]) -> None:
    parameters.choice("criterion", criterion, CRITERIA)
    if criterion in ("bic", "icl") and not isinstance(estimator, GaussianMixture):
        raise ValueError(f"criterion {criterion!r} needs a likelihood, which only a Gaussian mixture has.")
    if criterion in ("adjusted_rand", "variation_of_information") and y is None:
        raise ValueError(f"criterion {criterion!r} needs the true classes, as `y`.")
    if criterion in ("calinski_harabasz", "davies_bouldin", "elbow", "gap"):
        needs_features(estimator, f"criterion {criterion!r}")
    if criterion == "elbow" and len(ks) < 3:
        raise ValueError("criterion 'elbow' needs at least three values of k.")


def sweep(
    estimator: E, source: Source, ks: Any, criterion: str, y: Any, weights: Any, checkpoint: Any
) -> tuple[Selection[E], Run]:
    candidates = with_each_k(estimator, ks)
    check_criterion(estimator, criterion, y, [each.k for each in candidates])
    with shared_run(candidates, source, weights, y, checkpoint, criterion) as run:

        def judge(model: FittedModel[Any]) -> Algorithm[dict[str, Any]]:
            metric, truth = judging_metric(model), extra_name(y, TRUTH)
            return cheap_indices(model.n_clusters, metric, truth, criterion == "dunn", run.seed, len(candidates))

        fit_and_judge(candidates, run, judge)
        table = _table(candidates)
        usable = _usable(table, {"elbow": "explained_variance", "gap": "within_ss"}.get(criterion, criterion))
        if criterion == "gap":
            gap = simulate_gap(candidates, usable.reindex(table.index).to_numpy(), run)
            table.insert(len(table.columns) - 2, "gap", gap.table["gap"])
            table.insert(len(table.columns) - 2, "gap_se", gap.table["se"])
            best = table.index[table["k"] == gap.best_k][0]
        elif criterion == "elbow":
            ends = usable.index[[0, -1]]  # The knee lies highest above the chord between the ends.
            best = (usable - np.interp(table["k"][usable.index], table["k"][ends], usable[ends])).idxmax()
        else:
            best = usable.idxmax() if criterion in get_args(_Higher) else usable.idxmin()
        return _conclude(candidates[best], table, criterion, run), run


@documented
def select_mixture(
    X: Any,
    ks: Any = range(1, 10),
    *,
    covariance_types: Sequence[CovarianceType] | CovarianceType | None = None,
    criterion: Literal["bic", "icl"] = "bic",
    scale: Scale | None = None,
    random_state: Seed = None,
    sample_weight: Any = None,
    checkpoint: Any = None,
) -> Selection[GaussianMixture]:
    """Fit a Gaussian mixture of each size and covariance model, as `Mclust` does, and pick the lowest BIC or ICL.

    All candidates share every read.

    Parameters
    ----------
    $X
    ks : iterable of int, default=range(1, 10)
        The numbers of components to try.
    covariance_types : str or sequence of str, default=None
        Values of `GaussianMixture`'s `covariance_type`. The default is all 14 models, or "E" and "V" for one feature.
    criterion : {"bic", "icl"}, default="bic"
        "icl" adds a penalty for components that overlap.
    $scale
    $random_state
    $sample_weight
    $checkpoint

    Returns
    -------
    Selection
        The best mixture, and a table with a row for each `k` and `covariance_type`.

    See Also
    --------
    select_k : Chooses k for any estimator, by other criteria too.

    Examples
    --------
    >>> import daskclust as dc
    >>> X, _ = dc.datasets.make_blobs(300, centers=[[0, 0], [20, 20]], random_state=0)
    >>> choice = dc.select_mixture(X, range(1, 4), covariance_types=["EII", "VVV"], random_state=0)
    >>> choice.best_k, choice.best_estimator.covariance_type
    (2, 'EII')
    """
    parameters.choice("criterion", criterion, ("bic", "icl"))
    source = source_of(X, carry=named(sample_weight))
    kinds = [covariance_types] if isinstance(covariance_types, str) else covariance_types
    kinds = list(dict.fromkeys((MODELS if source.features.count > 1 else ("E", "V")) if kinds is None else kinds))
    if not kinds:
        raise ValueError("covariance_types is empty.")
    sizes = with_each_k(GaussianMixture(scale=scale, random_state=random_state), ks)
    for kind in kinds:
        check_covariance_type(kind, source.features.count)
    candidates = [each.with_parameters(covariance_type=kind) for each in sizes for kind in kinds]
    with shared_run(candidates, source, sample_weight, None, checkpoint, criterion) as run:
        fit_and_judge(candidates, replace(run, screening_only=True))
        if run.sample.complete:
            # It costs no read to take the closest contenders to convergence. They are sound, and need little ridge.
            values = _usable(_table(candidates), criterion)
            close = values[values < values.min() + 30].nsmallest(4).index
            fit_and_judge(again := [candidates[i].with_parameters(reg_covar=1e-10) for i in close], run)
            for i, better in zip(close, again):
                if better.status == "ok" and getattr(better.estimator, criterion + "_") < values[i]:
                    candidates[i] = better
        table = _table(candidates)
        table.insert(1, "covariance_type", kinds * len(sizes))
        # Of models that are the same but for their name, as all are for one component, the simplest name wins.
        values = _usable(table, criterion)
        best = values.index[values <= values.min() + 1e-9 * abs(values.min())][0]
        return _conclude(candidates[best], table, criterion, run)


def _table(candidates: list[Candidate]) -> pd.DataFrame:
    def row(each: Candidate) -> dict[str, Any]:
        own = {
            name: getattr(each.estimator, name + "_") for name in _OWN_RESULTS if hasattr(each.estimator, name + "_")
        }
        return {"k": each.k} | own | each.indices

    table = pd.DataFrame(map(row, candidates))
    return table.assign(status=[each.status for each in candidates], note=[each.note for each in candidates])


def _usable(table: pd.DataFrame, column: str) -> Any:
    values = table[column][table["status"] == "ok"].dropna() if column in table else []
    if not len(values):
        reason = next(filter(None, table["note"]), "It needs at least two clusters, and fewer clusters than rows.")
        raise DataError(f"No candidate has a usable {column}. {reason}")
    return values


def _conclude(best: Candidate, table: pd.DataFrame, criterion: str, run: Run) -> Selection[Any]:
    estimator, k, low, high = best.chosen(run), best.k, table["k"].min(), table["k"].max()
    smallest_possible = 2 if criterion in ("silhouette", "calinski_harabasz", "davies_bouldin", "dunn") else 1
    if low < high and (k == high or k == low > smallest_possible):
        beyond = "larger" if k == high else "smaller"
        warn(f"The best k, {k}, is at the edge of the range {low} to {high}. Try {beyond} values too.")
    return Selection(k, estimator, criterion, run.driver.n_passes, bool(k in (low, high)), table)

"""Pairing data with its labels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import DataError
from .._core.metric import EUCLIDEAN, Metric
from .._core.statistic import Algorithm, ask
from .._estimators import parameters
from .._estimators.applying import open_for
from .._estimators.base import Estimator
from .._estimators.fitted import FittedModel, fitted_model
from .._estimators.parameters import named
from .._estimators.relational import square_matrix
from .._estimators.run import start_run
from .._estimators.sweep import by_model
from .._execution.dataset import source_of
from .._execution.per_row import as_per_row
from .._kernels.jit import Array
from .._methods.indices.labelled import LABELS, TRUTH, ByExtra, ByRule, Names, label_names, labelled
from .._transforms.chain import Transform

MOST_CLUSTERS = 8192  # Several indices hold k x k tables.


class Task(NamedTuple):
    """What an index's algorithm is given."""

    k: int
    metric: Metric
    seed: int
    truth: str | None  # the extra that holds the classes


def judging_metric(model: FittedModel[Any] | None) -> Metric:
    """Euclidean, unless the model sees only directions or only a matrix."""
    return model.metric if model and (model.metric.normalizes or not model.metric.has_features) else EUCLIDEAN


def extra_name(given: Any, default: str) -> str | None:
    return None if given is None else given if isinstance(given, str) else default


def judge(
    X: Any,
    labels: Any,
    algorithm: Callable[[Task], Algorithm[Any]],
    metric: str | None = None,
    p: float = 2,
    random_state: Any = 0,
    truth: Any = None,
    needs_means: bool = False,
    most: float = MOST_CLUSTERS,
) -> tuple[Any, Array]:
    """Run an algorithm on the labelled rows. Returns its result, and the names of clusters 0 to k - 1."""
    model = fitted_model(labels) if isinstance(labels, Estimator) else None
    measure = judging_metric(model) if metric is None else parameters.metric(metric, p)
    if needs_means and not measure.has_features:
        raise ValueError("This needs the clusters' centres, which a precomputed matrix does not give.")
    transform, extras = Transform.of(model.transform.scaling if model else None, measure.normalizes), {TRUTH: truth}
    source = open_for(model, X, named(truth)) if model else source_of(X, carry=named(labels, truth))
    if not model:
        extras[LABELS] = labels if isinstance(labels, str) else as_per_row(source.in_row_order(labels, LABELS), LABELS)
    if not measure.has_features:
        square_matrix(source)
    with start_run(source, transform, extras=extras, random_state=random_state) as run:
        if model:
            labeller: ByRule | ByExtra = by_model(model, transform)
        else:
            given, extra = extras[LABELS], extra_name(labels, LABELS) or LABELS
            names = label_names(given.ravel()) if isinstance(given, np.ndarray) else run.driver.run(ask(Names(extra)))
            labeller = ByExtra(extra, names)
        if not len(labeller.names):
            raise DataError("No row has a label: all are -1 or null.")
        if len(labeller.names) > most:
            raise DataError(
                f"The labels have {len(labeller.names):,} clusters, and the limit for this index is {most:,}."
            )
        task = Task(len(labeller.names), measure, run.seed, extra_name(truth, TRUTH))
        return run.solve(labelled(labeller, algorithm(task))), labeller.names

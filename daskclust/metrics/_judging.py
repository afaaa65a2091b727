"""Pairing data with its labels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import DataError
from .._core.metric import Metric, metric_named
from .._core.statistic import Algorithm, ask
from .._estimators.base import Model, named
from .._estimators.relational import checked_distance, square_matrix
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
    distance: Metric
    seed: int
    truth: str | None  # the extra that holds the classes


def judging_distance(model: Any) -> Metric:
    """Euclidean, unless the model sees only directions or only a matrix."""
    name = getattr(model, "metric", None)
    return metric_named(name if name in ("cosine", "precomputed") else "euclidean")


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
    distance = judging_distance(labels) if metric is None else checked_distance(metric, p)
    if needs_means and not distance.has_features:
        raise ValueError("This needs the clusters' centres, which a precomputed matrix does not give.")
    transform, extras = Transform.of(None, distance.normalizes), {TRUTH: truth}
    if isinstance(labels, Model):
        source = labels._matched(X, named(truth))
        transform = Transform.of(labels._space.scaling, distance.normalizes)
    else:
        source = source_of(X, carry=named(labels, truth))
        extras[LABELS] = labels if isinstance(labels, str) else as_per_row(source.in_row_order(labels, LABELS), LABELS)
    if not distance.has_features:
        square_matrix(source)
    with start_run(source, transform=transform, extras=extras, random_state=random_state) as run:
        if isinstance(labels, Model):
            labeller: ByRule | ByExtra = by_model(labels, transform)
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
        task = Task(len(labeller.names), distance, run.seed, extra_name(truth, TRUTH))
        return run.solve(labelled(labeller, algorithm(task))), labeller.names

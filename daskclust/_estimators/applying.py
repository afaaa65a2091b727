"""Applying a fitted model to data: outputs for each row, and statistics."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.errors import DataError
from .._core.screening import Screening
from .._core.statistic import Statistic, ask
from .._execution.dataset import source_of
from .._execution.lazy import map_rows
from .._execution.rowmap import RowMap
from .._io.source import Source
from .._kernels.jit import Array
from .fitted import FittedModel
from .parameters import named
from .run import Run, start_run

Model = FittedModel[Any]


def open_for(model: Model, X: Any, carry: Sequence[str] = ()) -> Source:
    """Open `X` with the model's features, by name where both have names."""
    source = source_of(X, wanted=model.features.columns, carry=carry)
    if (count := source.features.count) != model.features.count:
        raise DataError(
            f"X has {count} features, but {model.estimator} is expecting {model.features.count} features as input."
        )
    return source


def read(model: Model, X: Any, statistic: Statistic[Any], weights: Any = None) -> Any:
    """Return a statistic of `X` in the model's transformed units."""
    with start_run(open_for(model, X, named(weights)), model.transform, weights=weights, keep=False) as run:
        return run.solve(ask(statistic))


def row_map(
    model: Model, source: Source, name: str, function: Callable[[Array], Array], dtype: Any, width: int | None = None
) -> RowMap:
    screening = Screening(source.features.names, model.metric.normalizes)
    return RowMap(name, function, np.dtype(dtype), width, model.transform, screening)


def label_map(model: Model, source: Source) -> RowMap:
    return row_map(model, source, "cluster", model.rule.labels, np.int32)


def labels(model: Model, source: Source) -> Any:
    return map_rows(source, label_map(model, source))


def labels_in_memory(model: Model, run: Run) -> Any:
    """Label the rows of a fit, from its last pass if that found their nearest anchors already."""
    found = run.last_labels(model.rule)
    return labels(model, run.source) if found is None else run.source.wrap(found, "cluster")


def output(model: Model, X: Any, name: str, method: str, is_wide: bool = True) -> Any:
    """Return a method of the model's rule for each row: a value for each cluster, or a single one."""
    source, width = open_for(model, X), model.n_clusters if is_wide else None
    return map_rows(source, row_map(model, source, name, getattr(model.rule, method), source.features.dtype, width))

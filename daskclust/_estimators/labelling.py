"""Applying a fitted model to a dataset: writing its labels, and finding its most typical rows."""

import os
from collections.abc import Sequence
from typing import Any

from .._core import archive
from .._core.errors import DataError
from .._core.statistic import ask
from .._execution.dataset import Dataset, open, source_of
from .._execution.writing import is_table, stage_labels
from .._io.location import Location
from .._io.outputs.output import LabelsOutput, Output
from .._io.outputs.sink import Kept
from .._io.source import Source
from .._statistics.assignment import Exemplars, NearestRule
from . import parameters, persistence
from .base import Model
from .run import start_run

_OWN_COLUMNS = ("file", "row", "cluster", "probability")


def write_labels(
    model: Model,
    X: Any,
    path: str | os.PathLike[str],
    *,
    keep: Sequence[str] | str | None = None,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
    probability: bool = False,
) -> None:
    """Write the cluster of every row, in the input's order and in one read.

    A table gives a folder of Parquet, with the `keep` columns and `cluster`. A 2-D array gives a 1-D Zarr array.
    A cube gives a Zarr group that xarray opens, with `cluster` on the cube's coordinates. Skipped rows get -1.

    Parameters
    ----------
    keep
        Columns of a table to copy. The default is its identifiers (`id`, `*_id`). A table that has none gets
        `file`, `row` (counted within that file) and its hive keys.
    overwrite
        Replace labels that were written here before, once the new ones are whole. Nothing else is ever replaced.
    storage_options
        For `path`, and for `X` if that is a URL of the same kind.
    probability
        Also write each row's highest probability or membership. A 2-D array then gives a Zarr group.
    """
    target = Location.of(path, storage_options)
    if storage_options and isinstance(X, str) and X.partition("://")[0] == str(path).partition("://")[0]:
        X = open(X, storage_options=storage_options)
    source, kept = with_kept(model, X, keep)
    with LabelsOutput(target, source.origins, overwrite) as output:
        stage(model, source, kept, output, probability)
        output.publish()


def stage(
    model: Model,
    source: Source,
    kept: Kept,
    output: Output,
    probability: bool,
    resumable: bool = False,
) -> Location:
    columns = [model._label_map(source)]
    check_probability(model, probability)
    if probability:
        columns.append(model._row_map(source, "probability", model._rule.top_probability, "float32"))
    digest = archive.digest(persistence.state(model)["fitted"]) if resumable else None
    return stage_labels(source, columns, kept, output, digest)


def check_probability(model: Model, wanted: bool) -> None:
    if wanted and not hasattr(model, "predict_proba"):
        raise ValueError(f"{type(model).__name__} has no probabilities to write. Use a mixture or fuzzy c-means.")


def _names(keep: Sequence[str] | str | None) -> list[str]:
    return [] if keep is None else list(dict.fromkeys([keep] if isinstance(keep, str) else keep))


def kept_columns(source: Any, keep: Sequence[str] | str | None) -> Kept:
    """By default a table keeps its identifiers. One that has none gets a key to join on."""
    if not is_table(source):
        if _names(keep):
            raise DataError(f"`keep` names columns of a table, and {source.title} is an array.")
        return Kept([])
    if keep is not None or source.identifiers:
        return Kept(source.identifiers if keep is None else _names(keep))
    return Kept([name for name in source.keys if name not in _OWN_COLUMNS], row_key=True)


def with_kept(model: Model, X: Any, keep: Sequence[str] | str | None) -> tuple[Source, Kept]:
    """Open `X` with the model's features, and the columns to keep beside them."""
    dataset = Dataset(source_of(X, getattr(model._fitted(), "columns_in_", None), _names(keep)))
    kept = kept_columns(dataset._source, keep)
    return model._matched(dataset, kept.columns), kept


def exemplars(model: Model, X: Any, n: int = 5, keep: Sequence[str] | str | None = None) -> Any:
    """Return the `n` rows of each cluster that are nearest its centre, in one read.

    The result is a pandas table of `cluster`, `row` (its position in the input), `distance` (in scaled units)
    and the `keep` columns, which default to the table's identifiers.
    """
    import pandas as pd

    parameters.whole("n", n)
    source, beside = with_kept(model, X, keep)
    kept = [] if beside.row_key else beside.columns  # The result has the rows' positions anyway.
    if clash := {"cluster", "row", "distance"} & set(kept):
        raise DataError(f"Column {clash.pop()!r} cannot be kept, since the result has its own column of that name.")
    if not model._distance.has_features:
        raise ValueError("exemplars needs features, and this model has a precomputed matrix.")
    centres = model._space.forward(model.cluster_centers_)
    statistic = Exemplars(n, model._rule, NearestRule(centres, model._distance), k=len(centres), keep=tuple(kept))
    with start_run(source, transform=model._space, keep=False) as run:
        found = run.solve(ask(statistic))
    columns = {"cluster": found.clusters, "row": found.rows, "distance": found.keys}
    for name, values in zip(kept, found.kept.T if kept else ()):
        columns[name] = (
            pd.array(values) if any(value is None for value in values) else pd.Series(values).infer_objects()
        )
    return pd.DataFrame(columns)

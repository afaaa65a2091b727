"""Labels beside the columns of a table: writing them all, and finding the most typical rows."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._core.errors import DataError
from .._core.statistic import ask
from .._execution.dataset import Dataset, open, source_of
from .._execution.writing import check_kept, is_table, stage_labels
from .._io.location import Location
from .._io.outputs.output import LabelsOutput, Output
from .._io.outputs.sink import Kept
from .._io.source import Source
from .._statistics.assignment import Exemplars, NearestRule
from .._statistics.soft import SoftRule
from . import applying, parameters
from .base import Estimator
from .docstrings import documented
from .fitted import FittedModel, fitted_model
from .run import start_run

if TYPE_CHECKING:
    import pandas as pd

Keep = Sequence[str] | str | None
_OWN_COLUMNS = ("file", "row", "cluster", "probability")


@documented
def write_labels(
    model: Estimator[Any],
    X: Any,
    path: str | os.PathLike[str],
    *,
    keep: Keep = None,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
    probability: bool = False,
) -> None:
    """Write the cluster of every row, in the input's order and in one read.

    A table gives a folder of Parquet, with the `keep` columns and `cluster`. A 2-D array gives a 1-D Zarr array.
    A cube gives a Zarr group that xarray opens, with `cluster` on the cube's coordinates. Skipped rows get -1.

    Parameters
    ----------
    $model
    $new_X
    path : str or path
        The folder or URL to write. Nothing appears there until all labels are written.
    keep : str or sequence of str, default=None
        Columns of a table to copy. The default is its identifiers (`id`, `*_id`). A table that has none gets
        `file`, `row` (counted within that file) and its hive keys.
    overwrite : bool, default=False
        Replace labels that were written here before, once the new ones are whole. Nothing else is ever replaced.
    storage_options : dict, default=None
        Passed to fsspec for `path`, and for `X` if that is a URL of the same kind.
    probability : bool, default=False
        Also write each row's highest probability or membership, for a mixture or fuzzy c-means. A 2-D array then
        gives a Zarr group.

    Raises
    ------
    FileExistsError
        If `path` may not be replaced, or another run is writing it.
    """
    target, fitted = Location.of(path, storage_options), fitted_model(model)
    check_probability(model, probability)
    if storage_options and isinstance(X, str) and X.partition("://")[0] == str(path).partition("://")[0]:
        X = open(X, storage_options=storage_options)
    source, kept = with_kept(fitted, X, keep)
    with LabelsOutput(target, source.origins, overwrite) as output:
        stage(fitted, source, kept, output, probability)
        output.publish()


def stage(
    model: FittedModel[Any], source: Source, kept: Kept, output: Output, probability: bool, resumable: bool = False
) -> Location:
    columns = [applying.label_map(model, source)]
    if probability and isinstance(model.rule, SoftRule):
        columns.append(applying.row_map(model, source, "probability", model.rule.top_probability, "float32"))
    return stage_labels(source, columns, kept, output, model.digest if resumable else None)


def check_probability(estimator: Any, wanted: bool) -> None:
    if wanted and not hasattr(estimator, "predict_proba"):
        raise ValueError(f"{type(estimator).__name__} has no probabilities to write. Use a mixture or fuzzy c-means.")


def _names(keep: Keep) -> list[str]:
    return [] if keep is None else list(dict.fromkeys([keep] if isinstance(keep, str) else keep))


def kept_columns(source: Any, keep: Keep) -> Kept:
    """By default a table keeps its identifiers. One that has none gets a key to join on."""
    if not is_table(source):
        if _names(keep):
            raise DataError(f"`keep` names columns of a table, and {source.title} is an array.")
        return Kept([])
    if keep is not None or source.identifiers:
        return Kept(source.identifiers if keep is None else _names(keep))
    return Kept([name for name in source.keys if name not in _OWN_COLUMNS], row_key=True)


def with_kept(model: FittedModel[Any], X: Any, keep: Keep) -> tuple[Source, Kept]:
    """Open `X` with the model's features, and the columns to keep beside them."""
    source = source_of(X, model.features.columns, _names(keep))
    kept = kept_columns(source, keep)
    return applying.open_for(model, Dataset(source), kept.columns), kept


@documented
def exemplars(model: Estimator[Any], X: Any, n: int = 5, keep: Keep = None) -> "pd.DataFrame":
    """Return the `n` rows of each cluster that are nearest its centre, in one read.

    Parameters
    ----------
    $model
    $new_X
    n : int, default=5
        The most rows for each cluster.
    keep : str or sequence of str, default=None
        Columns of a table to copy. The default is its identifiers (`id`, `*_id`).

    Returns
    -------
    pandas.DataFrame
        The columns `cluster`, `row` (the position in the input), `distance` (in scaled units) and those of `keep`.

    Examples
    --------
    >>> import daskclust as dc
    >>> X = [[0], [1], [5], [20], [21], [28]]
    >>> dc.exemplars(dc.KMeans(2, random_state=0).fit(X), X, n=1)["row"].tolist()
    [1, 4]
    """
    import pandas as pd

    fitted = fitted_model(model)
    centres = NearestRule(fitted.transform.forward(fitted.centres), fitted.metric)
    source, beside = with_kept(fitted, X, keep)
    kept = [] if beside.row_key else beside.columns  # The result has the rows' positions anyway.
    check_kept(kept, ["cluster", "row", "distance"])
    statistic = Exemplars(parameters.whole("n", n), fitted.rule, centres, k=fitted.n_clusters, keep=tuple(kept))
    with start_run(source, fitted.transform, keep=False) as run:
        found = run.solve(ask(statistic))
    columns = {"cluster": found.clusters, "row": found.rows, "distance": found.keys}
    for name, values in zip(kept, found.kept.T if kept else ()):
        columns[name] = (
            pd.array(values) if any(value is None for value in values) else pd.Series(values).infer_objects()
        )
    return pd.DataFrame(columns)

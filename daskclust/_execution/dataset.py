"""`open`, and the `Dataset` that it returns."""

import math
from collections.abc import Sequence
from typing import Any

from dask.utils import format_bytes

from .._core.errors import listing
from .._core.progress import Progress
from .._io.opening import open_source
from .._io.source import Request, Source
from .lazy import features
from .scan import Scan


class Dataset:
    """Rows x features, read only when they are needed. Make one with `daskclust.open`.

    Every function that takes `X` takes a Dataset. Printing one shows its features, and the columns that were left out.

    Parameters
    ----------
    source : Source
        Internal: `daskclust.open` supplies it.

    Attributes
    ----------
    n_rows : int
        The number of rows, including those with missing features.
    n_features : int
        The number of features.
    shape : tuple of int
        `(n_rows, n_features)`.
    feature_names : list of str or None
        The names of the features, if they have any.
    """

    def __init__(self, source: Source) -> None:
        self._source = source

    @property
    def n_rows(self) -> int:
        """All rows, whole or not. A Dask collection of unknown length is read once to count them."""
        if self._source.chunks is None:
            with Scan(self._source) as scan, Progress() as progress:
                progress.start("counting rows")
                scan.lengths = scan.count(progress.advance)
        return math.prod(self._source.shape)

    @property
    def n_features(self) -> int:
        """The number of features. A list column has one for each element."""
        return self._source.features.count

    @property
    def shape(self) -> tuple[int, int]:
        """`(n_rows, n_features)`. Like `n_rows`, it may take a read."""
        return self.n_rows, self.n_features

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the features, or None for an array that has none."""
        names = self._source.features.names
        return None if names is None else list(names)

    def to_dask_array(self) -> Any:
        """Return the decoded rows x features as a lazy array.

        Returns
        -------
        dask.array.Array of shape (n_rows, n_features)
            float32 or float64, with NaN for what is missing. The row dimensions of a cube are flattened.
        """
        array = features(self._source)
        return array if array.ndim == 2 else array.reshape(-1, self.n_features)

    def __repr__(self) -> str:
        source = self._source
        found = source.features
        rows = "an unknown number of"
        size = ""
        if source.chunks is not None:
            rows = f"{self.n_rows:,}" + (f" ({' x '.join(map(str, source.shape))})" if len(source.shape) > 1 else "")
            size = f", {format_bytes(source.nbytes)} in {math.prod(map(len, source.chunks)):,} parts"
        lines = [f"Dataset of {source.title}: {rows} rows x {found.count:,} features, as {found.dtype}{size}"]
        if found.columns:
            lines.append(f"  features: {listing(found.columns, 30)}")
        for reason in dict.fromkeys(source.left_out.values()):
            lines.append(
                f"  left out ({reason}): {listing(name for name, why in source.left_out.items() if why == reason)}"
            )
        return "\n".join(lines)


def open(
    source: Any,
    *,
    columns: Sequence[str | int] | str | None = None,
    variable: str | None = None,
    feature_dim: str | int | None = None,
    nodata: float | Sequence[float] | None = None,
    header: bool | None = None,
    storage_options: dict[str, Any] | None = None,
) -> Dataset:
    """Describe data as rows x features, reading only its metadata. Only CSV files are read whole.

    Parameters
    ----------
    source : str, path, list of paths, array-like or Dataset
        A path, URL or pattern (Zarr, Parquet, CSV, `.npy`), a list of Parquet or CSV files, or a NumPy, Dask,
        Zarr, Arrow, pandas or xarray object.
    columns : str or sequence of str or int, default=None
        The features: columns of a table, variables or bands of a cube, or positions in a plain array. The default
        for a table is every numeric, boolean, decimal and vector column, except for the index, partition keys
        and identifiers (`id`, `*_id`).
    variable : str, default=None
        The array to use in a Zarr group or an xarray Dataset.
    feature_dim : str or int, default=None
        The name or number of the dimension that holds the features. All others hold rows. The default is the second
        of a 2-D array, or one called "band", "channel", "feature", "variable" or "wavelength".
    nodata : float or sequence of float, default=None
        Stored values that mean "missing", besides those that the data declares.
    header : bool, default=None
        Whether the first row of a CSV file holds the names. By default that is found out, or asked if it is unclear.
    storage_options : dict, default=None
        Passed to fsspec. They never reach a model, a checkpoint or a message.

    Returns
    -------
    Dataset
        A lazy view. Reading it is an error if its files have changed since this call.

    Raises
    ------
    FileNotFoundError
        If a path does not exist.
    DataError
        If the source cannot be used as rows x features.

    Examples
    --------
    >>> import numpy as np, daskclust as dc
    >>> dc.open(np.zeros((3, 10, 20)), feature_dim=0).shape
    (200, 3)
    """
    request = Request.checked(columns, variable, feature_dim, nodata, header)
    if not isinstance(source, Dataset):
        return Dataset(open_source(source, request, storage_options))
    request.refuse("a Dataset that is already open", "variable", "feature_dim", "nodata", "header")
    if source.feature_names is None:
        request.refuse("a Dataset without named columns", "columns")
    return Dataset(source._source.choose(request.columns))


def source_of(data: Any, wanted: Sequence[str] | None = None, carry: Sequence[str] = ()) -> Source:
    """Open data with the features `wanted`, if it has names, and with the columns `carry` beside them."""
    source = data._source if isinstance(data, Dataset) else open_source(data, Request(wanted=wanted, beside=carry))
    return source.choose(wanted, carry)

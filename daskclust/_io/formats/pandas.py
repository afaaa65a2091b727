"""pandas DataFrames."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..._core.errors import DataError
from ..columns import Schema
from ..source import Request, Source
from ..tables import refuse_repeats
from . import ObjectFormat, instance_of
from .arrow import ArrowTable

PEEKED_ROWS = 1000


class PandasTable(ArrowTable):
    def __init__(self, frame: Any) -> None:
        self._frame, self.eager = frame, True
        self.schema = frame_schema(
            frame, "the DataFrame", lambda name: iter([column_of(frame, name).dropna().iloc[:PEEKED_ROWS]])
        )

    def _columns(self, names: list[str]) -> Any:
        return to_arrow(self._frame, names)


def frame_schema(frame: Any, title: str, first_values: Any) -> Schema:
    names = [str(label) for label in frame.columns]
    refuse_repeats(names, title)
    roles = {name: "index" for name in frame.index.names if isinstance(name, str) and name not in names}
    known: dict[Any, Any] = {}

    def kind(name: str, dtype: Any) -> Any:
        if dtype == np.dtype(object):
            values: Any = next((values for values in first_values(name) if len(values)), [])
            try:
                return pa.array(values, from_pandas=True).type
            except (pa.ArrowInvalid, pa.ArrowTypeError):  # Mixed objects.
                return pa.string()
        if dtype.name == "category":
            return pa.dictionary(pa.int32(), pa.array(dtype.categories).type if len(dtype.categories) else pa.string())
        if dtype not in known:
            try:
                known[dtype] = _arrow_column(column_of(frame.iloc[:0], name), name).type
            except DataError:  # A type that Arrow lacks is an error only if it is asked for.
                known[dtype] = pa.binary()
        return known[dtype]

    dtypes = dict(zip(names, frame.dtypes)) | {name: frame.index.get_level_values(name).dtype for name in roles}
    types = {name: kind(name, dtype) for name, dtype in dtypes.items()}
    return Schema(
        title,
        types,
        lambda name: (_arrow_column(values, name) for values in first_values(name) if len(values)),
        roles,
    )


def column_of(frame: Any, name: str) -> Any:
    if name in frame.columns:
        return frame[name]
    labels = [label for label in frame.columns if str(label) == name]
    return frame[labels[0]] if labels else frame.index.get_level_values(name).to_series()


def _arrow_column(values: Any, name: str) -> Any:
    if values.dtype.name == "geometry":
        import shapely  # geopandas, which made the column, depends on it.

        return pa.array(shapely.to_wkb(values.to_numpy()), pa.binary())
    try:
        if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f":
            return pa.array(values.to_numpy())  # NaN stays NaN, so nothing is scanned or copied.
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, TypeError) as error:
        if values.dtype == np.dtype(object):  # Identifiers such as 17 and "17a" are all kept as text.
            return pa.array(values.map(str, na_action="ignore"), pa.string(), from_pandas=True)
        raise DataError(f"Column {name!r} cannot be read: {error}") from None


def to_arrow(frame: Any, names: list[str]) -> Any:
    return pa.table({name: _arrow_column(column_of(frame, name), name) for name in names})


def _open(frame: Any, request: Request) -> Source:
    return PandasTable(frame).open(request)


FORMATS = [ObjectFormat(instance_of("pandas", "DataFrame"), _open)]

"""Which columns of a table are features, and how Arrow columns become rows of floats."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._core.block import block_rows
from .._core.errors import DataError, listing
from .._kernels.interleave import interleave
from .._kernels.jit import Array
from .cf import CFEncoding
from .source import Features, Slab, working_type

_IDENTIFIER = re.compile(r"(^|[_ -])(?i:id)$|[a-z0-9]I[Dd]$")  # id, trip_id, CustomerID, customerId
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0")
_TWO_LETTER_CODE = re.compile(r"(.+[_ -])([A-Z]{2}|[a-z]{2})")
_SPARK_VECTOR_FIELDS = ["type", "size", "indices", "values"]
_SPARK_DENSE = 1
_JUDGED_ROWS = 1000


def is_named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name))


def is_unnamed_index(name: str) -> bool:
    return not name or bool(_UNNAMED_INDEX.fullmatch(name))


def is_number(kind: Any) -> bool:
    types = pa.types
    return any(test(kind) for test in (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal))


def is_vector(kind: Any) -> bool:
    listed = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return bool(listed and is_number(kind.value_type))


def is_spark_vector(kind: Any) -> bool:
    return pa.types.is_struct(kind) and [each.name for each in kind] == _SPARK_VECTOR_FIELDS


def storage_type(kind: Any) -> Any:
    """Look through dictionary encoding and extension types, such as tensors."""
    return kind.value_type if pa.types.is_dictionary(kind) else getattr(kind, "storage_type", kind)


def _numpy_type(kind: Any) -> Any:
    kind = kind.value_type if is_vector(kind) else kind
    return kind.to_pandas_dtype() if is_number(kind) and not pa.types.is_decimal(kind) else np.float64


@dataclass(frozen=True)
class Schema:
    title: str
    types: dict[str, Any]
    peek: Callable[[str], Iterator[Any]]  # yields the first values of a column, batch by batch
    roles: dict[str, str] = field(default_factory=dict)  # columns that describe rows: the index, and partition keys
    faults: dict[str, str] = field(
        default_factory=dict
    )  # columns that look like features and cannot be, with the reason

    def require(self, names: Sequence[str]) -> None:
        if absent := [name for name in names if name not in self.types]:
            raise DataError(f"{self.title} has no column {listing(absent)}. It has {listing(self.types, 20)}.")

    def why_not(self, name: str) -> str | None:
        """Say why a column is not a feature by default."""
        if name in self.roles:
            return self.roles[name]
        if is_unnamed_index(name):
            return "index"
        if name in self.identifiers:
            return "identifier"
        kind = self.types[name]
        if pa.types.is_dictionary(kind):
            return "categorical"
        if getattr(kind, "extension_name", "") == "pandas.period":
            return "period"
        kind = storage_type(kind)
        if is_spark_vector(kind):
            return None
        if name in self.faults or is_number(kind) or is_vector(kind):
            # Spark leaves the label, and the columns that it assembled, beside the vectors.
            return "beside Spark's vectors" if self._spark_vectors else None
        if pa.types.is_null(kind):
            return "empty"
        return "text" if "string" in str(kind) and not kind.num_fields else str(kind)

    @cached_property
    def identifiers(self) -> list[str]:
        return [name for name in self.types if is_named_as_identifier(name) and not self._is_indicator(name)]

    @cached_property
    def _spark_vectors(self) -> list[str]:
        return [name for name, kind in self.types.items() if is_spark_vector(storage_type(kind))]

    def _is_indicator(self, name: str) -> bool:
        """Whether a column only looks like an identifier: `state_ID` is one-hot if it is like `state_CA`."""
        kind = self.types[name]
        if pa.types.is_boolean(kind):
            return True
        code = _TWO_LETTER_CODE.fullmatch(name)
        if not code or not is_number(kind):
            return False
        matches = (_TWO_LETTER_CODE.fullmatch(other) for other in self.types if self.types[other] == kind)
        family = [match[0] for match in matches if match and match[1] == code[1]]
        return len(family) > 1 and all(map(self._starts_as_indicator, family))

    def _starts_as_indicator(self, name: str) -> bool:
        """Whether the first values of a column are 0 and 1, or are two floats, as they are once scaled."""
        values = chain.from_iterable(batch[:_JUDGED_ROWS].drop_null().to_pylist() for batch in self.peek(name))
        distinct = set(islice(values, _JUDGED_ROWS))
        return len(distinct) <= 2 if pa.types.is_floating(self.types[name]) else distinct <= {0, 1}

    def select(self, columns: Sequence[str] | None, carry: Sequence[str], nodata: Any) -> "ColumnChoice":
        self.require([*(columns or ()), *carry])
        if columns is None:
            columns = [name for name in self.types if name not in carry and self.why_not(name) is None]
            if not columns:
                raise DataError(f"{self.title} has no numeric column to cluster. It has {listing(self.types, 20)}.")
            if self._spark_vectors and len(columns) > 1:
                raise DataError(f"{self.title} has several Spark vectors: {listing(columns)}. Choose with `columns`.")
        if fault := next((self.faults[name] for name in columns if name in self.faults), None):
            raise DataError(fault)
        kinds = [storage_type(self.types[name]) for name in columns]
        widths = tuple(self._width(name, kind) for name, kind in zip(columns, kinds))
        carried = {name: self.types[name] for name in carry}
        dtype = working_type(*map(_numpy_type, kinds))
        # A marker such as -999.9 is one number in a float32 column, and another in a float64 one.
        markers = {marker for kind in {*map(_numpy_type, kinds)} for marker in CFEncoding.of({}, nodata, kind).nodata}
        return ColumnChoice(tuple(columns), widths, dtype, carried, CFEncoding(tuple(sorted(markers))))

    def _width(self, name: str, kind: Any) -> int | None:
        if is_number(kind) or self.roles.get(name) == "partition key":
            return None
        if not (is_vector(kind) or is_spark_vector(kind)):
            raise DataError(f"Column {name!r} of {self.title} holds {kind}, not numbers. Leave it out of `columns`.")
        if pa.types.is_fixed_size_list(kind):
            return int(kind.list_size)
        for values in self.peek(name):
            lengths = _vector_lengths(values).drop_null().to_numpy()
            if lengths.any():
                return int(np.bincount(lengths[lengths > 0]).argmax())
        raise DataError(f"Column {name!r} of {self.title} holds no vector, only nulls or empty lists.")


@dataclass(frozen=True)
class ColumnChoice:
    """The columns to read."""

    columns: tuple[str, ...]
    widths: tuple[int | None, ...]  # for each list column, the length of its vectors
    dtype: Any
    carried: dict[str, Any]  # the other columns, and their types
    encoding: CFEncoding

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *self.carried]))

    @property
    def features(self) -> Features:
        names = []
        for column, width in zip(self.columns, self.widths):
            names += [column] if width is None else [f"{column}[{i}]" for i in range(width)]
        return Features(len(names), self.dtype, tuple(names), self.columns)

    @property
    def batch_rows(self) -> int:
        return block_rows(sum(width or 1 for width in self.widths), self.dtype)

    def decode(self, batch: dict[str, Any], first_row: int | None, where: object) -> Slab:
        """Turn Arrow arrays into a slab. `first_row` and `where` are for error messages."""
        pieces = []
        for name, width in zip(self.columns, self.widths):
            try:
                pieces.append(self._floats(batch[name]) if width is None else self._vectors(batch[name], width))
            except _WrongLength as wrong:
                row = "A row" if first_row is None else f"Row {first_row + wrong.args[0]}"
                raise DataError(
                    f"{row} of column {name!r} in {where} has {wrong.args[1]} values, and the others {width}."
                ) from None
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise DataError(f"Column {name!r} in {where} does not hold numbers: {error}") from None
        if not any(self.widths):
            values = interleave(pieces, self.dtype)
        else:
            values = np.column_stack(pieces) if len(pieces) > 1 else pieces[0]
        return Slab(
            self.encoding.apply(values, self.dtype),
            {name: batch[name].cast(kind) for name, kind in self.carried.items()},
        )

    def _floats(self, column: Any) -> Array:
        if column.null_count or not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
            column = column.cast(pa.from_numpy_dtype(self.dtype), safe=False)
        return np.asarray(column.to_numpy(zero_copy_only=False), self.dtype)

    def _vectors(self, column: Any, width: int) -> Array:
        column = getattr(column, "storage", column)
        if column.null_count == len(column):
            return np.full((len(column), width), np.nan, self.dtype)
        lengths = _vector_lengths(column).fill_null(width).to_numpy()
        if len(wrong := np.flatnonzero(lengths != width)):
            raise _WrongLength(wrong[0], lengths[wrong[0]])
        if is_spark_vector(column.type):
            return self._spark_vectors(column, width)
        present = self._floats(column.flatten()).reshape(-1, width)
        if not column.null_count:
            return present
        values = np.full((len(column), width), np.nan, self.dtype)
        values[column.is_valid().to_numpy(zero_copy_only=False)] = present
        return values

    def _spark_vectors(self, column: Any, width: int) -> Array:
        """A dense vector lists every value. A sparse one lists those that are not zero, with their indices."""
        kinds, _, indices, entries = column.flatten()
        rows = pc.list_parent_indices(entries).to_numpy()
        positions = np.arange(len(rows)) - np.searchsorted(rows, rows)
        is_sparse = kinds.fill_null(_SPARK_DENSE).to_numpy()[rows] != _SPARK_DENSE
        positions[is_sparse] = indices.flatten().to_numpy()
        values = np.zeros((len(column), width), self.dtype)
        values[rows, positions] = self._floats(entries.flatten())
        values[column.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return values


def _vector_lengths(column: Any) -> Any:
    column = getattr(column, "storage", column)
    if not is_spark_vector(column.type):
        return pc.list_value_length(column)
    kinds, sizes, _, entries = column.flatten()
    return pc.if_else(pc.equal(kinds, _SPARK_DENSE), pc.list_value_length(entries), sizes)


class _WrongLength(Exception):
    """Holds the position of a vector in its batch, and its length."""

"""What every source offers: a grid of parts, and a decoder that turns a part into rows."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.errors import DataError, listing
from .._kernels.jit import Array
from .location import Location
from .snapshot import Snapshot

Chunks = tuple[tuple[int, ...], ...]
Region = tuple[slice, ...]


@dataclass(frozen=True)
class Request:
    """What the user asked of `open`."""

    columns: Sequence[str] | None = None
    variable: str | None = None
    feature_dim: str | int | None = None
    nodata: Any = None
    header: bool | None = None
    wanted: Sequence[str] | None = None  # a model's columns, to be used if the data has names
    beside: Sequence[str] = ()  # columns with another use, which are not features by default

    @classmethod
    def checked(cls, columns: Any, *others: Any) -> "Request":
        names = (
            None if columns is None else [str(name) for name in ([columns] if isinstance(columns, str) else columns)]
        )
        if names is not None and (not names or len(set(names)) < len(names)):
            raise DataError(f"`columns` must name each feature once, not [{listing(names)}].")
        return cls(names, *others)

    def refuse(self, title: str, *options: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise DataError(f"`{option}` does not apply to {title}.")


class Slab(NamedTuple):
    """Consecutive rows of a part, as C-ordered floats with NaN in the gaps."""

    values: Array
    columns: dict[str, Any]  # other columns that were asked for, as Arrow arrays


class Decoder(ABC):
    """The small, picklable piece of a source that travels to the workers."""

    remote = False  # whether reads wait on a network, so that several should be in flight

    @abstractmethod
    def __call__(self, payload: Any, first_row: int | None) -> Iterator[Slab]:
        """Decode one part. `first_row` is for error messages."""

    def snapshots(self, payload: Any) -> list[Snapshot]:
        """Return the files that a part is read from, as they were when the source was opened."""
        return []


@dataclass(frozen=True)
class Features:
    count: int
    dtype: Any  # float32 or float64
    names: tuple[str, ...] | None = None
    columns: tuple[str, ...] | None = None  # A list column is one column, and many features.


def working_type(*dtypes: Any) -> Any:
    """float32 where that holds every value exactly, and otherwise float64."""
    return np.dtype(np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64)


@dataclass(eq=False, kw_only=True)
class Source(ABC):
    """Rows x features. Rows may span several dimensions, and are then numbered in C order."""

    title: str
    features: Features
    decoder: Decoder
    chunks: Chunks | None  # the lengths of the parts along each dimension of the rows; None until counted
    residence: Literal["storage", "graph", "memory"]
    eager: bool = False  # whether outputs are computed at once
    origins: Sequence[Location] = field(default_factory=tuple)  # what no output may touch
    read_by_dask: Sequence[Snapshot] = ()  # files that tasks other than ours read for it
    left_out: dict[str, str] = field(default_factory=dict)  # columns that are not features, and why

    @abstractmethod
    def payloads(self) -> list[Any]:
        """Return what the decoder is given for each part, unless the parts are the chunks of a `collection`."""

    @abstractmethod
    def choose(self, columns: Sequence[str] | None, carry: Sequence[str] = ()) -> "Source":
        """Return the same rows with these features, in this order, and with the columns `carry` beside them."""

    @abstractmethod
    def identity(self) -> Any:
        """Return the stamps of its files and every option that shapes its rows, or None if that is no proof.

        Data with no identity is told from other data by checksums.
        """

    @property
    def collection(self) -> Any:
        """The Dask array or DataFrame whose chunks are the parts, if there is one."""
        return None

    def probe_paths(self) -> list[Location]:
        """Return files that any worker which can read this source must see."""
        return []

    def values_beside(self, name: str) -> Any:
        """Return a carried column as an array, or None if the decoder supplies it."""
        return None

    def in_row_order(self, values: Any, name: str) -> Any:
        """Return values for each row, arranged by their own names for the rows if they have any."""
        return values

    def wrap(self, array: Any, name: str) -> Any:
        """Give an output for each row the type that goes with the input."""
        return array

    @property
    def shape(self) -> tuple[int, ...]:
        assert self.chunks is not None
        return tuple(map(sum, self.chunks))

    @property
    def nbytes(self) -> int:
        """The size once decoded."""
        return math.prod(self.shape) * self.features.count * np.dtype(self.features.dtype).itemsize

    @property
    def is_free_to_keep(self) -> bool:
        """Whether decoded blocks are views of memory that is held anyway."""
        return False


def regions(chunks: Chunks) -> list[Region]:
    edges = [list(itertools.accumulate(lengths, initial=0)) for lengths in chunks]
    return list(itertools.product(*([slice(*pair) for pair in itertools.pairwise(axis)] for axis in edges)))


def even_chunks(length: int, size: int) -> tuple[int, ...]:
    return (size,) * (length // size) + ((length % size,) if length % size or not length else ())


def memory_chunk_rows(n_rows: int, n_features: int, most: int) -> int:
    """Split rows in memory into enough parts for the threads, whatever their number."""
    size = min(max(-(-n_rows // 16), 2048, (1 << 18) // n_features), most)
    return -(-n_rows // -(-n_rows // size)) if n_rows else size

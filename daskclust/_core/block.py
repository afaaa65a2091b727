"""The unit that statistics work on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._kernels.jit import Array
from .archive import record

_TABLE_VALUES = 1 << 17  # A table of rows x points this large stays in the CPU's cache.


def block_rows(n_features: int, dtype: Any) -> int:
    """Rows in a block: few enough to stay in the CPU's cache, enough to outweigh a call from Python."""
    row_bytes = n_features * np.dtype(dtype).itemsize
    return max(min(max((4 << 20) // row_bytes, 4096), (32 << 20) // row_bytes, 1 << 17), 1)


def spans(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@record
@dataclass(frozen=True, eq=False)
class Block:
    """Some rows. By the time a statistic sees them there is at least one, and all are finite."""

    values: Array  # (n, d), C-ordered float32 or float64
    rows: range | Array  # their numbers in the whole input
    weights: Array | None = None  # (n,) float64; None when every row counts once
    extras: dict[str, Any] = field(default_factory=dict)  # other values for each row: labels, kept columns
    raw: Array | None = None  # the rows in the data's own units, where `values` are scaled
    transform: Any = None  # what made `values` from `raw`, if that is known

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: slice | Array) -> "Block":
        """Select by a slice, which makes views, or by an array of positions."""

        def select(array: Any) -> Any:
            if array is None:
                return None
            return array[which] if isinstance(which, slice) else array.take(which, 0)

        return Block(
            select(self.values),
            self.rows[which] if isinstance(which, slice) else self.row_numbers(which),
            select(self.weights),
            {
                name: extra[which] if isinstance(which, slice) else extra.take(which)
                for name, extra in self.extras.items()
            },
            select(self.raw),
            self.transform,
        )

    def split(self, size: int) -> list["Block"]:
        return [self[span] for span in spans(len(self), size)]

    def split_for(self, n_points: int, least: int = 64) -> list["Block"]:
        """Split the rows so that the distances of each piece to some points make a small table."""
        return self.split(max(_TABLE_VALUES // n_points, least))

    def row_numbers(self, positions: Array) -> Array:
        """Return the numbers, in the whole input, of the rows at some positions."""
        return self.rows.start + positions if isinstance(self.rows, range) else self.rows[positions]

    @property
    def unscaled(self) -> Array:
        return self.values if self.raw is None else self.raw

    @property
    def weights_or_ones(self) -> Array:
        """The weights, as an array even when they are all 1."""
        return np.ones(len(self)) if self.weights is None else self.weights

"""The missing-row rule."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._kernels.jit import Array
from .._kernels.rows import LARGEST, screen
from .archive import record
from .block import Block
from .errors import DataError


@record
class Census(NamedTuple):
    """What became of the rows."""

    used: int = 0
    skipped: int = 0  # Rows of weight 0 are neither used nor skipped.
    missing: Any = 0  # For each column, the rows that lack it.

    def merge(self, other: "Census") -> "Census":
        return Census(self.used + other.used, self.skipped + other.skipped, self.missing + other.missing)


@dataclass(frozen=True)
class Screening:
    """Finds the rows that have every feature, and refuses infinities."""

    names: tuple[str, ...] | None = None
    zero_is_missing: bool = False  # A row of zeros has no direction, so cosine distance cannot place it.

    def column(self, index: int) -> str | int:
        return int(index) if self.names is None else self.names[index]

    def whole_rows(self, block: Block) -> tuple[Array | None, Array]:
        """Return a mask of the usable rows (None if all are), and the number of gaps in each column."""
        whole, missing, infinite = screen(block.values, self.zero_is_missing)
        if infinite >= 0:
            row, column = divmod(infinite, block.values.shape[1])
            value = block.values[row, column]
            what = "infinity" if np.isinf(value) else f"{value:g}, which is past the limit of {LARGEST:g},"
            raise DataError(
                f"{_row(block, row)} holds {what} in column {self.column(column)!r}. "
                "Replace it with NaN, or declare it as nodata, to skip such rows."
            )
        return whole, missing

    def clean(self, block: Block) -> tuple[Census, Block]:
        """Drop the rows that lack a feature or have no weight."""
        whole, missing = self.whole_rows(block)
        skipped = 0 if whole is None else len(block) - int(np.count_nonzero(whole))
        if block.weights is not None:
            check_weights(block, whole)
            if not block.weights.all():
                whole = block.weights > 0 if whole is None else whole & (block.weights > 0)
        if whole is not None:
            block = block[np.flatnonzero(whole)]
        return Census(len(block), skipped, missing), block


def check_weights(block: Block, among: Array | None = None) -> None:
    weights = block.weights_or_ones
    bad = ~((weights >= 0) & (weights < np.inf))
    if among is not None:
        bad &= among | (weights < 0)  # A row that is skipped anyway may lack its weight too.
    if bad.any():
        row = int(bad.argmax())
        raise DataError(
            f"{_row(block, row)} has sample_weight {weights[row]}. Weights must be finite, and none may be negative."
        )


def _row(block: Block, position: int) -> str:
    number = block.rows[position]
    return f"Row {number}" if number >= 0 else "A row"  # Negative where the lengths of earlier parts are unknown.

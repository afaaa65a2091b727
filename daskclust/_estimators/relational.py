"""A precomputed matrix of distances as input."""

from typing import Any

import numpy as np

from .._core.block import Block
from .._core.errors import DataError
from .._core.statistic import Algorithm
from .._execution.lazy import in_memory
from .._io.source import Source
from .._statistics.moments import Moments
from .run import Run


def square_matrix(source: Source) -> Any:
    """Return a precomputed matrix of distances."""
    if not source.eager or source.shape != (source.features.count,):
        raise DataError("With metric 'precomputed', X must be a square matrix of distances in memory.")
    matrix = in_memory(source)
    if not matrix.min() >= 0:
        row, column = np.argwhere(~(matrix >= 0))[0]
        raise DataError(f"Negative values in data, and NaN, are no distances: see row {row}, column {column}.")
    if np.abs(np.diagonal(matrix)).max() > 1e-5 * matrix[0].max():
        raise DataError("The diagonal of a precomputed matrix must be 0. Are these similarities, not distances?")
    return matrix


def related_rows(run: Run, scale: str | None) -> Algorithm[Block]:
    """Return the rows of a precomputed matrix that have weight."""
    if scale is not None:
        raise ValueError("scale does not apply to metric 'precomputed'.")
    matrix = square_matrix(run.source)
    yield Moments()  # The read that refuses infinities and bad weights.
    block = Block(matrix, range(len(matrix)), run.scan.weights_in_memory())
    return block if block.weights_or_ones.all() else block[np.flatnonzero(block.weights_or_ones)]

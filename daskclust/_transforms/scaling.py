"""Scaling each column, as learned from its moments."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._core.archive import record
from .._kernels.jit import Array
from .._kernels.rows import rescale
from .._statistics.moments import ColumnMoments

Scale = Literal["standard", "minmax"]


@record
@dataclass(frozen=True, eq=False)
class Scaling:
    """The map x -> (x - offset) * factor."""

    offset: Array
    factor: Array

    @classmethod
    def learn(cls, scale: Scale, columns: ColumnMoments) -> "Scaling":
        offset, size = columns.low, columns.high - columns.low
        if scale == "standard":
            offset, size = columns.mean, np.sqrt(columns.variance)
        return cls(offset, 1 / np.where(columns.varies, size, 1))

    def forward(self, values: Array) -> Array:
        return rescale(values, self.offset, self.factor)

    def backward(self, points: Array) -> Array:
        # The figure of merit leaves a column out by a factor of zero. Its points go back to the offset.
        return points / np.where(self.factor == 0, 1, self.factor) + self.offset

"""Scaling each row to unit length, for the cosine metric."""

from dataclasses import dataclass

from .._core.archive import record
from .._kernels.jit import Array
from .._kernels.rows import normalize


@record
@dataclass(frozen=True)
class Normalization:
    def forward(self, values: Array) -> Array:
        return normalize(values)

    def backward(self, points: Array) -> Array:
        return points  # A direction stands for every point along it.

"""Scaling. Algorithms work in scaled units and never know it: their statistics are wrapped on the way out."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.block import Block
from .._core.statistic import Algorithm, R, Statistic, wrapped
from .._kernels.jit import Array
from .._kernels.rows import normalize, rescale


class Transform(NamedTuple):
    """The map x -> (x - offset) * factor, followed for cosine distance by scaling to unit length."""

    offset: Array | None = None
    factor: Array | None = None
    unit: bool = False

    @property
    def is_identity(self) -> bool:
        return self.offset is None and not self.unit

    def forward(self, values: Array) -> Array:
        if self.offset is not None and self.factor is not None:
            values = rescale(values, self.offset, self.factor)
        return normalize(values) if self.unit else values

    def backward(self, points: Array) -> Array:
        """Return points in the data's own units."""
        return points if self.factor is None or self.offset is None else points / self.factor + self.offset

    def apply(self, block: Block) -> Block:
        if self.is_identity:
            return block
        return replace(block, values=self.forward(block.values), raw=block.values, transform=self)

    def spread(self, variance: Array) -> Array:
        """Return column variances in scaled units."""
        return variance if self.factor is None else variance * np.square(self.factor)


@dataclass(frozen=True, eq=False)
class Transformed(Statistic[Any]):
    """A statistic of the scaled rows."""

    transform: Transform
    inner: Statistic[Any]

    @property
    def title(self) -> str:
        return self.inner.title

    def compute(self, block: Block) -> Any:
        return self.inner.compute(self.transform.apply(block))

    def merge(self, a: Any, b: Any) -> Any:
        return self.inner.merge(a, b)

    def finish(self, merged: Any) -> Any:
        return self.inner.finish(merged)


def transformed(transform: Transform, algorithm: Algorithm[R]) -> Algorithm[R]:
    """Run an algorithm on the scaled rows."""
    return algorithm if transform.is_identity else wrapped(partial(Transformed, transform), algorithm)

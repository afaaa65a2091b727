"""The first read of a fit: column moments, the scaling, and a uniform sample."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.block import Block
from .._core.statistic import Algorithm, Bundle, Statistic
from .._kernels.jit import Array
from .._kernels.rows import moments
from .._statistics.sampling import Draw, Sample, redraw_if_short
from .._transforms.chain import Transform


class Columns(NamedTuple):
    weight: float
    mean: Array
    scatter: Array  # weighted sum of squared deviations
    low: Array
    high: Array

    @property
    def variance(self) -> Array:
        return self.scatter / self.weight

    @property
    def varies(self) -> Array:
        """Which columns are not constant. One that differs only by float64 rounding is."""
        return (self.high - self.low > 4 * np.spacing(np.abs(self.mean))) & (self.scatter > 0)


@dataclass(frozen=True)
class Moments(Statistic[Columns]):
    def compute(self, block: Block) -> Columns:
        return Columns(*moments(block.values, block.weights))

    def merge(self, a: Columns, b: Columns) -> Columns:
        weight, gap = a.weight + b.weight, b.mean - a.mean
        share = b.weight / weight
        scatter = a.scatter + b.scatter + gap * gap * (a.weight * share)
        return Columns(weight, a.mean + gap * share, scatter, np.minimum(a.low, b.low), np.maximum(a.high, b.high))


class Survey(NamedTuple):
    columns: Columns  # in the data's own units
    transform: Transform
    sample: Sample  # in scaled units


def survey(draw: Draw, scale: str | None, unit: bool) -> Algorithm[Survey]:
    columns, sample = yield Bundle((Moments(), draw))
    sample = yield from redraw_if_short(draw, sample)
    transform = _space(columns, scale, unit)
    return Survey(columns, transform, Sample(transform.apply(sample.block), sample.complete))


def _space(columns: Columns, scale: str | None, unit: bool) -> Transform:
    if scale is None:
        return Transform(unit=unit)
    offset, size = columns.low, columns.high - columns.low
    if scale == "standard":
        offset, size = columns.mean, np.sqrt(columns.variance)
    return Transform(offset, 1 / np.where(columns.varies, size, 1), unit)

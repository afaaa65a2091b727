"""The first read of a fit: column moments, the transform that is learned from them, and a uniform sample."""

from typing import NamedTuple

from .._core.statistic import Algorithm, Bundle
from .._statistics.moments import ColumnMoments, Moments
from .._statistics.sampling import Draw, Sample, redraw_if_short
from .._transforms.chain import Transform
from .._transforms.scaling import Scale, Scaling


class Survey(NamedTuple):
    columns: ColumnMoments  # in the data's own units
    transform: Transform
    sample: Sample  # transformed


def survey(draw: Draw, scale: Scale | None, normalizes: bool) -> Algorithm[Survey]:
    columns, sample = yield Bundle((Moments(), draw))
    sample = yield from redraw_if_short(draw, sample)
    transform = Transform.of(Scaling.learn(scale, columns) if scale else None, normalizes)
    return Survey(columns, transform, sample._replace(block=transform(sample.block)))

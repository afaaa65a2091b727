"""Metrics, as types: a kernel is compiled for the one that it is given, with no branch in its loops.

Each is a sum (or maximum) of one term per feature, before any root is taken.
"""

from typing import Any, NamedTuple

from numba.extending import overload

from .elementary import exp, log
from .integer import byte_dot, from_sums, short_dot
from .simd import absolute, fma, item, largest, maximum, total


class Squared(NamedTuple):
    """Squared Euclidean distance."""

    p: float = 2.0


class Dot(NamedTuple):
    """Ranks points as `Squared` does, by |c|^2 / 2 - x.c, with half the arithmetic."""

    p: float = 1.0


class ByteDot(NamedTuple):
    """A dot product of rounded values, four to a word."""

    p: float = 1.0


class ShortDot(NamedTuple):
    """A dot product of values rounded to 16 bits. Times `factor`, plus a point's `bias`, it stands for `Dot`."""

    factor: Any
    bias: Any
    p: float = 1.0


class Manhattan(NamedTuple):
    p: float = 1.0


class Chebyshev(NamedTuple):
    p: float = 1.0


class Minkowski(NamedTuple):
    p: float


KernelMetric = Minkowski | Squared | Dot | ByteDot | ShortDot | Manhattan | Chebyshev

_TERMS = {
    Squared: lambda metric, partial, x, c: fma(x - c, x - c, partial),
    Dot: lambda metric, partial, x, c: fma(x, c, partial),
    ByteDot: lambda metric, partial, x, c: byte_dot(partial, x, c),
    ShortDot: lambda metric, partial, x, c: short_dot(partial, x, c),
    Manhattan: lambda metric, partial, x, c: partial + absolute(x - c),
    Minkowski: lambda metric, partial, x, c: partial + exp(log(absolute(x - c)) * metric.p),
    Chebyshev: lambda metric, partial, x, c: maximum(partial, absolute(x - c)),
}
_OPTIONS = {"forceinline": True}


def add_term(metric: KernelMetric, partial: Any, x: Any, c: Any) -> Any:
    """Extend a vector of partial distances by one feature."""


@overload(add_term, jit_options=_OPTIONS)
def _add_term(metric, partial, x, c):  # type: ignore[no-untyped-def]
    return _TERMS[metric.instance_class]


def finished(metric: KernelMetric, sums: Any, j: int) -> Any:
    """Turn the sums over all features into scores for point j."""


@overload(finished, jit_options=_OPTIONS)
def _finished(metric, sums, j):  # type: ignore[no-untyped-def]
    if metric.instance_class is ShortDot:
        return lambda metric, sums, j: fma(from_sums(sums), metric.factor, item(metric.bias, j))
    return lambda metric, sums, j: sums


def combine(metric: KernelMetric, partial: Any, other: Any) -> Any:
    """Fold the partial distances in the lanes of two vectors into one."""


@overload(combine, jit_options=_OPTIONS)
def _combine(metric, partial, other):  # type: ignore[no-untyped-def]
    if metric.instance_class is Chebyshev:
        return lambda metric, partial, other: largest(maximum(partial, other))
    return lambda metric, partial, other: total(partial + other)

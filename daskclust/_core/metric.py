"""Metrics. Code that works with any of them asks one what it can do, and never what it is called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._kernels.jit import Array
from .._kernels.metric import Chebyshev, KernelMetric, Manhattan, Minkowski, Squared
from .._kernels.pairwise import measurer

MetricName = Literal["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "precomputed"]


@dataclass(frozen=True)
class Metric:
    """A distance between transformed rows: `factor` times what the `kernel` computes, to the `power`."""

    kernel: KernelMetric
    power: float = 1.0
    factor: float = 1.0
    normalizes: bool = False  # whether rows are scaled to unit length first
    has_features = True  # Without features there are no means, and no new points.

    @property
    def is_quadratic(self) -> bool:
        """Whether mean distances follow from clusters' moments."""
        return isinstance(self.kernel, Squared) and self.power == 1

    def finish(self, computed: Array) -> Array:
        """Turn the kernel's values into distances, in place."""
        if self.power != 1:
            computed **= self.power
        if self.factor != 1:
            computed *= self.factor
        return computed

    def precision(self, dtype: Any) -> Any:
        """Return the type in which to measure rows of some type. High powers leave the range of float32."""
        return np.float64 if isinstance(self.kernel, Minkowski) else dtype

    def to(self, points: Array, dtype: Any) -> Callable[[Array], Array]:
        """Return a function that gives the rows x points distances."""
        dtype = self.precision(dtype)
        measure = measurer(points, dtype, self.kernel)
        return lambda values: self.finish(measure(values.astype(dtype, copy=False)))


class Precomputed(Metric):
    """Each row holds its distances to the fitted rows, and a point is the number of one of those."""

    has_features = False

    def to(self, points: Array, dtype: Any) -> Callable[[Array], Array]:
        return lambda values: values.take(points, axis=1)


EUCLIDEAN, MANHATTAN, PRECOMPUTED = Metric(Squared(), 0.5), Metric(Manhattan()), Precomputed(Manhattan())
SQUARED_EUCLIDEAN = Metric(Squared())
COSINE = Metric(Squared(), factor=0.5, normalizes=True)  # For rows of unit length, 1 - cos = |x - y|^2 / 2.
_NAMED = {"sqeuclidean": SQUARED_EUCLIDEAN, "cosine": COSINE, "precomputed": PRECOMPUTED}
_ORDERS = {"manhattan": 1, "euclidean": 2, "chebyshev": np.inf}
_NORMS = {1: MANHATTAN, 2: EUCLIDEAN, np.inf: Metric(Chebyshev())}


def metric_named(name: str, p: float = 2) -> Metric:
    order = _ORDERS.get(name, p)
    return _NAMED.get(name) or _NORMS.get(order) or Metric(Minkowski(float(order)), 1 / order)

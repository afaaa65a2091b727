"""Distances by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.jit import Array
from .._kernels.metric import Chebyshev, KernelMetric, Manhattan, Minkowski, Squared
from .._kernels.pairwise import measurer

METRICS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "precomputed")
_ORDERS = {"manhattan": 1, "chebyshev": np.inf}
_KERNELS: dict[float, KernelMetric] = {1: Manhattan(), 2: Squared(), np.inf: Chebyshev()}


@dataclass(frozen=True)
class Metric:
    """A distance between scaled rows. Under cosine those have unit length, so 1 - cos = |x - y|^2 / 2."""

    name: str = "euclidean"
    p: float = 2

    @property
    def metric(self) -> KernelMetric:
        """What the kernels compute. It orders pairs as the distance does."""
        order = self.p if self.name == "minkowski" else _ORDERS.get(self.name, 2)
        return _KERNELS.get(order) or Minkowski(float(order))

    @property
    def is_quadratic(self) -> bool:
        """Whether mean distances follow from clusters' moments."""
        return self.name in ("sqeuclidean", "cosine")

    def finish(self, computed: Array) -> Array:
        """Turn the kernels' values into distances, in place."""
        if self.name == "cosine":
            computed /= 2
        elif not self.is_quadratic and (order := self.metric.p) != 1:
            computed **= 1 / order
        return computed

    def to(self, points: Array, dtype: Any) -> Callable[[Array], Array]:
        """Return a function that gives rows x points distances. With a precomputed matrix, points are row numbers."""
        if self.name == "precomputed":
            return lambda values: values.take(points, axis=1)
        dtype = np.float64 if isinstance(self.metric, Minkowski) else dtype  # High powers leave float32's range.
        measure = measurer(points, dtype, self.metric)
        return lambda values: self.finish(measure(values.astype(dtype, copy=False)))

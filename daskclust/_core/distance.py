"""Distances by name."""

from dataclasses import dataclass

import numpy as np

from .._kernels.jit import Array
from .._kernels.metric import Chebyshev, Manhattan, Metric, Squared

_KERNELS: dict[str, Metric] = {"manhattan": Manhattan(), "chebyshev": Chebyshev()}


@dataclass(frozen=True)
class Distance:
    """A distance between scaled rows. Under cosine those have unit length, so 1 - cos = |x - y|^2 / 2."""

    name: str = "euclidean"

    @property
    def metric(self) -> Metric:
        """What the kernels compute. It orders pairs as the distance does."""
        return _KERNELS.get(self.name, Squared())

    def finish(self, computed: Array) -> Array:
        """Turn the kernels' values into distances, in place."""
        if self.name == "euclidean":
            return np.sqrt(computed, out=computed)
        if self.name == "cosine":
            computed /= 2
        return computed

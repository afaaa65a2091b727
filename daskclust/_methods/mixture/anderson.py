"""Anderson acceleration (1965) of a fixed-point iteration x -> g(x)."""

from collections import deque

import numpy as np

from ..._kernels.jit import Array

_MEMORY = 5


class Anderson:
    """Proposes the mix of recent steps whose residuals cancel best. The caller must check that it is a gain."""

    def __init__(self) -> None:
        self._steps: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY + 1)

    def propose(self, x: Array, g: Array) -> Array | None:
        self._steps.append((g, g - x))
        if len(self._steps) < 2:
            return None
        images, residuals = (np.diff(np.array(series), axis=0) for series in zip(*self._steps))
        gram = np.einsum("if,jf->ij", residuals, residuals)  # einsum, unlike BLAS, rounds the same on any threads.
        if not 0 < (size := np.trace(gram)) < np.inf:
            return None
        mix = np.linalg.solve(gram + 1e-8 * size * np.eye(len(gram)), np.einsum("if,f->i", residuals, g - x))
        return g - np.einsum("i,if->f", mix, images)

    def forget(self) -> None:
        self._steps.clear()

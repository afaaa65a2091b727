"""Anderson acceleration (1965) of a fixed-point iteration x -> g(x), and of EM."""

from collections import deque

import numpy as np

from ..._kernels.jit import Array
from .em import CollapseError, ComponentMoments, Family, Mixture, Steps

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


class AcceleratedSteps(Steps):
    """Extrapolates the moments, and leaves it to the M-step to impose the model."""

    def __init__(self, family: Family, start: Mixture) -> None:
        self.family, self._origin, self._anderson, self._has_leapt = family, start.moments, Anderson(), False
        values = start.covariances.values
        unit = np.sqrt(values if values.ndim == 2 else np.diagonal(values, axis1=1, axis2=2))
        square = unit * unit if values.ndim == 2 else unit[:, :, None] * unit[:, None]
        # In these units, a step's squared length is roughly its gain in likelihood.
        root = np.sqrt(start.moments.shares)
        self._units = root, unit / root[:, None], (square.T / root).T * 2**0.5

    def _flat(self, moments: ComponentMoments) -> Array:
        return np.concatenate([((x - x0) / unit).ravel() for x, x0, unit in zip(moments, self._origin, self._units)])

    def maximise(self, current: Mixture, moments: ComponentMoments, tol: float) -> Mixture:
        leap = self._leap(current, moments, tol)
        self._has_leapt = leap is not None
        return leap or super().maximise(current, moments, tol)

    def shows_convergence(self) -> bool:
        self._anderson.forget()  # The next step is then a plain one, which alone can show it.
        return not self._has_leapt

    def _leap(self, current: Mixture, following: ComponentMoments, tol: float) -> Mixture | None:
        flat = self._anderson.propose(self._flat(current.moments), self._flat(following))
        if flat is None:
            return None
        pieces = np.split(flat, np.cumsum([unit.size for unit in self._units[:2]]))
        leap = ComponentMoments._make(
            x0 + x.reshape(unit.shape) * unit for x, x0, unit in zip(pieces, self._origin, self._units)
        )
        try:
            # A leap may not rush a component towards collapse, where the likelihood is spuriously high.
            if (leap.shares > following.shares / 2).all():
                margin = leap.spreads - following.spreads / 2 + self.family.ridge / 4
                with np.errstate(invalid="raise"):
                    (np.sqrt if margin.ndim == 2 else np.linalg.cholesky)(margin)
                return self.family.maximise(leap, current, tol)
        except (FloatingPointError, np.linalg.LinAlgError, CollapseError):
            pass
        self._anderson.forget()
        return None

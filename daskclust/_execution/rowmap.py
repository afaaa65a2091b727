"""Outputs with one value, or one vector, for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.block import Block
from .._core.screening import Screening
from .._kernels.jit import Array
from .._transforms.chain import Transform


@dataclass(frozen=True, eq=False)
class RowMap:
    """Applies `function` to the scaled rows that are whole. The others get -1 in integer outputs, and NaN in floats."""

    name: str
    function: Callable[[Array], Array]
    dtype: Any
    width: int | None  # None for one value a row
    transform: Transform
    screening: Screening

    def __call__(self, block: Block) -> Array:
        whole, _ = self.screening.whole_rows(block)
        if whole is None:
            return self._apply(block.values)
        shape = (len(block),) if self.width is None else (len(block), self.width)
        out = np.full(shape, -1 if np.issubdtype(self.dtype, np.integer) else np.nan, self.dtype)
        which = np.flatnonzero(whole)
        if len(which):
            out[which] = self._apply(block.values.take(which, 0))
        return out

    def _apply(self, values: Array) -> Array:
        return self.function(self.transform.forward(values)).astype(self.dtype, copy=False)

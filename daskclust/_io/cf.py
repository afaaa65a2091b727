"""Nodata, masks and packed values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.errors import DataError, listing
from .._kernels.jit import Array
from .._kernels.rows import unpack


@dataclass(frozen=True)
class CFEncoding:
    """How a stored number becomes a value, by the CF conventions."""

    nodata: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, attributes: Any, nodata: Any, dtype: Any) -> "CFEncoding":
        """Read a variable's attributes. An explicit `nodata` adds to what they declare."""
        declared = [nodata, *(attributes.get(key) for key in ("_FillValue", "missing_value", "nodata"))]
        try:
            numbers = [float(value) for entry in declared if entry is not None for value in np.ravel(entry)]
        except ValueError:
            raise DataError(
                f"nodata must be a number or a list of numbers, not {listing(filter(None, declared))}."
            ) from None
        if np.dtype(dtype).kind == "f":
            with np.errstate(over="ignore"):  # The attribute is in float64, and the data perhaps not.
                numbers = np.array(numbers).astype(dtype).tolist()
        numbers = sorted({number for number in numbers if not math.isnan(number)})
        return cls(tuple(numbers), float(attributes.get("scale_factor", 1)), float(attributes.get("add_offset", 0)))

    def apply(self, stored: Array, dtype: Any) -> Array:
        if self == PLAIN and not np.ma.isMaskedArray(stored):
            return np.asarray(stored, dtype)
        values = np.ma.getdata(stored)
        if not values.dtype.isnative or values.dtype in (np.float16, np.bool_):  # Types that Numba lacks.
            values = values.astype(dtype)
        values = unpack(values, np.array(self.nodata), self.scale, self.offset, dtype)
        if np.ma.is_masked(stored):
            values[np.ma.getmask(stored)] = np.nan
        return values


PLAIN = CFEncoding()

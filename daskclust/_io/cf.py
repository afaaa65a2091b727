"""How stored numbers become values by the CF conventions: signedness, then gaps, then packing."""

import base64
import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.errors import DataError
from .._kernels.jit import Array
from .._kernels.rows import unpack

Attributes = Mapping[Any, Any]

_GAP_MARKERS = ("_FillValue", "missing_value", "nodata")
_RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")
_BASE64_FLOAT_LENGTH = 12


@dataclass(frozen=True)
class CFEncoding:
    """A quicker decoder than xarray's. The tests hold the two equal, but this one also knows `valid_range`."""

    nodata: tuple[float, ...] = ()
    valid: tuple[float, float] = (-math.inf, math.inf)  # Stored numbers outside are missing.
    scale: float = 1.0
    offset: float = 0.0
    true_type: str | None = None  # of integers that were stored with the wrong signedness

    @classmethod
    def of(cls, attributes: Attributes, nodata: Any, dtype: Any) -> "CFEncoding":
        """Read the attributes of values as they are stored. An explicit `nodata` adds to what they declare."""
        dtype = np.dtype(dtype)
        true_type = _true_type(attributes, dtype)
        scale, offset = _number(attributes, "scale_factor", 1), _number(attributes, "add_offset", 0)
        declared = [nodata, *(attributes.get(key) for key in _GAP_MARKERS)]
        markers = [number for entry in declared for number in _numbers(entry, "nodata")]
        limits = _valid_range(attributes)
        is_packed = dtype.kind in "iu" and (scale, offset) != (1, 0)
        if is_packed and _range_is_unpacked(attributes, scale, offset, dtype):
            limits = sorted(float(np.rint((limit - offset) / scale)) for limit in limits)
        low, high = _as_stored(limits, dtype, true_type)
        markers = sorted({marker for marker in _as_stored(markers, dtype, true_type) if not math.isnan(marker)})
        return cls(tuple(markers), (low, high), scale, offset, true_type)

    @classmethod
    def of_variable(cls, variable: Any, nodata: Any) -> "CFEncoding":
        """Return what is still to be done to an xarray variable, which xarray may have decoded in part."""
        _refuse_stale_range(variable)
        done = {
            key: variable.encoding[key]
            for key in ("scale_factor", "add_offset", "_Unsigned")
            if key in variable.encoding
        }
        if not done or "scale_factor" in variable.attrs or "add_offset" in variable.attrs:
            return cls.of(variable.attrs, nodata, variable.dtype)
        stored = cls.of(variable.attrs | done, nodata, variable.encoding.get("dtype", variable.dtype))

        def unpacked(numbers: tuple[float, ...]) -> list[float]:
            """Unpack with xarray's own steps, which round as they did for the values."""
            with np.errstate(over="ignore"):
                values = np.array(numbers).astype(variable.dtype if variable.dtype.kind == "f" else np.float64)
                values *= done.get("scale_factor", 1)
                values += done.get("add_offset", 0)
            return values.tolist()

        low, high = sorted(unpacked(stored.valid))
        return cls(tuple(unpacked(stored.nodata)), (low, high))

    def apply(self, stored: Array, dtype: Any) -> Array:
        if self == PLAIN and not np.ma.isMaskedArray(stored):
            return np.asarray(stored, dtype)
        values = np.ma.getdata(stored)
        if self.true_type:  # Among variables of other types, the integers may have been made floats.
            values = (values if values.dtype.kind in "iu" else values.astype(np.int64)).astype(self.true_type)
        if not values.dtype.isnative or values.dtype in (np.float16, np.bool_):  # Types that Numba lacks.
            values = values.astype(dtype)
        values = unpack(values, np.array(self.nodata), self.valid, self.scale, self.offset, dtype)
        if np.ma.is_masked(stored):
            values[np.ma.getmask(stored)] = np.nan
        return values


PLAIN = CFEncoding()


def _true_type(attributes: Attributes, dtype: Any) -> str | None:
    flag = attributes.get("_Unsigned")
    flag = (flag.decode() if isinstance(flag, bytes) else str(flag)).lower()
    other_kind = {("i", "true"): "u", ("u", "false"): "i"}.get((dtype.kind, flag))
    return other_kind and f"{other_kind}{dtype.itemsize}"


def _as_stored(numbers: list[float], dtype: Any, true_type: str | None) -> list[float]:
    """Return attributes as the data would hold them: rounded to its precision, and with its true signedness."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array(numbers).astype(dtype).tolist()
    if true_type is None:
        return numbers
    stored_range = np.iinfo(dtype)
    return [
        float(np.array(int(number), dtype).astype(true_type))
        if stored_range.min <= number <= stored_range.max
        else number
        for number in numbers
    ]


def _range_is_unpacked(attributes: Attributes, scale: float, offset: float, dtype: Any) -> bool:
    """Against the conventions, some products give the range of packed integers as floats, in unpacked units."""
    limits = [limit for limit in _valid_range(attributes) if math.isfinite(limit)]
    if any(not limit.is_integer() for limit in limits):
        return True
    span = 2.0 ** (8 * dtype.itemsize)
    return _range_kinds(attributes) == {"f"} and all(abs((limit - offset) / scale) <= span for limit in limits)


def _refuse_stale_range(variable: Any) -> None:
    """xarray's `where`, `astype` and arithmetic forget how values were packed, but keep the range of the integers."""
    is_derived = variable.dtype.kind == "f" and "dtype" not in variable.encoding
    kinds = _range_kinds(variable.attrs)
    if is_derived and kinds & {"i", "u"} and any(0 < abs(limit) < math.inf for limit in _valid_range(variable.attrs)):
        raise DataError(
            "The valid range of an xarray variable is in integers, and its values are floats. The range may be that of "
            "packed numbers. Delete valid_range, valid_min and valid_max from its attrs, or give them as floats."
        )


def _range_kinds(attributes: Attributes) -> set[str]:
    return {np.asarray(attributes[name]).dtype.kind for name in _RANGE_ATTRIBUTES if name in attributes}


def _valid_range(attributes: Attributes) -> list[float]:
    limits = _numbers(attributes.get("valid_range"), "valid_range")
    if len(limits) not in (0, 2):
        raise DataError(f"valid_range must be two numbers, not {attributes['valid_range']!r}.")
    return limits or [_number(attributes, "valid_min", -math.inf), _number(attributes, "valid_max", math.inf)]


def _number(attributes: Attributes, name: str, default: float) -> float:
    numbers = set(_numbers(attributes.get(name), name)) or {default}
    if len(numbers) > 1:
        raise DataError(f"{name} must be one number, not {attributes[name]!r}.")
    return float(numbers.pop())


def _numbers(entry: Any, name: str) -> list[float]:
    if entry is None:
        return []
    try:
        if isinstance(entry, str) and len(entry) == _BASE64_FLOAT_LENGTH and entry.endswith("="):
            return list(struct.unpack("<d", base64.b64decode(entry)))  # xarray's way with a float in Zarr 3
        return [
            float(value) for value in (entry.replace(",", " ").split() if isinstance(entry, str) else np.ravel(entry))
        ]
    except (ValueError, TypeError, struct.error):
        raise DataError(f"{name} must be a number or a list of numbers, not {entry!r}.") from None

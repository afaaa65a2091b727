"""Kernels that check, scale and summarise rows, one at a time."""

from typing import Any

import numpy as np

from .jit import Array, frozen, item_or_one, kernel, optional
from .simd import OCTET, fma, full_octet, item, load_octet, maximum, minimum, store, total, width
from .tile import spare_rows, tile_rows

LARGEST = 1e140  # Squares of anything larger could overflow float64 once they are summed.


def screen(values: Array, zero_is_missing: bool) -> tuple[Array | None, Array, int]:
    """Find the rows that cannot be used.

    Returns which rows are whole (None if all are), the NaNs in each column, and the flat position of the
    first value that is infinite or too large (-1 if none is).
    """
    limit = values.dtype.type(min(LARGEST, float(np.finfo(values.dtype).max)))
    whole, missing, infinite = _screen(frozen(values), limit, zero_is_missing)
    return (whole if len(whole) else None), missing, infinite


@kernel
def _screen(values: Array, limit: float, zero_is_missing: bool) -> tuple[Array, Array, int]:
    n, d = values.shape
    missing = np.zeros(d, np.int64)
    suspect = False
    for i in range(n * d):
        suspect |= not abs(item(values, i)) <= limit
    whole = np.empty(n if suspect or zero_is_missing else 0, np.bool_)
    skipped = 0
    for i in range(len(whole)):
        usable = True
        for f in range(d if suspect else 0):
            if not abs(values[i, f]) <= limit:
                if not np.isnan(values[i, f]):
                    return whole, missing, i * d + f
                missing[f] += 1
                usable = False
        if zero_is_missing:
            f = 0
            while f < d and values[i, f] == 0:
                f += 1
            usable &= f < d
        whole[i] = usable
        skipped += not usable
    return whole if skipped else whole[:0], missing, -1


def moments(values: Array, weights: Array | None) -> tuple[float, Array, Array, Array, Array]:
    """Return the total weight, and each column's mean, sum of squared deviations, minimum and maximum."""
    d = values.shape[1]
    sums = np.zeros((5, -(-d // OCTET) * OCTET))
    sums[2:, :d] = values[0]
    _moments(frozen(values), optional(weights), sums)
    linear, square, low, high, origin = sums[:, :d]
    weight = float(len(values) if weights is None else weights.sum())
    shift = linear / weight
    return weight, origin + shift, np.maximum(square - linear * shift, 0), low, high


@kernel
def _moments(values: Array, weights: Array, sums: Array) -> None:
    n, d = values.shape
    stride, spare = sums.shape[1], spare_rows(values)
    for start in range(0, n, width(values)):
        rows, at = tile_rows(values, start, spare, width(values))
        for f in range(0, d, OCTET):
            linear, square = full_octet(0.0), full_octet(0.0)
            low, high = load_octet(sums, 2 * stride + f), load_octet(sums, 3 * stride + f)
            origin = load_octet(sums, 4 * stride + f)
            for r in range(min(width(values), n - start)):
                x = load_octet(rows, at + r * d + f)
                weighted = (x - origin) * item_or_one(weights, start + r)
                linear += weighted
                square = fma(weighted, x - origin, square)
                low, high = minimum(low, x), maximum(high, x)
            store(sums, f, linear + load_octet(sums, f))
            store(sums, stride + f, square + load_octet(sums, stride + f))
            store(sums, 2 * stride + f, low)
            store(sums, 3 * stride + f, high)


def rescale(values: Array, offset: Array, factor: Array) -> Array:
    """Return (values - offset) * factor, computed in float64 and rounded once."""
    out = np.empty_like(values, order="C")
    repeats = -(-256 // len(offset))  # Several rows at a time, so that narrow rows fill vectors too.
    _rescale(frozen(values).ravel(), np.tile(offset, repeats), np.tile(factor, repeats), out.ravel())
    return out


@kernel
def _rescale(values: Array, offset: Array, factor: Array, out: Array) -> None:
    for start in range(0, len(values), len(offset)):
        source, target = values[start : start + len(offset)], out[start:]
        for i in range(len(source)):
            target[i] = (source[i] - offset[i]) * factor[i]


def unpack(stored: Array, nodata: Array, valid: tuple[float, float], scale: float, offset: float, dtype: Any) -> Array:
    """Return stored * scale + offset in the same memory order, with NaN for `nodata` and outside the `valid` range."""
    order: Any = "F" if stored.ndim == 2 and stored.strides[0] < stored.strides[1] else "C"
    out = np.empty(stored.shape, dtype, order)
    with np.errstate(over="ignore"):
        low, high, scale, offset = np.array([*valid, scale, offset]).astype(dtype)
        _unpack(frozen(stored.ravel(order)), nodata.astype(dtype), low, high, scale, offset, out.ravel(order))
    return out


@kernel
def _unpack(stored: Array, nodata: Array, low: float, high: float, scale: float, offset: float, out: Array) -> None:
    gap = out.dtype.type(np.nan)
    first = nodata[0] if len(nodata) else gap
    for i in range(len(out)):
        value = out.dtype.type(stored[i])
        is_gap = (value == first) | (value < low) | (value > high)
        out[i] = gap if is_gap else value * scale + offset
    for marker in nodata[1:]:
        for i in range(len(out)):
            out[i] = gap if out.dtype.type(stored[i]) == marker else out[i]


def normalize(values: Array) -> Array:
    """Return the rows at unit length. A row of zeros stays as it is."""
    out = np.empty_like(values, order="C")
    _normalize(frozen(values), out)
    return out


@kernel
def _normalize(values: Array, out: Array) -> None:
    n, d = values.shape
    for i in range(n):
        partial = full_octet(0.0)
        for f in range(0, d - d % OCTET, OCTET):
            x = load_octet(values, i * d + f)
            partial = fma(x, x, partial)
        square = total(partial)
        for f in range(d - d % OCTET, d):
            square += np.float64(values[i, f]) ** 2
        factor = 1 / np.sqrt(square) if square > 0 else 0.0
        for f in range(d):
            out[i, f] = values[i, f] * factor

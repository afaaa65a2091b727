"""Turn separate columns into rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .jit import Array, inline, kernel
from .simd import Vector, pointer, prefetch, transpose_quads

_STEP = 64  # Rows at a time, so that their output stays in the L1 cache.


def interleave(columns: Sequence[Array] | Array, dtype: Any) -> Array:
    """Return equally long columns as one C-ordered array. Columns that are already of `dtype` are read in place."""
    held = [np.ascontiguousarray(column, dtype) for column in columns]
    if len(held) == 1:
        return held[0][:, None]
    out = np.empty((len(held[0]), len(held)), dtype)
    if any(column.shape != out.shape[:1] for column in held):
        raise ValueError("columns differ in length")
    _interleave(np.array([column.__array_interface__["data"][0] for column in held], np.intp), out)
    return out


def _load(builder: Any, address: Any, row: Any, element: Any, target: Any) -> Any:
    start = builder.gep(builder.inttoptr(address, element.as_pointer()), [row])
    return builder.load(builder.bitcast(start, target.as_pointer()), align=1)


@intrinsic
def _load_item(typing: Any, out: Any, address: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(out.dtype)
        return _load(builder, args[1], args[2], element, element)

    return out.dtype(out, types.intp, types.intp), lower


@intrinsic
def _transpose_block(typing: Any, out: Any, position: Any, stride: Any, addresses: Any, row: Any) -> Any:
    """Copy four rows of four columns."""
    quad = Vector(out.dtype, 4).llvm

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        columns = [_load(builder, builder.extract_value(args[3], i), args[4], quad.element, quad) for i in range(4)]
        for i, values in enumerate(transpose_quads(builder, *columns)):
            at = builder.add(args[1], builder.mul(args[2], args[2].type(i)))
            builder.store(values, pointer(context, builder, out, args[0], at, quad), align=1)

    return types.void(out, types.intp, types.intp, addresses, types.intp), lower


@kernel
def _interleave(addresses: Array, out: Array) -> None:
    columns_to_rows(addresses, out)


@inline
def columns_to_rows(addresses: Array, out: Array) -> None:
    (n, d), size = out.shape, out.itemsize
    squared = n - n % 4 if d >= 4 else 0
    for start in range(0, squared, _STEP):
        for group in range(0, d, 4):
            f = min(group, d - 4)  # The last group overlaps the one before it.
            four = addresses[f], addresses[f + 1], addresses[f + 2], addresses[f + 3]
            for column in four:  # The CPU cannot follow so many streams by itself.
                ahead = (column - np.intp(out.ctypes.data)) // size + start + 2 * _STEP
                for row in range(0, _STEP, 64 // size):
                    prefetch(out, ahead + row)
            for row in range(start, min(start + _STEP, squared), 4):
                _transpose_block(out, row * d + f, d, four, row)
    for f in range(d):
        for row in range(squared, n):
            out[row, f] = _load_item(out, addresses[f], row)

"""Telling data from other data by its values, where no listing of files can."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from .block import Block
from .statistic import Statistic


def checksum(*arrays: Any) -> int:
    """Hash NumPy or Arrow arrays, with their masks."""
    hashed = xxhash.xxh3_128()
    for array in arrays:
        values = np.ascontiguousarray(array)
        hashed.update(f"{values.dtype}{values.shape}".encode())
        hashed.update(
            repr(values.tolist()).encode() if values.dtype.hasobject else values.reshape(-1).view(np.uint8).data
        )
        if np.ma.is_masked(array):
            hashed.update(np.packbits(np.ma.getmaskarray(array)).data)
    return hashed.intdigest()


@dataclass(frozen=True)
class Checksum(Statistic[int]):
    """A hash of all that another statistic could see of the rows."""

    def compute(self, block: Block) -> int:
        rows = (block.rows.start, block.rows.stop) if isinstance(block.rows, range) else block.rows
        weights = () if block.weights is None else block.weights
        return checksum(block.values, rows, weights, *block.extras.values())

    def merge(self, a: int, b: int) -> int:
        return (a + b) % (1 << 128)

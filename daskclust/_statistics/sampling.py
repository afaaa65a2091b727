"""Samples of a fixed size, in one read, by priority sampling (Duffield, Lund and Thorup, 2007).

Each row gets the key u / score, u being uniform and tied to the row's number. The rows with the lowest keys are
kept. If t is the next key, a row was kept with probability min(1, t * score), and its weight is divided by that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._core.block import Block
from .._core.statistic import Algorithm
from .._kernels.draw import uniform
from .._kernels.jit import Array
from .lowest import Lowest, Picked

_BULKY = 1 << 22  # Values in a sample.


class Sample(NamedTuple):
    """Weighted rows that stand for the whole input."""

    block: Block
    complete: bool  # whether they are the whole input
    coreset: Block | None = None  # rows that include the rare and far ones, where a sweep has drawn those for all


@dataclass(frozen=True, eq=False)
class Draw(Lowest):
    """A sample of `size` - 1 rows, in proportion to weight times `importance`."""

    seed: int

    def importance(self, block: Block) -> Array | None:
        return None

    def keys(self, block: Block) -> tuple[Array, None]:
        keys = uniform(self.seed, block.rows)
        for factor in (block.weights, self.importance(block)):
            if factor is not None:
                keys /= factor
        return keys, None

    def finish(self, merged: list[Picked]) -> Sample:
        keys = np.concatenate([piece.keys for piece in merged])
        if len(keys) < self.size:
            return Sample(super().finish(merged).as_block(), complete=True)
        threshold = np.partition(keys, self.size - 1)[self.size - 1]
        picked = Lowest.finish(replace(self, size=int(np.count_nonzero(keys < threshold))), merged)
        chance = np.minimum(threshold * uniform(self.seed, picked.rows) / picked.keys, 1)
        return Sample(picked._replace(weights=picked.weights / chance).as_block(), complete=False)


def with_key_cutoff(draw: Draw, n_rows: int, n_features: int, total: Callable[[], float]) -> Draw:
    """Have a bulky sample leave out the keys that are almost surely too high, so that workers hold only their share.

    `total` estimates the sum of all rows' scores. Pass the result of the read to `redraw_if_short`.
    """
    if draw.size * n_features < _BULKY or n_rows < 4 * draw.size:
        return draw
    return replace(draw, highest=1.3 * draw.size / total())


def redraw_if_short(draw: Draw, sample: Sample) -> Algorithm[Sample]:
    """Read again if a draw's key cutoff left out too much. Either way, the sample is that of the plain draw."""
    return (yield replace(draw, highest=np.inf)) if sample.complete and draw.highest < np.inf else sample


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 63))


def thin(block: Block, size: int, rng: np.random.Generator) -> Block:
    """Return a weighted sample of a sample. Rows are equally likely, so rare ones keep their share of the rows."""
    if len(block) <= size:
        return block
    kept = block[np.sort(rng.choice(len(block), size, replace=False))]
    return Block(kept.values, kept.rows, kept.weights_or_ones * (len(block) / size), raw=kept.raw)


def distinct(block: Block) -> Block:
    """Merge equal rows and sort them, so that neither their order nor repeats in place of weights matter."""
    values = block.values + 0  # -0.0 becomes 0.0
    bits = values.view(f"i{values.itemsize}")
    sign = np.iinfo(bits.dtype).min
    # With these bits flipped, big-endian floats sort as bytes in the order of their values.
    ordered = np.where(bits < 0, ~bits, bits ^ sign).byteswap().view(f"V{values.strides[0]}").ravel()
    _, first, group = np.unique(ordered, return_index=True, return_inverse=True)
    kept = block[first]
    return Block(kept.values, kept.rows, np.bincount(group, block.weights_or_ones), raw=kept.raw)

"""Samples of a fixed size, in one read, by priority sampling (Duffield, Lund and Thorup, 2007).

Each row gets the key u / score, u being uniform and tied to the row's number. The rows with the lowest keys are
kept. If t is the next key, a row was kept with probability min(1, t * score), and its weight is divided by that.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._core.block import Block
from .._core.statistic import Statistic
from .._kernels.draw import uniform
from .._kernels.jit import Array


class Picked(NamedTuple):
    keys: Array
    rows: Array
    weights: Array
    values: Array
    raw: Array | None


@dataclass(frozen=True, eq=False)
class Lowest(Statistic[list[Picked]]):
    """The `size` rows with the lowest keys. The earlier row wins a tie."""

    size: int
    # Once `size` keys are known, no higher key can matter. Remembering that saves copies and changes no result.
    _bound: list[float] = field(default_factory=lambda: [np.inf], init=False)

    @abstractmethod
    def keys(self, block: Block) -> Array: ...

    def compute(self, block: Block) -> list[Picked]:
        return self.pick(block, self.keys(block))

    def pick(self, block: Block, keys: Array) -> list[Picked]:
        which = np.flatnonzero(keys <= self._bound[0])
        which = which[self._lowest(keys[which], block.row_numbers(which))]
        kept = block[which]
        return [Picked(keys[which], np.asarray(kept.rows), kept.masses, kept.values, kept.raw)]

    def merge(self, a: list[Picked], b: list[Picked]) -> list[Picked]:
        both = a + b
        if sum(len(piece.keys) for piece in both) > 2 * self.size or len(both) > 64:
            return [self._join(both)]
        return both

    def finish(self, merged: list[Picked]) -> Any:
        picked = self._join(merged)
        if (np.diff(picked.rows) < 0).any():  # The blocks of a cube do not come in the order of its rows.
            picked = _take(picked, np.argsort(picked.rows))
        return picked

    def _join(self, pieces: list[Picked]) -> Picked:
        if len(pieces) == 1:
            return pieces[0]
        keys, rows = (np.concatenate([piece[i] for piece in pieces]) for i in range(2))
        which = self._lowest(keys, rows)
        starts = np.cumsum([0] + [len(piece.keys) for piece in pieces])
        cuts = np.searchsorted(which, starts)
        kept = [_take(piece, which[a:b] - start) for piece, start, a, b in zip(pieces, starts, cuts, cuts[1:])]
        return Picked._make(None if fields[0] is None else np.concatenate(fields) for fields in zip(*kept))

    def _lowest(self, keys: Array, rows: Array) -> Array:
        """Return the positions of the lowest keys, in order."""
        if len(keys) <= self.size:
            return np.arange(len(keys))
        bound = np.partition(keys, self.size - 1)[self.size - 1]
        self._bound[0] = min(self._bound[0], bound)
        keep, tied = keys < bound, np.flatnonzero(keys == bound)
        keep[tied[np.argsort(rows[tied])[: self.size - np.count_nonzero(keep)]]] = True
        return np.flatnonzero(keep)


def _take(picked: Picked, which: Array) -> Picked:
    return Picked._make(None if array is None else array.take(which, 0) for array in picked)


class Sample(NamedTuple):
    """Weighted rows that stand for the whole input."""

    block: Block
    complete: bool  # whether they are the whole input
    is_sensitive: bool = False  # whether they were drawn to include the rare and far rows


@dataclass(frozen=True, eq=False)
class Draw(Lowest):
    """A sample of `size` - 1 rows, in proportion to weight times `importance`."""

    seed: int

    def importance(self, block: Block) -> Array | None:
        return None

    def keys(self, block: Block) -> Array:
        keys = uniform(self.seed, block.rows)
        for factor in (block.weights, self.importance(block)):
            if factor is not None:
                keys /= factor
        return keys

    def finish(self, merged: list[Picked]) -> Sample:
        picked = super().finish(merged)
        complete = len(picked.keys) < self.size
        if not complete:
            threshold = picked.keys.max()
            picked = _take(picked, np.flatnonzero(picked.keys < threshold))
            chance = np.minimum(threshold * uniform(self.seed, picked.rows) / picked.keys, 1)
            picked = picked._replace(weights=picked.weights / chance)
        return Sample(Block(picked.values, picked.rows, picked.weights, raw=picked.raw), complete)


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 63))


def thin(block: Block, size: int, rng: np.random.Generator) -> Block:
    """Return a weighted sample of a sample. Rows are equally likely, so rare ones keep their share of the rows."""
    if len(block) <= size:
        return block
    kept = block[np.sort(rng.choice(len(block), size, replace=False))]
    return Block(kept.values, kept.rows, kept.masses * (len(block) / size), raw=kept.raw)


def distinct(block: Block) -> Block:
    """Merge equal rows and sort them, so that neither their order nor repeats in place of weights matter."""
    values = block.values + 0  # -0.0 becomes 0.0
    bits = values.view(f"i{values.itemsize}")
    sign = np.iinfo(bits.dtype).min
    # With these bits flipped, big-endian floats sort as bytes in the order of their values.
    ordered = np.where(bits < 0, ~bits, bits ^ sign).byteswap().view(f"V{values.strides[0]}").ravel()
    _, first, group = np.unique(ordered, return_index=True, return_inverse=True)
    kept = block[first]
    return Block(kept.values, kept.rows, np.bincount(group, block.masses), raw=kept.raw)

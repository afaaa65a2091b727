"""Samples of a fixed size, in one read, by priority sampling (Duffield, Lund and Thorup, 2007).

Each row gets the key u / score, u being uniform and tied to the row's number. The rows with the lowest keys are
kept. If t is the next key, a row was kept with probability min(1, t * score), and its weight is divided by that.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._core.block import Block
from .._core.statistic import Algorithm, Statistic
from .._kernels.draw import uniform
from .._kernels.jit import Array

_BULKY = 1 << 22  # Values in a sample.


class Picked(NamedTuple):
    keys: Array
    rows: Array
    weights: Array
    values: Array
    raw: Array | None
    transform: Any = None  # If given, `values` are still to be scaled by it. That halves what workers hold.


class Ceiling:
    """A key above which no row can be among the lowest `size`. It saves memory and copies, and changes no result."""

    def __init__(self, size: int, value: float) -> None:
        self.value, self._size = value, size
        self._keys: Array = np.empty(0)

    def lower(self, key: float) -> None:
        self.value = min(self.value, key)

    def offer(self, keys: Array) -> None:
        """Take note of some rows' keys. Threads may lose each other's, which only leaves the ceiling higher."""
        seen = np.concatenate([self._keys, keys])
        if len(seen) > 1.25 * self._size:
            seen = np.unique(seen)[: self._size]  # A task that runs twice offers the same keys again.
            if len(seen) == self._size:
                self.lower(seen[-1])
        self._keys = seen


@dataclass(frozen=True, eq=False)
class Lowest(Statistic[list[Picked]]):
    """The `size` rows with the lowest keys, up to `highest`. The earlier row wins a tie."""

    size: int
    highest: float = field(default=np.inf, kw_only=True)
    _ceiling: Ceiling = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_ceiling", Ceiling(self.size, self.highest))

    @abstractmethod
    def keys(self, block: Block) -> Array: ...

    def compute(self, block: Block) -> list[Picked]:
        return self.pick(block, self.keys(block))

    def pick(self, block: Block, keys: Array) -> list[Picked]:
        which = np.flatnonzero(keys <= self._ceiling.value)
        self._ceiling.offer(keys[which])
        which = which[self._lowest(keys[which], block.row_numbers(which))]
        kept = block[which]
        rows = (kept.values, kept.raw) if block.transform is None else (kept.unscaled, None, block.transform)
        return [Picked(keys[which], np.asarray(kept.rows), kept.weights_or_ones, *rows)]

    def merge(self, a: list[Picked], b: list[Picked]) -> list[Picked]:
        both = a + b
        if sum(len(piece.keys) for piece in both) > 2 * self.size or len(both) > 64:
            return [self._join(both)]
        return both

    def finish(self, merged: list[Picked]) -> Any:
        picked = self._join(merged)
        if (np.diff(picked.rows) < 0).any():  # The blocks of a cube do not come in the order of its rows.
            picked = _take(picked, np.argsort(picked.rows))
        if picked.transform is not None:
            picked = picked._replace(values=picked.transform.forward(picked.values), raw=picked.values, transform=None)
        return picked

    def _join(self, pieces: list[Picked]) -> Picked:
        if len(pieces) == 1:
            return pieces[0]
        keys, rows = (np.concatenate([piece[i] for piece in pieces]) for i in range(2))
        which = self._lowest(keys, rows)
        starts = np.cumsum([0] + [len(piece.keys) for piece in pieces])
        cuts = np.searchsorted(which, starts)

        def gathered(arrays: tuple[Any, ...]) -> Array | None:
            if arrays[0] is None:
                return None
            out = np.empty((len(which), *arrays[0].shape[1:]), arrays[0].dtype)
            for array, start, a, b in zip(arrays, starts, cuts, cuts[1:]):
                array.take(which[a:b] - start, 0, out[a:b], "clip")  # The default mode would copy twice.
            return out

        return Picked._make([*map(gathered, list(zip(*pieces))[:-1]), pieces[0].transform])

    def _lowest(self, keys: Array, rows: Array) -> Array:
        """Return the positions of the keys that may yet be among the lowest, in order."""
        if len(keys) <= self.size:
            return np.flatnonzero(keys <= self._ceiling.value)
        bound = np.partition(keys, self.size - 1)[self.size - 1]
        self._ceiling.lower(bound)
        keep, tied = keys < bound, np.flatnonzero(keys == bound)
        keep[tied[np.argsort(rows[tied])[: self.size - np.count_nonzero(keep)]]] = True
        return np.flatnonzero(keep & (keys <= self._ceiling.value))


def _take(picked: Picked, which: Array) -> Picked:
    return Picked._make(item.take(which, 0) if isinstance(item, np.ndarray) else item for item in picked)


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


def with_key_cutoff(draw: Draw, n_rows: int, n_features: int, total: Callable[[], float]) -> Draw:
    """Have a bulky sample leave out the keys that are almost surely too high, so that workers hold only their share.

    `total` estimates the sum of all rows' scores. Pass the result of the read to `redraw_if_short`.
    """
    if draw.size * n_features < _BULKY or n_rows < 4 * draw.size:
        return draw
    return replace(draw, highest=1.3 * draw.size / total())


def redraw_if_short(draw: Draw, sample: Sample) -> Algorithm[Sample]:
    """Read again if an economical draw left out too much. Either way, the sample is that of the plain draw."""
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

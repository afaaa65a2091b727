"""The rows with the lowest keys: among all rows, or within each cluster. The earlier row wins a tie."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.archive import record
from .._core.block import Block
from .._core.statistic import Accumulate, Statistic
from .._kernels.jit import Array

_MOST_PIECES = 64


def lowest(size: int, keys: Array, rows: Array, clusters: Array | None = None) -> Array:
    """Return the positions of the `size` lowest keys: in order of position, or else by cluster and key."""
    if clusters is not None:
        order = np.lexsort((rows, keys, clusters))
        return order[ranks_within(clusters[order]) < size]
    if len(keys) <= size:
        return np.arange(len(keys))
    bound = np.partition(keys, size - 1)[size - 1]
    keep, tied = keys < bound, np.flatnonzero(keys == bound)
    keep[tied[np.argsort(rows[tied])[: size - np.count_nonzero(keep)]]] = True
    return np.flatnonzero(keep)


def ranks_within(sorted_clusters: Array) -> Array:
    """Return each row's position within its cluster."""
    return np.arange(len(sorted_clusters)) - np.searchsorted(sorted_clusters, sorted_clusters)


@record
class Picked(NamedTuple):
    keys: Array
    rows: Array
    clusters: Array | None
    weights: Array
    raw: Array  # Rows are transformed again at the end, which halves what workers hold.
    kept: Array | None  # rows x kept columns, as Python objects
    transform: Any

    def take(self, which: Array) -> "Picked":
        return Picked._make(item.take(which, 0) if isinstance(item, np.ndarray) else item for item in self)

    def as_block(self) -> Block:
        block = Block(self.raw, self.rows, self.weights)
        return block if self.transform is None else self.transform(block)


class _Cutoffs:
    """For each cluster, a key above which no row can be among the lowest. It saves copies, and changes no result.

    The tasks of a pass share it. They may lose each other's updates, which only leaves a cutoff higher.
    """

    def __init__(self, size: int, k: int, highest: float) -> None:
        self._size, self._values = size, np.full(k, highest)
        self._seen: Array = np.empty(0)  # keys, or with clusters, complex numbers that sort by cluster and then key

    def passing(self, keys: Array, clusters: Array | None) -> Array:
        return np.flatnonzero(keys <= (self._values[0] if clusters is None else self._values.take(clusters)))

    def offer(self, keys: Array, clusters: Array | None) -> None:
        pairs = keys if clusters is None else np.column_stack([clusters, keys]).astype(float).view(complex).ravel()
        seen = np.concatenate([self._seen, pairs])
        if len(seen) > 1.25 * self._size * len(self._values):
            seen = np.unique(seen)  # A task that runs twice offers the same keys again.
            if clusters is None:
                seen = seen[: self._size]
                self._values[0] = seen[self._size - 1 :].min(initial=self._values[0])
            else:
                ranks = ranks_within(seen.real)
                last = seen[ranks == self._size - 1]
                np.minimum.at(self._values, last.real.astype(int), last.imag)
                seen = seen[ranks < self._size]
        self._seen = seen


@dataclass(frozen=True, eq=False)
class Lowest(Statistic[list[Picked]]):
    """The `size` rows with the lowest keys up to `highest`, in each of `k` clusters, with the columns to `keep`."""

    size: int
    k: int = field(default=1, kw_only=True)
    highest: float = field(default=np.inf, kw_only=True)
    keep: tuple[str, ...] = field(default=(), kw_only=True)

    @abstractmethod
    def keys(self, block: Block) -> tuple[Array, Array | None]:
        """Return each row's key, and its cluster unless all rows compete."""

    def start(self) -> Accumulate[list[Picked]]:
        return partial(self._pick, _Cutoffs(self.size, self.k, self.highest))

    def _pick(self, cutoffs: _Cutoffs, total: list[Picked] | None, block: Block) -> list[Picked]:
        keys, clusters = self.keys(block)

        def at(which: Array) -> tuple[Array, Array, Array | None]:
            return keys[which], block.row_numbers(which), None if clusters is None else clusters[which]

        which = cutoffs.passing(keys, clusters)
        cutoffs.offer(keys[which], None if clusters is None else clusters[which])
        which = which[cutoffs.passing(keys[which], None if clusters is None else clusters[which])]
        which = which[lowest(self.size, *at(which))]
        columns = [np.fromiter(block.extras[name].take(which).tolist(), object, len(which)) for name in self.keep]
        weights = np.ones(len(which)) if block.weights is None else block.weights[which]
        kept = np.column_stack(columns) if columns else None
        return self.merge(
            total or [], [Picked(*at(which), weights, block.unscaled.take(which, 0), kept, block.transform)]
        )

    def merge(self, a: list[Picked], b: list[Picked]) -> list[Picked]:
        both = a + b
        is_bulky = sum(len(piece.keys) for piece in both) > 2 * self.size * self.k or len(both) > _MOST_PIECES
        return [self._joined(both)] if is_bulky else both

    def finish(self, merged: list[Picked]) -> Any:
        """Return the rows by cluster and key, or if they have no clusters, in the order of the input."""
        picked = self._joined(merged) if len(merged) > 1 or len(merged[0].keys) > self.size else merged[0]
        if picked.clusters is not None:
            return picked.take(lowest(self.size, *picked[:3]))
        is_in_order = (np.diff(picked.rows) > 0).all()  # The blocks of a cube do not come in the order of its rows.
        return picked if is_in_order else picked.take(np.argsort(picked.rows))

    def _joined(self, pieces: list[Picked]) -> Picked:
        """Keep the lowest of all, without ever holding a concatenation of their values."""
        *fields, transforms = zip(*pieces)
        which = np.sort(lowest(self.size, *(np.concatenate(each) for each in fields[:3] if each[0] is not None)))
        starts = np.cumsum([0] + [len(piece.keys) for piece in pieces])
        cuts = np.searchsorted(which, starts)

        def gathered(arrays: tuple[Any, ...]) -> Array | None:
            if arrays[0] is None:
                return None
            out = np.empty((len(which), *arrays[0].shape[1:]), arrays[0].dtype)
            for array, start, a, b in zip(arrays, starts, cuts, cuts[1:]):
                array.take(which[a:b] - start, 0, out[a:b], "clip")  # The default mode would copy twice.
            return out

        return Picked._make([*map(gathered, fields), transforms[0]])

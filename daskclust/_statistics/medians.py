"""Exact weighted medians of every cluster and column, in bounded memory.

A read compares each value with a bracket that should hold its median. It returns the weight below the bracket,
a histogram of the bracket, and the values inside if they are few. If they are not, one bin is the next bracket.
With an even split the median is the midpoint of the two middle values, as in NumPy.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.archive import record
from .._core.block import Block
from .._kernels.jit import Array, frozen, optional
from .._kernels.quantiles import bracket, quantiles
from .._kernels.simd import OCTET
from .assignment import Assign, Clusters, Labelling, NearestRule
from .moments import or_one

_MOST_VALUES = 1 << 22  # In all brackets together.
_MOST_BINS = 1 << 17
_HALVES = np.array([0.5 - 1e-13, 0.5 + 1e-13])  # Either side of the middle, whatever rounding does to the weights.


@record
class SortedSample(NamedTuple):
    """Rows in memory, sorted once by each column, so that any labelling's quantiles take linear time."""

    block: Block
    order: Array
    ordered: Array

    @classmethod
    def of(cls, block: Block) -> "SortedSample":
        columns = np.ascontiguousarray(block.values.T)
        order = np.argsort(columns, axis=1).astype(np.int32)
        return cls(block, order, np.take_along_axis(columns, order, axis=1))

    def quantiles(self, labels: Array, k: int, shares: Array) -> Array:
        """Return (q, k, d) values, given q shares for all clusters or for each. An empty cluster gets zeros."""
        weights = frozen(self.block.weights_or_ones)
        targets = np.bincount(labels, weights, k)[:, None] * np.clip(shares, 0, 1 - 1e-13)
        return quantiles(self.ordered, self.order, labels, weights, targets)

    def medians(self, labels: Array, k: int) -> Array:
        return self.quantiles(labels, k, _HALVES).mean(axis=0)

    def brackets(self, labels: Array, k: int) -> Array:
        """Return lows and highs that hold the medians of all rows, unless the sample is off by 4.5 standard errors."""
        weights = self.block.weights_or_ones / self.block.weights_or_ones.max()
        error = 0.5 * np.sqrt(np.bincount(labels, weights**2, k)) / np.maximum(np.bincount(labels, weights, k), 1e-300)
        return self.quantiles(labels, k, 0.5 + 4.5 * error[:, None] * [-1, 1])


@record
class Tally(NamedTuple):
    sums: Array
    below: Array  # (k, d padded to octets)
    bins: Array  # (k, d, bins, 3): weight, minimum, maximum
    counts: Array  # (k, d)
    inside: list[tuple[Array, Array, Array]]  # cells, values and weights


class Located(NamedTuple):
    clusters: Clusters
    medians: Array  # exact, or else estimates
    exact: bool
    narrower: Any = None  # brackets for another read with the same centres
    doubt: Any = None  # how far the estimates may be off


@dataclass(frozen=True, eq=False)
class Bracket(Labelling):
    rule: NearestRule
    brackets: Array  # (2, k, d)
    collect: bool = True

    @property
    def _most(self) -> int:
        return max(_MOST_VALUES // self.brackets[0].size, 32) * self.collect

    @cached_property
    def _padded(self) -> Array:
        _, k, d = self.brackets.shape
        padded = np.full((2, k, -(-d // OCTET) * OCTET), np.inf)
        padded[:, :, :d] = self.brackets
        return padded

    def accumulate(self, total: Tally | None, block: Block) -> Tally:
        return self.with_labels(block, total)[0]

    def with_labels(self, block: Block, total: Tally | None = None) -> tuple[Tally, Array]:
        sums, labels = Assign(self.rule).with_labels(block)
        _, k, d = self.brackets.shape
        if total is None:
            bins = np.empty((k, d, min(max(_MOST_BINS // (4 * k * d), 8), 256), 3))
            bins[:] = np.tile([0, np.inf, -np.inf], (bins.shape[2], 1))
            total = Tally(np.zeros_like(sums), np.zeros_like(self._padded[0]), bins, np.zeros((k, d), np.int64), [])
        values = frozen(block.values)
        cells, positions = bracket(
            values, optional(block.weights), labels, *self._padded, total.below, total.bins, total.counts, self._most
        )
        weights = np.ones(len(cells), np.float32) if block.weights is None else block.weights[positions // d]
        total.inside.append((cells.copy(), values.take(positions), weights))
        return total._replace(sums=total.sums + sums), labels

    def merge(self, a: Tally, b: Tally) -> Tally:
        bins, counts, inside = a.bins + b.bins, a.counts + b.counts, a.inside + b.inside
        np.minimum(a.bins[..., 1], b.bins[..., 1], out=bins[..., 1])
        np.maximum(a.bins[..., 2], b.bins[..., 2], out=bins[..., 2])
        if len(inside) > 64 or sum(len(piece[0]) for piece in inside) > self._most * counts.size:
            cells, values, weights = map(np.concatenate, zip(*inside))
            keep = (counts.ravel() <= self._most).take(cells)
            inside = [(cells[keep], values[keep], weights[keep])]
        return Tally(a.sums + b.sums, a.below + b.below, bins, counts, inside)

    def finish(self, merged: Tally) -> Located:
        clusters, (low, high), n_bins = Clusters.of(self.rule.anchors, merged.sums), self.brackets, merged.bins.shape[2]
        halves = _HALVES[:, None, None] * clusters.sizes[:, None]
        edges = np.cumsum(np.concatenate([merged.below[:, : low.shape[1], None], merged.bins[..., 0]], axis=2), axis=2)
        # The bins of the lower and the upper middle value. -1 is below the bracket, and n_bins above it.
        first, last = (edges <= halves[..., None]).sum(axis=3) - 1
        caught = (first >= 0) & (last < n_bins)

        def of_bin(array: Array, index: Array) -> Array:
            return np.take_along_axis(array, np.clip(index, 0, n_bins - 1)[..., None], axis=2)[..., 0]

        mass, before = of_bin(merged.bins[..., 0], first), of_bin(edges, first)
        least, greatest = (np.where(caught, of_bin(merged.bins[..., i], first), 0) for i in (1, 2))
        following = np.where(caught, of_bin(merged.bins[..., 1], last), 0)
        share = np.clip((halves[0] - before) / np.where(mass > 0, mass, np.inf), 0, 1)
        medians = np.where(first < last, (greatest + following) / 2, least + (greatest - least) * share)
        exact = caught & ((first < last) | (least == greatest))
        listed = caught & ~exact & (merged.counts <= self._most)
        if listed.any():
            medians[listed] = _among(merged.inside, listed, least, greatest, halves - before)
        exact |= listed
        narrower = np.where(first < last, [greatest, following], [least, greatest])
        missed = self._beyond(clusters, edges, halves[0], first < 0, last >= n_bins)
        medians, narrower = (
            np.where(caught, medians, np.where(first < 0, low, high)),
            np.where(caught, narrower, missed),
        )
        empty = clusters.sizes == 0
        medians[empty], exact[empty] = clusters.centres[empty], True
        # A few dozen rows either side, or the whole new bracket after a miss.
        per_row = (high - low) / np.maximum(merged.counts, 1)
        doubt = per_row * (16 + 3 * np.sqrt(merged.counts / n_bins))
        return Located(clusters, medians, bool(exact.all()), narrower, np.where(caught, doubt, missed[1] - missed[0]))

    def _beyond(self, clusters: Clusters, edges: Array, half: Array, is_below: Array, is_above: Array) -> Array:
        """Return new brackets for medians that lie outside the old ones."""
        low, high = self.brackets
        # At least half of a cluster lies within twice its mean distance, in every column.
        reach = 2.001 * (clusters.costs / or_one(clusters.sizes))[:, None]
        held, lacking = edges[..., -1] - edges[..., 0], np.maximum(edges[..., 0] - half, half - edges[..., -1])
        with np.errstate(divide="ignore", invalid="ignore"):
            step = np.where((held > 0) & (high > low), (high - low) * (2 + 3 * np.abs(lacking) / held), np.inf)
        lowest = np.where(is_below, np.maximum(low - step, np.minimum(clusters.centres - reach, low)), low)
        highest = np.where(is_above, np.minimum(high + step, np.maximum(clusters.centres + reach, high)), high)
        return np.array([lowest, highest])


def _among(inside: list[tuple[Array, Array, Array]], wanted: Array, low: Array, high: Array, halves: Array) -> Array:
    """Return the medians of the wanted cells, from their values between `low` and `high`."""
    cells, values, weights = map(np.concatenate, zip(*inside))
    keep = np.flatnonzero(wanted.take(cells) & (values >= low.take(cells)) & (values <= high.take(cells)))
    keep = keep[np.argsort(values[keep])]
    number = (np.cumsum(wanted) - 1).astype(np.int32)  # Each wanted cell is a cluster of one column.
    targets = np.ascontiguousarray(halves[:, wanted].T)
    order = np.arange(len(keep), dtype=np.int32)[None]
    found = quantiles(values[keep][None], order, number[cells[keep]], frozen(weights[keep].astype(np.float64)), targets)
    return found.mean(axis=0)[:, 0]

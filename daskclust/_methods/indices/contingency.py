"""The contingency table of classes and clusters, and every external index from it.

Counts of pairs pass 64 bits at 4 billion rows, and their products far sooner, so those are Python integers.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._core.archive import record
from ..._core.block import Block
from ..._core.errors import DataError
from ..._core.statistic import Statistic
from ..._kernels.jit import Array, frozen
from ..._kernels.pairs import count_pairs

_DENSE = 1 << 20


def _small_range(values: Any) -> range | None:
    """Return the range of a plain array of integers, if it is short."""
    if type(values) is not np.ndarray or values.dtype.kind not in "iu" or not len(values) or not values.dtype.isnative:
        return None
    low, high = int(values.min()), int(values.max())
    return range(low, high + 1) if high - low < 4096 and abs(low) < 1 << 52 else None


def factorise(values: Any) -> tuple[Array, Array]:
    """Return codes, with -1 for nulls, and the values that they stand for. Some of those may be unused."""
    import pandas as pd

    if span := _small_range(values):
        return values.astype(np.int64) - span.start, np.arange(span.start, span.stop)
    if hasattr(values, "to_pandas"):
        values = values.to_pandas(integer_object_nulls=True)
    codes, found = pd.factorize(np.ma.getdata(values) if np.ma.isMaskedArray(values) else values)
    found = pd.Series(np.asarray(found)).infer_objects().to_numpy()
    if found.dtype.kind not in "biuf":
        found = np.array([str(value) for value in found], object)
    return np.where(np.ma.getmask(values), -1, codes) if np.ma.isMaskedArray(values) else codes, found


@record
class Contingency(NamedTuple):
    """The cells that are not empty."""

    classes: Array
    clusters: Array
    counts: Array

    @classmethod
    def of(cls, truth: Any, labels: Any) -> "Contingency":
        """Count the rows that have a class, and a label other than -1."""
        spans = _small_range(truth), _small_range(labels)
        if spans[0] and spans[1] and len(spans[0]) * len(spans[1]) <= _DENSE:
            counts = np.zeros((len(spans[0]), len(spans[1])), np.int64)
            count_pairs(frozen(truth), frozen(labels), spans[0].start, spans[1].start, counts)
            i, j = np.nonzero(counts)
            table = cls(i + spans[0].start, j + spans[1].start, counts[i, j])
        else:
            table = _grouped(truth, labels, None)
        return cls._make(column[table.clusters != -1] for column in table)

    def merge(self, other: "Contingency") -> "Contingency":
        if not len(self.counts) or not len(other.counts):
            return self if len(self.counts) else other
        return _grouped(*map(np.concatenate, zip(self, other)))


def _grouped(truth: Any, labels: Any, counts: Array | None) -> Contingency:
    (i, classes), (j, clusters) = factorise(truth), factorise(labels)
    known = (i >= 0) & (j >= 0)
    cells, size = (i.astype(np.int64) * len(clusters) + j)[known], len(classes) * len(clusters)
    if counts is None and size <= _DENSE:
        totals = np.bincount(cells, minlength=size)
        cells, totals = np.flatnonzero(totals), totals[totals > 0]
    else:
        cells, where = np.unique(cells, return_inverse=True)
        totals = np.zeros(len(cells), np.int64)
        np.add.at(totals, where, 1 if counts is None else counts[known])
    return Contingency(classes[cells // max(len(clusters), 1)], clusters[cells % max(len(clusters), 1)], totals)


@dataclass(frozen=True)
class Tabulate(Statistic[Contingency]):
    truth: str
    labels: str

    def compute(self, block: Block) -> Contingency:
        return Contingency.of(block.extras[self.truth], block.extras[self.labels])

    def merge(self, a: Contingency, b: Contingency) -> Contingency:
        return a.merge(b)


class PairCounts(NamedTuple):
    """Unordered pairs of rows in the Same or a Different cluster, and then class.

    Attributes
    ----------
    SS, SD : int
        The pairs in the same cluster that are in the same class, and in different classes.
    DS, DD : int
        The pairs in different clusters that are in the same class, and in different classes.
    """

    SS: int
    SD: int
    DS: int
    DD: int


class Agreement:
    """The external indices."""

    def __init__(self, table: Contingency) -> None:
        if not table.counts.sum():
            raise DataError("No row has both a class and a label other than -1.")
        self.counts, self.n = table.counts, int(table.counts.sum())
        self.i, self.j = (np.unique(names, return_inverse=True)[1] for names in table[:2])
        self.classes, self.clusters = np.zeros(self.i.max() + 1, np.int64), np.zeros(self.j.max() + 1, np.int64)
        np.add.at(self.classes, self.i, self.counts)
        np.add.at(self.clusters, self.j, self.counts)

    def pair_counts(self) -> PairCounts:
        both, cluster, class_ = (
            sum(n * (n - 1) // 2 for n in counts[counts > 1].tolist())
            for counts in (self.counts, self.clusters, self.classes)
        )
        return PairCounts(both, cluster - both, class_ - both, math.comb(self.n, 2) - cluster - class_ + both)

    def rand(self) -> float:
        ss, sd, ds, dd = self.pair_counts()
        return (ss + dd) / (ss + sd + ds + dd) if self.n > 1 else 1.0

    def adjusted_rand(self) -> float:
        ss, sd, ds, dd = self.pair_counts()
        return 2 * (ss * dd - sd * ds) / ((ss + ds) * (ds + dd) + (ss + sd) * (sd + dd)) if sd or ds else 1.0

    def jaccard(self) -> float:
        ss, sd, ds, _ = self.pair_counts()
        return ss / (ss + sd + ds) if sd or ds else 1.0

    def fowlkes_mallows(self) -> float:
        ss, sd, ds, _ = self.pair_counts()
        return math.sqrt(ss * ss / ((ss + sd) * (ss + ds))) if ss else 0.0

    def hubert_gamma(self) -> float:
        """NaN where either side puts all pairs, or none, together."""
        ss, sd, ds, dd = self.pair_counts()
        spread, cross = (ss + sd) * (ss + ds) * (dd + sd) * (dd + ds), ss * dd - sd * ds
        return math.copysign(math.sqrt(cross * cross / spread), cross) if spread else math.nan

    def variation_of_information(self) -> float:
        logs = np.log(self.classes[self.i] / self.counts) + np.log(self.clusters[self.j] / self.counts)
        return float((self.counts * logs).sum() / self.n)

    def normalized_mutual_info(self) -> float:
        entropies = entropy(self.classes) + entropy(self.clusters)
        return max(1 - self.variation_of_information() / entropies, 0.0) if entropies else 1.0

    def purity(self) -> float:
        largest = np.zeros_like(self.clusters)
        np.maximum.at(largest, self.j, self.counts)
        return int(largest.sum()) / self.n

    def all(self) -> dict[str, float]:
        by_pairs = self.adjusted_rand, self.rand, self.jaccard, self.fowlkes_mallows, self.hubert_gamma
        others = self.variation_of_information, self.normalized_mutual_info, self.purity
        return {index.__name__: index() for index in (*by_pairs, *others)}


def entropy(sizes: Array) -> float:
    shares = sizes[sizes > 0] / sizes.sum()
    return float(-(shares * np.log(shares)).sum())

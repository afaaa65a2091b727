"""What mixtures and fuzzy c-means share: a rule that gives memberships, and the sums of one step."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.archive import record
from .._core.block import Block
from .._core.statistic import Statistic
from .._kernels import fuzzy, soft
from .._kernels.jit import Array
from .assignment import Caching, Labelling, NearestRule


@dataclass(frozen=True, eq=False)
class SoftRule(Caching, ABC):
    """A rule that gives each row a membership of every cluster."""

    means: Array

    @property
    def anchors(self) -> Array:
        return self.means

    @cached_property
    def _packed(self) -> dict[Any, Any]:
        """The rule as the kernels take it, for each type of rows."""
        return {}

    @abstractmethod
    def sweep(
        self, values: Array, weights: Array | None = None, sums: int = 0, matrix: int = 0, given: Any = None
    ) -> soft.Swept: ...

    def labels(self, values: Array) -> Array:
        return self.sweep(values).labels

    def scores(self, values: Array) -> Array:
        return self.sweep(values).scores

    def top_probability(self, values: Array) -> Array:
        return self.sweep(values).top

    def memberships(self, values: Array) -> Array:
        return self.sweep(values, matrix=soft.MEMBERSHIPS).matrix

    def squared_distances(self, values: Array) -> Array:
        return self.sweep(values, matrix=soft.DISTANCES).matrix


@record
@dataclass(frozen=True, eq=False)
class GaussianRule(SoftRule):
    """The squared distance to component j is |factors[j] (x - means[j])|^2."""

    factors: Array  # (k, d) diagonals, or (k, d, d) lower triangles
    constants: Array

    def sweep(
        self, values: Array, weights: Array | None = None, sums: int = 0, matrix: int = 0, given: Any = None
    ) -> soft.Swept:
        if values.dtype not in self._packed:
            self._packed[values.dtype] = soft.components(self.means, self.factors, self.constants, values.dtype)
        return soft.sweep(values, weights, self._packed[values.dtype], sums, matrix, given)


@dataclass(frozen=True, eq=False)
class FuzzyRule(SoftRule):
    m: float

    def sweep(
        self, values: Array, weights: Array | None = None, sums: int = 0, matrix: int = 0, given: Any = None
    ) -> soft.Swept:
        if self.m > 8:  # u^m would vanish in float32.
            values = values.astype(np.float64, copy=False)
        if values.dtype not in self._packed:
            self._packed[values.dtype] = fuzzy.Centres(self.means, self.m, values.dtype)
        return self._packed[values.dtype].sweep(values, weights, bool(sums), bool(matrix))


@record
class Sums(NamedTuple):
    """Sums over all rows, weighted. Those of a component are also weighted by membership, and about its mean."""

    score: float  # the log-likelihood, or the fuzzy cost
    certainty: float  # of the log of each row's top membership
    sizes: Array  # of the rows that each component wins
    weights: Array
    first: Array
    second: Array


@dataclass(frozen=True, eq=False)
class Expect(Labelling):
    """One E-step, with the moments that `sums` asks of the kernel."""

    rule: SoftRule
    sums: int = 0

    def with_labels(self, block: Block) -> tuple[Sums, Array]:
        swept = self.rule.sweep(block.values, block.weights, sums=self.sums)
        sizes = np.bincount(swept.labels, block.weights, len(self.rule.means)).astype(np.float64)
        certainty = 0.0 if isinstance(self.rule, FuzzyRule) else weighted_sum(np.log(swept.top), block.weights)
        return Sums(weighted_sum(swept.scores, block.weights), certainty, sizes, *swept[4:]), swept.labels

    def merge(self, a: Sums, b: Sums) -> Sums:
        return Sums._make(map(operator.add, a, b))


@dataclass(frozen=True, eq=False)
class PartitionSums(Statistic[Sums]):
    """The sums of an E-step about some points, for labels in the extra `given`, or else for the nearest point."""

    about: Array
    sums: int
    given: str | None = None
    merge = Expect.merge

    def compute(self, block: Block) -> Sums:
        labels = block.extras[self.given] if self.given else NearestRule(self.about).labels(block.values)
        rule = GaussianRule(self.about, np.ones_like(self.about), np.zeros(len(self.about)))
        swept = rule.sweep(block.values, block.weights, sums=self.sums, given=labels)
        return Sums(0.0, 0.0, swept.weights, *swept[4:])


def weighted_sum(values: Array, weights: Array | None) -> float:
    # Not a dot product: BLAS rounds differently with different numbers of threads.
    return float((values if weights is None else values * weights).sum(dtype=np.float64))

"""What mixtures and fuzzy c-means share: a rule that gives memberships, and the sums of one step."""

import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._core.block import Block
from .._core.statistic import Statistic
from .._kernels import soft
from .._kernels.jit import Array
from .._kernels.metric import Squared
from .._kernels.nearest import Search

NEAREST = "nearest mean"


@dataclass(frozen=True, eq=False)
class SoftRule:
    """A fitted model as workers see it. The squared distance to component j is |factors[j] (x - means[j])|^2."""

    means: Array
    factors: Array  # (k, d) diagonals, or (k, d, d) lower triangles
    constants: Array
    fuzziness: float = 0.0
    _packed: dict[Any, soft.Components] = field(default_factory=dict, init=False)

    def sweep(self, values: Array, weights: Array | None = None, **what: Any) -> soft.Swept:
        if self.fuzziness > 8:  # u^m would vanish in float32.
            values = values.astype(np.float64, copy=False)
        if values.dtype not in self._packed:
            packed = soft.components(self.means, self.factors, self.constants, self.fuzziness, values.dtype)
            self._packed[values.dtype] = packed
        return soft.sweep(values, weights, self._packed[values.dtype], **what)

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


class Sums(NamedTuple):
    """Sums over all rows, weighted. Those of a component are also weighted by membership, and about its mean."""

    score: float  # the log-likelihood, or the fuzzy cost
    certainty: float  # of the log of each row's top membership
    sizes: Array  # of the rows that each component wins
    weights: Array
    first: Array
    second: Array


@dataclass(frozen=True, eq=False)
class Expect(Statistic[Sums]):
    """One E-step. Labels stand in for memberships if `given` names an extra that holds them, or is `NEAREST`."""

    rule: SoftRule
    sums: int
    given: str | None = None

    def compute(self, block: Block) -> Sums:
        labels = None if self.given is None else block.extras.get(self.given)
        if self.given == NEAREST:
            labels = Search(self.rule.means, Squared()).labels(block.values)
        swept = self.rule.sweep(block.values, block.weights, sums=self.sums, given=labels)
        if labels is not None:
            return Sums(0.0, 0.0, swept.weights, *swept[4:])
        sizes = np.bincount(swept.labels, block.weights, len(self.rule.means)).astype(np.float64)
        certainty = 0.0 if self.rule.fuzziness else weighted_sum(np.log(swept.top), block.weights)
        return Sums(weighted_sum(swept.scores, block.weights), certainty, sizes, *swept[4:])

    def merge(self, a: Sums, b: Sums) -> Sums:
        return Sums._make(map(operator.add, a, b))


def weighted_sum(values: Array, weights: Array | None) -> float:
    # Not a dot product: BLAS rounds differently with different numbers of threads.
    return float((values if weights is None else values * weights).sum(dtype=np.float64))

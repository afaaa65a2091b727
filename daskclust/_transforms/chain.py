"""The chain of steps from the data's units to those that a method works in. Methods never know that it is there."""

from dataclasses import dataclass, replace
from typing import Protocol

from .._core.archive import record
from .._core.block import Block
from .._core.statistic import Algorithm, R, mapped
from .._kernels.jit import Array
from .normalization import Normalization
from .scaling import Scaling


class Step(Protocol):
    def forward(self, values: Array) -> Array: ...

    def backward(self, points: Array) -> Array:
        """Return points, such as centres, in the units from before this step."""


@record
@dataclass(frozen=True, eq=False)
class Transform:
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, scaling: Scaling | None, normalizes: bool) -> "Transform":
        """Scale the columns, if at all, and then each row to unit length if the metric asks for that."""
        return cls(tuple(step for step in (scaling, Normalization() if normalizes else None) if step is not None))

    @property
    def scaling(self) -> Scaling | None:
        return next((step for step in self.steps if isinstance(step, Scaling)), None)

    @property
    def normalizes(self) -> bool:
        return Normalization() in self.steps

    def forward(self, values: Array) -> Array:
        for step in self.steps:
            values = step.forward(values)
        return values

    def backward(self, points: Array) -> Array:
        for step in reversed(self.steps):
            points = step.backward(points)
        return points

    def variances(self, variances: Array) -> Array:
        """Return the variances of the columns once they are scaled."""
        return variances if self.scaling is None else variances * self.scaling.factor**2

    def __call__(self, block: Block) -> Block:
        if not self.steps:
            return block
        return replace(block, values=self.forward(block.values), raw=block.values, transform=self)


def transformed(transform: Transform, algorithm: Algorithm[R]) -> Algorithm[R]:
    """Run an algorithm on the transformed rows."""
    return mapped(transform, algorithm) if transform.steps else algorithm

"""One read of a dataset, and what the driver needs a dataset to be."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from .block import Block
from .progress import Advance
from .screening import Census, Screening
from .statistic import Accumulate, Statistic, merge_optional, merge_tree

Counted = tuple[Census, Any]  # The result is None where no row was usable.
Part = Iterable[tuple[Census, Block]]


@dataclass(frozen=True, eq=False)
class Pass:
    """A statistic as tasks run it: over screened parts, with a count of the rows."""

    statistic: Statistic[Any]

    @cached_property
    def _accumulate(self) -> Accumulate[Any]:
        return self.statistic.start()

    def run(self, parts: Iterable[Part]) -> Counted:
        return merge_tree(self.merge, map(self._run_part, parts))

    def _run_part(self, part: Part) -> Counted:
        census, total = Census(), None
        for counted, block in part:
            census, total = census.merge(counted), self._accumulate(total, block) if len(block) else total
        return census, total

    def merge(self, a: Counted, b: Counted) -> Counted:
        return a[0].merge(b[0]), merge_optional(self.statistic, a[1], b[1])


class Identity(NamedTuple):
    """What is known of a dataset without reading it."""

    digest: str
    is_proof: bool  # whether an equal digest means equal rows. If not, checksums of the rows decide.


class Rows(Protocol):
    """A dataset, as the driver sees it."""

    screening: Screening
    lengths: Any  # of its parts, or None until they are counted

    @property
    def identity(self) -> Identity: ...

    @property
    def is_repeatable(self) -> bool: ...

    def count(self, advance: Advance) -> Any: ...

    def reduce(self, job: Pass, advance: Advance) -> Counted: ...

"""The one loop that runs algorithms over a dataset. It counts passes, shows progress and keeps checkpoints."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol

from .block import Block
from .errors import NoRowsError, listing
from .journal import Journal
from .progress import Advance, Progress
from .screening import Census, Screening
from .statistic import Algorithm, R, Statistic, answer, merge_tree

Counted = tuple[Census, Any]  # The result is None where no row was usable.
Part = Iterable[tuple[Census, Block]]


@dataclass(frozen=True, eq=False)
class Pass:
    """A statistic as tasks run it: over screened parts, with a count of the rows."""

    statistic: Statistic[Any]

    def run(self, parts: Iterable[Part]) -> Counted:
        return merge_tree(self.merge, map(self._run_part, parts))

    def _run_part(self, part: Part) -> Counted:
        results = ((census, self.statistic.compute(block) if len(block) else None) for census, block in part)
        return reduce(self.merge, results, (Census(), None))

    def merge(self, a: Counted, b: Counted) -> Counted:
        if a[1] is None or b[1] is None:
            return a[0].merge(b[0]), b[1] if a[1] is None else a[1]
        return a[0].merge(b[0]), self.statistic.merge(a[1], b[1])


class Rows(Protocol):
    """A dataset, as the driver sees it."""

    screening: Screening
    lengths: Any  # of its parts, or None until they are counted

    def count(self, advance: Advance) -> Any: ...

    def reduce(self, job: Pass, advance: Advance) -> Counted: ...


class Driver:
    """Runs algorithms on `rows`, and refuses data with fewer than `fewest` usable rows."""

    def __init__(self, rows: Rows, fewest: int = 1, journal: Journal | None = None) -> None:
        self._rows, self._fewest, self._journal = rows, fewest, journal
        self.screening, self.n_passes = rows.screening, 0
        self.census = Census()

    def run(self, algorithm: Algorithm[R]) -> R:
        with Progress() as progress:
            if self._rows.lengths is None:  # Random draws are tied to row numbers.
                self._rows.lengths = self._step("lengths", "lengths", self._rows.count, progress)
            return answer(algorithm, lambda statistic: self._read(statistic, progress))

    def _read(self, statistic: Statistic[Any], progress: Progress) -> Any:
        read = partial(self._rows.reduce, Pass(statistic))
        self.census, result = self._step(statistic.title, statistic, read, progress)
        if self.census.used < (fewest := max(self._fewest, 1)):
            why = self.skipped() or "Rows whose sample weight is zero do not count."
            raise NoRowsError(f"Only {self.census.used} rows can be used, and at least {fewest} are needed. {why}")
        return statistic.finish(result)

    def _step(self, title: str, question: Any, read: Callable[[Advance], Any], progress: Progress) -> Any:
        self.n_passes += 1
        progress.start(f"pass {self.n_passes}: {title}")
        if self._journal is None:
            return read(progress.advance)
        return self._journal.recall(question, partial(read, progress.advance))

    def skipped(self) -> str:
        """Say which rows were left out and why, or nothing if none was."""
        if not self.census.skipped:
            return ""
        screening, gaps = self.screening, self.census.missing.nonzero()[0]
        reasons = []
        if len(gaps):
            reasons.append(f"missing values in column{'s' * (len(gaps) > 1)} {listing(map(screening.column, gaps))}")
        if screening.zero_is_missing:
            reasons.append("only zeros, which have no direction")
        return f"Skipped {self.census.skipped:,} row{'s' * (self.census.skipped > 1)} with {', or '.join(reasons)}."

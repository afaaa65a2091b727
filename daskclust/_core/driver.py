"""The one loop that runs algorithms over a dataset. It runs passes and jobs, shows progress and keeps checkpoints."""

import itertools
from functools import partial
from typing import Any

from .checkpointing import CheckpointedPasses
from .errors import NoRowsError, listing
from .jobs import Job, Outcome, run_jobs
from .journal import Journal
from .passes import Pass, Rows
from .progress import Progress
from .screening import Census
from .statistic import Algorithm, R, Statistic, answer


class Driver:
    """Runs algorithms on `rows`, and refuses data with fewer than `fewest` usable rows."""

    def __init__(self, rows: Rows, fewest: int = 1, journal: Journal | None = None) -> None:
        self._rows, self._fewest = rows, fewest
        self._checkpointed = None if journal is None else CheckpointedPasses(rows, journal)
        self.screening, self.n_passes = rows.screening, 0
        self.census = Census()

    def run(self, algorithm: Algorithm[R]) -> R:
        with Progress() as progress:
            self.n_passes += self._rows.lengths is None
            if self._checkpointed:
                self._checkpointed.verify(progress)
            if self._rows.lengths is None:  # Random draws are tied to row numbers.
                progress.start(f"pass {self.n_passes}: lengths")
                self._rows.lengths = self._rows.count(progress.advance)
            return answer(algorithm, partial(self._read, progress), partial(self._run_jobs, progress))

    def _run_jobs(self, progress: Progress, jobs: list[Job[Any]]) -> list[Outcome]:
        progress.start(f"on a sample: {jobs[0].title}")
        done = itertools.count(1)

        def run(job: Job[Any]) -> Outcome:
            outcome = self._checkpointed.run(job) if self._checkpointed else job.run()
            progress.advance(next(done) / len(jobs))
            return outcome

        return run_jobs(jobs, run)

    def _read(self, progress: Progress, statistic: Statistic[Any]) -> Any:
        self.n_passes += 1
        progress.start(f"pass {self.n_passes}: {statistic.title}")
        self.census, result = (self._checkpointed or self._rows).reduce(Pass(statistic), progress.advance)
        if self.census.used < (fewest := max(self._fewest, 1)):
            why = self.skipped() or "Rows whose sample weight is zero do not count."
            raise NoRowsError(f"Only {self.census.used} rows can be used, and at least {fewest} are needed. {why}")
        return statistic.finish(result)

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

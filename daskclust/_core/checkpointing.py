"""Which passes may be replayed from a journal: those that are proved to be of the same rows."""

from typing import Any

from . import archive
from .checksum import Checksum
from .errors import ChangedError, DataError
from .jobs import Job, Outcome
from .journal import Journal
from .passes import Counted, Pass, Rows
from .progress import Advance, Progress
from .statistic import Bundle

_COSTLY_SECONDS = 1.0


class CheckpointedPasses:
    """Makes passes over `rows`, stores their results, and replays those that are stored.

    A result is stored under the identity of the rows. Where that is no proof, each pass also takes a checksum, which
    is added to the key. A resumed run then reads the rows once, to learn that their checksum is still the same.
    """

    def __init__(self, rows: Rows, journal: Journal) -> None:
        self._rows, self._journal = rows, journal
        self._identity = rows.identity
        self._checksum: str | None = None

    def verify(self, progress: Progress) -> None:
        """Refuse rows whose checksum is not the stored one."""
        if self._identity.is_proof or self._checksum is not None:
            return
        stored = self._journal.read(self._identity.digest)
        if stored is None:
            return
        rows, known_lengths = self._rows, self._rows.lengths
        stored_lengths, stored_checksum = stored
        rows.lengths = known_lengths or stored_lengths  # That spares the read that would count them.
        progress.start("verifying the checkpoint")
        try:
            self._checksum = archive.digest(rows.reduce(Pass(Checksum()), progress.advance))
        except DataError:
            if known_lengths is not None:
                raise
        finally:
            if self._checksum != stored_checksum:
                rows.lengths = known_lengths
        if self._checksum != stored_checksum:
            raise self._journal.other_job("data")

    def reduce(self, job: Pass, advance: Advance) -> Counted:
        if (stored := self._journal.read(self._key(job))) is not None:
            self._journal.replayed += 1
            return stored
        if self._identity.is_proof:
            counted = self._rows.reduce(job, advance)
            self._journal.write(self._key(job), counted)
            return counted
        return self._reduce_with_checksum(job, advance)

    def _reduce_with_checksum(self, job: Pass, advance: Advance) -> Counted:
        census, both = self._rows.reduce(Pass(Bundle([job.statistic, Checksum()])), advance)
        if both is None:  # No row was usable.
            return census, None
        result, checksum = both[0], archive.digest((census, both[1]))
        if self._checksum is None:
            self._checksum = checksum
            self._journal.write(self._identity.digest, (self._rows.lengths, checksum))
        if checksum == self._checksum:
            self._journal.write(self._key(job), (census, result))
        elif self._rows.is_repeatable:
            raise ChangedError("The data changed between two passes. Open it again.")
        return census, result

    def run(self, job: Job[Any]) -> Outcome:
        """A job is known by its arguments, so it needs no proof. Only a costly one is worth storing."""
        if self._journal.is_resumed and (stored := self._journal.read(job.key)) is not None:
            return stored
        outcome = job.run()
        if outcome.seconds >= _COSTLY_SECONDS and not isinstance(outcome.value, ValueError):
            self._journal.write(job.key, outcome)
        return outcome

    def _key(self, job: Pass) -> list[object]:
        return [self._identity.digest, self._checksum, job.statistic]

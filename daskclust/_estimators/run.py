"""One job over a dataset: its reads, its seed and checkpoint, and what it has to tell the user."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core import archive
from .._core.driver import Driver
from .._core.errors import DataError
from .._core.journal import Journal
from .._core.statistic import Algorithm, R, Statistic, intercepted
from .._execution.scan import Scan
from .._io.location import Location
from .._io.outputs.checkpoint import CheckpointFolder
from .._io.outputs.output import refuse_overlap
from .._io.source import Source
from .._kernels.jit import Array
from .._methods.survey import Survey, survey
from .._statistics.assignment import KeepLabels, Labelling, Rule
from .._statistics.sampling import Draw, Sample, new_seed, with_key_cutoff
from .._transforms.chain import Transform, transformed
from .._transforms.scaling import Scale
from .parameters import seed_of


@dataclass
class Run:
    scan: Scan
    driver: Driver
    seed: int
    is_weighted: bool
    transform: Transform
    journal: Journal | None
    survey: Survey | None = None
    uniform_sample: Any = None  # the first sample, where a sweep has replaced it
    shared: dict[Any, Any] = field(default_factory=dict)  # work that the candidates of a sweep have in common
    screening_only: bool = False  # whether rough fits will do, as when screening many candidates
    _last_labelling: tuple[Array | None, list[Array]] = field(default_factory=lambda: (None, []))

    @property
    def source(self) -> Source:
        return self.scan.source

    @property
    def sample(self) -> Sample:
        assert self.survey is not None
        return self.survey.sample

    def rng(self, *purpose: int) -> np.random.Generator:
        """Return a stream that depends only on the seed and the purpose."""
        return np.random.default_rng([self.seed, *purpose])

    def take_survey(self, size: int, scale: Scale | None) -> Survey:
        """Make the first read. Later algorithms see the rows scaled."""

        def first_read() -> Algorithm[Survey]:  # The driver counts the rows before it starts an algorithm.
            draw, n_rows = Draw(max(size, 1) + 1, new_seed(self.rng(0))), math.prod(self.source.shape)
            if not self.is_weighted:
                draw = with_key_cutoff(draw, n_rows, self.source.features.count, lambda: n_rows)
            return (yield from survey(draw, scale, self.transform.normalizes))

        self.survey = self.driver.run(first_read())
        self.transform, self.uniform_sample = self.survey.transform, self.survey.sample.block
        return self.survey

    def solve(self, algorithm: Algorithm[R]) -> R:
        if self.source.eager and self.journal is None:
            algorithm = intercepted(algorithm, self._keeping_labels)
        return self.driver.run(transformed(self.transform, algorithm))

    def _keeping_labels(self, statistic: Statistic[Any]) -> Algorithm[Any]:
        if not isinstance(statistic, Labelling):
            return (yield statistic)
        result, labels = yield KeepLabels(statistic)
        self._last_labelling = statistic.rule.anchors, labels
        return result

    def last_labels(self, rule: Rule) -> Array | None:
        """Return the nearest anchor of every row in memory, if a pass has found those already."""
        anchors, pieces = self._last_labelling
        is_whole = anchors is rule.anchors and (sum(map(len, pieces)),) == self.source.shape
        return np.concatenate(pieces) if is_whole else None

    def dominance(self) -> str:
        """Say so if one unscaled column has nearly all the variance."""
        if self.survey is None or self.transform.steps:
            return ""
        variance = self.survey.columns.variance
        if np.count_nonzero(variance) < 2 or variance.max() < 0.99 * variance.sum():
            return ""
        name = self.driver.screening.column(int(variance.argmax()))
        return (
            f"Column {name!r} has {variance.max() / variance.sum():.1%} of the variance, "
            "so the clusters follow it alone. "
            "If that is not intended, set scale to 'standard'."
        )


@contextmanager
def start_run(
    source: Source,
    transform: Transform,
    *,
    fewest: int = 1,
    weights: Any = None,
    extras: dict[str, Any] | None = None,
    random_state: Any = 0,
    checkpoint: Any = None,
    key: Any = None,
    keep: bool = True,
) -> Iterator[Run]:
    """Check what can be checked without reading, and yield a run. `key` identifies it to a checkpoint."""
    if source.chunks is not None and (n_rows := math.prod(source.shape)) < fewest:
        wanted = f"{fewest} clusters need at least as many" if fewest > 1 else "at least one is needed"
        raise DataError(f"There are {n_rows or 'no'} rows in {source.title} (n_samples={n_rows}), and {wanted}.")
    seed, journal = seed_of(random_state), None
    with Scan(source, transform.normalizes, weights, extras, keep) as scan:
        if checkpoint is not None:
            folder = Location.of(checkpoint)
            refuse_overlap(folder / "checkpoint.json", source.origins)
            given = random_state if isinstance(random_state, int | np.integer) else None
            journal = Journal(
                CheckpointFolder(folder),
                {"data": scan.identity.digest, "parameters": archive.digest([key, given])},
                seed,
            )
            seed = journal.seed
        yield Run(scan, Driver(scan, fewest, journal), seed, weights is not None, transform, journal)

"""Many fits of one dataset, which share one sample and every read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone

from .._core.driver import Driver
from .._core.statistic import Algorithm, ask, together
from .._execution.scan import Scan
from .._io.source import Source
from .._methods.indices.contingency import Agreement, Tabulate
from .._methods.indices.labelled import CLUSTER, TRUTH, ByRule, labelled
from .._methods.kmeans.coreset import coreset
from .._statistics.sampling import Sample
from .._transforms.chain import Transform, transformed
from . import parameters
from .base import Estimator, check_parameters
from .fitted import FittedModel
from .run import Run

MOST_CANDIDATES = 2000
Judge = Callable[[FittedModel[Any]], Algorithm[dict[str, Any]]]


@dataclass
class Candidate:
    estimator: Estimator[Any]
    status: str = "ok"  # or "degenerate", or "failed"
    note: str = ""
    indices: dict[str, Any] = field(default_factory=dict)

    @property
    def k(self) -> int:
        return self.estimator._k

    def fit(self, run: Run, *purpose: int) -> Algorithm[FittedModel[Any]]:
        self.estimator._store_fit((yield from self.estimator._algorithm(run, run.rng(1, *purpose))), run)
        return self.estimator.model_

    def with_parameters(self, **changes: Any) -> "Candidate":
        return Candidate(clone(self.estimator).set_params(**changes))

    def chosen(self, run: Run) -> Any:
        """Return the estimator as `fit` would leave it, with all the reads of the sweep counted."""
        self.estimator._show(self.estimator.model_, n_passes=run.driver.n_passes)
        self.estimator._finish(run)
        return self.estimator


def by_model(model: FittedModel[Any], transform: Transform) -> ByRule:
    own = None if transform.normalizes == model.transform.normalizes else model.transform
    return ByRule(model.rule, np.arange(model.n_clusters), own)


def with_each_k(estimator: Any, ks: Any) -> list[Candidate]:
    if not isinstance(estimator, Estimator):
        raise TypeError(f"Expected one of daskclust's estimators, not {type(estimator).__name__}.")
    ks = list(islice(ks, MOST_CANDIDATES + 1)) if isinstance(ks, Iterable) else []
    if not ks:
        raise ValueError("ks must hold the numbers of clusters to try, such as range(2, 11).")
    if len(ks) > MOST_CANDIDATES:
        raise ValueError(f"A sweep takes at most {MOST_CANDIDATES:,} values of k. Try every tenth.")
    if not isinstance(getattr(estimator, "init", ""), str):
        raise ValueError("An init array fits one number of clusters only. Give init as the name of a method.")
    fixed = {"distance_threshold": None} if hasattr(estimator, "distance_threshold") else {}
    ks = sorted({parameters.whole("Each k", k) for k in ks})
    return [Candidate(estimator).with_parameters(**{estimator._count: k}, **fixed) for k in ks]


@contextmanager
def shared_run(
    candidates: Sequence[Candidate],
    source: Source,
    weights: Any = None,
    truth: Any = None,
    checkpoint: Any = None,
    key: Any = None,
) -> Iterator[Run]:
    """Make the reads that all candidates share: the survey, and one coreset for the largest."""
    lead = candidates[0].estimator
    check_parameters(lead, source)
    key = [key, [each.estimator._checkpoint_key() for each in candidates]]
    with lead._start(source, key, weights=weights, checkpoint=checkpoint, extras={TRUTH: truth}) as run:
        size = max(each.estimator._sample_size(source.features.count) for each in candidates)
        if size or lead.scale:
            survey = run.take_survey(size, lead.scale)
            if size and lead._uses_coreset:
                k = min(candidates[-1].k, len(survey.sample.block))
                block = run.solve(coreset(survey.sample, k, run.transform.normalizes, run.rng(3)))
                sample = (
                    survey.sample._replace(coreset=block) if survey.sample.complete else Sample(block, False, block)
                )
                run.survey = survey._replace(sample=sample)
        yield run


def fit_and_judge(candidates: Sequence[Candidate], run: Run, judge: Judge | None = None) -> None:
    """Fit candidates together. One that fails is marked, and the others go on."""
    n_rows, tree = run.driver.census.used, None
    if hasattr(candidates[0].estimator, "cut"):  # One tree serves every k.
        tree = next((each for each in reversed(candidates) if each.k <= n_rows), candidates[0]).with_parameters()
        check_parameters(tree.estimator, run.source)
        run.solve(tree.fit(run))

    def attempt(candidate: Candidate) -> Algorithm[None]:
        try:
            if tree:
                candidate.estimator = tree.estimator.cut(candidate.k)  # type: ignore[attr-defined]
            else:
                check_parameters(candidate.estimator, run.source)
                if 0 < n_rows < candidate.k:
                    raise ValueError(f"There are only {n_rows} rows.")
                yield from candidate.fit(run, candidate.k)
        except ValueError as error:
            candidate.status, candidate.note = "failed", str(error)
            return
        model, candidate.note = candidate.estimator.model_, candidate.estimator._fit_warning()
        candidate.indices = (yield from labelled(by_model(model, run.transform), judge(model))) if judge else {}
        candidate.status = "degenerate" if candidate.note else "ok"

    run.solve(together(map(attempt, candidates)))


def agreement_of(model: FittedModel[Any], run: Run, truth: str) -> dict[str, float]:
    """Compare a model that a run fitted with a column of classes, in one more of that run's reads."""
    with Scan(run.source, run.transform.normalizes, extras={TRUTH: truth}) as scan:
        driver = Driver(scan, journal=run.journal)
        tabulating = labelled(by_model(model, run.transform), ask(Tabulate(truth, CLUSTER)))
        table = driver.run(transformed(run.transform, tabulating))
    run.driver.n_passes += driver.n_passes
    return Agreement(table).all()

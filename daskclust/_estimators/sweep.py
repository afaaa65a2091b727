"""Many fits of one dataset, which share one sample and every read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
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
from .base import Model
from .run import Run

MOST_CANDIDATES = 2000


@dataclass
class Candidate:
    model: Model
    status: str = "ok"  # or "degenerate", or "failed"
    note: str = ""
    indices: dict[str, Any] = field(default_factory=dict)


def by_model(model: Model, transform: Transform) -> ByRule:
    names = np.arange(len(model._fitted().cluster_centers_))
    return ByRule(model._rule, names, None if transform.normalizes == model._space.normalizes else model._space)


def with_each_k(estimator: Any, ks: Any) -> list[Model]:
    if not isinstance(estimator, Model):
        raise TypeError(f"Expected one of daskclust's estimators, not {type(estimator).__name__}.")
    ks = list(islice(ks, MOST_CANDIDATES + 1)) if isinstance(ks, Iterable) else []
    if not ks:
        raise ValueError("ks must hold the numbers of clusters to try, such as range(2, 11).")
    if len(ks) > MOST_CANDIDATES:
        raise ValueError(f"A sweep takes at most {MOST_CANDIDATES:,} values of k. Try every tenth.")
    if not isinstance(getattr(estimator, "init", ""), str):
        raise ValueError("An init array fits one number of clusters only. Give init as the name of a method.")
    fixed = {"distance_threshold": None} if hasattr(estimator, "distance_threshold") else {}
    return [
        clone(estimator).set_params(**{estimator._count: k}, **fixed)
        for k in sorted({parameters.whole("Each k", k) for k in ks})
    ]


@contextmanager
def shared_run(
    models: Sequence[Model],
    source: Source,
    weights: Any = None,
    truth: Any = None,
    checkpoint: Any = None,
    question: Any = None,
) -> Iterator[Run]:
    """Make the reads that all the models share: the survey, and one sensitivity sample for the largest."""
    lead = models[0]
    lead._validate(source)
    question = [question, [model._checkpoint_key() for model in models]]
    with lead._start(source, weights, checkpoint, lead._k, question, extras={TRUTH: truth}) as run:
        size = max(model._sample_size(source.features.count) for model in models)
        if size or lead.scale:
            survey = run.look(size, lead.scale)
            if size and lead._uses_coreset:
                k = min(max(model._k for model in models), len(survey.sample.block))
                block = run.solve(coreset(survey.sample, k, run.transform.normalizes, run.rng(3)))
                sample = (
                    survey.sample._replace(coreset=block) if survey.sample.complete else Sample(block, False, block)
                )
                run = replace(run, survey=survey._replace(sample=sample))
        yield run


def fit_and_judge(
    models: Sequence[Model], run: Run, judge: Callable[[Model], Algorithm[dict[str, Any]]] | None
) -> list[Candidate]:
    """Fit the models together. One that fails is marked, and the others go on."""
    tree: Any = None
    if hasattr(models[0], "cut"):  # One tree serves every k.
        tree = clone(
            max(
                (model for model in models if model._k <= max(run.driver.census.used, models[0]._k)),
                key=lambda model: model._k,
            )
        )
        tree._validate(run.source)
        tree._store_fit(run.solve(tree._algorithm(run, run.rng(1))), run)

    def attempt(model: Model) -> Algorithm[Candidate]:
        try:
            if tree is not None:
                model = tree.cut(model._k)
            else:
                model._validate(run.source)
                if 0 < run.driver.census.used < model._k:
                    raise ValueError(f"There are only {run.driver.census.used} rows.")
                model._store_fit((yield from model._algorithm(run, run.rng(1, model._k))), run)
        except ValueError as error:
            return Candidate(model, "failed", str(error))
        indices = (yield from labelled(by_model(model, run.transform), judge(model))) if judge else {}
        concern = model._fit_warning()
        return Candidate(model, "degenerate" if concern else "ok", concern, indices)

    return run.solve(together(map(attempt, models)))


def agreement_of(model: Model, run: Run, truth: str) -> dict[str, float]:
    """Compare a model that a run fitted with a column of classes, in one more of that run's reads."""
    with Scan(run.source, run.transform.normalizes, extras={TRUTH: truth}) as scan:
        driver = Driver(scan, journal=run.journal)
        table = driver.run(
            transformed(run.transform, labelled(by_model(model, run.transform), ask(Tabulate(truth, CLUSTER))))
        )
    run.driver.n_passes += driver.n_passes
    return Agreement(table).all()

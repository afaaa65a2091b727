"""`daskclust fit`."""

import time
from typing import Any

import daskclust

from .._core.journal import CheckpointError
from .._data.cluster import scheduler_named
from .._data.dataset import Dataset
from .._estimators.base import named
from .._estimators.labelling import check_probability, kept_columns, stage
from . import ALGORITHMS
from .apply import open_data
from .results import SUMMARY_FORMAT, Results
from .summary import describe_model, in_words, versions
from .terminal import note, noted_warnings, say, to_json


def run_fit(
    data: str,
    k: int,
    out: str,
    algorithm: str = "kmeans",
    weight: str | None = None,
    seed: int | None = None,
    keep: list[str] | None = None,
    probability: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> dict[str, Any]:
    began = time.monotonic()
    source = open_data(data, options, beside=[*(keep or ()), *named(weight)])
    model = _estimator(algorithm, k, seed, options)
    kept = kept_columns(source, keep)
    labelled = source.choose(source.features.columns, kept)
    source = source.choose(source.features.columns, named(weight))
    model._validate(source)
    check_probability(model, probability)
    results = Results(out, source, overwrite)
    note(repr(Dataset(source)))
    with scheduler_named(scheduler), noted_warnings() as warnings:
        try:
            try:
                run = model._fit(source, weight, results.checkpoint)
            except CheckpointError:
                if not overwrite:
                    raise CheckpointError(
                        f"{results.folder} holds the checkpoint of an interrupted run with other data or parameters. "
                        "Use --overwrite to start again."
                    ) from None
                results.checkpoint.remove()
                run = model._fit(source, weight, results.checkpoint)
            labels = stage(model, labelled, kept, results.labels, probability, resumable=True)
        except ValueError as error:
            if not isinstance(error, CheckpointError):
                results.abandon()
            raise
    summary = {
        "format": SUMMARY_FORMAT,
        "data": source.title,
        "algorithm": algorithm,
        "n_rows": Dataset(source).n_rows,
        **describe_model(model),
        "n_passes_resumed": run.journal.replayed,
        "columns_left_out": source.left_out,
        "labels": results.labels.target.name,
        "warnings": warnings,
        "seconds": round(time.monotonic() - began, 3),
        "versions": versions(),
    }
    results.publish(labels, model, summary)
    if as_json:
        print(to_json(summary))
    else:
        say(f"{in_words(summary)}\nThe results are in {results.folder}: {', '.join(sorted(results.folder.entries()))}")
    return summary


def _estimator(algorithm: str, k: int, seed: int | None, options: dict[str, Any]) -> Any:
    model = getattr(daskclust, ALGORITHMS[algorithm])(k, random_state=seed)
    given = {name: value for name, value in options.items() if value is not None}
    if foreign := [name for name in given if name not in model.get_params()]:
        raise ValueError(f"--{foreign[0].replace('_', '-')} does not apply to --algorithm {algorithm}.")
    return model.set_params(**given)

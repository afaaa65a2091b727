"""`daskclust fit`."""

import time
from collections.abc import Callable
from typing import Any

import daskclust

from .._core.journal import CheckpointError, OtherJobError
from .._estimators.base import check_parameters, fit_on
from .._estimators.labelling import check_probability, kept_columns, stage
from .._estimators.parameters import named
from .._estimators.sweep import agreement_of
from .._execution.cluster import scheduler_named
from .._execution.dataset import Dataset
from .._execution.writing import check_kept
from .._io.outputs.zarr import written_raster
from ..report import render
from ..selection import check_criterion, sweep
from . import ALGORITHMS
from .apply import open_data
from .results import SUMMARY_FORMAT, RunOutput
from .summary import describe_model, in_words, versions
from .terminal import note, noted_warnings, say, to_json


def run_fit(
    data: Any,
    k: int | range | None,
    out: Any,
    algorithm: str = "kmeans",
    criterion: str | None = None,
    truth: str | None = None,
    weight: str | None = None,
    seed: int | None = None,
    keep: list[str] | None = None,
    probability: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> None:
    began = time.monotonic()
    source = open_data(data, options, beside=[*(keep or ()), *named(weight, truth)])
    model = _estimator(algorithm, k[0] if isinstance(k, range) else k, seed, options)
    kept = kept_columns(source, keep)
    labelled, source = (source.choose(source.features.columns, carry) for carry in (kept.columns, named(weight, truth)))
    check_parameters(model, source)
    check_probability(model, probability)
    check_kept(kept.columns, ["cluster", "probability"] if probability else ["cluster"])
    if isinstance(k, range):
        criterion = criterion or ("bic" if algorithm == "gmm" else "silhouette")
        check_criterion(model, criterion, truth, k)
    elif criterion:
        raise ValueError("--criterion chooses among several k. Give a range, such as -k 2:20.")
    results = RunOutput(out, source, overwrite)

    def fit() -> tuple[Any, Any, Any]:
        if not isinstance(k, range):
            return model, fit_on(model, source, weight, results.checkpoint), None
        found, run = sweep(model, source, k, str(criterion), truth, weight, results.checkpoint)
        return found.best_estimator, run, found

    with results, noted_warnings() as warnings:
        note(repr(Dataset(source)))
        with scheduler_named(scheduler):
            results.check_workers(source)
            best, run, selection = _resuming(fit, results, overwrite)
            agreement = agreement_of(best.model_, run, truth) if truth else {}
            labels = stage(best.model_, labelled, kept, results, probability, resumable=True)
            if run.journal.replayed:
                note(f"Resumed: {run.journal.replayed} of the passes came from the checkpoint.")
            raster = written_raster(labels) if len(source.shape) > 1 else None
            summary = {
                "format": SUMMARY_FORMAT,
                "data": source.title,
                "algorithm": algorithm,
                "n_rows": Dataset(source).n_rows,
                **describe_model(best),
                **agreement,
                **({"criterion": criterion, "selection": selection.table.to_dict("records")} if selection else {}),
                "n_passes": run.driver.n_passes,
                "n_passes_resumed": run.journal.replayed,
                "columns_left_out": source.left_out,
                "labels": results.labels_name,
                "warnings": warnings,
                "versions": versions(),
            }
            report = render(best, summary, run.uniform_sample, selection, raster)
        summary["seconds"] = round(time.monotonic() - began, 3)
        results.finish(best, report, summary)
    if as_json:
        print(to_json(summary))
    else:
        say(f"{in_words(summary)}\nThe results are in {results.target}: {', '.join(results.names)}")


def _resuming(fit: Callable[[], Any], results: RunOutput, overwrite: bool) -> Any:
    try:
        return fit()
    except OtherJobError:
        if not overwrite:
            raise CheckpointError(
                f"{results.target} holds the checkpoint of an interrupted run with other data or parameters. "
                "Use --overwrite to start again."
            ) from None
    results.remove_checkpoint()
    return fit()


def _estimator(algorithm: str, k: int | None, seed: int | None, options: dict[str, Any]) -> Any:
    model = getattr(daskclust, ALGORITHMS[algorithm])(k, random_state=seed)
    given = {name: value for name, value in options.items() if value is not None}
    if foreign := [name for name in given if name not in model.get_params()]:
        raise ValueError(f"--{foreign[0].replace('_', '-')} does not apply to --algorithm {algorithm}.")
    if given.get("metric") == "precomputed":
        raise ValueError("--metric precomputed needs a matrix in memory. Use it from Python.")
    return model.set_params(**given)

"""`daskclust predict`, `score` and `daskclust info`."""

from collections.abc import Sequence
from typing import Any

from .._estimators import persistence
from .._execution.cluster import scheduler_named
from .._execution.dataset import Dataset
from .._io.location import Location
from .._io.opening import open_source
from .._io.outputs.output import LabelsOutput
from .._io.source import Request, Source
from .results import model_path
from .summary import describe_model, in_words
from .terminal import say, to_json


def open_data(data: str, options: dict[str, Any], beside: Sequence[str] = (), model: Any = None) -> Source:
    """Open data, taking the options for reading out of `options`. The columns `beside` are no features by default."""
    columns, variable, feature_dim, nodata, header = (
        options.pop(name, None) for name in ("columns", "variable", "feature_dim", "nodata", "header")
    )
    wanted = getattr(model, "columns_in_", None)
    return open_source(data, Request.checked(columns, variable, feature_dim, nodata or None, header, wanted, beside))


def run_predict(
    model: str,
    data: str,
    out: str,
    keep: list[str] | None,
    probability: bool,
    overwrite: bool,
    scheduler: str | None,
    **options: Any,
) -> None:
    from .._estimators.labelling import check_probability, stage, with_kept

    fitted = persistence.load(model_path(model))
    check_probability(fitted, probability)
    source, kept = with_kept(fitted.model_, Dataset(open_data(data, options, keep or (), fitted)), keep)
    with LabelsOutput(Location.of(out), source.origins, overwrite) as output, scheduler_named(scheduler):
        stage(fitted.model_, source, kept, output, probability, resumable=True)
        output.publish()
    say(f"Wrote the labels of {Dataset(source).n_rows:,} rows to {output.target}")


def run_score(model: str, data: str, truth: str | None, scheduler: str | None, as_json: bool, **options: Any) -> None:
    from ..metrics import cluster_stats

    fitted = persistence.load(model_path(model))
    dataset = Dataset(open_data(data, options, [truth] if truth else [], fitted))
    with scheduler_named(scheduler):
        stats = cluster_stats(dataset, fitted, truth)
        stats["score"] = fitted.score(dataset)
    for name in ("corrected_rand", "vi", "separation_matrix", "ave_between_matrix"):
        stats.pop(name, None)
    for short, name in {"avg_silwidth": "silhouette", "ch": "calinski_harabasz"}.items():
        stats[name] = stats.pop(short)
        if short in stats.estimated:
            stats.estimated[name] = stats.estimated.pop(short)
    stats["silhouette_interval"] = [stats["silhouette"].low, stats["silhouette"].high]
    say(
        to_json(stats | {"estimated": {name: kind for name, kind in stats.estimated.items() if name in stats}})
        if as_json
        else repr(stats)
    )


def run_info(path: str, as_json: bool, **options: Any) -> None:
    if model_path(path).name.endswith(".npz") or persistence.is_model(model_path(path)):
        model = persistence.load(model_path(path))
        summary = describe_model(model)
        features = ", ".join(map(repr, getattr(model, "columns_in_", []))) or model.n_features_in_
        text = f"{in_words(summary)}\n  features: {features}\n  parameters: {model!r}"
    else:
        source = open_data(path, options)
        dataset = Dataset(source)
        summary = {
            "n_rows": dataset.n_rows,
            "n_features": dataset.n_features,
            "feature_names": dataset.feature_names,
        }
        summary, text = summary | {"columns_left_out": source.left_out}, repr(dataset)
    say(to_json(summary) if as_json else text)

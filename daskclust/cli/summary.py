"""A fitted model in figures, and in words."""

import platform
from importlib.metadata import version
from typing import Any

import numpy as np

from .. import __version__

_OBJECTIVES = ("inertia", "objective", "log_likelihood")


def describe_model(model: Any) -> dict[str, Any]:
    objective: dict[str, Any] = {}
    for name in _OBJECTIVES:
        if (value := getattr(model.model_.results, name, None)) is not None:
            objective = {"objective_name": name, "objective": value, name: value}
    names = getattr(model, "feature_names_in_", None)
    return {
        "estimator": type(model).__name__,
        "parameters": model.model_.parameters,
        "n_clusters": model.model_.n_clusters,
        "n_features": model.n_features_in_,
        "feature_names": None if names is None else list(names),
        "n_rows_skipped": model.n_rows_skipped_,
        **objective,
        "n_passes": model.n_passes_,
        "n_iter": model.n_iter_,
        "converged": model.converged_,
        "seed": model.seed_,
        "cluster_sizes": model.cluster_sizes_,
    }


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("dask", "numba", "numpy", "pyarrow", "zarr")}
    return {"daskclust": __version__, "python": platform.python_version()} | libraries


def in_words(summary: dict[str, Any]) -> str:
    sizes = np.asarray(summary["cluster_sizes"])
    shown = (
        ", ".join(f"{size:,.0f}" for size in sizes) if len(sizes) <= 12 else f"{sizes.min():,.0f} to {sizes.max():,.0f}"
    )
    ending = "" if summary["converged"] else ", without converging"
    passes = f"{summary['n_passes']} pass{'es' * (summary['n_passes'] != 1)}"
    lines = [f"{summary['estimator']} found {summary['n_clusters']} clusters in {passes}{ending}."]
    if "objective" in summary:
        lines.append(f"{summary['objective_name'].replace('_', '-')}: {summary['objective']:,.6g}")
    lines += [f"sizes: {shown}", f"seed: {summary['seed']}"]
    if candidates := summary.get("selection"):
        lines.append(f"k was chosen by {summary['criterion']}, from {candidates[0]['k']} to {candidates[-1]['k']}")
    if "adjusted_rand" in summary:
        lines.append(f"adjusted Rand index: {summary['adjusted_rand']:.4f}")
    return "\n  ".join(lines)

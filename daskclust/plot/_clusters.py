"""Plots of one clustering."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection

from .._estimators.docstrings import documented
from .._estimators.fitted import fitted_model
from .._execution.per_row import thumbnail
from ..metrics import Silhouette
from ..metrics import silhouette as measure_silhouette
from ._style import ACCENT, INK, MOST_NAMED, MUTED, axes, colours, feature_names, literal, whole_ticks

_MOST_FEATURES = 64


@documented
def silhouette(result: Any, labels: Any = None, *, ax: Any = None) -> Any:
    """Plot each cluster's sorted silhouettes, with their mean dashed.

    Parameters
    ----------
    result : Silhouette, Dataset, path or array-like of shape (n_samples, n_features)
        The result of `daskclust.metrics.silhouette`, or data to measure with its defaults.
    labels : array-like of shape (n_samples,), str or Estimator, default=None
        With data: its labels, the name of their column, or a fitted model.
    $ax

    Returns
    -------
    $axes
    """
    found = result if isinstance(result, Silhouette) else measure_silhouette(result, labels)
    ax, k = axes(ax), len(found.clusters)
    heights = np.maximum(found.sizes / found.sizes.sum(), 0.3 / k)  # Even a tiny cluster stays visible.
    tops, shapes = np.cumsum(heights + 0.12 / k), []
    for name, top, height in zip(found.clusters, tops, heights):
        shares = np.linspace(0, 1, max(int(400 * height), 8))
        scores = found.scores[found.labels == name]
        widths = np.quantile(scores, 1 - shares) if len(scores) else 0 * shares
        shapes.append([(0, top - height), *zip(widths, top - height * (1 - shares)), (0, top)])
    ax.add_collection(PolyCollection(shapes, facecolors=colours(k), linewidths=0))
    ax.axvline(found.value, color=ACCENT, linestyle="--", linewidth=1)
    interval = "" if found.exact else f" ± {found.high - found.value:.3f}, estimated"
    ax.set(xlim=(min(found.scores.min(), 0) - 0.02, 1), ylim=(tops[-1] + 0.01, 0), ylabel="cluster")
    ax.set_xlabel(f"silhouette (mean {found.value:.3f}{interval})")
    shown = slice(None, None, -(-k // 20))
    ax.set_yticks((tops - heights / 2)[shown], [literal(name) for name in found.clusters[shown]])
    return ax


@documented
def dendrogram(model: Any, *, most: int = 60, ax: Any = None) -> Any:
    """Plot the top of a tree, coloured by cluster, with the cut dashed.

    Parameters
    ----------
    model : AgglomerativeClustering
        A fitted tree.
    most : int, default=60
        The most branches to show. It is raised to the number of clusters, up to 400.
    $ax

    Returns
    -------
    $axes
    """
    if not hasattr(model, "linkage_matrix_"):
        raise ValueError("dendrogram needs a fitted AgglomerativeClustering.")
    ax, matrix, n, settings = axes(ax), model.linkage_matrix_, model.n_leaves_, fitted_model(model).parameters
    sides, palette = matrix[:, :2].astype(int), colours(model.n_clusters_)
    cluster, sizes = np.append(model.leaf_labels_, np.zeros(n - 1, int)), np.append(model.leaf_sizes_, np.zeros(n - 1))
    for node, (a, b) in enumerate(sides, n):
        cluster[node], sizes[node] = cluster[a] if cluster[a] == cluster[b] else -1, sizes[a] + sizes[b]
    first = max(n - max(most, min(model.n_clusters_, 400)), 0)  # Earlier merges are hidden inside the tips.
    tips, waiting = [], [2 * n - 2]
    while waiting:
        node = waiting.pop()
        if node < n + first:
            tips.append(node)
        else:
            waiting.extend(sides[node - n, ::-1])
    places, lines, line_colours = {node: (x, 0.0) for x, node in enumerate(tips)}, [], []
    for node, (a, b), height in zip(range(n + first, 2 * n - 1), sides[first:], matrix[first:, 2]):
        places[node] = (places[a][0] + places[b][0]) / 2, height  # type: ignore[assignment]
        for side in (a, b):
            lines.append([places[side], (places[side][0], height), places[node]])
            line_colours.append(palette[cluster[side]] if cluster[side] >= 0 else MUTED)
    ax.add_collection(LineCollection(lines, colors=line_colours, linewidths=1.4 if len(tips) < 100 else 0.7))
    if 1 < model.n_clusters_ < n:
        around = matrix[n - model.n_clusters_ - 1 : n - model.n_clusters_ + 1, 2]
        ax.axhline(settings["distance_threshold"] or around.mean(), color=ACCENT, linestyle="--", linewidth=1)
    ax.set(
        xlim=(-1, len(tips)),
        ylim=(0, 1.05 * matrix[:, 2].max(initial=0) or 1),
        ylabel=f"{settings['linkage']} linkage distance",
    )
    named = tips if len(tips) <= 60 else []
    ax.set_xticks(range(len(named)), [f"{sizes[node]:,.0f}" for node in named], rotation=90, fontsize=6)
    ax.set_xlabel("rows in each branch" if named else f"the top {len(tips)} branches")
    return ax


@documented
def profiles(model: Any, *, ax: Any = None) -> Any:
    """Plot the centres as a table. Numbers are in the data's units, and colours compare centres within a feature.

    Of more than 64 features, those in which the centres differ most are shown.

    Parameters
    ----------
    $model
    $ax

    Returns
    -------
    $axes
    """
    results = fitted_model(model).results
    centres, scaled, sizes = results.cluster_centers, results.scaled_centers, results.cluster_sizes
    offsets = centres - np.average(centres, axis=0, weights=sizes)
    names = feature_names(getattr(model, "feature_names_in_", None), centres.shape[1])
    spread = np.average(np.square(scaled - scaled.mean(axis=0)), axis=0, weights=sizes)
    shown = np.sort(np.argsort(-spread, kind="stable")[:_MOST_FEATURES])
    reach = np.abs(offsets).max(axis=0)
    shades = (offsets / np.where(reach > 1e-12 * np.abs(centres).max(axis=0), reach, np.inf))[:, shown]
    ax, (k, d) = axes(ax), shades.shape
    image = ax.imshow(shades, cmap="RdBu_r", vmin=-1.15, vmax=1.15, aspect="auto", interpolation="nearest")
    for j, f in np.ndindex(k, d) if k <= 20 and d <= 12 else ():
        value, colour = centres[j, shown[f]], "white" if abs(shades[j, f]) > 0.65 else INK
        ax.text(
            f,
            j,
            f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}",
            ha="center",
            va="center",
            color=colour,
            fontsize=8,
        )
    slanted = {"rotation": 40 if d <= 20 else 90, "ha": "right" if d <= 20 else "center"} if d > 4 else {}
    ax.set_xticks(range(d), [names[f] for f in shown], fontsize=9 if d <= 20 else 6, **slanted)
    ax.set(
        ylabel="cluster",
        xlabel="" if d == len(names) else f"the {d} features, of {len(names):,}, in which centres differ most",
    )
    if k <= MOST_NAMED:
        ax.set_yticks(range(k))
    else:
        whole_ticks(ax.yaxis)
    bar = ax.figure.colorbar(image, ax=ax, ticks=[-1, 0, 1], aspect=30, pad=0.02)
    bar.set_ticklabels(["low", "mean", "high"])
    return ax


@documented
def label_map(labels: Any, *, n_clusters: int | None = None, most: int = 1000, ax: Any = None) -> Any:
    """Show a label raster. Skipped pixels are left blank.

    Parameters
    ----------
    labels : array of shape (..., height, width) or Estimator
        A NumPy, Dask or xarray array, or a model that was fitted on a cube. Of further dimensions, the first slice
        is shown.
    n_clusters : int, default=None
        The number of colours. The default is the highest label shown plus 1. A model gives its own.
    most : int, default=1000
        The most pixels on a side. A larger raster is thinned by an even step.
    $ax

    Returns
    -------
    $axes
    """
    if hasattr(labels, "fit"):
        labels, n_clusters = labels.labels_, len(labels.cluster_centers_)
    if len(labels.shape) < 2:
        raise ValueError(f"label_map needs labels with at least two dimensions, not shape {labels.shape}.")
    small, ax = thumbnail(labels, most), axes(ax)
    k = n_clusters or int(small.max()) + 1
    palette = np.vstack([np.column_stack([colours(k), np.ones(k)]), np.zeros(4)])
    dims = list(getattr(labels, "dims", ("row", "column")))[-2:]
    (top, bottom), (left, right) = (_span(labels, dim, size) for dim, size in zip(dims, labels.shape[-2:]))
    ax.imshow(palette[small], interpolation="nearest", extent=(left, right, bottom, top))
    if hasattr(labels, "coords") and dims[0] in labels.coords:
        ax.set_ylim(sorted((top, bottom)))  # North is up, however the rows are stored.
    ax.locator_params(nbins=5)
    ax.set(ylabel=literal(dims[0]), xlabel=literal(dims[1]))
    if k <= 12:
        handles = [ax.plot([], [], "s", color=colour)[0] for colour in palette[:k]]
        ax.legend(handles, range(k), title="cluster", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _span(labels: Any, dim: str, size: int) -> tuple[float, float]:
    if size < 2 or dim not in getattr(labels, "coords", ()) or labels[dim].dtype.kind not in "iuf":
        return -0.5, size - 0.5
    first, last = map(float, labels[dim].values[[0, -1]])
    half = (last - first) / (size - 1) / 2
    return first - half, last + half

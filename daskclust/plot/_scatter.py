"""A scatter of a sample, with the model drawn over it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Ellipse

from .._core.statistic import Algorithm
from .._estimators import parameters
from .._estimators.base import Estimator
from .._estimators.docstrings import documented
from .._estimators.fitted import FittedModel, fitted_model
from .._estimators.mixture import MixtureResults, covariances_of
from .._execution.dataset import open
from .._kernels.jit import Array
from .._methods.indices.labelled import Summarise
from .._methods.indices.strata import Stratify
from .._statistics.assignment import NearestRule
from ..metrics._judging import Task, judge
from ._style import INK, MOST_NAMED, axes, colours, feature_names


class View(NamedTuple):
    """The linear map from the data's units to the plot's."""

    origin: Array
    directions: Array  # (features, 2 or 3)
    names: list[str]

    def __call__(self, points: Array) -> Array:
        return (points - self.origin) @ self.directions


@documented
def scatter(
    X: Any,
    labels: Any,
    *,
    features: Sequence[str | int] | None = None,
    dims: int = 2,
    cells: bool | None = None,
    ellipses: bool = True,
    sample_size: int = 5000,
    random_state: Any = 0,
    ax: Any = None,
) -> Any:
    """Plot a sample of the rows, coloured by cluster, in two reads. Small clusters are never left out of it.

    Parameters
    ----------
    $X
    labels : array-like of shape (n_samples,), str or Estimator
        The cluster of each row, the name of a column, or a fitted model, whose centres are then drawn too. A model
        may also come before the data.
    features : sequence of str or int, default=None
        Two or three names or positions. By default, data of more than `dims` features is shown on its principal
        components.
    dims : {2, 3}, default=2
        The number of axes. `features` overrides it, and so does a 3-D `ax`.
    cells : bool, default=None
        Shade the Voronoi cells of a model's centres, in 2-D. That is the default where they are exact: for two
        features, and rows that go to their nearest centre.
    ellipses : bool, default=True
        For a mixture in 2-D, draw each component at two standard deviations.
    sample_size : int, default=5000
        About how many rows to draw. Small clusters get about 10 each, or all that they have.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed for the sample.
    $ax

    Returns
    -------
    $axes
    """
    if isinstance(X, Estimator):
        X, labels = labels, X
    dims = len(features) if features else 3 if getattr(ax, "name", "") == "3d" else dims
    parameters.whole("dims", dims, 2, 3)
    model = fitted_model(labels) if isinstance(labels, Estimator) else None

    def draw(task: Task) -> Algorithm[Any]:
        sizes = (yield Summarise(task.k)).sizes
        return (yield Stratify(np.maximum(sample_size / sizes.sum(), 10 / np.maximum(sizes, 1)), task.seed))

    sample, names = judge(X, labels, draw, random_state=random_state, needs_means=True, most=np.inf)
    columns = model.features.names if model else open(X).feature_names
    order = np.argsort(sample.rows * 2654435761 % 1_000_003)  # So that no cluster is drawn on top of all others.
    values = model.transform.backward(sample.values[order]) if model else sample.values[order]
    view = choose_view(values, model, columns, features, dims)
    return draw_rows(
        axes(ax, **{"projection": "3d"} if dims == 3 else {}),
        view,
        values,
        sample.labels[order],
        len(names),
        model,
        cells,
        ellipses,
    )


def choose_view(
    values: Array,
    model: FittedModel[Any] | None,
    columns: Any,
    features: Sequence[str | int] | None = None,
    dims: int = 2,
) -> View:
    d = values.shape[1]
    names = feature_names(columns, d)
    if features or d <= dims:
        known = list(() if columns is None else columns)
        if absent := [f for f in features or () if f not in known and f not in range(d)]:
            raise ValueError(f"There is no feature {absent[0]!r}.")
        chosen = [known.index(f) if isinstance(f, str) else f for f in features or range(d)]
        padding = dims - len(chosen)
        return View(
            np.zeros(d),
            np.pad(np.eye(d)[:, chosen], ((0, 0), (0, padding))),
            [names[f] for f in chosen] + [""] * padding,
        )
    factor = model.transform.scaling.factor if model and model.transform.scaling else np.ones(d)
    centred = (values - values.mean(axis=0, dtype=float)) * factor
    spreads, directions = (array[..., ::-1] for array in np.linalg.eigh(centred.T @ centred))
    titles = [f"principal component {i + 1} ({spreads[i] / (spreads.sum() or 1):.0%} of variance)" for i in range(dims)]
    return View(values.mean(axis=0, dtype=float), directions[:, :dims] * factor[:, None], titles)


def draw_rows(
    ax: Any,
    view: View,
    values: Array,
    labels: Array,
    k: int,
    model: FittedModel[Any] | None,
    cells: bool | None = None,
    ellipses: bool = True,
) -> Any:
    palette, points, is_flat = colours(k), view(values), len(view.names) == 2
    if values.shape[1] == 1:  # Spread a single feature out by cluster.
        points[:, 1] = labels + np.random.default_rng(0).uniform(-0.3, 0.3, len(labels))
    size = np.clip(12_000 / len(points), 4, 22)
    ax.scatter(*points.T, c=palette[labels], s=size, alpha=0.75, linewidths=0, rasterized=len(points) > 500)
    ax.set(**dict(zip(("xlabel", "ylabel", "zlabel"), view.names)))
    if model is None:
        return ax
    centres = view(model.centres)
    if values.shape[1] == 1:
        centres[:, 1], is_flat = np.arange(k), False
        ax.set_ylabel("cluster")
    if is_flat and ellipses and isinstance(model.results, MixtureResults):
        for centre, spread, colour in zip(centres, covariances_of(model), palette):
            seen = view.directions.T @ (
                spread[:, None] * view.directions if spread.ndim == 1 else spread @ view.directions
            )
            squares, turned = np.linalg.eigh(seen)
            width, height = 4 * np.sqrt(np.maximum(squares, 0))
            angle = np.degrees(np.arctan2(turned[1, 0], turned[0, 0]))
            ax.add_artist(Ellipse(centre, width, height, angle=angle, fill=False, color=colour * 0.7, linewidth=1.2))
    is_nearest_centre = isinstance(model.rule, NearestRule) and model.rule.groups is None
    is_exact = values.shape[1] == 2 and is_nearest_centre and not model.transform.normalizes
    if is_flat and (is_exact if cells is None else cells):
        _shade_cells(ax, model, view, centres, palette)
    if k <= MOST_NAMED:
        for j, centre in enumerate(centres):
            disc = {"boxstyle": "circle,pad=0.25", "facecolor": "white", "edgecolor": palette[j], "alpha": 0.9}
            ax.text(
                *centre, str(j), ha="center", va="center", fontsize=8, color=INK, bbox=disc, zorder=10, clip_on=True
            )
    else:
        ax.scatter(*centres.T, color=INK, s=5, linewidths=0)
    return ax


def _shade_cells(ax: Any, model: FittedModel[Any], view: View, centres: Array, palette: Array) -> None:
    extent = (*ax.get_xlim(), *ax.get_ylim())
    grid = np.stack(np.meshgrid(*np.linspace(extent[::2], extent[1::2], 600).T), axis=-1).reshape(-1, 2)
    if view.directions.shape == (2, 2):
        owners = model.rule.labels(model.transform.forward(grid @ view.directions.T))
    else:
        owners = NearestRule(centres).labels(grid)
    shades = {"cmap": ListedColormap(palette), "vmin": -0.5, "vmax": len(palette) - 0.5, "alpha": 0.16}
    ax.imshow(
        owners.reshape(600, 600),
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        zorder=0,
        **shades,
    )

"""One self-contained HTML page about a fit. It is drawn from the fit's own sample, and reads no data."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from .. import metrics, plot
from .._core.block import Block
from .._core.errors import DataError
from .._estimators.fitted import fitted_model
from .._statistics.sampling import thin
from ..plot._scatter import choose_view, draw_rows
from ..plot._style import MOST_NAMED, axes, colours, whole_ticks

_MOST_ROWS, _MOST_COLUMNS = 500, 30
_LOOK = {
    "font.size": 9,
    "axes.edgecolor": "#9aa5b1",
    "text.color": "#1f2933",
    "svg.fonttype": "none",
    "font.family": "sans-serif",
}


class Panel(NamedTuple):
    title: str
    note: str
    image: str
    is_wide: bool


def render(model: Any, summary: dict[str, Any], sample: Block, selection: Any = None, raster: Any = None) -> str:
    """Return the page. `sample` is a uniform sample of the scaled rows, and `raster` a cube's labels."""
    with matplotlib.rc_context(_LOOK), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, with its own fonts.
        panels = list(_panels(model, thin(sample, 6000, np.random.default_rng(0)), selection, raster))
    sizes = model.cluster_sizes_
    listed = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_ROWS])
    names = summary["feature_names"] or [f"feature {i}" for i in range(model.n_features_in_)]
    swatches = map(matplotlib.colors.to_hex, colours(len(sizes))[listed])
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = _number
    return environment.from_string(resources.files(__name__).joinpath("report.html").read_text("utf-8")).render(
        summary=summary,
        panels=panels,
        names=names[:_MOST_COLUMNS],
        clusters=list(
            zip(
                listed,
                swatches,
                sizes[listed],
                sizes[listed] / sizes.sum(),
                model.cluster_centers_[listed, :_MOST_COLUMNS],
            )
        ),
    )


def _number(value: Any) -> str:
    if value is None or isinstance(value, str | bool | np.bool_):
        return "" if value is None else str(value)
    return "" if np.isnan(value) else f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _panel(title: str, note: str, draw: Callable[[Any], Any], is_wide: bool = False, height: float = 3.9) -> Panel:
    figure, buffer = Figure((11 if is_wide else 5.4, height), layout="constrained"), io.BytesIO()
    draw(axes(figure.add_subplot()))
    figure.savefig(buffer, format="svg", dpi=160, metadata={"Creator": None, "Date": None})
    return Panel(title, note, base64.b64encode(buffer.getvalue()).decode(), is_wide)


def _panels(model: Any, sample: Block, selection: Any, raster: Any) -> Iterator[Panel]:
    fitted = fitted_model(model)
    k, d = fitted.centres.shape
    if selection is not None:
        second = "silhouette" if selection.criterion == "elbow" else "elbow"
        yield _panel("Choosing k", f"By {selection.criterion.replace('_', ' ')}.", selection.plot)
        if second == "elbow" or second in selection.table:
            yield _panel(second.capitalize(), "A second opinion.", lambda ax: plot.selection(selection, second, ax=ax))
    labels, values = fitted.rule.labels(sample.values), fitted.transform.backward(sample.values)
    on_sample, view = f"A random sample of {len(sample):,} rows.", choose_view(values, fitted, fitted.features.names)
    yield _panel("Rows", on_sample, lambda ax: draw_rows(ax, view, values, labels, k, fitted))
    yield _panel("Sizes", "All rows.", lambda ax: _sizes(model.cluster_sizes_, ax))
    if raster is not None:
        yield _panel(
            "Label map", "Skipped pixels are blank.", lambda ax: plot.label_map(raster, n_clusters=k, most=700, ax=ax)
        )
    try:
        found = metrics.silhouette(
            sample.values, labels, metric="cosine" if fitted.transform.normalizes else "euclidean"
        )
    except DataError:  # One cluster, or one for each row.
        pass
    else:
        note = f"Estimated within a random sample of {len(sample):,} rows. Near 1, a row sits well in its cluster."
        yield _panel("Silhouettes", note, lambda ax: plot.silhouette(found, ax=ax))
    note = "Numbers are in the data's units." if k <= 20 and d <= 12 else "The table below has the numbers."
    is_wide = d > 8
    yield _panel(
        "Centres",
        "Colours compare clusters within a feature. " + note,
        lambda ax: plot.profiles(model, ax=ax),
        is_wide,
        5.5 if is_wide and k > 15 else 3.9,
    )
    if hasattr(model, "linkage_matrix_"):
        yield _panel("Dendrogram", "The dashed line is the cut.", lambda ax: plot.dendrogram(model, ax=ax), True)


def _sizes(sizes: Any, ax: Any) -> None:
    k = len(sizes)
    if k > 500:
        ax.stairs(np.sort(sizes)[::-1], fill=True)
    else:
        ax.bar(range(k), sizes, 0.8 if k <= MOST_NAMED else 1, color=colours(k))
    ax.set(
        xlabel="cluster" if k <= 500 else "clusters, largest first",
        ylabel="rows" if sizes.dtype.kind == "i" else "weight",
    )
    ax.yaxis.set_major_formatter(lambda value, _: _number(value))
    whole_ticks(ax.xaxis)

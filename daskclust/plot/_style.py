"""What the plots share: axes, the clusters' colours, and users' text."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb

from .._kernels.jit import Array

INK, MUTED, ACCENT = "#1f2933", "#9aa5b1", "#d1495b"
MOST_NAMED = 30  # Past this, clusters get no label each.


def axes(ax: Any, **options: Any) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot(**options)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def colours(k: int) -> Array:
    """Return an RGB row for each cluster. A cluster has the same colour in every plot."""
    if k <= 20:
        pairs = np.array(colormaps["tab20"].colors)  # type: ignore[attr-defined]
        return np.concatenate([pairs[::2], pairs[1::2]])[:k]
    j = np.arange(k)  # Steps of the golden ratio keep neighbouring numbers far apart in hue.
    return hsv_to_rgb(np.column_stack([j * 0.618034 % 1, 0.45 + 0.2 * (j % 3), 0.95 - 0.2 * (j // 3 % 2)]))


def literal(text: object, most: int = 28) -> str:
    """Return a name as matplotlib will show it unchanged: `$` would start a formula."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
    return (shown if len(shown) <= most else shown[: most - 1] + "…").replace("$", r"\$")


def feature_names(names: Any, count: int) -> list[str]:
    return [f"feature {i}" for i in range(count)] if names is None else [literal(name) for name in names]


def whole_ticks(axis: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(integer=True))

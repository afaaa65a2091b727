"""Curves over k."""

from typing import Any

from .._core.errors import listing
from .._estimators.docstrings import documented
from ._style import ACCENT, INK, axes, colours, whole_ticks

_TITLES = {
    "calinski_harabasz": "Calinski-Harabasz",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
    "dunn": "Dunn index",
    "adjusted_rand": "adjusted Rand index",
    "variation_of_information": "variation of information (lower is better)",
    "bic": "BIC (lower is better)",
    "icl": "ICL (lower is better)",
}


@documented
def selection(result: Any, criterion: str | None = None, *, ax: Any = None) -> Any:
    """Plot a column of a sweep's table against k. The chosen k is marked.

    Parameters
    ----------
    result : Selection
        The result of `select_k` or `select_mixture`.
    criterion : str, default=None
        A column of `result.table`. The default is the sweep's own criterion.
    $ax

    Returns
    -------
    $axes
    """
    column, table = criterion or result.criterion, result.table
    column = "explained_variance" if column == "elbow" else column
    if column not in table:
        raise ValueError(f"The table has no column {column!r}. It has {listing(table.columns, 30)}.")
    ax, usable = axes(ax), table.assign(**{column: table[column].where(table["status"] == "ok")})
    if "covariance_type" in table:
        models = usable.groupby("covariance_type", sort=False)
        for (name, rows), colour, marker in zip(models, colours(len(models)), "osD^v<>" * 3):
            ax.plot(rows["k"], rows[column], marker=marker, markersize=4, linewidth=1, color=colour, label=name)
        ax.legend(ncols=2, fontsize="small", frameon=False)
    else:
        ax.plot(usable["k"], usable[column], marker="o", markersize=4, color=INK)
        if column == "silhouette":
            ax.fill_between(
                table["k"], table["silhouette_low"], table["silhouette_high"], color=INK, alpha=0.15, linewidth=0
            )
        if column == "gap":
            ax.errorbar(table["k"], table["gap"], table["gap_se"], fmt="none", ecolor=INK, capsize=2)
    ax.axvline(result.best_k, color=ACCENT, linestyle="--", linewidth=1)
    ax.annotate(
        f"k = {result.best_k}",
        (result.best_k, 1),
        (0, 3),
        xycoords=ax.get_xaxis_transform(),
        textcoords="offset points",
        ha="center",
        color=ACCENT,
    )
    is_exact = table.get(column + "_exact", table["k"] > 0).dropna().all()
    mark = "" if is_exact else " (upper bound)" if column == "dunn" else " (estimated)"
    ax.set(xlabel="number of clusters", ylabel=_TITLES.get(column, column.replace("_", " ")) + mark)
    whole_ticks(ax.xaxis)
    return ax


@documented
def elbow(result: Any, *, ax: Any = None) -> Any:
    """Plot the explained variance of a sweep against k.

    Parameters
    ----------
    result : Selection
        The result of `select_k`.
    $ax

    Returns
    -------
    $axes
    """
    return selection(result, "elbow", ax=ax)

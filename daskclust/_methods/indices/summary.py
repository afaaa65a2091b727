"""Tables of indices that share their reads."""

import math
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ..._core.errors import DataError
from ..._core.metric import EUCLIDEAN, Metric
from ..._core.statistic import Algorithm, Bundle, ask, together
from ..._kernels.jit import Array
from ..._statistics.assignment import NearestRule
from ..._statistics.moments import ClusterMoments
from .contingency import Agreement, Tabulate, entropy
from .extremes import Extremes, extremes
from .labelled import CLUSTER, Dispersion, Summarise, calinski_harabasz, centres_of, davies_bouldin, explained_variance
from .silhouette import Between, Scores, silhouette
from .strata import EXACT_ROWS

Inter = Literal["min", "centroid", "average"]
Intra = Literal["diameter", "average", "centroid_sum", "centroid_mean"]


class Index(float):
    """A float that says how well it is known.

    Parameters
    ----------
    value : float
        The number.
    kind : {"exact", "estimate", "upper bound"}, default="exact"
        What the number is. This, `low` and `high` are attributes too.
    low, high : float, default=nan
        They enclose the true value: surely for a bound, and with 95% confidence for an estimate. They are NaN for an
        estimate that has no interval, and `value` if that is exact.
    """

    kind: str
    low: float
    high: float

    def __new__(cls, value: float, kind: str = "exact", low: float = math.nan, high: float = math.nan) -> Self:
        index = super().__new__(cls, value)
        index.kind, index.low, index.high = kind, *((value, value) if kind == "exact" else (low, high))
        return index

    @classmethod
    def around(cls, value: float, margin: float, exact: bool) -> Self:
        return cls(value, "exact" if exact else "estimate", value - margin, value + margin)

    @property
    def exact(self) -> bool:
        """Whether `kind` is "exact"."""
        return self.kind == "exact"

    def __repr__(self) -> str:
        span = "" if math.isnan(self.low) else f", {self.low:.4g} to {self.high:.4g}"
        return float.__repr__(self) if self.exact else f"{self:.4g} ({self.kind}{span})"


def require_clusters(groups: ClusterMoments, fewer_than_rows: bool = False) -> ClusterMoments:
    k, n = np.count_nonzero(groups.sizes), int(groups.sizes.sum())
    if k < 2:
        raise DataError("This index compares clusters, and the labels have a single cluster.")
    if fewer_than_rows and k == n:
        raise DataError(f"This index needs fewer clusters than rows, and each of the {n} rows has its own.")
    return groups


class Geometry(NamedTuple):
    groups: ClusterMoments
    scores: Scores | None
    between: Between | None
    extremes: Extremes | None
    dispersion: Array | None


def geometry(
    groups: ClusterMoments,
    metric: Metric,
    seed: int,
    pairs: bool,
    extreme: bool,
    dispersion: Metric | None,
    shared_by: int = 1,
) -> Algorithm[Geometry]:
    """Measure, in one read, whichever are asked for: distances between rows, their extremes, and those to centres."""
    is_small = groups.sizes.sum() <= EXACT_ROWS or not metric.has_features
    wanted: dict[str, Algorithm[Any]] = {}
    if pairs or (extreme and is_small):
        wanted["pairs"] = silhouette(groups, metric, "standard", None, seed, True, shared_by)
    if extreme and not is_small:
        wanted["extremes"] = extremes(groups, metric)
    if dispersion:
        wanted["dispersion"] = ask(Dispersion(NearestRule(centres_of(groups, dispersion), dispersion)))
    results = dict(zip(wanted, (yield from together(wanted.values()))))
    (scores, between), found, sums = (
        results.get("pairs", (None, None)),
        results.get("extremes"),
        results.get("dispersion"),
    )
    if between and between.exact:
        diameters = np.diagonal(between.greatest)
        separations = between.least + np.diag(np.full(len(groups.sizes), np.inf))
        found = Extremes(diameters, separations, diameters.max(), separations.min())
    return Geometry(groups, scores, between, found, sums)


def dunn(found: Geometry, inter: str, intra: str, metric: Metric) -> Index:
    """Return the smallest distance between clusters over the largest within one."""
    groups, between, extreme = found.groups, found.between, found.extremes
    present = groups.sizes > 0
    apart = np.outer(present, present) & ~np.eye(len(present), dtype=bool)
    if inter == "min" and extreme:
        gap, least_gap = extreme.separations.min(), extreme.separation_limit
    elif inter == "average" and between:
        gap = least_gap = between.mean[apart].min()
    else:
        gap = least_gap = metric.to(centres_of(groups, metric), np.float64)(centres_of(groups, metric))[apart].min()
    if intra == "diameter" and extreme:
        size, most_size = extreme.diameters.max(), extreme.diameter_limit
    elif intra == "average" and between:
        size = most_size = np.diagonal(between.mean).max()
    else:
        size = most_size = np.max(found.dispersion / (np.maximum(groups.sizes, 1) if intra == "centroid_mean" else 1))  # type: ignore[operator]
    value, low = (float(a / b) if b else math.inf if a else 0.0 for a, b in ((gap, size), (least_gap, most_size)))
    if "average" in (inter, intra) and between and not between.exact:
        return Index(value, "estimate")
    return Index(value, "exact" if low >= value else "upper bound", low, value)


def _first_read(k: int, truth: str | None) -> Algorithm[tuple[ClusterMoments, Agreement | None]]:
    groups, *table = yield Bundle([Summarise(k), *([Tabulate(truth, CLUSTER)] if truth else [])])
    return groups, Agreement(table[0]) if table else None


def cheap_indices(
    k: int, metric: Metric, truth: str | None, with_dunn: bool, seed: int, n_candidates: int
) -> Algorithm[dict[str, Any]]:
    """A row of a sweep's table, in two reads."""
    groups, agreement = yield from _first_read(k, truth)
    has_means = metric.has_features
    row: dict[str, Any] = (
        {"within_ss": groups.within, "explained_variance": explained_variance(groups)} if has_means else {}
    )
    if 2 <= np.count_nonzero(groups.sizes) < groups.sizes.sum():
        extreme = with_dunn or groups.sizes.sum() <= EXACT_ROWS
        found = yield from geometry(groups, metric, seed, True, extreme, EUCLIDEAN if has_means else None, n_candidates)
        assert found.scores is not None
        score = Index.around(*found.scores[:3])
        row |= {"silhouette": float(score), "silhouette_low": score.low, "silhouette_high": score.high}
        row["silhouette_exact"] = score.exact
        if found.dispersion is not None:
            row["calinski_harabasz"] = calinski_harabasz(groups)
            row["davies_bouldin"] = davies_bouldin(groups, found.dispersion)
        if found.extremes:
            index = dunn(found, "min", "diameter", metric)
            row |= {"dunn": float(index), "dunn_exact": index.exact}
    if agreement:
        row |= {name: getattr(agreement, name)() for name in ("adjusted_rand", "variation_of_information")}
    return row


def cluster_stats(
    k: int, metric: Metric, truth: str | None, seed: int
) -> Algorithm[tuple[dict[str, Any], dict[str, str], Array]]:
    """Return fpc's table, the entries that are not exact with what they are, and which clusters have rows."""
    groups, agreement = yield from _first_read(k, truth)
    has_means = metric.has_features
    found = yield from geometry(require_clusters(groups), metric, seed, True, True, EUCLIDEAN if has_means else None)
    assert found.scores and found.between and found.extremes
    present = np.flatnonzero(groups.sizes)
    sizes, n, square = groups.sizes[present], groups.sizes.sum(), np.ix_(present, present)
    mean, own = found.between.mean[square], np.eye(len(present), dtype=bool)
    pairs = np.outer(sizes, sizes) - np.diag(sizes)  # ordered, of different rows
    outside, inside, share = np.where(own, 0, pairs), np.diagonal(mean), 1 - np.trace(pairs) / pairs.sum()
    between, overall = (outside * mean).sum() / outside.sum(), (pairs * mean).sum() / pairs.sum()
    variance = (pairs * found.between.mean_square[square]).sum() / pairs.sum() - overall**2
    within = sizes @ inside / (sizes[sizes > 1].sum() or 1)
    n_within = sum(math.comb(int(size), 2) for size in sizes)
    averages = {
        "average_distance": np.where(sizes > 1, inside, np.nan),
        "average_toother": (outside * mean).sum(axis=1) / outside.sum(axis=1),
        "ave_between_matrix": np.where(own, 0, mean),
        "average_between": float(between),
        "average_within": float(within),
        "wb_ratio": float(within / between) if between else math.nan,
        "pearsongamma": float((between - overall) * np.sqrt(share / (1 - share) / variance))
        if variance > 0 and share < 1
        else math.nan,
        "dunn2": dunn(found, "average", "average", metric),
    }
    separations, diameters = found.extremes.separations[square], found.extremes.diameters[present]
    table = {
        "n": int(n),
        "cluster_number": len(present),
        "cluster_size": sizes.astype(np.int64),
        "min_cluster_size": int(sizes.min()),
        "n_within": n_within,
        "n_between": math.comb(int(n), 2) - n_within,
        "entropy": entropy(sizes),
        "avg_silwidth": Index.around(*found.scores[:3]),
        "clus_avg_silwidths": found.scores.per_cluster[present],
        "diameter": diameters,
        "max_diameter": float(diameters.max()),
        "separation": separations.min(axis=1),
        "separation_matrix": np.where(own, 0, separations),
        "min_separation": float(separations.min()),
        "dunn": dunn(found, "min", "diameter", metric),
        **averages,
    }
    if found.dispersion is not None:
        table |= {
            "within_cluster_ss": groups.within,
            "cluster_variance": groups.scatter[present] / sizes,
            "ch": calinski_harabasz(groups),
            "explained_variance": explained_variance(groups),
            "davies_bouldin": davies_bouldin(groups, found.dispersion),
        }
    if agreement:
        table |= agreement.all()
        table |= {"corrected_rand": table["adjusted_rand"], "vi": table["variation_of_information"]}
    marks = {name: value.kind for name, value in table.items() if isinstance(value, Index) and not value.exact}
    if not found.between.exact:
        marks |= dict.fromkeys(averages, "estimate")
        marks |= {"diameter": "lower bound", "separation": "upper bound", "separation_matrix": "upper bound"}
        if not found.scores.exact:
            marks["clus_avg_silwidths"] = "estimate"
        if found.extremes.diameter_limit > diameters.max():
            marks["max_diameter"] = "lower bound"
        if found.extremes.separation_limit < separations.min():
            marks["min_separation"] = "upper bound"
    return table, marks, present

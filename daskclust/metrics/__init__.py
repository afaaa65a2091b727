"""Indices that judge a clustering. All take large input, and whatever is estimated says so."""

from .._methods.indices.contingency import PairCounts
from .._methods.indices.summary import Index
from ._external import (
    adjusted_rand_score,
    contingency_matrix,
    fowlkes_mallows_score,
    hubert_gamma,
    jaccard_index,
    normalized_mutual_info_score,
    pair_counts,
    purity,
    rand_score,
    variation_of_information,
)
from ._fuzzy import partition_coefficient, partition_entropy, xie_beni
from ._internal import (
    ClusterStats,
    Silhouette,
    calinski_harabasz_score,
    cluster_stats,
    connectivity,
    davies_bouldin_score,
    dunn_index,
    explained_variance,
    silhouette,
    silhouette_score,
    within_cluster_variability,
)
from ._refit import Gap, figure_of_merit, gap_statistic

__all__ = [
    "ClusterStats",
    "Gap",
    "Index",
    "PairCounts",
    "Silhouette",
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "cluster_stats",
    "connectivity",
    "contingency_matrix",
    "davies_bouldin_score",
    "dunn_index",
    "explained_variance",
    "figure_of_merit",
    "fowlkes_mallows_score",
    "gap_statistic",
    "hubert_gamma",
    "jaccard_index",
    "normalized_mutual_info_score",
    "pair_counts",
    "partition_coefficient",
    "partition_entropy",
    "purity",
    "rand_score",
    "silhouette",
    "silhouette_score",
    "variation_of_information",
    "within_cluster_variability",
    "xie_beni",
]

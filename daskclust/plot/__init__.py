"""Plots, on matplotlib. Each takes `ax=` and returns the axes."""

from ._clusters import dendrogram, label_map, profiles, silhouette
from ._scatter import scatter
from ._sweeps import elbow, selection

__all__ = ["dendrogram", "elbow", "label_map", "profiles", "scatter", "selection", "silhouette"]

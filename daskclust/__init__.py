"""Clustering for data that does not fit in memory, on Dask.

Names are imported when they are first used, so that importing the package and `daskclust --help` are instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

ESTIMATORS = {
    "KMeans": "_estimators.kmeans",
    "SampledKMeans": "_estimators.kmeans",
    "MiniBatchKMeans": "_estimators.online",
    "KMedians": "_estimators.medoids",
    "KMedoids": "_estimators.medoids",
    "AgglomerativeClustering": "_estimators.agglomerative",
    "FuzzyCMeans": "_estimators.fuzzy",
    "GaussianMixture": "_estimators.mixture",
}
_HOMES = ESTIMATORS | {
    "CheckpointError": "_core.journal",
    "ClusterError": "_execution.preflight",
    "ClusteringWarning": "_core.errors",
    "DataError": "_core.errors",
    "Dataset": "_execution.dataset",
    "Estimator": "_estimators.base",
    "exemplars": "_estimators.labelling",
    "load": "_estimators.persistence",
    "local_cluster": "_execution.cluster",
    "open": "_execution.dataset",
    "select_k": "selection",
    "select_mixture": "selection",
    "Selection": "selection",
    "write_labels": "_estimators.labelling",
}
_MODULES = ("datasets", "metrics", "plot")
__all__ = [name for name in (*_HOMES, *_MODULES) if name != "open"]  # `import *` must not hide the built-in.

if TYPE_CHECKING:
    from . import datasets as datasets
    from . import metrics as metrics
    from . import plot as plot
    from ._core.errors import ClusteringWarning as ClusteringWarning
    from ._core.errors import DataError as DataError
    from ._core.journal import CheckpointError as CheckpointError
    from ._estimators.agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from ._estimators.base import Estimator as Estimator
    from ._estimators.fuzzy import FuzzyCMeans as FuzzyCMeans
    from ._estimators.kmeans import KMeans as KMeans
    from ._estimators.kmeans import SampledKMeans as SampledKMeans
    from ._estimators.labelling import exemplars as exemplars
    from ._estimators.labelling import write_labels as write_labels
    from ._estimators.medoids import KMedians as KMedians
    from ._estimators.medoids import KMedoids as KMedoids
    from ._estimators.mixture import GaussianMixture as GaussianMixture
    from ._estimators.online import MiniBatchKMeans as MiniBatchKMeans
    from ._estimators.persistence import load as load
    from ._execution.cluster import local_cluster as local_cluster
    from ._execution.dataset import Dataset as Dataset
    from ._execution.dataset import open as open
    from ._execution.preflight import ClusterError as ClusterError
    from .selection import Selection as Selection
    from .selection import select_k as select_k
    from .selection import select_mixture as select_mixture
else:  # A type checker would take any misspelt name for one that this finds.

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return importlib.import_module(f".{name}", __name__)
        if name in _HOMES:
            return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES, "__version__"])

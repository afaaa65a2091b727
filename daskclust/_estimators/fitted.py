"""A fitted model, as a frozen value. Everything above the estimators works with this, and not with their parameters."""

from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from .._core import archive
from .._core.metric import Metric
from .._io.source import Features
from .._kernels.jit import Array
from .._statistics.assignment import Rule
from .._transforms.chain import Transform


@dataclass(frozen=True, eq=False)
class Results:
    """What a method has found. Each field, with an underscore after it, is an attribute and a name in model files."""

    cluster_sizes: Array
    n_iter: int
    converged: bool

    def completed(self, transform: Transform, is_weighted: bool) -> Self:
        """Return the results as users see them: in the data's units, and with whole sizes unless rows have weights."""
        sizes = self.cluster_sizes
        return replace(self, cluster_sizes=sizes.copy() if is_weighted else np.rint(sizes).astype(np.int64))

    @property
    def warning(self) -> str:
        """What is doubtful about them, or nothing."""
        found, k = np.count_nonzero(self.cluster_sizes), len(self.cluster_sizes)
        return (
            ""
            if found == k
            else f"Only {found} of the {k} clusters have rows. The data may have only {found} distinct rows."
        )


@dataclass(frozen=True, eq=False)
class CentreResults(Results):
    scaled_centers: Array
    cluster_centers: Any = field(default=None, kw_only=True)  # in the data's units, once they are completed

    def completed(self, transform: Transform, is_weighted: bool) -> Self:
        centres = transform.backward(self.scaled_centers) if self.cluster_centers is None else self.cluster_centers
        return replace(super().completed(transform, is_weighted), cluster_centers=centres.copy())


R = TypeVar("R", bound=Results, covariant=True)


@dataclass(frozen=True, eq=False)
class FittedModel(Generic[R]):
    estimator: str  # its name
    parameters: dict[str, Any]  # as they were for the fit
    features: Features
    transform: Transform  # from the features to the units of the rule
    metric: Metric
    rule: Rule
    results: R
    n_passes: int
    n_rows_skipped: int
    seed: int

    @property
    def n_clusters(self) -> int:
        return len(self.results.cluster_sizes)

    @property
    def centres(self) -> Array:
        """The clusters' centres in the data's units, for what cannot do without."""
        if not (isinstance(self.results, CentreResults) and self.metric.has_features):
            raise ValueError("This needs centres with features, and the model has none. Is its metric 'precomputed'?")
        return self.results.cluster_centers

    @property
    def attributes(self) -> dict[str, Any]:
        """The model by the names of scikit-learn's fitted attributes."""
        scaling, features = self.transform.scaling, self.features
        found = vars(self.results) | {
            "n_passes": self.n_passes,
            "n_rows_skipped": self.n_rows_skipped,
            "seed": self.seed,
        }
        found |= {"scale_offset": scaling and scaling.offset, "scale_factor": scaling and scaling.factor}
        found["n_features_in"] = features.count
        if features.names and features.columns:
            found |= {"feature_names_in": np.array(features.names, object), "columns_in": list(features.columns)}
        return {f"{name}_": value for name, value in found.items()}

    @property
    def digest(self) -> str:
        return archive.digest([self.estimator, self.parameters, self.attributes])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FittedModel) and self.digest == other.digest


def fitted_model(estimator: Any) -> FittedModel[Any]:
    """Return what an estimator has fitted, or raise scikit-learn's `NotFittedError`."""
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(estimator, "model_")
    return estimator.model_

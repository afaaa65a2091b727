"""What every estimator shares: fitting on any source, the fitted model and its attributes, and saving."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, cast, get_args, overload

import numpy as np

from .._core.errors import warn
from .._core.metric import EUCLIDEAN, Metric
from .._core.statistic import Algorithm
from .._execution.dataset import source_of
from .._io.source import Features, Source
from .._kernels.jit import Array
from .._statistics.assignment import NearestRule, Rule
from .._transforms.chain import Transform
from .._transforms.scaling import Scale, Scaling
from . import applying, parameters, persistence
from .docstrings import documented
from .fitted import FittedModel, R, fitted_model
from .parameters import Seed, named
from .run import Run, start_run
from .sklearn_bases import BaseEstimator, ClusterMixin

if TYPE_CHECKING:
    import dask.array

MOST_CLUSTERS = 1 << 20


class PerRow(Protocol):
    """A method with an output for each row. What kind of array that is depends on the input."""

    @overload
    def __call__(self, X: Array | list[Any]) -> Array: ...
    @overload
    def __call__(self, X: str | os.PathLike[str]) -> "dask.array.Array": ...
    @overload
    def __call__(self, X: object) -> Any: ...


def per_row(method: Callable[[Any, Any], Any]) -> PerRow:
    return cast(PerRow, method)


@documented
class Estimator(BaseEstimator, ABC, Generic[R]):
    """The base class of daskclust's estimators, for annotations and `isinstance`.

    All have `fit`, `fit_predict`, `predict`, `score` and `save`, and follow scikit-learn's conventions.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the data's units.
    n_iter_ : int
        The number of iterations.
    converged_ : bool
        Whether the fit met its stopping rule.
    $fitted

    See Also
    --------
    load : Read a saved estimator.
    """

    scale: Scale | None
    random_state: Seed
    model_: FittedModel[R]
    cluster_centers_: Array
    cluster_sizes_: Array
    n_iter_: int
    converged_: bool
    n_passes_: int
    n_rows_skipped_: int
    seed_: int
    n_features_in_: int
    feature_names_in_: Array

    # A subclass is a dataclass of its parameters. It has these, and may override what follows them.

    _results: ClassVar[type]

    @abstractmethod
    def _check(self, n_features: int) -> None:
        """Refuse bad parameters."""

    @abstractmethod
    def _sample_size(self, n_features: int) -> int:
        """Return how many rows the first read should draw, or 0 if none are needed."""

    @abstractmethod
    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[R]:
        """Fit in transformed units."""

    @abstractmethod
    @documented
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Judge the model on `X` by its own objective, in scaled units.

        Parameters
        ----------
        $new_X
        $y
        $sample_weight

        Returns
        -------
        float
            Higher is better.
        """

    _count: ClassVar[str] = "n_clusters"  # the parameter that a sweep varies

    @property
    def _uses_coreset(self) -> bool:
        """Whether a sweep should draw one coreset for all its candidates."""
        return True

    @property
    def _metric(self) -> Metric:
        return parameters.metric(self.metric, getattr(self, "p", 2)) if hasattr(self, "metric") else EUCLIDEAN

    @property
    def _depends_on_units(self) -> bool:
        return self._metric.has_features

    def _rule(self, results: Any) -> Rule:
        return NearestRule(results.scaled_centers, self._metric)

    def _row_metadata(self) -> dict[str, Any]:
        """Return values for each row that the algorithm needs beside the features."""
        return {}

    def _fit_warning(self) -> str:
        return self.model_.results.warning

    def _check_count(self) -> None:
        parameters.whole(self._count, getattr(self, self._count), most=MOST_CLUSTERS)

    # Fitting

    @property
    def _k(self) -> int:
        return int(getattr(self, self._count) or 1)

    @documented
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, checkpoint: Any = None) -> Self:
        """Fit the model. Rows with a missing feature are skipped, with a warning.

        Parameters
        ----------
        $X
        $y
        $sample_weight
        $checkpoint

        Returns
        -------
        Estimator
            This estimator, fitted.
        """
        fit_on(self, source_of(X, carry=named(sample_weight)), sample_weight, checkpoint)
        return self

    def _checkpoint_key(self) -> Any:
        return [type(self).__name__, parameters.storable(self.get_params() | {"random_state": None})]

    def _start(self, source: Source, key: Any, **options: Any) -> AbstractContextManager[Run]:
        transform = Transform.of(None, self._metric.normalizes)
        return start_run(source, transform, fewest=self._k, random_state=self.random_state, key=key, **options)

    def _store_fit(self, results: Any, run: Run) -> None:
        results, driver = results.completed(run.transform, run.is_weighted), run.driver
        self._build(
            results, run.source.features, run.transform.scaling, driver.n_passes, driver.census.skipped, run.seed
        )

    def _restore(self, attributes: dict[str, Any]) -> None:
        """Take the fit that some `FittedModel.attributes` describe."""
        found = {name.removesuffix("_"): value for name, value in attributes.items()}
        results = self._results(**{each.name: attributes[f"{each.name}_"] for each in fields(self._results)})
        names, columns = (tuple(found.get(name, ())) or None for name in ("feature_names_in", "columns_in"))
        scaling = None if found["scale_offset"] is None else Scaling(found["scale_offset"], found["scale_factor"])
        features = Features(found["n_features_in"], None, names, columns)
        self._build(results, features, scaling, found["n_passes"], found["n_rows_skipped"], found["seed"])

    def _build(self, results: Any, features: Features, scaling: Scaling | None, *counts: int) -> None:
        settings, metric = parameters.storable(self.get_params()), self._metric
        if np.ndim(settings.get("init", "")) == 1:  # Starting labels belong to the training rows.
            settings["init"] = "auto"
        transform, rule = Transform.of(scaling, metric.normalizes), self._rule(results)
        for name in [name for name in vars(self) if name.endswith("_") or name.startswith("_labelled")]:
            delattr(self, name)
        self._show(FittedModel(type(self).__name__, settings, features, transform, metric, rule, results, *counts))

    def _show(self, model: FittedModel[Any], **changes: Any) -> None:
        self.model_ = replace(model, **changes)
        vars(self).update(self.model_.attributes)

    def _finish(self, run: Run) -> None:
        """Label the rows if they are in memory, and give the warnings."""
        self._labelled: Any = self._label(run) if run.source.eager else run.source
        if skipped := run.driver.skipped():
            warn(f"{skipped} Such rows are labelled -1.")
        if self._depends_on_units and (dominance := run.dominance()):
            warn(dominance)
        if trouble := self._fit_warning():
            warn(trouble)

    def _label(self, run: Run) -> Any:
        return applying.labels_in_memory(self.model_, run)

    # Using the fit

    @property
    def labels_(self) -> Any:
        """The cluster of each fitted row, or -1 where it was skipped. Lazy, unless the data was in memory."""
        if "_labelled" not in vars(self):
            raise AttributeError("labels_ exists only after fit, and is not saved or pickled. Call predict(X).")
        return applying.labels(self.model_, self._labelled) if isinstance(self._labelled, Source) else self._labelled

    @per_row
    @documented
    def predict(self, X: Any) -> Any:
        """Return the cluster of each row.

        Parameters
        ----------
        $new_X

        Returns
        -------
        array of shape (n_samples,)
            The clusters as int32, with -1 where a feature is missing.
            $output
        """
        model = fitted_model(self)
        return applying.labels(model, applying.open_for(model, X))

    @documented
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, checkpoint: Any = None) -> Any:
        """Fit, and return `labels_`.

        Parameters
        ----------
        $X
        $y
        $sample_weight
        $checkpoint

        Returns
        -------
        array of shape (n_samples,)
            The clusters as int32, with -1 for skipped rows.
            $output
        """
        return self.fit(X, y, sample_weight, checkpoint).labels_

    @documented
    def save(self, path: str | os.PathLike[str], storage_options: dict[str, Any] | None = None) -> None:
        """Write the model to one small file, which `daskclust.load` reads.

        Parameters
        ----------
        path : str or path
            A file or URL. An earlier model there is replaced.
        $storage_options

        Raises
        ------
        FileExistsError
            If `path` holds something other than a model.
        """
        persistence.save(self, path, storage_options)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if not name.startswith("_labelled")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "cluster_centers_" in state and "model_" not in state:  # It was pickled by 0.1.0.
            self._restore(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = getattr(self, "metric", None) == "precomputed"
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        return tags


class Clusterer(ClusterMixin, Estimator[R]):
    """An estimator that scikit-learn counts as a clusterer, which its own mixtures are not."""

    if not TYPE_CHECKING:
        fit_predict = Estimator.fit_predict


def check_parameters(estimator: Estimator[Any], source: Source) -> None:
    estimator._check_count()
    parameters.choice("scale", estimator.scale, (None, *get_args(Scale)))
    estimator._check(source.features.count)


def fit_on(estimator: Estimator[Any], source: Source, weights: Any, checkpoint: Any) -> Run:
    """Fit an estimator, and return the run that did it."""
    check_parameters(estimator, source)
    options = {"weights": weights, "checkpoint": checkpoint, "extras": estimator._row_metadata()}
    key = None if checkpoint is None else estimator._checkpoint_key()
    with estimator._start(source, key, **options) as run:
        if (size := estimator._sample_size(source.features.count)) or estimator.scale:
            run.take_survey(size, estimator.scale)
        estimator._store_fit(run.solve(estimator._algorithm(run, run.rng(1))), run)
        estimator._finish(run)
    return run

"""What every estimator shares: fitting on any source, matching columns, lazy outputs and saving."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from .._core.errors import DataError, warn
from .._core.metric import Metric, metric_named
from .._core.screening import Screening
from .._core.statistic import Algorithm, R, Statistic, ask
from .._execution.dataset import source_of
from .._execution.lazy import map_rows
from .._execution.rowmap import RowMap
from .._io.source import Source
from .._kernels.jit import Array
from .._statistics.assignment import NearestRule
from .._transforms.chain import Transform
from .._transforms.scaling import Scaling
from . import parameters, persistence
from .run import Run, start_run

MOST_CLUSTERS = 1 << 20
Fitted = dict[str, Any]


class Model(BaseEstimator, ABC):
    """A subclass checks its parameters, and supplies an algorithm that returns its fitted attributes."""

    scale: str | None
    random_state: Any
    cluster_centers_: Array
    scaled_centers_: Array
    _count = "n_clusters"  # the parameter that a sweep varies
    _uses_coreset = True  # whether the default fit draws a sensitivity sample

    @property
    def _depends_on_units(self) -> bool:
        return self._distance.has_features

    @abstractmethod
    def _check(self, n_features: int) -> None:
        """Refuse bad parameters."""

    @abstractmethod
    def _sample_size(self, n_features: int) -> int:
        """Return how many rows the first read should draw, or 0 if none are needed."""

    @abstractmethod
    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[Fitted]:
        """Fit in scaled units. The result has at least `scaled_centers_` and `cluster_sizes_`."""

    @property
    def _k(self) -> int:
        return int(getattr(self, self._count))

    @property
    def _distance(self) -> Metric:
        return metric_named(getattr(self, "metric", "euclidean"), getattr(self, "p", 2))

    @property
    def _space(self) -> Transform:
        return Transform.of(
            None if self.scale_offset_ is None else Scaling(self.scale_offset_, self.scale_factor_),
            self._distance.normalizes,
        )

    @property
    def _rule(self) -> Any:
        """What labels scaled rows on the workers."""
        return NearestRule(self.scaled_centers_, self._distance)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, checkpoint: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X
            A `Dataset`, or anything that `daskclust.open` takes.
        y
            Ignored.
        sample_weight
            One weight for each row, lazy or not, or the name of a column.
        checkpoint
            A folder, URL or fsspec mapper for the result of each pass. The same call, made again, resumes from there.
        """
        self._fit(source_of(X, carry=named(sample_weight)), sample_weight, checkpoint)
        return self

    def _fit(self, source: Source, weights: Any = None, checkpoint: Any = None) -> Run:
        self._validate(source)
        with self._start(
            source, weights, checkpoint, self._k, self._checkpoint_key(), extras=self._row_metadata()
        ) as run:
            if (size := self._sample_size(source.features.count)) or self.scale:
                run.look(size, self.scale)
            fitted = run.solve(self._algorithm(run, run.rng(1)))
            self._store_fit(fitted, run)
            self._finish(run)
        return run

    def _validate(self, source: Source) -> None:
        self._check_count()
        parameters.choice("scale", self.scale, (None, "standard", "minmax"))
        self._check(source.features.count)

    def _check_count(self) -> None:
        parameters.whole(self._count, getattr(self, self._count), most=MOST_CLUSTERS)

    def _row_metadata(self) -> dict[str, Any]:
        """Return values for each row that the algorithm needs beside the features."""
        return {}

    def _checkpoint_key(self) -> Any:
        settings = self.get_params() | {"random_state": None}
        return [type(self).__name__, {name: persistence.plain(value) for name, value in settings.items()}]

    def _start(
        self, source: Source, weights: Any, checkpoint: Any, fewest: int, question: Any, **more: Any
    ) -> AbstractContextManager[Run]:
        transform = Transform.of(None, self._distance.normalizes)
        return start_run(
            source,
            transform=transform,
            fewest=fewest,
            weights=weights,
            random_state=self.random_state,
            checkpoint=checkpoint,
            question=question,
            **more,
        )

    def _store_fit(self, fitted: Fitted, run: Run) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name.startswith("_labelled")]:
            delattr(self, name)
        self._set_fitted(fitted, run)
        features = run.source.features
        scaling: Any = run.transform.scaling
        self.scale_offset_, self.scale_factor_ = scaling and scaling.offset, scaling and scaling.factor
        self.n_passes_, self.n_rows_skipped_ = run.driver.n_passes, run.driver.census.skipped
        self.seed_, self.n_features_in_ = run.seed, features.count
        if features.names is not None and features.columns is not None:
            self.feature_names_in_, self.columns_in_ = np.array(features.names, object), list(features.columns)

    def _set_fitted(self, fitted: Fitted, run: Run) -> None:
        """Set an algorithm's results, with centres in the data's units, and whole sizes unless rows have weights."""
        self.cluster_centers_ = run.transform.backward(fitted["scaled_centers_"]).copy()
        for name, value in fitted.items():
            setattr(self, name, value)
        sizes = fitted["cluster_sizes_"]
        self.cluster_sizes_ = sizes.copy() if run.is_weighted else np.rint(sizes).astype(np.int64)

    def _finish(self, run: Run) -> None:
        """Label the rows if they are in memory, and give the warnings."""
        self._label_fitted_rows(run)
        if skipped := run.driver.skipped():
            warn(f"{skipped} Such rows are labelled -1.")
        if self._depends_on_units and (dominance := run.dominance()):
            warn(dominance)
        if concern := self._fit_warning():
            warn(concern)

    def _label_fitted_rows(self, run: Run) -> None:
        self._labelled: Any = self._nearest(run, self._rule) if run.source.eager else run.source

    def _nearest(self, run: Run, rule: Any) -> Any:
        """Label rows in memory, from the last pass if that found their nearest anchors already."""
        source, noted = run.source, run.last_labels(rule)
        if noted is None:
            return map_rows(source, self._row_map(source, "cluster", rule.labels, np.int32))
        return source.wrap(noted, "cluster")

    def _fit_warning(self) -> str:
        """Say what is doubtful about the fitted model, or nothing."""
        found, k = np.count_nonzero(self.cluster_sizes_), len(self.cluster_sizes_)
        if found == k:
            return ""
        return f"Only {found} of the {k} clusters have rows. The data may have only {found} distinct rows."

    @property
    def labels_(self) -> Any:
        """The cluster of each fitted row, or -1 where it was skipped. Lazy, unless the data was in memory."""
        if "_labelled" not in vars(self):
            raise AttributeError("labels_ exists only after fit, and is not saved or pickled. Call predict(X).")
        if isinstance(self._labelled, Source):
            self._labelled = self._map(self._labelled, self._label_map)
        return self._labelled

    def predict(self, X: Any) -> Any:
        """Return the cluster of each row, or -1 where a feature is missing."""
        return self._map(self._matched(X), self._label_map)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, checkpoint: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, y, sample_weight, checkpoint).labels_

    @abstractmethod
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Judge the model on `X` by its own objective, in scaled units. Higher is better."""

    def save(self, path: str | os.PathLike[str], storage_options: dict[str, Any] | None = None) -> None:
        """Write the model to one small file, which `daskclust.load` reads."""
        persistence.save(self._fitted(), path, storage_options)

    def _fitted(self) -> Self:
        check_is_fitted(self, "cluster_centers_")
        return self

    def _matched(self, X: Any, carry: Sequence[str] = ()) -> Source:
        """Open `X` with the model's features, by name where both have names."""
        source = source_of(X, wanted=getattr(self._fitted(), "columns_in_", None), carry=carry)
        if source.features.count != self.n_features_in_:
            raise DataError(
                f"X has {source.features.count} features, "
                f"but {type(self).__name__} is expecting {self.n_features_in_} features as input."
            )
        return source

    def _read(self, X: Any, statistic: Statistic[R], weights: Any = None) -> Any:
        """Return a statistic of `X` in the model's scaled units."""
        source = self._matched(X, named(weights))
        with start_run(source, transform=self._space, weights=weights, keep=False) as run:
            return run.solve(ask(statistic))

    def _row_map(
        self,
        source: Source,
        name: str,
        function: Callable[[Array], Array],
        dtype: Any = None,
        width: int | None = None,
    ) -> RowMap:
        screening = Screening(source.features.names, self._space.normalizes)
        return RowMap(name, function, np.dtype(dtype or source.features.dtype), width, self._space, screening)

    def _label_map(self, source: Source) -> RowMap:
        return self._row_map(source, "cluster", self._rule.labels, np.int32)

    def _map(self, source: Source, make: Callable[[Source], RowMap]) -> Any:
        return map_rows(source, make(source))

    def _output(self, X: Any, name: str, method: str, wide: bool = False) -> Any:
        """Return a method of the rule for each row: one value, or one for each cluster."""
        source = self._matched(X)
        width = len(self.cluster_centers_) if wide else None
        return map_rows(source, self._row_map(source, name, getattr(self._rule, method), width=width))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if not name.startswith("_labelled")}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = getattr(self, "metric", None) == "precomputed"
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        return tags


class Clusterer(ClusterMixin, Model):
    """A model that scikit-learn counts as a clusterer, which its own mixtures are not."""

    fit_predict = Model.fit_predict


def named(*values: Any) -> list[str]:
    """Return those of the weights, labels or classes that are given as the name of a column."""
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))

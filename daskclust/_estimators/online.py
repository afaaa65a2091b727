"""`MiniBatchKMeans`."""

import math
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Self

import numpy as np

from .._core.errors import NoRowsError
from .._core.statistic import Algorithm
from .._execution.dataset import source_of
from .._methods.kmeans import online
from .._methods.kmeans.lloyd import CentreFit
from .._methods.kmeans.online import Stream
from .._statistics.moments import ClusterMoments
from .._transforms.chain import Transform
from .._transforms.scaling import Scale
from . import applying, parameters
from .base import check_parameters
from .docstrings import documented
from .kmeans import CentreEstimator, InertiaResults, Points, check_iteration, given_centres
from .parameters import Seed, named
from .run import Run, start_run


@dataclass(frozen=True, eq=False)
class StreamResults(InertiaResults):
    stream: tuple[Any, ...]  # a `Stream`, as plain tuples
    n_steps: int

    @property
    def warning(self) -> str:
        return super().warning if self.converged else ""  # A stream may fill its other clusters later.


@documented
@dataclass(repr=False, eq=False)
class MiniBatchKMeans(CentreEstimator):
    """k-means by stochastic steps, for a dataset (`fit`) or for a stream that is seen once (`partial_fit`).

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    init : "auto" or array-like of shape (n_clusters, n_features), default="auto"
        "auto" starts from a sample, and lets a stream choose its centres again as new regions appear. An array gives
        the centres in the data's units, and those are only ever moved.
    batch_size : int, default=4096
        Rows in each step of `fit`. Each call of `partial_fit` is one step.
    decay : float, default=1.0
        Each step first multiplies the weight of all earlier rows by this, from 0 to 1. 1 never forgets, and 0.9
        remembers about ten steps.
    max_iter : int, default=20
        The most rounds in `fit`. Each steps through a fresh shuffled sample of the whole input.
    tol : float, default=5e-3
        `fit` stops when moving the centres to their clusters' means would lower the cost by less than this share.
    $scale
    $random_state

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the data's units.
    inertia_ : float
        The weighted sum of squared distances of rows to their centres, in scaled units.
    n_iter_ : int
        The number of rounds of `fit`. Each call of `partial_fit` adds 1, unless its batch has no usable row.
    n_steps_ : int
        The same as `n_iter_`.
    converged_ : bool
        Whether `fit` met `tol`. False after `partial_fit`.
    stream_ : tuple
        The state from which `partial_fit` goes on. Its layout is internal.
    $fitted

    See Also
    --------
    KMeans : Finds better centres where the data can be read several times.

    Notes
    -----
    After `partial_fit`, `labels_` and `inertia_` describe the last batch, and `inertia_` is an estimate if that was
    lazy. `cluster_sizes_` is then the weight that each centre stands for, with decay. `n_passes_` and
    `n_rows_skipped_` add up over the batches.

    References
    ----------
    .. [1] D. Sculley, "Web-scale k-means clustering", WWW, 2010.

    Examples
    --------
    >>> import daskclust as dc
    >>> model = dc.MiniBatchKMeans(2, random_state=0)
    >>> for batch in ([[0], [10]], [[2], [12]]):
    ...     model = model.partial_fit(batch)
    >>> model.cluster_centers_.tolist()
    [[1.0], [11.0]]
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Literal["auto"] | Points = "auto"
    batch_size: int = 4096
    decay: float = 1.0
    max_iter: int = 20
    tol: float = 5e-3
    scale: Scale | None = None
    random_state: Seed = None
    n_steps_: int = field(init=False)
    _results = StreamResults
    _uses_coreset = False

    def _check(self, n_features: int) -> None:
        check_iteration(self, n_features, ("auto",))
        parameters.whole("batch_size", self.batch_size)
        parameters.number("decay", self.decay, 0, 1)

    def _sample_size(self, n_features: int) -> int:
        return max(min(super()._sample_size(n_features), max(16_384, 256 * self._k)), self.batch_size)

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[StreamResults]:
        settings = self.batch_size, self.decay, self.max_iter, self.tol
        fit = yield from online.minibatch(run.sample, self._k, given_centres(self, run), *settings, rng)
        centres = ClusterMoments(*fit.clusters[:3])
        return self._results_of(fit, Stream(centres, centres, centres.sizes.sum()))

    @documented
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step on the rows of `X`.

        The first batch needs at least `n_clusters` rows, and fixes the scaling. Later ones may be of any size.

        Parameters
        ----------
        $X
        $y
        $sample_weight

        Returns
        -------
        MiniBatchKMeans
            This estimator, updated.
        """
        model, carry = getattr(self, "model_", None), named(sample_weight)
        source = applying.open_for(model, X, carry) if model else source_of(X, carry=carry)
        check_parameters(self, source)
        transform, fewest, seed = (
            (model.transform, 0, model.seed) if model else (Transform(), self._k, self.random_state)
        )
        with start_run(source, transform, fewest=fewest, weights=sample_weight, random_state=seed) as run:
            if model:
                self._continue(model, run)
            else:
                sample = run.take_survey(self._sample_size(source.features.count), self.scale).sample
                stream = run.solve(online.begin(sample.block, self._k, given_centres(self, run), run.rng(2)))
                self._store_fit(self._step(stream, 1, run), run)
            self._finish(run)
        return self

    def _continue(self, model: Any, run: Run) -> None:
        results, driver = model.results, run.driver
        centres, micro, *weights = results.stream
        stream = Stream(ClusterMoments(*centres), ClusterMoments(*micro), *weights)
        run.is_weighted |= results.cluster_sizes.dtype.kind == "f"
        with suppress(NoRowsError):  # A stream may have batches with nothing usable in them.
            results = self._step(stream, results.n_steps + 1, run).completed(run.transform, run.is_weighted)
        counts = {
            "n_passes": model.n_passes + driver.n_passes,
            "n_rows_skipped": model.n_rows_skipped + driver.census.skipped,
        }
        self._show(model, results=results, rule=self._rule(results), **counts)

    def _step(self, stream: Stream, number: int, run: Run) -> StreamResults:
        may_reset, n_rows, rng = isinstance(self.init, str), math.prod(run.source.shape), run.rng(2, number)
        stream, sums = run.solve(online.take_in(stream, self.decay, may_reset, n_rows, run.source.eager, rng))
        run.is_weighted |= self.decay < 1
        return self._results_of(CentreFit(sums._replace(sizes=stream.centres.sizes), number, False), stream)

    def _results_of(self, fit: CentreFit, stream: Stream) -> StreamResults:
        stored = tuple(stream.centres), tuple(stream.micro), *map(float, stream[2:])
        return StreamResults.of(fit, self._metric, stored, fit.n_iter)

"""`MiniBatchKMeans`."""

import math
from contextlib import suppress
from typing import Any, Self

import numpy as np

from .._core.errors import NoRowsError
from .._core.statistic import Algorithm
from .._execution.dataset import source_of
from .._methods.kmeans import fit as kmeans
from .._methods.kmeans import online
from .._methods.kmeans.lloyd import CentreFit
from .._methods.kmeans.online import Stream
from .._statistics.moments import ClusterMoments
from .._transforms.chain import Transform
from . import parameters
from .base import Fitted, named
from .kmeans import CentreModel, check_iteration, given_centres
from .run import Run, start_run


class MiniBatchKMeans(CentreModel):
    """k-means by stochastic steps, for a dataset (`fit`) or for a stream that is seen once (`partial_fit`).

    Parameters
    ----------
    n_clusters, scale, random_state
        As for `KMeans`. A stream takes its scaling from its first batch.
    init
        `"auto"`, or an array of centres. Given centres are only ever moved, never chosen again.
    batch_size
        Rows in each step of `fit`. Each call of `partial_fit` is one step.
    decay
        Each step first multiplies the weight of all earlier rows by this. 1 never forgets, and 0.9 remembers about
        ten steps.
    max_iter
        The most rounds in `fit`. Each steps through a fresh shuffled sample of the whole input.
    tol
        `fit` stops when moving the centres to their clusters' means would lower the cost by less than this share.

    Attributes
    ----------
    inertia_, labels_
        Of all rows after `fit`, and of the last batch after `partial_fit`.
    cluster_sizes_
        After `partial_fit`, the weight that each centre stands for, with decay.
    """

    _uses_coreset = False

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        batch_size: int = 4096,
        decay: float = 1.0,
        max_iter: int = 20,
        tol: float = 5e-3,
        scale: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.batch_size = batch_size
        self.decay = decay
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.random_state = random_state

    def _check(self, n_features: int) -> None:
        check_iteration(self, n_features, ("auto",))
        parameters.whole("batch_size", self.batch_size)
        parameters.number("decay", self.decay, 0, 1)

    def _sample_size(self, n_features: int) -> int:
        return max(min(kmeans.sample_size(self._k, n_features), max(16_384, 256 * self._k)), self.batch_size)

    def _algorithm(self, run: Run, rng: np.random.Generator) -> Algorithm[Fitted]:
        settings = self.batch_size, self.decay, self.max_iter, self.tol
        fit = yield from online.minibatch(run.sample, self._k, given_centres(self, run), *settings, rng)
        centres = ClusterMoments(fit.clusters.centres, fit.clusters.sizes, fit.clusters.costs)
        return self._attributes(fit) | _saved(Stream(centres, centres, centres.sizes.sum()), fit.n_iter)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step on the rows of `X`, which may be lazy, and may be of any size after the first call."""
        is_first, carry = not hasattr(self, "stream_"), named(sample_weight)
        source = source_of(X, carry=carry) if is_first else self._matched(X, carry)
        self._validate(source)
        transform, fewest, seed = (
            (Transform(), self._k, self.random_state) if is_first else (self._space, 0, self.seed_)
        )
        with start_run(source, transform=transform, fewest=fewest, weights=sample_weight, random_state=seed) as run:
            if is_first:
                sample = run.look(self._sample_size(source.features.count), self.scale).sample
                stream = run.solve(online.begin(sample.block, self._k, given_centres(self, run), run.rng(2)))
                self._store_fit(run.solve(self._step(stream, 1, run)), run)
            else:
                self._continue(run)
            self._finish(run)
        return self

    def _continue(self, run: Run) -> None:
        centres, micro, *weights = self.stream_
        stream = Stream(ClusterMoments(*centres), ClusterMoments(*micro), *weights)
        run.is_weighted |= self.cluster_sizes_.dtype.kind == "f"
        with suppress(NoRowsError):  # A stream may have batches with nothing usable in them.
            self._set_fitted(run.solve(self._step(stream, self.n_steps_ + 1, run)), run)
        self.n_passes_ += run.driver.n_passes
        self.n_rows_skipped_ += run.driver.census.skipped

    def _step(self, stream: Stream, number: int, run: Run) -> Algorithm[Fitted]:
        may_reset, n_rows, rng = isinstance(self.init, str), math.prod(run.source.shape), run.rng(2, number)
        stream, sums = yield from online.take_in(stream, self.decay, may_reset, n_rows, run.source.eager, rng)
        run.is_weighted |= self.decay < 1
        fit = CentreFit(sums._replace(sizes=stream.centres.sizes), number, False)
        return self._attributes(fit) | _saved(stream, number)

    def _fit_warning(self) -> str:
        return super()._fit_warning() if self.converged_ else ""  # A stream may fill its other clusters later.


def _saved(stream: Stream, n_steps: int) -> Fitted:
    return {"stream_": (tuple(stream.centres), tuple(stream.micro), *map(float, stream[2:])), "n_steps_": n_steps}

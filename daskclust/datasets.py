"""Synthetic data of any size."""

from functools import partial
from typing import Any

import numpy as np

from ._estimators import parameters
from ._estimators.docstrings import documented
from ._kernels.jit import Array


@documented
def make_blobs(
    n_samples: int = 100,
    n_features: int = 2,
    *,
    centers: Any = 3,
    cluster_std: Any = 1.0,
    center_box: tuple[float, float] = (-10.0, 10.0),
    weights: Any = None,
    chunks: int | None = None,
    dtype: Any = np.float32,
    random_state: Any = None,
    return_centers: bool = False,
) -> tuple[Any, ...]:
    """Make Gaussian blobs of any size, as lazy Dask arrays.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    n_features : int, default=2
        The number of features. It is ignored if `centers` is an array.
    centers : int or array-like of shape (n_blobs, n_features), default=3
        The number of blobs, or their centres.
    cluster_std : float or array-like of shape (n_blobs,), default=1.0
        The standard deviation of all blobs, or of each.
    center_box : tuple of float, default=(-10.0, 10.0)
        The range in which each coordinate of a random centre is uniform.
    weights : array-like of shape (n_blobs,), default=None
        The relative chance that a row is in each blob. The default is equal chances.
    chunks : int, default=None
        Rows in a chunk. The default makes chunks of 16 MiB. Other chunks give other rows.
    dtype : {numpy.float32, numpy.float64}, default=numpy.float32
        The type of the rows.
    $random_state
    return_centers : bool, default=False
        Also return the centres.

    Returns
    -------
    X : dask.array.Array of shape (n_samples, n_features)
        The rows, with the blobs in random order.
    y : dask.array.Array of shape (n_samples,)
        The blob of each row, as int32.
    centers : ndarray of shape (n_blobs, n_features)
        Only with `return_centers`.

    Examples
    --------
    >>> import daskclust as dc
    >>> X, y = dc.datasets.make_blobs(1_000_000, 4, chunks=250_000, random_state=0)
    >>> X.shape, X.numblocks
    ((1000000, 4), (4, 1))
    """
    import dask.array as da

    parameters.whole("n_samples", n_samples)
    seed = parameters.seed_of(random_state)
    if np.ndim(centers) == 0:
        shape = parameters.whole("centers", centers), parameters.whole("n_features", n_features)
        centers = np.random.default_rng(seed).uniform(*center_box, shape)
    centers = np.asarray(centers, dtype)
    k, d = centers.shape
    shares = np.broadcast_to(np.asarray(1 if weights is None else weights, float), k)
    spreads = np.broadcast_to(np.asarray(cluster_std, dtype), k)
    rows = da.core.normalize_chunks(chunks or max((16 << 20) // centers[0].nbytes, 1), (n_samples,))[0]
    draw = partial(_labels, seed, shares / shares.sum(), rows[0], n_samples)
    numbers = da.arange(len(rows), chunks=1)
    y = numbers.map_blocks(draw, chunks=(rows,), meta=np.empty(0, np.int32))
    fill = partial(_rows, seed, draw, centers, spreads)
    X = numbers.map_blocks(fill, chunks=(rows, (d,)), new_axis=1, meta=np.empty((0, 0), dtype))
    return (X, y, centers) if return_centers else (X, y)


def _labels(seed: int, shares: Array, size: int, n_samples: int, number: Array) -> Array:
    rng = np.random.default_rng([seed, 1, number.item()])
    return rng.choice(len(shares), min(size, n_samples - size * number.item()), p=shares).astype(np.int32)


def _rows(seed: int, draw: Any, centers: Array, spreads: Array, number: Array) -> Array:
    labels = draw(number)
    rows = np.random.default_rng([seed, 2, number.item()]).standard_normal(
        (len(labels), centers.shape[1]), centers.dtype
    )
    rows *= spreads[labels, None]
    rows += centers[labels]
    return rows

"""Synthetic data of any size."""

from functools import partial
from typing import Any

import numpy as np

from ._estimators import parameters
from ._kernels.jit import Array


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
    """Return lazy Dask arrays of Gaussian blobs and their labels, and the centres if `return_centers`.

    Parameters
    ----------
    centers
        The number of blobs, whose centres are uniform in `center_box`; or their centres.
    cluster_std
        The standard deviation of all blobs, or of each.
    weights
        The relative size of each blob. The default is equal sizes.
    chunks
        Rows in a chunk. The default makes chunks of 16 MB. Other chunks give other rows.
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

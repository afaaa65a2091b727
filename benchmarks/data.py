"""The data of the workloads, and costs recomputed without daskclust."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def blobs(n, d, k, spread=2.0, skewed=False, dtype=np.float32, seed=0):
    """Unit noise around k centres drawn from N(0, spread^2). If skewed, cluster j has a share of 1 / j."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(k, d)) * spread
    shares = 1 / np.arange(1, k + 1) if skewed else np.ones(k)
    truth = rng.choice(k, n, p=shares / shares.sum())
    X = rng.standard_normal((n, d), dtype)
    X += centres.astype(dtype)[truth]
    return SimpleNamespace(X=X, truth=truth, planted=centres, k=k)


def skewed():
    return blobs(1_000_000, 32, 50, skewed=True)


def scratch(name):
    return Path(os.environ["BENCH_SCRATCH"]) / name


def public(name):
    if not os.environ["BENCH_DATA"]:
        raise SystemExit("give the folder of the public sets as --data")
    return Path(os.environ["BENCH_DATA"]) / name


def write_zarr(name, X, chunks, **options):
    import zarr

    if not scratch(name).exists():
        zarr.create_array(scratch(name), data=X, chunks=chunks, **options)
    return str(scratch(name))


def write_parquet(name, X, files, vector=False, **options):
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not scratch(name).exists():
        scratch(name).mkdir()
        for i, rows in enumerate(np.array_split(X, files)):
            columns = {f"x{j}": column for j, column in enumerate(rows.T)}
            if vector:
                columns = {"embedding": pa.FixedSizeListArray.from_arrays(rows.ravel(), X.shape[1])}
            pq.write_table(pa.table(columns), scratch(name) / f"part.{i}.parquet", **options)
    return str(scratch(name))


def cost(X, centres):
    """The sum of squared distances to the nearest centres, in float64."""
    mean = np.mean(centres, axis=0, dtype=float)
    centres, total = np.asarray(centres, float) - mean, 0.0
    for start in range(0, len(X), 8192):
        rows = X[start : start + 8192] - mean
        nearest = (np.square(centres).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)
        total += np.square(rows - centres[nearest]).sum()
    return total


def relative_cost(data, centres):
    return f"cost {cost(data.X, centres) / cost(data.X, data.planted):.4f} of the planted one"

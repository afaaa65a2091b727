"""Time every estimator, index and output through every interface: python -m benchmarks.interfaces [ROWS]."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import pandas as pd

import daskclust as dc
from daskclust.cli import ALGORITHMS

from . import data as sets
from .harness import timed

K = 14


def operations(model):
    outputs = (sets.scratch(f"labels-{i}") for i in itertools.count())
    fits = {name: lambda X, name=name: getattr(dc, name)(K, random_state=0).fit(X) for name in dc.ESTIMATORS}
    indices = [
        "silhouette",
        "calinski_harabasz_score",
        "davies_bouldin_score",
        "dunn_index",
        "connectivity",
        "cluster_stats",
    ]
    return {
        "one pass (score)": model.score,
        **fits,
        "predict": lambda X: dask.compute(model.predict(X)),
        "transform": lambda X: dask.compute(model.transform(X)),
        "write_labels": lambda X: dc.write_labels(model, X, next(outputs)),
        "exemplars": lambda X: dc.exemplars(model, X),
        **{name: lambda X, name=name: getattr(dc.metrics, name)(X, model) for name in indices},
        "select_k, 10 to 17": lambda X: dc.select_k(dc.KMeans(random_state=0), X, range(10, 18)),
    }


def command_line(store):
    def fit(algorithm):
        options = "-k", str(K), "--algorithm", algorithm, "--out", sets.scratch(algorithm)
        return subprocess.run(
            [sys.executable, "-m", "daskclust", "fit", store, *options], check=True, capture_output=True
        )

    return {name: timed(fit, algorithm)[0] for algorithm, name in ALGORITHMS.items()}


def main(n_rows=1_500_000):
    X = sets.blobs(int(n_rows), 24, K, spread=1.5, seed=7).X
    store, table = sets.write_zarr("x.zarr", X, (50_000, 24)), sets.write_parquet("x.parquet", X, 6)
    inputs = {
        "NumPy": X,
        "pandas": pd.DataFrame(X),
        "Dask array": da.from_zarr(store),
        "Dask frame": dd.read_parquet(table),
        "Zarr": store,
        "Parquet": table,
        "LocalCluster": store,
    }
    jobs, seconds = operations(dc.KMeans(K, random_state=0).fit(X)), {}
    for interface, data in inputs.items():
        with dc.local_cluster(threads_per_worker=1) if interface == "LocalCluster" else contextlib.nullcontext():
            seconds[interface] = {name: min(timed(job, data)[0] for _ in range(2)) for name, job in jobs.items()}
    seconds["command"] = command_line(store)
    print(f"Seconds on {len(X):,} x 24 float32, k = {K}. The command also starts up, and writes labels and a report.")
    print(pd.DataFrame(seconds).to_string(float_format="{:.3f}".format, na_rep=""))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as os.environ["BENCH_SCRATCH"]:
        main(*sys.argv[1:])

"""Large data on a LocalCluster of two one-thread workers: python -m benchmarks.scale SCENARIO...

Scenarios: terabyte, distinct, parquet, wide, memory, indices, chunks, workers. They need up to 30 GB in the
temporary folder. `terabyte`, `wide`, `memory` and `indices` repeat a few distinct chunks or files by hard links.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from distributed import get_task_stream

import daskclust as dc
from daskclust._execution import scheduler

from . import data as sets
from .harness import PeakMemory, timed

K = 16


def chunk(number, rows, d):
    """Rows that no other chunk has, around the same K centres. Uniform noise is the quickest to make."""
    rng = np.random.default_rng([1, number])
    centres = np.random.default_rng(0).normal(size=(K, d)).astype(np.float32)
    return rng.random((rows, d), np.float32) + centres[rng.integers(K, size=rows)]


def store(name, n_chunks, rows, d, distinct=None, **options):
    path = sets.scratch(name)
    array = zarr.create_array(path, shape=(n_chunks * rows, d), chunks=(rows, d), dtype="f4", **options)
    for i in range(n_chunks):
        if i < (distinct or n_chunks):
            array.blocks[i] = chunk(i, rows, d)
        else:
            (path / f"c/{i}").mkdir()
            os.link(path / f"c/{i % distinct}/0", path / f"c/{i}/0")
    return str(path)


def folder(name, n_files, rows, d, distinct=None):
    path = sets.scratch(name)
    path.mkdir()
    for i in range(n_files):
        if i < (distinct or n_files):
            columns = {"id": np.arange(i * rows, (i + 1) * rows)} | {
                f"x{j}": x for j, x in enumerate(chunk(i, rows, d).T)
            }
            pq.write_table(pa.table(columns), path / f"part.{i}.parquet", use_dictionary=False)
        else:
            os.link(path / f"part.{i % distinct}.parquet", path / f"part.{i}.parquet")
    return str(path)


@contextmanager
def cluster(memory="2GB", n_workers=2):
    """Yield a warm cluster, and fail if a worker paused or died."""
    with dc.local_cluster(n_workers=n_workers, threads_per_worker=1, memory_limit=memory) as client:
        workers = set(client.nthreads())
        dc.KMeans(K).fit(da.from_array(chunk(0, 100_000, 8), chunks=5000))
        yield client
        events = [event for worker in workers for _, event in client.get_events(worker)]
        assert set(client.nthreads()) == workers, "a worker died"
        assert not any(event.get("status") == "paused" for event in events), "a worker paused"


def fit(title, data, out=None):
    dataset = dc.open(data)
    with PeakMemory() as memory:
        seconds, model = timed(dc.KMeans(K, random_state=0).fit, dataset)
        writing = f", labels {timed(dc.write_labels, model, dataset, sets.scratch(out))[0]:.1f} s" if out else ""
    n, d = dataset.shape
    assert model.cluster_sizes_.sum() == n
    print(
        f"{title}: {n:,} x {d}, {n * d * 4 / 1e9:,.1f} GB. Fit {seconds:.1f} s in {model.n_passes_} passes{writing}, "
        f"cost {model.inertia_ / (n * d / 12):.4f} of the planted one. "
        f"Peak: client {memory.own >> 20} MiB, worker {memory.child >> 20} MiB",
        flush=True,
    )


def terabyte():
    for n_chunks in (7950, 79_500):
        path = store(f"{n_chunks}.zarr", n_chunks, 65_536, 48, distinct=160, compressors=None)
        with cluster():
            fit("Links to 2 GB of uncompressed Zarr", path)
        shutil.rmtree(path)


def distinct():
    path = store("distinct.zarr", 2200, 65_536, 48, compressors=None)
    with cluster("1GB"):
        fit("Distinct uncompressed Zarr, 1 GB workers", path, "labels.zarr")


def parquet():
    path = folder("distinct.parquet", 80, 1_000_000, 32)
    with cluster("1GB"):
        fit("Distinct Parquet, 1 GB workers", path, "labels.parquet")


def wide():
    with cluster("1GB"):
        for d in (768, 1536):
            fit(
                "Links to uncompressed Zarr, 1 GB workers",
                store(f"{d}.zarr", 400, 4096, d, 8, compressors=None),
                f"{d}",
            )


def memory():
    for size in (1, 10):
        array, table = (
            store(f"{size}.zarr", 64 * size, 62_500, 32, 8),
            folder(f"{size}.parquet", 16 * size, 250_000, 32, 2),
        )
        sources = {
            "Zarr": array,
            "Parquet": table,
            "Dask array": da.from_zarr(array),
            "Dask frame": dd.read_parquet(table),
        }
        for name, data in sources.items():
            with cluster("1GB"):
                fit(f"{name}, 1 GB workers", data, f"{name}{size}")


def indices():
    """Plant a far row past 2^32, and count 10 billion pairs of labels."""
    n_chunks, rows = 2100, 1 << 21
    path = store("long.zarr", n_chunks, rows, 1, 8, compressors=None)
    os.remove(f"{path}/c/{n_chunks - 1}/0")
    far = n_chunks * rows - 5
    zarr.open_array(path)[far] = 1e6
    with cluster():
        model = dc.KMeans(2, init=[[0], [1e6]], max_iter=1).fit(path)
        found = dc.exemplars(model, path, n=1)
    assert (list(model.cluster_sizes_), found.row[1], model.labels_[far].compute()) == (
        [n_chunks * rows - 1, 1],
        far,
        1,
    )
    print(f"Sizes {model.cluster_sizes_}, and the far row is number {found.row[1]:,}, as planted.")
    labels = da.from_array(np.arange(10**7, dtype=np.int32) % 2, chunks=-1)
    seconds, pairs = timed(dc.metrics.pair_counts, *[da.concatenate([labels] * 1000)] * 2)
    assert pairs == (5 * 10**9 * (5 * 10**9 - 1), 0, 0, 25 * 10**18)
    print(f"The pair counts of 10 billion rows are exact, in {seconds:.0f} s.")


def chunks():
    dataset = dc.open(store("small.zarr", 100_000, 1000, 16, 100))
    with cluster() as client:
        model = dc.KMeans(K).fit(chunk(0, 10_000, 16))
        with get_task_stream(client) as stream:
            seconds, _ = timed(model.score, dataset)
        steps = [step for task in stream.data for step in task["startstops"] if step["action"] == "compute"]
        idle = 1 - sum(step["stop"] - step["start"] for step in steps) / 2 / seconds
        print(f"100,000 chunks: a pass takes {seconds:.1f} s in {len(steps)} tasks. Workers idle for {idle:.1%} of it.")
        usual, scheduler._TASK_BYTES = (
            scheduler._TASK_BYTES,
            1,
        )  # One task for each part, as on a cluster of hundreds of cores.
        with get_task_stream(client) as stream:
            before = time.process_time()
            model.score(dataset)
            spent = time.process_time() - before
        scheduler._TASK_BYTES = usual
        cost = spent / len(stream.data)
        print(f"Client and scheduler together spend {cost * 1e3:.2f} ms on each of {len(stream.data)} tasks.")
        print(f"Projected, not measured: 1,000 cores take 2,700 to 5,300 tasks, so up to {cost * 5300:.0f} s a pass.")


def workers():
    path = store("two.zarr", 512, 62_500, 32, 16)
    models = {
        f"the default fit, k = {K}": dc.KMeans(K, random_state=0),
        "a step from 1,024 given centres": dc.KMeans(1024, init=chunk(0, 1024, 32), max_iter=1),
    }
    for title, model in models.items():
        seconds = []
        for n_workers in (1, 2):
            with cluster(n_workers=n_workers):
                seconds.append(min(timed(model.fit, path)[0] for _ in range(2)))
        one, two = seconds
        print(f"4 GB of zstd Zarr, {title}: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x.")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        one, two = (max(pool.map(decoding_time, [path] * count)) for count in (1, 2))
    print(f"Decoding alone, in two processes that share nothing, scales by {2 * one / two:.2f}x on this machine.")


def decoding_time(path):
    array = zarr.open_array(path, mode="r")
    return timed(lambda: [len(array.blocks[i]) for i in range(array.nchunks)])[0]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    scenarios = {each.__name__: each for each in (terabyte, distinct, parquet, wide, memory, indices, chunks, workers)}
    if not sys.argv[1:] or not scenarios.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    for scenario in sys.argv[1:]:
        with (
            tempfile.TemporaryDirectory() as os.environ["BENCH_SCRATCH"],
            dask.config.set(temporary_directory=os.environ["BENCH_SCRATCH"]),
        ):
            scenarios[scenario]()

"""k-means."""

from functools import partial
from types import SimpleNamespace

import numpy as np

import daskclust as dc

from . import data as sets
from .harness import Outcome, Workload

SIPU = ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "d31", "birch1", "birch2"]


def ours(data, X=None, kind="KMeans", seed=0, **options):
    model = getattr(dc, kind)(data.k, random_state=seed, **options).fit(data.X if X is None else X)
    return Outcome(model.cluster_centers_, model.n_passes_)


def scikit_learn(data, seed=0, **options):
    from sklearn.cluster import KMeans

    return Outcome(KMeans(data.k, random_state=seed, **options).fit(data.X).cluster_centers_)


def intelex(data, **options):
    from sklearnex.cluster import KMeans

    return KMeans(data.k, random_state=0, **options).fit(data.X).cluster_centers_


def faiss(data, init=None, assign=True, **options):
    import faiss

    model = faiss.Kmeans(data.X.shape[1], data.k, **options)
    model.train(data.X, init_centroids=init)
    if assign:
        model.assign(data.X)
    return model.centroids


def betula(data):
    from betula_cluster import Betula

    model = Betula(data.k, method="kmeans")
    model.fit_predict(data.X)
    return model.cluster_centers_


def superkmeans(data):
    from superkmeans import SuperKMeans

    model = SuperKMeans(data.k, data.X.shape[1])
    centres = model.train(data.X)
    model.assign_training_points(data.X, centres)
    return centres


def dask_ml(data):
    import dask.array as da
    import zarr
    from dask_ml.cluster import KMeans

    class Counting(zarr.storage.LocalStore):
        reads = 0

        async def get(self, key, *args, **options):
            Counting.reads += key == "c/0/0"
            return await super().get(key, *args, **options)

    array = da.from_zarr(zarr.open_array(Counting(data.path, read_only=True), mode="r"))
    return Outcome(KMeans(data.k, random_state=0).fit(array).cluster_centers_, Counting.reads)


def spark(data):
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
    session = SparkSession.builder.master("local[*]").config(map=settings | {"spark.driver.memory": "4g"}).getOrCreate()
    table = session.read.parquet(data.path)
    rows = VectorAssembler(inputCols=table.columns, outputCol="features").transform(table).select("features")
    return np.array(KMeans(k=data.k, seed=0).fit(rows).clusterCenters())


def lloyd(n, d, k, dtype):
    def steps(function):
        return lambda data: function(data, init=data.X[:k].copy(), n_init=1, max_iter=10, tol=0)

    contenders = {"daskclust": steps(ours), "scikit-learn": steps(scikit_learn), "scikit-learn-intelex": steps(intelex)}
    if dtype == "float32":
        contenders["faiss"] = lambda data: faiss(data, data.X[:k], False, niter=10, max_points_per_centroid=1 << 24)
    about = f"ten Lloyd steps from given centres, {n:,} x {d} {dtype}, k = {k}, overlapping blobs"
    return Workload(
        about, partial(sets.blobs, n, d, k, 3 / d**0.5, dtype=np.dtype(dtype)), contenders, sets.relative_cost
    )


def stored(write):
    data = sets.skewed()
    data.path = write(data.X)
    return data


def sipu():
    found = []
    for name in SIPU:
        X, truth = (np.loadtxt(sets.public(f"sipu/{name}.{part}.gz")) for part in ("data", "labels0"))
        planted = np.array([X[truth == label].mean(axis=0) for label in np.unique(truth)])
        found.append(SimpleNamespace(X=X, planted=planted, k=len(planted)))
    return found


def every_cluster_found(datasets, results):
    """Fränti's centroid index is 0: the found and the true centres are each other's nearest, one to one."""
    count = 0
    for data, fits in zip(datasets, results):
        for centres, _ in fits:
            gaps = np.linalg.norm(data.planted[:, None] - centres, axis=2)
            count += len(set(gaps.argmin(axis=0))) == len(set(gaps.argmin(axis=1))) == data.k
    return f"every cluster found in {count} of {5 * len(datasets)} runs"


def spambase(k):
    import pandas as pd

    return [SimpleNamespace(X=pd.read_csv(sets.public("spambase.csv.gz")).drop(columns="class").to_numpy(float), k=k)]


def photograph(k):
    from sklearn.datasets import load_sample_image

    return [SimpleNamespace(X=load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32), k=k)]


def median_cost(datasets, results):
    costs, reads = [sets.cost(datasets[0].X, fit.result) for fit in results[0]], [fit.reads for fit in results[0]]
    return f"median cost {np.median(costs):.6g}" + (f", at most {max(reads)} reads" if reads[0] else "")


def iris():
    from sklearn.datasets import load_iris

    return SimpleNamespace(X=load_iris().data, k=3)


def embeddings():
    """Unit vectors around 3,000 topics, whose variance falls off over the dimensions as a model's does."""
    data = sets.blobs(100_000, 384, 3000, spread=1)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(384, 384)))[0]
    X = data.X @ (rotation / np.arange(10, 394)[:, None] ** 0.5).astype(np.float32)
    return SimpleNamespace(X=X / np.linalg.norm(X, axis=1, keepdims=True), k=1024)


def plain_cost(data, centres):
    return f"cost {sets.cost(data.X, centres):.6g}"


FIVE_SEEDS = {
    name: lambda datasets, fit=fit: [[fit(data, seed=seed) for seed in range(5)] for data in datasets]
    for name, fit in {"daskclust": ours, "scikit-learn": scikit_learn}.items()
}
SHAPES = [(4_000_000, 4, 8), (2_000_000, 16, 32), (500_000, 64, 128), (128_000, 128, 1024), (50_000, 768, 256)]
WORKLOADS = {
    **{f"lloyd-{d}-{dtype}": lloyd(n, d, k, dtype) for dtype in ("float32", "float64") for n, d, k in SHAPES},
    "skewed": Workload(
        "the default fit, with labels, on 1M x 32 with 50 clusters of skewed sizes",
        sets.skewed,
        {"daskclust": ours, "scikit-learn": scikit_learn, "scikit-learn-intelex": intelex, "betula-cluster": betula},
        sets.relative_cost,
    ),
    "skewed-sampled": Workload(
        "the same, fitted on a sample and then assigned",
        sets.skewed,
        {"daskclust": partial(ours, kind="SampledKMeans"), "faiss": faiss},
        sets.relative_cost,
    ),
    "skewed-zarr": Workload(
        "the same from Zarr",
        partial(stored, lambda X: sets.write_zarr("skewed.zarr", X, (62_500, 32))),
        {"daskclust": lambda data: ours(data, data.path), "dask-ml": dask_ml},
        sets.relative_cost,
    ),
    "skewed-parquet": Workload(
        "the same from Parquet",
        partial(stored, lambda X: sets.write_parquet("skewed.parquet", X, 8)),
        {"daskclust": lambda data: ours(data, data.path), "Spark MLlib": spark},
        sets.relative_cost,
    ),
    "sipu": Workload("eleven public sets, five seeds each", sipu, FIVE_SEEDS, every_cluster_found),
    **{
        f"spambase-{k}": Workload(f"five seeds, k = {k}", partial(spambase, k), FIVE_SEEDS, median_cost)
        for k in (10, 50)
    },
    **{
        f"photograph-{k}": Workload(f"five seeds, k = {k}", partial(photograph, k), FIVE_SEEDS, median_cost)
        for k in (8, 64)
    },
    "iris": Workload(
        "k = 3", iris, {"daskclust": ours, "scikit-learn, n_init=10": partial(scikit_learn, n_init=10)}, plain_cost
    ),
    "embeddings": Workload(
        "100,000 x 384, k = 1024, with labels",
        embeddings,
        {
            "daskclust, four steps": partial(ours, init="k-means++", max_iter=4),
            "daskclust": ours,
            "superkmeans": superkmeans,
            "faiss": faiss,
        },
        plain_cost,
    ),
}

"""Ten Lloyd steps on many shapes, worst ratio first: python -m benchmarks.shapes.

Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first, if they are set.
"""

import time
import warnings

import numpy as np
import pandas as pd

from . import data as sets
from . import kmeans
from .harness import timed

# Rows, features, k, type, how far centres are spread, and whether rows are sorted by cluster.
SHAPES = [
    (3_000_000, 1, 5, "float64", 3, False),
    (3_000_000, 3, 2, "float32", 3, True),
    (2_000_000, 3, 256, "uint8", 5, False),
    (1_000_000, 7, 20, "int32", 2, True),
    (700_000, 12, 40, "float64", 1, False),
    (600_000, 50, 3, "float32", 0.1, False),
    (300_000, 50, 70, "float32", 0.3, False),
    (150_000, 100, 30, "float64", 0.2, True),
    (60_000, 20, 4096, "float32", 1, False),
    (100_000, 200, 100, "float32", 2, False),
    (100_000, 300, 12, "float32", 0.1, False),
    (25_000, 512, 2048, "float32", 0.3, False),
    (20_000, 1536, 40, "float32", 0.05, False),
    (10_000, 1536, 300, "float64", 1, True),
    (500, 10, 4, "float64", 1, False),
]


def compare(n, d, k, dtype, spread, is_sorted):
    data = sets.blobs(n, d, k, spread, dtype=np.float32 if dtype == "float32" else np.float64, seed=11)
    if "int" in dtype:
        data.X = np.clip(data.X * 6 + 128, 0, 255).astype(dtype)
    start = data.X[:k] + np.random.default_rng(0).normal(size=(k, d)) * 0.01
    data.X = data.X[np.argsort(data.truth)] if is_sorted else data.X
    seconds = {}
    for fit in (kmeans.ours, kmeans.scikit_learn, kmeans.intelex):
        time.sleep(0.3)  # The last contender's threads spin for a while.
        options = {"init": start, "n_init": 1, "max_iter": 10, "tol": 0}
        seconds[fit.__name__] = min(timed(lambda fit=fit, options=options: fit(data, **options))[0] for _ in range(2))
    ratio = min(seconds["scikit_learn"], seconds["intelex"]) / seconds["ours"]
    return {"rows": n, "features": d, "k": k, "type": dtype, "sorted": is_sorted, **seconds, "ratio": ratio}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(pd.DataFrame(compare(*shape) for shape in SHAPES).sort_values("ratio").round(4).to_string(index=False))

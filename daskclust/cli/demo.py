"""`daskclust demo`."""

import numpy as np

from .._estimators.persistence import load
from .._io.location import Location
from .._io.zarr_store import store_array
from ..datasets import make_blobs
from .fit import run_fit
from .results import MODEL
from .terminal import note, say

_ROWS, _FEATURES, _CLUSTERS = 1_000_000, 16, 12


def run_demo(out: str) -> None:
    folder = Location.of(out)
    data, results = folder / "blobs.zarr", folder / "run"
    shares = 1 / np.arange(1, _CLUSTERS + 1)
    rows, _, planted = make_blobs(
        _ROWS,
        _FEATURES,
        centers=_CLUSTERS,
        center_box=(-4, 4),
        weights=shares,
        chunks=62_500,
        random_state=0,
        return_centers=True,
    )
    note(f"Writing {_ROWS:,} rows from {_CLUSTERS} clusters of uneven size to {data}")
    store_array(rows, data, "daskclust demo")
    note("Starting a local Dask cluster. The first run also compiles the kernels.")
    run_fit(data, _CLUSTERS, results, seed=0, overwrite=True, scheduler="local")
    gaps = np.linalg.norm(planted[:, None] - load(results / MODEL).cluster_centers_, axis=2).min(axis=1)
    found = np.count_nonzero(gaps < 0.5)
    say(f"{found} of the {_CLUSTERS} planted centres were found. The largest error is {gaps.max():.3f}.")

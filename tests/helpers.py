import collections
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from zarr.storage import LocalStore

REFERENCE = Path(__file__).parent / "reference"


def blobs(n=3000, d=4, k=5, seed=0, spread=8.0, dtype=np.float64, shares=None):
    """Unit blobs: the rows, their labels and the planted centres."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(k, d)) * spread
    labels = rng.choice(k, n, p=None if shares is None else shares / np.sum(shares))
    return (centres[labels] + rng.normal(size=(n, d))).astype(dtype), labels, centres


def to_zarr(path, array, chunks, **options):
    zarr.create_array(Path(path), data=array, chunks=chunks, **options)
    return str(path)


def to_parquet(folder, frame, files=1, **options):
    folder.mkdir(parents=True, exist_ok=True)
    table = frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame, preserve_index=False)
    edges = np.linspace(0, len(table), files + 1).astype(int)
    for i in range(files):
        pq.write_table(table[edges[i] : edges[i + 1]], folder / f"part.{i}.parquet", **options)
    return str(folder)


def reference(topic):
    return json.loads((REFERENCE / f"{topic}.json").read_text())["data"]


def reference_data(name):
    """The features of a reference set, and its classes if it has any."""
    import pandas as pd

    frame = pd.read_csv(REFERENCE / f"{name}.csv")
    return frame.drop(columns="class", errors="ignore").to_numpy(float), frame.get("class")


class CountingStore(LocalStore):
    """Counts the reads of each chunk, and can fail them."""

    def __init__(self, root, read_only=True):
        super().__init__(root, read_only=read_only)
        self.counts = collections.Counter()
        self.before_read = lambda key: None

    def with_read_only(self, read_only=False):
        return self

    async def get(self, key, prototype=None, byte_range=None):
        if "c/" in key:
            self.before_read(key)
            self.counts[key] += 1
        return await super().get(key, prototype, byte_range)

    @property
    def reads(self):
        return max(self.counts.values(), default=0)


def counted(path, array, chunks):
    """A stored array, and the store that counts its reads."""
    store = CountingStore(to_zarr(path, array, chunks))
    return zarr.open_array(store, mode="r"), store


def run_cli(capsys, *arguments):
    """Return the exit status, standard output and standard error of a command."""
    from daskclust.cli import main

    status = 0
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        status = stop.code
    return status, *capsys.readouterr()

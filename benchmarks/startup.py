"""Time the start of a process, with and without compiled kernels on disk: python -m benchmarks.startup."""

import os
import subprocess
import sys
import tempfile

from . import data as sets
from .harness import timed


def main(scratch):
    def seconds(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/kernels"}
        return timed(
            lambda: subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
        )[0]

    store = sets.write_zarr("small.zarr", sets.blobs(100_000, 8, 5).X, (20_000, 8))
    fit = "-m", "daskclust", "fit", store, "-k", "5", "--out", f"{scratch}/run", "--overwrite"
    print(f"import daskclust        {seconds('-c', 'import daskclust'):6.2f} s")
    print(f"daskclust --help        {seconds('-m', 'daskclust', '--help'):6.2f} s")
    print(f"the first daskclust fit {seconds(*fit):6.2f} s")
    print(f"the next                {seconds(*fit):6.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["BENCH_SCRATCH"]:
        main(os.environ["BENCH_SCRATCH"])

"""Time daskclust beside its peers. Each contender runs in a process of its own, with all cores."""

import argparse
import fnmatch
import importlib
import json
import os
import subprocess
import sys
import tempfile
import warnings

from .harness import measure

SUITES = ("kmeans", "soft", "family", "judging", "sources")


def workloads():
    return {
        name: load
        for suite in SUITES
        for name, load in importlib.import_module(f".{suite}", __package__).WORKLOADS.items()
    }


def report(name, workload, environment, ours_only):
    print(f"\n{name}: {workload.about}", flush=True)
    ours = None
    for contender in list(workload.contenders)[: 1 if ours_only else None]:
        command = [sys.executable, "-m", __package__, "--child", name, contender]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            print(f"  {contender:<24} did not run: {done.stderr.strip().splitlines()[-1][:150]}")
            continue
        found = json.loads(done.stdout.splitlines()[-1])
        ours = ours or found["seconds"]
        reads = "" if found["reads"] is None else f"{found['reads']:.3g} reads"
        print(
            f"  {contender:<24}{found['seconds']:9.4f} s {found['seconds'] / ours:7.2f}x {reads:>10} "
            f"{found['memory'] / 2**20:7.0f} MiB  {found['quality']}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="workloads to run, such as 'lloyd*'")
    parser.add_argument("--list", action="store_true", help="name the workloads, and run none")
    parser.add_argument("--ours", action="store_true", help="leave out the peers")
    parser.add_argument("--data", default="", help="a folder with the public sets: sipu/ and spambase.csv.gz")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        warnings.simplefilter("ignore")
        print(json.dumps(measure(workloads()[options.child[0]], options.child[1])))
        return
    # These two, where set, hold OpenBLAS to older kernels and would handicap the peers.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    with tempfile.TemporaryDirectory() as scratch:
        environment |= {"BENCH_SCRATCH": scratch, "BENCH_DATA": options.data}
        for name, workload in workloads().items():
            if options.list:
                print(f"{name}: {workload.about}")
            elif any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
                report(name, workload, environment, options.ours)


if __name__ == "__main__":
    main()

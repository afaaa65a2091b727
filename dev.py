"""Set up `.venv` and run something in it. It needs only Python 3.11 or later.

python dev.py demo     cluster a small Zarr store on a local Dask cluster
python dev.py test     run the tests; other arguments go to pytest
python dev.py lint     run ruff, mypy and import-linter
python dev.py bench    time daskclust beside its peers; other arguments go to `python -m benchmarks`
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("DASKCLUST_VENV", ROOT / ".venv"))
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
TASKS = {  # The extra that each needs, and its commands.
    "demo": ("", [["daskclust", "demo"]]),
    "test": ("[test]", [["pytest", "-n", "2", "--dist", "loadgroup", "-rs"]]),
    "lint": ("[lint]", [["ruff", "check"], ["ruff", "format", "--check"], ["lint-imports"], ["mypy"]]),
    "bench": ("[bench]", [["python", "-m", "benchmarks"]]),
}


def install(extra: str) -> None:
    wanted = f"{ROOT}{extra}"
    stamp = VENV / hashlib.sha256(wanted.encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists():
        return
    print(f"Installing into {VENV}. This takes a minute or two.", flush=True)
    if not (BIN / "pip").exists():
        venv.create(VENV, with_pip=True)
    subprocess.run([BIN / "python", "-m", "pip", "install", "--quiet", "--editable", wanted], check=True)
    stamp.touch()


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    extra, commands = TASKS[task]
    try:
        install(extra)
        for program, *options in commands:
            subprocess.run([BIN / program, *options, *arguments], cwd=None if task == "demo" else ROOT, check=True)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])

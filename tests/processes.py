"""Real Dask processes on 127.0.0.1, which log and slow down their reads and writes so that faults can be timed."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
from conftest import free_port, is_listening, wait_until

PRELOAD = """
import os, time
from daskclust._io.outputs.zarr import ZarrSink
from daskclust._io import zarr_array

def watched(event, function):
    def call(*arguments):
        with open(os.environ["EVENTS"], "a") as log:
            print(event, file=log)
        time.sleep(0.04)
        return function(*arguments)
    return call

if zarr_array.ZarrArray.read.__name__ != "call":  # Dask imports a preload twice.
    zarr_array.ZarrArray.read = watched("read", zarr_array.ZarrArray.read)
    ZarrSink.store = watched("write", ZarrSink.store)
"""


class Processes:
    """Starts processes, and ends those that it started."""

    def __init__(self, folder):
        self.folder, self.started, self.environment = Path(folder), [], dict(os.environ)

    def start(self, *command, env=None, **options):
        log = self.folder / f"process-{len(self.started)}.log"
        with log.open("w") as output:
            options = {
                "stdout": output,
                "stderr": subprocess.STDOUT,
                "cwd": self.folder,
                "start_new_session": True,
            } | options
            process = subprocess.Popen(list(map(str, command)), env=self.environment | (env or {}), **options)
        process.log = log
        self.started.append(process)
        return process

    def listening(self):
        """The addresses that the processes, and their children, listen on."""
        live = [psutil.Process(process.pid) for process in self.started if process.poll() is None]
        family = live + [child for process in live for child in process.children(recursive=True)]
        return {each.laddr.ip for process in family for each in process.net_connections() if each.status == "LISTEN"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.started):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # Its own session, which holds only its children.
            process.wait()


class Cluster(Processes):
    def __init__(self, folder):
        super().__init__(folder)
        self.events = self.folder / "events"
        self.events.touch()
        (self.folder / "watch.py").write_text(PRELOAD)
        self.environment |= {"EVENTS": str(self.events), "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "10s"}

    def start_scheduler(self, protocol="tcp"):
        port = free_port()
        self.address = f"{protocol}://127.0.0.1:{port}"
        addresses = "--host", "127.0.0.1", "--port", port, "--dashboard-address", "127.0.0.1:0", "--no-dashboard"
        self.scheduler = self.start(sys.executable, "-m", "dask", "scheduler", "--protocol", protocol, *addresses)
        wait_until(lambda: is_listening(port))

    def worker(self, memory="0", watch=True, wait=True, prefix=(), env=None):
        """With no memory limit, a worker keeps no blocks."""
        addresses = self.address, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"
        options = "--no-nanny", "--nthreads", 1, "--memory-limit", memory, *["--preload", "watch.py"] * watch
        process = self.start(*prefix, sys.executable, "-m", "dask", "worker", *addresses, *options, env=env)
        if wait:
            wait_until(lambda: "Registered to" in process.log.read_text())
        return process

    def command(self, *arguments):
        return self.start(sys.executable, "-m", "daskclust", *arguments, env={"DASK_SCHEDULER_ADDRESS": self.address})

    def count(self, event):
        return self.events.read_text().split().count(event)

    def wait_for(self, event, count):
        wait_until(lambda: self.count(event) >= count)

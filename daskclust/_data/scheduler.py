"""Running task graphs on whichever scheduler is current."""

import itertools
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dask
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef
from dask.threaded import get as threaded_get

from .._core.progress import Advance
from .._core.statistic import merge_tree
from .._core.threads import thread_map
from .preflight import check_workers
from .reader import Part
from .source import Computed, Source

Graph = dict[Any, Any]
Work = Callable[[Any], Any]

_FAN_IN = 4  # A power of two, so that merge tasks follow the merge tree.
_ENOUGH_TASKS = 128
_TASK_BYTES = 1 << 30  # Losing a task with its worker costs about a second.
_HELD_BYTES = 32 << 20  # A task whose input comes from other tasks holds all of it at once.
_KEEP_SHARE = 0.2  # of the workers' memory. They spill at 0.6, and need room to work.
_KEEP_LOCALLY = 1 << 30


def current_get() -> Any:
    return get_scheduler() or threaded_get


def local_threads() -> int:
    if dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded"):
        return 1
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


class Scheduler:
    """The current Dask client, or else Dask's local scheduler. Data in memory stays in this process."""

    def __init__(self, source: Source, has_graph: bool = False) -> None:
        self._source = source
        self._get: Any = threaded_get
        self.client: Any = None
        if source.residence != "memory" or has_graph:
            self._get = current_get()
            owner = getattr(self._get, "__self__", None)
            if "distributed" in sys.modules and isinstance(owner, sys.modules["distributed"].Client):
                self.client = owner

    def check(self, outputs: Sequence[Any] = ()) -> None:
        """Make sure that the workers can do the job."""
        if self.client:
            check_workers(self.client, outputs or self._source.landmarks())

    def _workers(self) -> list[dict[str, Any]]:
        return list(self.client.scheduler_info(n_workers=-1)["workers"].values())

    def can_keep(self, nbytes: int) -> bool:
        """Whether decoded blocks of this size can stay in memory between passes."""
        share = dask.config.get("daskclust.keep-share", _KEEP_SHARE)
        if self.client:
            return bool(nbytes <= share * sum(worker["memory_limit"] or 0 for worker in self._workers()))
        if self._get not in (threaded_get, dask.get):
            return False  # A pool of processes would be sent the blocks again for every pass.
        if nbytes > _KEEP_LOCALLY or not share:
            return False
        if nbytes < 64 << 20:  # Not worth the import below.
            return True
        from distributed.system import MEMORY_LIMIT

        return bool(nbytes <= share * MEMORY_LIMIT)

    def groups(self, parts: list[Part]) -> list[list[Part]]:
        """Share out the parts in runs of a power of two, which are subtrees of the merge tree."""
        source = self._source
        threads = sum(worker["nthreads"] for worker in self._workers()) if self.client else local_threads()
        if source.chunks is None or not parts:
            return [[part] for part in parts]
        part_bytes, threads = max(source.nbytes // len(parts), 1), max(threads, 1)
        # Short tasks end together, and each costs the scheduler some milliseconds. Reads overlap only within a task.
        n_tasks = max(min(source.nbytes // _HELD_BYTES, _ENOUGH_TASKS, 16 * threads), 2 * threads)
        size = len(parts) // (threads if source.decoder.remote else n_tasks)
        size = min(size, (_HELD_BYTES if any(_references(parts[0])) else _TASK_BYTES) // part_bytes)
        if not self.client and source.residence == "memory":
            size = min(size, len(parts) // (8 * threads))  # Here a task costs next to nothing.
        size = 1 << (max(size, 1).bit_length() - 1)
        return [parts[start : start + size] for start in range(0, len(parts), size)]

    # Each of the next three calls `function` once for each item: a list of parts, or something that `hold` returned.

    def map(self, title: str, function: Work, items: list[Any], graph: Graph, advance: Advance) -> list[Any]:
        """Return the results."""
        if self._is_here(items, graph):
            return _map_here(function, items, advance)
        tasks = _tasks(title, function, items)
        results = self._run(graph | tasks, list(tasks), list(tasks), advance)
        return list(self.client.gather(results)) if self.client else results

    def hold(self, title: str, function: Work, items: list[Any], graph: Graph, advance: Advance) -> list[Any]:
        """Return handles on the results, which stay where they were made."""
        if not self.client:
            return self.map(title, function, items, graph, advance)
        tasks = _tasks(title, function, items)
        return list(self.client.get(graph | tasks, list(tasks), sync=False))

    def reduce(self, title: str, function: Work, merge: Any, items: list[Any], graph: Graph, advance: Advance) -> Any:
        """Return the results, merged."""
        if self._is_here(items, graph):
            return merge_tree(merge, _map_here(function, items, advance))
        tasks = _tasks(title, function, items)
        leaves = list(tasks)
        root = add_merges(tasks, merge)
        (result,) = self._run(graph | tasks, [root], leaves, advance)
        return result.result() if self.client else result

    def _is_here(self, items: list[Any], graph: Graph) -> bool:
        """Whether the rows are in this process already, so that plain threads serve best."""
        if not items or (self._source.residence == "memory" and not graph):
            return True
        return not self.client and not isinstance(items[0], list)

    def _run(self, graph: Graph, keys: list[Any], watch: list[Any], advance: Advance) -> list[Any]:
        """Compute `keys`, to values or finished futures. Progress is the share of `watch` that is done."""
        if self.client:
            return self._run_on_cluster(graph, keys, watch, advance)
        waiting = set(watch)

        def finished(key: Any, *_: Any) -> None:
            waiting.discard(key)
            advance(1 - len(waiting) / len(watch))

        # With a pool of our own, no task is still running when an error reaches the caller.
        with ThreadPoolExecutor(local_threads()) as pool:
            own = {"pool": pool} if self._get is threaded_get and not dask.config.get("pool", None) else {}
            return list(self._get(graph, keys, callbacks=[*Callback.active, (None, None, None, finished, None)], **own))

    def _run_on_cluster(self, graph: Graph, keys: list[Any], watch: list[Any], advance: Advance) -> list[Any]:
        from distributed import as_completed

        wanted, needed = list(dict.fromkeys(watch + keys)), set(keys)
        futures = dict(zip(wanted, self.client.get(graph, wanted, sync=False)))
        try:
            for done, future in enumerate(as_completed(futures.values()), 1):
                if future.status in ("error", "cancelled"):
                    future.result()
                if future.key not in needed:
                    futures.pop(future.key).release()  # Workers can free a partial result once it is merged.
                advance(done / len(wanted))
        except BaseException:
            if self.client.status == "running":
                self.client.cancel(list(futures.values()))
            raise
        return [futures[key] for key in keys]


def _map_here(function: Work, items: list[Any], advance: Advance) -> list[Any]:
    done = itertools.count(1)

    def work(item: Any) -> Any:
        result = function(item)
        advance(next(done) / len(items))
        return result

    return thread_map(work, items)


def add_merges(tasks: Graph, merge: Any) -> Any:
    """Add the tasks that merge the results of `tasks`, and return the key of the last."""
    level, name = list(tasks), task_name("merge")
    while len(level) > 1:
        runs = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
        level = [(name, len(tasks) + i) for i in range(len(runs))]
        tasks |= {key: Task(key, _merge, merge, *map(TaskRef, run)) for key, run in zip(level, runs)}
    return level[0]


def _merge(merge: Any, *results: Any) -> Any:
    return merge_tree(merge, results)


def task_name(title: str) -> str:
    """A name that Dask's dashboard shows as `daskclust-title`, and that no other pass shares."""
    return f"daskclust-{title.replace('+', '-')}-{uuid.uuid4().hex}"


def _tasks(title: str, function: Work, items: list[Any]) -> Graph:
    name = task_name(title)

    def task(key: Any, item: Any) -> Any:
        if not isinstance(item, list):
            return Task(key, function, item)
        references = [TaskRef(reference.key) for part in item for reference in _references(part)]
        return Task(key, _Call(function, item), *references)

    return {(name, i): task((name, i), item) for i, item in enumerate(items)}


def _references(part: Part) -> Iterator[Computed]:
    return (value for value in (part.payload, *part.extras.values()) if isinstance(value, Computed))


class _Call:
    def __init__(self, function: Callable[[list[Part]], Any], parts: list[Part]) -> None:
        self._function, self._parts = function, parts

    def __repr__(self) -> str:  # Workers log this when a task fails.
        return f"<{len(self._parts)} parts>"

    def __call__(self, *computed: Any) -> Any:
        values = iter(computed)

        def fill(value: Any) -> Any:
            return next(values) if isinstance(value, Computed) else value

        return self._function(
            [Part(*part[:2], fill(part.payload), {k: fill(v) for k, v in part.extras.items()}) for part in self._parts]
        )

"""Running task graphs on whichever scheduler is current."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

import dask
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, TaskRef
from dask.threaded import get as threaded_get

from .._core.block import spans
from .._core.progress import Advance
from .._core.statistic import merge_tree
from .._core.threads import thread_map, threads
from .._io.formats import instance_of
from .._io.source import Source
from .preflight import check_workers, cluster_faults
from .reader import Part
from .tasks import Graph, TaskPayload, Work, merge_tasks, part_tasks, references, task_name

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

    def __init__(self, is_in_memory: bool) -> None:
        self._is_in_memory = is_in_memory
        self._get: Any = threaded_get if is_in_memory else current_get()
        owner = getattr(self._get, "__self__", None)
        self.client: Any = owner if instance_of("distributed", "Client")(owner) else None

    @contextmanager
    def running(self) -> Iterator[None]:
        with threads(local_threads()), cluster_faults() if self.client else nullcontext():
            yield

    def check(self, locations: Sequence[Any]) -> None:
        """Make sure that the workers can do the job, and see some files."""
        if self.client:
            check_workers(self.client, locations)

    def _workers(self) -> list[dict[str, Any]]:
        return list(self.client.scheduler_info(n_workers=-1)["workers"].values())

    def _threads(self) -> int:
        return sum(worker["nthreads"] for worker in self._workers()) if self.client else local_threads()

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

    def groups(self, source: Source, parts: list[Part]) -> list[list[Part]]:
        """Share out the parts in runs of a power of two, which are subtrees of the merge tree."""
        if source.chunks is None or not parts:
            return [[part] for part in parts]
        part_bytes = max(source.nbytes // len(parts), 1)
        holds_its_parts = any(references(parts[0]))  # Dask computes all of a task's inputs before it starts.
        fit_in_a_task = (_HELD_BYTES if holds_its_parts else _TASK_BYTES) // part_bytes
        keep_threads_busy = len(parts) // self._fewest_tasks(source)
        size = max(min(fit_in_a_task, keep_threads_busy), 1)
        power_of_two = 1 << (size.bit_length() - 1)
        return [parts[span] for span in spans(len(parts), power_of_two)]

    def _fewest_tasks(self, source: Source) -> int:
        threads = max(self._threads(), 1)
        if source.decoder.remote:  # Reads overlap only within a task.
            return threads
        # Short tasks end together, but each costs Dask's scheduler some milliseconds.
        worth_scheduling = min(source.nbytes // _HELD_BYTES, _ENOUGH_TASKS, 16 * threads)
        return max(worth_scheduling, (8 if self._is_in_memory else 2) * threads)

    # Each of the next three calls `function` once for each item: a list of parts, or something that `hold` returned.

    def map(self, title: str, function: Work, items: list[Any], graph: Graph, advance: Advance) -> list[Any]:
        """Return the results."""
        if self._is_here(items):
            return _map_here(function, items, advance)
        payload, held = self._payload(items, TaskPayload(function))
        tasks = part_tasks(title, payload, items)
        results = self._run(graph | held | tasks, list(tasks), list(tasks), advance)
        return list(self.client.gather(results)) if self.client else results

    def hold(self, title: str, function: Work, items: list[Any], graph: Graph, advance: Advance) -> list[Any]:
        """Return handles on the results, which stay where they were made."""
        if not self.client:
            return self.map(title, function, items, graph, advance)
        tasks = part_tasks(title, TaskPayload(function), items)
        return self._submit(graph | tasks, list(tasks))

    def reduce(self, title: str, function: Work, merge: Any, items: list[Any], graph: Graph, advance: Advance) -> Any:
        """Return the results, merged."""
        if self._is_here(items):
            return merge_tree(merge, _map_here(function, items, advance))
        payload, held = self._payload(items, TaskPayload(function, merge))
        tasks = part_tasks(title, payload, items)
        merges, root = merge_tasks(payload, list(tasks))
        (result,) = self._run(graph | held | tasks | merges, [root], list(tasks), advance)
        return result.result() if self.client else result

    def _payload(self, items: list[Any], payload: TaskPayload) -> tuple[Any, Graph]:
        """Return what tasks are given. As an input, it reaches each worker once, and is freed when the pass ends."""
        # Dask spreads out many tasks that have a common input, but would put a few all on one worker.
        if not self.client or len(items) <= 2 * self._threads():
            return payload, {}
        name = task_name("model")
        return TaskRef(name), {name: DataNode(name, payload)}

    def _is_here(self, items: list[Any]) -> bool:
        """Whether the rows are in this process already, so that plain threads serve best."""
        if not items or self._is_in_memory:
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

    def _submit(self, graph: Graph, keys: list[Any]) -> list[Any]:
        # Dask would hash a plain dict, and for that pickle every task several times.
        layered = HighLevelGraph.from_collections(task_name("pass"), graph)
        return list(self.client.get(layered, keys, sync=False))

    def _run_on_cluster(self, graph: Graph, keys: list[Any], watch: list[Any], advance: Advance) -> list[Any]:
        from distributed import as_completed

        wanted, needed = list(dict.fromkeys(watch + keys)), set(keys)
        futures = dict(zip(wanted, self._submit(graph, wanted)))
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

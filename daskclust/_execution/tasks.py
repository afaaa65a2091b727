"""The Dask tasks of a pass: one for each run of parts, and a tree that merges their results."""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from dask.task_spec import Task, TaskRef

from .._core.statistic import merge_tree
from .reader import Part

Graph = dict[Any, Any]
Work = Callable[[Any], Any]

_FAN_IN = 4  # A power of two, so that merge tasks follow the merge tree.


class Computed(NamedTuple):
    """Stands for the value of a key in a Dask graph."""

    key: Any


def task_name(title: str) -> str:
    """A name that Dask's dashboard shows as `daskclust-title`, and that no other pass shares."""
    return f"daskclust-{title.replace('+', '-')}-{uuid.uuid4().hex}"


@dataclass(frozen=True, repr=False)  # Workers log the arguments of a task that fails, and these hold credentials.
class TaskPayload:
    """What the tasks of a pass run: `function` on their parts, and `merge` on two results."""

    function: Any = None
    merge: Any = None


def part_tasks(title: str, payload: Any, items: list[Any]) -> Graph:
    """Return a task for each item: a list of parts, or the future of some kept ones. `payload` may be a reference."""
    name = task_name(title)

    def task(key: Any, item: Any) -> Any:
        if not isinstance(item, list):
            return Task(key, _on_kept, payload, item)
        inputs = [TaskRef(reference.key) for part in item for reference in references(part)]
        return Task(key, _OnParts(item), payload, *inputs)

    return {(name, i): task((name, i), item) for i, item in enumerate(items)}


def merge_tasks(payload: Any, leaves: list[Any]) -> tuple[Graph, Any]:
    """Return the tasks that merge some results, and the key of the last."""
    level, name, tasks = leaves, task_name("merge"), Graph()
    while len(level) > 1:
        runs = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
        level = [(name, len(tasks) + i) for i in range(len(runs))]
        tasks |= {key: Task(key, _merge, payload, *map(TaskRef, run)) for key, run in zip(level, runs)}
    return tasks, level[0]


def references(part: Part) -> Iterator[Computed]:
    """Yield what a part needs from other tasks."""
    return (value for value in (part.payload, *part.extras.values()) if isinstance(value, Computed))


def _merge(payload: TaskPayload, *results: Any) -> Any:
    return merge_tree(payload.merge, results)


def _on_kept(payload: TaskPayload, kept: Any) -> Any:
    return payload.function(kept)


class _OnParts:
    def __init__(self, parts: list[Part]) -> None:
        self._parts = parts

    def __repr__(self) -> str:
        return f"<{len(self._parts)} parts>"

    def __call__(self, payload: TaskPayload, *computed: Any) -> Any:
        values = iter(computed)

        def fill(value: Any) -> Any:
            return next(values) if isinstance(value, Computed) else value

        return payload.function(
            [Part(*part[:2], fill(part.payload), {k: fill(v) for k, v in part.extras.items()}) for part in self._parts]
        )

"""Running one contender on one workload, and measuring it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import psutil


class Outcome(NamedTuple):
    result: Any  # what the workload's judge is given
    reads: float | None = None


@dataclass(frozen=True)
class Workload:
    """The first contender is ours. The others are timed against it."""

    about: str
    prepare: Callable[[], Any]
    contenders: dict[str, Callable[[Any], Any]]
    judge: Callable[[Any, Any], str]  # recomputes the quality from the data and the result


class PeakMemory:
    """The most resident memory that this process, and each child, had while the context was open."""

    def __init__(self):
        self._process, self._stop = psutil.Process(), threading.Event()
        self.own = self._process.memory_info().rss
        self.child = 0

    def _watch(self):
        children = self._process.children(recursive=True)
        while not self._stop.wait(0.01):
            self.own = max(self.own, self._process.memory_info().rss)
            self.child = max([self.child, *(child.memory_info().rss for child in children if child.is_running())])

    def __enter__(self):
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def measure(workload, name):
    """Return the best of up to five runs after a first one. A run of over 10 s is not repeated."""
    data, contender = workload.prepare(), workload.contenders[name]
    with PeakMemory() as memory:
        seconds, outcome = timed(contender, data)
    spent, repeats = 0, 0
    while seconds < 10 and (repeats == 0 or spent < 3) and repeats < (5 if seconds > 0.02 else 50):
        again, outcome = timed(contender, data)
        seconds, spent, repeats = min(seconds, again), spent + again, repeats + 1
    result, reads = outcome if isinstance(outcome, Outcome) else (outcome, None)
    return {"seconds": seconds, "reads": reads, "memory": memory.own, "quality": workload.judge(data, result)}

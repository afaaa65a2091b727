"""Threads for rows that are already in this process, where a scheduler's overhead would outweigh the work."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_POOL: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let `thread_map` use `count` threads, the caller's included. They start only when there is work to share."""
    with ThreadPoolExecutor(max(count - 1, 1), "daskclust") as pool:
        token = _POOL.set((pool, count))
        try:
            yield
        finally:
            _POOL.reset(token)


def thread_map(function: Callable[[T], R], items: Sequence[T], nested: bool = False) -> list[R]:
    """Map in order. Calls from within `function` run serially, or if `nested`, on the threads that are idle."""
    current = _POOL.get()
    if current is None or min(current[1], len(items)) <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(range(len(items)))[::-1]

    def work() -> None:
        token = _POOL.set(current if nested else None)
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(items[index])
        finally:
            _POOL.reset(token)
            waiting.clear()  # After an error or Ctrl-C, the other threads stop too.

    helpers = [current[0].submit(work) for _ in range(min(current[1], len(items)) - 1)]
    try:
        work()
    finally:
        started = [future for future in helpers if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return results

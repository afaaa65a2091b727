"""Statistics, the tree that merges their results, and the generators that ask for them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any, Generic, TypeVar

import numpy as np

from .._kernels.jit import Array
from .block import Block
from .errors import DataError

R = TypeVar("R")


Accumulate = Callable[[R | None, Block], R | None]


class Statistic(ABC, Generic[R]):
    """An immutable value that summarises rows. Its result does not grow with their number.

    It defines `compute`, or else `accumulate` to add to a task's total in place.
    """

    @property
    def title(self) -> str:
        """What progress bars and Dask's dashboard call it."""
        return type(self).__name__.lower()

    def compute(self, block: Block) -> R:
        """Summarise a block. The result must hold no view of it."""
        raise NotImplementedError

    def accumulate(self, total: R | None, block: Block) -> R:
        """Add a block to the result of those before it, which belongs to the caller and may be changed."""
        return self.compute(block) if total is None else self.merge(total, self.compute(block))

    def start(self) -> Accumulate[R]:
        """Return `accumulate` for one pass. What a pass learns as it goes, to save work, lives in that function."""
        return self.accumulate

    @abstractmethod
    def merge(self, a: R, b: R) -> R:
        """Join the results of earlier and later rows, associatively, changing neither."""

    def finish(self, merged: R) -> Any:
        """Turn the result for all rows into what the algorithm is sent."""
        return merged


class Summed(Statistic[Array]):
    """A statistic whose results are arrays that add up."""

    def accumulate(self, total: Array | None, block: Block) -> Array:
        return self.compute(block) if total is None else np.add(total, self.compute(block), out=total)

    def merge(self, a: Array, b: Array) -> Array:
        return a + b


# An algorithm yields a statistic and is sent its result for all rows, or yields a list of jobs and is sent their
# outcomes. It finally returns what it has found.
Algorithm = Generator[Statistic[Any] | list[Any], Any, R]


def merge_optional(statistic: Statistic[R], a: R | None, b: R | None) -> R | None:
    """Merge results that are None where there was no row."""
    if a is None or b is None:
        return b if a is None else a
    return statistic.merge(a, b)


def merge_tree(merge: Callable[[R, R], R], leaves: Iterable[R]) -> R:
    """Merge neighbours pairwise, holding only a logarithmic number of results.

    Any run of 2^j leaves that starts at a multiple of 2^j is a subtree. Tasks take such runs, so how the work
    is shared out changes no bit of the result.
    """
    stack: list[R] = []
    for count, result in enumerate(leaves, 1):
        while count % 2 == 0:
            result, count = merge(stack.pop(), result), count // 2
        stack.append(result)
    result = stack.pop()
    while stack:
        result = merge(stack.pop(), result)
    return result


@dataclass(frozen=True, eq=False)
class Bundle(Statistic[list[Any]]):
    """Several statistics from one read."""

    members: Sequence[Statistic[Any]]

    @property
    def title(self) -> str:
        return "+".join(dict.fromkeys(member.title for member in self.members))

    def start(self) -> Accumulate[list[Any]]:
        adders = [member.start() for member in self.members]
        return lambda totals, block: [add(total, block) for add, total in zip(adders, totals or repeat(None))]

    def merge(self, a: list[Any], b: list[Any]) -> list[Any]:
        return [member.merge(*pair) for member, *pair in zip(self.members, a, b)]

    def finish(self, merged: list[Any]) -> list[Any]:
        return [member.finish(result) for member, result in zip(self.members, merged)]


@dataclass(frozen=True, eq=False)
class Mapped(Statistic[Any]):
    """A statistic of what `prepare` makes of each block. That may leave rows out."""

    prepare: Callable[[Block], Block]
    inner: Statistic[Any]

    @property
    def title(self) -> str:
        return self.inner.title

    def start(self) -> Accumulate[Any]:
        add = self.inner.start()
        return lambda total, block: add(total, prepared) if len(prepared := self.prepare(block)) else total

    def merge(self, a: Any, b: Any) -> Any:
        return merge_optional(self.inner, a, b)

    def finish(self, merged: Any) -> Any:
        if merged is None:
            raise DataError("No row has both a label and all its features.")
        return self.inner.finish(merged)


def together(algorithms: Iterable[Algorithm[R]]) -> Algorithm[list[R]]:
    """Run algorithms side by side. Their jobs go first, so that each read serves all that are not yet done."""
    running = list(algorithms)
    found: list[Any] = [None] * len(running)
    answers: dict[int, Any] = dict.fromkeys(range(len(running)))
    requests: dict[int, Any] = {}
    while True:
        for index, result in answers.items():
            try:
                requests[index] = running[index].send(result)
            except StopIteration as stop:
                found[index] = stop.value
        if jobs := {index: requests.pop(index) for index in sorted(requests) if isinstance(requests[index], list)}:
            outcomes = iter((yield [job for each in jobs.values() for job in each]))
            answers = {index: list(islice(outcomes, len(each))) for index, each in jobs.items()}
        elif order := sorted(requests):
            wanted = [requests.pop(index) for index in order]
            answers = dict(zip(order, (yield Bundle(wanted)) if len(wanted) > 1 else [(yield wanted[0])]))
        else:
            return found


def answer(algorithm: Algorithm[R], read: Callable[[Statistic[Any]], Any], run_jobs: Callable[[list[Any]], Any]) -> R:
    """Run an algorithm to its end."""
    result = None
    while True:
        try:
            request = algorithm.send(result)
        except StopIteration as stop:
            return stop.value
        result = run_jobs(request) if isinstance(request, list) else read(request)


def intercepted(algorithm: Algorithm[R], read: Callable[[Any], Algorithm[Any]]) -> Algorithm[R]:
    """Run an algorithm, with each statistic that it asks for answered by way of `read`."""
    result = None
    while True:
        try:
            request = algorithm.send(result)
        except StopIteration as stop:
            return stop.value
        result = (yield request) if isinstance(request, list) else (yield from read(request))


def mapped(prepare: Callable[[Block], Block], algorithm: Algorithm[R]) -> Algorithm[R]:
    """Run an algorithm on what `prepare` makes of each block."""
    return intercepted(algorithm, lambda statistic: ask(Mapped(prepare, statistic)))


def ask(statistic: Statistic[Any]) -> Algorithm[Any]:
    """The algorithm of one read."""
    return (yield statistic)

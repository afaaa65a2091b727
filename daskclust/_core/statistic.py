"""Statistics, the tree that merges their results, and the generators that ask for them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .._kernels.jit import Array
from .block import Block

R = TypeVar("R")


class Statistic(ABC, Generic[R]):
    """A small frozen value that summarises rows. Its result does not grow with their number."""

    @property
    def title(self) -> str:
        """What progress bars and Dask's dashboard call it."""
        return type(self).__name__.lower()

    @abstractmethod
    def compute(self, block: Block) -> R:
        """Summarise a block. The result must hold no view of it."""

    @abstractmethod
    def merge(self, a: R, b: R) -> R:
        """Join the results of earlier and later rows, associatively, changing neither."""

    def finish(self, merged: R) -> Any:
        """Turn the result for all rows into what the algorithm is sent."""
        return merged


class Summed(Statistic[Array]):
    """A statistic whose results are arrays that add up."""

    def merge(self, a: Array, b: Array) -> Array:
        return a + b


# An algorithm yields a statistic, is sent its result for all rows, and finally returns a record.
Algorithm = Generator[Statistic[Any], Any, R]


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

    def compute(self, block: Block) -> list[Any]:
        return [member.compute(block) for member in self.members]

    def merge(self, a: list[Any], b: list[Any]) -> list[Any]:
        return [member.merge(*pair) for member, *pair in zip(self.members, a, b)]

    def finish(self, merged: list[Any]) -> list[Any]:
        return [member.finish(result) for member, result in zip(self.members, merged)]


def together(algorithms: Iterable[Algorithm[R]]) -> Algorithm[list[R]]:
    """Run algorithms side by side, so that each read serves all that are not yet done."""
    running = dict(enumerate(algorithms))
    records: list[Any] = [None] * len(running)
    results: list[Any] = [None] * len(running)
    while True:
        wanted = []
        for (index, algorithm), result in zip(list(running.items()), results):
            try:
                wanted.append(algorithm.send(result))
            except StopIteration as stop:
                records[index] = stop.value
                del running[index]
        if not wanted:
            return records
        results = (yield Bundle(wanted)) if len(wanted) > 1 else [(yield wanted[0])]


def answer(algorithm: Algorithm[R], evaluate: Callable[[Statistic[Any]], Any]) -> R:
    """Run an algorithm to its end, with `evaluate` supplying each result."""
    result = None
    while True:
        try:
            statistic = algorithm.send(result)
        except StopIteration as stop:
            return stop.value
        result = evaluate(statistic)


def wrapped(wrap: Callable[[Any], Statistic[Any]], algorithm: Algorithm[R]) -> Algorithm[R]:
    """Run an algorithm, with each statistic that it asks for passed through `wrap`."""
    result = None
    while True:
        try:
            statistic = algorithm.send(result)
        except StopIteration as stop:
            return stop.value
        result = yield wrap(statistic)


def ask(statistic: Statistic[Any]) -> Algorithm[Any]:
    """The algorithm of one read."""
    return (yield statistic)

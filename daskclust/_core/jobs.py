"""Work on a sample. An algorithm yields it as jobs, as it yields passes, and the driver decides how they are run."""

import time
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, Generic, NamedTuple

import numpy as np

from .archive import record
from .block import Block
from .statistic import Algorithm, R, Statistic, answer, merge_tree
from .threads import thread_map

_WORK_PER_PIECE = 1 << 24  # Multiply-adds that outweigh handing a piece to another thread.


@record
class Outcome(NamedTuple):
    value: Any  # or the `ValueError` that the job raised, which is its algorithm's to handle
    rng_state: Any
    seconds: float


class Job(Generic[R]):
    """`result = yield from Job(function, *arguments)` has the driver call a function, which must change no argument.

    With `rng`, the function's last argument is a generator in that one's state, and `rng` goes on from where it ends.
    So a result that is replayed from a checkpoint leaves the same random numbers to come.
    """

    def __init__(self, function: Callable[..., R], *arguments: Any, rng: np.random.Generator | None = None) -> None:
        self.title = function.__name__.strip("_").replace("_", " ")
        self.key, self._rng = (function, arguments, rng and rng.bit_generator.state), rng

    def run(self) -> Outcome:
        (function, arguments, state), began, rng = self.key, time.monotonic(), None
        if state:
            rng = np.random.default_rng(0)
            rng.bit_generator.state = state
        try:
            value: Any = function(*arguments, rng) if rng else function(*arguments)
        except ValueError as error:
            value = error
        return Outcome(value, rng and rng.bit_generator.state, time.monotonic() - began)

    def __iter__(self) -> Generator[list["Job[Any]"], Any, R]:
        ((value, state, _),) = yield [self]
        if isinstance(value, ValueError):
            raise value
        if self._rng:
            self._rng.bit_generator.state = state
        return value


def on_sample(
    sample: Block, n_points: int, algorithm: Callable[..., Algorithm[R]], *arguments: Any, rng: Any = None
) -> Algorithm[R]:
    """Run `algorithm(*arguments)` as one job, with a sample for its dataset. It keeps about `n_points` centres."""
    job = Job(_solving, sample, n_points, algorithm, *arguments, rng=rng)
    job.title = algorithm.__name__.strip("_").replace("_", " ")
    return (yield from job)


def _solving(sample: Block, n_points: int, algorithm: Callable[..., Algorithm[R]], *arguments: Any) -> R:
    return solve(algorithm(*arguments), sample, n_points)


def run_jobs(jobs: list[Job[Any]], run: Callable[[Job[Any]], Outcome] = Job.run) -> list[Outcome]:
    """Run jobs side by side, and one that is listed twice only once. Threads that are left over help with them."""
    distinct = list(dict.fromkeys(jobs))
    outcomes = dict(zip(distinct, thread_map(run, distinct, nested=True)))
    return [outcomes[job] for job in jobs]


def pieces(block: Block, n_points: int) -> list[Block]:
    """Split rows that will be compared with `n_points` points. The split does not depend on the threads."""
    n, d = block.values.shape
    count = min(n * (d + 4) * (n_points + 16) // _WORK_PER_PIECE, n // 1024, 16)
    if count < 2:
        return [block]
    return block.split(-(-n // (1 << (count.bit_length() - 1))))


def evaluate(statistic: Statistic[Any], blocks: list[Block]) -> Any:
    if len(blocks) == 1:  # On small data, this is most of a step's time.
        return statistic.finish(statistic.start()(None, blocks[0]))
    return statistic.finish(merge_tree(statistic.merge, thread_map(partial(statistic.start(), None), blocks)))


def solve(algorithm: Algorithm[R], block: Block, n_points: int) -> R:
    """Within a job, run an algorithm that keeps about `n_points` centres on the rows of one block."""
    blocks = pieces(block, n_points)
    return answer(algorithm, lambda statistic: evaluate(statistic, blocks), run_jobs)

"""Running algorithms on a sample in memory."""

from typing import Any

from .block import Block
from .statistic import Algorithm, R, Statistic, answer, merge_tree
from .threads import thread_map

_WORK_PER_PIECE = 1 << 24  # Multiply-adds that outweigh handing a piece to another thread.


def pieces(block: Block, n_points: int) -> list[Block]:
    """Split rows that will be compared with `n_points` points. The split does not depend on the threads."""
    n, d = block.values.shape
    count = min(n * (d + 4) * (n_points + 16) // _WORK_PER_PIECE, n // 1024, 16)
    if count < 2:
        return [block]
    size = -(-n // (1 << (count.bit_length() - 1)))
    return [block[start : start + size] for start in range(0, n, size)]


def evaluate(statistic: Statistic[Any], blocks: list[Block]) -> Any:
    return statistic.finish(merge_tree(statistic.merge, thread_map(statistic.compute, blocks)))


def solve(algorithm: Algorithm[R], block: Block, n_points: int) -> R:
    """Run an algorithm that keeps about `n_points` centres on the rows of one block."""
    blocks = pieces(block, n_points)
    return answer(algorithm, lambda statistic: evaluate(statistic, blocks))

"""Random numbers that depend only on a seed and a row's number in the whole input."""

import numpy as np

from .jit import Array, frozen, kernel


def uniform(seed: int, rows: range | Array) -> Array:
    """Return a number in (0, 1) for each row: that row's output of the SplitMix64 generator."""
    out = np.empty(len(rows))
    first, listed = (rows.start, np.empty(0, np.int64)) if isinstance(rows, range) else (0, rows)
    _uniform(np.uint64(seed), first, frozen(listed), out)
    return out


@kernel
def _uniform(seed: np.uint64, first: int, listed: Array, out: Array) -> None:
    for i in range(len(out)):
        z = seed + np.uint64(listed[i] if len(listed) else first + i) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        out[i] = (np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


def pick_within(labels: Array, scores: Array, draws: Array) -> Array:
    """Draw one row from each cluster, in proportion to `scores`. A cluster whose scores are all 0 gets -1."""
    return _pick_within(labels, scores, np.bincount(labels, scores, len(draws)) * draws)


@kernel
def _pick_within(labels: Array, scores: Array, left: Array) -> Array:
    picked = np.empty(len(left), np.int64)
    for j in range(len(left)):
        picked[j] = -1
    for i in range(len(labels)):
        if left[labels[i]] > 0 and scores[i] > 0:
            picked[labels[i]] = i
            left[labels[i]] -= scores[i]
    return picked

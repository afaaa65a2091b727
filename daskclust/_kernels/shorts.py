"""Scoring a tile in 16-bit integers, which x86 multiplies at twice the rate of float32 and four times float64's.

A lane holds two features where the rows are float32, and four where they are float64. With x and c rounded to x' and
c', |x.c - x'.c'| <= |x| |c - c'| + |x - x'| |c'|. The caller compares again whatever is that close to the best.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .integer import HAS_SHORT_DOT, shift_in
from .jit import Array, inline
from .metric import Dot, KernelMetric, ShortDot
from .simd import load, sqrt, store, width
from .tile import Points, score_tile

_LENGTH = 32_000  # of a rounded vector. Its features then fit in 16 bits, and its products in 32.


class Shorts(NamedTuple):
    words: Array  # `Points.packed`, rounded, and viewed as the rows' type. Empty if rounding would not pay.
    step: float  # what one unit of a rounded point stands for
    error: float  # the most that rounding changes x.c, for a row of unit length
    recheck_rate: float  # the share of rows that can be compared again before rounding stops paying


def round_points(points: Points, d: int, ranking: KernelMetric) -> Shorts:
    k, dtype = len(points.exact), points.packed.dtype
    radius = math.sqrt(2 * float(points.bias.max()))
    pays = HAS_SHORT_DOT and isinstance(ranking, Dot) and k >= 18 and 8 <= d < 1 << 20
    if not (pays and 1e-15 < radius < 1e15):
        return Shorts(points.packed[:0], 0.0, 0.0, 0.0)
    step = radius / _LENGTH
    words = np.rint(points.packed * (1 / step)).astype(np.int16).view(dtype)
    # Each feature of a row or a point is off by half a step. The rest covers the rounding of floats on the way.
    error = radius * (1.05 * math.sqrt(d) / _LENGTH + 1e-6)
    saving, recheck = k * d * dtype.itemsize / 920, 30 + 0.7 * k + 0.35 * d  # in nanoseconds, on an AMD Zen 4
    return Shorts(words, step, error, saving / recheck)


@inline
def score_rounded(
    tile: Array,
    d: int,
    size: Any,
    words: Array,
    step: float,
    bias: Array,
    zeros: Array,
    scores: Array,
    rows: Array,
    ahead: int,
) -> Any:
    """Do what `score_tile` does for `Dot`, overwriting the tile, and return the root of `size`.

    That is no less than each row's squared length.
    """
    w, per_word = width(tile), tile.itemsize // 2
    length, n_words = sqrt(size), -(-d // per_word)
    factor = _LENGTH / length
    for i in range(n_words):
        word = factor
        for f in range(i * per_word + per_word - 1, i * per_word - 1, -1):
            word = shift_in(word, load(tile, f * w) * factor)
        store(tile, i * w, word)
    dot = ShortDot(length * (step / _LENGTH), bias, 1.0)
    score_tile(tile, n_words, words, zeros, dot, scores, rows, ahead)
    return length

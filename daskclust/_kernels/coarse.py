"""Nearest points by way of 8-bit arithmetic, which does four times the work of float32 in one instruction.

The result is exact. With x and c rounded to x' and c', Cauchy and Schwarz give
|x.c - x'.c'| <= |x - x'| |c| + |x'| |c - c'|. Only the few points that this cannot rule out are compared
again: in float32, and near-ties by direct differences in float64. Here points lie in the lanes, and rows are broadcast.
"""

from typing import NamedTuple

import numpy as np

from .integer import HAS_BYTE_DOT, from_sums, store_bytes
from .jit import Array, inline, kernel
from .metric import ByteDot
from .simd import (
    OCTET,
    absolute,
    fma,
    full,
    full_octet,
    item,
    largest,
    load,
    load_octet,
    lowest_bit,
    maximum,
    minimum,
    not_above,
    rint,
    smallest,
    store,
    total,
)  # fmt: skip
from .tile import Points, aligned, score_tile

_LANES = 64
_BATCH = 48  # Rows that are scored against a tile of points while it is in the cache.
_SLACK = 1e-5  # Covers the float32 rounding in the bounds themselves.


class Rounded(NamedTuple):
    exact: Array  # (k, padded d) float64
    origin: Array
    centred: Array  # (k, padded d) float32
    tiles: Array  # (tiles, words, lanes): four unsigned bytes of a point to a word, offset by 128
    terms: Array  # (3, padded k): the step of each point's rounding, half its squared length, and its length
    error: float  # the largest |c - c'| / |c|


def saving(n: int, k: int, d: int, itemsize: int) -> float:
    """Return the nanoseconds a row that 8 bits save over 16, before any recheck.

    The constants were fitted on one core of an AMD Zen 4. Only their ratios matter. Past 65,000 features, sums
    could overflow.
    """
    plain = k * (0.0097 * d + 0.0325 * itemsize)
    rounded = 30 + 0.3 * d + -(-k // _LANES) * _LANES * (0.0057 * d + 0.17)
    return plain - rounded if HAS_BYTE_DOT and n >= 256 and d < 65_000 else 0.0


def round_points(points: Points) -> Rounded:
    origin = points.origin
    return Rounded(points.exact, origin, *_round_points(points.exact, origin.astype(np.float64)))


@kernel
def _round_points(exact: Array, origin: Array) -> tuple[Array, Array, Array, float]:
    k, d = exact.shape
    n_tiles, words, stride = -(-k // _LANES), d // 4, -(-d // _LANES) * _LANES
    tiles = aligned(n_tiles * words * _LANES, np.float32)
    terms = aligned(3 * n_tiles * _LANES, np.float32).reshape(3, n_tiles * _LANES)
    centred, codes = aligned(k * stride, np.float32).reshape(k, stride), aligned(k * stride, np.int8)
    stats = np.empty((k, 4), np.float32)
    _round(exact, 0, k, origin, centred, codes, stats)
    bits, rounded, error = tiles.view(np.uint32), codes.view(np.uint32), 0.0
    for j in range(k, n_tiles * _LANES):
        terms[1, j] = np.inf
    for j in range(k):
        step, square, residual = stats[j, 0], stats[j, 1], stats[j, 2]
        terms[0, j], terms[1, j], terms[2, j] = step, square / 2, np.sqrt(square)
        error = max(error, np.sqrt(residual / square) if square > 0 else 0.0)
        for word in range(words):
            at = (j // _LANES * words + word) * _LANES + j % _LANES
            bits[at] = rounded[j * stride // 4 + word] ^ np.uint32(0x80808080)
    return centred, tiles.reshape(n_tiles, words, _LANES), terms, error


@inline
def _round(values: Array, start: int, count: int, origin: Array, centred: Array, codes: Array, stats: Array) -> None:
    """Centre rows and round them to bytes. `stats` gets each one's step, |x|^2, |x - x'|^2 and sum of bytes."""
    d, stride = values.shape[1], centred.shape[1]
    # Here and below, each stage has a loop of its own, so that the rows' long chains of dependencies overlap.
    for r in range(count):
        for f in range(d):
            centred[r, f] = item(values, (start + r) * d + f) - origin[f]
    for r in range(count):
        size, square = full(centred, 1e-30), full(centred, 0.0)
        for f in range(0, stride, _LANES):
            x = load(centred, r * stride + f)
            size, square = maximum(size, absolute(x)), fma(x, x, square)
        stats[r, 0], stats[r, 1] = largest(size) * np.float32(1 / 127), total(square)
    for r in range(count):
        step, residual, sums = stats[r, 0], full(centred, 0.0), full(centred, 0.0)
        inverse = np.float32(1) / step
        for f in range(0, stride, _LANES):
            x = load(centred, r * stride + f)
            whole = rint(x * inverse)
            store_bytes(codes, r * stride + f, whole)
            rest = fma(whole, -step, x)
            residual, sums = fma(rest, rest, residual), sums + whole
        stats[r, 2], stats[r, 3] = total(residual), total(sums)


@inline
def _score(rows: Array, r: int, points: Array, j: int, terms: Array) -> float:
    """Return |c|^2 / 2 - x.c in float32."""
    stride, product = rows.shape[1], full(rows, 0.0)
    for f in range(0, stride, _LANES):
        product = fma(load(rows, r * stride + f), load(points, j * stride + f), product)
    return item(terms, terms.shape[1] + j) - total(product)


@inline
def _square(values: Array, i: int, exact: Array, j: int) -> float:
    d = values.shape[1]
    x, c = i * d, j * exact.shape[1]
    even, odd, f = full_octet(0.0), full_octet(0.0), 0
    while f + 2 * OCTET <= d:
        a = load_octet(values, x + f) - load_octet(exact, c + f)
        b = load_octet(values, x + f + OCTET) - load_octet(exact, c + f + OCTET)
        even, odd, f = fma(a, a, even), fma(b, b, odd), f + 2 * OCTET
    square = total(even + odd)
    for rest in range(f, d):
        square += (item(values, x + rest) - item(exact, c + rest)) ** 2
    return float(square)


def search(values: Array, points: Rounded, budget: float, labels: Array) -> int:
    """Label leading rows, and return how many. It gives up where rechecks cost more than `budget` a row."""
    return int(_search(values, *points, ByteDot(), budget, labels))


@kernel
def _search(
    values: Array,
    exact: Array,
    origin: Array,
    points: Array,
    tiles: Array,
    terms: Array,
    error: float,
    dot: ByteDot,
    budget: float,
    labels: Array,
) -> int:
    n, d = values.shape
    (k, stride), (n_tiles, words, _) = points.shape, tiles.shape
    span = n_tiles * _LANES
    rows, codes = aligned(_BATCH * stride, np.float32).reshape(_BATCH, stride), aligned(_BATCH * stride, np.int8)
    packed, offsets = codes.view(np.float32).reshape(_BATCH, stride // 4), np.zeros(_BATCH, np.int32)
    bias, stats, limits = offsets.view(np.float32), np.empty((_BATCH, 4), np.float32), np.empty(_BATCH, np.float32)
    scores, candidates = aligned(_BATCH * span, np.float32), np.empty(span, np.int32)
    slack, spent, recheck = np.float32(_SLACK + 2e-9 * d), 0.0, 10 + 0.05 * d
    for start in range(0, n, _BATCH):
        if spent > (start + _BATCH) * budget:
            return start
        count = min(_BATCH, n - start)
        _round(values, start, count, origin, rows, codes, stats)
        for r in range(count):
            offsets[r] = -128 * np.int32(stats[r, 3])
        for t in range(n_tiles):
            ahead = (start + _BATCH + 16 * min(t, 2)) * d
            score_tile(tiles[t], words, packed, bias, dot, scores[t * _BATCH * _LANES :], values, ahead)
        for r in range(count):  # Each score becomes a lower bound, and the least upper bound is the limit.
            length, off = np.sqrt(stats[r, 1]), np.sqrt(stats[r, 2])
            step, radius, upper = stats[r, 0], off + (length + off) * (error + slack), full(rows, np.inf)
            for t in range(n_tiles):
                at, slot = t * _LANES, (t * _BATCH + r) * _LANES
                product = from_sums(load(scores, slot)) * load(terms, at)
                score, lengths = fma(product, -step, load(terms, span + at)), load(terms, 2 * span + at)
                store(scores, slot, fma(lengths, -radius, score))
                upper = minimum(fma(lengths, radius, score), upper)
            limits[r] = _with_slack(smallest(upper), stats[r, 1], slack)
        for r in range(count):
            found, best, lowest = 0, 0, np.float32(np.inf)
            for t in range(n_tiles):
                slot = (t * _BATCH + r) * _LANES
                bits = not_above(load(scores, slot), limits[r])
                while bits:
                    lane = lowest_bit(bits)
                    j, bound, bits = t * _LANES + lane, item(scores, slot + lane), bits & (bits - np.uint64(1))
                    candidates[found], found = j, found + (j < k)
                    best, lowest = (j, bound) if bound < lowest else (best, lowest)
            spent += 5 * (found - 1)
            if found > 1:
                # The likeliest candidate's float32 score rules out most of the others.
                first, least = best, _score(rows, r, points, best, terms)
                for c in range(found):
                    j, limit = item(candidates, c), _with_slack(least, stats[r, 1], slack)
                    if j == first or item(scores, (j // _LANES * _BATCH + r) * _LANES + j % _LANES) > limit:
                        continue
                    score, spent = _score(rows, r, points, j, terms), spent + recheck
                    if _with_slack(score, stats[r, 1], slack) < least:
                        best, least = j, score
                    elif not score > limit:
                        ours, theirs = _square(values, start + r, exact, j), _square(values, start + r, exact, best)
                        spent += 4 * recheck
                        if ours < theirs or (ours == theirs and j < best):
                            best, least = j, score
            labels[start + r] = best
    return n


@inline
def _with_slack(score: float, square: float, slack: float) -> float:
    """Return the highest computed score that could truly be as low. After an overflow, that is any."""
    limit = score + (abs(score) + square) * slack + np.float32(1e-25)
    return limit if limit > -np.inf else np.float32(np.inf)  # type: ignore[return-value]

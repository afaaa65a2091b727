"""A Gaussian E-step in one sweep: distances, responsibilities, and the sums that the next step needs.

Responsibilities exist only for a few tiles at a time. Each component then sums, in float64 and about its own mean,
just the rows whose membership is not negligible.
"""

from typing import Any, NamedTuple

import numpy as np

from .elementary import exp, log
from .jit import Array, frozen, inline, item_or_one, kernel, optional
from .simd import (
    OCTET,
    fma,
    full,
    full_octet,
    if_less,
    item,
    load,
    load_octet,
    lowest_bit,
    maximum,
    minimum,
    not_above,
    prefetch,
    store,
    width,
)  # fmt: skip
from .tile import aligned, fill_tile, scratch, tile_rows

MEANS, VARIANCES, COVARIANCES = 1, 2, 3  # How much to sum.
MEMBERSHIPS, DISTANCES = 1, 2  # What to return for each row and component.
FAR = 1e30  # Squared distances stop here, so that a row far from everything still has memberships.


class Components(NamedTuple):
    """The squared distance to component j is |factors[j] (x - near[j]) + shifts[j]|^2."""

    means: Array  # (k, padded d) float64
    near: Array  # the means, rounded to the rows' type, so that nearby rows subtract exactly
    factors: Array  # (k, 1, padded d) diagonals, or (k, padded d, padded d) lower triangles
    shifts: Array  # what that rounding left out
    constants: Array  # (k,) the log of weight x normalising constant


def components(means: Array, factors: Array, constants: Array, dtype: Any) -> Components:
    k, d = means.shape
    padded = -(-d // (2 * OCTET)) * 2 * OCTET
    exact, shifts = np.zeros((k, padded)), np.zeros((k, padded), dtype)
    exact[:, :d] = means
    near = exact.astype(dtype)
    packed = np.zeros((k, 1 if factors.ndim == 2 else padded, padded), dtype)
    if factors.ndim == 2:
        packed[:, 0, :d] = factors
    else:
        packed[:, :d, :d] = factors
    if near.itemsize < 8:
        rest = near[:, :d] - means
        shifts[:, :d] = factors * rest if factors.ndim == 2 else (factors @ rest[:, :, None])[:, :, 0]
    return Components(exact, near, packed, shifts, constants.astype(dtype))


class Swept(NamedTuple):
    labels: Array
    scores: Array  # for each row: its log-density, or its fuzzy cost
    top: Array  # for each row: its highest membership
    matrix: Array  # rows x k, if asked for
    weights: Array  # (k,)
    first: Array  # (k, d) weighted sums of (row - mean)
    second: Array  # of their squares (k, d), or of their products (k, d, d; the lower triangle)


def sweep(
    values: Array, weights: Array | None, model: Components, sums: int = 0, matrix: int = 0, given: Array | None = None
) -> Swept:
    """Assign rows softly. With `given` labels, each row belongs wholly to its own, and -1 to none."""
    (n, d), (k, padded) = values.shape, model.means.shape
    labels = np.empty(n, np.int32) if given is None else np.array(given, np.int32)
    scores, top, out = (
        np.empty(n, values.dtype),
        np.empty(n, values.dtype),
        np.empty((n * bool(matrix), k), values.dtype),
    )
    totals, first = np.zeros(k), np.zeros((k * bool(sums), padded))
    second = np.zeros((len(first), -(-d // OCTET) * OCTET if sums == COVARIANCES else 1, padded))
    outputs = labels, scores, top, out, totals, first, second
    _sweep(frozen(values), optional(weights), *model, given is not None, sums, matrix, *outputs)
    second = second[:, :d, :d] if sums == COVARIANCES else second[:, 0, :d]
    return Swept(labels, scores, top, out, totals, first[:, :d], second)


@inline
def _square(tile: Array, d: int, j: int, near: Array, factors: Array, shifts: Array, differences: Array) -> Any:
    w, stride = width(tile), near.shape[1]
    square, at = full(tile, 0.0), j * stride
    if factors.shape[1] == 1:
        for f in range(d):
            z = fma(load(tile, f * w) - item(near, at + f), item(factors, at + f), item(shifts, at + f))
            square = fma(z, z, square)
        return square
    for f in range(d):
        store(differences, f * w, load(tile, f * w) - item(near, at + f))
    for i in range(0, d, 4):
        z0, z1 = full(tile, item(shifts, at + i)), full(tile, item(shifts, at + i + 1))
        z2, z3 = full(tile, item(shifts, at + i + 2)), full(tile, item(shifts, at + i + 3))
        for f in range(min(i + 4, d)):
            x, slot = load(differences, f * w), (at + i) * stride + f
            z0, z1 = fma(x, item(factors, slot), z0), fma(x, item(factors, slot + stride), z1)
            z2, z3 = fma(x, item(factors, slot + 2 * stride), z2), fma(x, item(factors, slot + 3 * stride), z3)
        square += fma(z0, z0, z1 * z1) + fma(z2, z2, z3 * z3)
    return square


@inline
def _gaussian(shares: Array, k: int, constants: Array, stats: Array) -> None:
    """Turn squared distances into responsibilities. `stats` gets the label, log-density and top membership."""
    w = width(shares)
    best, winner, sum_ = full(shares, -np.inf), full(shares, 0.0), full(shares, 0.0)
    for j in range(k):
        density = fma(load(shares, j * w), -0.5, item(constants, j))
        store(shares, j * w, density)
        winner, best = if_less(best, density, j, winner), maximum(density, best)
    for j in range(k):
        share = exp(load(shares, j * w) - best)
        store(shares, j * w, share)
        sum_ += share
    top = 1.0 / sum_
    for j in range(k):
        store(shares, j * w, load(shares, j * w) * top)
    store(stats, 0, winner)
    store(stats, w, best + log(sum_))
    store(stats, 2 * w, top)


@inline
def _add_moments(
    rows: Array,
    d: int,
    offsets: Array,
    row_weights: Array,
    count: int,
    means: Array,
    j: int,
    first: Array,
    second: Array,
    gathered: Array,
) -> None:
    """Add `count` rows to a component's sums. For covariances, their differences are gathered first."""
    stride, is_full = means.shape[1], second.shape[1] > 1
    for f in range(0, d, 2 * OCTET):
        at = j * stride + f
        mean0, mean1 = load_octet(means, at), load_octet(means, at + OCTET)
        sum0, sum1, square0, square1 = full_octet(0.0), full_octet(0.0), full_octet(0.0), full_octet(0.0)
        for c in range(count):
            x0, x1 = (
                load_octet(rows, item(offsets, c) + f) - mean0,
                load_octet(rows, item(offsets, c) + f + OCTET) - mean1,
            )
            y0, y1 = x0 * item(row_weights, c), x1 * item(row_weights, c)
            sum0, sum1, square0, square1 = sum0 + y0, sum1 + y1, fma(x0, y0, square0), fma(x1, y1, square1)
            if is_full:
                store(gathered, c * stride + f, x0)
                store(gathered, c * stride + f + OCTET, x1)
        store(first, at, load_octet(first, at) + sum0)
        store(first, at + OCTET, load_octet(first, at + OCTET) + sum1)
        if not is_full:
            store(second, at, load_octet(second, at) + square0)
            store(second, at + OCTET, load_octet(second, at + OCTET) + square1)


@inline
def _add_products(gathered: Array, row_weights: Array, count: int, j: int, second: Array) -> None:
    """Add weighted outer products to the lower triangle, by blocks of 8 x 8 that stay in registers."""
    _, size, stride = second.shape
    for f in range(0, size, OCTET):
        for g in range(0, f + 1, OCTET):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = full_octet(0.0)
            for c in range(count):
                y, x = load_octet(gathered, c * stride + g) * item(row_weights, c), c * stride + f
                s0, s1 = fma(y, item(gathered, x), s0), fma(y, item(gathered, x + 1), s1)
                s2, s3 = fma(y, item(gathered, x + 2), s2), fma(y, item(gathered, x + 3), s3)
                s4, s5 = fma(y, item(gathered, x + 4), s4), fma(y, item(gathered, x + 5), s5)
                s6, s7 = fma(y, item(gathered, x + 6), s6), fma(y, item(gathered, x + 7), s7)
            at = (j * size + f) * stride + g
            for block_row in (s0, s1, s2, s3, s4, s5, s6, s7):
                store(second, at, load_octet(second, at) + block_row)
                at += stride


@kernel
def _sweep(
    values: Array, weights: Array, means: Array, near: Array, factors: Array, shifts: Array, constants: Array,
    is_given: bool, sums: int, matrix: int,
    labels: Array, scores: Array, top: Array, out: Array, totals: Array, first: Array, second: Array,
) -> None:  # fmt: skip
    (n, d), (k, stride), w = values.shape, means.shape, width(values)
    n_tiles = max(min(512 // w, 512 // k, -(-n // w)), 1)
    run = n_tiles * w
    tile, differences, zeros = scratch(values, stride), scratch(values, stride), np.zeros(stride, values.dtype)
    shares, stats = scratch(values, n_tiles * k), scratch(values, 3)
    spare = np.zeros((run + 2 * OCTET, d), values.dtype)
    offsets, row_weights = np.empty(run, np.int64), np.empty(run)
    gathered = aligned(run * stride * (sums == COVARIANCES), np.float64)
    negligible = 1e-8 if values.itemsize == 4 else 1e-13
    for start in range(0, n, run):
        rows, at = tile_rows(values, start, spare, run + OCTET)
        count = min(run, n - start)
        for t in range(-(-count // w)):
            here, base, live = shares[t * k * w :], start + t * w, min(w, count - t * w)
            if is_given:
                for j in range(k):
                    store(here, j * w, full(values, 0.0))
                for r in range(live):
                    if labels[base + r] >= 0:
                        here[labels[base + r] * w + r] = 1
                continue
            fill_tile(rows, at + t * w * d, d, zeros, tile)
            for f in range(0, w * d, 64 // values.itemsize):
                prefetch(rows, at + (t + 1) * w * d + f)
            for j in range(k):
                store(here, j * w, minimum(_square(tile, d, j, near, factors, shifts, differences), FAR))
            if matrix != DISTANCES:
                _gaussian(here, k, constants, stats)
            for r in range(live):
                i = np.uint64(base + r)
                labels[i], scores[i], top[i] = np.int32(item(stats, r)), item(stats, w + r), item(stats, 2 * w + r)
            for r in range(live if matrix else 0):
                for j in range(k):
                    out[base + r, j] = item(here, j * w + r)
        for j in range(k if sums else 0):
            found, weight = np.uint64(0), 0.0
            for t in range(-(-count // w)):
                bits = ~not_above(load(shares, (t * k + j) * w), negligible)
                bits &= ~np.uint64(0) >> np.uint64(64 - min(w, count - t * w))
                while bits:
                    r, bits = lowest_bit(bits), bits & (bits - np.uint64(1))
                    share = item(shares, (t * k + j) * w + r) * item_or_one(weights, start + t * w + r)
                    offsets[found], row_weights[found] = at + (t * w + r) * d, share
                    found, weight = found + np.uint64(1), weight + share
            if found:
                totals[j] += weight
                _add_moments(rows, d, offsets, row_weights, np.intp(found), means, j, first, second, gathered)
                if sums == COVARIANCES:
                    _add_products(gathered, row_weights, np.intp(found), j, second)

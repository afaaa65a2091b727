"""A plain NumPy twin for every kernel, and the checks that compare the two.

A check takes `(dtype, n, d, k)`: the rows' type, and the numbers of rows, features and points. It passes arguments of
the types that the library passes, so that Numba compiles nothing for the tests alone. It calls a kernel through its
module, as in `pairs.count_pairs`, so that `intercepted` sees the call.
"""

import importlib
import pkgutil
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest import mock

import numpy as np
from numba.extending import is_jitted
from numpy.testing import assert_allclose, assert_array_equal

from daskclust import _kernels
from daskclust._kernels import (
    coarse,
    draw,
    fuzzy,
    integer,
    interleave,
    linkage,
    nearest,
    pairs,
    pairwise,
    quantiles,
    rotation,
    rows,
    seeding,
    simd,
    soft,
    swaps,
    tile,
    ward,
)
from daskclust._kernels.jit import frozen, optional
from daskclust._kernels.metric import Chebyshev, Dot, Manhattan, Squared

CHECKS = {}
DTYPES = (np.float32, np.float64)
_MOST_LEAVES = 41  # More than the widest tile of float64. The twin of a hierarchy takes cubic time.


def check(function):
    CHECKS[function.__name__] = function
    return function


def kernels():
    """Return the entry points by name: the compiled functions that Python can call."""
    found = {}
    for info in pkgutil.walk_packages(_kernels.__path__, f"{_kernels.__name__}."):
        for name, value in vars(importlib.import_module(info.name)).items():
            if is_jitted(value) and value.__module__ == info.name and not value.targetoptions.get("no_cpython_wrapper"):
                found[f"{info.name.removeprefix(f'{_kernels.__name__}.')}.{name}"] = value
    return found


def runnable_kernels():
    return {name for name in kernels() if integer.HAS_BYTE_DOT or not name.startswith("coarse.")}


@contextmanager
def intercepted(call):
    """Replace every kernel by `call(name, kernel, *arguments)`."""
    with ExitStack() as stack:
        for name, kernel in kernels().items():
            stack.enter_context(mock.patch(f"{_kernels.__name__}.{name}", partial(call, name, kernel)))
        yield


def tile_width(dtype):
    return simd.TILE_BYTES // np.dtype(dtype).itemsize


def inputs(dtype, n, d, k):
    """Return a seeded generator, rows, points and the rows' weights."""
    rng = np.random.default_rng([n, d, k])
    return rng, rng.normal(size=(n, d)).astype(dtype), rng.normal(size=(k, d)), rng.random(n) + 0.1


def assert_close(actual, expected, dtype=np.float64):
    """Allow for rounding in `dtype`, relative to the largest value: sums cancel."""
    tolerance = 1e-4 if dtype == np.float32 else 1e-10
    size = np.abs(expected, where=np.isfinite(expected), out=np.zeros(np.shape(expected))).max(initial=1)
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=0, atol=tolerance * size)


def distances(values, points, metric):
    gaps = np.abs(values[:, None].astype(float) - points)
    return gaps.max(axis=2) if isinstance(metric, Chebyshev) else (gaps**metric.p).sum(axis=2)


def one_hot(labels, k):
    return (labels[:, None] == np.arange(k)) * 1.0


# Distances


@check
def packed_points(dtype, n, d, k):
    points = inputs(dtype, n, d, k)[2]
    few = min(k, 7)
    origin = np.sort(points[np.arange(few) * k // few], axis=0)[few // 2].astype(dtype)
    centred, padding = points - origin, (0, -d % simd.OCTET)
    for metric, sign, bias in [(Squared(), 1, np.zeros(k)), (Dot(), -1, (centred**2).sum(axis=1) / 2)]:
        found = tile.pack(points, dtype, metric)
        assert_array_equal(found.exact, np.pad(points, [(0, 0), padding]))
        assert_array_equal(found.origin, np.pad(origin, padding))
        assert_close(found.packed, np.pad(sign * centred, [(0, k % 2), padding]), dtype)
        assert_close(found.bias, np.pad(bias, (0, k % 2)), dtype)


@check
def distance_matrix(dtype, n, d, k):
    _, values, points, _ = inputs(dtype, n, d, k)
    for metric in (Squared(), Manhattan(), Chebyshev()):
        assert_close(pairwise.pairwise(values, points, metric), distances(values, points, metric), dtype)


@check
def nearest_points(dtype, n, d, k):
    _, values, points, _ = inputs(dtype, n, d, k)
    points[-1] = points[0]  # A tie, which sends some rows to the comparison in float64.
    for metric in (Squared(), Manhattan(), Chebyshev()):
        labels, least = nearest.Search(points, metric).nearest(values)
        expected = distances(values, points, metric)
        assert_array_equal(labels, expected.argmin(axis=1))
        assert_close(least, expected.min(axis=1))


@check
def cluster_sums(dtype, n, d, k):
    rng, values, points, weights = inputs(dtype, n, d, k)
    squares = distances(values, points, Squared())
    for given, large in [(None, np.inf), (None, 0), (rng.integers(k, size=n, dtype=np.int32), np.inf)]:
        with mock.patch.object(nearest, "_LARGE", large):
            labels, sums = nearest.Search(points, Squared()).tally(values, weights, given)
        assert_array_equal(labels, squares.argmin(axis=1) if given is None else given)
        members = one_hot(labels, k) * weights[:, None]
        assert_close(sums[:, :d], members.T @ (values - points[labels]))
        assert_close(sums[:, nearest.WEIGHT], members.sum(axis=0))
        assert_close(sums[:, nearest.COST], (members * squares).sum(axis=0))


def nearest_points_in_bytes(dtype, n, d, k):
    _, values, points, _ = inputs(dtype, n, d, k)
    points[-1] = points[0]
    labels, rounded = np.full(n, -1, np.int32), coarse.round_points(tile.pack(points, dtype, Dot()))
    assert coarse.search(frozen(values), rounded, np.inf, labels) == n
    assert_array_equal(labels, distances(values, points, Squared()).argmin(axis=1))
    centred = points - rounded.origin[:d]
    steps = np.abs(centred).max(axis=1) / 127
    assert_close(
        rounded.terms[:, :k], [steps, (centred**2).sum(axis=1) / 2, np.linalg.norm(centred, axis=1)], dtype=np.float32
    )
    codes = rounded.tiles.transpose(0, 2, 1).copy().view(np.uint8).reshape(-1, rounded.exact.shape[1])[:k, :d] - 128.0
    assert (np.abs(codes * steps[:, None] - centred) <= 0.501 * steps[:, None] + 1e-30).all()


if integer.HAS_BYTE_DOT:
    check(nearest_points_in_bytes)


@check
def distances_to_segments(dtype, n, d, k):
    rng, values, points, _ = inputs(dtype, n, d, 3 * k)
    ends = np.append(np.sort(rng.integers(3 * k + 1, size=3)), 3 * k)  # Some segments are empty.
    for power in (0.5, 1.0, 0.7):
        out = np.zeros((4, len(ends), n + -n % tile_width(dtype)))
        out[2] = np.inf
        pairs.segment_sums(frozen(values), *tile.pack(points, dtype, Squared())[1:], Squared(), power, ends, out)
        segments = np.split(distances(values, points, Squared()) ** power, ends[:-1], axis=1)
        expected = [[s.sum(1), (s**2).sum(1), s.min(1, initial=np.inf), s.max(1, initial=0)] for s in segments]
        for found, twin in zip(out[:, :, :n], np.swapaxes(expected, 0, 1)):
            assert_close(found, twin, dtype)


@check
def nearest_neighbours(dtype, n, d, k):
    rng, nobody = inputs(dtype, n, d, k)[0], np.iinfo(np.int64).max
    matrix = rng.integers(20, size=(n, d)).astype(dtype)  # d queries, with ties
    numbers, labels, own = rng.permutation(n), rng.integers(5, size=n), rng.integers(n, size=d)
    least, neighbours = np.full((d, k), np.inf), np.full((d, k, 2), nobody)
    for half in (slice(n // 2), slice(n // 2, n)):
        pairs.keep_nearest(frozen(matrix[half]), numbers[half], labels[half], frozen(own), least, neighbours)
    expected, who = np.full((d, k), np.inf), np.full((d, k, 2), nobody)
    for q in range(d):
        order = np.lexsort((numbers, matrix[:, q]))
        order = order[numbers[order] != own[q]][:k]
        expected[q, : len(order)], who[q, : len(order)] = matrix[order, q], np.c_[numbers[order], labels[order]]
    assert_array_equal(least, expected)
    assert_array_equal(neighbours, who)


@check
def contingency_table(dtype, n, d, k):
    rng = inputs(dtype, n, d, k)[0]
    a, b, counts = rng.integers(d, size=n), rng.integers(k, size=n), np.zeros((d, k), np.int64)
    pairs.count_pairs(frozen(a + 3), frozen((b - 1).astype(np.int32)), 3, -1, counts)
    assert_array_equal(counts, one_hot(a, d).T @ one_hot(b, k))


@check
def medoid_swaps(dtype, n, d, k):
    rng, _, _, weights = inputs(dtype, n, d, k)
    to_medoids, to_candidates = rng.random((n, k)).astype(dtype), rng.random((n, d)).astype(dtype)
    shared, own, sums = np.zeros(d), np.zeros((k, d)), np.zeros((2, k))
    swaps.add_swaps(frozen(to_medoids), frozen(to_candidates), optional(weights), shared, own, sums)
    before, members = to_medoids.min(axis=1), one_hot(to_medoids.argmin(axis=1), k)
    without = np.array([np.delete(to_medoids, j, axis=1).min(axis=1, initial=np.inf) for j in range(k)])
    assert_close(shared + own, weights @ (np.minimum(without[:, :, None], to_candidates) - before[:, None]), dtype)
    assert_close(sums, [weights @ members, weights * before @ members])


# Rows


@check
def interleaved_columns(dtype, n, d, k):
    values = inputs(dtype, n, d, k)[1]
    assert_array_equal(interleave.interleave(list(values.T), dtype), values)


@check
def screened_rows(dtype, n, d, k):
    rng, clean, _, _ = inputs(dtype, n, d, k)
    clean[rng.random(n) < 0.2] = 0
    gappy = np.where(rng.random((n, d)) < 0.1, dtype(np.nan), clean)
    for values in (clean, gappy):
        for zero_is_missing in (False, True):
            whole, missing, infinite = rows.screen(values, zero_is_missing)
            expected = ~np.isnan(values).any(axis=1) & ~((values == 0).all(axis=1) & zero_is_missing)
            assert_array_equal(whole, None if expected.all() else expected)
            assert_array_equal(missing, np.isnan(values).sum(axis=0))
            assert infinite == -1
    gappy.flat[rng.integers(n * d, size=2)] = np.inf, -np.inf
    assert rows.screen(gappy, False)[2] == np.isinf(gappy).argmax()


@check
def column_moments(dtype, n, d, k):
    _, values, _, weights = inputs(dtype, n, d, k)
    mean = np.average(values, axis=0, weights=weights)
    expected = weights.sum(), mean, weights @ (values - mean) ** 2, values.min(axis=0), values.max(axis=0)
    for found, twin in zip(rows.moments(values, weights), expected, strict=True):
        assert_close(found, twin)


@check
def scaled_rows(dtype, n, d, k):
    _, values, (offset, factor), _ = inputs(dtype, n, d, 2)
    values[1::5] = 0
    assert_array_equal(rows.rescale(values, offset, factor), ((values - offset) * factor).astype(dtype))
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    assert_close(rows.normalize(values), values / np.where(lengths > 0, lengths, 1), dtype)


@check
def unpacked_values(dtype, n, d, k):
    stored = inputs(dtype, n, d, k)[0].integers(-9, 10, size=(n, d), dtype=np.int16)
    for nodata, order in [([], "C"), ([3.0], "F"), ([3.0, -1.0, 0.0], "C")]:
        expected = np.where(np.isin(stored, nodata) | (stored < -7) | (stored > 8), np.nan, stored * 0.25 + 10)
        found = rows.unpack(np.asarray(stored, order=order), np.array(nodata), (-7, 8), 0.25, 10, dtype)
        assert_array_equal(found, expected)


# Medians


@check
def weighted_quantiles(dtype, n, d, k):
    rng, values, _, weights = inputs(dtype, n, d, k)
    labels, columns = rng.integers(k, size=n, dtype=np.int32), np.ascontiguousarray(values.T)
    order, targets = np.argsort(columns, axis=1), np.bincount(labels, weights, k)[:, None] * [0, 0.5, 0.9]
    ordered = np.take_along_axis(columns, order, axis=1)
    expected = np.zeros((3, k, d))
    for j in np.unique(labels):
        running = np.cumsum((weights * (labels == j))[order], axis=1)
        expected[:, j] = ordered[np.arange(d), (running > targets[j, :, None, None]).argmax(axis=2)]
    assert_array_equal(quantiles.quantiles(ordered, order.astype(np.int32), labels, frozen(weights), targets), expected)


@check
def bracketed_values(dtype, n, d, k):
    rng, values, points, weights = inputs(dtype, n, d, k)
    labels, n_bins, most = rng.integers(k, size=n, dtype=np.int32), 4, 2
    low, high = points - 1, points + 1
    padded = np.pad([low, high], [(0, 0), (0, 0), (0, -d % simd.OCTET)], constant_values=np.inf)
    below, counts = np.zeros_like(padded[0]), np.zeros((k, d), np.int64)
    bins = np.tile([0, np.inf, -np.inf], (k, d, n_bins, 1))
    expected = bins.copy()
    found = quantiles.bracket(frozen(values), optional(weights), labels, *padded, below, bins, counts, most)
    members, inside = one_hot(labels, k), (low[labels] <= values) & (values <= high[labels])
    assert_close(below[:, :d], members.T * weights @ (values < low[labels]))
    assert_array_equal(counts, members.T @ inside)
    i, f = np.nonzero(inside)
    where = labels[i], f, ((values[i, f] - low[labels[i], f]) / 2 * n_bins).astype(int)
    for column, (reduce, terms) in enumerate(
        [(np.add, weights[i]), (np.minimum, values[i, f]), (np.maximum, values[i, f])]
    ):
        reduce.at(expected[..., column], where, terms)
    assert_close(bins, expected)
    cells = labels[i] * d + f
    is_early = np.cumsum(members[:, :, None] * inside[:, None], axis=0)[i, labels[i], f] <= most
    assert_array_equal(found, [cells[is_early], (i * d + f)[is_early]])


# Random draws


def splitmix64(seed, numbers):
    z = np.uint64(seed) + numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> 31


@check
def uniform_draws(dtype, n, d, k):
    for numbers in (range(d << 32, (d << 32) + n), inputs(dtype, n, d, k)[0].integers(1 << 50, size=n)):
        assert_array_equal(draw.uniform(k, numbers), ((splitmix64(k, np.array(numbers)) >> 12) + 0.5) / 2**52)


@check
def draws_within_clusters(dtype, n, d, k):
    rng = inputs(dtype, n, d, k)[0]
    labels, scores, draws = (
        rng.integers(k, size=n, dtype=np.int32),
        rng.random(n) * (rng.random(n) < 0.7),
        rng.random(k),
    )
    running = np.cumsum(one_hot(labels, k) * scores[:, None], axis=0)
    expected = np.where(running[-1] > 0, (running >= running[-1] * draws).argmax(axis=0), -1)
    assert_array_equal(draw.pick_within(labels, scores, draws), expected)


@check
def greedy_seeds(dtype, n, d, k):
    _, values, _, weights = inputs(dtype, n, d, k)
    k = min(k, -(-n // 2), 7)
    expected, closest = [], np.full(n, np.inf)
    for draws in np.random.default_rng(0).random((k, tile.PANEL)):
        running = np.cumsum(weights * closest if expected else weights)
        candidates = np.searchsorted(running, (draws if expected else draws[:1]) * running[-1], side="right")
        trials = np.minimum(distances(values, values[candidates], Squared()), closest[:, None])
        costs = weights @ trials
        best = (costs <= costs.min() * (1 + 1e-5)).argmax()
        expected, closest = [*expected, candidates[best]], trials[:, best]
    assert_array_equal(seeding.plus_plus(values, weights, k, np.random.default_rng(0)), expected)


# Soft assignments


@check
def gaussian_e_step(dtype, n, d, k):
    rng, values, means, weights = inputs(dtype, n, d, k)
    gaps, constants, given = values - means[:, None], rng.normal(size=k), rng.integers(-1, k, size=n)
    diagonals = rng.random((k, d)) + 0.5
    diagonal = diagonals[:, None] * np.eye(d)
    triangles = diagonal + np.tril(rng.normal(size=(k, d, d)), -1) / d
    for factors, matrices, sums in [(diagonals, diagonal, soft.VARIANCES), (triangles, triangles, soft.COVARIANCES)]:
        model = soft.components(means, factors, constants, dtype)
        squares = ((gaps @ matrices.mT) ** 2).sum(axis=2).T
        assert_close(soft.sweep(values, None, model, matrix=soft.DISTANCES).matrix, squares, dtype)
        densities = constants - squares / 2
        scores = np.logaddexp.reduce(densities, axis=1)
        memberships = np.exp(densities - scores[:, None])
        swept = soft.sweep(values, weights, model, sums, soft.MEMBERSHIPS)
        assert_close(swept.scores, scores, dtype)
        assert_memberships(swept, memberships, dtype)
        labelled = soft.sweep(values, weights, model, sums, given=given)
        for found, shares in [(swept, memberships), (labelled, one_hot(given, k))]:
            weighted = gaps * (shares.T * weights)[:, :, None]
            assert_close(found.weights, weights @ shares, dtype)
            assert_close(found.first, weighted.sum(axis=1), dtype)
            if sums == soft.VARIANCES:
                assert_close(found.second, (weighted * gaps).sum(axis=1), dtype)
            else:
                assert_close(np.tril(found.second), np.tril(weighted.mT @ gaps), dtype)


@check
def fuzzy_step(dtype, n, d, k):
    _, values, centres, weights = inputs(dtype, n, d, k)
    values, centres = values.round(2), centres.round(2) + 0.003  # Near a centre, float32 memberships are imprecise.
    squares = distances(values, centres, Squared())
    for m in (2, 1.5):
        memberships = squares ** (1 / (1 - m))
        memberships /= memberships.sum(axis=1, keepdims=True)
        model, weighted = fuzzy.Centres(centres, m, dtype), memberships**m * weights[:, None]
        assert_memberships(model.sweep(values, None, False, True), memberships, dtype)
        swept = model.sweep(values, weights, True, False)
        assert_close(swept.scores, (memberships**m * squares).sum(axis=1), dtype)
        assert_close(swept.weights, weighted.sum(axis=0), dtype)
        assert_close(swept.first, weighted.T @ values - weighted.sum(axis=0)[:, None] * centres, dtype)


def assert_memberships(swept, expected, dtype):
    assert_close(swept.matrix, expected, dtype)
    assert_close(swept.top, expected.max(axis=1), dtype)
    assert_close(expected[np.arange(len(expected)), swept.labels], expected.max(axis=1), dtype)


@check
def plane_rotations(dtype, n, d, k):
    rng, d = inputs(dtype, n, d, k)[0], min(d, 5)
    roots, precisions = rng.normal(size=(k, d, d)), rng.random((k, d))
    scatter, expected = roots @ roots.mT, np.eye(d)
    for p, q in zip(*np.triu_indices(d, 1)):
        # The best pair of axes in a plane are the eigenvectors of a 2 x 2 matrix.
        plane = expected[:, [p, q]]
        c, s = np.linalg.eigh(plane.T @ np.tensordot(precisions[:, p] - precisions[:, q], scatter, 1) @ plane)[1][:, 0]
        expected[:, [p, q]] = plane @ [[c, -s], [s, c]] * np.sign(c)
    rotated, frame = scatter.copy(), np.eye(d)
    rotation.rotate(rotated, precisions, frame)
    assert_close(frame, expected)
    assert_close(rotated, expected.T @ scatter @ expected)


# Hierarchies


def greedy_merges(points, weights, method):
    """Return the tree in SciPy's format, from each linkage's definition. Distances between points are squared."""
    n, squares = len(points), distances(points, points, Squared())
    # Row j of `shares` says how much each point counts in cluster j. `between` is kept for the first two methods.
    shares, weights, between, names, sizes = np.eye(n), weights.copy(), squares.copy(), np.arange(n), np.ones(n)
    tree = np.empty((n - 1, 4))
    for step in range(n - 1):
        if method in ("average", "weighted"):
            between = shares @ squares @ shares.T
        elif method in ("centroid", "median", "ward"):
            between = distances(shares @ points, shares @ points, Squared())
        costs = between * 2 / np.add.outer(1 / weights, 1 / weights) if method == "ward" else between
        costs = np.where(np.triu(np.outer(sizes, sizes), 1) > 0, costs, np.inf)
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        tree[step] = *sorted(names[[a, b]]), costs[a, b], sizes[a] + sizes[b]
        between[b] = between[:, b] = (np.minimum if method == "single" else np.maximum)(between[a], between[b])
        shares[b] = np.average(shares[[a, b]], 0, None if method in ("weighted", "median") else weights[[a, b]])
        weights[b], names[b], sizes[b], sizes[a] = weights[a] + weights[b], n + step, sizes[a] + sizes[b], 0
    return tree


@check
def merges_from_a_matrix(dtype, n, d, k):
    _, points, _, weights = inputs(np.float64, min(n, _MOST_LEAVES), min(d, 3), k)
    squares = distances(points, points, Squared())
    for number, method in enumerate(linkage.LINKAGES):
        matrix = squares * 2 / np.add.outer(1 / weights, 1 / weights) if method == "ward" else squares
        merges = linkage.agglomerate(matrix[np.triu_indices(len(points), 1)], weights.copy(), number)
        assert_close(linkage.linkage_matrix(*merges), greedy_merges(points, weights, method))


@check
def ward_merges(dtype, n, d, k):
    _, points, _, weights = inputs(np.float64, min(n, _MOST_LEAVES), d, k)
    merged, costs = ward.ward(points, weights)
    assert_close(linkage.linkage_matrix(merged, 2 * costs), greedy_merges(points, weights, "ward"))


@check
def connected_components(dtype, n, d, k):
    edges, first = inputs(dtype, n, d, k)[0].integers(n, size=(k, 2)), np.arange(n)
    for ends in edges:
        first[np.isin(first, first[ends])] = first[ends].min()
    assert_array_equal(linkage.components(edges, n), np.unique(first, return_inverse=True)[1])

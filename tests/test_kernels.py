import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist

from daskclust._kernels import coarse, integer, rows, shorts, simd
from daskclust._kernels.draw import uniform
from daskclust._kernels.interleave import interleave
from daskclust._kernels.metric import Chebyshev, Manhattan, Minkowski, Squared
from daskclust._kernels.nearest import COST, WEIGHT, Search
from daskclust._kernels.pairwise import pairwise
from daskclust._kernels.seeding import plus_plus
from daskclust._kernels.ward import ward

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
METRICS = {"sqeuclidean": Squared(), "cityblock": Manhattan(), "chebyshev": Chebyshev()}
ROWS = st.sampled_from([1, 2, 7, 8, 9, 15, 16, 17, 31, 63, 64, 65, 71, 72, 73, 129, 300])
FEATURES = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 130])
POINTS = st.sampled_from([1, 2, 3, 5, 6, 7, 8, 12, 13, 50])


def draw(n, d, k, dtype):
    rng = np.random.default_rng([n, d, k])
    return rng.normal(size=(n, d)).astype(dtype), rng.normal(size=(k, d)), rng.random(n)


@DTYPES
@given(ROWS, FEATURES, POINTS, st.sampled_from([0, 1e5]))
def test_portable_sums_match_numpy(dtype, n, d, k, offset):
    values, points, weights = draw(n, d, k, dtype)
    values, points = values + dtype(offset), points + offset
    expected = cdist(values, points, "sqeuclidean")
    labels, sums = Search(points, Squared()).tally(values, weights)
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    members = (labels == np.arange(k)[:, None]) * weights
    np.testing.assert_allclose(sums[:, WEIGHT], members.sum(axis=1))
    np.testing.assert_allclose(sums[:, COST], members @ expected.min(axis=1))
    np.testing.assert_allclose(sums[:, :d], members @ (values - points[labels]), atol=1e-12)


@DTYPES
@pytest.mark.parametrize("name", METRICS)
@given(ROWS, FEATURES, POINTS)
def test_distances_match_scipy(dtype, name, n, d, k):
    values, points, _ = draw(n, d, k, dtype)
    expected = cdist(values, points, name)
    labels, distances = Search(points, METRICS[name]).nearest(values)
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_allclose(distances, expected.min(axis=1), rtol=1e-9)
    np.testing.assert_allclose(pairwise(values, points, METRICS[name]), expected, rtol=2e-5, atol=1e-5)


@pytest.mark.parametrize(("dtype", "far"), [(np.float32, 1e4), (np.float64, 1e10)])
def test_portable_tight_clusters_far_apart(dtype, far):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(20, 6)) * 0.01 + np.repeat([0, far], 10)[:, None]
    values = (points[rng.integers(20, size=2000)] + rng.normal(size=(2000, 6)) * 0.01).astype(dtype)
    expected = cdist(values, points, "sqeuclidean").argmin(axis=1)
    np.testing.assert_array_equal(Search(points, Squared()).labels(values), expected)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_squares_that_leave_the_range_of_float32(size):
    values, points, _ = draw(500, 5, 9, np.float32)
    values, points = values * np.float32(size), points * size
    expected = cdist(values, points, "sqeuclidean").argmin(axis=1)
    np.testing.assert_array_equal(Search(points, Squared()).labels(values), expected)


def test_portable_minkowski():
    values, points, _ = draw(300, 9, 7, np.float64)
    values[0] = points[0]
    expected = cdist(values, points, "minkowski", p=3.5) ** 3.5
    np.testing.assert_allclose(pairwise(values, points, Minkowski(3.5)), expected, rtol=1e-13, atol=1e-40)
    np.testing.assert_array_equal(Search(points, Minkowski(3.5)).labels(values.astype("f4")), expected.argmin(axis=1))


def test_the_first_point_wins_a_tie():
    values = np.random.default_rng(0).integers(4, size=(500, 3)).astype(np.float32)
    points = values[:30].astype(float)
    expected = cdist(values, points, "sqeuclidean").argmin(axis=1)
    np.testing.assert_array_equal(Search(points, Squared()).labels(values), expected)


@DTYPES
@given(ROWS, FEATURES)
def test_portable_row_kernels(dtype, n, d):
    values, points, weights = draw(n, d, 2, dtype)
    np.testing.assert_array_equal(interleave(list(values.T), dtype), values)
    weight, mean, scatter, low, high = rows.moments(values, weights)
    np.testing.assert_allclose(mean, weights @ values / weights.sum(), atol=1e-12)
    np.testing.assert_allclose(scatter, weights @ (values - mean) ** 2, atol=1e-11)
    np.testing.assert_array_equal([low, high], [values.min(axis=0), values.max(axis=0)])
    assert weight == pytest.approx(weights.sum())
    np.testing.assert_allclose(rows.rescale(values, *points), (values - points[0]) * points[1], rtol=1e-6)
    np.testing.assert_allclose(rows.normalize(values), values / np.linalg.norm(values, axis=1)[:, None], rtol=1e-6)


@pytest.mark.parametrize("n", [2, 3, 33, 200])
def test_portable_ward_matches_scipy(n):
    points = draw(n, 3, 1, np.float64)[0]
    np.testing.assert_allclose(np.sqrt(2 * ward(points, np.ones(n))[1]), linkage(points, "ward")[:, 2])


def test_portable_seeds_follow_weight_and_distance():
    values = np.repeat(np.arange(10.0), 20)[:, None] * 100
    weights = np.where(values[:, 0] < 500, 1, 1e-20)
    seeds = plus_plus(values, weights, 5, np.random.default_rng(0))
    assert sorted(values[seeds, 0]) == [0, 100, 200, 300, 400]


def test_draws_depend_only_on_the_row_number():
    first = 5 << 32
    draws = uniform(7, range(first, first + 100_000))
    np.testing.assert_array_equal(uniform(7, first + np.array([99_999, 3])), draws[[99_999, 3]])
    assert not np.array_equal(draws, uniform(7, range(100_000)))
    assert np.abs(np.sort(draws) - np.linspace(0, 1, len(draws))).max() < 0.006


def test_portable_tile_size():
    assert simd.TILE_BYTES in map(int, os.environ.get("EXPECTED_TILE_BYTES", "32 64 256").split())


@pytest.mark.parametrize(("cpu", "features", "tile"), [("haswell", "+avx,+avx2,+fma", "64"), ("generic", "", "32 64")])
def test_compiled_for_other_cpus(cpu, features, tile):
    from llvmlite import binding

    if features and not binding.get_host_cpu_features().get("avx2"):
        pytest.skip("this CPU cannot run AVX2")
    settings = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "EXPECTED_TILE_BYTES": tile}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-k",
        "portable",
        __file__,
        os.path.join(os.path.dirname(__file__), "test_fuzzy.py"),
    ]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]


def _hard_cases(rng, n, d, k):
    normal = rng.normal(size=(n, d))
    far = np.repeat([0, 1e4], n // 2)[rng.permutation(n), None]
    outlying = np.where(np.arange(n)[:, None] % 50 == 3, 1e25, 1)
    return {
        "noise": normal,
        "ties": rng.integers(2, size=(n, d)) * 1.0,
        "duplicates": normal[rng.integers(k // 2, size=n)],
        "heavy tails": rng.standard_cauchy((n, d)),
        "tight and far": normal * 0.01 + far,
        "near ties": np.vstack([normal[:k], (normal[:k][rng.integers(k, size=(2, n - k))]).mean(axis=0)])
        + normal * 1e-5,
        "small": normal * 1e-14,
        "tiny": normal * 1e-25,
        "tiny rows": normal * np.where(np.arange(n)[:, None] < k, np.arange(n)[:, None] % 13 == 1, 1e-25),
        "huge rows": normal * outlying,
    }


@DTYPES
@pytest.mark.parametrize("budget", [30.0, np.inf])
@pytest.mark.parametrize(("d", "k"), [(1, 5), (7, 64), (65, 65), (200, 130), (770, 50)])
def test_the_search_in_bytes_is_exact(dtype, d, k, budget, monkeypatch):
    if not integer.HAS_BYTE_DOT:
        pytest.skip("this CPU has no 8-bit dot product")
    monkeypatch.setattr(coarse, "saving", lambda *_: budget)
    check_hard_cases(dtype, d, k)


@DTYPES
@pytest.mark.parametrize("rate", [0.05, 1.0])
@pytest.mark.parametrize(("d", "k"), [(8, 500), (9, 19), (31, 65), (202, 130), (771, 50)])
def test_portable_search_in_shorts_is_exact(dtype, d, k, rate, monkeypatch):
    round_points = shorts.round_points
    monkeypatch.setattr(shorts, "round_points", lambda *given: round_points(*given)._replace(recheck_rate=rate))
    monkeypatch.setattr(coarse, "saving", lambda *_: 0)
    check_hard_cases(dtype, d, k)


def check_hard_cases(dtype, d, k):
    for name, values in _hard_cases(np.random.default_rng(d), 1000, d, k).items():
        values = values.astype(dtype)
        points = values[:k].astype(float)
        expected = cdist(values, points, "sqeuclidean")
        labels, sums = Search(points, Squared()).tally(values, None)
        chosen = expected[np.arange(len(values)), labels]
        np.testing.assert_allclose(chosen, expected.min(axis=1), rtol=1e-12, err_msg=name)
        np.testing.assert_allclose(sums[:, COST], np.bincount(labels, chosen, k), err_msg=name)
        if name in ("ties", "duplicates"):
            np.testing.assert_array_equal(labels, expected.argmin(axis=1))

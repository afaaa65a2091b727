from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daskclust._core import archive
from daskclust._core.block import Block
from daskclust._core.memory import evaluate
from daskclust._core.metric import Metric
from daskclust._core.statistic import Bundle, answer, merge_tree, together
from daskclust._kernels.soft import COVARIANCES, MEANS
from daskclust._methods.fuzzy import Crispness
from daskclust._methods.kmeans.scalable import Oversample
from daskclust._methods.survey import Moments
from daskclust._statistics.assignment import Assign, Farthest, NearestRule, Sensitivity
from daskclust._statistics.members import Exemplars
from daskclust._statistics.sampling import Draw, distinct
from daskclust._statistics.soft import Expect, FuzzyRule, GaussianRule
from daskclust._transforms.chain import Transform, Transformed

RNG = np.random.default_rng(0)
N = 400
BLOCK = Block(RNG.normal(size=(N, 3)), range(1 << 33, (1 << 33) + N), RNG.random(N) + 0.1)
CENTRES = RNG.normal(size=(4, 3))
RULE = NearestRule(CENTRES, Metric())

STATISTICS = {
    "moments": lambda: Moments(),
    "assign": lambda: Assign(centres=CENTRES),
    "draw": lambda: Draw(30, 1),
    "farthest": lambda: Farthest(5, centres=CENTRES),
    "sensitivity": lambda: Sensitivity(30, 1, 0.01, np.full(4, 0.001), centres=CENTRES),
    "oversample": lambda: Oversample(10.0, 1, centres=CENTRES),
    "exemplars": lambda: Exemplars(3, 4, RULE, CENTRES, Metric()),
    "scaled": lambda: Transformed(Transform(np.ones(3), np.arange(1.0, 4), unit=True), Assign(centres=CENTRES)),
    "scaled draw": lambda: Transformed(Transform(np.ones(3), np.arange(1.0, 4), unit=True), Draw(30, 1)),
    "expect": lambda: Expect(GaussianRule(CENTRES, np.tril(np.ones((4, 3, 3))), np.zeros(4)), COVARIANCES),
    "fuzzy": lambda: Expect(FuzzyRule(CENTRES, 1.7), MEANS),
    "crispness": lambda: Crispness(FuzzyRule(CENTRES, 2)),
    "bundle": lambda: Bundle([Moments(), Draw(10, 2)]),
}


def assert_same(a, b):
    if isinstance(a, Block):
        a, b = ((block.values, block.rows, block.weights) for block in (a, b))
    if isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif np.asarray(a).dtype.kind == "f":
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-10)
    else:
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("name", STATISTICS)
@given(st.sets(st.integers(1, N - 1), max_size=12))
def test_split_and_merged_equals_whole(name, cuts):
    edges = [0, *sorted(cuts), N]
    pieces = [BLOCK[start:stop] for start, stop in pairwise(edges)]
    assert_same(evaluate(STATISTICS[name](), pieces), evaluate(STATISTICS[name](), [BLOCK]))


@pytest.mark.parametrize("name", STATISTICS)
def test_results_survive_a_checkpoint(name):
    statistic = STATISTICS[name]()
    before, result = archive.digest(statistic), statistic.compute(BLOCK)
    assert_same(statistic.finish(archive.loads(archive.dumps(result))), statistic.finish(result))
    assert archive.digest(statistic) == before


@given(st.integers(1, 70), st.integers(0, 5))
def test_tasks_take_subtrees(n, log_size):
    def merge(a, b):
        return f"({a} {b})"

    size = 1 << log_size
    tasks = [merge_tree(merge, range(start, min(start + size, n))) for start in range(0, n, size)]
    assert merge_tree(merge, tasks) == merge_tree(merge, range(n))


def test_together_shares_reads():
    def algorithm(reads):
        for _ in range(reads):
            columns = yield Moments()
        return (reads, columns.weight) if reads else None

    asked = []
    records = answer(
        together(map(algorithm, [2, 0, 3])), lambda wanted: asked.append(wanted) or evaluate(wanted, [BLOCK])
    )
    assert records == [(2, BLOCK.weights.sum()), None, (3, BLOCK.weights.sum())]
    assert len(asked) == 3


def test_samples_are_unbiased():
    def estimate(seed):
        sample = evaluate(Sensitivity(41, seed, 0.01, np.full(4, 0.001), centres=CENTRES), [BLOCK]).block
        assert len(sample) == 40
        return sample.weights @ sample.values**2

    mean = np.mean([estimate(seed) for seed in range(1000)], axis=0)
    np.testing.assert_allclose(mean, BLOCK.weights @ BLOCK.values**2, rtol=0.02)


def test_later_blocks_add_few_rows_to_a_draw_even_if_one_ran_twice():
    draw = Draw(20, 1)
    results = [draw.compute(BLOCK[start : start + 20]) for start in [0, *range(0, N, 20)]][1:]
    assert sum(len(piece.keys) for (piece,) in results) < N / 4
    assert_same(draw.finish(merge_tree(draw.merge, results)), evaluate(Draw(20, 1), [BLOCK]))


def test_oversampling_draws_the_expected_number():
    counts = [len(evaluate(Oversample(10.0, seed, centres=CENTRES), [BLOCK])[3]) for seed in range(500)]
    assert np.mean(counts) == pytest.approx(10, rel=0.05)


def test_distinct_sorts_and_counts():
    values = np.random.default_rng(0).integers(-2, 3, (200, 3)) * np.array([1.0, -0.5, 1e10])
    merged = distinct(Block(values, range(200)))
    assert_same([merged.values, merged.weights], np.unique(values + 0, axis=0, return_counts=True))

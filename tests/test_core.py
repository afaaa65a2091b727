import importlib
import inspect
import pkgutil
import threading
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import daskclust
from daskclust._core import archive
from daskclust._core.block import Block
from daskclust._core.checksum import Checksum
from daskclust._core.jobs import Job, evaluate, run_jobs, solve
from daskclust._core.metric import EUCLIDEAN, MANHATTAN
from daskclust._core.statistic import Bundle, Mapped, Statistic, Summed, answer, merge_tree, together
from daskclust._core.threads import threads
from daskclust._kernels.soft import COVARIANCES, MEANS
from daskclust._methods.fuzzy import Crispness
from daskclust._methods.indices.connectivity import Neighbours
from daskclust._methods.indices.contingency import Tabulate
from daskclust._methods.indices.extremes import NearBorders, Outermost
from daskclust._methods.indices.labelled import CLUSTER, ColumnScatter, Dispersion, Names, Summarise
from daskclust._methods.indices.silhouette import LinearSilhouette
from daskclust._methods.indices.strata import Stratify
from daskclust._methods.kmeans.coreset import Sensitivity
from daskclust._methods.kmeans.scalable import Oversample
from daskclust._methods.medoids.pam import Swaps
from daskclust._statistics.assignment import Assign, Costs, Exemplars, Farthest, KeepLabels, NearestRule, Within
from daskclust._statistics.medians import Bracket
from daskclust._statistics.moments import Moments
from daskclust._statistics.sampling import Draw, distinct
from daskclust._statistics.soft import Expect, FuzzyRule, GaussianRule, PartitionSums
from daskclust._transforms.chain import Transform
from daskclust._transforms.scaling import Scaling

RNG = np.random.default_rng(0)
N = 400
EXTRAS = {CLUSTER: RNG.integers(4, size=N, dtype=np.int32), "class": RNG.integers(3, size=N)}
BLOCK = Block(RNG.normal(size=(N, 3)), range(1 << 33, (1 << 33) + N), RNG.random(N) + 0.1, EXTRAS)
CENTRES = RNG.normal(size=(4, 3))
RULE, TRANSFORM = NearestRule(CENTRES), Transform.of(Scaling(np.ones(3), np.arange(1.0, 4)), normalizes=True)

STATISTICS = [
    Moments(),
    Assign(RULE),
    Within(RULE, NearestRule(CENTRES + 1)),
    Costs(NearestRule(CENTRES, EUCLIDEAN)),
    KeepLabels(Assign(RULE)),
    Draw(30, 1),
    Farthest(5, RULE),
    Sensitivity(30, 1, RULE, 0.01, np.full(4, 0.001)),
    Oversample(RULE, 10.0, 1),
    Exemplars(3, RULE, RULE, k=4, keep=("class",)),
    Mapped(TRANSFORM, Assign(RULE)),
    Mapped(TRANSFORM, Draw(30, 1)),
    Expect(GaussianRule(CENTRES, np.tril(np.ones((4, 3, 3))), np.zeros(4)), COVARIANCES),
    Expect(FuzzyRule(CENTRES, 1.7), MEANS),
    PartitionSums(CENTRES, COVARIANCES, CLUSTER),
    Crispness(FuzzyRule(CENTRES, 2)),
    Bracket(NearestRule(CENTRES, MANHATTAN), np.array([CENTRES - 2, CENTRES + 2])),
    Swaps(CENTRES, BLOCK.values[:9], EUCLIDEAN),
    Bundle([Moments(), Draw(10, 2)]),
    Names("class"),
    Tabulate("class", CLUSTER),
    Summarise(4),
    Dispersion(RULE),
    ColumnScatter(4, 1, 0.5),
    Stratify(np.full(4, 0.2), 1),
    LinearSilhouette(evaluate(Summarise(4), [BLOCK]), EUCLIDEAN, "simplified"),
    Outermost(5, RULE, k=4),
    NearBorders(5, NearestRule(CENTRES, EUCLIDEAN), np.ones(4, bool), k=4),
    Neighbours(BLOCK.values[:7], np.array(BLOCK.rows[:7]), 3, EUCLIDEAN),
]
EACH_STATISTIC = pytest.mark.parametrize("statistic", STATISTICS, ids=lambda statistic: type(statistic).__name__)


def test_every_statistic_has_an_example_here():
    modules = [module.name for module in pkgutil.walk_packages(daskclust.__path__, "daskclust.")]
    classes = {
        kind for name in modules for _, kind in inspect.getmembers(importlib.import_module(name), inspect.isclass)
    }
    statistics = {kind for kind in classes if issubclass(kind, Statistic) and not inspect.isabstract(kind)}
    # One is only a base, and the other is meant to tell the same rows in other blocks apart.
    assert statistics - {Summed, Checksum} == set(map(type, STATISTICS))
    assert all(kind.__dataclass_params__.frozen for kind in statistics - {Summed})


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


def finished(statistic, merged):
    result = statistic.finish(merged)
    return (result[0], np.concatenate(result[1])) if isinstance(statistic, KeepLabels) else result


@EACH_STATISTIC
@given(st.sets(st.integers(1, N - 1), max_size=12), st.integers(1, 4))
def test_split_and_merged_equals_whole(statistic, cuts, blocks_in_a_part):
    blocks, accumulate = [BLOCK[start:stop] for start, stop in pairwise([0, *sorted(cuts), N])], statistic.start()
    parts = [
        reduce(accumulate, blocks[i : i + blocks_in_a_part], None) for i in range(0, len(blocks), blocks_in_a_part)
    ]
    before = archive.digest([statistic, parts])
    merged = merge_tree(statistic.merge, parts)
    assert archive.digest([statistic, parts]) == before
    assert_same(finished(statistic, merged), finished(statistic, statistic.start()(None, BLOCK)))


@EACH_STATISTIC
def test_results_survive_a_checkpoint_that_names_no_module(statistic):
    result = statistic.start()(None, BLOCK)
    assert b"daskclust" not in archive.dumps(result)
    assert_same(finished(statistic, archive.loads(archive.dumps(result))), finished(statistic, result))


def test_a_record_that_could_not_be_read_back_is_not_stored():
    with pytest.raises(TypeError, match="archive.record"):
        archive.dumps(RULE)


@given(st.integers(1, 70), st.integers(0, 5))
def test_tasks_take_subtrees(n, log_size):
    def merge(a, b):
        return f"({a} {b})"

    size = 1 << log_size
    tasks = [merge_tree(merge, range(start, min(start + size, n))) for start in range(0, n, size)]
    assert merge_tree(merge, tasks) == merge_tree(merge, range(n))


def test_together_shares_reads_however_many_jobs_lie_between():
    def algorithm(reads):
        for _ in range(reads):
            for _ in range(reads):
                yield from Job(abs, -1)
            columns = yield Moments()
        return (reads, columns.weight) if reads else None

    asked = []
    records = answer(
        together(map(algorithm, [2, 0, 3])), lambda wanted: asked.append(wanted) or evaluate(wanted, [BLOCK]), run_jobs
    )
    assert records == [(2, BLOCK.weights.sum()), None, (3, BLOCK.weights.sum())]
    assert len(asked) == 3


def test_independent_jobs_run_side_by_side():
    both = threading.Barrier(2, timeout=30)
    with threads(2):
        assert sorted(solve(together(iter(Job(both.wait)) for _ in range(2)), BLOCK, 1)) == [0, 1]


def test_a_job_draws_the_numbers_that_a_call_would_and_raises_where_it_was_asked_for():
    def algorithm(rng):
        first = yield from Job(np.random.Generator.random, rng=rng)
        with pytest.raises(ValueError, match="invalid literal"):
            yield from Job(int, "x")
        return [first, rng.random()]

    assert solve(algorithm(np.random.default_rng(1)), BLOCK, 1) == np.random.default_rng(1).random(2).tolist()


def test_samples_are_unbiased():
    def estimate(seed):
        sample = evaluate(Sensitivity(41, seed, RULE, 0.01, np.full(4, 0.001)), [BLOCK]).block
        assert len(sample) == 40
        return sample.weights @ sample.values**2

    mean = np.mean([estimate(seed) for seed in range(1000)], axis=0)
    np.testing.assert_allclose(mean, BLOCK.weights @ BLOCK.values**2, rtol=0.02)


def test_later_blocks_add_few_rows_to_a_draw_even_if_one_ran_twice():
    draw = Draw(20, 1)
    accumulate = draw.start()
    results = [accumulate(None, BLOCK[start : start + 20]) for start in [0, *range(0, N, 20)]][1:]
    assert sum(len(piece.keys) for (piece,) in results) < N / 4
    assert_same(draw.finish(merge_tree(draw.merge, results)), evaluate(draw, [BLOCK]))


def test_oversampling_draws_the_expected_number():
    counts = [len(evaluate(Oversample(RULE, 10.0, seed), [BLOCK])[3]) for seed in range(500)]
    assert np.mean(counts) == pytest.approx(10, rel=0.05)


def test_distinct_sorts_and_counts():
    values = np.random.default_rng(0).integers(-2, 3, (200, 3)) * np.array([1.0, -0.5, 1e10])
    merged = distinct(Block(values, range(200)))
    assert_same([merged.values, merged.weights], np.unique(values + 0, axis=0, return_counts=True))

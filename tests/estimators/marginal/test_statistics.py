"""The statistics of the marginal distances, against direct counts and enumerated distributions."""

import itertools

import numpy as np
import pytest

from samplercheck.core.packed_rows import pack_rows
from samplercheck.estimators.marginal import call_planes
from samplercheck.estimators.marginal.accumulator import MarginalAccumulator
from samplercheck.estimators.marginal.call_planes import CallPlanes, ColumnPairs, XorMoments, compute_group_means
from samplercheck.estimators.marginal.pair_distances import compute_radius

OUTCOMES = np.array(list(itertools.product([False, True], repeat=4)))


def compute_joint_table(rows, masses, first, second):
    return np.bincount(2 * rows[:, first] + rows[:, second], masses, 4) / masses.sum()


def compute_distances(test_rows, test_masses, ref_rows, ref_masses):
    return {
        pair: np.abs(
            compute_joint_table(test_rows, test_masses, *pair) - compute_joint_table(ref_rows, ref_masses, *pair)
        ).sum()
        / 2
        for pair in itertools.combinations(range(test_rows.shape[1]), 2)
    }


def create_accumulator(column_count, delta=0.05, max_pair_count=2**16, seed=0):
    generator = np.random.default_rng(seed)
    return MarginalAccumulator(column_count, np.arange(column_count), delta, max_pair_count, generator)


@pytest.fixture(params=["numpy", "numba"])
def select_counting_backend(request, monkeypatch):
    monkeypatch.setattr(call_planes, "_is_small_input", lambda *_: request.param == "numpy")


@pytest.mark.usefixtures("select_counting_backend")
@pytest.mark.parametrize("batch_size", [1, 3, 5, 32, 64, 128, 200])
def test_kernels_match_direct_counts(batch_size):
    generator = np.random.default_rng(batch_size)
    calls = generator.random((37, batch_size, 11)) < generator.random((37, 1, 11))
    pairs = ColumnPairs(*generator.integers(11, size=(2, 20)))
    fractions = (calls[..., pairs.first] ^ calls[..., pairs.second]).mean(axis=1)
    moments = XorMoments(pairs)
    for part in (calls[:16], calls[16:]):
        moments.add_calls(CallPlanes.from_packed(pack_rows(part), 11))
    means, deviations = moments.compute_moments()
    assert means == pytest.approx(fractions.mean(axis=0))
    assert deviations == pytest.approx(fractions.std(axis=0))
    weights = generator.normal(size=20)
    group_means = compute_group_means(CallPlanes.from_packed(pack_rows(calls), 11), 37, batch_size, pairs, weights)
    assert group_means == pytest.approx(fractions @ weights)


@pytest.mark.usefixtures("select_counting_backend")
def test_deviation_of_many_small_calls_is_bounded():
    calls = np.random.default_rng(0).random((2000, 3, 1)) < 0.3
    moments = XorMoments(ColumnPairs.for_single_columns(1))
    moments.add_calls(CallPlanes.from_packed(pack_rows(calls), 1))
    assert calls.mean(axis=1).std() < moments.compute_moments()[1, 0] <= 0.5


@pytest.mark.parametrize("mean", [0.02, 0.5, 0.98])
def test_radius_holds_at_every_call_count_at_once(mean):
    scores = np.random.default_rng(1).random((500, 400)) < mean
    counts = np.arange(1, 401)
    means = scores.cumsum(axis=1) / counts
    radii = np.column_stack(
        [compute_radius(np.sqrt(m * (1 - m)), n, 0.2) for m, n in zip(means.T, counts, strict=True)]
    )
    assert (means + radii < mean).any(axis=1).mean() <= 0.2


def test_point_estimates_and_worst_pairs_match_the_joint_tables():
    generator = np.random.default_rng(2)
    test, ref = generator.random((40, 10, 140)) < generator.random(140), generator.random((800, 1, 140)) < 0.5
    test[..., 5], ref[..., 5] = test[..., 4], ref[..., 4]
    accumulator = create_accumulator(140)
    accumulator.add_calls(pack_rows(test), pack_rows(ref))
    result = accumulator.compute_result()
    samples = test.reshape(-1, 140), np.ones(400), ref[:, 0], np.ones(800)
    distances = compute_distances(*samples)
    assert result.largest.point_estimate == pytest.approx(max(distances.values()))
    assert result.mean.point_estimate == pytest.approx(np.mean(list(distances.values())))
    assert len({column for pair in result.worst_pairs for column in pair.columns}) == 2 * len(result.worst_pairs) > 2
    for pair in result.worst_pairs:
        assert pair.distance == pytest.approx(distances[tuple(sorted(pair.columns))])
        assert pair.observed == pytest.approx(compute_joint_table(*samples[:2], *pair.columns))
        assert pair.expected == pytest.approx(compute_joint_table(*samples[2:], *pair.columns))


@pytest.mark.parametrize(
    ("batch_size", "repeat_count", "is_biased", "max_pair_count"),
    [(1, 1, True, 6), (8, 8, True, 6), (8, 8, False, 6), (8, 1, True, 2)],
)
def test_intervals_cover_enumerated_distances_at_every_update(batch_size, repeat_count, is_biased, max_pair_count):
    miss_count, widths = 0, []
    for seed in range(40):
        generator = np.random.default_rng(seed)
        ref_masses = generator.dirichlet(np.full(16, 0.3))
        test_masses = generator.dirichlet(np.full(16, 0.3)) if is_biased else ref_masses
        distances = list(compute_distances(OUTCOMES, test_masses, OUTCOMES, ref_masses).values())
        accumulator, has_missed = create_accumulator(4, 0.1, max_pair_count, seed), False
        for call_count in (16, 64, 1200):
            test = generator.choice(OUTCOMES, (call_count, batch_size // repeat_count), p=test_masses)
            ref = generator.choice(OUTCOMES, (2 * batch_size * call_count, 1), p=ref_masses)
            accumulator.add_calls(pack_rows(test.repeat(repeat_count, axis=1)), pack_rows(ref))
            result = accumulator.compute_result()
            for interval, truth in ((result.largest, max(distances)), (result.mean, np.mean(distances))):
                has_missed |= not interval.lower <= truth <= interval.upper
        miss_count += has_missed
        widths.append(result.largest.upper - result.largest.lower)
    assert miss_count <= 4
    assert np.mean(widths) < 0.2


def test_rare_row_that_breaks_an_equivalence_counts():
    ref = np.random.default_rng(3).random((6400, 1, 1)).repeat(3, axis=2) < 0.5
    test = ref.reshape(100, 64, 3).copy()
    test[-1, -1, 2] ^= True
    accumulator = create_accumulator(3)
    accumulator.add_calls(pack_rows(test), pack_rows(ref))
    worst_pair = accumulator.compute_result().worst_pairs[0]
    assert worst_pair.columns == (0, 2)
    assert worst_pair.distance == pytest.approx(1 / 6400)


def test_partial_scan_gives_no_upper_bound_and_keeps_the_worst_pair():
    generator, accumulator = np.random.default_rng(4), create_accumulator(300)
    results = []
    for call_count, max_word_operations in ((16, np.inf), (64, 1), (128, 1)):
        test, ref = generator.random((2, call_count, 64, 300)) < 0.5
        test[..., 200] = test[..., 7]
        accumulator.add_calls(pack_rows(test), pack_rows(ref))
        results.append(accumulator.compute_result(max_word_operations))
    assert results[-1].largest.upper == results[0].largest.upper
    assert results[-1].worst_pairs[0].columns == (7, 200)
    assert 0.4 < results[-1].largest.lower <= 0.5

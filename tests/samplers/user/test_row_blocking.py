"""Recordings whose rows depend on each other get a correct interval or none."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks import recording_calibration as calibration
from samplercheck import InputError


@pytest.fixture
def load_recording(make_adapter):
    def load_adapter(values, variable_count, **options):
        spec = calibration.write_recording(Path("rows.txt"), np.asarray(values), variable_count)
        return make_adapter(str(spec), f"p cnf {variable_count} 0\n", **options)

    return load_adapter


def read_blocks(sampler):
    """Return the scored blocks as an array of (blocks, batch) integers."""
    blocks = np.array([sampler.draw((), sampler.batch, seed + 1) for seed in range(sampler.recorded_call_count)])
    return blocks @ (1 << np.arange(blocks.shape[2])[::-1])


def draw_values(name, support_size, row_count, seed=0):
    return calibration.RECORDINGS[name](np.random.default_rng(seed), np.arange(support_size), row_count)


@pytest.mark.parametrize(
    "name", ["2 distinct runs", "500 interleaved chains", "2 copies of a run", "overlapping copies, shuffled"]
)
@pytest.mark.parametrize("fraction", [1.0, 0.5])
def test_the_interval_contains_the_known_distance(name, fraction):
    output, distance = calibration.audit_recording(name, 14, 6000, fraction, 1, Path("rows.txt"))
    assert output.lower <= distance <= output.upper and output.samples >= 2000


@pytest.mark.parametrize(
    "name",
    [
        "1 distinct run",
        "2 distinct runs",
        "5 distinct runs",
        "3 distinct runs, sorted",
        "2 distinct runs, interleaved",
        "deduplicated chunks",
    ],
)
def test_sampling_without_replacement_gets_no_upper_bound(load_recording, name):
    for seed in range(3):
        assert "without replacement" in load_recording(draw_values(name, 2**13, 6000, seed), 14).upper_bound_refusal


@pytest.mark.parametrize("name", ["2 distinct runs", "2 distinct runs, interleaved"])
def test_collision_deficit_is_detected_with_sparse_collisions(load_recording, name):
    assert load_recording(draw_values(name, 2**17, 8000), 18).upper_bound_refusal


@pytest.mark.parametrize("name", ["1 distinct run", "2 distinct runs"])
def test_one_frequent_outcome_does_not_hide_a_deficit(load_recording, name):
    values = draw_values(name, 2**15, 6000)
    values[np.random.default_rng(1).random(len(values)) < 0.1] = 0
    assert load_recording(values, 16).upper_bound_refusal


def test_a_file_without_repeats_gets_a_lower_bound(load_recording):
    sampler = load_recording(draw_values("1 distinct run", 2**13, 1000), 14)
    assert sampler.upper_bound_refusal and sampler.recorded_call_count * sampler.batch == 1000


def test_blocks_contain_short_runs_without_replacement(load_recording):
    generator = np.random.default_rng(0)
    sampler = load_recording(np.concatenate([generator.permutation(64)[:24] for _ in range(800)]), 6)
    assert sampler.batch >= 24 and not sampler.upper_bound_refusal


def test_successive_permutations_are_scored_as_blocks(load_recording):
    generator = np.random.default_rng(0)
    sampler = load_recording(np.concatenate([generator.permutation(32) for _ in range(150)]), 5)
    assert (np.sort(read_blocks(sampler)) == np.arange(32)).all() and sampler.recorded_call_count == 150
    assert not sampler.upper_bound_refusal and "left out" not in sampler.note


@pytest.mark.parametrize(("chain_count", "step_count"), [(70, 30), (1000, 10), (2999, 2)])
def test_interleaved_random_walks_are_regrouped_by_chain(load_recording, chain_count, step_count):
    """Every step flips a bit, so consecutive states are never equal."""
    generator = np.random.default_rng(0)
    flips = 1 << generator.integers(20, size=(step_count, chain_count))
    flips[0] = generator.integers(2**20, size=chain_count)
    states = np.bitwise_xor.accumulate(flips)
    assert sorted(read_blocks(load_recording(states.ravel(), 20)).tolist()) == sorted(states.T.tolist())
    with pytest.raises(InputError, match=f"needs a multiple of {step_count}"):
        load_recording(states.ravel(), 20, batch=step_count + 1)


@pytest.mark.parametrize("order", [np.asarray, np.sort])
@pytest.mark.parametrize("copy_count", [2, 7])
def test_one_copy_of_a_repeated_run_is_scored(load_recording, order, copy_count):
    values = draw_values("independent", 2**12, 900)
    sampler = load_recording(order(np.tile(values, copy_count)), 12)
    assert sorted(read_blocks(sampler).ravel()) == sorted(values) and sampler.upper_bound_refusal


def test_unsynchronized_chains_are_rejected(load_recording):
    with pytest.raises(InputError, match="not independent"):
        load_recording(draw_values("100 unsynchronized chains", 2**14, 6000), 14)


def test_independent_rows_raise_no_false_alarm():
    assert calibration.count_false_alarms(20, Path("rows.txt")) == 0


@pytest.mark.parametrize("values", [[5], [5, 5], [5, 6], [5, 6, 5], [5] * 100, [5, 6] * 100])
@pytest.mark.parametrize("option", ["", ",shuffle=no", ",shuffle=yes"])
def test_degenerate_files_are_scored(make_adapter, values, option):
    spec = calibration.write_recording(Path("rows.txt"), np.array(values), 3)
    assert set(read_blocks(make_adapter(f"{spec}{option}", "p cnf 3 0\n")).ravel()) == set(values)

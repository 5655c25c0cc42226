from pathlib import Path

import numpy as np
import pytest

from samplercheck import InputError
from samplercheck.engine.audit_run import start_run
from samplercheck.engine.builder import build_plan
from samplercheck.engine.methods import OUTPUT_DISTANCE
from samplercheck.engine.record_builder import build_record
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.records.settings import Settings
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.samplers.spec import SamplerSpec
from tests.samplers.known_formulas import SOLUTIONS, format_literal_lines

CUBE_10 = "p cnf 10 0\n"
CUBE_40 = "p cnf 40 0\n"


def draw_uniform_rows(row_count, seed=0, column_count=10):
    return np.random.default_rng(seed).integers(2, size=(row_count, column_count), dtype=bool)


def draw_even_parity_rows(row_count, seed):
    """Uniform on half of the cube: distance 1/2."""
    rows = draw_uniform_rows(row_count, seed)
    rows[:, -1] = rows[:, :-1].sum(axis=1) % 2
    return rows


def sort_rows(rows):
    return rows[np.lexsort(rows.T[::-1])]


def group_equal_rows(rows):
    values, counts = np.unique(rows, axis=0, return_counts=True)
    order = np.random.default_rng(0).permutation(len(values))
    return values[order].repeat(counts[order], axis=0)


def repeat_as_lazy_chain(rows, mean_run_length=8):
    return rows[np.cumsum(np.random.default_rng(1).random(len(rows)) < 1 / mean_run_length)]


def write_recording(rows):
    Path("rows.txt").write_text(format_literal_lines(rows))
    return "file:rows.txt"


def run_audit(problem, spec, seed):
    plan = build_plan(
        problem,
        SamplerSpec.parse(spec),
        SamplerSpec("waps", ""),
        Settings(seed=seed),
        TaskRunner(InProcessExecutor(), Deadline()),
    )
    run = start_run(plan)
    run.start_estimator(OUTPUT_DISTANCE, PrecisionTarget(0.1, 0.05), 1e7).run_until_stopped()
    return build_record(run)


@pytest.mark.parametrize("reorder_rows", [np.asarray, sort_rows, group_equal_rows, repeat_as_lazy_chain])
def test_interval_contains_the_distance_for_any_row_order(load_test_problem, reorder_rows):
    for seed in range(2):
        for draw, distance in (draw_uniform_rows, 0), (draw_even_parity_rows, 0.5):
            record = run_audit(load_test_problem(CUBE_10), write_recording(reorder_rows(draw(20_000, seed))), seed)
            assert record.output.lower <= distance <= record.output.upper
            assert record.output.converged or reorder_rows is repeat_as_lazy_chain
            assert "assumed to be independent" in record.test.note


def test_small_recording_gives_a_nontrivial_upper_bound(load_test_problem):
    rows = SOLUTIONS["plain"][np.random.default_rng(0).integers(11, size=1000)]
    output = run_audit(load_test_problem("plain"), write_recording(rows), 0).output
    assert output.lower == 0 and output.upper < 0.35


def test_blocks_are_consecutive_rows_in_a_seeded_order(make_adapter):
    rows = draw_uniform_rows(50, column_count=40)
    orders = []
    for seed in 1, 1, 2:
        sampler = make_adapter(write_recording(rows), CUBE_40, batch=5, seed=seed)
        blocks = [sampler.draw((), 5, call_seed).tolist() for call_seed in range(1, 11)]
        assert sorted(blocks) == sorted(rows.reshape(10, 5, 40).tolist())
        orders.append(blocks)
    assert orders[0] == orders[1] != orders[2]


def test_block_length_follows_the_autocorrelation_length(make_adapter):
    assert {make_adapter(write_recording(draw_uniform_rows(2000, seed)), CUBE_10).batch for seed in range(8)} == {1}
    assert make_adapter(write_recording(repeat_as_lazy_chain(draw_uniform_rows(20_000))), CUBE_10).batch >= 40
    with pytest.raises(InputError, match="needs blocks of"):
        make_adapter("file:rows.txt", CUBE_10, batch=10)


def test_unigen_enumeration_prefix_is_dropped(make_adapter):
    outcomes = SOLUTIONS["plain"]
    sampler = make_adapter(write_recording(np.vstack([outcomes[::-1], outcomes[[0, 1] * 10]])), batch=1)
    assert sampler.recorded_call_count == 20 and "list every solution" in sampler.note


@pytest.mark.parametrize(
    ("rows", "formula", "message"),
    [
        (
            draw_uniform_rows(3000)[np.argsort(draw_uniform_rows(3000).sum(axis=1), kind="stable")],
            CUBE_10,
            "change along the file",
        ),
        (repeat_as_lazy_chain(draw_uniform_rows(3000, column_count=40)), CUBE_40, "always stand together"),
        (draw_uniform_rows(0), CUBE_10, "holds no samples"),
        (draw_uniform_rows(9, column_count=9), CUBE_10, "line 1: variable 10 is missing"),
    ],
)
def test_a_file_that_would_give_a_wrong_interval_is_refused(make_adapter, rows, formula, message):
    with pytest.raises(InputError, match=message):
        make_adapter(write_recording(rows), formula)


def test_shuffle_option_overrides_order_detection(make_adapter):
    spec = write_recording(repeat_as_lazy_chain(draw_uniform_rows(20_000, column_count=40)))
    assert "shuffled" in make_adapter(spec + ",shuffle=yes", CUBE_40).note
    assert make_adapter(spec + ",shuffle=no", CUBE_40).batch >= 40


def test_invalid_rows_are_counted_even_if_no_block_has_them(make_adapter):
    rows = draw_uniform_rows(1003, column_count=40)
    rows[:, 0] = True
    rows[[0, -1], 0] = False
    assert make_adapter(write_recording(rows), "p cnf 40 1\n1 0\n", batch=10).invalid_row_count == 2


def test_numbered_bits_are_filtered_only_under_an_explicit_format(make_adapter):
    values = np.random.default_rng(0).integers(8, size=400)
    formula = "p cnf 3 1\n1 2 3 0\n"
    Path("rows.txt").write_text("".join(f"{index}: {value:03b}\n" for index, value in enumerate(values)))
    invalid_count = np.count_nonzero(values == 0)
    with pytest.raises(InputError, match=f"{invalid_count} of the 400 rows"):
        make_adapter("file:rows.txt", formula)
    indexed, filtered = (make_adapter(f"file:rows.txt,format={name}", formula) for name in ("indexed", "quicksampler"))
    assert (indexed.invalid_row_count, indexed.recorded_call_count) == (invalid_count, 400)
    assert (filtered.invalid_row_count, filtered.recorded_call_count) == (0, 400 - invalid_count)
    assert make_adapter("file:rows.txt", "p cnf 3 0\n").recorded_call_count == 400
    with pytest.raises(InputError, match="format must be indexed or quicksampler"):
        make_adapter("file:rows.txt,format=csv", formula)
    with pytest.raises(InputError, match="NUMBER: BITS"):
        make_adapter(write_recording(draw_uniform_rows(50)) + ",format=quicksampler", CUBE_10)


def test_advice_keeps_the_options_already_given(make_adapter):
    Path("rows.txt").write_text("0: 000\n1: 101\n")
    with pytest.raises(InputError, match=r"Use file:rows\.txt,shuffle=no,format=indexed "):
        make_adapter("file:rows.txt,shuffle=no", "p cnf 3 1\n1 2 3 0\n")

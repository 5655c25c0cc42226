"""Measures the coverage of intervals from recordings with dependent rows, against exactly known distances.

    python -m benchmarks.recording_calibration [--runs 20] [--recordings NAME ...] [--false-alarm-runs 100]

Every row is marginally uniform on a random subset of a cube, so the distance is 1 minus the subset's fraction. The
subset has no structure to learn: both bounds rely on collisions, which dependence distorts.
"""

import argparse
import math
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.calibration import compute_max_miss_count
from samplercheck import InputError
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.audit_run import start_run
from samplercheck.engine.builder import build_plan, read_problem
from samplercheck.engine.methods import OUTPUT_DISTANCE
from samplercheck.engine.record_builder import build_record
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.records.settings import Settings
from samplercheck.reports.renderers.markdown import render_markdown_table
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.registry import build_adapter
from samplercheck.samplers.spec import SamplerSpec

PRECISION_TARGET = PrecisionTarget(0.1, 0.05)
SUPPORT_FRACTIONS = (1.0, 0.5, 0.8)
SIZES = ((10, 2000), (14, 6000))
"""Pairs of the number of variables and the number of rows."""


def draw_independent(generator, support, row_count):
    return generator.choice(support, row_count)


def draw_distinct_runs(generator, support, row_count, run_count):
    run_length = min(row_count // run_count, len(support) * 3 // 4)
    return np.concatenate([generator.choice(support, run_length, replace=False) for _ in range(run_count)])


def draw_sorted_distinct_runs(generator, support, row_count, run_count):
    return np.sort(draw_distinct_runs(generator, support, row_count, run_count))


def draw_deduplicated_chunks(generator, support, row_count):
    boundaries = np.sort(generator.integers(row_count, size=generator.integers(1, 6)))
    chunks = np.split(draw_independent(generator, support, row_count), boundaries)
    return np.concatenate([chunk[np.sort(np.unique(chunk, return_index=True)[1])] for chunk in chunks])


def draw_permutations(generator, support, row_count):
    permutations = [generator.permutation(support) for _ in range(row_count // len(support) + 2)]
    return np.concatenate(permutations)[generator.integers(len(support)) :][:row_count]


def draw_interleaved_chains(generator, support, row_count, chain_count, move_probability=0.25):
    states = generator.choice(support, (row_count // chain_count, chain_count))
    for step in range(1, len(states)):
        states[step] = np.where(generator.random(chain_count) < move_probability, states[step], states[step - 1])
    return states.ravel()


def draw_unsynchronized_chains(generator, support, row_count, chain_count):
    """Each row is the next state of a random chain, as when threads write to one file."""
    states = generator.choice(support, chain_count)
    values = generator.choice(support, row_count)
    for index, chain_index in enumerate(generator.integers(chain_count, size=row_count)):
        if generator.random() < 0.25:
            states[chain_index] = values[index]
        values[index] = states[chain_index]
    return values


def draw_copies(generator, support, row_count, copy_count):
    return np.tile(draw_independent(generator, support, row_count // copy_count), copy_count)


def draw_sorted_copies(generator, support, row_count):
    return np.sort(draw_copies(generator, support, row_count, 2))


def draw_replayed_segment(generator, support, row_count):
    """A run that resumed from an earlier checkpoint."""
    values = draw_independent(generator, support, row_count)
    start, end = np.sort(generator.integers(row_count, size=2))
    return np.concatenate([values[:end], values[start:]])


def draw_interleaved_distinct_runs(generator, support, row_count):
    return draw_distinct_runs(generator, support, row_count, 2).reshape(2, -1).T.ravel()


def draw_overlapping_copies(generator, support, row_count):
    """A run without repeats, merged in random order with a second export of half of it."""
    values = draw_distinct_runs(generator, support, row_count * 2 // 3, 1)
    return generator.permutation(np.concatenate([values, values[: len(values) // 2]]))


def draw_reused_seeds(generator, support, row_count):
    """Twenty runs, of which three repeat an earlier one."""
    runs = draw_independent(generator, support, row_count).reshape(20, -1)
    return generator.permutation(np.vstack([runs[:17], runs[:3]])).ravel()


RECORDINGS = {
    "independent": draw_independent,
    "1 distinct run": partial(draw_distinct_runs, run_count=1),
    **{f"{count} distinct runs": partial(draw_distinct_runs, run_count=count) for count in (2, 5, 40)},
    "3 distinct runs, sorted": partial(draw_sorted_distinct_runs, run_count=3),
    "2 distinct runs, interleaved": draw_interleaved_distinct_runs,
    "deduplicated chunks": draw_deduplicated_chunks,
    "permutations": draw_permutations,
    "1 chain": partial(draw_interleaved_chains, chain_count=1),
    **{f"{count} interleaved chains": partial(draw_interleaved_chains, chain_count=count) for count in (4, 70, 500)},
    "100 unsynchronized chains": partial(draw_unsynchronized_chains, chain_count=100),
    "2 copies of a run": partial(draw_copies, copy_count=2),
    "2 copies, sorted": draw_sorted_copies,
    "overlapping copies, shuffled": draw_overlapping_copies,
    "replayed segment": draw_replayed_segment,
    "3 of 20 runs repeated": draw_reused_seeds,
}


@cache
def load_cube(variable_count):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "cube.cnf"
        path.write_text(f"p cnf {variable_count} 0\n")
        return read_problem(path, Settings(), TaskRunner(InProcessExecutor(), Deadline()))


def write_recording(path, values, variable_count):
    """Write each value as a line of bits, the most significant first. Returns the sampler spec."""
    path.write_text("".join(f"{value:0{variable_count}b}\n" for value in values.tolist()))
    return SamplerSpec("file", str(path))


def audit_recording(name, variable_count, row_count, fraction, seed, path):
    """Return the output distance's record, or None if the recording is refused, and the true distance."""
    generator = np.random.default_rng(derive_seed(seed, name))
    support = generator.choice(2**variable_count, round(fraction * 2**variable_count), replace=False)
    spec = write_recording(path, RECORDINGS[name](generator, support, row_count), variable_count)
    distance = 1 - len(support) / 2**variable_count
    runner = TaskRunner(InProcessExecutor(), Deadline())
    try:
        plan = build_plan(load_cube(variable_count), spec, SamplerSpec("waps", ""), Settings(seed=seed), runner)
    except InputError:
        return None, distance
    run = start_run(plan)
    run.start_estimator(OUTPUT_DISTANCE, PRECISION_TARGET, math.inf).run_until_stopped()
    return build_record(run).output, distance


def run_cell(name, size, run_count, path):
    """Return the number of misses, and the cell's text. An empty intersection counts as a miss."""
    results = [
        audit_recording(name, *size, SUPPORT_FRACTIONS[run_index % len(SUPPORT_FRACTIONS)], run_index, path)
        for run_index in range(run_count)
    ]
    intervals = [(output, distance) for output, distance in results if output]
    miss_count = sum(
        output.stopped == "inconsistent" or not output.lower - 1e-9 <= distance <= output.upper + 1e-9
        for output, distance in intervals
    )
    one_sided_count = sum(output.upper == 1 for output, _ in intervals)
    return miss_count, f"{miss_count} / {one_sided_count} / {run_count - len(intervals)}"


def count_false_alarms(run_count, path):
    """Count the independent recordings, of random size and skew, that are not scored row by row and in full."""
    alarm_count = 0
    for run_index in range(run_count):
        generator = np.random.default_rng(derive_seed(run_index, "false alarms"))
        variable_count = int(generator.choice([2, 4, 7, 10, 14, 18]))
        weights = generator.gamma(generator.choice([0.2, 1, 1e6]), size=2**variable_count)
        values = generator.choice(len(weights), int(10 ** generator.uniform(2.3, 4.3)), p=weights / weights.sum())
        spec = write_recording(path, values, variable_count)
        try:
            alarm_count += bool(build_adapter(Request(spec, load_cube(variable_count), batch=1)).upper_bound_refusal)
        except InputError:
            alarm_count += 1
    return alarm_count


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--recordings", nargs="*", default=list(RECORDINGS), choices=RECORDINGS, metavar="NAME")
    parser.add_argument("--false-alarm-runs", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "rows.txt"
        cells = {name: [run_cell(name, size, options.runs, path) for size in SIZES] for name in options.recordings}
        alarm_count = count_false_alarms(options.false_alarm_runs, path)
    heading = ["recording", *(f"N = 2^{variable_count}, {row_count:,} rows" for variable_count, row_count in SIZES)]
    print(f"Misses / lower bound only / refused, in {options.runs} runs\n")
    print(render_markdown_table(heading, [[name, *(text for _, text in row)] for name, row in cells.items()]))
    max_miss_count = max((miss_count for row in cells.values() for miss_count, _ in row), default=0)
    allowed_miss_count = compute_max_miss_count(options.runs, PRECISION_TARGET.delta)
    print(f"Most misses in a cell: {max_miss_count}. Binomial error allows {allowed_miss_count}.")
    print(f"False alarms: {alarm_count} of {options.false_alarm_runs:,} independent recordings.")
    raise SystemExit(int(max_miss_count > allowed_miss_count))


if __name__ == "__main__":
    main()

"""The part `startup` of benchmarks.speed: the fixed costs of an audit, as ratios within one run."""

import os
import statistics
import tempfile

from benchmarks import inputs
from benchmarks.measurement import CLI_PATH, EXAMPLES, measure_command, print_table

_SEED_COUNT = 8


def measure_startup(work_directory, seed, older_command):
    """Print means of alternating runs. No run finds its circuit in the cache.

    The seeds vary, because the sample count of a small audit differs between them by a factor of three.
    """
    small_audits = [
        ("tv", EXAMPLES / "features.cnf", "--test", "cmsgen", "--json", "-", "--seed", seed + offset)
        for offset in range(_SEED_COUNT)
    ]
    rows = []
    if older_command:
        _run_command(small_audits[0], older_command)
        pairs = [(_run_command(audit), _run_command(audit, older_command)) for audit in small_audits]
        rows.append(["a small audit, against the older command", *_format_ratios(pairs)])
        sampler_seconds = statistics.mean(run.report["sampler_seconds"] for run, _ in pairs)
        rows.append(["a small audit, in the sampler", "", f"{sampler_seconds:.1f} s"])
    pairs = []
    for audit in small_audits:
        empty_cache = tempfile.mkdtemp(dir=work_directory)
        pairs.append([_run_command(audit, NUMBA_CACHE_DIR=empty_cache) for _ in range(2)])
    rows.append(["the first run after an install, against the second", *_format_ratios(pairs)])
    circuit = work_directory / "circuit.cnf"
    circuit.write_text(inputs.generate_circuit_cnf(26, 400, seed))
    # The first of these runs compiles the kernels that no earlier run has used.
    _, explanation = (
        _run_command(("explain", circuit, "--test", "cmsgen", "--seed", seed, "--json", "-")) for _ in range(2)
    )
    overhead = 1 - explanation.report["sampler_seconds"] / explanation.cpu_seconds
    rows.append(
        ["`explain` on a circuit, outside the sampler", "", f"{overhead:.0%} of {explanation.cpu_seconds:.1f} s"]
    )
    print_table("Start-up", ["what", "wall time", "CPU time"], rows)


def _run_command(arguments, program=CLI_PATH, **variables):
    environment = os.environ | {"SAMPLERCHECK_NO_CACHE": "1"} | variables
    if program != CLI_PATH:
        environment.pop("PYTHONPATH", None)
    measurement = measure_command(*arguments, program=program, environment=environment)
    assert measurement.exit_code in (0, 1), arguments
    return measurement


def _format_ratios(pairs):
    for field in "wall_seconds", "cpu_seconds":
        first, second = (statistics.mean(getattr(run, field) for run in runs) for runs in zip(*pairs, strict=True))
        yield f"{first:.1f} s / {second:.1f} s = {first / second:.2f}"

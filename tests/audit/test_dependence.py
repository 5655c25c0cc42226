"""Verdicts and intervals on samplers whose calls or rows depend on each other."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import samplercheck
from tests.conftest import FEATURES_CNF

SAMPLERS = Path(__file__).with_name("defective_samplers.py")


def get_spec(name):
    return f"py:{SAMPLERS}:sample_{name}"


@pytest.fixture
def run_gate(executor, write_cnf):
    def run(variable_count, name, seed=0, **options):
        formula = write_cnf(f"p cnf {variable_count} 0\n")
        return samplercheck.gate([formula], get_spec(name), seed=seed, executor=executor, **options).results[0]

    return run


@pytest.mark.parametrize(
    ("variable_count", "name", "options"),
    [
        (3, "seed_modulo,modulus=1", {}),
        (4, "seed_modulo,modulus=1,surplus=3", {}),
        (3, "sorted_constant", {}),
        (4, "enumeration", {}),
        (10, "cached_fallback", {}),
        (10, "shuffled_blocks", {}),
        (40, "seed_modulo,modulus=50021", {"method": "subcond"}),
        (40, "seed_modulo,modulus=50021,surplus=2", {"method": "subcond"}),
        (6, "process_generator", {}),
    ],
)
def test_calls_that_repeat_each_other_fail_a_gate(run_gate, variable_count, name, options):
    result = run_gate(variable_count, name, max_tv=0.5, allow_dependent=True, **options)
    assert result.verdict == "fail" and "calls repeat each other" in result.reason


@pytest.mark.parametrize(
    ("variable_count", "name"),
    [(4, "duplicates,copies=16"), (12, "duplicates,copies=8"), (4, "cycle"), (12, "unthinned_chain")],
)
def test_dependent_rows_fail_a_gate_unless_allowed(run_gate, variable_count, name):
    result = run_gate(variable_count, name, max_tv=0.6)
    assert result.verdict == "fail" and "--allow-dependent" in result.reason and result.relative_ess.upper < 0.25
    assert run_gate(variable_count, name, max_tv=0.6, allow_dependent=True).verdict == "pass"


@pytest.mark.parametrize("name", ["exact", "sorted", "sorted,surplus=2", "unseeded"])
@pytest.mark.parametrize("variable_count", [1, 3])
def test_independent_rows_pass_in_any_order(run_gate, variable_count, name):
    result = run_gate(variable_count, name, max_tv=0.3)
    assert result.verdict == "pass" and result.relative_ess.upper == 1


@pytest.mark.parametrize("method", ["output", "subcond"])
@pytest.mark.parametrize(
    "options",
    [
        "chain_count=1,flip_probability=0.01,use_seed=False",
        "chain_count=2,flip_probability=0.02,use_seed=True",
        "chain_count=7,flip_probability=0.05,use_seed=False",
    ],
)
def test_chains_that_persist_between_calls_get_no_interval(executor, write_cnf, options, method):
    with pytest.raises(samplercheck.SamplerError, match="depend on each other"):
        spec = get_spec(f"persistent_chains,{options}")
        samplercheck.tv(write_cnf("p cnf 8 0\n"), spec, method=method, epsilon=0.3, seed=0, executor=executor)


@pytest.mark.parametrize("method", ["output", "subcond"])
def test_replayed_calls_are_refused_by_every_method(executor, write_cnf, method):
    with pytest.raises(samplercheck.SamplerError, match="repeat an earlier call"):
        samplercheck.tv(
            write_cnf("p cnf 3 0\n"), get_spec("process_generator"), method=method, seed=0, executor=executor
        )


def test_processes_that_each_draw_without_replacement_get_no_interval(run_gate):
    with pytest.raises(samplercheck.SamplerError, match="avoids the rows of earlier calls"):
        run_gate(18, "without_replacement", max_tv=0.4)


def test_overlapping_calls_never_pass_below_their_distance(run_gate):
    """2^19 rows cover a fraction 1 - exp(-1/2) of 2^20 solutions, so the distance is above 0.6."""
    for seed in range(2):
        result = run_gate(20, "pool_window,pool_size=524288", seed, max_tv=0.5, batch=256, max_samples=150_000)
        assert result.verdict != "pass" and result.output.upper > 0.6


def test_subcond_does_not_hide_an_increase_in_the_marginal_distance(run_gate):
    result = run_gate(6, "biased", against=get_spec("biased_under_units"), max_increase=0.1, method="subcond")
    assert result.verdict == "fail" and "increase in the marginal distance" in result.reason


def test_subcond_does_not_hide_an_increase_in_the_output_distance(run_gate):
    result = run_gate(6, "parity_without_units", against=get_spec("exact"), max_increase=0.1, method="subcond")
    assert result.verdict == "fail" and "increase in the output distance" in result.reason


def test_subcond_cannot_pass_without_a_test_of_self_reducibility(executor):
    options = {"max_tv": 0.35, "method": "subcond", "max_samples": 90_000, "seed": 0, "executor": executor}
    [result] = samplercheck.gate([FEATURES_CNF], "cmsgen", **options).results
    assert result.verdict == "inconclusive" and "self-reducibility was not tested" in result.reason


def test_an_error_at_one_forced_variable_counts_in_full(executor, write_cnf):
    for seed in range(3):
        options = {"method": "subcond", "epsilon": 0.25, "seed": seed, "executor": executor}
        record = samplercheck.tv(write_cnf("p cnf 24 1\n12 0\n"), get_spec("wrong_forced_variable"), **options)
        assert record.subcond.upper == 1 and record.subcond.lower >= 0.5 and record.invalid_samples


def test_a_refusal_of_any_formula_comes_before_the_first_audit(executor, write_cnf):
    updates, formulas = [], [FEATURES_CNF, write_cnf("p cnf 2 1\nw 1 0.9\n1 2 0\n")]
    with pytest.raises(samplercheck.InputError, match="has weights"):
        samplercheck.gate(formulas, "sts", max_tv=0.2, executor=executor, progress=updates.append)
    assert not updates


@pytest.mark.parametrize("method", ["output", "marginal"])
def test_a_recording_without_repeats_is_not_advised_to_add_rows(executor, write_cnf, method):
    numbers = np.random.default_rng(0).permutation(1024)[:600]
    path = write_cnf("".join(f"{number:010b}\n" for number in numbers), "rows.txt")
    options = {"max_tv": 0.2, "method": method, "seed": 0, "executor": executor}
    [result] = samplercheck.gate([write_cnf("p cnf 10 0\n")], f"file:{path}", **options).results
    assert result.verdict == "inconclusive" and result.reason.endswith("independent rows, with their repeats")


def test_a_recording_that_ends_undecided_gives_the_row_count_that_decides(executor, write_cnf):
    def run(row_count):
        bits = np.random.default_rng(row_count).integers(2, size=(row_count, 4))
        path = write_cnf("".join(f"{a}{b}{c}{d}\n" for a, b, c, d in bits), "rows.txt")
        options = {"max_tv": 0.2, "seed": 0, "executor": executor}
        return samplercheck.gate([write_cnf("p cnf 4 0\n")], f"file:{path}", **options).results[0]

    reason = run(250).reason
    assert "the file ended" in reason and "--max-samples" not in reason
    advised_count = int(reason.partition("About ")[2].split()[0].replace(",", ""))
    assert advised_count < 3000 and run(2 * advised_count).verdict == "pass"


def test_numpy_scalars_are_equivalent_to_python_numbers(executor):
    first, second = (
        samplercheck.gate([FEATURES_CNF], "cmsgen", max_tv=real(0.125), seed=integer(1), executor=executor)
        for integer, real in ((int, float), (np.int64, np.float32))
    )
    assert first.results[0].output.history == second.results[0].output.history
    assert json.loads(json.dumps(asdict(second)))["seed"] == 1


def test_a_sampler_that_never_returns_is_an_error(executor, write_cnf):
    path = write_cnf("import time\ndef sample(formula, count, seed):\n    time.sleep(100)\n", "blocking.py")
    samplercheck.sample(FEATURES_CNF, executor=executor)
    with pytest.raises(samplercheck.SamplerError, match=r"no call of .* returned"):
        samplercheck.tv(write_cnf("p cnf 1 0\n"), f"py:{path}:sample", timeout=6, executor=executor)


@pytest.mark.parametrize("audit", [samplercheck.tv, samplercheck.explain])
def test_a_short_recording_gets_no_advice_to_raise_the_budget(executor, audit):
    rows = np.random.default_rng(0).integers(2, size=(100, 6))
    text = " ".join(str(audit(samplercheck.Formula([], variables=6), rows, seed=0, executor=executor)).split())
    assert "stopped at the recording's length" in text and "try --max-samples" not in text

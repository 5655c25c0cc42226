import pytest
from pydantic import TypeAdapter

from samplercheck.checks.registry import CHECKS, UNIFORMITY_CHECKS
from samplercheck.engine.diagnosis.explanation import run_diagnosis
from samplercheck.records.explain import ExplainRecord
from samplercheck.records.serialization import serialize_record
from samplercheck.reports.conclusion import build_conclusion
from tests.support.explain_harness import get_failed_checks, get_planted_spec, limit_call_count

UNIFORMITY_CHECK_NAMES = [check.name for check in UNIFORMITY_CHECKS]
SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3))]
UNBIASED_FAULTS = {
    "ignores_units": "units",
    "unseeded": "seed",
    "short_seed": "seed",
    "repeats_rows": "independent",
    "sticky": "independent",
    "overlapping_streams": "independent",
    "biased_under_units": "self_reducible",
}
"""The expected failed check, by sampler, for faults that do not change the output distribution."""
BIASED_FAULTS = {
    "invalid": "valid",
    "unprojected": "projection",
    "ignores_weights": "weights",
    "squares_weights": "weights",
    "biased_variable": "variable_frequency",
    "biased_weight": "hamming_weight",
    "biased_parity": "parity",
    "biased_solutions": "goodness_of_fit",
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("sampler", "check"), [*UNBIASED_FAULTS.items(), *BIASED_FAULTS.items()])
def test_planted_fault_fails_only_the_matching_fault_check(all_checks_harness, sampler, check, seed):
    record = all_checks_harness.run_explain(get_planted_spec(sampler), seed=seed, delta=0.01)
    failed_checks = get_failed_checks(record)
    allowed_checks = {check, *UNIFORMITY_CHECK_NAMES} if sampler in BIASED_FAULTS else {check}
    assert check in failed_checks
    assert failed_checks <= allowed_checks
    assert record.samples <= record.settings.max_samples


def test_a_fixed_seed_fails_the_seed_check(all_checks_harness):
    assert "only 1 different" in all_checks_harness.run_explain(get_planted_spec("fixed_seed")).checks["seed"].detail


def test_small_solution_subset_fails_only_the_birthday_check(unconstrained_harness):
    assert get_failed_checks(unconstrained_harness.run_explain(get_planted_spec("sample_small_subset"))) == {"birthday"}


@pytest.mark.seed_probe_delays
def test_clock_seed_fails_seed_check_and_skips_statistical_checks(all_checks_harness):
    record = all_checks_harness.run_explain(get_planted_spec("clock_seed"))
    assert get_failed_checks(record) == {"seed"} and record.checks["valid"].passed and record.checks["units"].passed
    assert all("--pace" in record.skipped[name] for name in UNIFORMITY_CHECK_NAMES)
    assert record.output is None and record.witness is None


def test_replayed_calls_fail_checks_without_raising(all_checks_harness):
    record = all_checks_harness.run_explain(get_planted_spec("replays"))
    assert get_failed_checks(record) == {"seed", "independent"} and record.output is None and record.witness is None


def test_persistent_chain_skips_statistical_checks(unconstrained_harness):
    record = unconstrained_harness.run_explain(get_planted_spec("continue_persistent_chain"))
    assert get_failed_checks(record) == {"seed", "independent"} and record.output is None and record.witness is None
    assert all("not independent" in record.skipped[name] for name in UNIFORMITY_CHECK_NAMES)


@pytest.mark.parametrize("run_count", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_false_positive_rate_of_exact_sampler_is_at_most_delta(all_checks_harness, run_count):
    records = [
        all_checks_harness.run_explain("waps", seed=seed, batch=8, max_samples=6400) for seed in range(run_count)
    ]
    assert not any(record.skipped for record in records)
    assert sum(bool(get_failed_checks(record) or record.witness) for record in records) <= run_count // 20


@pytest.mark.parametrize("run_count", [5, pytest.param(40, marks=pytest.mark.slow)])
def test_dependent_rows_are_not_reported_as_bias(all_checks_harness, run_count):
    records = [
        all_checks_harness.run_explain(get_planted_spec("repeat_single_row"), seed=seed, max_samples=10_000)
        for seed in range(run_count)
    ]
    assert all("independent" in get_failed_checks(record) for record in records)
    assert (
        sum(bool(get_failed_checks(record) - {"independent"} or record.witness) for record in records)
        <= (run_count + 10) // 20
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("columns", [(3, 17), (2, 11, 29)])
def test_witness_finds_parity_bias_with_exact_marginals(unconstrained_harness, columns, seed):
    record = unconstrained_harness.run_explain(
        get_planted_spec(f"force_parity,columns={' '.join(map(str, columns))}"), seed=seed, max_samples=100_000
    )
    witness = record.witness
    assert record.checks["variable_frequency"].passed and tuple(map(abs, witness.literals)) == columns
    is_odd = sum(literal > 0 for literal in witness.literals) % 2 == 1
    assert witness.expected == pytest.approx(0.5 ** len(columns))
    assert witness.lower <= witness.expected * (1.2 if is_odd else 0.8) <= witness.upper
    assert build_conclusion(record).status == "bad"


def test_inapplicable_checks_have_skip_reasons(unconstrained_harness):
    record = unconstrained_harness.run_explain("waps", max_samples=6400)
    assert list(record.checks) == list(CHECKS)
    assert set(record.skipped) == {name for name, check in record.checks.items() if check is None}
    assert set(record.skipped) == {"projection", "weights", "self_reducible", "birthday", "goodness_of_fit"}


def test_surplus_rows_count_against_the_budget(all_checks_harness):
    assert 15_000 < all_checks_harness.run_explain(get_planted_spec("surplus")).samples <= 26_000


def test_variables_and_solutions_are_sorted_by_deviation(all_checks_harness):
    record = all_checks_harness.run_explain(get_planted_spec("biased_variable"))
    deviations = [abs(marginal.observed - marginal.expected) for marginal in record.variables]
    assert deviations == sorted(deviations, reverse=True) and len(deviations) == 8
    assert (record.variables[0].variable, record.variables[0].expected) == (8, pytest.approx(0.5))
    assert record.variables[0].observed == pytest.approx(0.6, abs=0.02)
    assert all(8 in outcome.literals and outcome.count > outcome.expected for outcome in record.most_sampled)
    assert all(-8 in outcome.literals and outcome.count < outcome.expected for outcome in record.least_sampled)
    assert TypeAdapter(ExplainRecord).validate_json(serialize_record(record)) == record


def test_ratio_histogram_reflects_the_bias(all_checks_harness):
    ratios = all_checks_harness.run_explain(get_planted_spec("ignores_weights")).ratios
    assert sum(ratio_bin.test for ratio_bin in ratios) == pytest.approx(1) == sum(ratio_bin.ref for ratio_bin in ratios)
    assert sum(ratio_bin.test - ratio_bin.ref for ratio_bin in ratios if ratio_bin.ratio > 1) > 0.2


def test_timeout_retains_finished_checks_and_is_inconclusive(all_checks_harness):
    plan = all_checks_harness.create_plan("waps")
    record = run_diagnosis(limit_call_count(plan, 200))
    assert record.stopped == "timeout" and record.checks["units"].passed
    assert "--timeout" in record.skipped["self_reducible"]
    assert build_conclusion(record).status == "open"

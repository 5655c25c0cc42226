import pytest

import samplercheck
from tests.conftest import FEATURES_CNF, REPOSITORY_ROOT


def free(size):
    return f"p cnf {size + 1} 1\n{size + 1} 0\n"


def ours(name):
    return f"py:{REPOSITORY_ROOT / 'tests' / 'audit' / 'samplers.py'}:{name}"


@pytest.fixture
def gate(executor):
    return lambda formulas, test, seed=0, **options: samplercheck.gate(
        formulas, test, seed=seed, executor=executor, **options
    )


@pytest.mark.parametrize(("limit", "verdict"), [(0.04, "fail"), (0.13, "pass")])
def test_the_verdict_follows_the_bounds(gate, write_cnf, limit, verdict):
    for seed in range(4):
        record = gate([write_cnf("p cnf 2 1\n1 2 0\n")], "cmsgen", seed, max_tv=limit)
        output = record.results[0].output
        assert record.verdict == verdict and output.stopped == "decided"
        assert output.lower > limit if verdict == "fail" else output.upper <= limit


def test_at_the_limit_it_is_undecided_and_says_what_it_needs(gate, write_cnf):
    record = gate([write_cnf("p cnf 2 1\n1 2 0\n")], "cmsgen", max_tv=1 / 12, max_samples=50_000, delta=0.001)
    assert record.verdict == "inconclusive" and "--max-samples of roughly" in record.results[0].reason
    assert record.results[0].samples <= 50_000


def test_delta_covers_the_suite_and_one_failure_fails_it(gate, write_cnf):
    record = gate([write_cnf(free(3)), FEATURES_CNF, write_cnf(free(40), "large.cnf")], "cmsgen", max_tv=0.1)
    assert [result.verdict for result in record.results] == [
        "pass",
        "fail",
        "inconclusive",
    ] and record.verdict == "fail"
    assert sum(result.delta for result in record.results) == pytest.approx(0.05)
    assert record.results[2].samples <= 50_000


def test_a_suite_out_of_time_does_not_pass(gate):
    record = gate([FEATURES_CNF, FEATURES_CNF], "waps", max_tv=0.5, timeout=1e-9)
    assert (
        record.verdict == "inconclusive" and ["--timeout" in result.reason for result in record.results] == [True] * 2
    )


def test_one_invalid_sample_fails_it(gate, write_cnf):
    [result] = gate([write_cnf(free(4))], ours("seldom_invalid"), max_tv=0.5).results
    assert result.verdict == "fail" and result.invalid_samples and "break the formula" in result.reason


def test_beyond_reach_only_an_explicit_subcond_can_pass(gate, write_cnf):
    path = write_cnf(free(70))
    [result] = gate([path], "waps", max_tv=0.3).results
    assert result.verdict == "inconclusive" and "--method subcond" in result.reason
    assert gate([path], "waps", max_tv=0.3, method="subcond").verdict == "pass"


@pytest.mark.parametrize(
    ("sampler", "size", "limit"),
    [("biased_without_units", 70, 0.15), ("biased_without_units", 12, 0.3), ("hidden_bias_without_units", 22, 0.3)],
)
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_sampler_that_is_exact_only_under_units_never_passes_by_subcond(gate, write_cnf, sampler, size, limit, seed):
    record = gate([write_cnf(free(size))], ours(sampler), seed, max_tv=limit, method="subcond", max_samples=2_000_000)
    assert record.verdict != "pass"


@pytest.mark.parametrize(
    ("new", "old", "verdict"), [("cmsgen", "waps", "fail"), ("waps", "cmsgen", "pass"), ("sts", "sts", "pass")]
)
def test_against_the_last_release(gate, new, old, verdict):
    [result] = gate([FEATURES_CNF], new, against=old, max_increase=0.12).results
    assert result.verdict == verdict and result.against.test.spec == old
    # The test of the marginal distance takes a tenth of delta.
    assert result.output.confidence + result.against.output.confidence == pytest.approx(1.955)


def test_required_checks_join_the_verdict(gate, write_cnf):
    path = write_cnf("p cnf 2 1\n1 2 0\n")
    [result] = gate([path], "cmsgen", max_tv=0.2, require=["goodness_of_fit"]).results
    assert result.verdict == "fail" and "goodness_of_fit" in result.reason
    assert gate([path], "cmsgen", max_tv=0.2, require=["weights", "seed"]).verdict == "pass"
    assert gate([path], "waps", max_tv=0.2, require=["all"]).verdict == "pass"
    assert gate([path], "waps", max_tv=0.5, require=["self_reducible"], max_samples=6000).verdict == "inconclusive"
    with pytest.raises(samplercheck.InputError, match="Did you mean 'seed'"):
        gate([path], "waps", max_tv=0.2, require=["sead"])


def test_a_report_opens_after_the_seed_probes_spent_the_whole_budget(run_cli_in_process, write_cnf):
    options = "--test", ours("biased_without_units"), "--against", "waps", "--max-increase", 0.1
    run_cli_in_process("gate", write_cnf(free(4)), *options, "--max-samples", 100, "--json", "gate.json", code=3)
    assert "formula" in run_cli_in_process("report", "gate.json").stdout


@pytest.mark.parametrize(
    "options",
    [{}, {"max_increase": 0.1}, {"against": "sts", "max_tv": 0.1}, {"max_tv": 2}, {"max_tv": 0.1, "method": "paper"}],
)
def test_unclear_rules_are_refused(gate, options):
    with pytest.raises(samplercheck.InputError):
        gate([FEATURES_CNF], "waps", **options)


@pytest.mark.slow
def test_cmsgen_fails_on_table_1_within_20_000_samples(gate, shared_data_directory):
    for path in (shared_data_directory / "table1").iterdir():
        [result] = gate([path], "cmsgen", max_tv=0.1).results
        assert result.verdict == "fail" and result.samples <= 20_000

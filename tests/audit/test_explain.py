import csv
import json
import shlex

import pytest

import samplercheck
from samplercheck.audit.explain import explain
from samplercheck.reports.reproduction_command import format_run_command
from tests.conftest import FEATURES_CNF, REPOSITORY_ROOT
from tests.support.explain_harness import get_failed_checks

GRID_MODEL_PATH = REPOSITORY_ROOT / "examples" / "ising" / "grid4.json"


def test_explain_reports_a_witness_and_a_command_that_confirms_it(run_cli_in_process, tmp_path):
    outputs = "--json", "run.json", "--csv", "run.csv", "--html", "run.html"
    text = run_cli_in_process("explain", FEATURES_CNF, "--test", "cmsgen", "--seed", 1, *outputs).stdout
    report = json.loads((tmp_path / "run.json").read_text())
    assert text.startswith("cmsgen fails") and report["samples"] <= 100_000
    assert report["checks"]["valid"]["passed"] and report["checks"]["weights"] is None
    assert report["variables"][0]["name"] == "openssl" and "openssl" in (tmp_path / "run.html").read_text()
    rows = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines()))
    assert [row["check"] for row in rows] == [*report["checks"], "witness"]

    rerun = json.loads(run_cli_in_process(*shlex.split(text.splitlines()[-1])[1:], "--seed", 2, "--json", "-").stdout)[
        "witness"
    ]
    assert rerun["confirmed"] and rerun["literals"] == report["witness"]["literals"]
    assert rerun["observed"] == pytest.approx(report["witness"]["observed"], abs=0.02)
    assert run_cli_in_process("report", "run.json", "--format", "html").stdout == (tmp_path / "run.html").read_text()


@pytest.mark.slow
def test_reproduction_command_gives_the_same_result_with_one_job(run_cli, executor):
    record = explain(FEATURES_CNF, "sts:k=5", executor=executor, batch=10, delta=0.02, max_samples=9000, seed=0)
    rerun = json.loads(run_cli(*shlex.split(format_run_command(record))[1:], "--jobs", 1, "--json", "-").stdout)
    assert [marginal["observed"] for marginal in rerun["variables"]] == [
        marginal.observed for marginal in record.variables
    ]
    assert rerun["checks"]["parity"]["p_value"] == record.checks["parity"].p_value
    assert "independent" in get_failed_checks(record)


def test_tv_locates_the_bias_only_for_html_output(run_cli_in_process, tmp_path, executor):
    options = "--method", "output", "--seed", 1, "--max-samples", 200_000
    run_cli_in_process("tv", FEATURES_CNF, "--test", "cmsgen", *options, "--html", "run.html", "--json", "run.json")
    report = json.loads((tmp_path / "run.json").read_text())
    assert report["witness"]["confirmed"] and report["ratios"] and report["samples"] <= 200_000
    assert (tmp_path / "run.html").read_text().count("<svg") == 3
    default_record = samplercheck.tv(FEATURES_CNF, "cmsgen", executor=executor, method="output", seed=1)
    assert (
        not default_record.variables
        and default_record.witness is None
        and default_record.samples == default_record.output.samples
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"witness": [99]}, "not of a sampled variable"),
        ({"witness": [0]}, "not of a sampled variable"),
        ({"witness": [2, -2]}, "has both"),
        ({"witness": []}, "one literal or more"),
        ({"max_samples": 100}, "--max-samples"),
        ({"method": "paper"}, "output or both"),
    ],
)
def test_invalid_options_raise_input_error(executor, options, message):
    with pytest.raises(samplercheck.InputError, match=message):
        explain(FEATURES_CNF, "waps", executor=executor, **options)


def test_an_input_is_never_overwritten(run_cli_in_process, write_cnf):
    path = write_cnf("p cnf 1 0\n")
    for command in ("explain", "tv"):
        assert "refusing" in run_cli_in_process(command, path, "--test", "waps", "--html", path, code=2).stderr


@pytest.mark.parametrize("text", ["p cnf 1 0\n", "p cnf 2 2\n1 0\n-2 0\n", "p cnf 2 1\nw 1 1\n1 2 0\n"])
def test_minimal_formulas_have_no_false_positives(write_cnf, executor, text):
    record = explain(write_cnf(text), "waps", executor=executor, seed=1, max_samples=13_000)
    assert not get_failed_checks(record) and record.witness is None
    assert (record.checks["goodness_of_fit"] is None) == (record.formula.log2_solutions == 0)


def test_applicable_checks_run_on_ising_models(executor):
    exact_record, unmixed_record = (
        explain(GRID_MODEL_PATH, spec, executor=executor, seed=1, max_samples=30_000)
        for spec in ("exact", "glauber:sweeps=1")
    )
    assert not get_failed_checks(exact_record) and {"valid", "projection", "weights"} <= set(exact_record.skipped)
    assert "hamming_weight" in get_failed_checks(unmixed_record) and unmixed_record.witness.labels[0].removeprefix(
        "not "
    ).startswith("s")
    assert unmixed_record.checks["seed"].passed and unmixed_record.checks["independent"].passed


def test_without_an_exact_distribution_the_other_checks_still_run(executor):
    model = GRID_MODEL_PATH.with_name("cubic200.gset")
    record = explain(
        model, "glauber:sweeps=1", ref="glauber:sweeps=5", executor=executor, beta=0.3, max_samples=20_000, seed=1
    )
    assert {name for name, check in record.checks.items() if check} == {
        *("units", "seed", "independent"),
        *("variable_frequency", "hamming_weight", "parity", "modbit"),
    }
    assert record.ratios and record.samples <= 20_000


def test_recording_gets_a_witness_and_skips_checks_that_call_the_sampler(tmp_path, executor):
    samples = samplercheck.sample(FEATURES_CNF, "cmsgen", 20_000, executor=executor, seed=1)
    lines = (
        " ".join(str(variable if value else -variable) for variable, value in enumerate(row, 1)) + " 0\n"
        for row in samples.rows.tolist()
    )
    (tmp_path / "samples.txt").write_text("".join(lines))
    record = explain(FEATURES_CNF, f"file:{tmp_path / 'samples.txt'}", executor=executor, seed=1)
    assert record.witness.confirmed and {"seed", "units", "self_reducible"} <= set(record.skipped)


def test_cmsgen_gets_a_witness_on_a_benchmark(shared_data_directory, executor):
    record = explain(
        shared_data_directory / "table1" / "s420_15_7.cnf", "cmsgen", executor=executor, seed=1, max_samples=20_000
    )
    assert record.witness.confirmed and "determine" in record.skipped["projection"]

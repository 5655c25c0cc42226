import csv
import json
import os
import re
import signal
import subprocess
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import psutil
import pytest

import samplercheck
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.files import read_text
from samplercheck.reports.views.tv import render_tv_text
from tests.conftest import FEATURES_CNF, REPOSITORY_ROOT

EITHER = "p cnf 2 1\n1 2 0\n"
DISTANCE_KEYS = {"estimate", "lower", "upper", "converged", "stopped", "samples", "calls", "seconds"}


def holds(distance, truth):
    return distance.lower <= truth <= distance.upper


def figures(record):
    """All of a record that does not depend on the clock."""
    if isinstance(record, dict):
        return {key: figures(value) for key, value in record.items() if "seconds" not in key}
    return record


def test_cmsgen_on_one_clause_is_a_twelfth_away(write_cnf, executor):
    for seed in range(3):
        output = samplercheck.tv(
            write_cnf(EITHER), "cmsgen", method="output", epsilon=0.02, delta=0.001, seed=seed, executor=executor
        ).output
        assert output.converged and holds(output, 1 / 12) and abs(output.estimate - 1 / 12) <= 0.02


def test_waps_against_itself(executor):
    for seed in range(3):
        record = samplercheck.tv(FEATURES_CNF, "waps", epsilon=0.2, delta=0.001, seed=seed, executor=executor)
        assert record.output.lower == record.subcond.lower == 0
        assert record.output.converged and record.subcond.converged and record.self_reducible == "not refuted"
        assert render_tv_text(record).count("at most 0.") == 4


@pytest.mark.slow
def test_the_budget_that_a_short_run_advises_is_enough(executor):
    for seed in range(2):
        short = samplercheck.tv(FEATURES_CNF, "cmsgen", max_samples=20_000, seed=seed, executor=executor)
        advised = re.search(r"Output distance did not.*try --max-samples (\S+)\.", render_tv_text(short))[1]
        again = samplercheck.tv(FEATURES_CNF, "cmsgen", max_samples=int(float(advised)), seed=seed, executor=executor)
        assert again.output.converged


@pytest.mark.slow
def test_known_distances_of_cmsgen(shared_data_directory, executor):
    formulas = json.loads((shared_data_directory / "expected.json").read_text())["formulas"]
    names = [name for name, known in formulas.items() if name.startswith("formulas/") and "cmsgen_output" in known]
    assert len(names) >= 5
    for name in names:
        record = samplercheck.tv(shared_data_directory / name, "cmsgen", seed=1, delta=0.01, executor=executor)
        for distance, key in ((record.output, "cmsgen_output"), (record.subcond, "cmsgen_subcond")):
            low, high = formulas[name][key]
            assert distance.converged and distance.lower <= high and low <= distance.upper
        assert record.output.lower > 0.05
        assert record.self_reducible == "refuted" or "avgdeg_3_008_0" not in name


def test_report_files_and_equal_figures_for_any_jobs(run_cli, run_cli_in_process, tmp_path):
    arguments = "tv", FEATURES_CNF, "--ref", "waps", "--test", "cmsgen", "--epsilon", 0.2, "--seed", 0
    report = json.loads(run_cli(*arguments, "--jobs", 1, "--json", "-").stdout)
    # The shared executor has two workers.
    text = run_cli_in_process(*arguments, "--json", "r.json", "--csv", "r.csv").stdout
    assert figures(report) == figures(json.loads((tmp_path / "r.json").read_text()))
    assert (report["schema"], report["seed"], report["formula"]["dimensions"], report["invalid_samples"]) == (
        1,
        0,
        16,
        0,
    )
    assert report["output"].keys() >= DISTANCE_KEYS and report["subcond"].keys() >= DISTANCE_KEYS
    assert "Output distance" in text and "1,409 solutions" in text and "\x1b" not in text
    [row] = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert float(row["output_upper"]) == report["output"]["upper"]


@pytest.mark.parametrize("text", ["p cnf 0 0\n", "p cnf 2 1\nc p show 0\n1 2 0\n", "p cnf 2 2\n1 0\n-2 0\n"])
@pytest.mark.parametrize("test", ["cmsgen", "sts", "waps"])
def test_formulas_with_one_outcome(write_cnf, executor, text, test):
    record = samplercheck.tv(write_cnf(text), test, seed=0, executor=executor)
    assert record.output.lower == record.subcond.lower == 0 and record.output.converged and record.subcond.converged


def test_two_black_boxes(write_cnf, executor):
    """With k = 1, STS gives 1/2, 1/4, 1/4 to 01, 10, 11. CMSGen gives 3/8, 3/8, 1/4, and 1/2 once x1 is fixed."""
    record = samplercheck.tv(
        write_cnf(EITHER), "sts:k=1", ref="cmsgen", epsilon=0.05, delta=0.001, seed=0, executor=executor
    )
    assert record.output.converged and holds(record.output, 1 / 8) and record.output.lower > 0
    assert record.subcond.converged and holds(record.subcond, 1 / 8) and record.ref.batch


@pytest.mark.slow
def test_two_black_boxes_on_a_formula_that_does_not_compile(write_cnf, executor):
    generator = np.random.default_rng(0)
    clauses = (generator.integers(1, 301, (750, 3)) * generator.choice([-1, 1], (750, 3))).tolist()
    path = write_cnf("p cnf 300 750\nc ind 1 2 3 4 5 0\n" + "".join(f"{a} {b} {c} 0\n" for a, b, c in clauses))
    options = {"compile_timeout": 0.02, "seed": 0, "epsilon": 0.2, "executor": executor}
    assert samplercheck.tv(path, "cmsgen", **options).ref.kind == "mcmc"
    record = samplercheck.tv(path, "sts", ref="cmsgen", **options)
    assert record.formula.log2_solutions is None and record.subcond.converged and record.invalid_samples == 0
    assert record.output.upper == 1 and record.output.lower > 0


def test_two_weightings_use_exact_probabilities(write_cnf, executor):
    other = write_cnf("p cnf 2 1\nc ind 2 1 0\nw 1 0.8\n1 2 0\n", "other.cnf")
    record = samplercheck.tv(
        write_cnf(EITHER), "waps", ref_formula=other, epsilon=0.005, delta=0.001, seed=0, executor=executor
    )
    assert record.output == record.subcond and record.output.converged and holds(record.output, 1 / 3 - 1 / 9)
    assert record.samples == 0
    with pytest.raises(samplercheck.InputError, match="one sampling set"):
        samplercheck.tv(write_cnf(EITHER), "waps", ref_formula=FEATURES_CNF, executor=executor)


def test_two_formulas_with_a_black_box(write_cnf, executor):
    other = write_cnf("p cnf 2 1\n-1 2 0\n", "other.cnf")
    record = samplercheck.tv(write_cnf(EITHER), "sts", ref_formula=other, delta=0.001, seed=0, executor=executor)
    assert holds(record.output, 1 / 3) and holds(record.subcond, 1 / 3) and record.invalid_samples == 0


@pytest.mark.parametrize(("test", "ref"), [("cmsgen", "waps"), ("waps", "cmsgen")])
def test_weight_zero_counts_against_a_sampler_that_goes_there(write_cnf, executor, test, ref):
    record = samplercheck.tv(write_cnf(EITHER + "w 1 0\n"), test, ref=ref, delta=0.001, seed=0, executor=executor)
    assert holds(record.output, 0.25) and holds(record.subcond, 0.25) and record.invalid_samples == 0


def test_a_circuit_compiled_elsewhere(write_cnf, executor):
    circuit = write_cnf("o 1 0\nt 2 0\n1 2 1 0\n1 2 -1 2 0\n", "a, b.nnf")
    record = samplercheck.tv(
        write_cnf(EITHER), "cmsgen", ref=f"waps:circuit={circuit}", delta=0.001, seed=0, executor=executor
    )
    assert holds(record.output, 1 / 12)


def test_an_ising_sampler_that_has_not_mixed(write_cnf, executor):
    model = write_cnf('{"n": 2, "edges": [[0, 1, 1.0]], "fields": [0, 0]}', "model.json")
    cold, mixed = (
        samplercheck.tv(model, f"glauber:sweeps={sweeps}", delta=0.001, seed=0, executor=executor) for sweeps in (0, 50)
    )
    assert holds(cold.output, np.tanh(1) / 2) and holds(cold.subcond, np.tanh(1) / 2)
    assert mixed.output.lower == mixed.subcond.lower == 0


def test_an_ising_model_from_a_pipe(run_cli):
    done = run_cli(
        "sample", "/dev/stdin", "--format", "json", "--count", 3, "--jobs", 1, input='{"n": 2, "edges": [[0, 1, 50]]}'
    )
    assert set(done.stdout.splitlines()) <= {"1 2 0", "-1 -2 0"} and done.stdout.count("\n") == 3


@pytest.mark.slow
def test_an_ising_model_with_no_exact_reference(write_cnf, executor):
    model = write_cnf(json.dumps({"n": 60, "edges": [[u, v, 0.01] for u in range(60) for v in range(u)]}), "dense.json")
    assert samplercheck.tv(model, "glauber", epsilon=0.3, executor=executor).ref.kind == "mcmc"
    output = samplercheck.tv(
        model, "glauber:sweeps=0", ref="glauber:sweeps=5", method="output", max_samples=12_000, executor=executor
    ).output
    assert output.upper == 1 and output.samples > 0


@pytest.mark.slow
def test_the_paper_states_its_cost_and_refuses_what_the_budget_cannot_cover(run_cli_in_process, write_cnf):
    refusal = run_cli_in_process("tv", FEATURES_CNF, "--test", "cmsgen", "--method", "paper", code=2).stderr
    assert "e+14 samples" in refusal and "--method subcond" in refusal
    options = "--method", "paper", "--rounds", 1, "--epsilon", 0.9, "--json", "-"
    done = run_cli_in_process("tv", write_cnf(EITHER), "--test", "waps", *options)
    report = json.loads(done.stdout)
    assert "needs about" in done.stderr and report["output"] is None
    assert report["subcond"]["estimate"] < 0.15 and report["subcond"]["confidence"] == pytest.approx(5 / 6)


@pytest.mark.parametrize(
    ("options", "stopped"),
    [({"max_samples": 30_000}, "budget"), ({"timeout": 1.5}, "timeout"), ({"timeout": 1e-9}, "timeout")],
)
def test_a_run_cut_short_keeps_a_valid_interval(write_cnf, executor, options, stopped):
    record = samplercheck.tv(
        write_cnf(EITHER), "cmsgen", epsilon=0.0005, delta=0.001, seed=0, executor=executor, **options
    )
    assert record.samples <= options.get("max_samples", np.inf) and holds(record.output, 1 / 12)
    for found in map(asdict, (record.output, record.subcond)):
        assert (found["stopped"], found["converged"], found["estimate"]) == (stopped, False, None)


def test_ctrl_c_prints_the_interval_and_leaves_nothing(cli_path, tmp_path):
    argv = [
        cli_path,
        "tv",
        FEATURES_CNF,
        "--test",
        "cmsgen",
        "--epsilon",
        "0.001",
        "--max-samples",
        "1e10",
        "--jobs",
        "1",
        "--json",
        "r.json",
    ]
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}, **pipes) as run:
        assert "samples" in run.stderr.readline()
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(signal.SIGINT)
        out, _ = run.communicate(timeout=60)
    time.sleep(0.1)
    assert run.returncode == 130 and "interrupted" in out
    assert json.loads((tmp_path / "r.json").read_text())["subcond"]["stopped"] == "interrupted"
    assert children and not any(child.is_running() for child in children) and not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["unsat.cnf", "--test", "cmsgen"], "unsatisfiable"),
        (["missing.cnf", "--test", "cmsgen"], "cannot read missing.cnf"),
        (["f.cnf", "--test", "cmsgn"], "Did you mean 'cmsgen'"),
        (["f.cnf", "--test", "cmsgen", "--epsilon", "nan"], "epsilon must be"),
        (["f.cnf", "--test", "cmsgen", "--json", "./f.cnf"], "overwrite the input"),
        (["f.cnf", "--test", "file:unsat.cnf", "--json", "unsat.cnf"], "overwrite the input"),
        (["f.cnf", "--test", "cmsgen", "--csv", "no/r.csv"], "does not exist"),
        (["f.cnf", "--test", "cmsgen", "--json", "--csv"], "needs a file name"),
        (["f.cnf", "--test", "./mine"], "start with cmd:"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run_cli_in_process, write_cnf, arguments, cause):
    path, _ = write_cnf(EITHER, "f.cnf"), write_cnf("p cnf 1 2\n1 0\n-1 0\n", "unsat.cnf")
    assert cause in run_cli_in_process("tv", *arguments, code=2).stderr
    assert path.read_text() == EITHER


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_or_closed_pipe_is_a_clear_error_and_loses_nothing(run_cli_in_process, write_cnf, cli_path):
    done = run_cli_in_process("tv", write_cnf(EITHER), "--test", "waps", "--json", "/dev/full", code=2)
    assert "No space left" in done.stderr and "Output distance" in done.stdout
    with Path("/dev/full").open("w") as full:
        helped = subprocess.run([cli_path, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert helped.returncode == 2 and helped.stderr.startswith("Error:")
    argv = [cli_path, "sample", FEATURES_CNF, "--count", "1e5", "--jobs", "1"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        run.stdout.close()
        assert run.stderr.read() == "Error: cannot write to stdout: Broken pipe\n"
    assert run.returncode == 2


def test_sample_writes_solutions_in_the_order_of_the_sampling_set(run_cli_in_process, write_cnf):
    lines = run_cli_in_process(
        "sample", write_cnf("p cnf 12 1\nc ind 12 3 0\n3 12 0\n"), "--sampler", "cmsgen", "--count", 77, "--seed", 0
    ).stdout
    assert len(lines.splitlines()) == 77 and set(lines.splitlines()) == {"12 3 0", "-12 3 0", "12 -3 0"}


@pytest.mark.parametrize("sampler", ["waps", "sts", "cmsgen"])
def test_samples_are_solutions_with_the_given_literals(executor, sampler):
    rows = samplercheck.sample(FEATURES_CNF, sampler, 333, given=[3, -9], seed=0, executor=executor).rows
    assert (
        rows.shape == (333, 16)
        and SolverSupport(parse_dimacs(read_text(FEATURES_CNF))).contains_rows(rows, (3, -9)).all()
    )
    with pytest.raises(samplercheck.InputError, match="no solution"):
        samplercheck.sample(FEATURES_CNF, sampler, 1, given=[4, 5], executor=executor)


def test_help_imports_nothing_heavy_and_each_command_has_an_example(run_cli, run_cli_in_process):
    imports = run_cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "numpy" not in imports and "rich" not in imports
    for module in (REPOSITORY_ROOT / "samplercheck" / "cli").glob("*.py"):
        if "@click.command" in module.read_text():
            assert (
                f"samplercheck {module.stem}"
                in run_cli_in_process(module.stem, "--help").stdout.partition("Example")[2]
            )
    completing = {"_SAMPLERCHECK_COMPLETE": "bash_complete", "COMP_WORDS": "samplercheck g", "COMP_CWORD": "1"}
    assert run_cli(env=os.environ | completing).stdout == "plain,gate\n"
    completing |= {"COMP_WORDS": "samplercheck tv f.cnf --test cms", "COMP_CWORD": "4"}
    assert run_cli(env=os.environ | completing).stdout == "plain,cmsgen\n"
    assert samplercheck.__version__ in run_cli("--version").stdout


def test_worst_pair_note_omits_a_forced_variable(executor):
    formula = samplercheck.Formula([[1]], variables=2, names=["root", "leaf"])
    rows = np.random.default_rng(0).random((600, 2)) < [1, 0.9]
    assert "It is largest for leaf in" in str(samplercheck.tv(formula, rows, seed=0, executor=executor))

"""The marginal distances through `tv` and `explain`, against enumerated distances."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

import samplercheck
from benchmarks.calibration import create_session, run_estimator
from benchmarks.synthetic import ProductBiasSampler, ProductDistribution, SyntheticSampler, build_comparison
from samplercheck.cnf.ddnnf.compiler import compile_formula
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.core.errors import InputError
from samplercheck.core.files import read_text
from samplercheck.engine.estimator_run import EstimatorRun
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.marginal import estimator
from samplercheck.records.serialization import deserialize_record, serialize_record
from samplercheck.records.tv import InvalidExample, TvRecord
from samplercheck.reports.conclusion import build_conclusion
from samplercheck.reports.renderers.html import render_html_report
from samplercheck.reports.views.tv import build_tv_row, render_tv_text
from samplercheck.runtime.executor import InProcessExecutor

# The hidden x5 makes x1 and x2 exclusive, and x4 is forced.
PROJECTED_CNF = "p cnf 5 3\nc ind 1 2 3 4 0\nc p weight 3 0.8 0\nc p weight -3 0.2 0\n-1 5 0\n-2 -5 0\n4 0\n"
SOLUTIONS = np.array([[*pair, third, 1] for pair in ((0, 0), (0, 1), (1, 0)) for third in (0, 1)])
MASSES = np.tile([0.2, 0.8], 3) / 3


def run_tv(formula, test, **options):
    return samplercheck.tv(formula, test, executor=InProcessExecutor(), **{"seed": 1, "delta": 0.01, **options})


def write_recording(path, rows):
    literals = np.where(rows, 1, -1) * np.arange(1, rows.shape[1] + 1)
    path.write_text("".join(f"{' '.join(map(str, row))} 0\n" for row in literals))
    return f"file:{path}"


def compute_distance(differences, columns):
    return abs(np.bincount(SOLUTIONS[:, columns] @ [2, 1], differences)).sum() / 2


def covers(distance, truth):
    return distance.lower <= truth <= distance.upper


@pytest.mark.parametrize(("row_count", "has_ref_recording"), [(100, False), (6000, False), (6000, True)])
def test_recording_of_weighted_projected_formula(write_cnf, tmp_path, row_count, has_ref_recording):
    generator, masses = np.random.default_rng(0), np.array([0.45, 0.05, 0.05, 0.2, 0.05, 0.2])
    test = write_recording(tmp_path / "test.txt", generator.choice(SOLUTIONS, row_count, p=masses))
    ref = write_recording(tmp_path / "ref.txt", generator.choice(SOLUTIONS, row_count, p=MASSES))
    record = run_tv(
        write_cnf(PROJECTED_CNF), test, ref=ref if has_ref_recording else "waps", method="marginal", epsilon=0.001
    )
    open_distances = [compute_distance(masses - MASSES, list(pair)) for pair in itertools.combinations(range(3), 2)]
    assert covers(record.marginal, max(open_distances)) and covers(record.mean_marginal, np.mean(open_distances))
    assert record.marginal.samples == row_count * (1 + has_ref_recording)
    assert record.marginal.upper - record.marginal.lower < 7 / row_count**0.5 * (1 + has_ref_recording)
    assert record.output is None and record.subcond is None


def test_default_tv_reports_marginals_and_leaves_the_output_distance_unchanged(write_cnf, tmp_path):
    path = write_cnf(PROJECTED_CNF)
    test = write_recording(tmp_path / "test.txt", np.random.default_rng(0).choice(SOLUTIONS, 5000))
    record, output_only = run_tv(path, test), run_tv(path, test, method="output")
    assert output_only.marginal is None and output_only.mean_marginal is None
    assert record.output.history == output_only.output.history and record.samples == output_only.samples
    assert record.marginal.lower > 0.1 and covers(record.marginal, 0.3) and covers(record.mean_marginal, 0.2)
    assert 3 in record.worst_pairs[0].variables
    assert deserialize_record(TvRecord, json.loads(serialize_record(record)), "report") == record
    assert build_tv_row(record)["mean_marginal_upper"] == record.mean_marginal.upper
    for report in (render_tv_text(record), render_html_report([record])):
        assert "one or two variables" in report
    explanation = samplercheck.explain(path, test, seed=1, executor=InProcessExecutor())
    assert "Pairs of variables furthest" in render_html_report([explanation])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PROJECTED_CNF, [True, True, True, False]),
        ("p cnf 3 1\nc p weight 1 0 0\nc p weight -1 1 0\n1 2 0\n", [False, False, True]),
        # x1 is true with probability 2^-100.
        ("p cnf 101 100\n" + "".join(f"-1 {variable} 0\n" for variable in range(2, 102)), [True] * 101),
    ],
    ids=["projected", "zero weight", "rare value"],
)
def test_circuit_finds_open_columns(write_cnf, text, expected):
    assert compile_formula(parse_dimacs(read_text(write_cnf(text))), 60).find_open_columns().tolist() == expected


def test_ising_model_and_formulas_without_pairs(write_cnf, tmp_path):
    model_path = tmp_path / "pair.json"
    model_path.write_text(json.dumps({"n": 2, "fields": [0, 0], "edges": [[0, 1, 1.0]]}))
    record = run_tv(model_path, "glauber:sweeps=0", method="marginal", epsilon=0.03)
    assert covers(record.marginal, np.tanh(1) / 2) and record.marginal.converged and record.mean_marginal.converged
    one_variable = run_tv(write_cnf("p cnf 3 1\nc ind 1 0\n1 2 0\n"), "waps", method="marginal")
    assert one_variable.marginal.lower == 0 and one_variable.marginal.converged
    no_variable = run_tv(write_cnf("p cnf 0 0\n"), "waps", method="marginal")
    assert no_variable.marginal.upper == no_variable.mean_marginal.upper == 0


def test_solver_finds_the_same_open_columns_as_the_distribution():
    target = ProductDistribution([0.5, 0.5, 1 / 2**16, 1])
    sampler, ref = ProductBiasSampler(target, 16), SyntheticSampler(target, 5)
    with_distribution, without_distribution = (
        run_estimator(
            build_comparison(sampler, ref=ref, include_distribution=flag), "marginal", PrecisionTarget(0.05, 0.05), 0
        )["mean_marginal"]
        for flag in (True, False)
    )
    assert with_distribution.history == without_distribution.history


def test_run_stops_at_the_storage_limit(monkeypatch):
    monkeypatch.setattr(estimator, "_MAX_STORED_BYTE_COUNT", 10_000)
    comparison = build_comparison(SyntheticSampler(ProductDistribution([0.5, 0.5, 1]), 64))
    run = EstimatorRun(
        "marginal", estimator.MarginalDistanceEstimator(), create_session(comparison, 0), PrecisionTarget(1e-4, 0.05)
    )
    run.run_until_stopped()
    assert run.stop_reason == "no progress" and "stores at most" in run.bounds.note and run.bounds.upper < 0.2


def test_mcmc_reference_has_no_marginal_distance_and_reports_say_what_it_bounds(write_cnf):
    path = write_cnf(PROJECTED_CNF)
    with pytest.raises(InputError, match="needs an exact reference"):
        run_tv(path, "waps", ref="mcmc", method="marginal")
    record = run_tv(path, "waps", method="output")
    record = replace(
        record,
        ref=replace(record.ref, kind="mcmc"),
        output=replace(record.output, lower=0.0, upper=1.0, estimate=None, converged=False, stopped="lower bound only"),
    )
    text = render_tv_text(record)
    assert "against mcmc (in place of waps)" in text and "no evidence of a good sampler" in text
    assert "No difference" not in text + build_conclusion(record).sentence
    example = InvalidExample(literals=[], line=7, constraint="not a or b")
    assert "line 7; it violates not a or b" in render_tv_text(replace(record, invalid_example=example))

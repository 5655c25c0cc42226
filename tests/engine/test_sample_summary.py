"""The variable table and the pairwise coverage of `explain`."""

import csv
import io
import itertools

import numpy as np
import pytest

from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.pair_feasibility import find_feasible_pairs
from samplercheck.records.format_detection import detect_format
from samplercheck.reports.renderers.html import render_html_report
from samplercheck.reports.views.explain import render_explain_text
from samplercheck.reports.views.variables import group_variables, render_variables_csv
from samplercheck.stats.frequency_intervals import compute_frequency_intervals
from tests.support.explain_harness import ExplainHarness

# Variable 2 equals variable 1, and variable 3 is its negation.
GROUPED_CNF = "c 1 =auth\nc 2 login\nc 3 guest\np cnf 7 5\n1 -2 0\n-1 2 0\n1 3 0\n-1 -3 0\n-4 5 0\n"


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    path = tmp_path_factory.mktemp("summary") / "grouped.cnf"
    path.write_text(GROUPED_CNF)
    return ExplainHarness(path)


def explain_rows(harness, directory, rows, **options):
    path = directory / "rows.txt"
    np.savetxt(path, np.column_stack([np.where(rows, 1, -1) * np.arange(1, 8), np.zeros(len(rows))]), "%d")
    return harness.run_explain(f"file:{path}", batch=None, **options)


def list_covered_pairs(rows):
    return {pair for row in rows for pair in itertools.combinations(enumerate(row.tolist()), 2)}


@pytest.fixture(scope="module")
def biased_rows(harness):
    """100 rows, in which variable 1 is true with probability 0.95 and not 0.5, and 4 and 6 are never both true."""
    distribution = harness.problem.compile_distribution()
    rows = np.concatenate([distribution.draw((1,), 95, 1), distribution.draw((-1,), 5, 2)])
    rows[:, 5] &= ~rows[:, 3]
    return np.random.default_rng(0).permutation(rows)


@pytest.fixture(scope="module")
def biased_record(harness, biased_rows, tmp_path_factory):
    return explain_rows(harness, tmp_path_factory.mktemp("rows"), biased_rows)


def test_file_of_100_rows_gets_witness_and_intervals(biased_record):
    first = biased_record.variables[0]
    assert biased_record.samples == 100 and {1, 2, -3} & set(biased_record.witness.literals)
    assert first.observed in (pytest.approx(0.95), pytest.approx(0.05)) and first.lower < first.observed < first.upper
    assert not first.lower <= first.expected <= first.upper


def test_equivalent_variables_are_listed_once(biased_record):
    groups = group_variables(biased_record.variables)
    first, equivalents = groups[0]
    assert len(groups) == 5 and first.variable in (1, 2, 3)
    assert sorted([first.name, *equivalents]) in (["=auth", "login", "not guest"], ["guest", "not =auth", "not login"])
    assert " = ".join([first.name, *equivalents]) in render_explain_text(biased_record)


def test_csv_has_every_variable_as_text(biased_record):
    rows = {row["variable"]: row for row in csv.DictReader(io.StringIO(render_variables_csv(biased_record)))}
    assert len(rows) == 7 and rows["1"]["name"] == "'=auth" and float(rows["2"]["expected"]) == pytest.approx(0.5)


def test_csv_of_an_earlier_run_can_be_replaced(biased_record, tmp_path):
    (tmp_path / "variables.csv").write_text(render_variables_csv(biased_record))
    assert detect_format(tmp_path / "variables.csv", ["csv"]) == "csv"


def test_coverage_equals_brute_force(harness, biased_rows, biased_record):
    feasible_pairs = list_covered_pairs(harness.problem.compile_distribution().enumerate_outcomes(128))
    coverage = biased_record.coverage
    assert coverage.feasible_pairs == len(feasible_pairs) and coverage.row_counts == [1, 2, 5, 10, 20, 50, 100]
    assert coverage.test[0] == coverage.ref[0] == 21 / len(feasible_pairs)
    pair_counts = [len(list_covered_pairs(biased_rows[:row_count])) for row_count in coverage.row_counts]
    assert coverage.test == [pair_count / len(feasible_pairs) for pair_count in pair_counts]
    assert coverage.test[-1] < coverage.ref[-1] == 1
    assert "Pairwise coverage" in render_html_report([biased_record])


def test_invalid_row_is_named_and_covers_nothing(harness, biased_rows, biased_record, tmp_path):
    invalid_row = np.array([1, 0, 0, 1, 1, 1, 0], np.bool_)
    record = explain_rows(harness, tmp_path, np.insert(biased_rows, 2, invalid_row, axis=0))
    assert record.coverage.test[-1] == biased_record.coverage.test[-1]
    assert not record.checks["valid"].passed and record.checks["valid"].detail.endswith(
        record.invalid_example.constraint
    )
    assert "on line 3 and violates" in record.checks["valid"].detail and "login" in record.invalid_example.constraint


@pytest.mark.parametrize("seed", range(20))
def test_feasible_pairs_equal_brute_force(seed):
    """Each formula is projected, and has an XOR and a literal of weight 0."""
    generator = np.random.default_rng(seed)
    clauses = [
        (generator.choice(9, 2 + index % 2, replace=False) + 1) * generator.choice([-1, 1], 2 + index % 2)
        for index in range(9)
    ]
    sampling_set, weights = np.array([7, 2, 9, 4, 1, 5], np.int32), np.array([[0.0, 1.0], *[[0.5, 0.5]] * 5])
    flat_clauses = np.concatenate([np.append(clause, 0) for clause in clauses]).astype(np.int32)
    expected = np.zeros((12, 12), np.bool_)
    for row in map(np.array, itertools.product([0, 1], repeat=9)):
        is_model = all((row[abs(clause) - 1] == (clause > 0)).any() for clause in clauses) and row[:3].sum() % 2
        if is_model and row[6]:
            indices = 2 * np.arange(6) + row[sampling_set - 1]
            expected[np.ix_(indices, indices)] = True
    formula = CnfFormula(9, flat_clauses, sampling_set, ((1, 2, 3),), weights)
    assert (find_feasible_pairs(formula) == expected).all()


@pytest.mark.parametrize("batch_size", [1, 16])
def test_frequency_intervals_hold_simultaneously(batch_size):
    """A call of one row also stands for a call whose rows are all equal."""
    generator, probabilities = np.random.default_rng(1), np.array([0, 0.002, 0.02, 0.3, 0.5, 0.9, 0.999, 1])
    miss_count = 0
    for _ in range(200):
        frequencies = generator.binomial(batch_size, probabilities, (200, 8)) / batch_size
        lower, upper = compute_frequency_intervals(frequencies, 0.05)
        miss_count += ((probabilities < lower) | (probabilities > upper)).any()
    assert miss_count <= 10 and (upper - lower).max() < {1: 0.3, 16: 0.1}[batch_size]

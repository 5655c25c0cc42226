"""Recordings that were drawn without replacement."""

import numpy as np
import pytest

from samplercheck.core.packed_rows import pack_rows
from samplercheck.stats.sample_split import split_calls
from samplercheck.stats.subcube_search import find_witness
from tests.support.explain_harness import ExplainHarness, build_unconstrained_cnf, get_failed_checks

VARIABLE_COUNT = 10
ALL_ROWS = np.arange(2**VARIABLE_COUNT)[:, None] >> np.arange(VARIABLE_COUNT) & 1 == 1


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    path = tmp_path_factory.mktemp("distinct") / "free.cnf"
    path.write_text(build_unconstrained_cnf(VARIABLE_COUNT))
    return ExplainHarness(path)


def explain_rows(harness, path, rows, **options):
    literals = np.where(rows, 1, -1) * np.arange(1, VARIABLE_COUNT + 1)
    np.savetxt(path, np.column_stack([literals, np.zeros(len(rows))]), "%d")
    return harness.run_explain(f"file:{path}", **{"batch": None, **options})


@pytest.mark.parametrize("ref", ["waps", "mcmc"])
def test_exact_distinct_rows_fail_no_check(harness, tmp_path, ref):
    rows = np.random.default_rng(0).permutation(ALL_ROWS)[:1000]
    record = explain_rows(harness, tmp_path / "rows.txt", rows, ref=ref, batch=8)
    assert not get_failed_checks(record) and record.witness is None and record.samples == 1000
    assert record.checks["birthday"] is None and record.checks["goodness_of_fit"] is None
    assert record.checks["variable_frequency"].passed


def test_biased_distinct_rows_get_witness(harness, tmp_path):
    rows = np.random.default_rng(0).permutation(ALL_ROWS[ALL_ROWS[:, 0]])[:400]
    record = explain_rows(harness, tmp_path / "rows.txt", rows)
    assert record.witness.literals in ([1], [-1]) and "variable_frequency" in get_failed_checks(record)


def test_complete_listing_rarely_gets_witness(harness):
    """The holdout of a listing has the opposite of every deviation that the pilot selects."""
    exact, generator = harness.problem.compile_distribution(), np.random.default_rng(0)
    witness_count = 0
    for seed in range(40):
        samples = split_calls([pack_rows(generator.permutation(ALL_ROWS))[:, None]], may_be_without_replacement=True)
        witness_count += find_witness(samples, exact, VARIABLE_COUNT, 0.2, seed, 10**4) is not None
    assert witness_count <= 2

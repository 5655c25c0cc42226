"""The modbit test, and checks that have no power."""

import numpy as np
import pytest
from scipy.stats import binom

from samplercheck.checks.registry import UNIFORMITY_CHECKS
from samplercheck.core.packed_rows import pack_rows
from samplercheck.records.explain import UNIFORMITY_CHECK_NAMES
from samplercheck.stats.goodness_of_fit import can_detect_gross_bias, run_modbit_test
from samplercheck.stats.sample_split import split_calls
from tests.support.explain_harness import ExplainHarness

COLUMN_COUNT = 20
DISTRIBUTION = binom.pmf(range(COLUMN_COUNT + 1), COLUMN_COUNT, 0.5)


def test_report_lists_every_uniformity_check():
    assert tuple(check.name for check in UNIFORMITY_CHECKS) == UNIFORMITY_CHECK_NAMES


@pytest.mark.parametrize("repeat_count", [1, 16])
def test_modbit_false_positive_rate_is_at_most_delta(repeat_count):
    generator, failure_count = np.random.default_rng(0), 0
    for _ in range(100):
        rows = (generator.random((100, 16 // repeat_count, COLUMN_COUNT)) < 0.5).repeat(repeat_count, axis=1)
        failure_count += run_modbit_test(split_calls([pack_rows(rows)]), DISTRIBUTION, 0.1).p_value < 0.1
    assert failure_count <= 10


def test_modbit_finds_a_bias_that_preserves_parity():
    generator = np.random.default_rng(0)
    rows = generator.random((8000, COLUMN_COUNT)) < 0.5
    rows = rows[(rows.sum(axis=1) % 4 < 2) | (generator.random(len(rows)) < 0.6)][:6000]
    result = run_modbit_test(split_calls([pack_rows(rows.reshape(300, 20, -1))]), DISTRIBUTION, 0.01)
    assert result.p_value < 1e-4 and result.event.modulus in (4, 8, 16)


def test_few_calls_have_no_power():
    assert [can_detect_gross_bias(np.zeros((count, 64, 1), np.uint8), 0.004) for count in (5, 100)] == [False, True]


@pytest.mark.parametrize(
    ("dimacs", "skipped_names"),
    [
        ("p cnf 2 2\n1 2 0\n-1 -2 0\n", {"hamming_weight", "parity", "modbit"}),
        ("p cnf 2 2\n1 -2 0\n-1 2 0\n", {"parity"}),
        ("p cnf 2 2\n1 0\n2 0\n", set(UNIFORMITY_CHECK_NAMES)),
        ("p cnf 60 0\n", {"birthday", "goodness_of_fit"}),
    ],
)
def test_check_without_power_is_skipped(tmp_path, dimacs, skipped_names):
    (tmp_path / "f.cnf").write_text(dimacs)
    record = ExplainHarness(tmp_path / "f.cnf").run_explain("waps", max_samples=6000)
    assert {name for name in UNIFORMITY_CHECK_NAMES if record.checks[name] is None} == skipped_names

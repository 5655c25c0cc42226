"""Recordings without repeated rows: the lower bound stays valid, and there is no upper bound."""

import numpy as np
import pytest

from samplercheck import InputError
from samplercheck.samplers.user.repeat_imputation import impute_counts
from tests.samplers.user.test_recorded_samples import CUBE_10, run_audit, write_recording

WEIGHTED_CUBE = CUBE_10 + "".join(f"w {variable} 0.8\nw -{variable} 0.2\n" for variable in range(1, 10))
TRUE_PROBABILITIES = np.array([0.8] * 9 + [0.5])


def draw_distinct_rows(seed, true_probabilities=TRUE_PROBABILITIES):
    return np.unique(np.random.default_rng(seed).random((1500, 10)) < true_probabilities, axis=0)


def test_imputed_counts_match_the_removed_counts():
    generator = np.random.default_rng(0)
    probabilities = 1 / np.arange(1, 2001)
    probabilities /= probabilities.sum()
    totals = np.zeros((2, 2))
    for _ in range(40):
        counts = generator.multinomial(1000, probabilities)
        imputed_counts = impute_counts(probabilities[counts > 0], generator)
        totals += [[counts[0], np.sum(counts == 1)], [imputed_counts[0], np.sum(imputed_counts == 1)]]
    assert totals[1] == pytest.approx(totals[0], rel=0.05)


def test_deduplicated_weighted_rows_get_a_valid_lower_bound(load_test_problem):
    problem = load_test_problem(WEIGHTED_CUBE)
    for seed in range(3):
        record = run_audit(problem, write_recording(draw_distinct_rows(seed)), seed)
        assert (record.output.lower, record.output.upper) == (0, 1) and "imputed" in record.test.note
    biased_rows = draw_distinct_rows(0, np.array([0.8] * 9 + [1]))
    assert 0.2 < run_audit(problem, write_recording(biased_rows), 0).output.lower <= 0.5


def test_listing_of_all_weighted_solutions_is_refused(make_adapter):
    with pytest.raises(InputError, match="It is a listing"):
        make_adapter(write_recording(np.arange(1024)[:, None] >> np.arange(10) & 1 > 0), WEIGHTED_CUBE)

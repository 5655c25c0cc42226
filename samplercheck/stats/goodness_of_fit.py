"""The uniformity tests of Zeyen et al. (arXiv 2503.14079), in forms that allow dependent rows and any weights.

Their chi-square statistics assume independent rows. Here a pilot selects the events with the largest deviations, and
the holdout tests each event's proportion against the reference, through `SampleSplit.measure_event`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.packed_rows import PackedRows, RowKeys
from samplercheck.core.protocols import Support
from samplercheck.core.subcube import Rows
from samplercheck.stats.betting import BettingLowerBound
from samplercheck.stats.call_statistics import compute_hamming_weights, find_solution_indices, match_packed_subcube
from samplercheck.stats.proportion import (
    ROUNDING_TOLERANCE,
    ProportionTestResult,
    compute_effect_size,
    compute_p_value,
    run_proportion_test,
    select_most_significant,
)
from samplercheck.stats.sample_split import SampleSplit

_TESTED_VARIABLE_COUNT = 4
_RESIDUAL_THRESHOLDS = (0.0, 2.0)
"""The standardized residuals beyond which a cell is included in an event."""
_MIN_EXPECTED_COLLISIONS = 1e-12
_MODULI = (4, 8, 16, 32, 64, 128)
"""Those of Zeyen et al., except 2, which is the parity test."""


def run_variable_frequency_test(
    pilot_marginals: Float64Array, samples: SampleSplit, marginals: Float64Array, delta: float
) -> ProportionTestResult[int]:
    """Test the columns whose `pilot_marginals` deviate most from `marginals`. The event is the 1-based column."""
    columns = (
        np.argsort(-compute_effect_size(pilot_marginals, marginals), kind="stable")[:_TESTED_VARIABLE_COUNT] + 1
    ).tolist()
    return select_most_significant(
        [
            samples.measure_event(
                column,
                partial(match_packed_subcube, subcube=(column,)),
                float(marginals[column - 1]),
                delta / len(columns),
            )
            for column in columns
        ]
    )


def run_hamming_weight_test(
    samples: SampleSplit, distribution: Float64Array, delta: float
) -> ProportionTestResult[list[int]]:
    """Test the Hamming weights against `distribution`, their probability mass function under the reference.

    The event lists weights: the range with the largest deviation in the pilot, or all oversampled or undersampled ones.
    """
    counts = np.bincount(compute_hamming_weights(samples.pilot).ravel(), minlength=len(distribution))
    boundaries = np.unique(np.append(np.flatnonzero(counts) + 1, [0, len(distribution)]))
    observed_cdf, expected_cdf = (
        np.append(0, np.cumsum(proportions))[boundaries] for proportions in (counts / counts.sum(), distribution)
    )
    effect_sizes = compute_effect_size(observed_cdf - observed_cdf[:, None], expected_cdf - expected_cdf[:, None])
    start, stop = boundaries[list(np.unravel_index(effect_sizes.argmax(), effect_sizes.shape))]
    weights = np.arange(len(distribution))
    events = [(weights >= start) & (weights < stop), *_select_outlier_events(counts, distribution)]
    return _test_cells(events, samples, compute_hamming_weights, distribution, delta)


def run_parity_test(samples: SampleSplit, distribution: Float64Array, delta: float) -> ProportionTestResult[None]:
    """Test the proportion of odd Hamming weights. The event is fixed, so the pilot is tested too."""
    expected = min(1.0, float(distribution[1::2].sum())) if samples.ref_calls is None else 0.5
    return samples._replace(pilot_count=0).measure_event(
        None, lambda calls: compute_hamming_weights(calls) % 2 == 1, expected, delta
    )


class ResidueEvent(NamedTuple):
    """The rows whose Hamming weight modulo `modulus` is one of `residues`."""

    modulus: int
    residues: list[int]


def list_moduli(column_count: int) -> list[int]:
    """Return the moduli of the modbit test. One above `column_count` would repeat the Hamming weight test."""
    return [modulus for modulus in _MODULI if modulus <= max(column_count, _MODULI[0])]


def compute_residue_masses(distribution: Float64Array, modulus: int) -> Float64Array:
    """Return the probability of each residue, from the probability mass function of the Hamming weight."""
    return np.bincount(np.arange(len(distribution)) % modulus, distribution, modulus).astype(np.float64)


def run_modbit_test(
    samples: SampleSplit, distribution: Float64Array, delta: float
) -> ProportionTestResult[ResidueEvent]:
    """Test the Hamming weight modulo each of `list_moduli`, against `distribution`, that of the weight itself.

    For each modulus the pilot selects one set of residues, which the holdout tests. The p-value is corrected for the
    number of moduli, and has the guarantee and the assumptions of `SampleSplit.measure_event`.
    """
    moduli = list_moduli(len(distribution) - 1)
    pilot_weights = compute_hamming_weights(samples.pilot).ravel()

    def measure_residues(modulus: int) -> ProportionTestResult[ResidueEvent]:
        masses = compute_residue_masses(distribution, modulus)
        counts = np.bincount(pilot_weights % modulus, minlength=modulus)
        masks = np.array([mask for mask in _select_outlier_events(counts, masses) if mask.any()])
        mask = masks[compute_effect_size(masks @ counts / counts.sum(), masks @ masses).argmax()]
        return samples.measure_event(
            ResidueEvent(modulus, np.flatnonzero(mask).tolist()),
            lambda calls: mask[compute_hamming_weights(calls) % modulus],
            min(1.0, float(masses[mask].sum())),
            delta / len(moduli),
        )

    return select_most_significant([measure_residues(modulus) for modulus in moduli])


def can_detect_gross_bias(tested_calls: PackedRows, delta: float) -> bool:
    """Whether a test on as many calls rejects a sampler that puts every row in an event of probability 1/2."""
    is_member = np.ones(tested_calls.shape[:2], np.bool_)
    return run_proportion_test(None, is_member, 0.5, delta / _TESTED_VARIABLE_COUNT).is_significant


def run_goodness_of_fit_test(
    samples: SampleSplit, solutions: Rows, masses: Float64Array, delta: float
) -> ProportionTestResult[list[int]]:
    """Test the frequencies of `solutions` against `masses`. All other rows form one additional cell.

    The event lists the indices of the solutions that the pilot oversampled, or of those that it undersampled.
    """
    find_cells = partial(find_solution_indices, solutions=solutions)
    cell_masses = np.append(masses, 0)
    counts = np.bincount(find_cells(samples.pilot).ravel(), minlength=len(cell_masses))
    return _test_cells(_select_outlier_events(counts, cell_masses), samples, find_cells, cell_masses, delta)


class BirthdayTestResult(NamedTuple):
    observed: int
    expected: float
    p_value: float


def run_birthday_test(keys: RowKeys, log_probs: Float64Array, delta: float) -> BirthdayTestResult:
    """Count the pairs of equal rows in different calls, and test the count on both sides.

    Guarantee: the p-value is valid in finite samples. Given the earlier calls, a call's expected collision count is
    its size times the exact mass of all earlier rows, so the cumulative excess is a martingale. With equal weights the
    expectations sum to the birthday formula, pairs / N. Rows outside the support are excluded.

    Assumes independent calls. `keys` and `log_probs` have shape (calls, batch).
    """
    call_count, batch_size = keys.shape
    outcome_indices = np.unique(keys, return_inverse=True)[1].reshape(keys.shape)
    earlier_counts = np.zeros(outcome_indices.max() + 1)
    collision_counts = np.zeros(call_count)
    max_multiplicities = np.zeros(call_count)
    for call_index, call_outcomes in enumerate(outcome_indices):
        collision_counts[call_index] = earlier_counts[call_outcomes].sum()
        np.add.at(earlier_counts, call_outcomes, log_probs[call_index] > -np.inf)
        max_multiplicities[call_index] = earlier_counts[call_outcomes].max()
    expected = batch_size * np.cumsum(np.exp(log_probs).sum(axis=1))[:-1]
    excess = collision_counts[1:] - expected
    max_excess = batch_size * np.maximum.accumulate(max_multiplicities)[:-1] - expected
    scale = np.maximum(expected, _MIN_EXPECTED_COLLISIONS)
    # Weights and dependent rows make the counts overdispersed. Earlier calls estimate the dispersion factor.
    dispersion = (1 + np.cumsum(np.append(0, excess[:-1] ** 2))) / (1 + np.cumsum(np.append(0, scale[:-1])))
    bets = np.sqrt(2 * np.log(2 / delta) * scale / (call_count * np.maximum(dispersion, 1)))
    excess_bound, deficit_bound = BettingLowerBound(delta / 2), BettingLowerBound(delta / 2)
    excess_bound.add_scores(excess / scale, bets, -1.0)
    # Rescale the negated scores so that their minimum is also -1.
    deficit_scale = np.maximum(max_excess, scale)
    deficit_bound.add_scores(-excess / deficit_scale, bets * deficit_scale / scale, -1.0)
    p_value = 2 * min(compute_p_value(bound, ROUNDING_TOLERANCE, delta / 2) for bound in (excess_bound, deficit_bound))
    return BirthdayTestResult(int(collision_counts.sum()), float(expected.sum()), min(1.0, p_value))


def enumerate_support(support: Support, dimensions: int) -> Rows:
    """Return all rows of `support` in lexicographic order."""
    rows = np.zeros((1, 0), np.bool_)
    for _ in range(dimensions):
        extended_rows = np.column_stack([rows.repeat(2, axis=0), np.tile([False, True], len(rows))])
        rows = extended_rows[support.contains_rows(extended_rows)]
    return rows


def compute_standardized_residuals(counts: Int64Array, expected: Float64Array) -> Float64Array:
    """Return `counts - expected` in Poisson standard errors."""
    return (counts - expected) / np.sqrt(expected + 0.25)


def _select_outlier_events(counts: Int64Array, masses: Float64Array) -> list[Rows]:
    residuals = compute_standardized_residuals(counts, counts.sum() * masses)
    return [
        *(residuals > threshold for threshold in _RESIDUAL_THRESHOLDS),
        residuals < -_RESIDUAL_THRESHOLDS[-1],
        residuals == residuals.max(),
    ]


def _test_cells(
    events: list[Rows],
    samples: SampleSplit,
    find_cells: Callable[[PackedRows], Int64Array],
    masses: Float64Array,
    delta: float,
) -> ProportionTestResult[list[int]]:
    """Each event is a mask over the cells, and `find_cells` maps rows to cells."""
    events = [mask for mask in np.unique(events, axis=0) if mask.any()]

    def measure_cells(mask: Rows) -> ProportionTestResult[list[int]]:
        expected = min(1.0, float(masses[mask].sum()))
        return samples.measure_event(
            np.flatnonzero(mask).tolist(), lambda calls: mask[find_cells(calls)], expected, delta / len(events)
        )

    return select_most_significant([measure_cells(mask) for mask in events])

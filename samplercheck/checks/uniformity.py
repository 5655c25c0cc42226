"""The checks of the output distribution. Without an exact reference, they are paired two-sample tests.

A check that does not fail, and had no power to, is reported as unavailable and not as passed.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from samplercheck.checks.base import Check, Unavailable, report_too_few_calls, require_exact_reference
from samplercheck.checks.context import CheckContext, may_be_without_replacement
from samplercheck.checks.formatting import format_subcube
from samplercheck.core.arrays import Float64Array
from samplercheck.core.formatting import format_proportions
from samplercheck.core.packed_rows import compute_row_keys
from samplercheck.records.explain import CheckRecord, format_copy_proportions
from samplercheck.stats import goodness_of_fit
from samplercheck.stats.call_statistics import compute_call_frequencies
from samplercheck.stats.proportion import ROUNDING_TOLERANCE, ProportionTestResult

_TOO_EXPENSIVE = Unavailable("its exact expectation would take too long to compute")
_MAX_RANGE_COUNT = 4
_MIN_EXPECTED_COLLISION_COUNT = 1.0


class VariableFrequencyCheck(Check):
    name = "variable_frequency"

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        marginals = context.expectations.marginals
        if marginals is None:
            return _TOO_EXPENSIVE
        pilot_marginals = compute_call_frequencies(context.samples.pilot, context.comparison.column_count).mean(axis=0)
        proportion = goodness_of_fit.run_variable_frequency_test(pilot_marginals, context.samples, marginals, delta)
        if proportion.p_value >= delta and np.minimum(marginals, 1 - marginals).max() <= ROUNDING_TOLERANCE:
            return _report_constant("value of each variable")
        return _build_result(context, format_subcube(context.problem, (proportion.event,)), proportion, delta)


class _TrueCountCheck(Check):
    """A check of the number of true variables in a row."""

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        reason = context.problem.boolean_skip_reason
        return Unavailable(reason, is_applicable=False) if reason else None

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        distribution = context.expectations.hamming_distribution
        return _TOO_EXPENSIVE if distribution is None else self.test_distribution(context, distribution, delta)

    @abstractmethod
    def test_distribution(
        self, context: CheckContext, distribution: Float64Array, delta: float
    ) -> CheckRecord | Unavailable:
        """Test the samples against `distribution`, the expected probability of each number of true variables."""


class HammingWeightCheck(_TrueCountCheck):
    name = "hamming_weight"

    def test_distribution(
        self, context: CheckContext, distribution: Float64Array, delta: float
    ) -> CheckRecord | Unavailable:
        proportion = goodness_of_fit.run_hamming_weight_test(context.samples, distribution, delta)
        if proportion.p_value >= delta and _is_point_mass(distribution):
            return _report_constant("number of true variables")
        return _build_result(context, f"{_format_ranges(proportion.event)} variables true", proportion, delta)


class ParityCheck(_TrueCountCheck):
    name = "parity"

    def test_distribution(
        self, context: CheckContext, distribution: Float64Array, delta: float
    ) -> CheckRecord | Unavailable:
        proportion = goodness_of_fit.run_parity_test(context.samples, distribution, delta)
        if proportion.p_value >= delta and _is_point_mass(goodness_of_fit.compute_residue_masses(distribution, 2)):
            return _report_constant("parity")
        return _build_result(context, "an odd number of variables true", proportion, delta)


class ModbitCheck(_TrueCountCheck):
    name = "modbit"

    def test_distribution(
        self, context: CheckContext, distribution: Float64Array, delta: float
    ) -> CheckRecord | Unavailable:
        proportion = goodness_of_fit.run_modbit_test(context.samples, distribution, delta)
        max_modulus = max(goodness_of_fit.list_moduli(len(distribution) - 1))
        residue_masses = goodness_of_fit.compute_residue_masses(distribution, max_modulus)
        if proportion.p_value >= delta and _is_point_mass(residue_masses):
            return _report_constant(f"number of true variables modulo {max_modulus}")
        modulus, residues = proportion.event
        return _build_result(context, f"{_format_ranges(residues)} variables true, modulo {modulus}", proportion, delta)


class BirthdayCheck(Check):
    name = "birthday"

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        return require_exact_reference(context) or _require_repeats(context)

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        assert context.log_probabilities is not None
        collisions = goodness_of_fit.run_birthday_test(
            compute_row_keys(context.samples.calls), context.log_probabilities, delta
        )
        if collisions.p_value >= delta:
            if collisions.expected < _MIN_EXPECTED_COLLISION_COUNT:
                return Unavailable("it has no power: less than one equal pair is expected", is_applicable=False)
            if np.exp(context.log_probabilities.max()) >= 1 - ROUNDING_TOLERANCE:
                return _report_constant("value of each variable")
            if not goodness_of_fit.can_detect_gross_bias(context.samples.calls, delta):
                return report_too_few_calls(context)
        expected_text = f"{collisions.expected:,.0f}" if collisions.expected >= 100 else f"{collisions.expected:.2g}"
        return CheckRecord(
            collisions.p_value >= delta,
            f"{collisions.observed:,} equal pairs between calls, should be {expected_text}",
            collisions.p_value,
            float(collisions.observed),
            collisions.expected,
            context.reference_name,
        )


class GoodnessOfFitCheck(Check):
    name = "goodness_of_fit"

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        return _require_repeats(context)

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        solutions, masses = context.expectations.solutions, context.expectations.masses
        if solutions is None or masses is None:
            return Unavailable("there are too many outcomes for this many samples")
        proportion = goodness_of_fit.run_goodness_of_fit_test(context.samples, solutions, masses, delta)
        if proportion.p_value >= delta and _is_point_mass(masses):
            return _report_constant("value of each variable")
        outcome_count = len(proportion.event)
        event = "1 suspect outcome" if outcome_count == 1 else f"{outcome_count:,} suspect outcomes"
        return _build_result(context, event, proportion, delta)


def _require_repeats(context: CheckContext) -> Unavailable | None:
    if may_be_without_replacement(context.comparison.sampler_handles):
        return Unavailable("it counts repeated rows, and the recording may have been drawn or stored without them")
    return None


def _is_point_mass(masses: Float64Array) -> bool:
    return bool(masses.max() >= 1 - ROUNDING_TOLERANCE)


def _report_constant(statistic_name: str) -> Unavailable:
    return Unavailable(f"it has no power: the reference's {statistic_name} is constant", is_applicable=False)


def _build_result(
    context: CheckContext, event: str, proportion: ProportionTestResult[Any], delta: float
) -> CheckRecord | Unavailable:
    if proportion.p_value >= delta and not goodness_of_fit.can_detect_gross_bias(context.samples.holdout, delta):
        return report_too_few_calls(context)
    format_values = format_copy_proportions if context.comparison.reference.kind == "mcmc" else format_proportions
    return CheckRecord(
        proportion.p_value >= delta,
        f"{event}: {format_values(proportion.observed, proportion.expected)}",
        proportion.p_value,
        proportion.observed,
        proportion.expected,
        context.reference_name,
    )


def _format_ranges(numbers: list[int]) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    ranges = [f"{run[0]}" if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    if len(ranges) > _MAX_RANGE_COUNT:
        ranges = [*ranges[:_MAX_RANGE_COUNT], "…"]
    return ", ".join(ranges)

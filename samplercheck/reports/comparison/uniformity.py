"""Combines each uniformity test over the runs of a sampler.

Guarantee: an exact sampler fails any test of its row with probability at most delta. A run's p-values are corrected for
its number of tests, and are here corrected for the number of runs (Bonferroni), which may depend on each other.
"""

from typing import NamedTuple

from samplercheck.records.explain import UNIFORMITY_CHECK_NAMES, ExplainRecord
from samplercheck.reports.comparison.sampler_groups import SamplerGroup


class CombinedTest(NamedTuple):
    p_value: float
    passed: bool
    formula_count: int
    """The number of formulas on which the test has a result."""


def list_explain_runs(group: SamplerGroup) -> list[ExplainRecord]:
    return [audit for audit in group.audits if isinstance(audit, ExplainRecord) and audit.checks]


def combine_tests(group: SamplerGroup) -> dict[str, CombinedTest | None]:
    """Return each test's result, or None if no run has one. The level is the smallest delta of the runs."""
    runs = list_explain_runs(group)
    return {name: _combine_test(runs, name) for name in UNIFORMITY_CHECK_NAMES}


def _combine_test(runs: list[ExplainRecord], name: str) -> CombinedTest | None:
    p_values, formula_hashes = [], set()
    for run in runs:
        check = run.checks.get(name)
        if check and check.p_value is not None:
            p_values.append(check.p_value)
            formula_hashes.add(run.formula.sha256)
    if not p_values:
        return None
    # Whether a run has a result can depend on its samples, so the runs without one count too.
    p_value = min(1.0, len(runs) * min(p_values))
    return CombinedTest(p_value, p_value >= min(run.delta for run in runs), len(formula_hashes))

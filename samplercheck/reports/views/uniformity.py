"""The sampler-by-test table of Zeyen et al. (arXiv 2503.14079), as a table with notes, and as CSV rows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from samplercheck.records.explain import UNIFORMITY_CHECK_NAMES
from samplercheck.reports.comparison.sampler_groups import SamplerGroup
from samplercheck.reports.comparison.uniformity import CombinedTest, combine_tests, list_explain_runs
from samplercheck.reports.document import Column, Inline, Span, Table, split_table
from samplercheck.reports.sampler_notes import describe_reference

_MIN_PRINTED_P_VALUE = 0.001
_TESTS_PER_NARROW_TABLE = 3


def build_test_table(groups: Sequence[SamplerGroup]) -> Table:
    columns = [Column("sampler", wrapping="characters")]
    columns += [Column(name, alignment="right") for name in UNIFORMITY_CHECK_NAMES]
    table = Table(columns, [[group.name, *map(_format_test, combine_tests(group).values())] for group in groups])
    return replace(table, split=lambda: split_table(table, [1 + _TESTS_PER_NARROW_TABLE]))


def build_test_rows(groups: Sequence[SamplerGroup]) -> list[dict[str, object]]:
    """Return the CSV rows, with unrounded p-values."""
    rows = []
    for group in groups:
        cells: dict[str, object] = {"sampler": group.name}
        for name, test in combine_tests(group).items():
            cells[f"{name}_result"] = _get_state(test)
            cells[f"{name}_p_value"] = test.p_value if test else None
            cells[f"{name}_formulas"] = test.formula_count if test else 0
        rows.append(cells)
    return rows


def list_test_notes(groups: Sequence[SamplerGroup]) -> list[str]:
    runs = [run for group in groups for run in list_explain_runs(group)]
    levels = sorted({min(run.delta for run in runs) for runs in map(list_explain_runs, groups) if runs})
    references = ", ".join(dict.fromkeys(map(describe_reference, runs)))
    notes = [
        f"Uniformity tests against {references}: the p-value and, in parentheses, the number of formulas tested.",
        "The p-values are corrected for the number of tests and of runs, so an exact sampler fails any test with "
        f"probability at most {levels[-1]:g}. A pass is no proof.",
    ]
    if any(run.ref.kind == "mcmc" for run in runs):
        notes.append("Against mcmc, a test misses any bias that the Markov kernel cannot undo.")
    for name in UNIFORMITY_CHECK_NAMES:
        for reason, count in Counter(run.skipped[name] for run in runs if name in run.skipped).items():
            notes.append(f"{name} is n/a in {count} of {len(runs)} runs: {reason}.")
    for group in groups:
        failure_counts = Counter(
            name
            for run in list_explain_runs(group)
            for name, check in run.checks.items()
            if check and not check.passed and name not in UNIFORMITY_CHECK_NAMES
        )
        if failure_counts:
            failures = ", ".join(f"{name} in {count}" for name, count in failure_counts.items())
            run_count = len(list_explain_runs(group))
            notes.append(f"Other checks that {group.name} fails, uncorrected for its {run_count} runs: {failures}.")
    return notes


def _get_state(test: CombinedTest | None) -> str:
    if test is None:
        return "n/a"
    return "pass" if test.passed else "FAIL"


def _format_test(test: CombinedTest | None) -> Inline:
    if test is None:
        return Span(_get_state(test), "dim")
    # Rounding up keeps the p-value valid.
    p_value = f"{math.ceil(test.p_value * 1000) / 1000:.3f}"
    if test.p_value < _MIN_PRINTED_P_VALUE:
        p_value = f"<{_MIN_PRINTED_P_VALUE}"
    return Span(f"{_get_state(test)} {p_value} ({test.formula_count})", "green" if test.passed else "bold red")

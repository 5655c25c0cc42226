"""The view of an `explain` record: a document, and CSV rows."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace

from samplercheck.records.explain import CheckRecord, Coverage, ExplainRecord, format_copy_proportions
from samplercheck.records.tv import DISTANCE_TITLES, SolutionFrequency, TvRecord, Witness
from samplercheck.reports import number_format
from samplercheck.reports.conclusion import build_conclusion, describe_witness
from samplercheck.reports.document import (
    BlankLine,
    Block,
    Column,
    Document,
    Heading,
    Inline,
    Notes,
    Paragraph,
    Preformatted,
    Span,
    Table,
)
from samplercheck.reports.renderers.terminal import TerminalRenderer
from samplercheck.reports.reproduction_command import format_witness_command
from samplercheck.reports.views.fields import find_furthest_bin, format_witness_frequencies
from samplercheck.reports.views.tv import format_headline, list_notes
from samplercheck.reports.views.variables import format_frequency_interval, format_group_name, group_variables

_CONCLUSION_COLORS = {"good": "green", "bad": "red", "open": "yellow"}
_CHECK_STATE_STYLES = {"pass": "green", "FAIL": "bold red", "n/a": "dim"}
_WITNESS_SOURCES = {
    "fresh": "fresh samples",
    "holdout": "rows that the search did not use",
    "recording": "recorded rows, which is valid only if other rows chose the witness",
}
COPIES_NOTE = (
    "The reference's figures are frequencies among copies of the samples that a Markov kernel moved. A confirmed "
    "difference proves a bias. That the copies lie between the sampler and the true distribution is only a heuristic."
)
_MAX_LISTED_VARIABLES = 5
_MAX_LISTED_SOLUTIONS = 3
_MAX_LISTED_NAMES = 16


def describe_record_witness(record: TvRecord) -> str:
    """Return the witness of `record`, which must have one, with both frequencies."""
    witness = record.witness
    assert witness is not None
    if record.ref.kind == "mcmc":
        return f"{' and '.join(witness.labels)}: {format_copy_proportions(witness.observed, witness.expected)}"
    if record.formula.fields:
        observed, expected = format_witness_frequencies(witness)
        return f"{' and '.join(witness.labels)} in {observed} of samples, expected {expected}"
    return describe_witness(witness)


def build_explain_document(record: ExplainRecord) -> Document:
    status, sentence = build_conclusion(record)
    blocks: list[Block] = [
        Heading(sentence, f"bold {_CONCLUSION_COLORS[status]}"),
        Paragraph(format_headline(record)),
        BlankLine(),
    ]
    if record.checks:
        blocks += [_build_check_table(record), BlankLine()]
    blocks += _build_witness_blocks(record)
    for table in _build_frequency_tables(record):
        blocks += [table, BlankLine()]
    if record.coverage:
        blocks += [_build_coverage_table(record, record.coverage), BlankLine()]
    blocks.append(Notes(_list_explain_notes(record)))
    if record.checks and (command := format_retest_command(record)):
        blocks.append(Preformatted(["Test the witness again on new samples:", f"  {command}"]))
    return Document(blocks)


def render_explain_text(record: ExplainRecord) -> str:
    return TerminalRenderer().render_document(build_explain_document(record))


def format_retest_command(record: TvRecord) -> str | None:
    """Return the command that tests the witness on new samples. A recording is replaced by a placeholder."""
    if record.test.is_recording:
        record = replace(record, test=replace(record.test, spec="file:NEW_SAMPLES"))
    if record.ref.is_recording:
        record = replace(record, ref=replace(record.ref, spec="file:NEW_REFERENCE_SAMPLES"))
    return format_witness_command(record)


def build_explain_rows(record: ExplainRecord) -> list[dict[str, object]]:
    """Return one CSV row for each check, and one for the witness."""
    run_columns = {"formula": record.formula.path, "test": record.test.spec, "seed": record.seed}
    rows: list[dict[str, object]] = [
        {
            **run_columns,
            "check": name,
            **(asdict(check) if check else {"passed": None, "detail": record.skipped.get(name)}),
        }
        for name, check in record.checks.items()
    ]
    if witness := record.witness:
        witness_columns = {
            "detail": describe_record_witness(record),
            "observed": witness.observed,
            "expected": witness.expected,
            "reference": get_reference_name(record),
        }
        rows.append({**run_columns, "check": "witness", "passed": not witness.confirmed, **witness_columns})
    return rows


def build_check_rows(record: ExplainRecord) -> list[tuple[str, str, str]]:
    """Return (state, name, detail) for each check. The detail of a skipped check is its skip reason."""
    return [
        ("pass" if check.passed else "FAIL", name, _format_detail(check))
        if check
        else ("n/a", name, record.skipped.get(name, ""))
        for name, check in record.checks.items()
    ]


def describe_witness_evidence(witness: Witness) -> str:
    interval = format_frequency_interval(witness.lower, witness.upper)
    outcome = "Confirmed" if witness.confirmed else "Not confirmed"
    return f"{outcome} on {witness.samples:,} {_WITNESS_SOURCES[witness.source]}: its true share is {interval}."


def format_expected_heading(record: TvRecord) -> str:
    """Return the heading for the reference's values, which are observations unless the reference is exact."""
    if record.ref.kind == "mcmc":
        return "copies"
    if record.ref.batch is not None:
        return "reference"
    return "expected" if record.formula.fields else "should be"


def get_reference_name(record: TvRecord) -> str:
    """Return the spec of the reference, or `mcmc` if the run fell back to the Markov kernel."""
    return "mcmc" if record.ref.kind == "mcmc" else record.ref.spec


def select_coverage_indices(coverage: Coverage) -> list[int]:
    """Return the indices of the row counts that tables show: the powers of ten from 10, and the total."""
    *row_counts, _ = coverage.row_counts
    return [
        *(index for index, count in enumerate(row_counts) if count > 1 and math.log10(count).is_integer()),
        len(row_counts),
    ]


def format_coverage_reference(record: TvRecord) -> str:
    return "exact sampler" if record.ref.batch is None else "reference"


def format_coverage(fraction: float) -> str:
    """Round down, so that only complete coverage is shown as 100%."""
    return f"{math.floor(round(fraction * 1000, 9)) / 1000:.1%}"


def describe_effective_beta(record: TvRecord) -> str | None:
    if not isinstance(record, ExplainRecord) or not (beta := record.effective_beta):
        return None
    confidence = number_format.format_percentage(1 - record.delta)
    return (
        f"Effective beta: {beta.estimate:.3f} times the model's, {math.floor(beta.lower * 1000) / 1000:.3f} to "
        f"{math.ceil(beta.upper * 1000) / 1000:.3f} ({confidence} interval; maximum pseudolikelihood, with a normal "
        "approximation over calls). A value of 1 does not show that the samples are exact."
    )


def format_true_variables(solution: SolutionFrequency) -> str:
    names = ", ".join(solution.true[:_MAX_LISTED_NAMES])
    omitted_count = len(solution.true) - _MAX_LISTED_NAMES
    if omitted_count > 0:
        return f"{names} and {omitted_count} more"
    return names or "none"


def _format_detail(check: CheckRecord) -> str:
    return f"{check.detail} (against {check.reference})" if check.reference else check.detail


def _build_check_table(record: ExplainRecord) -> Table:
    rows: list[list[Inline]] = [
        [Span(state, _CHECK_STATE_STYLES[state]), name, Span(detail, "dim" if state == "n/a" else "")]
        for state, name, detail in build_check_rows(record)
    ]
    return Table([Column(), Column(), Column()], rows, is_indented=True)


def _build_witness_blocks(record: ExplainRecord) -> list[Block]:
    if record.witness:
        return [
            Paragraph(f"{describe_record_witness(record)} (against {get_reference_name(record)})", label="Witness: "),
            Paragraph(describe_witness_evidence(record.witness), is_indented=True),
            BlankLine(),
        ]
    if record.fields:
        return [Paragraph("No witness: no value, range or relation was shown to have the wrong share."), BlankLine()]
    if record.variables:
        return [Paragraph("No witness: no short subcube was shown to have the wrong share."), BlankLine()]
    return []


def _build_frequency_tables(record: ExplainRecord) -> Iterator[Table]:
    def build_table(name_heading: str, observed_headings: list[str], rows: list[list[str]]) -> Table:
        value_headings = [*observed_headings, format_expected_heading(record)]
        value_columns = [Column(heading, alignment="right", wrapping="none") for heading in value_headings]
        return Table([Column(name_heading), *value_columns], rows, is_indented=True)

    if record.variables:
        rows = [
            [
                format_group_name(variable, equivalents),
                f"{variable.observed:.1%}",
                format_frequency_interval(variable.lower, variable.upper),
                f"{variable.expected:.1%}",
            ]
            for variable, equivalents in group_variables(record.variables)[:_MAX_LISTED_VARIABLES]
        ]
        yield build_table("furthest variables", ["true in", "interval"], rows)
    if record.fields:
        bins = map(find_furthest_bin, record.fields[:_MAX_LISTED_VARIABLES])
        rows = [
            [
                item.condition,
                f"{item.observed:.1%}",
                format_frequency_interval(item.lower, item.upper),
                f"{item.expected:.1%}",
            ]
            for item in bins
        ]
        yield build_table("furthest bin of each field", ["samples", "interval"], rows)
    for title, solutions in (("most", record.most_sampled), ("least", record.least_sampled)):
        if solutions:
            rows = [
                [format_true_variables(solution), f"{solution.count:,}", f"{solution.expected:,.1f}"]
                for solution in solutions[:_MAX_LISTED_SOLUTIONS]
            ]
            legend = "" if record.formula.fields else " (true variables)"
            yield build_table(f"{title} sampled solutions{legend}", ["times"], rows)


def _build_coverage_table(record: ExplainRecord, coverage: Coverage) -> Table:
    indices = select_coverage_indices(coverage)
    headings = [f"{coverage.row_counts[index]:,}" for index in indices]
    headings[-1] += " rows"
    curves = [("samples", coverage.test), (format_coverage_reference(record), coverage.ref)]
    return Table(
        [
            Column(f"coverage of {coverage.feasible_pairs:,} pairs"),
            *(Column(heading, alignment="right", wrapping="none") for heading in headings),
        ],
        [[name, *(format_coverage(curve[index]) for index in indices)] for name, curve in curves if curve],
        is_indented=True,
    )


def _list_explain_notes(record: ExplainRecord) -> list[str]:
    notes = []
    for key, distance in record.get_distances().items():
        interval = number_format.format_distance_interval(distance)
        confidence = number_format.format_percentage(distance.confidence)
        if distance.is_measured:
            notes.append(f"{DISTANCE_TITLES[key]}: {interval} ({confidence} interval).")
    if beta_description := describe_effective_beta(record):
        notes.append(beta_description)
    if record.coverage_skip_reason:
        notes.append(f"Pairwise coverage was not computed: {record.coverage_skip_reason}.")
    if record.ref.kind == "mcmc":
        notes.append(COPIES_NOTE)
    notes += list_notes(record)
    notes.append(f"{record.samples:,} samples in {number_format.format_duration(record.seconds)}.")
    return notes

"""The view of many results: a table with a row for each benchmark, then the ranking and the uniformity tests."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from samplercheck.core.errors import InputError
from samplercheck.records.batch import BatchRecord
from samplercheck.records.explain import UNIFORMITY_CHECK_NAMES, ExplainRecord
from samplercheck.records.format_detection import SELECTION_NOTE
from samplercheck.records.gate import GateResult
from samplercheck.records.ising import IsingResult
from samplercheck.records.tv import DISTANCE_KINDS, Distance, TvRecord
from samplercheck.reports import number_format
from samplercheck.reports.comparison.layout import SummaryLayout, build_summary_layout
from samplercheck.reports.comparison.ranking import build_ranking
from samplercheck.reports.comparison.sampler_groups import group_by_sampler
from samplercheck.reports.comparison.uniformity import list_explain_runs
from samplercheck.reports.document import BlankLine, Block, Column, Document, Inline, MultilineText, Notes, Table
from samplercheck.reports.renderers.csv import render_csv
from samplercheck.reports.renderers.markdown import MarkdownRenderer
from samplercheck.reports.renderers.terminal import TerminalRenderer
from samplercheck.reports.report_options import DEFAULT_OPTIONS, ReportOptions
from samplercheck.reports.sampler_notes import describe_reference, list_sampler_notes
from samplercheck.reports.views.column_selection import select_csv_columns, select_table_columns
from samplercheck.reports.views.fields import describe_distance_kind
from samplercheck.reports.views.ising import (
    build_ising_rows,
    format_divergence_interval,
    format_divergence_value,
    format_model_name,
)
from samplercheck.reports.views.ranking import (
    MAX_RANKED_SAMPLERS,
    build_ranking_rows,
    build_ranking_table,
    list_ranking_notes,
)
from samplercheck.reports.views.tv import build_tv_row
from samplercheck.reports.views.uniformity import build_test_rows, build_test_table, list_test_notes

_MAX_LISTED_FAILURES = 20
_DIVERGENCE_DIGIT_COUNT = 4


def build_summary_document(
    record: BatchRecord, options: ReportOptions = DEFAULT_OPTIONS, *, includes_results: bool = True
) -> Document:
    """Build the tables that `options` select, and their notes.

    Without `includes_results`, the table of benchmarks is included only on request.

    Raises:
        InputError: `options` select a table, a column or a distance that `record` lacks.
    """
    table_names = _select_table_names(record, options, includes_results)
    layout = build_summary_layout(record.results)
    sections: list[tuple[Table, list[str]]] = []
    if "results" in table_names and layout.rows:
        table = _build_audit_table(layout, _format_cells)
        sections.append((replace(table, split=lambda: _build_sampler_tables(layout)), []))
    if "results" in table_names and record.pairs:
        sections.append((_build_pair_table(record.pairs), []))
    if "ranking" in table_names:
        ranking = build_ranking(record, options)
        sections.append((build_ranking_table(ranking), list_ranking_notes(ranking)))
    if "tests" in table_names:
        groups = group_by_sampler(record)
        sections.append((build_test_table(groups), list_test_notes(groups)))
    if not sections and not includes_results:
        return Document([])
    if options.columns:
        tables = select_table_columns([table for table, _ in sections], options.columns)
        sections = [(table, notes) for table, (_, notes) in zip(tables, sections, strict=True) if table]
    blocks: list[Block] = []
    for table, table_notes in sections:
        blocks += [table, BlankLine()]
        if table_notes:
            blocks += [Notes(table_notes, is_list=True), BlankLine()]
    notes = [*_list_job_notes(record), *_list_fault_notes(layout)]
    if table_names != ["tests"]:
        notes += _list_interpretation_notes(record.results)
    notes += list_sampler_notes(record.results)
    if options.is_selection:
        notes.append(SELECTION_NOTE)
    return Document([*blocks, Notes(notes, is_list=True)], is_fragment=options.table is not None)


def render_summary_text(record: BatchRecord) -> str:
    return TerminalRenderer().render_document(build_summary_document(record))


def render_summary_markdown(record: BatchRecord) -> str:
    return MarkdownRenderer().render_document(build_summary_document(record))


def render_summary_csv(record: BatchRecord, options: ReportOptions = DEFAULT_OPTIONS) -> str:
    """Render one table, by default the results, with each value unrounded in a separate column."""
    [table_name] = _select_table_names(record, replace(options, table=options.table or "results"), True)
    if table_name == "ranking":
        rows = build_ranking_rows(build_ranking(record, options))
    elif table_name == "tests":
        rows = build_test_rows(group_by_sampler(record))
    else:
        rows = _build_result_rows(record)
    return render_csv(select_csv_columns(rows, options.columns) if options.columns else rows)


def _select_table_names(record: BatchRecord, options: ReportOptions, includes_results: bool) -> list[str]:
    groups = group_by_sampler(record)
    has_tests = any(map(list_explain_runs, groups))
    if options.table == "tests" and not has_tests:
        raise InputError("the table of tests needs results of explain; set `command: explain` in the batch's config")
    if options.table == "ranking" and not record.results:
        raise InputError("a ranking needs results of tv, gate or explain, and there are none")
    if options.table:
        return [options.table]
    has_tv_results = not all(isinstance(audit, ExplainRecord) for audit in record.results)
    is_ranked = has_tv_results and 1 < len(groups) <= MAX_RANKED_SAMPLERS
    applicable = {"results": includes_results, "ranking": is_ranked, "tests": has_tests}
    return [name for name, is_applicable in applicable.items() if is_applicable]


def _build_result_rows(record: BatchRecord) -> list[dict[str, object]]:
    keys = [f"{name}_{key}" for name in DISTANCE_KINDS for key in ("estimate", "lower", "upper")]
    keys += ["self_reducible", "invalid_samples", "seconds"]
    rows = []
    for row in build_summary_layout(record.results).rows:
        cells: dict[str, object] = {"benchmark": row.benchmark, "dimensions": row.dimensions, "settings": row.variant}
        for sampler, audit in row.records.items():
            values = build_tv_row(audit)
            # The key precedes the user's sampler name, so that no heading starts like a spreadsheet formula.
            cells |= {f"{key} {sampler}": values[key] for key in keys}
            cells[f"samples {sampler}"] = audit.samples
        rows.append(cells)
    return rows + _build_pair_rows(record)


def render_results_csv(record: BatchRecord) -> str:
    """Render the rows that `tv --csv` and `ising --csv` write for each job, and one row for each failure."""
    failure_rows = [{"job": failure.job, "error": failure.error} for failure in record.failures]
    return render_csv([*map(_build_job_row, record.results), *_build_pair_rows(record), *failure_rows])


def _build_job_row(audit: TvRecord) -> dict[str, object]:
    row = build_tv_row(audit)
    if audit.test.label:
        row["label"] = audit.test.label
    if isinstance(audit, ExplainRecord):
        row |= {f"{name}_p_value": getattr(audit.checks.get(name), "p_value", None) for name in UNIFORMITY_CHECK_NAMES}
    return row


def format_distance(distance: Distance) -> str:
    """Format the estimate, if there is one, and the interval, unless the estimate is printed as an upper bound."""
    interval = number_format.format_distance_interval(distance)
    if distance.estimate is None:
        return interval
    estimate = number_format.format_estimate(distance)
    return f"{estimate} ({interval})" if distance.lower > 0 else estimate


def _build_pair_rows(record: BatchRecord) -> list[dict[str, object]]:
    return [row for pair in record.pairs for row in build_ising_rows(pair)]


def _build_audit_table(layout: SummaryLayout, format_cells: Callable[[TvRecord], dict[str, Inline]]) -> Table:
    """Build the table of `layout` without empty columns. `format_cells` returns a record's cells by heading."""
    rows = []
    for row in layout.rows:
        cells: dict[tuple[str, str], Inline] = {
            ("", "benchmark"): row.benchmark,
            ("", "settings"): row.variant,
            ("", "dimensions"): str(row.dimensions),
        }
        for sampler, audit in row.records.items():
            cells |= {(sampler, heading): cell for heading, cell in format_cells(audit).items()}
        rows.append(cells)
    filled_keys = {key for cells in rows for key, cell in cells.items() if cell}
    columns = [_create_name_column("benchmark")]
    if ("", "settings") in filled_keys:
        columns.append(_create_name_column("settings"))
    columns.append(_create_value_column("dimensions"))
    headings = [*(kind.label for kind in DISTANCE_KINDS.values()), "distance", "samples", "time", "gate"]
    for sampler in layout.samplers:
        columns += [_create_value_column(name, sampler) for name in headings if (sampler, name) in filled_keys]
    return Table(columns, [[cells.get((column.group, column.heading), "-") for column in columns] for cells in rows])


def _build_sampler_tables(layout: SummaryLayout) -> list[Table]:
    """Build one narrow table for each sampler."""
    tables = []
    for sampler in layout.samplers:
        rows = [row for row in layout.rows if sampler in row.records]
        tables.append(_build_audit_table(SummaryLayout([sampler], rows), _format_narrow_cells))
    return tables


def _format_cells(audit: TvRecord) -> dict[str, Inline]:
    return {**_format_distance_cells(audit), **_format_run_cells(audit)}


def _format_narrow_cells(audit: TvRecord) -> dict[str, Inline]:
    lines = [f"{label} {text}" for label, text in _format_distance_cells(audit).items()]
    return {"distance": MultilineText(lines) if lines else "", **_format_run_cells(audit)}


def _format_distance_cells(audit: TvRecord) -> dict[str, str]:
    return {DISTANCE_KINDS[key].label: format_distance(distance) for key, distance in audit.get_distances().items()}


def _format_run_cells(audit: TvRecord) -> dict[str, str]:
    cells = {"samples": number_format.format_count(audit.samples), "time": number_format.format_duration(audit.seconds)}
    if isinstance(audit, GateResult):
        cells["gate"] = audit.verdict
    return cells


def _build_pair_table(pairs: Sequence[IsingResult]) -> Table:
    columns = [_create_name_column(heading) for heading in ("nu", "mu", "divergence")]
    columns += [_create_value_column(heading) for heading in ("value", "interval", "basis")]
    rows = [
        [
            format_model_name(pair.nu),
            format_model_name(pair.mu),
            name,
            format_divergence_value(result.value, result.log10, _DIVERGENCE_DIGIT_COUNT),
            format_divergence_interval(result, _DIVERGENCE_DIGIT_COUNT),
            result.basis,
        ]
        for pair in pairs
        for name, result in pair.divergences.items()
    ]
    return Table(columns, rows)


def _create_name_column(heading: str) -> Column:
    return Column(heading, wrapping="characters")


def _create_value_column(heading: str, sampler: str = "") -> Column:
    return Column(heading, group=sampler, alignment="right", wrapping="characters")


def _list_job_notes(record: BatchRecord) -> list[str]:
    notes = []
    for failure in record.failures[:_MAX_LISTED_FAILURES]:
        first_line = failure.error.partition("\n")[0]
        notes.append(f"Failed: {failure.job}: {first_line}")
    if len(record.failures) > _MAX_LISTED_FAILURES:
        notes.append(f"{len(record.failures):,} jobs failed in all; results.json has every error.")
    if record.unfinished:
        notes.append(f"Jobs not finished: {record.unfinished:,}.")
    return notes


def _list_fault_notes(layout: SummaryLayout) -> list[str]:
    notes = []
    for sampler in layout.samplers:
        audits = [row.records[sampler] for row in layout.rows if sampler in row.records]
        if invalid_count := sum(audit.invalid_samples for audit in audits):
            notes.append(f"{invalid_count:,} samples of {sampler} break their formula.")
        if refuted_count := sum(audit.self_reducible == "refuted" for audit in audits):
            tested_count = sum(audit.self_reducible != "untested" for audit in audits)
            notes.append(
                f"{sampler} is not self-reducible in {refuted_count} of {tested_count} runs that tested it; "
                "there its SUBCOND distance does not describe its output."
            )
    return notes


def _list_interpretation_notes(audits: Sequence[TvRecord]) -> list[str]:
    distances = [distance for audit in audits for distance in audit.get_distances().values()]
    if not distances:
        return []
    references = ", ".join(dict.fromkeys(describe_reference(audit) for audit in audits))
    confidence = number_format.format_percentage(min(distance.confidence for distance in distances))
    notes = [
        f"Total variation distances from {references}. Each interval holds with probability at least {confidence}."
    ]
    if stop_counts := Counter(distance.stopped for distance in distances if distance.estimate is None):
        reasons = ", ".join(f"{reason}: {count}" for reason, count in stop_counts.items())
        notes.append(f"An interval without an estimate stopped before it converged ({reasons}).")
    if any(audit.subcond and audit.self_reducible != "refuted" for audit in audits):
        notes.append("A SUBCOND distance describes the output only if the sampler is self-reducible.")
    if any(audit.ref.kind == "mcmc" for audit in audits):
        notes.append("Against mcmc there is no upper bound, and a lower bound of 0 is no evidence of a good sampler.")
    notes += dict.fromkeys(describe_distance_kind("marginal", audit) for audit in audits if audit.marginal)
    if any(distance.basis == "normal approximation" for distance in distances):
        notes.append("Upper bounds on the output distance may be normal approximations.")
    return notes
